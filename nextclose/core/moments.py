"""Moments in time, and how they are written. A date is the moment at which its day starts.

All moments of a study are on one clock and carry no zone; metrics/cleaning.json names the clock.
"""

from typing import Any

import numpy as np

HOUR, DAY, WEEK = 3600, 86_400, 604_800  # in seconds


def in_seconds(moments: Any) -> np.ndarray:
    """Whole seconds since the start of 1970."""
    return np.asarray(moments, "datetime64[s]").view(np.int64)


def has_times(moments: Any) -> bool:
    """Whether any of `moments` has a time of day, as only those of intraday bars do."""
    values = np.asarray(moments, "datetime64[s]")
    return bool((in_seconds(values[~np.isnat(values)]) % DAY).any())


def write_moments(moments: Any, timed: bool = False) -> list[str]:
    """`2024-01-31` for each or, if any has a time of day or `timed` is set, `2024-01-31 09:30`."""
    values = np.asarray(moments, "datetime64[s]")
    if not timed and not has_times(values):
        return values.astype("datetime64[D]").astype(str).tolist()
    return [text.replace("T", " ").removesuffix(":00") for text in values.astype(str).tolist()]


def write_moment(moment: Any, timed: bool = False) -> str:
    return write_moments([moment], timed)[0]


def last_moment_of(text: str) -> np.datetime64:
    """The moment in `text` or, if that is a date alone, the last second of the day."""
    start = np.datetime64(text, "s")
    return start if ":" in text else start + np.timedelta64(DAY - 1, "s")
