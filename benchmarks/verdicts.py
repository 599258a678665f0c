"""How often the verdict is `better` on simulated prices, with and without anything to find.

    python -m benchmarks.verdicts [--studies 1000] [--only WORD]

In the first rows a study has 3,500 training, 750 validation and 750 test days, and three small
models that are fitted here. The rest are the studies of traps.py, which run the pipeline's own
Ridge. All reach their verdicts through the functions that `evaluate` calls.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from benchmarks import traps
from benchmarks.in_memory import run_study
from nextclose.core.parallel.engine import Engine
from nextclose.datasets.splits import Splits
from nextclose.fitting.benchmarking import run_benchmarks
from nextclose.fitting.facts import ModelFacts
from nextclose.inputs.leaks import LookAheadError
from nextclose.questions.close import Question
from nextclose.scoring.lineup import Scoring, line_up
from nextclose.scoring.settings import EvaluateSettings
from nextclose.scoring.verdicts import judge_study

LOOKBACK = 20
PENALTIES = np.logspace(6, 0, 13)


@dataclass(frozen=True)
class Scenario:
    name: str
    series: int = 1
    autocorrelation: float = 0.0
    drift: float = 0.0003  # 7.5% a year
    horizon: int = 1
    train: int = 3500
    validation: int = 750
    test: int = 750


SCENARIOS = [
    Scenario("random walk"),
    Scenario("random walk, drift of 50% a year", drift=0.002),
    Scenario("random walk, horizon 5", horizon=5),
    Scenario("random walk, 30 test days", test=30),
    Scenario("autocorrelation 0.3", autocorrelation=0.3),
    Scenario("40 correlated walks", series=40),
]


TRAPS = {
    "15 walks whose drift changes, refitted": traps.changing_drift,
    "quantity: noise around a constant": traps.noise_around_a_constant,
    "quantity: local level": traps.local_level,
    "quantity: steady growth": traps.steady_growth,
    "price: a straight line with noisy steps": traps.straight_line,
    "leak: centred mean as a covariate": traps.centred_mean_as_covariate,
    "leak: centred mean as a feature": traps.centred_mean_as_feature,
    "leak: covariate that holds the next move": traps.leaky_sentiment,
    "leak: high and low of the next move": traps.bars_of_the_next_move,
    "leak: later market, shared hours": traps.later_market,
    "leak: later market, no shared hours": partial(traps.later_market, shared_hours=False),
}


class WithoutIntervals(Question):
    """No verdict depends on the GARCH fit that sizes intervals, and it takes most of the time."""

    is_calibrated = False


def simulate_returns(scenario: Scenario, random: np.random.Generator) -> np.ndarray:
    """Daily log returns (days, series): GJR-GARCH around 1% a day, with Student's t(6) shocks.

    Half of each shock's variance is common to all series.
    """
    days = scenario.train + scenario.validation + scenario.test
    normal = random.standard_normal((days, 1)) + random.standard_normal((days, scenario.series))
    shocks = normal * np.sqrt(2 / random.chisquare(6, (days, 1)))
    growth = 0.88 + (0.04 + 0.12 * (shocks < 0)) * shocks**2
    variance = np.full(shocks.shape, 1e-4)
    for day in range(1, days):
        variance[day] = 2e-6 + growth[day - 1] * variance[day - 1]
    surprises = shocks * np.sqrt(variance)
    return scenario.drift + lfilter([1], [1, -scenario.autocorrelation], surprises, axis=0)


def fit_models(
    returns: np.ndarray, scenario: Scenario, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each model's forecast (days, H) of the log change from every day to each step.

    `ridge` has its penalty chosen on validation days and `short_ridge` is the same on 5 lags.
    `untrained` is drift plus a trace of noise, as a network that learned nothing would be.
    """
    train, horizon = scenario.train, scenario.horizon
    mean, size = returns[:train].mean(), returns[:train].std()
    padded = np.pad((returns - mean) / size, (LOOKBACK - 1, horizon))
    windows = np.lib.stride_tricks.sliding_window_view(padded, LOOKBACK + horizon)
    past, future = windows[:, :LOOKBACK].copy(), windows[:, LOOKBACK:].cumsum(axis=1)
    fitting = slice(LOOKBACK, train - horizon)
    choosing = slice(train - 1, train + scenario.validation - horizon)

    def ridge(x: np.ndarray) -> np.ndarray:
        grams = x[fitting].T @ x[fitting] + PENALTIES[:, None, None] * np.eye(x.shape[1])
        weights = np.linalg.solve(grams, (x[fitting].T @ future[fitting])[None])
        losses = ((x[choosing] @ weights - future[choosing]) ** 2).sum(axis=(1, 2))
        return x @ weights[losses.argmin()]

    scaled = {
        "ridge": ridge(past),
        "short_ridge": ridge(past[:, -5:]),
        "untrained": past @ random.normal(0, 0.001, (LOOKBACK, horizon)),
    }
    return {name: size * made + mean * np.arange(1, horizon + 1) for name, made in scaled.items()}


