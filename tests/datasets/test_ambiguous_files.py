"""Files that could be misread: each is read rightly, or asks a question whose answer does it."""

import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.settings import CleanSettings, OpenQuestion

WORKDAYS = pd.bdate_range("2020-01-06", periods=60)
EVERY_DAY = pd.date_range("2020-01-06", periods=60)
SUNDAY_WEEK = pd.bdate_range("2024-01-07", periods=60, freq="C", weekmask="Sun Mon Tue Wed Thu")


def text_of(dates):
    return "date,close\n" + "".join(f"{date},{100 + i / 4}\n" for i, date in enumerate(dates))


def assert_dates(cleaned, days):
    assert cleaned.prices["date"].astype(str).tolist() == days.astype(str).tolist()


def offers(read, content, key, **params):
    """The values that the question about `content` offers to paste for `key`."""
    with pytest.raises(OpenQuestion) as question:
        read(content, **params)
    lines = re.findall(rf"(?m)^ +{key}: (.*)   # ", str(question.value))
    return [json.loads(line) for line in lines]


def bars(rows=60, seed=0):
    random = np.random.default_rng(seed)
    close = 100 * np.exp(np.cumsum(random.normal(0, 0.01, rows)))
    opens = np.append(100, close[:-1]) * (1 + random.normal(0, 0.003, rows))
    table = {
        "open": opens,
        "high": np.maximum(opens, close) + random.uniform(0, 1, rows),
        "low": np.minimum(opens, close) - random.uniform(0, 1, rows),
        "close": close,
        "volume": random.integers(10**6, 2 * 10**6, rows).astype(float),
    }
    return pd.DataFrame(table, pd.bdate_range("2020-01-06", periods=rows, name="date")).round(2)


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("origin", ["1899-12-30", "1970-01-01"])
@pytest.mark.parametrize("start", ["1985-01-07", "2020-01-06"])
def test_trading_days_prove_where_a_count_of_days_starts(read, origin, start):
    days = pd.bdate_range(start, periods=60)
    assert_dates(read(text_of((days - pd.Timestamp(origin)).days)), days)


@pytest.mark.parametrize(
    ("origin", "days"),
    [("1970-01-01", EVERY_DAY), ("1960-01-01", WORKDAYS), ("1904-01-01", WORKDAYS)],
)
def test_a_count_of_days_that_nothing_anchors_asks(read, origin, days):
    text = text_of((days - pd.Timestamp(origin)).days)
    assert origin in offers(read, text, "date_origin")
    assert_dates(read(text, date_origin=origin), days)


def test_a_workbook_says_that_it_counts_from_1904(read):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["date", "close"])
    for count in (EVERY_DAY - pd.Timestamp("1904-01-01")).days:
        book.active.append([count, 10.5])
    assert_dates(read(saved(book)), EVERY_DAY)


@pytest.mark.parametrize("start", ["1998-11-02", "2005-01-03", "2020-01-02", "2024-03-12"])
@pytest.mark.parametrize("spelling", ["%y%m%d", "%d%m%y"])
@pytest.mark.parametrize("form", [str, int])
def test_six_digits_with_a_short_year(read, start, spelling, form):
    days = pd.bdate_range(start, periods=300)
    assert_dates(read(text_of(map(form, days.strftime(spelling)))), days)


def test_first_days_of_months_in_six_digits_are_not_januaries(read):
    months = pd.date_range("2019-01-01", periods=30, freq="MS")
    text = text_of(months.strftime("%y%m%d"))
    assert "year_first" in offers(read, text, "date_order")
    assert_dates(read(text, date_order="year_first"), months)


@pytest.mark.parametrize("params", [{}, {"date_order": "month_first"}])
def test_one_mistyped_date_does_not_turn_the_others_round(read, params):
    months = pd.date_range("2019-01-01", periods=24, freq="MS")
    text = text_of(months.strftime("%m/%d/%Y")).replace("01/01/2020", "13/01/2020")
    with pytest.raises(OpenQuestion, match="line 14: '13/01/2020'"):
        read(text, **params)
    assert_dates(read(text, unreadable="drop", **params), months.delete(12))


@pytest.mark.parametrize("order", ["month_first", "year_first"])
def test_a_date_order_that_the_file_contradicts_stops(read, order):
    text = text_of(WORKDAYS.strftime("%d/%m/%Y"))
    assert offers(read, text, "date_order", date_order=order) == ["day_first"]


def test_a_decimal_mark_that_the_file_contradicts_stops(read):
    assert offers(read, text_of(WORKDAYS.date), "decimal", decimal="comma") == ["point"]


def test_a_covariate_takes_only_the_setting_that_it_needs(save):
    path = save("date,x\n01/02/2024,1.5\n01/03/2024,2.5\n")
    settings = CleanSettings(date_order="month_first", decimal="comma")
    table, _ = read_covariate(path, settings, [])
    assert table.astype(str).to_numpy().tolist() == [["2024-01-02", "1.5"], ["2024-01-03", "2.5"]]


