"""A question is one file: a new one runs through the whole pipeline with no other change."""

import json

import numpy as np
import pandas as pd
import pytest

RANGE = '''
"""How wide will the high-low range be?"""

import numpy as np

from nextclose.questions.contract import BaseQuestion


class Question(BaseQuestion):
    outcome_name = "range"
    error_name = "mae"

    def values(self, history):
        return np.log(history.columns["high"] / history.columns["low"])

    def loss(self, observed, forecasts):
        return np.abs(observed - forecasts)
'''


def test_a_new_question_is_one_file(new_study, prices):
    study = new_study(prices(1000))
    (study / "nextclose/questions/day_range.py").write_text(RANGE, encoding="utf-8")
    study.set({"question": "day_range", "horizon": 2}).repro()

    made = pd.read_csv(study / "metrics/test_predictions.csv", parse_dates=["target_date"])
    bars = prices(1000).set_index("date").loc[made["target_date"]]
    np.testing.assert_allclose(made["observed_range"], np.log(bars["high"] / bars["low"]))
    errors = made[["persistence", "ridge"]].sub(made["observed_range"], axis=0).abs().mean()
    scores = json.loads((study / "metrics/test/ridge.json").read_text())
    assert scores["mae_ratio"] == pytest.approx(errors["ridge"] / errors["persistence"], rel=1e-5)
    # These ranges are independent draws, so their mean is a better forecast than the last one.
    assert scores["verdict"] == "better"
    assert "ridge beat persistence" in (study / "report.html").read_text(encoding="utf-8")


def test_an_unknown_question_is_refused(study):
    output = study.set({"question": "contract"}).dvc("repro", "check_models", fails=True)
    assert "question is 'contract'. Use one of close" in output
