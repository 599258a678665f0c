import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.columns import select
from nextclose.datasets.covariates import CovariateSettings, join_covariates
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.splits import split_rows
from nextclose.inputs.features import FEATURES
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import Dropped, InputSettings
from nextclose.preparing.windowing import missing_in_test, outside_training_range
from nextclose.scoring.settings import EvaluateSettings
from tests.scoring.studies import evaluate

TRAIN_END = pd.Timestamp("2017-06-30")


def join(prices, files, kind="price", **settings):
    rows, report = join_covariates(prices, files, CovariateSettings(**settings), TRAIN_END, kind)
    return rows.set_index("date"), {entry.name: entry.model_dump() for entry in report}


def stamped(frequency, name="x"):
    """A figure stamped with the start of its period; its value is that date, as YYYYMMDD."""
    dates = pd.date_range("2013-01-01", "2018-12-31", freq=frequency, unit="us")
    return pd.DataFrame({"date": dates, name: dates.strftime("%Y%m%d").astype(float)})


@pytest.mark.parametrize(
    ("frequency", "rhythm", "known_on_2016_05_16"),
    [
        ("B", "daily", 20160516),
        ("W-MON", "weekly", 20160502),
        ("MS", "monthly", 20160301),
        ("QS", "quarterly", 20151001),
        ("YS", "yearly", 20140101),
    ],
)
@pytest.mark.parametrize("inside_a_daily_table", [False, True])
def test_slow_figures_are_held_back(
    prices, frequency, rhythm, known_on_2016_05_16, inside_a_daily_table
):
    table = stamped(frequency)
    if inside_a_daily_table:
        table = table.set_index("date").resample("D").ffill().reset_index()
    rows, report = join(prices(900), [("macro", table)])
    assert report["x"]["rhythm"] == rhythm
    assert rows.loc["2016-05-16", "covariate:x"] == known_on_2016_05_16


def test_a_slow_column_of_the_price_file_is_held_back_too(prices):
    table = prices(900)
    rows, _ = join(table.assign(cpi=table["date"].dt.strftime("%Y%m").astype(float)), [])
    assert rows.loc["2016-05-16", "cpi"] == 201603


def test_the_true_delay_can_be_given(prices):
    rows, report = join(prices(900), [("macro", stamped("MS"))], delays={"x": 45})
    assert rows.loc["2016-05-13":"2016-05-16", "covariate:x"].tolist() == [20160301, 20160401]
    assert report["x"]["delay_from"] == "params"
    with pytest.raises(StudyError, match="delays names 'y'"):
        join(prices(900), [("macro", stamped("MS"))], delays={"y": 45})


def test_gaps_are_filled_forward_only_and_not_for_ever(prices):
    table = stamped("B").query("date >= '2015-06-01' and not '2016-02-01' < date < '2016-04-01'")
    rows, report = join(prices(900), [("f", table)])
    values = rows["covariate:x"]
    assert values[:"2015-05-29"].isna().all()
    assert (values["2016-02-01":"2016-02-11"] == 20160201).all()
    assert values["2016-02-12":"2016-03-31"].isna().all()
    assert (report["x"]["starts_late"], report["x"]["stale_rows"]) == (True, 35)


def test_shared_names_are_told_apart_and_repeats_dropped(prices):
    table = stamped("B").assign(Close=lambda t: t["x"] % 7, flat=1.0)
    rows, report = join(prices(900), [("a", table), ("b", stamped("B"))])
    assert list(report) == ["a.x", "a.Close", "flat", "b.x"]
    fitted = fit_input("i", InputSettings(covariates=["x", "flat"]), rows.reset_index())
    assert fitted.dropped == {
        "b.x": Dropped(reason="duplicate", duplicate_of="a.x"),
        "flat": Dropped(reason="constant"),
    }
    assert fitted.reads == ["a.x"]


