"""GJR-GARCH(1,1) with Student's t, fitted to returns and rescaled to the measure.

A file of variances has no returns. Their roots stand in, which makes the fit that of a
multiplicative error model (Engle, 2002).
"""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion
from nextclose.questions.daily_pattern import daily_pattern
from nextclose.questions.expected_moves import Recursion, fit_garch, moves_of, variance_path
from nextclose.questions.har_regression import rescaled

SLOW = True


def fit(question: BaseQuestion, histories: Sequence[History]) -> Weights:
    (history,) = histories
    rows = history.training
    moves = _moves(question, history)[0][rows.start : rows.stop - 1]
    return asdict(fit_garch(moves, signed=question.kind == "price"))


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    (moves, ahead), values = _moves(question, history), question.values(history)
    path = variance_path(moves, history.training.stop, Recursion(**weights), question.horizon)
    # Closes that have not moved yet give a variance of zero, where the measure is still positive.
    path = np.where(path > 0, path * ahead, values[:, None])
    return rescaled(question, history, question.from_path(values[:, None], path))


def _moves(question: BaseQuestion, history: History) -> tuple[np.ndarray, np.ndarray]:
    """The moves (R - 1,) without the daily pattern, and that of the bars to come (R, H)."""
    values = question.values(history)
    moves = moves_of(history.close, "price") if question.kind == "price" else np.sqrt(values[1:])
    pattern = daily_pattern(history, values, question.horizon)
    return moves / np.sqrt(pattern.own[1:]), pattern.ahead
