"""The latest known value that is a whole number of seasons before the target."""

import numpy as np

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import Weights
from nextclose.datasets.history import History
from nextclose.questions.contract import BaseQuestion


def forecast(question: BaseQuestion, weights: Weights, history: History) -> np.ndarray:
    season, known = question.season or 1, history.first_test_origin + 1
    if known < min(season, len(history)):
        raise StudyError(
            f"params.yaml: evaluate.season is {season}, but {history.name!r} has {known} rows "
            "before the test dates. Use a shorter season or more data."
        )
    values, steps = question.values(history), np.arange(1, question.horizon + 1)
    source = np.arange(len(values))[:, None] - (-steps % season)
    path = np.where(source >= 0, values[np.maximum(source, 0)], np.nan)
    return question.from_path(values[:, None], path)
