"""The last known value, extended by the mean change: in logarithms for a price.

A positive quantity may grow by a steady amount or, as a price index does, by a steady share. It
gets whichever fits its training rows better, or any model could win by following that growth.
"""

from collections.abc import Sequence

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion

POOLS = True


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    paths = [question.values(own)[own.training] for own in histories]
    before = np.concatenate([path[:-1] for path in paths])
    after = np.concatenate([path[1:] for path in paths])
    logarithmic, mean = question.kind == "price", 0.0
    if len(before):
        mean = np.mean(after - before)
    if len(before) and min(before.min(), after.min()) > 0:
        growth = np.mean(np.log(after) - np.log(before))
        errors = after - before * np.exp(growth), after - before - mean
        if logarithmic or np.sum(errors[0] ** 2) < np.sum(errors[1] ** 2):
            logarithmic, mean = True, growth
    return {"mean": np.array(mean), "logarithmic": np.array(logarithmic)}


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    last = question.values(history)[:, None]
    trend = np.arange(1, question.horizon + 1) * weights["mean"]
    path = last * np.exp(trend) if weights["logarithmic"] else last + trend
    return question.from_path(last, path)
