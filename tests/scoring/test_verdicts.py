from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.verdicts import Scenario, simulate_study, studies_with_a_winner, verdicts
from nextclose.scoring.settings import EvaluateSettings
from nextclose.scoring.significance import diebold_mariano
from nextclose.scoring.verdicts import Evidence, Rules, judge
from tests.scoring.studies import evaluate, momentum, score, split, table, walk

PREDICTABLE = table(walk(1500, autocorrelation=0.4))


def test_random_walks_rarely_have_a_winner():
    assert (
        studies_with_a_winner(partial(verdicts, Scenario("", train=1000, validation=250)), 100) <= 5
    )


def test_correlated_random_walks_rarely_have_a_winner():
    universe = Scenario("", series=10, train=600, validation=150, test=300)
    assert studies_with_a_winner(partial(verdicts, universe), 40) <= 2


def test_autocorrelation_is_usually_found():
    assert studies_with_a_winner(partial(verdicts, Scenario("", autocorrelation=0.3)), 100) >= 90


def test_the_simulation_reaches_the_verdicts_that_evaluate_does():
    scenario = Scenario("", autocorrelation=0.3)
    result = evaluate(*simulate_study(scenario, 1), EvaluateSettings())
    found = [own["verdict"] for own in result.verdicts["models"].values()][2:]
    assert found == verdicts(scenario, 1) == ["better", "better", "no_evidence"]


def test_better_worse_and_identical():
    models = score(PREDICTABLE, {"good": 0.4, "bad": -0.5, "copy": 0.0}).verdicts["models"]
    assert [own["verdict"] for own in models.values()] == [
        "benchmark", "benchmark", "better", "worse", "no_evidence",
    ]  # fmt: skip
    assert models["good"]["sentence"].startswith("good beat every benchmark")
    assert models["good"]["ratio_low"] < models["good"]["rmse_ratio"] < models["good"]["ratio_high"]
    assert models["good"]["ratio_high"] < 1 < models["bad"]["ratio_low"]
    assert (models["copy"]["rmse_ratio"], models["copy"]["p_value"]) == (1, 1)


def test_the_p_value_is_that_of_scaled_errors_averaged_by_origin():
    prices = pd.concat([table(walk(300, seed, 0.5) * 10**seed, f"s{seed}") for seed in range(3)])
    result = score(prices, {"m": 0.3}, horizon=2)
    scales = {}
    for name, rows in prices.groupby("series"):
        squares = np.diff(np.log(rows["close"])) ** 2
        variance = squares[:179].mean()
        for row in range(1, 300):
            anchor = 0.02 * squares[:row].mean()
            variance = anchor + 0.1 * squares[row - 1] + 0.88 * variance
            date, close = rows.iloc[row][["date", "close"]]
            scales[name, date, 1] = close**2 * variance
            scales[name, date, 2] = close**2 * (variance + anchor + 0.98 * variance)
    made = result.test_predictions
    scale = [scales[key] for key in zip(made.series, made.origin_date, made.horizon, strict=True)]
    own = result.verdicts["models"]["m"]
    for benchmark in ("persistence", "drift"):
        gain = (made.observed_close - made[benchmark]) ** 2 - (made.observed_close - made.m) ** 2
        by_origin = (gain / scale).groupby(made.origin_date).mean().to_numpy()
        assert own["p_against"][benchmark] == pytest.approx(diebold_mariano(by_origin, 2)[0])
    assert own["p_value"] == max(own["p_against"].values())


def test_drift_alone_is_not_skill():
    prices = table(walk(1500, drift=0.005))
    grown = momentum(prices, 0.0)
    grown["forecast"] *= np.exp(np.diff(np.log(prices["close"][:900])).mean()) * (1 - 1e-10)
    own = evaluate(split(prices), {"m": grown}, EvaluateSettings()).verdicts["models"]["m"]
    assert own["p_against"]["persistence"] < 1e-4
    assert own["verdict"] == "no_evidence"
    assert own["sentence"].endswith("But it did not beat drift.")


def test_a_model_must_beat_the_seasonal_benchmark_too():
    days = np.arange(700)
    prices = table(10 * np.sin(2 * np.pi * days / 7) + np.random.default_rng(0).normal(size=700))
    for season in (None, 7):
        study = score(prices, {"m": 0.6}, kind="quantity", settings={"season": season}).study
        assert study.season % 7 == 0
        assert study.models["m"].sentence.endswith("did not beat seasonal_naive.")


def test_a_significant_gain_in_scaled_errors_needs_a_lower_rmse_too():
    losses = np.random.default_rng(0).uniform(size=(3, 100)) + np.array([[1], [1], [0]])
    rules = Rules(["a", "b", "m"], {"m": ["a", "b"]}, "a", 1, 0.05)
    found = [
        judge([Evidence(losses, np.array([1, 1, ratio]), 1)], rules)["verdict"][0, "m"]
        for ratio in (0.99, 0.9999, 1.01)
    ]
    assert found == ["better", "no_evidence", "no_evidence"]


