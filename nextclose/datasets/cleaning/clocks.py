"""Puts intraday bars on one clock, each stamped with its start.

The clock is the exchange's own. A series that runs through the night of a clock change stays on
standard time all year, so that no hour is repeated and none is skipped.
"""

import datetime
import zoneinfo
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.core.moments import DAY, HOUR, in_seconds, write_moment
from nextclose.datasets.cleaning.findings import TRADING_DAY, Findings
from nextclose.datasets.cleaning.rows import OFFSET, SECONDS, UTC_TIME
from nextclose.datasets.formats.time_zones import in_zone
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.spacing import bar_seconds

# A file is intraday if it has this many distinct times for each date. A daily export often has one
# extra row, for the moment at which it was made.
TIMES_A_DAY = 1.5
# Many zones change their clocks together. Of those that fit a file, these are tried first.
USUAL_ZONES = (
    "America/New_York", "America/Chicago", "America/Los_Angeles", "Europe/London", "Europe/Berlin",
    "Australia/Sydney",
)  # fmt: skip


@dataclass(frozen=True)
class Clock:
    """The times of a file of intraday bars."""

    bar: int  # their length in seconds
    zone: str | None  # such as America/New_York or UTC+01:00; None if nothing tells


def load_clock(root: Path) -> Clock | None:
    """The clock of the price file of the study in `root`, as the stage `clean` recorded it."""
    recorded = read_json(root / "metrics/cleaning.json").get("clock")
    return Clock(**recorded) if recorded else None


def on_clock(
    table: pd.DataFrame,
    settings: CleanSettings,
    file: str,
    findings: Findings,
    zone: str | None = None,
    intraday: bool = False,
) -> tuple[pd.DataFrame, Clock | None]:
    """`table`, in the file's order, with the start of each intraday bar as its date.

    Daily and longer rows come back as they are, with no clock. Where the study already has a
    clock, `zone` names it. With `intraday`, rows that have times are taken for intraday bars
    even if the file is too short to show that.
    """
    times, series = table[SECONDS].to_numpy(), table["series"].cat.codes.to_numpy(np.int64)
    local = in_seconds(table["date"]) + times
    if not (intraday and times.any()) and not _is_intraday(series, local, times):
        return table, None

    # Both 24:00 and a last second, such as 09:59:59, can only mark the end of a bar.
    last_second = (times % 60 == 59) & np.isin(times % 60, (0, 59)).all()
    by_end = settings.stamped == "end" or last_second.any() or (times == DAY).any()
    local, utc = local + last_second, table[UTC_TIME].to_numpy() + last_second
    unzoned, offsets = np.isnan(utc), table[OFFSET].to_numpy()
    if unzoned.any() and settings.time_zone:
        utc[unzoned] = _to_utc(series[unzoned], local[unzoned], settings.time_zone, file)
    elif unzoned.any() and not unzoned.all():
        raise StudyError(
            f"{file}: some times have a zone and others, such as "
            f"{write_moment(_moments(local[unzoned])[0], True)}, have none. Name the zone of "
            "those in clean.time_zone."
        )
    stamps = local
    if np.isnan(utc).any():
        zone = None
    else:
        utc = utc.astype(np.int64)
        zone = zone or _steady_zone(settings.time_zone or _zone_of(utc, offsets), utc, findings)
        stamps = _in_zone(utc, zone)

    bar = bar_seconds(_moments(stamps[np.lexsort((stamps, series))]))
    if by_end and bar < DAY:
        stamps, local = stamps - bar, local - bar
        note = f"{file} stamps each bar with its end. Each is now stamped with its start."
        findings.note("stamps", note, len(table))
    columns = {"date": _moments(stamps), TRADING_DAY: _moments(local // DAY * DAY), SECONDS: 0}
    return table.assign(**columns), Clock(bar, zone)


def _is_intraday(series: np.ndarray, local: np.ndarray, times: np.ndarray) -> bool:
    if not len(times) or times.min() == times.max():
        return False
    moments, days = (len(pd.unique((series << 40) + own)) for own in (local, local - times))
    return moments >= TIMES_A_DAY * days


def _moments(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype("datetime64[s]").astype("datetime64[us]")


def _in_zone(utc: np.ndarray, zone: str) -> np.ndarray:
    return in_seconds(in_zone(_moments(utc), zone))


def _to_utc(series: np.ndarray, local: np.ndarray, zone: str, file: str) -> np.ndarray:
    """Of the hour that a clock change repeats, the bars that come first are on summer time."""
    first = ~pd.Index((series << 40) + local).duplicated()
    zoned = pd.DatetimeIndex(_moments(local)).tz_localize(zone, ambiguous=first, nonexistent="NaT")
    if zoned.hasnans:
        raise StudyError(
            f"params.yaml: clean.time_zone is {zone}, but {file} has a bar at "
            f"{write_moment(_moments(local[zoned.isna()])[0], True)}, a time that its clocks "
            "skipped. Name the zone in which the file's times are written, such as UTC."
        )
    return in_seconds(zoned.tz_convert(None))


def _zone_of(utc: np.ndarray, offsets: np.ndarray) -> str:
    """A zone that has these `offsets` from UTC at these moments, and UTC if there is none."""
    if offsets.min() == offsets.max():
        return _fixed_zone(int(offsets[0]))
    _, sample = np.unique(utc // DAY * 2 * DAY + offsets, return_index=True)
    for zone in (*USUAL_ZONES, *sorted(zoneinfo.available_timezones() - {"localtime"})):
        if np.array_equal(_in_zone(utc[sample], zone) - utc[sample], offsets[sample]):
            return zone
    return "UTC"


def _fixed_zone(offset: int) -> str:
    return str(datetime.timezone(datetime.timedelta(seconds=offset)))


def _steady_zone(zone: str, utc: np.ndarray, findings: Findings) -> str:
    """`zone`, or its standard time if the bars run through the hours in which its clocks change."""
    half_year = 183 * DAY
    seasons = np.array([utc.min(), utc.min() + half_year // 2, utc.min() + half_year, utc.max()])
    offsets = _in_zone(seasons, zone) - seasons
    if offsets.min() == offsets.max():
        return zone
    moments = np.unique(utc)
    local = _in_zone(moments, zone)
    # Most zones change early on a Sunday, so bars at that hour will meet a change sooner or later.
    early_sunday = (local // DAY % 7 == 3) & (local % DAY < 4 * HOUR)
    across_a_change = (np.diff(local - moments) != 0) & (np.diff(moments) <= HOUR)
    if not early_sunday.any() and not across_a_change.any():
        return zone
    standard = _fixed_zone(int(offsets.min()))
    note = (
        f"The bars run through the night, so all times are {standard}, the standard time of "
        f"{zone}. A clock change then repeats no hour and skips none."
    )
    findings.note("standard_time", note, len(utc))
    return standard
