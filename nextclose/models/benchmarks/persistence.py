"""The last known value, repeated."""

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    last = question.values(history)[:, None]
    return question.from_path(last, last.repeat(question.horizon, axis=1))