def test_a_steady_lead_by_a_hair_is_explained_as_a_tie():
    closes = walk(1500, autocorrelation=0.4)
    without_drift = closes * (closes[0] / closes[899]) ** (np.arange(1500) / 899)
    own = score(table(without_drift), {"m": 1e-3}).study.models["m"]
    assert own.verdict == "no_evidence" and max(own.p_against.values()) < 0.001
    assert "not 0.05% below that of persistence and drift" in own.sentence
    assert "counts as a tie" in own.sentence


def test_past_configurations_raise_the_bar():
    once = score(PREDICTABLE, {"m": 0.4}).verdicts["models"]["m"]
    tries = int(0.1 / once["p_value"])
    study = score(PREDICTABLE, {"m": 0.4}, configurations=tries).verdicts
    own = study["models"]["m"]
    assert own["p_value"] == pytest.approx(tries * once["p_value"])
    assert (once["verdict"], own["verdict"]) == ("better", "no_evidence")
    assert f"{tries:,} configurations" in own["sentence"]
    assert f"{tries:,} model configurations" in study["notes"]["configurations"]


def test_copies_of_a_series_add_no_evidence():
    one = score(PREDICTABLE)
    many = score(pd.concat([PREDICTABLE.assign(series=name) for name in "abcde"]))
    for key in ("p_value", "rmse_ratio", "ratio_low", "ratio_high"):
        assert many.verdicts["models"]["m"][key] == pytest.approx(one.verdicts["models"]["m"][key])
    assert many.verdicts["detectable_gain"] == pytest.approx(one.verdicts["detectable_gain"])
    rows = many.scores.query("split == 'test' and model == 'm'")
    np.testing.assert_allclose(rows["p_value"], 5 * one.verdicts["models"]["m"]["p_value"])


def test_unrelated_series_make_a_smaller_gain_detectable():
    universe = pd.concat([table(walk(1500, seed), f"s{seed}") for seed in range(5)])
    gains = [score(prices).verdicts["detectable_gain"] for prices in (PREDICTABLE, universe)]
    assert gains[0] / gains[1] == pytest.approx(5, rel=0.1)


def test_pairs_of_models():
    pairs = score(PREDICTABLE, {"bad": -0.3, "good": 0.4, "twin": 0.4}).details["pairs"]
    assert pairs[["model", "other", "verdict"]].to_numpy().tolist() == [
        ["good", "bad", "better"], ["twin", "bad", "better"], ["twin", "good", "no_evidence"],
    ]  # fmt: skip
    assert pairs.iloc[2][["rmse_ratio", "p_value"]].tolist() == [1, 1]
    assert score(PREDICTABLE, {"good": 0.4, "bad": -0.3}).details["pairs"]["verdict"][0] == "worse"


def test_a_short_test_says_so():
    study = score(table(walk(30, autocorrelation=0.9)), {"m": 0.9}).verdicts
    assert study["models"]["m"]["verdict"] == "no_evidence"
    assert study["models"]["m"]["sentence"].endswith("6 test dates cannot settle it.")
    assert study["detectable_gain"] is None


def test_a_leak_in_one_series_of_many_makes_the_win_suspect():
    prices = pd.concat(
        [table(walk(1500, seed, 0.4), f"s{seed}") for seed in range(3)], ignore_index=True
    )
    made = momentum(prices, 0.4, lookback=2)
    honest = evaluate(split(prices), {"m": made}, EvaluateSettings())
    own = made["series"] == "s1"
    made.loc[own, "forecast"] = (
        prices.query("series == 's1'")["close"].shift(-1).ffill()[1:].to_numpy()
    )
    leaky = evaluate(split(prices), {"m": made}, EvaluateSettings())
    assert (honest.study.models["m"].verdict, leaky.study.models["m"].verdict) == (
        "better",
        "suspect",
    )
    assert "no real forecast of a traded price" in leaky.study.headline
    assert "better" not in {*leaky.scores["verdict"], *leaky.next["verdict"]}


def test_a_large_gain_on_a_quantity_is_not_suspect():
    prices = table(walk(1500, autocorrelation=0.9))
    found = [
        score(prices, {"m": 0.9}, kind=k).study.models["m"].verdict for k in ("price", "quantity")
    ]
    assert found == ["suspect", "better"]


def test_an_untrained_network_is_marked():
    notes = score(PREDICTABLE, facts={"m": {"untrained": 1.0}}).study.models["m"].notes
    assert "m kept its untrained weights" in notes["untrained"]
