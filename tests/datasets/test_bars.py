"""Intraday bars, longer bars made from them, and the covariates that join either."""

import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.core.tables import read_csv, write_csv
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.covariates import CovariateSettings, join_covariates
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.spacing import Spacing
from nextclose.datasets.splits import SplitSettings, boundaries

HOUR = pd.Timedelta(hours=1)
NEW_YORK = "America/New_York"
RULES = {"close": "last", "open": "first", "high": "max", "low": "min", "volume": "sum"}


def sessions(start="2023-10-23", days=20):
    """Hourly stamps from 09:30 to 15:30. New York's clocks change on 2023-11-05."""
    opens = pd.bdate_range(start, periods=days) + 9.5 * HOUR
    return pd.DatetimeIndex([day + hour * HOUR for day in opens for hour in range(7)])


def bars(stamps, seed=0):
    random = np.random.default_rng(seed)
    close = 100 * np.exp(random.normal(0, 0.003, len(stamps)).cumsum())
    volume = random.integers(1, 99, len(stamps))
    columns = {"close": close, "open": close * 1.001, "high": close * 1.002, "low": close * 0.998}
    return pd.DataFrame({"date": stamps, **columns, "volume": volume})


def csv(table):
    return table.to_csv(index=False)


def kinds(cleaned):
    return {decision["kind"] for decision in cleaned.record["decisions"]}


STAMPS = sessions()
ZONED = STAMPS.tz_localize(NEW_YORK)
SPELLINGS = {
    "plain": ({"date": STAMPS}, {}, None),
    "offsets": ({"date": ZONED}, {}, NEW_YORK),
    "abbreviations": ({"date": ZONED.strftime("%Y-%m-%d %H:%M %Z")}, {}, NEW_YORK),
    "UTC": ({"date": ZONED.tz_convert("UTC")}, {"time_zone": NEW_YORK}, NEW_YORK),
    "Unix": ({"date": ZONED.as_unit("ms").asi8}, {"time_zone": NEW_YORK}, NEW_YORK),
    "two columns": (
        {"date": STAMPS.strftime("%m/%d/%Y"), "time": STAMPS.strftime("%I:%M %p")},
        {},
        None,
    ),
    "by their end": ({"date": STAMPS + HOUR}, {"stamped": "end"}, None),
    "by their last second": ({"date": STAMPS + HOUR - pd.Timedelta(seconds=1)}, {}, None),
}


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("columns", "params", "zone"), SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_exchanges_times(read, columns, params, zone, newest_first):
    table = bars(STAMPS).assign(**columns)
    cleaned = read(csv(table[::-1] if newest_first else table), **params)
    assert cleaned.prices["date"].tolist() == STAMPS.tolist()
    np.testing.assert_allclose(cleaned.prices["close"], table["close"])
    assert cleaned.record["clock"] == {"bar": 3600, "zone": zone}
    assert cleaned.record["rhythm"] == "hourly"
    assert "gap" not in kinds(cleaned)


@pytest.mark.parametrize("start", ["2023-03-24", "2023-10-27"])
@pytest.mark.parametrize("form", ["offsets", "local", "parquet"])
def test_a_clock_change_makes_no_duplicate_and_no_gap(read, tmp_path, start, form):
    stamps = pd.date_range(start, periods=120, freq="h", tz="Europe/Berlin")
    table, params = bars(stamps), {}
    if form == "local":
        table, params = bars(stamps.tz_localize(None)), {"time_zone": "Europe/Berlin"}
    table.to_parquet(tmp_path / "bars.parquet")
    source = tmp_path / "bars.parquet" if form == "parquet" else csv(table)
    cleaned = read(source, **params)
    assert (cleaned.prices["date"].dt.tz_localize(cleaned.clock.zone) == stamps).all()
    np.testing.assert_allclose(cleaned.prices["close"], table["close"])
    days = read(source, resample="daily", unfinished="keep", **params).prices
    assert days["volume"].tolist() == table.groupby(stamps.date)["volume"].sum().tolist()


def test_a_repeated_hour_or_a_skipped_one_asks_for_the_zone(read):
    autumn = pd.date_range("2023-10-28", periods=48, freq="h", tz="Europe/Berlin")
    with pytest.raises(StudyError, match=r"(?s)2023-10-29 02:00.*clean\.time_zone"):
        read(csv(bars(autumn.tz_localize(None))))
    spring = pd.date_range("2023-03-25", periods=48, freq="h")
    with pytest.raises(StudyError, match="2023-03-26 02:00, a time that its clocks skipped"):
        read(csv(bars(spring)), time_zone="Europe/Berlin")


