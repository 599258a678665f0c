"""From a table of prices to forecasts, through the calls that the stages make."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.periods import TRAIN
from nextclose.datasets.splits import split_rows
from nextclose.fitting import training
from nextclose.fitting.candidates import list_candidates
from nextclose.fitting.choice import Choice, Validated, choose
from nextclose.fitting.forecasting import forecast_model
from nextclose.inputs.features import FEATURES
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models import ridge
from nextclose.models.contract import Fit, parse_model
from nextclose.preparing.windowing import make_rows
from nextclose.questions.close import Question

ENDS = pd.Timestamp("2015-12-31"), pd.Timestamp("2016-03-31")
CUT = pd.Timestamp("2016-05-18")
RECIPE = InputSettings(features=["rsi"], steps=[{"kind": "winsor"}, {"kind": "pca", "k": 2}])


def run(table, block, horizon=1, recipe=RECIPE, ends=ENDS, calendar=None):
    question = Question("price", horizon)
    settings, splits = parse_model("m", block), split_rows(table, *ends)
    fitted, known = fit_input("i", recipe, splits.train, calendar=calendar), splits.without_test()
    trained = training.train_model("m", settings, make_rows(question, fitted, known), 1, Engine())
    validated = Validated("m", trained.record, trained.validation, fitted)
    chosen, trials = choose(question, known.histories(), [validated])["m"]
    made, _ = forecast_model(question, "m", settings, trained, chosen, fitted, splits, Engine())
    return made, trials


def assert_unchanged_by_later_data(table, block, **options):
    altered = table.copy()
    later = altered["date"] > CUT
    altered.loc[later, "close"] *= np.random.default_rng(0).uniform(0.5, 2, later.sum())
    real, changed, shorter = (run(t, block, **options)[0] for t in (table, altered, table[~later]))
    early = real["origin_date"] <= CUT
    pd.testing.assert_frame_equal(real[early], changed[early], check_exact=True)
    pd.testing.assert_frame_equal(real[early].reset_index(drop=True), shorter, check_exact=True)
    assert (real["forecast"][~early] != changed["forecast"][~early]).all()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("ridge", {}),
        ("ridge", {"pooled": True, "search": {"alpha": [1, 100]}}),
        ("ridge", {"refit_every": 20}),
        ("ridge", {"refit_every": 15, "refit_window": 100, "pooled": True}),
        ("lstm", {"pooled": True, "refit_every": 30, "seeds": 2, "search": {"epochs": [1, 2]}}),
    ],
    ids=str,
)
def test_later_prices_change_no_earlier_forecast(prices, blocks, kind, change):
    assert_unchanged_by_later_data(prices(series=["A", "B"]), blocks[kind] | change, horizon=3)


def test_holidays_reach_the_refits_and_need_no_later_row(prices, blocks):
    recipe, block = InputSettings(calendar=["holidays"]), blocks["ridge"] | {"refit_every": 20}
    assert_unchanged_by_later_data(prices(), block, horizon=2, recipe=recipe, calendar="DE")
    german, french = (run(prices(), block, recipe=recipe, calendar=c)[0] for c in ("DE", "FR"))
    assert german["forecast"].iloc[-1] != french["forecast"].iloc[-1]


def test_that_test_fails_on_a_planted_leak(prices, blocks, monkeypatch):
    def centred_after_training(rows):
        """A leak on training rows would be refused before any forecast was made."""
        centred = rows["close"].rolling(5, center=True).mean()
        return centred.where(rows["date"] > ENDS[1], rows["close"])

    monkeypatch.setitem(FEATURES, "rsi", centred_after_training)
    with pytest.raises(AssertionError, match="forecast"):
        assert_unchanged_by_later_data(prices(), blocks["ridge"])


@pytest.mark.parametrize("window", [None, 120])
def test_a_refit_equals_a_new_study_that_ends_at_its_origin(prices, blocks, window):
    table, block = prices(), blocks["ridge"] | {"alpha": 10}
    # An indicator is warmed up on rows before the window, which a new study would not have.
    recipe = InputSettings() if window else RECIPE
    walked, _ = run(table, block | {"refit_every": 20, "refit_window": window}, recipe=recipe)
    cut = int(np.flatnonzero(table["date"] == ENDS[1])[0]) + 40
    start = cut + 1 - window if window else 0
    fresh, _ = run(table[start:], block, recipe=recipe, ends=(table["date"][cut], None))
    walked, fresh = (t.set_index("origin_date")["forecast"] for t in (walked, fresh))
    block_dates = table["date"][cut : cut + 20]
    pd.testing.assert_series_equal(walked[block_dates], fresh[block_dates], check_exact=True)
    assert walked[table["date"][cut + 20]] != fresh[table["date"][cut + 20]]


def test_a_short_refit_window_keeps_an_indicator_with_a_longer_warm_up(prices):
    known = prices()[:300]
    fitted = fit_input("i", InputSettings(features=["returns"]), known, None, window=50)
    state = fitted.series["AAA"]
    assert state.scaler.columns[-1] == "return_60"
    assert state.mean[-1] == pytest.approx(FEATURES["returns"](known)["return_60"][-50:].mean())


def test_a_series_is_forecast_the_same_alone_and_among_others(prices, blocks):
    table = prices(series=["A", "B", "C"])
    ragged = table.drop(index=[*range(400, 450), *range(1150, 1200)])
    block = blocks["ridge"] | {"refit_every": 25}
    together, _ = run(ragged, block, recipe=InputSettings())
    alone, _ = run(ragged[ragged["series"] == "B"], block, recipe=InputSettings())
    assert together[together["series"] == "B"]["forecast"].tolist() == alone["forecast"].tolist()


def test_seeds_are_averaged(prices, blocks):
    forecasts, _ = run(prices(), blocks["lstm"] | {"seeds": 3, "patience": None})
    seeds = forecasts[["seed_1", "seed_2", "seed_3"]]
    assert seeds.iloc[-1].nunique() == 3
    np.testing.assert_allclose(forecasts["forecast"], seeds.mean(axis=1))


def test_search_picks_by_validation_score_and_ties_go_to_the_simpler(prices, blocks):
    block = blocks["ridge"] | {"lookbacks": [30, 1]}
    _, trials = run(prices(memory=0.6), block | {"search": {"alpha": [1e9, 1]}})
    assert len(trials) == 4
    assert trials["settings"][trials["chosen"]].item() == "lookback 1, alpha 1"
    _, trials = run(prices(), blocks["lstm"] | {"lookbacks": [9, 5], "epochs": 0})
    assert trials["rmse_ratio"].nunique() == 1
    assert trials["lookback"][trials["chosen"]].item() == 5


def test_a_budget_draws_a_seeded_sample(blocks):
    block = blocks["ridge"] | {"search": {"alpha": list(range(50))}, "search_budget": 4}
    first, again, other = (
        list_candidates("m", parse_model("m", block), seed) for seed in (1, 1, 2)
    )
    assert len(first) == 4
    assert first == again != other


@pytest.mark.parametrize(
    ("kind", "change", "expected"),
    [
        ("ridge", {"lookbacks": [5, 9]}, r"lookbacks is \[5, 9\], which needs validation"),
        ("lstm", {"patience": 3}, "patience is 3, which needs validation"),
        ("ridge", {"search": {"alhpa": [1]}}, "search.alhpa is not a known key"),
        ("ridge", {"search": {"alpha": [1, -1]}}, "search.alpha is -1"),
        ("ridge", {"search": {"input": ["a"]}}, "search.input cannot be searched"),
        ("ridge", {"refit_window": 100}, "refit_window is 100, but refit_every is null"),
        ("ridge", {"refit_window": 6, "refit_every": 5}, "a fit needs 11 rows"),
    ],
)
def test_settings_that_cannot_work_are_refused(prices, blocks, kind, change, expected):
    with pytest.raises(StudyError, match=expected):
        run(prices(), blocks[kind] | change, ends=(ENDS[0], None))


@pytest.mark.parametrize("block_size", [ridge.BLOCK, 300])
def test_ridge_is_scikit_learns_also_when_read_in_blocks(prices, blocks, monkeypatch, block_size):
    monkeypatch.setattr(ridge, "BLOCK", block_size)
    splits = split_rows(prices(), *ENDS)
    rows = make_rows(Question("price", 2), fit_input("i", RECIPE, splits.train), splits)
    train = rows.windows(5, rows.origins(5, TRAIN))
    settings = parse_model("m", blocks["ridge"] | {"alpha": 3})
    flat = train.values().reshape(len(train), -1).astype(float)
    expected = Ridge(alpha=3).fit(flat, train.targets.astype(float)).predict(flat)
    weights = ridge.fit(settings, train, None, 0).weights
    np.testing.assert_allclose(ridge.predict(settings, weights, train), expected, atol=1e-9)


def test_without_validation_ridge_chooses_its_penalty_on_training_rows(prices, blocks):
    def penalty(memory):
        splits = split_rows(prices(2000, memory=memory), pd.Timestamp("2022-01-01"), None)
        rows = make_rows(
            Question("price", 1), fit_input("i", InputSettings(), splits.train), splits
        )
        return training.fit_once(parse_model("m", blocks["ridge"]), rows, 0).frozen["alpha"]

    assert penalty(memory=0.6) < 1000 <= penalty(memory=0)


def test_a_model_may_have_no_weights_but_must_return_a_column_per_step(
    prices, blocks, monkeypatch, tmp_path
):
    monkeypatch.setattr(ridge, "fit", lambda *_: Fit({}))
    monkeypatch.setattr(ridge, "predict", lambda _, __, windows: np.zeros((len(windows), 1)))
    splits, settings = split_rows(prices(), *ENDS), parse_model("m", blocks["ridge"])
    fitted = fit_input("i", InputSettings(), splits.train)
    rows = make_rows(Question(), fitted, splits)
    training.train_model("m", settings, rows, 0, Engine()).save(tmp_path)
    trained = training.Trained.load(tmp_path)
    arguments = (
        Question(),
        "m",
        settings,
        trained,
        Choice(candidate=0),
        fitted,
        splits,
        Engine(),
    )
    assert len(forecast_model(*arguments)[0]) == 395
    monkeypatch.setattr(ridge, "predict", lambda _, __, windows: np.zeros(len(windows)))
    with pytest.raises(StudyError, match=r"returned the shape \(395,\). Return \(395, 1\)"):
        forecast_model(*arguments)
