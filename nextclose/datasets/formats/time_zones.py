"""Turn UTC timestamps into the date and time at the exchange."""

import numpy as np

from nextclose.core.moments import DAY, HOUR
from nextclose.datasets.formats.choices import Choice

# Zones in which a UTC afternoon or evening is already the next day, from west to east.
EASTERN_ZONES = ("Asia/Riyadh", "Asia/Tokyo", "Australia/Sydney", "Pacific/Auckland")


def at_exchange(moments: np.ndarray, file: str, zone: str | None) -> np.ndarray:
    """UTC `moments` in the user's `zone` or, without one, moved as far as their weekdays prove.

    Monday's midnight in Frankfurt is Sunday in UTC, and Friday evening in New York is Saturday.
    But markets in the Middle East really do trade from Sunday to Thursday.
    """
    if zone:
        return in_zone(moments, zone)
    known = moments[~np.isnat(moments)]
    if len(known) < 5 or not _seconds(known).any() or _share_on("Sat Sun", known) < 0.02:
        return moments
    if _share_on("Sat Sun", known - 6 * HOUR) < 0.01:
        return moments - 6 * HOUR
    weekend = known[~np.is_busday(known.astype("datetime64[D]"))]
    if _share_on("Sat Sun", known + 13 * HOUR) < 0.01:
        # Every Sunday market has closed by 16:00 UTC, and 15:00 sharp is midnight in Tokyo.
        # A stamp in the day's last minute only marks the end of that day.
        times = _seconds(weekend)
        if ((times == 15 * HOUR) | ((times >= 16 * HOUR) & (times < DAY - 60))).all():
            return moments + 13 * HOUR
    elif _share_on("Thu Fri", known) > 0.01 or _seconds(weekend).min() < 18 * HOUR:
        return moments
    # The week runs from Sunday to Thursday in UTC or, once a zone is applied, at the exchange.
    stamp = weekend[:1]
    readings = {_day(stamp): "UTC"}
    for name in EASTERN_ZONES:
        readings.setdefault(_day(in_zone(stamp, name)), name)
    if len(readings) == 1:
        return moments
    raise Choice(
        f"{file}: times such as {stamp[0]} UTC fall on a weekend, so their dates depend on the "
        "exchange's time zone. Any zone's name will do as the answer.",
        "time_zone",
        [(name, f"that row is {day}") for day, name in readings.items()],
    )


def in_zone(moments: np.ndarray, zone: str) -> np.ndarray:
    """The local times in `zone` at these UTC `moments`."""
    import pandas as pd

    return pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()


def _day(stamp: np.ndarray) -> str:
    return f"{stamp[0].item():%A %Y-%m-%d}"


def _seconds(moments: np.ndarray) -> np.ndarray:
    return moments.astype(np.int64) % DAY


def _share_on(weekdays: str, moments: np.ndarray) -> float:
    return float(np.is_busday(moments.astype("datetime64[D]"), weekmask=weekdays).mean())
