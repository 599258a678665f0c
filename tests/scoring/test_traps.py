"""Ordinary inputs that could earn a false `better`, each through the pipeline's own functions."""

from functools import partial

import numpy as np
import pytest

from benchmarks import traps
from benchmarks.in_memory import run_study
from benchmarks.verdicts import TRAPS, trap_verdicts
from nextclose.inputs.features import FEATURES
from nextclose.questions.close import Question
from nextclose.reporting.text.described import describe
from nextclose.scoring.evaluation import evaluate

SEEDS = range(10)


@pytest.fixture(autouse=True)
def forget_planted_features():
    yield
    FEATURES.pop("centred", None)


def result_of(trap, seed):
    return describe(evaluate(run_study(Question(), **trap(np.random.default_rng(seed)))))


@pytest.mark.parametrize("name", TRAPS)
def test_no_trap_earns_better(name):
    assert [seed for seed in SEEDS if "better" in trap_verdicts(TRAPS[name], seed)] == []


def test_refitting_a_long_window_to_a_new_drift_is_no_skill_either():
    trap = partial(traps.changing_drift, lookback=60)
    assert [trap_verdicts(trap, seed) for seed in range(3)] == [["no_evidence"]] * 3


def test_a_refitted_model_meets_benchmarks_that_are_refitted_like_it():
    result = result_of(traps.changing_drift, 0)
    rivals = ["persistence", "drift", "drift_refit_126", "drift_pooled_refit_126"]
    assert list(result.study.models["ridge"].p_against) == rivals
    assert result.study.models["ridge"].p_against["drift"] < 0.01
    closes = traps.changing_drift(np.random.default_rng(0))["prices"].pivot(
        index="date", columns="series", values="close"
    )
    made = result.test_predictions.query("series == 's03'").iloc[130]
    returns = np.log(closes).diff()[: 2550 + 126]
    growth = np.log(made[rivals[2:]].astype(float) / made["previous_close"])
    np.testing.assert_allclose(growth, [returns["s03"].mean(), returns.mean().mean()])


@pytest.mark.parametrize("delay", [None, 1, 2])
@pytest.mark.parametrize("trap", [traps.centred_mean_as_covariate, traps.leaky_sentiment])
def test_no_declared_delay_lets_a_leak_win(trap, delay):
    assert "better" not in trap_verdicts(partial(trap, delay=delay), 0)


def test_a_lawful_signal_is_suspect_until_its_delay_is_declared():
    for delay, verdict in ((None, "suspect"), (0, "better")):
        trap = partial(traps.lawful_lead, delay=delay)
        assert [trap_verdicts(trap, seed) for seed in SEEDS] == [[verdict]] * len(SEEDS)
    headline = result_of(partial(traps.lawful_lead, delay=None), 0).study.headline
    assert "suspect" in headline
    assert 'covariates.delays, as {"lead": 0}' in headline
    assert "autocorrelation" not in headline


@pytest.mark.parametrize("seed", SEEDS)
def test_a_win_from_bid_ask_bounce_is_called_that(seed):
    study = result_of(traps.bid_ask_bounce, seed).study
    explained = "One-day reversal" in study.headline and "bid-ask bounce" in study.headline
    assert explained == (study.models["ridge"].verdict == "better")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_real_reversal_wins_and_pays_on_the_day_that_was_forecast(seed):
    result = result_of(traps.reversal, seed)
    assert result.study.models["ridge"].verdict == "better"
    returns = result.details["trading"].set_index(["model", "traded_at"])["total_return"]
    assert returns["ridge", "origin close"] > max(returns["buy and hold", "origin close"], 0)
    assert returns["ridge", "next close"] < returns["ridge", "origin close"]
    assert "None of its lead" in result.study.models["ridge"].notes["trading"]


def test_a_column_that_only_refits_select_makes_a_win_suspect_too():
    def starts_to_lead(random):
        lead = random.normal(size=traps.DAYS)
        signal = 0.004 * np.roll(lead, 1) * (np.arange(traps.DAYS) > 2100)
        study = traps.with_covariate(signal + random.normal(0, 0.009, traps.DAYS), "x", lead, None)
        recipe = {"features": ["returns"], "steps": [{"kind": "cov_select", "k": 1}]}
        ridge = {"kind": "ridge", "lookbacks": [1], "alpha": 1.0}
        models = {"once": ridge, "refitted": ridge | {"refit_every": 200, "refit_window": 400}}
        return study | {"recipe": study["recipe"] | recipe, "models": models}

    models = result_of(starts_to_lead, 1).study.models
    assert models["once"].doubts == []
    assert models["refitted"].verdict == "suspect"
    assert models["refitted"].doubts[0].columns == ["x"]


def test_a_win_that_only_follows_a_straight_line_is_suspect():
    study = result_of(traps.straight_line, 1).study
    assert study.models["ridge"].verdict == "suspect"
    assert "A straight line through the training rows has most of the gain" in study.headline
