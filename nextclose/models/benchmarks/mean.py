"""The mean of the training rows, which is hard to beat on noise around a constant."""

from collections.abc import Sequence

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    (history,) = histories
    return {"mean": question.values(history)[history.training].mean(keepdims=True)}


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    path = np.full((len(history), question.horizon), weights["mean"])
    return question.from_path(question.values(history)[:, None], path)
