import builtins
from dataclasses import replace

import numpy as np
import pytest

from nextclose.core.errors import StudyError
from nextclose.models import trees

SETTINGS = trees.Settings(kind="trees", input="returns", lookbacks=[4], learning_rate=0.1)


def fitted(every):
    cut = len(every) * 3 // 4
    return trees.fit(SETTINGS, every.take(slice(cut)), every.take(slice(cut, None)), 0)


def test_a_step_with_nothing_to_learn_forecasts_the_baseline(windows):
    every = windows(1200, horizon=2)
    every.targets[:, 1] = np.random.default_rng(1).normal(size=1200)
    fit = fitted(every)
    forecasts = trees.predict(SETTINGS, fit.weights, every)
    assert fit.frozen["rounds"][0] > 10
    assert fit.frozen["rounds"][1] == 0
    assert forecasts[:, 0].std() > 0.5
    assert not forecasts[:, 1].any()


def test_qlike_aims_at_the_mean_outcome_not_the_mean_of_its_log(windows):
    every = windows(6000)
    level = np.where(every.rows[every.origins, -1:] > 0, 2.0, 0.5)
    outcomes = level * np.random.default_rng(1).chisquare(1, level.shape)
    every = replace(every, targets=np.log(outcomes).astype(np.float32), loss="qlike")
    forecasts = np.exp(trees.predict(SETTINGS, fitted(every).weights, every))
    # The mean of the log would give 0.28.
    assert np.median(forecasts / level) == pytest.approx(1, abs=0.15)


def test_a_later_step_sees_its_own_calendar_and_importance_says_so(windows):
    every = windows(1200, features=3, horizon=2, calendar=1)
    every.targets[:, 0] = every.rows[every.origins - 2, 0]
    every.targets[:, 1] = 2 * every.ahead[every.origins, 1, 0]
    importance = trees.explain(SETTINGS, fitted(every).weights, every)["importance"]
    assert importance == pytest.approx([0.2, 0, 0.8], abs=0.06)


def test_a_missing_openmp_library_is_one_line(windows, monkeypatch):
    real = builtins.__import__

    def without_openmp(name, *arguments):
        if name == "lightgbm":
            raise OSError("Library not loaded: @rpath/libomp.dylib\nReferenced from: ...")
        return real(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", without_openmp)
    with pytest.raises(StudyError, match=r"libomp.dylib\).*brew install libomp"):
        fitted(windows())
