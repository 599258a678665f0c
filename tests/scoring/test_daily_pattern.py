"""Intervals and benchmarks on bars whose variance depends on the time of day."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_study
from nextclose.core.params import parse_params, value_at
from nextclose.questions.contract import load_question
from nextclose.scoring.evaluation import evaluate

# The standard deviation of each hour's return. The first includes the overnight gap.
SPREADS = np.array([8, 2, 1, 0.7, 0.7, 1, 2]) / 1000


def study(question):
    hours = np.arange(7) * np.timedelta64(1, "h") + np.timedelta64(570, "m")
    dates = np.add.outer(pd.bdate_range("2020-01-01", periods=700).to_numpy(), hours).ravel()
    returns = np.random.default_rng(0).normal(0, np.tile(SPREADS, 700))
    prices = pd.DataFrame({"series": "A", "date": dates, "close": 100 * np.exp(returns.cumsum())})
    params = parse_params((Path(__file__).parents[2] / "params.yaml").read_text("utf-8"))
    asked = load_question(partial(value_at, params | {"question": question}))
    return evaluate(run_study(asked, prices, split={"train_end": 0.5, "validation_end": 0.6}))


def test_intervals_hold_at_the_open_and_at_noon_alike():
    table = study("close").test_predictions
    inside = table["observed_close"].between(table["ridge_lower"], table["ridge_upper"])
    assert inside.groupby(table["target_date"].dt.hour).mean().between(0.84, 0.95).all()


@pytest.fixture(scope="module")
def volatility():
    return study("volatility")


@pytest.mark.parametrize("name", ["har", "ewma", "garch"])
def test_benchmarks_forecast_each_hours_variance(volatility, name):
    table = volatility.test_predictions
    by_hour = table.groupby(table["target_date"].dt.hour)[name].mean()
    np.testing.assert_allclose(np.sqrt(by_hour), SPREADS, rtol=0.2)


def test_value_at_risk_is_not_broken_at_the_open_alone(volatility):
    table = volatility.details["value_at_risk"]
    at_open = table[table["target_date"].dt.hour == 9]
    assert (at_open["observed_return"] < -at_open["har"]).mean() < 0.03


def test_a_year_has_the_real_number_of_bars(volatility):
    assert volatility.details["measures"]["rows_a_year"].item() == pytest.approx(7 * 261, rel=0.01)
