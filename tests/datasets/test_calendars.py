import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moments
from nextclose.datasets.calendars import calendar_named
from nextclose.datasets.spacing import Spacing, check_calendar, next_dates
from nextclose.inputs.calendar import calendar_for, fields_ahead

NYSE_HOLIDAYS = pd.to_datetime(
    [
        *["2023-01-02", "2023-01-16", "2023-02-20", "2023-04-07", "2023-05-29", "2023-06-19"],
        *["2023-07-04", "2023-09-04", "2023-11-23", "2023-12-25", "2024-01-01", "2024-01-15"],
        "2024-02-19",
    ]
)
# It ends on the eve of Good Friday.
TRADING = pd.bdate_range("2023-01-01", "2024-03-28").difference(NYSE_HOLIDAYS)
EVERY_DAY = pd.date_range("2022-01-01", "2023-12-24")


def following(dates, calendar=None, horizon=2):
    return write_moments(next_dates(pd.DatetimeIndex(dates).to_numpy(), horizon, calendar))


def share(name, day, hindsight=False):
    return calendar_named(name).share_on_holiday(np.array([day], "datetime64[D]"), hindsight)[0]


def holiday_fields(origin, calendar, spacing):
    names, values = fields_ahead(pd.to_datetime([origin]), 1, ["holidays"], spacing, calendar)
    return {name: value for name, value in zip(names, values[0, 0], strict=True) if value}


def test_a_market_skips_its_holidays_only_if_the_calendar_is_named():
    assert following(TRADING, "NYSE") == ["2024-04-01", "2024-04-02"]
    assert following(TRADING) == ["2024-03-29", "2024-04-01"]


def test_a_series_that_is_observed_on_holidays_keeps_them():
    assert following(EVERY_DAY, "DE") == ["2023-12-25", "2023-12-26"]
    assert following(pd.bdate_range("2022-01-01", "2023-12-22"), "DE")[0] == "2023-12-25"


def test_intraday_bars_skip_a_holiday():
    bars = [day + pd.Timedelta(hours=hour) for day in TRADING for hour in range(10, 17)]
    assert following(bars[:-1], "NYSE") == ["2024-03-28 16:00", "2024-04-01 10:00"]


@pytest.mark.parametrize("rule", ["ME", "MS", "BME", "BMS", "QE", "BQE", "YE", "W-FRI", "2W-MON"])
def test_slow_series_keep_their_day(rule):
    dates = pd.date_range("2001-01-01", periods=50, freq=rule)
    for known in range(26, 38):
        assert following(dates[:known], horizon=12) == write_moments(dates[known : known + 12])


def test_the_last_trading_day_of_a_period_moves_for_a_holiday():
    days = TRADING.to_series()
    months, weeks = (days.groupby(TRADING.to_period(period)).max() for period in "MW")
    assert following(months[:-1], "NYSE") == ["2024-03-28", "2024-04-30"]
    assert following(weeks[:-1], "NYSE") == ["2024-03-28", "2024-04-05"]
    assert following(weeks) == ["2024-04-05", "2024-04-12"]


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("NYSE", "2001-09-11"),
        ("NYSE", "2012-10-29"),
        ("NYSE", "2018-12-05"),
        ("XNAS", "2025-01-09"),
        ("XLON", "2022-09-19"),
        ("GB", "2022-09-19"),
    ],
)
def test_an_unforeseen_closure_is_known_only_in_hindsight(name, day):
    assert (share(name, day), share(name, day, hindsight=True)) == (0, 1)


def test_an_unforeseen_closure_reaches_the_fields_once_it_has_come():
    market = Spacing.of(TRADING, "NYSE")
    assert write_moments(market.after(pd.to_datetime(["2012-10-26"]), 1)) == ["2012-10-29"]
    assert holiday_fields("2018-12-04", "NYSE", market) == {}
    assert holiday_fields("2018-12-06", "NYSE", market) == {"next_holiday_-2": 1}


def test_a_holiday_counts_from_its_first_year():
    assert (share("NYSE", "2020-06-19"), share("NYSE", "2023-06-19")) == (0, 1)


def test_planned_one_off_days_are_known_ahead():
    assert share("CN", "2023-10-05") == 1  # It was swapped for a Saturday.
    assert share("DE", "2017-10-31") == 1  # Some regions keep it every year.


def test_regional_holidays_are_a_share_of_the_country():
    assert 0 < share("DE", "2023-01-06") < 0.5
    assert (share("de-by", "2023-01-06"), share("DE-HH", "2023-01-06")) == (1, 0)


def test_fields_mark_the_days_around_the_target():
    daily = Spacing.of(EVERY_DAY, "DE")
    assert holiday_fields("2023-10-01", "DE", daily) == {"next_holiday_+1": 1}
    assert holiday_fields("2023-10-02", "DE", daily)["next_is_holiday"] == 1
    weekly = holiday_fields("2023-10-01", "DE", Spacing.of(EVERY_DAY[1::7]))
    assert weekly == {"next_holidays_before": pytest.approx(1 / 7)}


@pytest.mark.parametrize(
    ("name", "dates", "message"),
    [
        ("NYSEE", TRADING, "not a known calendar.*Did you mean NYSE"),
        ("DE-XX", TRADING, "no such region. Use one of BB"),
        ("XLON", TRADING, "A has rows on 4 of its 8 holidays"),
        ("DE", TRADING, "A has rows on"),
        ("NYSE", EVERY_DAY, "A has rows on 18 of its 18 holidays"),
    ],
)
def test_a_wrong_calendar_is_refused(name, dates, message):
    with pytest.raises(StudyError, match=message):
        check_calendar(name, pd.DataFrame({"series": "A", "date": dates}))


def test_missing_rows_do_not_make_a_calendar_wrong():
    for name, dates, closed_on in [("nyse", TRADING, "XNYS"), ("DE", EVERY_DAY, None)]:
        gappy = dates[np.random.default_rng(0).random(len(dates)) > 0.2]
        check_calendar(name, pd.DataFrame({"series": "A", "date": gappy}))
        assert Spacing.of(gappy, name).closed_on == closed_on


def test_holidays_need_a_calendar_that_covers_the_data():
    with pytest.raises(StudyError, match=r"inputs\.x\.calendar has holidays, but data\.calendar"):
        calendar_for("x", ["holidays"], None, TRADING[0])
    with pytest.raises(StudyError, match=r"Set clean\.start"):
        calendar_for("x", ["holidays"], "DE", pd.Timestamp("1950-01-01"))


def test_the_library_is_not_imported_without_a_calendar():
    code = (
        "import sys, numpy, nextclose.inputs.recipes, nextclose.datasets.spacing as s;"
        "s.next_dates(numpy.arange(99).astype('datetime64[D]'), 1);"
        "sys.exit('holidays' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
