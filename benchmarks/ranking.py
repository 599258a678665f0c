"""The figures in docs/ranking.md.

python -m benchmarks.ranking simulate [--studies N]   false and true verdicts on simulated markets
python -m benchmarks.ranking alphalens STUDY PYTHON   a study's tables against those of Alphalens

PYTHON is an interpreter that has alphalens-reloaded, whose pins differ from ours.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.core.tables import read_csv
from nextclose.datasets.splits import SplitSettings, boundaries, split_rows
from nextclose.fitting.benchmarking import run_benchmarks
from nextclose.fitting.facts import ModelFacts
from nextclose.questions.ranking import Question
from nextclose.scoring.lineup import Scoring, line_up
from nextclose.scoring.ranking.details import skill_p_values
from nextclose.scoring.settings import EvaluateSettings
from nextclose.scoring.verdicts import judge_study

EARLIER_DATES = 260  # enough for momentum to have a view of the test dates
# This correlation with each stock's own shock gives a rank IC of 0.03, which `simulate` measures.
PLANTED = 0.031


def market(
    random: np.random.Generator, stocks: int, dates: int, signal: float = 0.0, bounce: float = 0.0
) -> pd.DataFrame:
    """Prices with a common factor and unequal volatilities, of stocks that list and delist.

    The column `factor` is a slow-moving score, with the correlation `signal` to a stock's own next
    shock. `bounce` is the share of each of the last five shocks that the next one takes back.
    """
    from scipy.signal import lfilter

    def persistent(memory: float, *shape: int) -> np.ndarray:
        noise = random.standard_normal((dates + 200, *shape))
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[200:]

    factor = persistent(0.95, stocks)
    shocks = random.standard_t(5, (dates, stocks)) * np.sqrt(3 / 5)
    shocks = lfilter([1], [1, *[bounce] * 5], shocks, axis=0)
    shocks[1:] += signal * factor[:-1]
    common = 0.01 * random.standard_normal((dates, 1)) * random.uniform(0.5, 1.5, stocks)
    own = shocks * 0.015 * random.lognormal(0, 0.4, stocks)
    closes = 100 * np.exp(np.cumsum((common + own) * np.exp(0.3 * persistent(0.98, 1)), axis=0))

    # A quarter list late. A stock delists at random, or once it has lost two thirds of its value.
    day = np.arange(dates)[:, None]
    listed = day >= random.integers(dates, size=stocks) * (random.random(stocks) < 0.25)
    failed = closes < closes[listed.argmax(axis=0), np.arange(stocks)] / 3
    ends = listed & (failed | (random.random((dates, stocks)) < 0.0002))
    stock, row = np.nonzero((listed & (np.cumsum(ends, axis=0) - ends == 0)).T)
    return pd.DataFrame(
        {
            "series": np.array([f"S{number:03}" for number in range(stocks)])[stock],
            "date": pd.bdate_range("2015-01-01", periods=dates, unit="us")[row],
            "close": closes[row, stock],
            "factor": factor[row, stock],
        }
    )


def line_up_factor(rows: pd.DataFrame, horizon: int = 1, tried: int = 1, **settings) -> Scoring:
    """A study whose only model, `factor`, forecasts with the column of that name."""
    question, first_test = Question(horizon=horizon), np.unique(rows["date"])[EARLIER_DATES]
    ends = boundaries(
        rows["date"], SplitSettings(train_end=str(first_test)[:10], validation_end=None)
    )
    histories = split_rows(question.with_universe(rows, None), *ends).histories()
    benchmarks, tables = run_benchmarks(question, histories, [], Engine())
    own = rows.rename(columns={"date": "origin_date", "factor": "forecast"}).dropna()
    tables = [
        *tables,
        pd.concat(own.assign(forecaster="factor", horizon=h + 1) for h in range(horizon)),
    ]
    models = {"factor": ModelFacts()}
    return line_up(
        question, histories, tables, benchmarks, models, EvaluateSettings(**settings), tried
    )


# The studies, stocks, test dates and steps of each case, and what its market has in it.
CASES = {
    "null": (300, 50, 250, 1, {}),
    "overlap": (100, 50, 250, 5, {}),
    "planted": (50, 200, 750, 1, {"signal": PLANTED}),
    "copy": (100, 50, 250, 1, {"bounce": 0.03}),
}


def simulate(names: list[str], studies: int | None) -> None:
    """In the case `copy`, the factor is reversal with a little noise, and reversal works."""
    for name in names:
        count, stocks, dates, horizon, planted = CASES[name]
        found, ics, count, number = Counter(), [], studies or count, list(CASES).index(name)
        for seed in range(count):
            random = np.random.default_rng([number, seed])
            rows = market(random, stocks, EARLIER_DATES + 1 + dates, **planted)
            if "bounce" in planted:
                loss = -rows.groupby("series")["close"].pct_change(5).fillna(0.0)
                rows["factor"] = loss + 0.002 * rows["factor"]
            scoring = line_up_factor(rows, horizon)
            found["better"] += judge_study(scoring).whole.loc["factor", "verdict"] == "better"
            found["skill"] += skill_p_values(scoring)["factor"] < scoring.settings.significance
            ics.append(1 - scoring.losses.values["factor"].mean())
        print(
            f"{name}: {count} studies of {stocks} stocks and {dates} test dates, mean rank IC "
            f"{np.mean(ics):z.4f}, skill in {found['skill']}, better in {found['better']}",
            flush=True,
        )


def compare_with_alphalens(study: Path, python: str, model: str) -> None:
    """Print the largest difference in each figure, at the last step."""
    ours = {name: read_csv(study / f"metrics/details/{name}.csv") for name in ("ic", "quantiles")}
    ics, quantiles = (table[table["horizon"] == table["horizon"].max()] for table in ours.values())
    quantiles = quantiles[quantiles["model"] == model]
    script = Path(__file__).parent / "peers" / "with_alphalens.py"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [python, "-I", script, study, model, str(len(quantiles)), folder], check=True
        )
        theirs = {name: read_csv(Path(folder, f"{name}.csv")) for name in ours}
    difference = np.abs(ics[model].to_numpy() - theirs["ic"]["ic"].to_numpy()).max()
    print(f"rank IC on {len(ics):,} dates: {difference:.1e}")
    for name in ("mean_return", "excess_return", "turnover"):
        difference = np.abs(quantiles[name].to_numpy() - theirs["quantiles"][name].to_numpy()).max()
        print(f"{name} of {len(quantiles)} quantiles: {difference:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    simulation = commands.add_parser("simulate")
    simulation.add_argument("--case", action="append", choices=list(CASES))
    simulation.add_argument("--studies", type=int)
    comparison = commands.add_parser("alphalens")
    comparison.add_argument("study", type=Path)
    comparison.add_argument("python")
    comparison.add_argument("--model", default="ridge")
    given = parser.parse_args()
    if given.command == "simulate":
        simulate(given.case or list(CASES), given.studies)
    else:
        compare_with_alphalens(given.study, given.python, given.model)


if __name__ == "__main__":
    main()
