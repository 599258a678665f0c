import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from nextclose.core.errors import StudyError
from nextclose.core.periods import TEST, TRAIN, VALIDATION
from nextclose.datasets.splits import check_test_length, split_rows
from nextclose.inputs.features import FEATURES
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import FittedInput, InputSettings
from nextclose.inputs.steps import StepSettings, fit_scaler, fit_step
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import check_room, make_rows, scale_of, worked_sample
from nextclose.questions.close import Question

ENDS = pd.Timestamp("2015-12-31"), pd.Timestamp("2016-03-31")
STEPS = [
    {"kind": "cov_select", "k": 3},
    {"kind": "cov_select", "k": 3, "method": "pearson"},
    {"kind": "zscore"},
    {"kind": "minmax"},
    {"kind": "winsor"},
    {"kind": "pca", "k": 3},
    {"kind": "pca", "k": 2, "mode": "append"},
]
OHLV = ["open", "high", "low", "volume"]


def measured(table):
    """With the columns that the volatility question adds, for the features that need them."""
    variance = np.log(table["high"] / table["low"]) ** 2
    return table.assign(variance=variance, log_return=np.log(table["close"]).diff())


def prepare(table, horizon=1, **settings):
    splits = split_rows(table, *ENDS)
    fitted = fit_input("i", InputSettings(**settings), splits.train)
    return make_rows(Question("price", horizon), fitted, splits)


def scale(table, horizon, **settings):
    splits = split_rows(table, *ENDS)
    fitted = fit_input("i", InputSettings(**settings), splits.train)
    return scale_of(Question("price", horizon), fitted, splits.histories())


@pytest.mark.parametrize(
    "settings",
    [{"features": [name]} for name in FEATURES]
    + [{"columns": OHLV, "steps": [step]} for step in STEPS]
    + [{"columns": OHLV, "form": "level"}, {"calendar": ["weekday", "month", "time_of_year"]}],
    ids=str,
)
def test_later_rows_cannot_change_earlier_values(prices, settings):
    table = measured(prices())
    whole = prepare(table, **settings)
    assert np.isfinite(whole.values).all()
    assert whole.values.shape[1] > 1
    for kept in (331, 357, 399):
        np.testing.assert_array_equal(prepare(table[:kept], **settings).values, whole.values[:kept])
    # Validation rows teach nothing either.
    table.loc[table["date"] > ENDS[0], ["close", *OHLV]] *= 3
    trained = whole.split == TRAIN
    np.testing.assert_array_equal(prepare(table, **settings).values[trained], whole.values[trained])


@pytest.mark.parametrize("name", FEATURES)
def test_no_indicator_fills_its_warm_up_from_later_rows(prices, name):
    table = measured(prices(300))
    whole = pd.DataFrame(FEATURES[name](table))
    assert whole.iloc[-1].notna().all()
    for kept in (1, 5, 15, 40, 80, 280):
        pd.testing.assert_frame_equal(pd.DataFrame(FEATURES[name](table[:kept])), whole[:kept])


def test_indicators_on_a_series_that_only_rises():
    close = pd.Series(100 * 1.01 ** np.arange(80))
    rows = pd.DataFrame({"close": close, "open": close, "high": close * 1.02, "low": close})
    rows = measured(rows.assign(volume=5.0, date=pd.bdate_range("2020-01-01", periods=80)))
    last = {n: np.ravel(f(rows).iloc[-1])[0] for n, f in FEATURES.items()}
    assert last["rsi"] == pytest.approx(100)
    assert last["returns"] == pytest.approx(5 * np.log(1.01), rel=1e-3)
    assert last["overnight_gap"] == pytest.approx(np.log(1.01), rel=1e-3)
    assert last["range_volatility"] == pytest.approx(np.log(1.02) / 1.6651, rel=1e-3)
    assert last["realised_volatility"] == pytest.approx(0, abs=1e-9)
    assert last["relative_volume"] == 0


@pytest.mark.parametrize(
    ("kind", "scaler"),
    [("standard", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)],
)
def test_saved_scalers_act_as_scikit_learn_does(prices, kind, scaler):
    table = prices()[OHLV]
    expected = scaler().fit(table[:200]).transform(table)
    np.testing.assert_allclose(fit_scaler(kind, table[:200]).apply(table), expected, atol=1e-12)


def test_pca_and_winsor(prices):
    table = prices()[OHLV[:3]]
    pca = fit_step(StepSettings(kind="pca", k=100), table[:200], table["low"], 1)
    np.testing.assert_allclose(pca.apply(table), PCA().fit(table[:200]).transform(table), atol=1e-8)
    clipped = fit_step(StepSettings(kind="winsor"), table[:200], table["low"], 1).apply(table)
    assert clipped["low"].min() == pytest.approx(table["low"][:200].quantile(0.01))


