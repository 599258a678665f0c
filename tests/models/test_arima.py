import warnings

import numpy as np
import pytest
from statsmodels.tsa.arima.model import ARIMA
from threadpoolctl import threadpool_limits

from nextclose.core.errors import StudyError
from nextclose.datasets.history import next_values
from nextclose.models import arima
from nextclose.preparing.windows import Windows

HORIZON = 9


@pytest.fixture(autouse=True)
def one_thread():
    """As in a stage. Threads only slow the filter's small products down."""
    with threadpool_limits(1):
        yield


def windows_of(values, **facts):
    origins, targets = np.arange(len(values)), next_values(values, HORIZON)
    ahead = np.empty((len(values), HORIZON, 0))
    return Windows(values[:, None], ahead, origins, targets, 0 * origins, 1, 1, **facts)


def fitted(every, **block):
    settings = arima.Settings(kind="arima", **block)
    train, validation = every.take(slice(300 - HORIZON)), every.take(slice(300, 400 - HORIZON))
    fit = arima.fit(settings, train, validation, 0)
    return fit, arima.predict(settings, fit.weights, every)


def wandering(season=0.0):
    noise = np.random.default_rng(0).normal(0.05, 1, 450)
    return 200 + np.convolve(noise, [1, 0.5], "same").cumsum() + season * (np.arange(450) % 7)


@pytest.mark.parametrize(
    ("kind", "order", "seasonal", "trend"),
    [
        ("price", [1, 1, 1], [0, 0, 0, 0], "t"),
        ("price", [0, 1, 0], [0, 0, 0, 0], "t"),
        ("quantity", [2, 0, 1], [0, 0, 0, 0], "c"),
        ("quantity", [1, 1, 0], [0, 1, 1, 7], "n"),
        ("quantity", [1, 0, 0], [1, 1, 0, 7], "t"),
    ],
)
def test_forecasts_equal_those_of_statsmodels(kind, order, seasonal, trend):
    values = wandering()
    fit, forecasts = fitted(windows_of(values, kind=kind), order=order, seasonal_order=seasonal)
    forward, back = (np.log, np.exp) if kind == "price" else (np.asarray, np.asarray)
    # statsmodels gives the trend per row, where the constant is per season.
    parameters = fit.weights["parameters"].copy()
    parameters[: trend == "t"] /= seasonal[3] if seasonal[1] else 1

    def theirs(rows):
        return ARIMA(forward(values[:rows]), None, order, seasonal, trend, concentrate_scale=True)

    for origin in (299, 350, 449):
        expected = back(theirs(origin + 1).filter(parameters).forecast(HORIZON))
        np.testing.assert_allclose(forecasts[origin], expected, rtol=1e-6)
    with warnings.catch_warnings(action="ignore"):
        own_fit = theirs(300).fit()
    assert theirs(300).loglike(parameters) > own_fit.llf - 0.01


def test_a_random_walk_gets_drift_and_a_weekly_pattern_a_season():
    walk = 100 * np.exp(np.random.default_rng(1).normal(0, 0.01, 450).cumsum())
    assert fitted(windows_of(walk))[0].frozen["order"] == [0, 1, 0]
    weekly = windows_of(wandering(season=5), kind="quantity", season=7)
    assert fitted(weekly, order=[0, 1, 1])[0].frozen["seasonal_order"][1::2] == [1, 7]


def test_a_variance_is_forecast_by_its_mean_not_its_median():
    variances = np.random.default_rng(0).chisquare(1, 450)
    _, forecasts = fitted(windows_of(variances, loss="qlike"), order=[1, 0, 0])
    assert forecasts.mean() == pytest.approx(1, abs=0.15)


def test_a_constant_series_stays_constant():
    _, forecasts = fitted(windows_of(np.full(450, 3.0), kind="quantity", season=7))
    np.testing.assert_allclose(forecasts, 3)


def test_a_season_longer_than_the_data_is_refused():
    with pytest.raises(StudyError, match="rows, but a fit has 300"):
        fitted(windows_of(wandering()), seasonal_order=[0, 1, 0, 365])