def test_a_daily_file_with_times_stays_daily(read):
    stamps = pd.bdate_range("2024-01-01", periods=9) + 16 * HOUR
    cleaned = read(csv(bars(stamps.append(stamps[-1:] + HOUR))), duplicates="last")
    assert cleaned.prices["date"].tolist() == stamps.normalize().tolist()
    assert "clock" not in cleaned.record


def test_series_with_other_bar_sizes_are_merged_or_refused(read):
    hours = pd.date_range("2024-01-01", periods=240, freq="h")
    text = csv(pd.concat([bars(hours).assign(ticker="A"), bars(hours[::4]).assign(ticker="B")]))
    with pytest.raises(StudyError, match="B has 4-hour bars"):
        read(text)
    assert len(read(text, resample="daily").prices) == 20


def test_a_bad_bar_is_named_by_its_time_even_at_midnight(read):
    table = bars(pd.date_range("2024-01-01", periods=72, freq="h"))[["date", "close"]]
    table.loc[24, "close"] *= 1.5
    with pytest.raises(StudyError, match=r'drop_rows: \["2024-01-02 00:00"\]'):
        read(csv(table))
    assert len(read(csv(table), drop_rows=["2024-01-02 00:00"]).prices) == 71
    assert len(read(csv(table), drop_rows=["2024-01-02"]).prices) == 48


def test_a_spike_is_real_if_the_next_bar_opens_there_in_heavy_trading(read):
    close = bars(STAMPS)["close"] * np.where(np.arange(140) == 51, 1.25, 1)
    table = pd.DataFrame({"date": STAMPS, "close": close, "open": close.shift(), "volume": 10})
    surge = table.assign(volume=np.where(table.index.isin([51, 52]), 90, 10))
    assert "large_move" in kinds(read(csv(surge)))
    for doubtful in (table, surge.assign(open=close.shift().clip(upper=close * 1.01))):
        with pytest.raises(StudyError, match="1 price may be wrong"):
            read(csv(doubtful))


@pytest.mark.parametrize("name", ["2023-11-01", "2023-11-01 09:30"])
def test_a_split_is_adjusted_before_bars_are_merged(read, name):
    table = bars(STAMPS)[["date", "close"]]
    traded = table.assign(close=table["close"] * np.where(STAMPS < "2023-11-01", 4, 1))
    with pytest.raises(StudyError, match=r'splits: \{"2023-11-01 09:30": 4\}'):
        read(csv(traded), resample="weekly")
    adjusted = read(csv(traded), resample="weekly", splits={name: 4}).prices
    pd.testing.assert_frame_equal(adjusted, read(csv(table), resample="weekly").prices)


@pytest.mark.parametrize(("size", "rule"), [("weekly", "W"), ("monthly", "ME")])
def test_longer_bars_equal_those_of_pandas_without_the_unfinished_last(read, size, rule):
    table = bars(pd.bdate_range("2023-01-04", "2023-06-14").delete([7, 8, 61]))
    groups = table.set_index("date", drop=False).resample(rule)
    expected = groups.agg({"date": "last", **RULES}).reset_index(drop=True)
    for params, rows in (({}, expected[:-1]), ({"unfinished": "keep"}, expected)):
        found = read(csv(table), resample=size, **params).prices.drop(columns="series")
        pd.testing.assert_frame_equal(found, rows, check_dtype=False)


@pytest.mark.parametrize(
    ("size", "stamps", "last"),
    [
        ("daily", STAMPS, "2023-11-17"),
        ("daily", STAMPS[:-1], "2023-11-16"),
        ("weekly", STAMPS, "2023-11-17"),
        ("weekly", STAMPS[:-1], "2023-11-10"),
        ("monthly", pd.bdate_range("2023-07-03", "2023-09-29"), "2023-09-29"),
        ("weekly", pd.date_range("2023-07-03", "2023-09-29"), "2023-09-24"),
        (
            "weekly",
            pd.bdate_range("2023-07-02", "2023-09-28", freq="C", weekmask="1111001"),
            "2023-09-28",
        ),
        (
            "hourly",
            pd.date_range("2024-01-01", "2024-01-09 10:50", freq="5min"),
            "2024-01-09 09:00",
        ),
        (
            "hourly",
            pd.date_range("2024-01-01", "2024-01-09 10:55", freq="5min"),
            "2024-01-09 10:00",
        ),
    ],
)
def test_a_last_bar_is_finished_when_no_further_row_is_due_in_it(read, size, stamps, last):
    assert read(csv(bars(stamps)), resample=size).record["last"] == last


