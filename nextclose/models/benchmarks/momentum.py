"""The return over the past year, without its last month: winners are expected to go on winning."""

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History, earlier_values
from nextclose.questions.contract import BaseQuestion


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    year = question.season or 252
    month = max(round(year / 12), 1)
    score = earlier_values(history.close, month) / earlier_values(history.close, year) - 1
    return score[:, None].repeat(question.horizon, axis=1)
