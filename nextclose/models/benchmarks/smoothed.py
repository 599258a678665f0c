"""Simple exponential smoothing, which is the best forecast of noise around a wandering level.

The weight of the latest value is the one with the least one-step squared error on training rows.
At 1 this is persistence, and near 0 it is the mean of all values so far.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion

SLOW = True


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    from scipy.optimize import minimize_scalar

    (history,) = histories
    values = question.values(history)[history.training]

    def squared_error(weight: float) -> float:
        return float(np.sum((values[1:] - _level(values, weight)[:-1]) ** 2))

    return {"weight": np.array(minimize_scalar(squared_error, bounds=(1e-6, 1)).x)}


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    values = question.values(history)
    level = _level(values, float(weights["weight"]))[:, None]
    return question.from_path(values[:, None], level.repeat(question.horizon, axis=1))


def _level(values: np.ndarray, weight: float) -> np.ndarray:
    return pd.Series(values).ewm(alpha=weight).mean().to_numpy()