@pytest.mark.parametrize(
    ("days", "zone", "hour", "answer"),
    [
        (SUNDAY_WEEK, "Asia/Riyadh", 15, "UTC"),
        (SUNDAY_WEEK, "Asia/Riyadh", 0, "Asia/Riyadh"),
        (WORKDAYS, "Australia/Sydney", 0, "Australia/Sydney"),
    ],
)
def test_weekend_stamps_that_fit_two_markets_ask_for_the_zone(read, days, zone, hour, answer):
    utc = (days + pd.Timedelta(hours=hour)).tz_localize(zone).tz_convert("UTC")
    text = text_of(utc.strftime("%Y-%m-%dT%H:%M:%SZ"))
    assert answer in offers(read, text, "time_zone")
    assert_dates(read(text, time_zone=answer), days)
    assert_dates(read(text, time_zone=zone), days)


def test_unix_times_may_change_their_unit(read):
    micro = EVERY_DAY.as_unit("us").asi8
    assert_dates(read(text_of([*micro[:31] // 1000, *micro[31:]])), EVERY_DAY)


def test_milliseconds_near_1970_are_not_taken_for_seconds(read):
    days = pd.bdate_range("1969-06-02", periods=1500)
    assert_dates(read(text_of(days.as_unit("ms").asi8)), days)


@pytest.mark.parametrize("heading", ["close", "ZN"])
def test_prices_in_fractions_are_refused_by_name(read, heading):
    text = f"date,{heading}\n" + "".join(f"{day},100-04\n" for day in WORKDAYS.date)
    with pytest.raises(StudyError, match=r"'100-04'.*as decimals") as refusal:
        read(text)
    assert "drop" not in str(refusal.value)


def test_a_ticker_that_is_also_a_word_for_price_asks(read):
    text = "date,AAPL,SON,MSFT\n2024-01-02,1,2,3\n"
    answer = offers(read, text, "price_column")[0]
    assert read(text, price_column=answer).prices["series"].tolist() == ["AAPL", "MSFT", "SON"]


@pytest.mark.parametrize("typo", ["AAPL.", "APPL", "<b>AAPL</b>"])
def test_a_mistyped_ticker_asks(read, typo):
    text = "date,ticker,close\n" + "".join(f"{d},AAPL,5\n{d},MSFT,6\n" for d in WORKDAYS.date)
    text = text.replace("2020-01-15,AAPL", f"2020-01-15,{typo}")
    merged, apart = offers(read, text, "rename_series")
    assert read(text, rename_series=merged).prices["series"].value_counts().tolist() == [60, 60]
    assert read(text, rename_series=apart).record["series"] == 3


def test_a_short_series_beside_a_similar_ticker_is_no_typing_error(read):
    text = "date,ticker,close\n" + "".join(f"{day},GOOGL,5\n" for day in WORKDAYS.date)
    assert read(text + "2020-01-15,GOOG,6\n").record["series"] == 2


def test_other_tickers_in_a_covariate_file_reach_every_series(save):
    path = save("date,ticker,value\n2024-01-02,SPY,1\n2024-01-02,VIX,2\n2024-01-03,VIX,3\n")
    table, _ = read_covariate(path, CleanSettings(), ["QQQ", "SPY"])
    assert table.to_csv(index=False).splitlines() == [
        "series,date,value,VIX value",
        "QQQ,2024-01-02,,2.0",
        "QQQ,2024-01-03,,3.0",
        "SPY,2024-01-02,1.0,2.0",
        "SPY,2024-01-03,,3.0",
    ]


def test_a_far_stray_cell_is_named_before_the_sheet_is_loaded(read):
    book = openpyxl.Workbook()
    book.active.append(["2024-01-02", 5])
    book.active["CQ1048576"] = "x"
    with pytest.raises(StudyError, match="cell CQ1048576"):
        read(saved(book))


def without_cell(table, rows, column):
    lines = [line.split(",") for line in table.to_csv().splitlines()]
    for row in rows:
        del lines[row + 1][1 + list(table).index(column)]
    return "".join(",".join(line) + "\n" for line in lines)


@pytest.mark.parametrize("rows", [[0], [30], [59], range(20, 40)])
@pytest.mark.parametrize("lost", ["open", "high", "close"])
@pytest.mark.parametrize("columns", [4, 5])
def test_a_row_that_may_have_lost_a_middle_cell_asks(read, rows, lost, columns):
    table = bars().iloc[:, :columns]
    text = without_cell(table, rows, lost)
    with pytest.raises(OpenQuestion, match=rf"line {rows[0] + 2} \({WORKDAYS.date[rows[0]]}\)"):
        read(text)
    kept = read(text, unreadable="drop").prices["close"]
    assert kept.tolist() == table["close"].drop(table.index[list(rows)]).tolist()


@pytest.mark.parametrize("rows", [[30], range(45)])
def test_a_row_that_plainly_lacks_its_last_cell_is_read(read, rows):
    prices = read(without_cell(bars(), rows, "volume")).prices
    assert prices["close"].tolist() == bars()["close"].tolist()
    assert np.flatnonzero(prices["volume"].isna()).tolist() == list(rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "order", ["open high low close", "close low high open", "open close high low"]
)
def test_bars_without_a_header_are_told_apart_by_their_values(read, order, seed):
    table = bars(seed=seed)
    prices = read(table[[*order.split(), "volume"]][::-1].to_csv(header=False)).prices
    assert prices[list(table)].to_numpy().tolist() == table.to_numpy().tolist()


def test_a_second_close_without_a_header_asks(read):
    table = bars()
    table.insert(4, "adjusted", table["close"] * 0.9)
    text = table.to_csv(header=False)
    assert offers(read, text, "price_column")[:2] == ["column 5", "column 6"]
    assert read(text, price_column="column 5").prices["open"].tolist() == table["open"].tolist()


def test_four_series_that_never_cross_are_no_bar(read):
    table = pd.DataFrame({step: bars(seed=step)["close"] + 50 * step for step in range(4)})
    assert len(offers(read, table.to_csv(header=False), "price_column")) == 5


def test_the_open_is_not_offered_as_the_price(read):
    text = bars().rename(columns={"close": "mine"}).head(5).to_csv()
    assert offers(read, text, "price_column") == ["mine"]


def test_a_lone_column_headed_vol_is_the_series(read):
    assert read("date,vol\n2024-01-02,0.2\n").prices["close"].tolist() == [0.2]


def test_a_column_named_as_the_price_is_not_taken_for_an_index(read):
    text = "id,date,close\n7,2024-01-02,5\n8,2024-01-03,6\n"
    assert read(text, price_column="id").prices["close"].tolist() == [7, 8]


def test_months_with_a_yearly_table_below(read):
    months = pd.date_range("1990-01-01", periods=36, freq="MS")
    text = "Made from the 199212 files.\n\n,A,B\n" + "".join(f"{m:%Y%m}, 1.5, 2\n" for m in months)
    text += "\n Yearly\n,A,B\n 1990, 18, 24\n 1991, 18, 24\n 1992, 18, 24\n\nCopyright 1993\n"
    assert_dates(read(text, price_column="A"), months)


def test_rows_of_facts_between_the_names_and_the_data(read):
    text = ";FX.D;FX.D_FLAGS\nDecimals;4;\nSource;A bank;\n"
    cleaned = read(text + "".join(f"{day};1,25;\n" for day in WORKDAYS.date))
    assert_dates(cleaned, WORKDAYS)
    assert cleaned.record["files"][0]["price_column"] == "FX.D"


def by_date(table):
    return {str(day.date()): row for day, row in table.astype(str).to_dict("index").items()}


def initials(table):
    short = table.rename(columns=lambda name: name[0])
    return short.assign(t=table.index.as_unit("ms").asi8)


JSON = {
    "records": lambda t: t.reset_index().to_json(orient="records", date_format="iso"),
    "lines": lambda t: t.reset_index().to_json(orient="records", lines=True, date_format="iso"),
    "columns": lambda t: t.to_json(date_format="iso"),
    "numbered columns": lambda t: t.reset_index().to_json(date_format="iso"),
    "split": lambda t: t.to_json(orient="split", date_format="iso"),
    "table": lambda t: t.to_json(orient="table"),
    "arrays": lambda t: t.reset_index().to_json(orient="values", date_format="iso"),
    "by date": lambda t: json.dumps({"About": {"Zone": "UTC"}, "Daily": by_date(t)}, indent=2),
    "nested": lambda t: json.dumps([{"day": day, "quote": bar} for day, bar in by_date(t).items()]),
    "initials": lambda t: json.dumps({"count": 60, "results": initials(t).to_dict("records")}),
    "lists": lambda t: json.dumps({"s": "ok", **initials(t).to_dict("list")}),
}


@pytest.mark.parametrize("layout", JSON)
def test_json(read, layout):
    prices = read(JSON[layout](bars())).prices.drop(columns="series").set_index("date")
    pd.testing.assert_frame_equal(
        prices, bars(), check_like=True, check_freq=False, check_index_type=False
    )


def test_json_with_several_tables_asks_which(read):
    text = json.dumps({"prices": [[1704153600000, 5.5]], "volumes": [[1704153600000, 900]]})
    assert offers(read, text, "sheet") == ["prices", "volumes"]
    assert read(text, sheet="prices").prices["close"].tolist() == [5.5]
