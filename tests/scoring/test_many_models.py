"""The model confidence set, and the verdict on a model that may have seen the test dates."""

import numpy as np
import pytest

from nextclose.scoring.confidence_set import best_p_values
from nextclose.scoring.settings import EvaluateSettings
from tests.scoring.studies import evaluate, momentum, score, split, table, walk

PRICES = table(walk(3000, autocorrelation=0.4))
DATES = PRICES["date"].dt.strftime("%Y-%m-%d")  # The test begins with row 1200.


def test_the_set_keeps_equals_and_copies_and_drops_the_worse():
    random = np.random.default_rng(0)
    noise = random.normal(0, 0.1, (3, 500))
    means = np.array([[0], [0.002], [0.05]])
    losses = random.chisquare(1, 500) + noise - noise.mean(axis=1, keepdims=True) + means
    p_values = best_p_values(losses[[2, 0, 1, 0]], 1)
    assert p_values[0] < 0.01 < 0.05 < p_values[1:].min()
    assert p_values[1] == p_values[3]
    assert best_p_values(losses[:, :5], 1).tolist() == [1, 1, 1]


def test_many_models_get_one_sentence():
    result = score(PRICES, {"a": 0.38, "b": 0.4, "idle": 0.0, "wrong": -0.4})
    kept = result.details["confidence_set"].query("in_set")["model"]
    assert set(kept) == {"a", "b"}
    assert (
        "a cannot be told from it; persistence, idle, drift and wrong"
        in result.study.notes["confidence_set"]
    )


def judged(released, skilled=slice(None), weight=0.4):
    forecasts, rows = momentum(PRICES, 0.0), np.arange(len(PRICES) - 1)[skilled]
    forecasts.iloc[rows] = momentum(PRICES, weight).iloc[rows]
    facts = {"m": {"pretrained": True, "released": released}}
    return evaluate(split(PRICES, 0.3, 0.1), {"m": forecasts}, EvaluateSettings(), facts=facts)


@pytest.mark.parametrize(
    ("released", "skilled", "verdict"),
    [
        (DATES[100], slice(None), "better"),
        (DATES[2000], slice(None), "better"),
        (DATES[2000], slice(2000), "suspect"),
        ("2099-01-01", slice(None), "suspect"),
        (None, slice(None), "suspect"),
    ],
)
def test_a_win_must_show_after_the_release(released, skilled, verdict):
    result = judged(released, skilled)
    own = result.study.models["m"]
    assert own.verdict == verdict
    assert result.scores.query("model == 'm' and split == 'test'")["verdict"].item() == verdict
    assert ("pretrained weights" in own.sentence) == (verdict == "suspect")


def test_the_p_value_of_a_win_is_that_of_the_later_dates():
    early, late = (judged(DATES[row]).study for row in (100, 2000))
    assert early.models["m"].p_value < late.models["m"].p_value / 10
    assert "the 999 test dates since then" in " ".join(late.caveats)


def test_having_seen_the_dates_does_not_excuse_a_loss():
    assert judged("2099-01-01", weight=-0.4).study.models["m"].verdict == "worse"
