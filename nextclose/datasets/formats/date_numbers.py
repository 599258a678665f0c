"""Dates written as one number: 20240131, 202401, Unix time, or a count of days."""

import numpy as np

from nextclose.core.moments import DAY
from nextclose.datasets.formats.choices import Choice

NO_DATE = np.datetime64("NaT", "D")
UNIX_TIME = "Unix time"
SPREADSHEET, SPREADSHEET_1904 = "1899-12-30", "1904-01-01"
# The date that each program counts as day 0.
ORIGINS = {
    SPREADSHEET: "Excel and other spreadsheets",
    "1970-01-01": "R",
    "1960-01-01": "Stata and SAS",
    SPREADSHEET_1904: "Excel's 1904 date system",
}


def from_fields(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The dates with these fields; NaT where the calendar has none."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12)
    return np.where(valid & (days.astype("datetime64[M]") == months), days, NO_DATE)


def has_two_digit_years(numbers: np.ndarray) -> bool:
    """Whether the numbers are dates such as 240131 or 310124, and not months or counts of days."""
    numbers = np.unique(numbers[np.isfinite(numbers)])
    if not len(numbers) or (numbers % 1).any() or not 100 < np.median(numbers) < 1e6:
        return False
    whole = numbers[(numbers > 0) & (numbers < 1e6)].astype(np.int64)
    as_days = ~np.isnat(from_fields(2000 + whole // 10_000, whole // 100 % 100, whole % 100))
    long = whole[whole >= 100_000]
    if len(long) < 0.1 * len(whole):
        # A spreadsheet drops the zero of 050103. Counts of days do not skip from 31 to 01.
        return bool(len(whole) >= 10 and np.ptp(whole) > 31 and as_days.mean() > 0.95)
    as_months = (long > 160_000) & (long < 220_000) & (long % 100 >= 1) & (long % 100 <= 12)
    # 200101, 200201 and 200301 are three months of 2020, and not the Januaries of three years.
    monthly = len(long) > 2 and as_days.all() and len(np.unique(long % 100)) == 1
    return bool(as_months.mean() < 0.9 or monthly)


def read_numbers(numbers: np.ndarray, file: str, origin: str | None) -> tuple[np.ndarray, str]:
    """The moments that `numbers` stand for, and the name of the format that their size shows."""
    known = np.isfinite(numbers)
    size = np.median(np.abs(numbers[known])) if known.any() else 0
    if size < 1e6 and origin:
        return _from_day_counts(numbers, origin)
    if 1600 < size < 2200 and np.median(numbers[known] % 1):
        # A year and month as one number, in which October is 2024.1.
        numbers, size = np.round(100 * numbers, 6), 100 * size
    for digits in (4, 6, 8, 12, 14):
        if 1.6 * 10 ** (digits - 1) < size < 2.2 * 10 ** (digits - 1):
            moments = _from_digits(numbers, digits)
            # Unix milliseconds can have twelve digits too, but rarely spell a valid date.
            if digits < 12 or np.isnat(moments[known]).mean() < 0.1:
                return moments, "year_first"
    if 3_000 < size < 80_000:
        return _from_day_counts(numbers, _find_origin(numbers[known], file))
    if size > 5e7:
        return _from_seconds(numbers // _ticks_per_second(np.abs(numbers), size)), UNIX_TIME
    return _from_seconds(np.full(len(numbers), np.nan)), "unknown"


def _from_digits(numbers: np.ndarray, digits: int) -> np.ndarray:
    """Read numbers that are the first `digits` of YYYYMMDDhhmmss."""
    whole = np.where((numbers == np.floor(numbers)) & (np.abs(numbers) < 10**digits), numbers, 0)
    date, time = np.divmod(whole.astype(np.int64) * 10 ** (14 - digits), 1_000_000)
    date += {4: 101, 6: 1}.get(digits, 0)
    days = from_fields(date // 10_000, date // 100 % 100, date % 100)
    seconds = time // 10_000 * 3600 + time // 100 % 100 * 60 + time % 100
    return days.astype("datetime64[s]") + np.minimum(seconds, DAY - 1)


def _from_seconds(seconds: np.ndarray) -> np.ndarray:
    known = np.abs(seconds) < 3e10
    moments = np.where(known, seconds, 0).astype(np.int64).astype("datetime64[s]")
    return np.where(known, moments, NO_DATE)


def _ticks_per_second(sizes: np.ndarray, typical: float) -> np.ndarray:
    """The unit of Unix times: seconds, milliseconds, microseconds or nanoseconds.

    Small numbers may be times near 1970 in a fine unit. So each row has its own unit only if
    the sizes fall into groups far apart, as when a vendor changes the unit partway.
    """
    distinct = np.unique(sizes[sizes > 1e8])
    mixed = (distinct[1:] > 100 * distinct[:-1]).any()
    return 1000.0 ** np.searchsorted([2e10, 2e13, 2e16], sizes if mixed else np.array([typical]))


def _from_day_counts(counts: np.ndarray, origin: str) -> tuple[np.ndarray, str]:
    days = counts + np.datetime64(origin).astype(np.int64)
    return _from_seconds(np.round(days * DAY)), f"days since {origin}"


def _find_origin(counts: np.ndarray, file: str) -> str:
    """The one origin that gives past dates, or trading days from Monday to Friday."""
    whole = np.unique(counts[np.abs(counts) < 1e6].astype(np.int64))
    readings = {origin: np.datetime64(origin) + whole for origin in ORIGINS}
    readings = {
        origin: days
        for origin, days in readings.items()
        if origin == SPREADSHEET or days[len(days) * 9 // 10] < np.datetime64("2050")
    }
    fitting = [origin for origin, days in readings.items() if _fits_calendar(days)]
    # The 1904 system is so rare that it is only offered, and only if the dates point to it.
    if SPREADSHEET in fitting or SPREADSHEET_1904 not in fitting:
        readings.pop(SPREADSHEET_1904, None)
    likely = [origin for origin in fitting if origin in readings] or list(readings)
    if len(likely) == 1 and likely != [SPREADSHEET_1904]:
        return likely[0]
    raise Choice(
        f"{file}: dates such as {whole[0]} count days, but the file does not say from when.",
        "date_origin",
        [
            (origin, f"{days[0]} to {days[-1]}, as in {ORIGINS[origin]}")
            for origin, days in sorted(readings.items(), key=lambda item: item[0] not in fitting)
        ],
    )


def _fits_calendar(days: np.ndarray) -> bool:
    """Whether distinct `days` fill the weeks from Monday to Friday, or start or end months."""
    if len(days) < 10:
        return False
    shares = np.bincount((days.astype(np.int64) + 3) % 7, minlength=7) / len(days)
    months = [(days + step).astype("datetime64[M]") for step in (-1, 1)]
    working_week = shares[:5].min() > 0.05 and shares[5:].sum() < 0.02
    return bool(working_week or (months[0] != months[1]).all())
