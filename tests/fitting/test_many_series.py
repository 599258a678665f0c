"""A study of many series skips training origins and works in blocks, to the same results."""

import pandas as pd
import pytest

from benchmarks.in_memory import run_study
from nextclose.core.parallel.engine import Engine
from nextclose.datasets.splits import split_rows
from nextclose.fitting import groups, origins
from nextclose.fitting.benchmarking import run_benchmarks
from nextclose.inputs import learning
from nextclose.inputs.recipes import InputSettings
from nextclose.models import trees
from nextclose.preparing import feature_rows
from nextclose.questions import close, ranking, volatility
from nextclose.scoring import lineup
from nextclose.scoring.evaluation import evaluate

RIDGE = {"kind": "ridge", "lookbacks": [3], "alpha": 10}
STEPS = [{"kind": "winsor"}, {"kind": "rank_by_date"}, {"kind": "zscore"}]
STUDIES = {
    "close": (close.Question(horizon=2), RIDGE | {"refit_every": 150}, {"calendar": ["weekday"]}),
    "volatility": (volatility.Question(horizon=2), RIDGE, {"target": "log_variance"}),
    "ranking": (ranking.Question(horizon=2), RIDGE | {"pooled": True}, {"steps": STEPS}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_only_the_training_rows_of_the_results_go(prices, monkeypatch, name):
    question, block, recipe = STUDIES[name]
    table = prices(1600, series=[f"S{n:02}" for n in range(10 if name == "ranking" else 2)])
    whole = evaluate(run_study(question, table, {"m": block}, recipe))
    monkeypatch.setattr(origins, "FEW_SERIES", 1)
    monkeypatch.setattr(groups, "FORECASTS_PER_TASK", 100)
    monkeypatch.setattr(feature_rows, "ROWS_PER_TASK", 100)
    monkeypatch.setattr(learning, "ROWS_PER_TASK", 100)
    monkeypatch.setattr(lineup, "CASES_PER_TASK", 100)
    scoring = run_study(question, table, {"m": block}, recipe)
    short = evaluate(scoring)

    assert scoring.lineup.cases["row"].min() > 0
    assert short.verdicts == whole.verdicts
    for key in ("scores", "predictions"):
        later = getattr(whole, key).query("split != 'train'").reset_index(drop=True)
        assert len(later) < len(getattr(whole, key))
        pd.testing.assert_frame_equal(getattr(short, key), later)
    for key in ("test_predictions", "next"):
        pd.testing.assert_frame_equal(getattr(short, key), getattr(whole, key))
    for key, own in whole.details.items():
        pd.testing.assert_frame_equal(
            *(t.reset_index(drop=True) for t in (short.details[key], own))
        )


@pytest.mark.parametrize("kind", ["trees", "tft"])
def test_a_pooled_fit_gives_the_same_forecasts_in_blocks(prices, monkeypatch, kind):
    own = {"trees": {"rounds": 5}, "tft": {"epochs": 1, "hidden_size": 4, "heads": 1}}[kind]
    models = {"m": {"kind": kind, "lookbacks": [3], "pooled": True, "patience": None} | own}
    study = close.Question(horizon=2), prices(400, series="ABC"), models, {"calendar": ["weekday"]}
    whole = run_study(*study).lineup.values
    monkeypatch.setattr(groups, "FORECASTS_PER_TASK", 100)
    monkeypatch.setattr(trees, "BLOCK", 1000)
    assert not whole["m"].equals(whole["drift"])
    pd.testing.assert_frame_equal(run_study(*study).lineup.values, whole, check_exact=True)


def test_steps_learn_from_a_sample_of_very_many_rows(prices, monkeypatch):
    train = prices(3000, series="ABCD", memory=0.4)
    steps = [{"kind": "winsor", "lower": 0.1, "upper": 0.9}, {"kind": "cov_select", "k": 1}]
    recipe = InputSettings(features=["realised_volatility"], steps=steps)
    whole = learning.fit_input("i", recipe, train)
    monkeypatch.setattr(learning, "SHARED_ROWS", 4000)
    sampled = learning.fit_input("i", recipe, train)

    assert sampled == learning.fit_input("i", recipe, train) != whole
    assert sampled.series == whole.series
    assert sampled.steps[0].high == pytest.approx(whole.steps[0].high, abs=0.15)
    assert sampled.steps[1].correlation == pytest.approx(whole.steps[1].correlation, abs=0.05)
    assert sampled.steps[1].correlation[0] > 0.3


def test_appended_days_reuse_the_fits_that_size_the_intervals(prices, tmp_path, capsys):
    ends = pd.Timestamp("2015-12-31"), pd.Timestamp("2016-03-31")
    for rows in (399, 400):
        histories = split_rows(prices()[:rows], *ends).histories()
        run_benchmarks(close.Question(), histories, [], Engine(keep_in=tmp_path))
        assert ("Reused 1 of 1" in capsys.readouterr().out) == (rows == 400)
