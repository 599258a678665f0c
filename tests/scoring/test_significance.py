import math

import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import diebold_mariano_test

from nextclose.scoring.significance import (
    DRAWS,
    bootstrap_sums,
    detectable_gain,
    diebold_mariano,
    holm,
)


def slow_diebold_mariano(gain, horizon):
    n, mean = len(gain), sum(gain) / len(gain)

    def covariance(lag):
        return sum((gain[t] - mean) * (gain[t - lag] - mean) for t in range(lag, n)) / n

    lags = max(horizon - 1, math.ceil(n ** (1 / 3)))
    truncated = covariance(0) + 2 * sum(covariance(k) for k in range(1, horizon))
    bartlett = covariance(0) + 2 * sum(
        (1 - k / (lags + 1)) * covariance(k) for k in range(1, lags + 1)
    )
    statistic = mean / math.sqrt(max(truncated, bartlett) / n)
    statistic *= math.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)
    student = stats.t((n - 1) / (2 * horizon - 1))
    return student.sf(statistic), student.cdf(statistic)


@pytest.mark.parametrize(("dates", "horizon"), [(10, 1), (100, 1), (100, 3), (60, 12), (400, 5)])
def test_diebold_mariano_matches_its_formula(dates, horizon):
    gains = np.random.default_rng(dates).normal(0.1, 1, (6, dates))
    expected = [slow_diebold_mariano(list(gain), horizon) for gain in gains]
    np.testing.assert_allclose(np.transpose(diebold_mariano(gains, horizon)), expected, rtol=1e-9)


def test_diebold_mariano_matches_r():
    # forecast 9.0.2: dm.test(1.2 * sin(t^2 / 4), cos(t^2 / 3), "greater", h) with t <- 1:60
    t = np.arange(1, 61)
    gain = (1.2 * np.sin(t**2 / 4)) ** 2 - np.cos(t**2 / 3) ** 2
    assert diebold_mariano(gain, 1)[0] == pytest.approx(0.021086600905)
    # With h = 3 the statistic is R's, and the degrees of freedom are fewer.
    assert stats.t.isf(diebold_mariano(gain, 3)[0], 59 / 5) == pytest.approx(1.89795458544)


def test_diebold_mariano_matches_statsmodels_when_losses_are_persistent():
    random = np.random.default_rng(1)
    first, second = (np.convolve(random.normal(size=220), np.ones(8), "valid") for _ in range(2))
    theirs = diebold_mariano_test(np.zeros(len(first)), first, second, harvey_adj=True)
    assert 2 * min(diebold_mariano(first**2 - second**2, 1)) == pytest.approx(theirs.pvalue)


@pytest.mark.parametrize("horizon", [1, 5, 20])
def test_overlapping_losses_keep_the_false_alarm_rate(horizon):
    noise = np.random.default_rng(2).normal(size=(2000, 500 + horizon))
    sums = noise.cumsum(axis=1)
    p_values, _ = diebold_mariano(sums[:, horizon:] - sums[:, :-horizon], horizon)
    assert 0.03 < np.mean(p_values < 0.05) < 0.065


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (np.zeros(50), (1, 1)),
        (np.full(50, 1e-7), (1, 1)),
        (np.arange(1.0, 10), (1, 1)),
        (np.ones(1), (1, 1)),
        (np.ones(50), (0, 1)),
    ],
    ids=["identical", "rounding only", "too short", "one date", "certain gain"],
)
def test_degenerate_losses(gain, expected):
    assert diebold_mariano(gain, 1) == pytest.approx(expected)


def test_holm_gives_the_textbook_example():
    # Wikipedia, "Holm-Bonferroni method": at 5%, the first and last are rejected.
    adjusted = holm(np.array([0.01, 0.03, 0.04, 0.005]), 4)
    np.testing.assert_allclose(adjusted, [0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("unseen", [0, 7])
def test_holm_matches_statsmodels(unseen):
    p_values = np.random.default_rng(3).uniform(size=12) ** 4
    expected = multipletests(np.append(p_values, np.ones(unseen)), method="holm")[1][:12]
    np.testing.assert_allclose(holm(p_values, 12 + unseen), expected)


def test_bootstrap_sums_are_those_of_archs_draws():
    values = np.random.default_rng(4).normal(size=(60, 2))
    expected = CircularBlockBootstrap(4, values, seed=0).apply(lambda x: x.sum(axis=0), DRAWS)
    np.testing.assert_allclose(bootstrap_sums(values, 1), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("dates", "horizon", "significance"),
    [(200, 1, 0.05), (750, 1, 0.05 / 3), (750, 5, 0.05), (185, 10, 0.05 / 3), (750, 20, 0.05)],
)
def test_the_detectable_gain_is_detected_four_times_in_five(dates, horizon, significance):
    explained = 1 - (1 - detectable_gain(dates, horizon, 1, significance)) ** 2
    parts = np.random.default_rng(5).normal(size=(2, 1000, dates + horizon)).cumsum(axis=2)
    gains = []
    for step in range(1, horizon + 1):
        signal, noise = (parts[..., step : dates + step] - parts[..., :dates]) / math.sqrt(step)
        noise *= math.sqrt(1 - explained)
        gains.append((signal * math.sqrt(explained) + noise) ** 2 - noise**2)
    p_values, _ = diebold_mariano(np.mean(gains, axis=0), horizon)
    assert np.mean(p_values < significance) == pytest.approx(0.8, abs=0.05)
