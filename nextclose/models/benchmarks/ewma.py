"""An exponentially weighted mean of the variance, with each step's best decay on training rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion
from nextclose.questions.har_regression import training_origins, without_pattern

# RiskMetrics uses 0.94. At 0.999 the forecast is close to the mean of all rows so far.
DECAYS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.88, 0.91, 0.94, 0.96, 0.98, 0.99, 0.999)


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    (history,) = histories
    origins = training_origins(history, question.horizon)
    variance, ahead = without_pattern(question, history)
    means, outcomes = _means(variance, DECAYS), question.outcomes(history) / ahead
    losses = question.loss(outcomes[origins, :, None], means[origins, None]).mean(axis=0)
    return {"decays": np.take(DECAYS, losses.argmin(axis=1))}


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    variance, ahead = without_pattern(question, history)
    return _means(variance, weights["decays"]) * ahead


def _means(variance: np.ndarray, decays: Sequence[float]) -> np.ndarray:
    series = pd.Series(variance)
    return np.column_stack([series.ewm(alpha=1 - decay).mean() for decay in decays])
