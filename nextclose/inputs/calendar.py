"""Calendar fields of the dates to be forecast.

At the origin nobody has seen the next row's date, so it is worked out from the series' spacing on
training rows and from the holidays of `data.calendar` that were known in advance.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import DAY, in_seconds
from nextclose.datasets.calendars import Calendar, calendar_named
from nextclose.datasets.spacing import Spacing, as_days

CalendarField = Literal["weekday", "month", "time_of_year", "hour", "time_of_day", "holidays"]

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# The days whose holidays a model is told of, counted from the target date.
AROUND = (-2, -1, 0, 1, 2)


def fields_ahead(
    origins: Any, horizon: int, fields: list[CalendarField], spacing: Spacing, calendar: str | None
) -> tuple[list[str], np.ndarray]:
    """The names of the K columns of `fields`, and their values from R `origins`: (R, H, K)."""
    if not fields:
        return [], np.empty((len(origins), horizon, 0), np.float32)
    steps = []
    for step in range(1, horizon + 1):
        targets = spacing.after(origins, step)
        steps.append(calendar_fields(targets, fields))
        if calendar and "holidays" in fields:
            named = calendar_named(calendar)
            steps[-1] |= _holiday_fields(as_days(origins), as_days(targets), named, spacing)
    values = np.array([list(step.values()) for step in steps])
    # Flags are exact in half the memory.
    values = values.astype(np.float16 if values.dtype == bool else np.float32)
    return list(steps[0]), values.transpose(2, 0, 1)


def calendar_for(
    name: str, fields: list[CalendarField], calendar: str | None, first: pd.Timestamp
) -> str | None:
    """The calendar that the input `name`, whose rows start at `first`, takes its `fields` from."""
    if "holidays" in fields and calendar is None:
        raise StudyError(
            f"params.yaml: inputs.{name}.calendar has holidays, but data.calendar is null. "
            "Set it to an exchange or a country, such as NYSE or DE."
        )
    if not fields or calendar is None:
        return None
    named = calendar_named(calendar)
    if "holidays" in fields and first.year < named.first_year:
        raise StudyError(
            f"params.yaml: inputs.{name}.calendar has holidays, but those of {calendar} are known "
            f"only from {named.first_year} and the data starts in {first.year}. Set clean.start "
            f'to "{named.first_year}-01-01", or remove holidays.'
        )
    return named.name


def calendar_fields(dates: pd.DatetimeIndex, fields: list[CalendarField]) -> dict[str, np.ndarray]:
    """Columns between -1 and 1, which need no fitted scaler."""
    columns: dict[str, np.ndarray] = {}
    if "weekday" in fields:
        columns |= {f"next_is_{day}": dates.day_of_week == i for i, day in enumerate(WEEKDAYS)}
    if "month" in fields:
        columns |= {f"next_is_month_{month}": dates.month == month for month in range(1, 13)}
    if "time_of_year" in fields:
        angle = 2 * np.pi * (dates.day_of_year.to_numpy() - 1) / (365 + dates.is_leap_year)
        columns |= {"next_year_sin": np.sin(angle), "next_year_cos": np.cos(angle)}
    if "hour" in fields:
        columns |= {f"next_is_hour_{hour}": dates.hour == hour for hour in range(24)}
    if "time_of_day" in fields:
        angle = 2 * np.pi * (in_seconds(dates) % DAY) / DAY
        columns |= {"next_day_sin": np.sin(angle), "next_day_cos": np.cos(angle)}
    return columns


def _holiday_fields(
    origins: np.ndarray, targets: np.ndarray, calendar: Calendar, spacing: Spacing
) -> dict[str, np.ndarray]:
    def share(offset: int) -> np.ndarray:
        """A closure that could not be foreseen counts only once the origin has reached it."""
        days = targets + offset
        known, foreseen = (calendar.share_on_holiday(days, past) for past in (True, False))
        return np.where(days <= origins, known, foreseen)

    if not spacing.is_daily_or_faster:
        # A week or a month may be dated by its first day or by its last.
        return {
            f"next_holidays_{side}": np.mean([share(sign * n) for n in range(spacing.days)], axis=0)
            for side, sign in (("before", -1), ("after", 1))
        }
    columns = {}
    for offset in AROUND:
        name = f"next_holiday_{offset:+}" if offset else "next_is_holiday"
        columns[name] = share(offset)
    return columns
