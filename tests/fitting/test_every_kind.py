"""Whole studies with the kinds of model that have no input: ARIMA, ensembles and Chronos."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_study
from nextclose.core.errors import StudyError
from nextclose.core.periods import TEST, VALIDATION
from nextclose.fitting.ensembles import check_members, combine, weigh_members
from nextclose.models.contract import parse_model
from nextclose.questions.close import Question
from nextclose.questions.contract import Lineup
from nextclose.questions.volatility import Question as Volatility
from nextclose.scoring.evaluation import evaluate

SPLIT = {"train_end": "2015-12-31", "validation_end": "2016-03-31"}
CUT = pd.Timestamp("2016-05-18")
RIDGE = {"kind": "ridge", "lookbacks": [3]}
MODELS = {
    "ridge": RIDGE | {"pooled": True, "refit_every": 40},
    "trees": {"kind": "trees", "lookbacks": [3], "patience": 5, "refit_every": 40},
    "arima": {"kind": "arima"},
    "rolling": {"kind": "arima", "order": [1, 1, 0], "refit_every": 40, "refit_window": 100},
    "searched": {"kind": "arima", "search": {"order": [[0, 1, 0], [1, 1, 0]]}},
    "equal": {"kind": "ensemble", "members": ["ridge", "arima"]},
    "learned": {"kind": "ensemble", "members": ["trees", "rolling"], "weights": "learned"},
}


@pytest.fixture(scope="module")
def table(prices):
    return prices(series=("AAA", "BBB"), memory=0.5)


@pytest.fixture(scope="module")
def scoring(table):
    return run_study(Question(horizon=2), table, MODELS, split=SPLIT)


def test_later_rows_change_no_earlier_forecast(table, scoring):
    shorter = run_study(Question(horizon=2), table[table["date"] <= CUT], MODELS, split=SPLIT)
    early = scoring.lineup.where(scoring.lineup.cases["origin_date"] <= CUT).values
    assert early[list(MODELS)].tail(50).notna().all(axis=None)
    pd.testing.assert_frame_equal(
        early.reset_index(drop=True), shorter.lineup.values, check_exact=True
    )


def test_every_kind_learns_a_planted_signal(scoring):
    standings = evaluate(scoring).verdicts.models
    assert {name: standings[name].ratio < 0.98 for name in MODELS} == dict.fromkeys(MODELS, True)


def test_an_ensemble_is_its_members_mean_and_meets_their_rivals(scoring):
    values = scoring.tested.values
    np.testing.assert_allclose(values["equal"], (values["ridge"] + values["arima"]) / 2)
    assert "drift_pooled_refit_40" in scoring.rivals_of("equal")
    assert "drift_pooled_refit_40" not in scoring.rivals_of("arima")
    weights = scoring.models["learned"].mixes[-1].weights
    np.testing.assert_allclose(values["learned"], values[list(weights)] @ list(weights.values()))


def test_weights_are_learned_from_earlier_outcomes_alone(scoring):
    cases = scoring.lineup.where(scoring.lineup.cases["split"] == VALIDATION).cases
    noise = np.random.default_rng(0).normal(size=(len(cases), 3)) * [3, 1, 9]
    forecasts = pd.DataFrame(noise, cases.index, ["persistence", "good", "poor"])
    forecasts = forecasts.add(cases["observed"], axis=0)

    def learned(cases):
        lineup = Lineup(cases, forecasts)
        mixes = weigh_members(Question(horizon=2), ["good", "poor"], lineup, learn=True)
        return mixes[-1].weights, combine(mixes, lineup)

    weights, made = learned(cases)
    assert weights["good"] >= 0.95
    assert sum(weights.values()) == pytest.approx(1)
    for cut in cases["target_date"].unique()[[20, 40]]:
        later = cases["target_date"] > cut
        flipped = cases.assign(observed=cases["observed"].mask(later, forecasts["poor"]))
        known = (cases["origin_date"] <= cut).to_numpy()
        assert np.array_equal(learned(flipped)[1][known], made[known])


def test_an_ensemble_inherits_a_doubt_about_its_member(prices):
    table = prices(1500, memory=0.75)
    idle = {"kind": "arima", "order": [0, 1, 0]}
    models = {"ridge": RIDGE, "a": idle, "b": idle, "c": idle, "d": idle}
    models["mix"] = {"kind": "ensemble", "members": list(models)}
    mix = evaluate(run_study(Question(), table, models)).verdicts.models["mix"]
    assert 0.85 < mix.ratio < 1
    assert (mix.verdict, [doubt.cause for doubt in mix.doubts]) == ("suspect", ["too_good"])


def test_arima_and_an_ensemble_forecast_a_variance(prices):
    models = {"ridge": RIDGE, "arima": {"kind": "arima", "order": [1, 0, 1], "refit_every": 40}}
    models["mix"] = {"kind": "ensemble", "members": list(models), "weights": "learned"}
    recipe = {"target": "log_variance"}
    standings = evaluate(run_study(Volatility(horizon=3), prices(), models, recipe)).verdicts.models
    assert max(standings[name].ratio for name in models) < 1.2 < standings["persistence"].ratio


def test_without_validation_dates_only_learned_weights_are_refused(table):
    split = {"train_end": 0.8, "validation_end": None}
    models = {"ridge": RIDGE} | {name: MODELS[name] for name in ("arima", "equal")}
    lineup = run_study(Question(), table, models, split=split).lineup
    assert lineup.where(lineup.cases["split"] == TEST).values["equal"].notna().sum() == 160
    models["equal"] = models["equal"] | {"weights": "learned"}
    with pytest.raises(StudyError, match=r"models.equal.weights is learned.*Set it to equal"):
        run_study(Question(), table, models, split=split)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ({"kind": "arima", "input": "returns"}, "m.input is not a known key"),
        ({"kind": "arima", "pooled": True}, "m.pooled is not a known key"),
        ({"kind": "arima", "seasonal_order": [0, 1, 1, 1]}, "a season of 2 rows or more"),
        ({"kind": "chronos", "refit_every": 5}, "m.refit_every is not a known key"),
        ({"kind": "ensemble", "members": ["arima"]}, "at least 2"),
        ({"kind": "ensemble", "members": ["arima", "arima"]}, "each member once"),
        ({"kind": "ensemble", "members": ["arima", "m"]}, "has 'm'.*not ensembles: arima"),
        ({"kind": "ensemble", "members": ["arima", "rigde"]}, "has 'rigde'"),
    ],
)
def test_what_a_kind_cannot_do_is_refused(block, complaint):
    with pytest.raises(StudyError, match=complaint):
        check_members(
            "m", {"arima": parse_model("a", MODELS["arima"]), "m": parse_model("m", block)}
        )
