"""The figures in docs/volatility.md.

    python -m benchmarks.volatility study PRICES                 the preset, on test dates
    python -m benchmarks.volatility variances FILE COLUMN [root] the same for a file of variances
    python -m benchmarks.volatility levels FILE COLUMN           the coefficients of HAR in levels
    python -m benchmarks.volatility false_wins [SIMULATIONS]     how often chance earns `better`

COLUMN may be `*` for all columns, and `root` says that the file holds square roots of variances.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.in_memory import run_study
from nextclose.core.periods import TEST, TRAIN
from nextclose.core.schedules import Benchmark
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.columns import VARIANCE
from nextclose.datasets.history import History
from nextclose.fitting.benchmarking import benchmark_forecasts
from nextclose.models import ridge
from nextclose.preparing.windows import Windows
from nextclose.project.presets import read_preset
from nextclose.questions.har_regression import SPANS, least_squares, trailing_means
from nextclose.questions.measures import fit_measure
from nextclose.questions.volatility import Question
from nextclose.scoring.evaluation import evaluate
from nextclose.scoring.verdicts import Evidence, Rules, judge

PROCESSES = {"har": "variance", "garch": "price", "constant": "price"}
# The simulated HAR on logs: its slopes, and the spread of its shocks.
SLOPES, SHOCK = np.array([0.3, 0.35, 0.25]), 0.5
BURN_IN, LOOKBACK = 200, 5
SPLIT_ROWS = (1000, 500)  # training and test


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
    dates = np.busday_offset("2010-01-01", np.arange(rows)).astype("datetime64[us]")
    return pd.DataFrame({"series": "simulated", "date": dates, "close": close[-rows:]})


def is_false_win(process: str, seed: int) -> bool:
    """Whether Ridge is called better. It is the only model tried, so no correction helps it.

    The measure, the fits and the verdict are a study's own. Its tables are skipped, for speed.
    """
    question, table = Question(PROCESSES[process]), simulate(process, sum(SPLIT_ROWS), seed)
    close = table["close"].to_numpy()
    split = np.repeat(np.int8([TRAIN, TEST]), SPLIT_ROWS)
    history = History("simulated", table["date"].to_numpy(), split, {"close": close})
    variance = fit_measure(history, question.kind).values(history, question.kind)
    history = replace(history, columns={**history.columns, VARIANCE: variance})
    forecasts = {
        kind: benchmark_forecasts(question, Benchmark(kind=kind), [history])[:, 0]
        for kind in question.benchmarks()
    }

    origins, logs = np.arange(LOOKBACK, len(history) - 1), np.log(variance)[:, None]
    rows = (logs - logs[history.training].mean()) / logs[history.training].std()
    targets = logs[origins + 1] - np.log(forecasts["har"][origins, None])
    ahead, series = np.empty((len(rows), 1, 0)), np.zeros_like(origins)
    windows = Windows(rows, ahead, origins, targets, series, 1, LOOKBACK, "qlike")
    train, test = (windows.take(split[origins + 1] == code) for code in (TRAIN, TEST))
    settings = ridge.Settings(kind="ridge", input="simulated", lookbacks=[LOOKBACK], alpha=300)
    ratios = np.exp(ridge.predict(settings, ridge.fit(settings, train, None, 0).weights, test))

    tested = {name: own[test.origins] for name, own in forecasts.items()}
    tested["ridge"] = tested["har"] * ratios[:, 0]
    losses = question.loss(variance[test.origins + 1, None], np.column_stack(list(tested.values())))
    means = pd.Series(losses.mean(axis=0), list(tested))
    evidence = Evidence(losses.T, (means / means["har"]).to_numpy(), horizon=1)
    rules = Rules(list(tested), {"ridge": question.benchmarks()}, "har", 1, 0.05)
    return bool(judge([evidence], rules)["verdict"].iloc[-1] == "better")


def false_wins(simulations: str = "1000", *processes: str) -> None:
    for process in processes or PROCESSES:
        wins = sum(is_false_win(process, seed) for seed in range(int(simulations)))
        print(f"{process}: {wins} of {simulations}", flush=True)


if __name__ == "__main__":
    commands = {run.__name__: run for run in (study, variances, levels, false_wins)}
    with threadpool_limits(1):
        commands[sys.argv[1]](*sys.argv[2:])
