"""`use --append`, followed by the reading that the fetch and clean stages do."""

import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.pieces import rescaled
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.fetch import snapshot
from nextclose.datasets.splits import split_rows
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.preparing.windowing import make_rows
from nextclose.project import params_file
from nextclose.questions.close import Question

BAR = ["close", "open", "high", "low"]


def cleaned(desk):
    """The prices and the covariate tables, read from a verified snapshot."""
    data, clean = params_file.data_settings(params_file.load(desk.text))
    raw = desk.root / "data/raw"
    snapshot.take_snapshot(data, desk.root, raw)
    pieces = snapshot.find_pieces(raw)
    prices = read_prices(snapshot.find_prices(raw), clean, kind=data.kind, pieces=pieces).prices
    return prices, [
        read_covariate(file, clean, prices["series"].unique(), None, snapshot.find_pieces(raw, n))[
            0
        ]
        for n, file in enumerate(snapshot.find_covariates(raw))
    ]


def adjusted(table, factor, before):
    """The export after a dividend or split on the row `before`, in cents."""
    factors = np.where(table.index < before, factor, 1)
    scaled = {name: (table[name] * factors).round(2) for name in table.columns.intersection(BAR)}
    return table.assign(**scaled)


@pytest.fixture
def bars(prices):
    return prices(rows=120).drop(columns="series").round(dict.fromkeys(BAR, 2))


def test_short_exports_add_up_to_the_whole_and_each_is_kept(desk, bars):
    desk.init(desk.save(bars[:100]))
    exports = []
    for stop in (101, 104, 120):
        exports.append(bars[stop - 20 : stop].to_csv(index=False))
        said = desk.append(desk.save(bars[stop - 20 : stop], "month.csv"))
    assert "Appended month.csv to prices.csv: 16 new rows, up to 2015-06-17" in said
    pd.testing.assert_frame_equal(cleaned(desk)[0].drop(columns="series"), bars)
    pieces = desk.params["data"]["appended"]
    assert [(desk.root / piece["source"]).read_text() for piece in pieces] == exports
    assert desk.params["split"]["train_end"] == "2015-04-08"

    (desk.root / pieces[1]["source"]).write_text(exports[1] + "\n")
    with pytest.raises(StudyError, match=r"data.appended.1.sha256"):
        cleaned(desk)
    desk.use()
    assert len(cleaned(desk)[0]) == 120


def test_with_no_file_it_reads_the_last_one_again_and_keeps_only_news(desk, bars):
    desk.init(desk.save(bars[:100]))
    desk.append(desk.save(bars[90:101], "month.csv"))
    before = desk.files()
    assert "has nothing that prices.csv lacks" in desk.append()
    assert "No price has changed" in desk.use()
    assert "has nothing" in desk.append(desk.save(adjusted(bars, 0.5, 120)[80:95], "older.csv"))
    assert desk.files() == before
    desk.save(bars[91:102], "month.csv")
    assert "1 new row" in desk.append()


@pytest.mark.parametrize("factor", [0.9963, 0.25, 10])
def test_a_dividend_or_split_rescales_the_history(desk, bars, factor):
    desk.init(desk.save(bars[:100]))
    whole = adjusted(bars, factor, 100)
    whole.loc[100:, BAR] = (whole.loc[100:, BAR] * factor).round(2)
    is_split = factor != 0.9963
    whole["volume"] = whole["volume"] / factor if is_split else whole["volume"]
    assert "History rescaled" in desk.append(desk.save(whole[85:105], "month.csv"))
    assert "rescaled" not in desk.append(desk.save(whole[90:], "month.csv"))
    joined = cleaned(desk)[0]
    np.testing.assert_allclose(joined[BAR], whole[BAR], atol=0.011, rtol=1e-4)
    np.testing.assert_allclose(joined["volume"], whole["volume"], rtol=1e-3)


