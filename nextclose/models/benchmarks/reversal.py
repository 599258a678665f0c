"""The loss over the past week, or the last row if that is longer: losers are expected to bounce."""

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History, earlier_values
from nextclose.questions.contract import BaseQuestion


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    week = max(round((question.season or 252) / 52), 1)
    score = 1 - history.close / earlier_values(history.close, week)
    return score[:, None].repeat(question.horizon, axis=1)