@pytest.mark.parametrize(
    ("function", "reads"),
    [
        (lambda rows: rows["covariate:c7"].diff() * rows.own, ["own", "c7"]),
        (lambda rows: rows.filter(like="c1").mean(axis=1), ["c1", "c10", "c11"]),
        (lambda rows: rows["covariate:c7"] * 0, []),
        (lambda rows: rows["volume"], []),
    ],
)
def test_columns_are_traced_through_a_feature_function(prices, monkeypatch, function, reads):
    names = ["own", *(f"covariate:c{number}" for number in range(12))]
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 13)), columns=names)
    monkeypatch.setitem(FEATURES, "mine", function)
    settings = InputSettings(features=["macd", "mine"])
    assert fit_input("i", settings, prices().join(noise)).reads == reads


def test_patterns_select_by_the_names_that_users_see(prices):
    table = stamped("B", "cpi").assign(vix=lambda t: t["cpi"] % 7, vvix=lambda t: t["cpi"] % 5)
    rows, report = join(prices(900), [("f", table)], delays={"*": 2, "V*": 1})
    assert [entry["delay_days"] for entry in report.values()] == [2, 1, 1]
    assert select(rows, ["c*"], True, "key") == ["covariate:cpi"]
    assert select(rows, ["*", "!vix"], True, "key") == ["covariate:cpi", "covariate:vvix"]
    with pytest.raises(StudyError, match="excludes everything"):
        select(rows, ["!vix"], True, "key")


def test_a_covariate_that_ends_before_the_test_does_is_warned_about(prices):
    table = stamped("B").assign(ended=lambda t: (t["x"] % 7).where(t["date"] < "2018-05-01"))
    splits = split_rows(join(prices(900), [("f", table)])[0].reset_index(), TRAIN_END, None)
    fitted = fit_input("i", InputSettings(covariates=["*"]), splits.train)
    missing = missing_in_test(fitted, splits)
    assert missing == {"ended": pytest.approx(24 / 248)}
    naive = splits.history().rename(columns={"date": "origin_date", "close": "forecast"})
    naive = naive[["series", "origin_date", "forecast"]].assign(horizon=1)
    result = evaluate(
        splits.tables(),
        dict.fromkeys("mn", naive),
        EvaluateSettings(),
        facts={name: {"missing_inputs": missing} for name in "mn"},
    )
    assert any("m and n had no recent value of ended" in t for t in result.verdicts["warnings"])


SELECT = {"kind": "cov_select", "k": 1}


@pytest.mark.parametrize(
    ("steps", "unselected"),
    [
        ([{"kind": "winsor"}, SELECT, {"kind": "pca", "k": 1}], ["ended"]),
        ([{"kind": "zscore", "mode": "append"}, SELECT], ["ended"]),
        ([SELECT | {"mode": "append"}], []),
        ([{"kind": "pca", "k": 2}, SELECT], []),
    ],
)
def test_a_covariate_that_no_model_sees_is_not_warned_about(prices, steps, unselected):
    table = stamped("B").assign(ended=lambda t: (t["x"] % 7).where(t["date"] < "2018-05-01"))
    splits = split_rows(join(prices(900), [("f", table)])[0].reset_index(), TRAIN_END, None)
    fitted = fit_input("i", InputSettings(covariates=["ended"], steps=steps), splits.train)
    assert fitted.unselected == unselected
    assert fitted.reads == ([] if unselected else ["ended"])
    assert ("ended" in missing_in_test(fitted, splits)) == (not unselected)
    assert ("ended" in outside_training_range(fitted, splits)) == (not unselected)


def test_the_price_files_date_order_does_not_misread_a_covariate(tmp_path):
    months = "".join(
        f"{month:02}/01/{year},{month}\n" for year in (2010, 2011) for month in range(1, 13)
    )
    (tmp_path / "cpi.csv").write_text("date,cpi\n" + months)
    table, _ = read_covariate(tmp_path / "cpi.csv", CleanSettings(date_order="day_first"), [])
    assert table["date"].dt.month.tolist() == table["cpi"].tolist()


