"""No view at all. Every series ties, which gives the rank IC that a random order has on average."""

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    return np.zeros((len(history), question.horizon))
