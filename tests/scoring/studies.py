"""Small studies made up for the scoring tests."""

import numpy as np
import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.datasets.splits import Splits
from nextclose.fitting.benchmarking import run_benchmarks
from nextclose.fitting.facts import ModelFacts
from nextclose.questions.close import Question
from nextclose.reporting.text.described import describe
from nextclose.scoring import evaluation
from nextclose.scoring.lineup import line_up
from nextclose.scoring.settings import EvaluateSettings


def walk(rows=400, seed=0, autocorrelation=0.0, drift=0.0005):
    returns = np.random.default_rng(seed).normal(0, 0.01, rows)
    for day in range(1, rows):
        returns[day] += autocorrelation * returns[day - 1]
    return 100 * np.exp(np.cumsum(returns + drift))


def table(close, series="a", start="2015-01-01", **columns):
    dates = np.busday_offset(start, np.arange(len(close))).astype("datetime64[us]")
    return pd.DataFrame(
        {"series": series, "date": dates, "close": np.array(close, float), **columns}
    )


def split(prices, train=0.6, validation=0.2):
    """`train` and `validation` are shares of the dates, or counts of them."""
    dates = np.unique(prices["date"])
    sizes = [int(size * len(dates)) if size < 1 else size for size in (train, validation)]
    part = np.searchsorted(dates[np.cumsum(sizes)], prices["date"], side="right")
    return {name: prices[part == i] for i, name in enumerate(("train", "validation", "test"))}


def momentum(prices, weight, horizon=1, lookback=2):
    """Forecasts that repeat `weight` of the last change, from every origin with a full window."""
    by_series = prices.groupby("series")
    made = prices.assign(forecast=prices["close"] + weight * by_series["close"].diff())
    made = made[by_series.cumcount() >= lookback - 1].rename(columns={"date": "origin_date"})
    steps = [made.assign(horizon=step) for step in range(1, horizon + 1)]
    return pd.concat(steps, ignore_index=True)[["series", "origin_date", "horizon", "forecast"]]


def evaluate(
    rows, forecasts, settings, *, horizon=1, kind="price", configurations=0, facts=None, assumed=()
):
    """What the stages `benchmarks` and `evaluate` make of each model's table in `forecasts`."""
    question, histories = Question(kind, horizon, settings.season), Splits(**rows).histories()
    models = {name: ModelFacts(**(facts or {}).get(name, {})) for name in forecasts}
    benchmarks, tables = run_benchmarks(
        question, histories, [own.schedule for own in models.values()], Engine()
    )
    tables = [*tables, *(made.assign(forecaster=name) for name, made in forecasts.items())]
    scoring = line_up(
        question, histories, tables, benchmarks, models, settings, configurations, assumed
    )
    return describe(evaluation.evaluate(scoring))


def score(prices, weights=None, *, sizes=(0.6, 0.2), horizon=1, settings=None, **options):
    """Evaluate a momentum model for each of `weights`, a dict of names and weights."""
    forecasts = {n: momentum(prices, w, horizon) for n, w in (weights or {"m": 0.1}).items()}
    settings = EvaluateSettings(**(settings or {}))
    return evaluate(split(prices, *sizes), forecasts, settings, horizon=horizon, **options)
