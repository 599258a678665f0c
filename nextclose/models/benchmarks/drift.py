"""The last known value, extended by the mean change: in logarithms for a price."""

from collections.abc import Sequence

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion
from nextclose.questions.expected_moves import moves_of

POOLS = True


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    moves = np.concatenate(
        [moves_of(question.values(own)[own.training], question.kind) for own in histories]
    )
    return {"mean": np.array(moves.mean() if len(moves) else 0.0)}


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    last = question.values(history)[:, None]
    trend = np.arange(1, question.horizon + 1) * weights["mean"]
    path = last * np.exp(trend) if question.kind == "price" else last + trend
    return question.from_path(last, path)