def test_realised_variance_includes_the_gap_and_is_never_delayed(read):
    table = bars(STAMPS)
    days = read(csv(table), resample="daily").prices
    expected = (np.log(table["close"]).diff() ** 2).groupby(STAMPS.date).sum()
    np.testing.assert_allclose(days["realised_variance"], expected)
    rows, joined = join_covariates(days, [], CovariateSettings(), days["date"].max(), "price")
    assert joined == []
    pd.testing.assert_frame_equal(rows, days)


def test_splits_take_a_date_or_a_time():
    settings = SplitSettings(train_end="2023-11-01", validation_end="2023-11-08T11:45")
    assert list(map(str, boundaries(STAMPS, settings))) == [
        "2023-11-01 15:30:00",
        "2023-11-08 11:30:00",
    ]


def test_times_survive_a_csv_file(tmp_path):
    table = pd.DataFrame({"date": STAMPS.as_unit("us"), "close": 1.5})
    write_csv(tmp_path / "t.csv", table)
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), table)


def test_the_next_bar_is_expected_after_the_night_and_the_weekend():
    spacing = Spacing.of(STAMPS[:70])
    for steps in (1, 9):
        assert spacing.after(STAMPS[:-steps], steps).tolist() == STAMPS[steps:].tolist()


def joined_to(stamps, covariate, **delays):
    """By price stamp, the stamp of the covariate's row that it gets."""
    prices = bars(stamps).assign(series="A")
    files = [
        ("other", pd.DataFrame({"date": covariate, "x": np.arange(len(covariate), dtype=float)}))
    ]
    rows, _ = join_covariates(prices, files, CovariateSettings(delays=delays), stamps[-1], "price")
    return rows.set_index("date")["covariate:x"].map(dict(enumerate(covariate))).astype(str)


def test_a_day_or_a_longer_bar_joins_only_once_it_is_complete():
    days = pd.bdate_range("2023-10-20", periods=30)
    found = joined_to(STAMPS, days)
    assert set(found["2023-10-31"]) == {"2023-10-30"}
    assert set(found["2023-10-30"]) == {"2023-10-27"}
    assert set(joined_to(STAMPS, days, x=1)["2023-11-01"]) == {"2023-10-30"}

    hours = pd.date_range("2024-01-01", periods=96, freq="h")
    longer = joined_to(hours, hours[::4])
    assert longer["2024-01-02 06:00"] == "2024-01-02 00:00:00"
    assert longer["2024-01-02 07:00"] == "2024-01-02 04:00:00"
    assert joined_to(hours[::4], hours)["2024-01-02 04:00"] == "2024-01-02 07:00:00"
    assert joined_to(hours, hours)["2024-01-02 04:00"] == "2024-01-02 04:00:00"


def test_a_daily_value_repeated_on_each_bar_waits_a_day():
    prices = bars(STAMPS).assign(series="A", vix=STAMPS.day_of_year.astype(float))
    rows, _ = join_covariates(prices, [], CovariateSettings(), STAMPS[-1], "price")
    assert (rows["vix"][7:] < prices["vix"][7:]).all()


@pytest.mark.parametrize(
    ("intraday", "params", "hour"),
    [(False, {}, -1), (False, {"closes_at": "16:00"}, 15), (True, {"resample": "daily"}, 15)],
)
def test_a_daily_price_gets_no_covariate_bar_from_after_its_close(
    read, save, intraday, params, hour
):
    hours = pd.date_range("2023-10-23", periods=24 * 26, freq="h")
    path = save(csv(pd.DataFrame({"date": hours, "x": range(len(hours))})), "x.csv")
    prices = read(csv(bars(STAMPS if intraday else STAMPS[::7].normalize())), **params)
    table, _ = read_covariate(path, CleanSettings(**params), [], prices)
    assert table.set_index("date")["x"]["2023-10-25"] == 48 + hour


def test_a_covariate_is_moved_to_the_clock_of_the_prices(read, save):
    path = save(csv(pd.DataFrame({"date": ZONED.tz_convert("UTC"), "x": range(140)})), "x.csv")
    table, _ = read_covariate(path, CleanSettings(), [], read(csv(bars(ZONED))))
    assert table["date"].tolist() == STAMPS.tolist()
    with pytest.raises(StudyError, match="the prices have no zone"):
        read_covariate(path, CleanSettings(), [], read(csv(bars(STAMPS))))