def test_a_file_with_a_series_column_joins_by_series(prices):
    table = prices(900, ["A", "B"])
    own = table[["series", "date"]].assign(x=np.arange(1800.0))
    rows, _ = join(table, [("own", own)])
    assert rows["covariate:x"].tolist() == own["x"].tolist()


@pytest.mark.parametrize(
    "leak",
    [
        lambda close: close.shift(-1),
        lambda close: close.pct_change().shift(-1) + np.random.default_rng(0).normal(0, 0.002, 400),
        lambda close: (close.shift(-1) > close).astype(float),
    ],
    ids=["next close", "noisy next return", "next direction"],
)
def test_a_covariate_that_holds_the_next_move_is_refused(prices, leak):
    table = prices()
    table = table.assign(
        **{"covariate:tip": leak(table["close"]), "covariate:same": table["close"]}
    )
    with pytest.raises(StudyError, match="uses 'tip', which is look-ahead"):
        fit_input("i", InputSettings(covariates=["*"]), table)
    assert list(fit_input("i", InputSettings(covariates=["*", "!tip"]), table).forms) == [
        "covariate:same"
    ]


def two_markets(prices, hours_later, series=("AAA",)):
    """Prices, and an index that hears the same hourly news but closes so many hours later."""
    table, random = prices(900, series), np.random.default_rng(1)
    news = random.normal(0, 0.002, 24 * 901).cumsum()
    own = random.normal(0, 0.008, 900).cumsum()
    table.loc[table["series"] == series[-1], "close"] = 100 * np.exp(news[::24][:900] + own)
    index = pd.DataFrame({"date": table["date"][:900], "x": -news[hours_later::24][:900]})
    return table, [("index", index)]


@pytest.mark.parametrize("series", [("AAA",), ("AAA", "BBB", "CCC")])
@pytest.mark.parametrize(("hours_later", "delay"), [(0, 0), (8, 1), (14, 1)])
def test_a_market_that_closes_later_is_held_back(prices, hours_later, delay, series):
    table, files = two_markets(prices, hours_later, series)
    rows, report = join(table, files)
    assert report["x"]["delay_days"] == delay
    assert rows["covariate:x"].iloc[100] == files[0][1]["x"][100 - delay]


def test_a_late_column_holds_back_its_file_but_not_the_price_file(prices):
    table, ((_, index),) = two_markets(prices, 8)
    noise = np.random.default_rng(3).normal(size=900)
    files = [("index", index.assign(y=noise)), ("other", index[["date"]].assign(z=noise))]
    _, report = join(table.assign(own_late=index["x"], own=noise), files)
    delays = {name: entry["delay_days"] for name, entry in report.items()}
    assert delays == {"own_late": 1, "own": 0, "x": 1, "y": 1, "z": 0}


def test_a_given_delay_and_a_quantity_are_left_alone(prices):
    table, files = two_markets(prices, 8)
    assert join(table, files, delays={"x": 0})[1]["x"]["delay_days"] == 0
    assert join(table, files, kind="quantity")[1]["x"]["delay_days"] == 0


def test_only_training_rows_say_that_a_market_closes_later(prices):
    table, ((name, late),) = two_markets(prices, 14)
    on_time = two_markets(prices, 0)[1][0][1]
    table = pd.concat([table[:40], table[table["date"] > TRAIN_END]], ignore_index=True)
    mixed = late.where(late["date"] > TRAIN_END, on_time)
    assert join(table, [(name, mixed)])[1]["x"]["delay_days"] == 0


def test_a_lead_an_echo_and_the_next_close_are_not_taken_for_a_later_market(prices):
    table = prices(900, memory=0.4)
    returns = np.log(table["close"]).diff()
    noise = np.random.default_rng(2).normal(0, 0.02, 900)
    columns = {
        "lead": returns.shift(-1) - 0.4 * returns + noise,
        "echo": table["close"],
        "next_close": table["close"].shift(-1),  # left in plain sight, to be refused
    }
    _, report = join(table, [("file", table[["date"]].assign(**columns))])
    assert [entry["delay_days"] for entry in report.values()] == [0, 0, 0]
