import math
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from scipy import optimize

from benchmarks.intervals import plain_intervals
from benchmarks.verdicts import Scenario, simulate_returns
from nextclose.questions.expected_moves import EWMA, expected_moves, fit_recursion
from nextclose.scoring.close.intervals import half_widths, interval_score
from nextclose.scoring.settings import EvaluateSettings
from tests.scoring.studies import evaluate, momentum, score, split, table, walk

RETURNS = simulate_returns(Scenario("", drift=0.0), np.random.default_rng(0))[:, 0]
CLUSTERED = 100 * np.exp(RETURNS.cumsum())


@pytest.mark.parametrize(("step", "first_own"), [(1, 150), (3, 150), (5, 300), (2, 40)])
def test_half_widths_match_a_fresh_sort_at_every_origin(step, first_own):
    own, benchmark = np.random.default_rng(step).exponential(size=(2, 900))
    own[:first_own] = np.nan
    expected = []
    for origin in range(300, 900):
        known = range(origin - step + 1)
        pool = [own[o] for o in known if o >= first_own][-500:]
        earlier = [benchmark[o] for o in known if o < first_own]
        while len(pool) < 100 and earlier:
            pool.append(earlier.pop())
        expected.append(sorted(pool)[math.ceil((len(pool) + 1) * Fraction(9, 10)) - 1])
    assert half_widths(own, benchmark, 300, step, 0.9).tolist() == expected


def test_with_too_few_errors_the_interval_is_at_least_a_normal_one():
    widths = half_widths(np.full(3, np.nan), np.array([0.5, 4.0, 1.0]), 0, 1, 0.9)
    assert widths == pytest.approx([1.6449, 1.6449, 4.0], abs=1e-4)


def test_interval_score():
    # The first is from Hyndman and Athanasopoulos, Forecasting: Principles and Practice, 5.9.
    scores = interval_score(np.array([741.84, 750.0, 774.22]), 744.54, 773.22, 0.8)
    assert scores == pytest.approx([55.68, 28.68, 38.68])


def test_garch_recovers_the_process_and_forecasts_as_arch_does():
    fitted = fit_recursion(RETURNS[1:3500], "price")
    assert (fitted.alpha, fitted.gamma, fitted.beta) == pytest.approx((0.04, 0.12, 0.88), abs=0.04)
    model = arch_model(100 * RETURNS[1:], mean="zero", p=1, o=1, q=1, rescale=False)
    fixed = model.fix([1e4 * fitted.omega, fitted.alpha, fitted.gamma, fitted.beta])
    variance = fixed.forecast(horizon=4, start=3499).variance.to_numpy() / 1e4
    expected = np.sqrt(variance.cumsum(axis=1)) * CLUSTERED[3500:, None]
    np.testing.assert_allclose(expected_moves(CLUSTERED, 3500, fitted, "price", 4)[3500:], expected)


def test_ewma_matches_pandas():
    values = walk(300) - 100
    squares = np.diff(values) ** 2
    expected = pd.Series([squares[:199].mean(), *squares]).ewm(alpha=0.06, adjust=False).mean()
    found = expected_moves(values, 200, EWMA, "quantity", 2)
    np.testing.assert_allclose(found**2, np.outer(expected, [1, 2]))


def test_quantities_short_series_and_failed_fits_use_ewma(monkeypatch):
    assert fit_recursion(RETURNS, "quantity") == fit_recursion(RETURNS[:400], "price") == EWMA
    monkeypatch.setattr(optimize, "minimize", partial(optimize.minimize, options={"maxiter": 1}))
    assert fit_recursion(RETURNS, "price") == EWMA


@pytest.mark.parametrize("validation", [750, 0])
@pytest.mark.parametrize("coverage", [0.9, 0.5])
def test_coverage_at_every_step(validation, coverage):
    options = {"sizes": (2000, validation), "horizon": 3, "settings": {"coverage": coverage}}
    steps = score(table(CLUSTERED), {"m": 0.1, "wild": 3.0}, **options).details["horizons"]
    np.testing.assert_allclose(steps["coverage"], coverage, atol=0.02)


def test_scaled_intervals_beat_plain_ones():
    result = score(table(CLUSTERED))
    ours = result.scores.query("split == 'test' and model == 'm'")["interval_score"].item()
    assert ours < 0.97 * plain_intervals(result.predictions, "m", 0.9)["interval_score"].item()


@pytest.mark.parametrize("kind", ["price", "quantity"])
@pytest.mark.parametrize(("validation", "cut"), [(200, 799), (200, 901), (0, 599), (0, 650)])
def test_nothing_after_an_origin_changes_its_forecasts_or_intervals(kind, validation, cut):
    prices = table(CLUSTERED[:1000])
    altered = prices.copy()
    altered.loc[cut + 1 :, "close"] *= np.random.default_rng(0).uniform(0.5, 5, 999 - cut)
    options = {"sizes": (600, validation), "horizon": 4, "kind": kind, "settings": {"season": 3}}
    before, after = (
        score(rows, **options).test_predictions.drop(columns="observed_close")
        for rows in (prices, altered)
    )
    known = before["origin_date"] <= prices["date"][cut]
    assert known.any()
    pd.testing.assert_frame_equal(before[known], after[known], check_exact=True)
    assert (before["m_upper"] != after["m_upper"])[~known].all()


def test_the_next_close_is_the_forecast_that_a_longer_file_scores():
    prices = table(CLUSTERED[:1000])
    early = score(prices[:900], sizes=(600, 200), horizon=2).next.query("model == 'm'")
    later = score(prices, sizes=(600, 200), horizon=2).test_predictions
    later = later[later["origin_date"] == prices["date"][899]]
    assert early["last_close"].tolist() == [prices["close"][899]] * 2
    assert (
        early[["forecast", "lower", "upper"]].to_numpy() == later[["m", "m_lower", "m_upper"]]
    ).all(axis=None)


@pytest.mark.parametrize("validation", [100, 0])
def test_in_sample_errors_do_not_narrow_the_intervals(validation):
    prices = table(walk(500))
    honest = momentum(prices, 0.1)
    memorised = honest.copy()
    memorised.loc[:297, "forecast"] = prices["close"][2:300].to_numpy()
    models = {"honest": honest, "memorised": memorised}
    result = evaluate(split(prices, 300, validation), models, EvaluateSettings())
    assert result.scores.query("split == 'train' and model == 'memorised'")["rmse"].item() == 0
    assert result.test_predictions.eval("honest_upper == memorised_upper").all()


def test_a_price_range_stops_at_zero_and_a_quantity_range_does_not():
    prices = table(np.exp(np.random.default_rng(0).normal(0, 1.5, 300)))
    lowest = [
        score(prices, {"m": 0.0}, kind=k).test_predictions["m_lower"].min()
        for k in ("price", "quantity")
    ]
    assert lowest[0] == 0 > lowest[1]
