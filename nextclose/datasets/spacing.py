"""How a series' rows follow one another, and so when its next rows are expected."""

from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.moments import DAY, WEEK, has_times, in_seconds
from nextclose.core.settings import Settings

DAYS_IN_MONTH = 365.25 / 12
MONDAY = 4 * DAY  # The first Monday of 1970, from which weeks are counted.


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

    @classmethod
    def of(cls, dates: Any) -> "Spacing":
        seconds = in_seconds(dates)
        counts = np.bincount((seconds - MONDAY) % WEEK // DAY, minlength=7)
        usual = "".join("1" if count > counts.max() / 4 else "0" for count in counts)
        if (bar := bar_seconds(dates)) == DAY:
            return cls(days=int(np.median(np.diff(seconds // DAY))), weekdays=usual)
        if np.ptp(seconds) >= WEEK:
            starts = _usual((seconds - MONDAY) % WEEK)
        else:
            # Less than a week cannot show each weekday's hours, so all get the same.
            days = np.arange(7 if counts[5:].any() else 5)
            starts = np.add.outer(days * DAY, _usual(seconds % DAY)).ravel()
        runs = np.split(starts, np.flatnonzero(np.diff(starts) != bar) + 1)
        sessions = [[int(run[0]), int(run[-1])] for run in runs]
        return cls(days=0, weekdays=usual, bar=bar, sessions=sessions)

    def after(self, dates: Any, steps: int) -> pd.DatetimeIndex:
        """The date expected `steps` observations after each of `dates`."""
        index = pd.DatetimeIndex(dates)
        if self.sessions:
            starts = np.concatenate([np.arange(a, b + 1, self.bar) for a, b in self.sessions])
            week, time = np.divmod(in_seconds(index) - MONDAY, WEEK)
            later, bar = np.divmod(starts.searchsorted(time, "right") - 1 + steps, len(starts))
            seconds = MONDAY + (week + later) * WEEK + starts[bar]
            return pd.DatetimeIndex(seconds.astype("datetime64[s]")).as_unit("us")
        if self.days <= 4:
            days = index.to_numpy().astype("datetime64[D]")
            return pd.DatetimeIndex(np.busday_offset(days, steps, "backward", self.weekdays))
        if self.days < 28:
            return index + pd.Timedelta(days=steps * self.days)
        return index + pd.DateOffset(months=steps * round(self.days / DAYS_IN_MONTH))


def _usual(times: np.ndarray) -> np.ndarray:
    """The distinct `times` that are over a quarter as frequent as the commonest."""
    distinct, counts = np.unique(times, return_counts=True)
    return distinct[counts > counts.max() / 4]
