"""Dates and numbers, and the questions that ambiguous ones raise."""

import math

import pandas as pd
import pyarrow as pa
import pytest

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.dates import parse_dates
from nextclose.datasets.formats.numbers import parse_numbers, spell
from nextclose.datasets.settings import CleanSettings, OpenQuestion


def dates(texts, order=None, **params):
    settings = CleanSettings(date_order=order, **params)
    return parse_dates(pa.array(list(texts)), "f.csv", settings).days.astype(str).tolist()


@pytest.mark.parametrize(
    "text",
    [
        *["2024/3/15", "2024. 3. 15.", "2024年3月15日", "20240315", "20240315 160000", "3/15/2024"],
        *["15.03.2024 16.00.00", "15-Mar-24", "Mar 15, 2024", "Friday, March 15th, 2024", "45366"],
        *["15. März 2024", "15 de marzo de 2024", "15 марта 2024 г.", "15MAR2024", "1710509400"],
        *[
            "1710509400000",
            "2024-03-15T23:30:00-05:00",
            "2024-03-15 00:00:00+09:00",
            "202403151600",
        ],
    ],
)
def test_spellings_of_a_date(text):
    assert dates([text]) == ["2024-03-15"]


@pytest.mark.parametrize(
    "text", ["2024-04", "04/2024", "Apr 2024", "Apr-24", "2024M04", "2024Q2", "202404"]
)
def test_a_period_stands_for_its_first_day(text):
    assert dates([text]) == ["2024-04-01"]


@pytest.mark.parametrize("text", ["2024-02-30", "114/04/01", "31/31/2024", "as of 2024-01-02", ""])
def test_what_is_no_date(text):
    assert dates(["2024-01-02", "2024-01-03", text])[2] == "NaT"


def test_one_date_settles_the_order_for_all():
    assert dates(["01/02/2024", "13/02/2024"])[0] == "2024-02-01"
    assert dates(["01/02/2024", "02/13/2024"])[0] == "2024-01-02"


def test_asks_when_no_date_settles_it():
    texts = [f"03/{day:02}/2024" for day in range(1, 13)]
    with pytest.raises(OpenQuestion, match=r"(?s)'03/01/2024'.*clean\.date_order"):
        dates(texts)
    assert dates(texts, "day_first")[0] == "2024-01-03"
    assert dates(texts, "month_first")[0] == "2024-03-01"


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_steady_monthly_series_settles_it(spelling):
    months = pd.date_range("2020-01-01", periods=30, freq="MS")
    assert dates(months.strftime(spelling)) == months.astype(str).tolist()


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%b-%y"])
@pytest.mark.parametrize("span", [("1950-01-03", "2026-06-30"), ("2010-01-04", "2012-06-30")])
def test_two_digit_years(spelling, span):
    days = pd.date_range(*span, freq="5D")
    assert dates(days.strftime(spelling)) == days.astype(str).tolist()


@pytest.mark.parametrize(
    ("zone", "hour"),
    [("Asia/Tokyo", 0), ("Europe/London", 0), ("Australia/Sydney", 10), ("America/New_York", 16),
     ("America/New_York", 20), ("Asia/Kolkata", 9)],
)  # fmt: skip
def test_utc_stamps_keep_the_exchanges_date(zone, hour):
    days = pd.bdate_range("2024-03-01", periods=60)
    utc = (days + pd.Timedelta(hours=hour)).tz_localize(zone).tz_convert("UTC")
    assert dates(utc.strftime("%Y-%m-%dT%H:%M:%SZ")) == days.astype(str).tolist()
    assert dates(str(int(stamp.timestamp())) for stamp in utc) == days.astype(str).tolist()


def test_seven_day_trading_stays_in_utc():
    days = pd.date_range("2024-03-01", periods=30)
    assert dates(days.strftime("%Y-%m-%dT23:59:59.999Z")) == days.astype(str).tolist()


def test_dates_half_converted_by_a_spreadsheet_are_refused():
    with pytest.raises(StudyError, match="swapped day and month"):
        dates(["2024-10-01", "2024-11-01", "2024-12-01", "01/13/2024", "01/14/2024", "01/15/2024"])


@pytest.mark.parametrize("rows", [("114/04/01", "114/04/02"), ("28/04/2567", "29/04/2567")])
def test_other_calendars_are_refused(read, rows):
    with pytest.raises(StudyError, match="Western"):
        read("date,close\n" + "".join(f"{day},10\n" for day in rows))


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("$1,234.50", "point", 1234.5), ("1,32,23,177", "point", 13223177),
        ("1'234.5 CHF", "point", 1234.5), ("(3.5)", "point", -3.5), ("-$2", "point", -2),
        ("1.43B", "point", 1.43e9), ("2.2E+12", "point", 2.2e12), ('="12.5"', "point", 12.5),
        ("R$ 1.234,5", "comma", 1234.5), ("1\u202f234,5 €", "comma", 1234.5),
        ("127,21M", "comma", 127.21e6), ("−0,5", "comma", -0.5), ("1,5万", "comma", 15000),
    ],
)  # fmt: skip
def test_spellings_of_a_number(text, decimal, value):
    values, unreadable = parse_numbers(pa.array([text]), decimal)
    assert (values[0], unreadable[0]) == (value, False)


@pytest.mark.parametrize(
    ("text", "bad"),
    [(text, False) for text in ("", ".", "null", "#N/A", "-")]
    + [(text, True) for text in ("12,5", "1.2.3", "about 5", "#DIV/0!", "1 2", "--5")],
)
def test_missing_and_unreadable_are_told_apart(text, bad):
    values, unreadable = parse_numbers(pa.array(["1.5", text]), "point")
    assert math.isnan(values[1])
    assert unreadable.tolist() == [False, bad]


def test_the_decimal_mark_is_decided_for_the_whole_file(read):
    text = "date;close;volume\n2024-01-02;1.234;{}\n2024-01-03;1.240;7\n"
    assert read(text.format("1.000.000")).prices["close"][0] == 1234
    assert read(text.format("0.5")).prices["close"][0] == 1.234
    with pytest.raises(OpenQuestion, match=r"(?s)'1\.234' may be.*clean\.decimal"):
        read(text.format("5"))
    assert read(text.format("5"), decimal="comma").prices["close"][0] == 1234


def test_a_year_and_month_saved_as_a_number_keeps_its_october():
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    numbers = months.strftime("%Y.%m").astype(float)
    for spelling in (str, spell):
        assert dates(map(spelling, numbers)) == months.astype(str).tolist()
    assert dates(f"{day.year}.{day.month}" for day in months) == months.astype(str).tolist()


def test_months_in_digits_need_no_heading(read):
    prices = read(",Index level\n202312,10.5\n202401,11.5\n").prices
    assert prices["date"].astype(str).tolist() == ["2023-12-01", "2024-01-01"]


def test_dates_that_mostly_fail_are_refused_and_never_dropped(read):
    days = pd.date_range("2020-01-02", periods=100, freq="W").strftime("%G-%V")
    with pytest.raises(StudyError, match="Write all dates in one way"):
        read("date,close\n" + "".join(f"{day},10.5\n" for day in days), unreadable="drop")
