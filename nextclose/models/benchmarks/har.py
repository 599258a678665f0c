"""HAR on logarithms, with its bias corrected. Pooled series share slopes but not intercepts."""

from collections.abc import Sequence

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion
from nextclose.questions.har_regression import fit_slopes, har_forecasts

POOLS = True


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    return {"slopes": fit_slopes(question, histories)}


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    return har_forecasts(question, weights["slopes"], history)
