"""Which column is the price, and files with many series."""

import pandas as pd
import pytest

from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.settings import CleanSettings, OpenQuestion

ADJUSTED = "Date,Open,High,Low,Close,Adj Close,Volume\n2024-01-02,98,104,96,100,50,10\n"


def first_row(cleaned):
    return cleaned.prices.drop(columns=["series", "date"]).iloc[0].to_dict()


def test_the_bar_is_put_on_the_basis_of_the_adjusted_close(read):
    cleaned = read(ADJUSTED)
    assert first_row(cleaned) == {"close": 50, "open": 49, "high": 52, "low": 48, "volume": 20}
    assert cleaned.record["basis"] == "adjusted"


def test_the_raw_close_can_be_chosen(read):
    cleaned = read(ADJUSTED, price_column="close")
    assert first_row(cleaned) == {"close": 100, "open": 98, "high": 104, "low": 96, "volume": 10}
    assert cleaned.record["basis"] == "unknown"


def test_the_files_own_adjusted_volume_is_preferred(read):
    text = "date,close,volume,adjClose,adjVolume,mine\n2024-01-02,100,10,45,20,7\n"
    assert first_row(read(text)) == {"close": 45, "volume": 20, "mine": 7}


@pytest.mark.parametrize(
    ("text", "params"),
    [
        ("Date,Wind,Solar\n2024-01-02,1,2\n", {}),
        ("Date,Close (USD),Close (EUR)\n2024-01-02,1,2\n", {}),
        ("TIME_PERIOD,OBS_VALUE,DECIMALS\n2024-01-02,1,2\n", {}),
        ("DATE,AAA,BBB,VOLUME\n2024-01-02,1,2,3\n", {}),
        ("DATE,PRICE_CHANGE,CLOSE_BID,CLOSE_ASK\n2024-01-02,1,2,3\n", {}),
        ("Date,Open,Close\n2024-01-02,1,\n", {}),
        ("Date,Close\n2024-01-02,1\n", {"price_column": "Price"}),
    ],
)
def test_lists_the_columns_and_names_the_key(read, text, params):
    with pytest.raises(OpenQuestion, match=r"clean\.price_column") as question:
        read(text, **params)
    assert repr(text.splitlines()[0].split(",")[-1]) in str(question.value)


def test_a_single_series_is_never_named_after_its_file(read, save):
    own = "Price,Close\nTicker,XYZ\nDate,\n2024-01-02,5\n"
    assert read(own, ticker="Mine").prices["series"][0] == "Mine"
    assert read(own).prices["series"][0] == "XYZ"
    assert read(save("date,close\n2024-01-02,5\n", "XYZ.csv")).prices["series"][0] == "series"


@pytest.fixture
def two(prices):
    table = prices(rows=30, series=("COIN", "NA"))[["series", "date", "close", "volume"]]
    return table.drop(index=range(20)).reset_index(drop=True)


def save_folder(table, path):
    path.mkdir()
    (path / "README.txt").write_text("Not data")
    for name, rows in table.groupby("series"):
        rows.drop(columns="series").to_csv(path / f"{name}.csv", index=False)


def wide(table):
    return table.rename(columns=str.title).pivot(index="Date", columns="Series")


def flat(table):
    table = wide(table)
    return table.set_axis([f"{ticker}.{name}" for name, ticker in table], axis=1)


MANY = {
    "folder": save_folder,
    "long": lambda t, path: t.rename(columns={"series": "Symbol"}).sort_values("date").to_csv(path),
    "two header rows": lambda t, path: (
        wide(t).rename_axis(columns=["Price", "Ticker"]).to_csv(path)
    ),
    "tickers on top": lambda t, path: wide(t).swaplevel(axis=1).sort_index(axis=1).to_csv(path),
    "merged cells": lambda t, path: wide(t).to_excel(path, engine="openpyxl"),
    "Parquet": lambda t, path: wide(t).to_parquet(path),
    "joined names": lambda t, path: flat(t).to_csv(path),
}


@pytest.mark.parametrize("layout", MANY)
def test_many_series(read, two, tmp_path, layout):
    MANY[layout](two, tmp_path / "data.xlsx")
    cleaned = read(tmp_path / "data.xlsx")
    pd.testing.assert_frame_equal(cleaned.prices, two)
    assert {decision["kind"] for decision in cleaned.record["decisions"]} == {"short"}


def test_a_column_for_each_ticker(read, two):
    table = wide(two)["Close"].assign(SON=5.0, A=6.0, B=7.0, C=8.0, D=9.0, E=4.0, F=3.0)
    prices = read(table.to_csv()).prices
    assert sorted(set(prices["series"])) == sorted(table)
    assert prices.query("series == 'COIN'")["close"].tolist() == two["close"][:10].tolist()