def simulate_study(
    scenario: Scenario, seed: int
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """The rows of each split, and each model's forecasts of the test days."""
    random = np.random.default_rng(seed)
    returns = simulate_returns(scenario, random).T
    closes = 100 * np.exp(returns.cumsum(axis=1))
    monday = np.datetime64("2000-01-03")
    dates = np.busday_offset(monday, np.arange(closes.shape[1])).astype("datetime64[us]")
    names = pd.array([f"walk{number:02}" for number in range(scenario.series)], dtype="str")

    def table(**columns: np.ndarray) -> pd.DataFrame:
        """Columns shaped (series, ...) or (...), written out series by series."""
        arrays = np.broadcast_arrays(*columns.values())
        flat = {name: array.ravel() for name, array in zip(columns, arrays, strict=True)}
        return pd.DataFrame({"series": names.repeat(arrays[0][0].size), **flat})

    known = scenario.train + scenario.validation
    days = {
        "train": slice(scenario.train),
        "validation": slice(scenario.train, known),
        "test": slice(known, None),
    }
    rows = {split: table(date=dates[part], close=closes[:, part]) for split, part in days.items()}
    fits = [fit_models(own, scenario, random) for own in returns]
    origins = slice(known - 1, None)
    forecasts = {
        model: table(
            origin_date=dates[origins, None],
            horizon=np.arange(1, scenario.horizon + 1),
            forecast=closes[:, origins, None] * np.exp([fit[model][origins] for fit in fits]),
        )
        for model in fits[0]
    }
    return rows, forecasts


def verdicts(scenario: Scenario, seed: int) -> list[str]:
    """The headline verdict of each model in one simulated study."""
    rows, forecasts = simulate_study(scenario, seed)
    question, histories = WithoutIntervals("price", scenario.horizon), Splits(**rows).histories()
    benchmarks, tables = run_benchmarks(question, histories, [], Engine())
    tables = [*tables, *(table.assign(forecaster=name) for name, table in forecasts.items())]
    models = dict.fromkeys(forecasts, ModelFacts())
    return _of_models(line_up(question, histories, tables, benchmarks, models, EvaluateSettings()))


def trap_verdicts(trap: Callable[[np.random.Generator], traps.Study], seed: int) -> list[str]:
    """The same for one of the traps. A study that is refused for look-ahead has no verdict."""
    study = trap(np.random.default_rng(seed))
    try:
        return _of_models(run_study(WithoutIntervals(study.pop("kind", "price")), **study))
    except LookAheadError:
        return []


def _of_models(scoring: Scoring) -> list[str]:
    return judge_study(scoring).whole["verdict"][list(scoring.models)].tolist()


def studies_with_a_winner(verdicts_of: Callable[[int], list[str]], studies: int) -> int:
    with threadpool_limits(1):
        return sum("better" in verdicts_of(seed) for seed in range(studies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the rows whose name has this in it")
    options = parser.parse_args()
    rows = {scenario.name: partial(verdicts, scenario) for scenario in SCENARIOS}
    rows |= {name: partial(trap_verdicts, trap) for name, trap in TRAPS.items()}
    print("| data | studies with a `better` | 95% interval |\n|---|---|---|")
    for name, verdicts_of in rows.items():
        if options.only in name:
            found = studies_with_a_winner(verdicts_of, options.studies)
            low, high = binomtest(found, options.studies).proportion_ci()
            print(
                f"| {name} | {found / options.studies:.1%} | {low:.1%} to {high:.1%} |", flush=True
            )


if __name__ == "__main__":
    main()
