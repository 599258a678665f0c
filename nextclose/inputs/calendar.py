"""Calendar fields of the dates to be forecast.

At the origin nobody has seen the next row's date, so it is worked out from the series' rhythm on
training rows. Before a market holiday the guess is the holiday itself.
"""

from typing import Literal

import numpy as np
import pandas as pd

from nextclose.core.moments import DAY, in_seconds

CalendarField = Literal["weekday", "month", "time_of_year", "hour", "time_of_day"]

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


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