def test_columns_can_be_listed_as_series(read):
    prices = read("Date,Wind,Solar,Coal\n2024-01-02,1,2,3\n", price_column=["Wind", "Coal"]).prices
    assert prices[["series", "close"]].to_numpy().tolist() == [["Coal", 3], ["Wind", 1]]


def test_numeric_tickers_stay_text_and_a_renamed_company_stays_one_series(read):
    text = "date,{},close\n2024-01-02,0700,5\n2024-01-03,0700,6\n{},0005,7\n2024-01-05,0005,8\n"
    assert set(read(text.format("code", "2024-01-03")).prices["series"]) == {"0700", "0005"}
    assert set(read(text.format("name", "2024-01-04")).prices["series"]) == {"series"}


def test_a_name_like_a_formula_stays_as_written(read):
    text = 'ticker,date,close\n=1+1,2024-01-02,5\n="0700",2024-01-02,6\n\'0005,2024-01-02,7\n'
    assert read(text).prices["series"].tolist() == ["0005", "0700", "=1+1"]


def test_a_covariate_keeps_its_numeric_columns_and_their_gaps(save):
    text = "Datum;CPI;Note;Flag\n16.01.2024;;b;True\n15.01.2024;-1,5;a;False\n15.01.2024;-1,5;a;\n"
    table, record = read_covariate(save(text), CleanSettings(date_column="Date"), ["AAA"])
    assert table.to_csv(index=False).split() == [
        "date,CPI,Flag",
        "2024-01-15,-1.5,0.0",
        "2024-01-16,,1.0",
    ]
    assert record["decisions"][0]["kind"] == "repeated"


@pytest.mark.parametrize(
    ("ours", "columns"),
    [(["AAA", "CCC"], ["series", "date", "pe", "BBB pe"]), (["CCC"], ["date", "BBB pe", "aaa pe"])],
)
def test_a_covariates_tickers_join_by_series_only_if_they_are_ours(save, ours, columns):
    path = save("ticker,date,pe\naaa,2024-01-02,5\nBBB,2024-01-02,6\n")
    table, _ = read_covariate(path, CleanSettings(), ours)
    assert list(table) == columns
    assert "series" not in table or table["series"].tolist() == ours


def test_a_covariate_with_two_values_on_a_date_asks(save):
    with pytest.raises(OpenQuestion, match="2024-01-02: 5, 6"):
        read_covariate(save("date,x\n2024-01-02,5\n2024-01-02,6\n"), CleanSettings(), [])


@pytest.mark.parametrize(
    "header",
    [
        "Price,Close,Close\nTicker,AAA,DT\nDate,,",
        ",AAA,DT\n,Last Price,Last Price\nDates,PX_LAST,PX_LAST",
    ],
)
def test_tickers_in_the_header_may_be_any_word_and_two_rows_up(read, header):
    prices = read(f"{header}\n2024-01-02,5,6\n").prices
    assert prices[["series", "close"]].to_numpy().tolist() == [["AAA", 5], ["DT", 6]]


def test_a_ticker_of_blanks_is_left_out_and_listed(read):
    cleaned = read(
        "Price,Adj Close,Close,Close,Volume,Volume\nTicker,GONE,AAA,GONE,AAA,GONE\nDate,,,,,\n"
        "2024-01-02,,5,,7,0\n"
    )
    assert cleaned.prices["series"].tolist() == ["AAA"]
    assert ("empty", "GONE") in [(d["kind"], d["series"]) for d in cleaned.record["decisions"]]


def test_an_unreadable_cell_is_named_by_its_ticker(read):
    with pytest.raises(OpenQuestion, match="'oops' under 'BBB close'"):
        read("Date,AAA,BBB\n2024-01-02,5,6\n2024-01-03,5,oops\n")


@pytest.mark.parametrize(
    "name", ["Adjusted Closing", "PX_LAST_ADJ", "Adj. NAV", "Clôture ajustée", "前复权收盘价"]
)
def test_any_name_of_a_price_may_be_marked_as_adjusted(read, name):
    assert first_row(read(f"date,close,{name}\n2024-01-02,100,50\n")) == {"close": 50}


@pytest.mark.parametrize("flag", ["True", "0", "yes"])
def test_a_flag_that_says_adjusted_is_no_price(read, flag):
    assert first_row(read(f"date,close,adjusted\n2024-01-02,100,{flag}\n")) == {"close": 100}