def test_selection_is_by_the_next_move_not_the_present_one(prices):
    table = prices(memory=0)
    move = np.log(table["close"]).diff()
    noise = np.random.default_rng(1).normal(0, 0.01, (2, 400))
    table = table.assign(echo=move + noise[0] / 9, hint=move.shift(-1) + noise[1])
    settings = InputSettings(columns=["echo", "hint"], steps=[{"kind": "cov_select", "k": 1}])
    assert fit_input("i", settings, table, kind=None).steps[0].outputs == ["hint"]


@pytest.mark.parametrize("target", ["log_return", "difference", "level"])
@pytest.mark.parametrize("scaler", ["standard", "minmax", "robust"])
def test_targets_turn_back_into_prices(prices, target, scaler):
    table, settings = prices(series=["A", "B"]), {"target": target, "scaler": scaler}
    rows, closes = prepare(table, 3, **settings), table["close"].to_numpy()
    origins = rows.origins(10, TEST)
    restored = scale(table, 3, **settings).to_outcomes(origins, rows.windows(10, origins).targets)
    np.testing.assert_allclose(restored, closes[origins[:, None] + [1, 2, 3]], rtol=1e-6)


def test_a_forecast_of_zero_is_drift(prices):
    table = prices()
    scaled = scale(table, 2, scaler="minmax")
    growth = np.log(table["close"][table["date"] <= ENDS[0]]).diff().mean()
    expected = table["close"][350] * np.exp(growth * np.array([[1, 2]]))
    np.testing.assert_allclose(scaled.to_outcomes(np.array([350]), np.zeros((1, 2))), expected)


def test_no_target_falls_in_a_later_split_and_no_window_spans_two_series(prices):
    rows = prepare(prices(series=["A", "B"]), horizon=5)
    train, validation = (rows.origins(10, split) for split in (TRAIN, VALIDATION))
    assert rows.dates[train + 5].max() == ENDS[0]
    assert rows.dates[validation].min() == ENDS[0]
    assert rows.dates[validation + 5].max() == ENDS[1]
    assert (train % 400).min() == 10


def test_the_worked_sample_is_the_window_the_model_gets(prices):
    sample = worked_sample(prepare(prices(), target="level"), split_rows(prices(), *ENDS), 3)
    assert sample["role"].tolist() == ["input", "input", "origin", "target"]
    assert sample["date"].dt.strftime("%m-%d").tolist() == ["12-28", "12-29", "12-30", "12-31"]
    assert np.corrcoef(sample["close"][:3], sample["scaled level"][:3])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("frequency", "after_friday"), [("B", "mon"), ("D", "sat"), ("W-FRI", "fri")]
)
def test_calendar_fields_are_those_of_the_target_date(prices, frequency, after_friday):
    table = prices(600).assign(date=pd.date_range("2015-01-01", periods=600, freq=frequency))
    rows = prepare(table, calendar=["weekday"])
    friday = np.flatnonzero(table["date"].dt.day_of_week == 4)[5]
    assert rows.features[1:][rows.values[friday, 1:] == 1].tolist() == [f"next_is_{after_friday}"]


def test_fitted_state_reloads_exactly(prices, tmp_path):
    splits = split_rows(prices(), *ENDS)
    fitted = fit_input("i", InputSettings(columns=OHLV, steps=STEPS), splits.train)
    fitted.save(tmp_path / "i.json")
    make_rows(Question(), FittedInput.load(tmp_path / "i.json"), splits).save(tmp_path / "rows.npz")
    np.testing.assert_array_equal(
        Rows.load(tmp_path / "rows.npz").values, make_rows(Question(), fitted, splits).values
    )


def test_inputs_that_cannot_work_say_why(prices):
    table = prices()
    with pytest.raises(StudyError, match="lookbacks has 900, but the training split has 261 rows"):
        check_room(split_rows(table, *ENDS), "log_return", 900, 1, "lstm")
    with pytest.raises(StudyError, match="horizon is 70, but the validation split has 65 rows"):
        check_room(split_rows(table, *ENDS), "log_return", 5, 70, "lstm")
    with pytest.raises(StudyError, match="horizon is 80, but the test split has 74 rows"):
        check_test_length(split_rows(table, *ENDS), 80)
    with pytest.raises(StudyError, match="overnight_gap, which needs the column 'open'"):
        prepare(table.drop(columns="open"), features=["overnight_gap"])
    with pytest.raises(StudyError, match="columns has 'vol', which matches nothing"):
        prepare(table, columns=["vol"])
    table.loc[390, "close"] = -37.0
    with pytest.raises(StudyError, match=r"AAA is -37 on 2016-06-30\. Use the target difference"):
        prepare(table)


def test_rsi_starts_from_the_mean_of_the_first_14_moves(prices):
    table = prices(60)
    moves = np.diff(table["close"])
    gain, loss = moves[:14].clip(min=0).mean(), (-moves[:14]).clip(min=0).mean()
    expected = [*[np.nan] * 14, 100 - 100 / (1 + gain / loss)]
    for move in moves[14:]:
        gain, loss = (13 * gain + max(move, 0)) / 14, (13 * loss + max(-move, 0)) / 14
        expected.append(100 - 100 / (1 + gain / loss))
    np.testing.assert_allclose(FEATURES["rsi"](table), expected)
