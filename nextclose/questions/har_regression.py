"""Corsi's (2009) heterogeneous autoregression: variance on its means over a day, week and month.

It is both the benchmark `har` and the forecast that models start from.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import has_times
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion
from nextclose.questions.daily_pattern import daily_pattern

SPANS = (1, 5, 22)
FEWEST_ORIGINS = 20


def without_pattern(question: BaseQuestion, history: History) -> tuple[np.ndarray, np.ndarray]:
    """The variances (R,) with the daily pattern taken out, and the factors (R, H) on forecasts."""
    variance = question.values(history)
    pattern = daily_pattern(history, variance, question.horizon)
    return variance / pattern.own, question.from_path(pattern.own[:, None], pattern.ahead)


def spans_of(history: History) -> tuple[int, ...]:
    """The `SPANS` in rows. Intraday bars also get the last bar, and a part of the last day."""
    dates = history.dates[history.training]
    if not has_times(dates):
        return SPANS
    a_day = round(len(dates) / len(np.unique(dates.astype("datetime64[D]"))))
    return (1, round(a_day**0.5), *(a_day * days for days in SPANS))


def trailing_means(variance: np.ndarray, spans: Sequence[int] = SPANS) -> np.ndarray:
    """The mean over each of S `spans` up to each row, or over all rows so far: (R, S)."""
    series = pd.Series(variance)
    return np.column_stack([series.rolling(span, min_periods=1).mean() for span in spans])


def least_squares(samples: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The slopes (S, H) that fit pairs of means (N, S) and outcomes (N, H) best.

    Each pair is one series, and has an intercept of its own.
    """
    x, y = (
        np.vstack([own - own.mean(axis=0) for own in side]) for side in zip(*samples, strict=True)
    )
    return np.linalg.lstsq(x, y, rcond=1e-8)[0]


def fit_slopes(question: BaseQuestion, histories: Sequence[History]) -> np.ndarray:
    """A regression on logarithms for each step, fitted to training rows: (S, H)."""
    samples = []
    for history in histories:
        origins = training_origins(history, question.horizon)
        variance, ahead = without_pattern(question, history)
        means = trailing_means(variance, spans_of(history))
        outcomes = question.outcomes(history) / ahead
        samples.append((np.log(means[origins]), np.log(outcomes[origins])))
    return least_squares(samples)


def har_forecasts(question: BaseQuestion, slopes: np.ndarray, history: History) -> np.ndarray:
    """The forecasts (R, H) from every row.

    The exponential of a forecast of the logarithm is too low for the mean. Taking the intercept
    from `rescaled` corrects that bias, as Duan's (1983) smearing estimate does.
    """
    variance, ahead = without_pattern(question, history)
    logs = np.log(trailing_means(variance, spans_of(history)))
    return rescaled(question, history, np.exp(np.einsum("rs,sh->rh", logs, slopes)) * ahead)


def rescaled(question: BaseQuestion, history: History, forecasts: np.ndarray) -> np.ndarray:
    """`forecasts` (R, H) times the factor for each step that has the least training QLIKE."""
    origins = training_origins(history, question.horizon)
    return forecasts * (question.outcomes(history)[origins] / forecasts[origins]).mean(axis=0)


def training_origins(history: History, horizon: int) -> slice:
    """The training rows whose targets are too, less the first month if it can be spared."""
    start, stop = history.training.start, history.training.stop - horizon
    if stop - start < FEWEST_ORIGINS:
        raise StudyError(
            f"{history.name} has {history.training.stop - start} rows to learn from, but the "
            f"benchmarks of volatility need {FEWEST_ORIGINS + horizon} at horizon {horizon}. "
            "Use more data, a later split.train_end or a longer refit_window."
        )
    return slice(max(start, min(SPANS[-1] - 1, stop - FEWEST_ORIGINS)), stop)