def test_a_rescaling_leaves_every_bit_of_what_a_model_on_returns_learns_from(prices):
    def fitted_rows(table):
        splits = split_rows(table, *table["date"][[3499, 4249]]).without_test()
        fitted = fit_input("returns", InputSettings(), splits.train, None)
        rows = make_rows(Question(), fitted, splits)
        return rows.values.tobytes() + rows.targets.tobytes()

    table = prices(rows=5000, memory=0)[["series", "date", "close"]].round({"close": 2})
    before, close = fitted_rows(table), table["close"].to_numpy()
    for factor in np.random.default_rng(0).uniform(0.98, 1, 12):
        close, earlier = rescaled(close, factor), close
        np.testing.assert_allclose(close, earlier * factor, rtol=1e-13)
        assert np.array_equal(np.diff(np.log(close)), np.diff(np.log(earlier)))
    assert fitted_rows(table.assign(close=close)) == before


def test_an_unfinished_last_row_is_replaced(desk, bars):
    early = bars[:100].copy()
    early.loc[99, ["close", "volume"]] = early.loc[99, "open"], 5
    desk.init(desk.save(early))
    assert "unfinished: 2015-05-20" in desk.append(desk.save(bars[95:], "month.csv"))
    pd.testing.assert_frame_equal(cleaned(desk)[0].drop(columns="series"), bars)


def changed(table, row, factor):
    table = table.copy()
    table.loc[row, BAR] *= factor
    return table


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        (lambda t: t[100:], "gap: it starts on 2015-05-21.*ends on 2015-05-20"),
        (lambda t: changed(t, [93, 95], 1.01)[90:], "on 2015-05-12, 2015-05-14: first"),
        (lambda t: changed(adjusted(t, 0.99, 110), 93, 1.01)[90:], "on 2015-05-12: it"),
        (lambda t: adjusted(t, 0.99, 95)[90:], "Neither rounding nor one scale factor"),
        (lambda t: adjusted(t, 0.99, 110)[99:], "only date they share"),
        (lambda t: changed(t, 98, 1.01)[98:], "on 2015-05-19"),
        (lambda t: changed(t, 99, 1.1)[90:], "not merely unfinished"),
        (lambda t: t[90:].assign(close=t["close"][90:].to_numpy()[::-1]), "disagrees"),
        (lambda t: t[:0], "month.csv"),
    ],
)
def test_a_gap_or_a_disagreement_is_refused_and_changes_nothing(desk, bars, piece, message):
    desk.init(desk.save(bars[:100]))
    before = desk.files()
    with pytest.raises(StudyError, match=message):
        desk.append(desk.save(piece(bars), "month.csv"))
    assert desk.files() == before


def test_an_option_about_the_whole_study_is_refused(desk, table):
    desk.init(desk.save(table[:100]))
    with pytest.raises(StudyError, match="--resample is about the whole study"):
        desk.append(desk.save(table[90:], "month.csv"), resample="weekly")


def test_a_row_that_the_user_has_dropped_need_not_agree(desk, table):
    desk.init(desk.save(table[:100].assign(close=table["close"].mask(table.index == 95, 1.0))))
    text = desk.text.replace("drop_rows: []", 'drop_rows: ["2015-05-14"]')
    (desk.root / "params.yaml").write_text(text)
    desk.append(desk.save(table[90:], "month.csv"))
    assert len(cleaned(desk)[0]) == 119


def test_a_wrong_price_in_a_piece_is_asked_about(desk, table):
    desk.init(desk.save(table[:100]))
    table.loc[110, "close"] *= 100
    assert "may be wrong" in desk.append(desk.save(table[90:], "month.csv"))


@pytest.mark.parametrize("first", [110, 115])
def test_a_short_file_without_the_option_is_told_of_it(desk, table, first):
    desk.init(desk.save(table[:112]))
    with pytest.raises(StudyError, match="--append"):
        desk.use(desk.save(table[first:], "month.csv"))


