"""How a series' rows follow one another, and so when its next rows are expected."""

from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import DAY, WEEK, has_times, in_seconds
from nextclose.core.settings import Settings
from nextclose.datasets.calendars import Calendar, calendar_named

DAYS_IN_MONTH = 365.25 / 12
MONDAY = 4 * DAY  # The first Monday of 1970, from which weeks are counted.
# A series fits a calendar if it has rows on few of its holidays or, for a country, on most of them.
# Both are relative to its share of other days, and it takes ENOUGH_HOLIDAYS to judge.
FEW, MOST, ENOUGH_HOLIDAYS = 0.15, 0.75, 6
SPARE_WEEKS = 26  # Longer than any closure.


def bar_seconds(dates: Any) -> int:
    """The length of a bar: the commonest step between intraday `dates`, and otherwise a day.

    `dates` may be those of several series, one after another.
    """
    steps = np.diff(in_seconds(dates))
    steps = steps[(steps > 0) & (steps < DAY)]
    if not len(steps) or not has_times(dates):
        return DAY
    lengths, counts = np.unique(steps, return_counts=True)
    return int(lengths[counts.argmax()])


class Spacing(Settings):
    """How a series' dates follow one another."""

    days: int  # the usual gap; 0 for intraday bars
    weekdays: str  # those it is observed on, Monday first: "1111100"
    # Intraday bars only: their length in seconds, and the first and last bar of each unbroken
    # session of a usual week, in seconds since Monday began.
    bar: int = DAY
    sessions: list[list[int]] = []  # noqa: RUF012 (pydantic copies defaults)
    closed_on: str | None = None  # the calendar on whose holidays it has no rows

    @classmethod
    def of(cls, dates: Any, calendar: str | None = None) -> "Spacing":
        """The spacing of `dates`, which show whether the series skips the `calendar`'s holidays."""
        spacing = cls._without_holidays(dates)
        if calendar is None or not spacing.is_daily_or_faster:
            return spacing
        named = calendar_named(calendar)
        holidays, observed, usual_share = spacing.rows_on_holidays(dates, named)
        closed = observed < holidays * usual_share / 2 if holidays else named.is_exchange
        return spacing.model_copy(update={"closed_on": named.name}) if closed else spacing

    @classmethod
    def _without_holidays(cls, dates: Any) -> "Spacing":
        seconds = in_seconds(dates)
        counts = np.bincount((seconds - MONDAY) % WEEK // DAY, minlength=7)
        usual = "".join("1" if count > counts.max() / 4 else "0" for count in counts)
        if (bar := bar_seconds(dates)) == DAY:
            gaps = np.diff(seconds // DAY)
            return cls(days=int(np.median(gaps)) if len(gaps) else 1, weekdays=usual)
        if np.ptp(seconds) >= WEEK:
            starts = _usual((seconds - MONDAY) % WEEK)
        else:
            # Less than a week cannot show each weekday's hours, so all get the same.
            days = np.arange(7 if counts[5:].any() else 5)
            starts = np.add.outer(days * DAY, _usual(seconds % DAY)).ravel()
        runs = np.split(starts, np.flatnonzero(np.diff(starts) != bar) + 1)
        sessions = [[int(run[0]), int(run[-1])] for run in runs]
        return cls(days=0, weekdays=usual, bar=bar, sessions=sessions)

    @property
    def is_daily_or_faster(self) -> bool:
        return self.days <= 4

    def after(self, dates: Any, steps: int) -> pd.DatetimeIndex:
        """The date expected `steps` observations after each of `dates`."""
        index = pd.DatetimeIndex(dates)
        if self.days >= 28:
            return index + pd.DateOffset(months=steps * round(self.days / DAYS_IN_MONTH))
        if not self.is_daily_or_faster:
            return index + pd.Timedelta(days=steps * self.days)
        if self.sessions:
            starts = np.concatenate([np.arange(a, b + 1, self.bar) for a, b in self.sessions])
        else:
            starts = np.flatnonzero(np.array(list(self.weekdays)) == "1") * DAY
        seconds = in_seconds(index)
        first, last = (np.array([seconds.min(), seconds.max()]) - MONDAY) // WEEK
        weeks = np.arange(first, last + 2 * steps // len(starts) + SPARE_WEEKS)
        expected = np.add.outer(MONDAY + weeks * WEEK, starts).ravel().astype("datetime64[s]")
        if self.closed_on:
            expected = expected[~calendar_named(self.closed_on).is_holiday(as_days(expected))]
        later = in_seconds(expected).searchsorted(seconds, "right") - 1 + steps
        return pd.DatetimeIndex(expected[later]).as_unit("us")

    def rows_on_holidays(self, dates: Any, calendar: Calendar) -> tuple[int, int, float]:
        """How many holidays fall on the series' weekdays and how many of those have rows, and the
        share of its other weekdays that have rows."""
        observed = as_days(dates)
        days = np.arange(observed.min(), observed.max() + 1)
        days = days[np.is_busday(days, self.weekdays)]
        is_holiday, has_row = calendar.is_holiday(days), np.isin(days, observed)
        usual_share = has_row[~is_holiday].sum() / max((~is_holiday).sum(), 1)
        return int(is_holiday.sum()), int(has_row[is_holiday].sum()), float(usual_share)


def as_days(moments: Any) -> np.ndarray:
    return np.asarray(moments, "datetime64[s]").astype("datetime64[D]")


def check_calendar(calendar: str | None, rows: pd.DataFrame) -> None:
    """Stop if `calendar` is unknown, or plainly not that of one of the series in `rows`."""
    if calendar is None:
        return
    named = calendar_named(calendar)
    for series, dates in rows.groupby("series")["date"]:
        if len(dates) < ENOUGH_HOLIDAYS or not (spacing := Spacing.of(dates)).is_daily_or_faster:
            continue
        holidays, observed, usual_share = spacing.rows_on_holidays(dates, named)
        usual = holidays * usual_share
        fits = observed <= FEW * usual or (observed >= MOST * usual and not named.is_exchange)
        if usual >= ENOUGH_HOLIDAYS and not fits:
            raise StudyError(
                f"data.calendar is {calendar!r}, but {series} has rows on {observed} of its "
                f"{holidays} holidays. Name the exchange that it trades on, a country if it is "
                "observed on holidays too, or no calendar."
            )


def next_dates(dates: Any, horizon: int, calendar: str | None = None) -> np.ndarray:
    """When the `horizon` rows after the last of a series' `dates` are expected."""
    spacing, steps = Spacing.of(dates, calendar), np.arange(1, horizon + 1)
    if spacing.is_daily_or_faster or (spacing.days < 28 and spacing.days % 7):
        last = np.asarray(dates)[-1:]
        return np.concatenate([spacing.after(last, int(step)).to_numpy() for step in steps])

    # Weekly and monthly rows fall on a set day of their period, which some series move to the
    # working day before or after. The rule that gives most of the past dates gives the next ones.
    days = as_days(dates)
    if spacing.days < 28:
        weekday = np.bincount(days.astype(int) % 7).argmax()
        weeks = (days.astype(int) - weekday + 3) // 7
        weeks = np.append(weeks, weeks[-1] + steps * (spacing.days // 7))
        rules = [(weeks * 7 + weekday).astype("datetime64[D]")]
    else:
        months = days.astype("datetime64[M]")
        usual_day = np.bincount((days - as_days(months)).astype(int)).argmax()
        months = np.append(months, months[-1] + steps * round(spacing.days / DAYS_IN_MONTH))
        starts, ends = as_days(months), as_days(months + 1) - 1
        rules = [ends, starts, np.minimum(starts + usual_day, ends)]
    span = np.arange(days[0] - 31, rules[0][-1] + 31)
    closed = span[calendar_named(calendar).is_holiday(span)] if calendar else span[:0]
    rules += [
        np.busday_offset(rule, 0, roll, holidays=closed)
        for rule in rules
        for roll in ("backward", "forward")
    ]
    best = max(rules, key=lambda rule: np.sum(rule[: len(days)] == days))
    return best[len(days) :].astype("datetime64[us]")


def _usual(times: np.ndarray) -> np.ndarray:
    """The distinct `times` that are over a quarter as frequent as the commonest."""
    distinct, counts = np.unique(times, return_counts=True)
    return distinct[counts > counts.max() / 4]
