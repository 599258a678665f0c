"""The figures in docs/volatility.md.

    python -m benchmarks.volatility study PRICES                 the preset, on test dates
    python -m benchmarks.volatility variances FILE COLUMN [root] the same for a file of variances
    python -m benchmarks.volatility levels FILE COLUMN           the coefficients of HAR in levels
    python -m benchmarks.volatility false_wins [SIMULATIONS]     how often chance earns `better`

COLUMN may be `*` for all columns, and `root` says that the file holds square roots of variances.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.in_memory import run_study
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.project.presets import read_preset
from nextclose.questions.har_regression import SPANS, least_squares, trailing_means
from nextclose.questions.volatility import Question
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.verdicts import judge_study

PROCESSES = {"har": "variance", "garch": "price", "constant": "price"}
# The simulated HAR on logs: its slopes, and the spread of its shocks.
SLOPES, SHOCK = np.array([0.3, 0.35, 0.25]), 0.5
BURN_IN = 200


def study(path: str) -> None:
    _run_preset(read_prices(Path(path), basis="adjusted").prices, "price")


def variances(path: str, column: str, root: str = "") -> None:
    table = pd.read_csv(path, parse_dates=["date"])
    rows = table.melt("date", None if column == "*" else column, "series", "close")
    rows["close"] **= 2 if root else 1
    _run_preset(rows.sort_values(["series", "date"], ignore_index=True), "variance")


def _run_preset(rows: pd.DataFrame, kind: str) -> None:
    preset = read_preset("volatility")
    (recipe,) = preset["inputs"].values()
    models = {name: dict(block) for name, block in preset["models"].items()}
    result = evaluate(run_study(Question(kind, preset["horizon"]), rows, models, dict(recipe)))
    table = result.details["horizons"].pivot(index="model", columns="horizon", values="qlike_ratio")
    standings = pd.DataFrame({name: dict(own) for name, own in result.verdicts.models.items()}).T
    print(result.verdicts.test)
    print(standings[["ratio", "verdict", "p_value"]].join(table.round(3)).to_string())
    if len(risk := result.details["risk"]):
        risk = risk.assign(**{key: risk[f"{key}_p"] < 0.05 for key in ("kupiec", "christoffersen")})
        sums = risk.groupby(["level", "model"]).sum(numeric_only=True)
        sums["breach_rate"] = sums["breaches"] / sums["dates"]
        print(sums[["breach_rate", "kupiec", "christoffersen"]].to_string())
    print(f"{time.process_time():.0f} CPU seconds")


def har_in_levels(variance: np.ndarray) -> np.ndarray:
    """The intercept and the three slopes, from the regression that `har` runs on logarithms."""
    means, outcomes = trailing_means(variance)[SPANS[-1] - 1 : -1], variance[SPANS[-1] :, None]
    slopes = least_squares([(means, outcomes)])[:, 0]
    return np.append(outcomes.mean() - means.mean(axis=0) @ slopes, slopes)


def levels(path: str, column: str) -> None:
    print(har_in_levels(pd.read_csv(path)[column].to_numpy()).round(4))


def simulate(process: str, rows: int, seed: int) -> pd.DataFrame:
    """Clean rows of the kind `PROCESSES[process]`, whose best forecast is a benchmark."""
    random, count = np.random.default_rng(seed), rows + BURN_IN
    if process == "har":
        values = [1.0] * SPANS[-1]
        for shock in random.normal(0, SHOCK, count):
            means = [sum(values[-span:]) / span for span in SPANS]
            values.append(np.exp(SLOPES @ np.log(means) + shock))
        close = np.array(values)
    else:
        moves, variance = random.standard_t(8, count) * 0.75**0.5, 1.0
        if process == "garch":
            for row in range(count):
                moves[row] *= variance**0.5
                variance = 0.02 + (0.03 + 0.1 * (moves[row] < 0)) * moves[row] ** 2 + 0.9 * variance
        close = 100 * np.exp(np.cumsum(moves) / 100)
    dates = pd.bdate_range("2010-01-01", periods=rows)
    return pd.DataFrame({"series": "simulated", "date": dates, "close": close[-rows:]})


def is_false_win(process: str, seed: int) -> bool:
    """Whether Ridge is called better. It is the only model tried, so no correction helps it."""
    scoring = run_study(
        Question(PROCESSES[process]),
        simulate(process, 1500, seed),
        {"ridge": {"kind": "ridge", "lookbacks": [5], "alpha": 300}},
        {"target": "log_variance"},
    )
    return bool(judge_study(scoring).whole.loc["ridge", "verdict"] in ("better", "suspect"))


def false_wins(simulations: str = "1000", *processes: str) -> None:
    for process in processes or PROCESSES:
        wins = sum(is_false_win(process, seed) for seed in range(int(simulations)))
        print(f"{process}: {wins} of {simulations}", flush=True)


if __name__ == "__main__":
    commands = {run.__name__: run for run in (study, variances, levels, false_wins)}
    with threadpool_limits(1):
        commands[sys.argv[1]](*sys.argv[2:])