def test_pieces_may_be_laid_out_differently(desk, bars, tmp_path):
    text = bars.assign(date=bars["date"].dt.strftime("%d/%m/%Y"))
    desk.init(desk.save(text[:108].rename(columns={"close": "A"})), price_column=["A"])
    # From 1 to 5 June, the dates do not show that the day comes first.
    desk.append(desk.save(text[107:112][::-1].rename(columns=str.upper), "week.csv"))
    bars[105:].to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False)
    desk.append(str(tmp_path / "german.csv"))
    pd.testing.assert_frame_equal(cleaned(desk)[0].drop(columns="series"), bars)
    assert desk.params["clean"]["price_column"] == "A"


def test_many_series_may_come_apart_and_each_has_its_own_factor(desk, prices):
    whole = prices(rows=120, series=("A", "B", "C"))[["series", "date", "close"]]
    row, series = whole.index % 120, whole["series"]
    desk.init(desk.save(whole[row < 100]))
    whole.loc[series == "B", "close"] *= 0.98
    wide = whole[(row >= 90) & (series != "C")].pivot(index="date", columns="series")["close"]
    said = desk.append(desk.save(wide.reset_index(), "wide.csv"))
    assert "B by 0.98." in said
    assert "no rows of 1 series" in said
    desk.append(desk.save(whole.loc[(row >= 95) & (series == "C"), ["date", "close"]], "C.csv"))
    pd.testing.assert_frame_equal(cleaned(desk)[0], whole, rtol=1e-12)
    with pytest.raises(StudyError, match="same tickers"):
        desk.append(desk.save(whole[["date", "close"]][90:120], "D.csv"))


def test_covariates_are_appended_by_name_or_by_what_they_continue(desk, table, prices):
    other = prices(rows=120, seed=3)
    fear = other[["date", "close", "open"]].set_axis(["date", "fear", "fund"], axis=1)
    rate = other[["date", "high"]].set_axis(["date", "rate"], axis=1)
    files = [desk.save(fear[:100], "fear.csv"), desk.save(rate[:100], "rate.csv")]
    desk.init(desk.save(table), covariates=files)
    fear["fund"] *= 0.99
    files = [desk.save(fear[90:], "fear.csv"), desk.save(rate[90:110], "download (3).csv")]
    assert "fund by 0.99" in desk.append(covariates=files)
    for joined, expected in zip(cleaned(desk)[1], (fear, rate[:110]), strict=True):
        pd.testing.assert_frame_equal(joined, expected, rtol=1e-12)
    with pytest.raises(StudyError, match="leaves a gap"):
        desk.append(covariates=[desk.save(rate[112:], "rate.csv")])

    desk.use(covariates=[desk.save(rate, "rate.csv")])
    assert ["appended" in own for own in desk.params["data"]["covariates"]] == [True, False]


def test_a_whole_history_replaces_the_pieces(desk, table):
    desk.init(desk.save(table[:100]))
    desk.append(desk.save(table[90:110], "month.csv"))
    said = desk.use(desk.save(table, "whole.csv"))
    assert "10 rows added" in said
    assert "replaces 1 appended piece" in said
    assert desk.params["data"]["appended"] == []
    assert len(cleaned(desk)[0]) == 120


@pytest.mark.parametrize("resample", [None, "daily"])
def test_intraday_pieces_in_another_zone_join_before_longer_bars_are_built(desk, prices, resample):
    hours = pd.date_range("2024-02-01", periods=1200, freq="h", tz="Asia/Tokyo")
    whole = prices(rows=1200).drop(columns="series").assign(date=hours)
    desk.init(desk.save(whole), resample=resample)
    expected = cleaned(desk)[0]
    desk.use(desk.save(whole[:1100]))
    in_utc = whole.assign(date=hours.tz_convert("UTC"))
    for stop in (1102, 1200):
        desk.append(desk.save(in_utc[1090:stop], "latest.csv"))
    pd.testing.assert_frame_equal(cleaned(desk)[0], expected)
