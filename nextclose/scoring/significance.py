"""The statistics behind a verdict, on plain arrays."""

import math

import numpy as np
from scipy.special import stdtr, stdtrit

POWER = 0.8
DRAWS, DRAWS_AT_ONCE = 2000, 50
# Weighted losses are about 1, so differences below this are float32 rounding.
SAME_LOSS = 1e-5


def dates_needed(horizon: int) -> int:
    """The fewest origins on which a test is attempted."""
    return max(10, 5 * horizon)


def memory(dates: int, horizon: int) -> int:
    """How many dates apart losses may still be related: the lag limit and the block length."""
    return max(horizon - 1, math.ceil(dates ** (1 / 3)))


def diebold_mariano(gain: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """One-sided p-values that the mean of `gain` (..., T) is above zero, and that it is below.

    Diebold and Mariano (1995), corrected as in Harvey, Leybourne and Newbold (1997). The long-run
    variance is the larger of two estimates. Theirs sums the first `horizon - 1` autocovariances,
    which allows for overlapping forecasts in full but for nothing else, and can be negative.
    Newey and West's looks further back, but discounts the overlap. Their `T - 1` degrees of freedom
    are shared among the autocovariances summed, or long horizons would pass too often.
    Both p-values are 1 for identical forecasts and for too few dates.
    """
    dates = gain.shape[-1]
    if dates < dates_needed(horizon):
        return np.ones(gain.shape[:-1]), np.ones(gain.shape[:-1])
    mean = gain.mean(axis=-1)
    centred = gain - mean[..., None]
    lags = np.arange(memory(dates, horizon) + 1)
    products = [(centred[..., lag:] * centred[..., : dates - lag]).sum(axis=-1) for lag in lags]
    covariances = np.stack(products, axis=-1) * np.where(lags == 0, 1, 2) / dates
    variance = np.maximum(
        covariances[..., :horizon].sum(axis=-1), (covariances * (1 - lags / len(lags))).sum(axis=-1)
    )
    correction = (dates + 1 - 2 * horizon + horizon * (horizon - 1) / dates) / dates
    statistic = mean * np.sqrt(correction * dates / np.maximum(variance, 1e-100))
    same = np.abs(gain).max(axis=-1) < SAME_LOSS
    freedom = (dates - 1) / (2 * horizon - 1)
    above, below = stdtr(freedom, -statistic), stdtr(freedom, statistic)
    return np.where(same, 1.0, above), np.where(same, 1.0, below)


def holm(p_values: np.ndarray, family: int) -> np.ndarray:
    """Holm's (1979) adjusted p-values for some of `family` tests; the rest are taken as p = 1.

    statsmodels has this too, but runs a full garbage collection in every call. That would take
    longer than all the rest of scoring a series from Python. A test holds the two to each other.
    """
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (family - np.arange(len(order))))
    return np.minimum(adjusted, 1.0)


def block_length(dates: int, horizon: int) -> int:
    return max(memory(dates, horizon), 2 * horizon)


def bootstrap_sums(values: np.ndarray, horizon: int) -> np.ndarray:
    """Sums of `values` (T, K) over dates, in each draw of a circular block bootstrap: (DRAWS, K).

    Every column is resampled on the same dates, which keeps what models and series have in common.
    The draws are those of arch's CircularBlockBootstrap, whose import would add a second to every
    rerun. A test holds the two to each other.
    """
    dates, random = len(values), np.random.default_rng(0)
    length = block_length(dates, horizon)
    # Counting how often each date is drawn turns the sums of many draws into one matrix product.
    sums = []
    for _ in range(DRAWS // DRAWS_AT_ONCE):
        starts = random.integers(dates, size=(DRAWS_AT_ONCE, math.ceil(dates / length), 1))
        drawn = (starts + np.arange(length)).reshape(DRAWS_AT_ONCE, -1)[:, :dates] % dates
        times_drawn = [np.bincount(own, minlength=dates) for own in drawn]
        sums.append(np.array(times_drawn, float) @ values)
    return np.concatenate(sums)


def detectable_gain(dates: int, horizon: int, breadth: float, significance: float) -> float:
    """The cut in RMSE that a test of `breadth` unrelated series reveals four times out of five.

    A well-calibrated forecast that explains a share `r` of the variance of normal moves gains `r`
    on average, with variance `4r - 2r**2`. This solves for the `r` that makes the expected test
    statistic large enough. It depends on no model: the standard error of one that hugs
    persistence would promise a sensitivity that no useful forecast enjoys.
    """
    # Forecasts from origins `lag` dates apart share moves, which this weighs over steps 1 to H.
    steps, lags = np.arange(1, horizon + 1), np.arange(1 - horizon, horizon)[:, None]
    overlap = np.sum((np.maximum(steps - np.abs(lags), 0) / steps).mean(axis=1) ** 2)
    observations = dates * breadth / overlap
    needed = stdtrit(observations - 1, [1 - significance, POWER]).sum() ** 2
    explained = min(4 * needed / (observations + 2 * needed), 1.0)
    return 1 - math.sqrt(1 - explained)
