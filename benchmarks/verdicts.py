"""How often the verdict is `better` on simulated prices, with and without anything to find.

    python -m benchmarks.verdicts [--studies 1000] [--only WORD]

Each study has 3,500 training, 750 validation and 750 test days, and three models fitted to the
training days. They reach their verdicts through the same functions as in `evaluate`.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from nextclose.core.periods import TEST
from nextclose.datasets.splits import Splits
from nextclose.fitting.benchmarking import Benchmark, benchmark_forecasts
from nextclose.fitting.table import forecast_table
from nextclose.questions.close import Question
from nextclose.scoring.lineup import line_up
from nextclose.scoring.settings import EvaluateSettings
from nextclose.scoring.verdicts import Rules, gather_evidence, judge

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
    question, histories = Question("price", scenario.horizon), Splits(**rows).histories()
    names, tables = question.benchmarks(), [t.assign(forecaster=n) for n, t in forecasts.items()]
    for name in names:
        made = benchmark_forecasts(question, Benchmark(kind=name), histories)
        tables.append(forecast_table(name, histories, np.arange(len(made)), made[None]))
    rivals, level = dict.fromkeys(forecasts, names), EvaluateSettings().significance
    rules = Rules([*names, *forecasts], rivals, question.reference, len(forecasts), level)
    lineup, _ = line_up(question, histories, tables, rules.forecasters)
    losses = question.losses(lineup.where(lineup.cases["split"] == TEST))
    return judge([gather_evidence(question, losses)], rules)["verdict"][0][list(forecasts)].tolist()


def studies_with_a_winner(scenario: Scenario, studies: int) -> int:
    with threadpool_limits(1):
        return sum("better" in verdicts(scenario, seed) for seed in range(studies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the scenarios whose name has this in it")
    options = parser.parse_args()
    print("| prices | studies with a `better` | 95% interval |\n|---|---|---|")
    for scenario in SCENARIOS:
        if options.only in scenario.name:
            found = studies_with_a_winner(scenario, options.studies)
            low, high = binomtest(found, options.studies).proportion_ci()
            share = found / options.studies
            print(f"| {scenario.name} | {share:.1%} | {low:.1%} to {high:.1%} |", flush=True)


if __name__ == "__main__":
    main()
