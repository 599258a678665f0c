"""Parse a column of dates. An ambiguous format is decided once, for the whole column."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.date_text import DAY_AND_TIME, DateParts, split_date, split_time
from nextclose.datasets.formats.numbers import SPACES, as_text, sample
from nextclose.datasets.settings import DateOrder, OpenQuestion

DAY = 86_400
ONE_NUMBER = (
    r"^-?[0-9]+(\.0+|\.[0-9]{3}|\.[0-9]{5,}|\.[0-9]+e\+?[0-9]+)?$|^[0-9]{4}\.(0[1-9]|1[0-2]?)$"
)
NO_DATE = np.datetime64("NaT", "D")
# Where the year, the month and the day stand among a date's three numbers.
ORDERS = {"day_first": (2, 1, 0), "month_first": (2, 0, 1), "year_first": (0, 1, 2)}
ORDERS_OF_FORM = {
    "ymd": ["year_first"],
    "dmy": ["day_first"],
    "my": ["day_first"],
    "??y": ["day_first", "month_first"],
    "?m?": ["day_first", "year_first"],
    "???": ["day_first", "month_first", "year_first"],
}


@dataclass(frozen=True)
class Dates:
    days: np.ndarray  # datetime64[D]; NaT where a cell is no date
    seconds: np.ndarray  # the time of day, which orders the rows of one date
    spelling: str


def parse_dates(cells: pa.Array, file: str, order: DateOrder | None) -> Dates:
    """Each cell's date at the exchange. `order` settles what the cells leave open."""
    if pa.types.is_temporal(cells.type):
        return _from_timestamps(cells)
    if pa.types.is_floating(cells.type):
        return _from_numbers(cells.to_numpy(zero_copy_only=False))
    cells = pc.utf8_trim(cells, SPACES + "'\"=")
    if (days := _from_iso(cells)) is not None:
        return Dates(days, np.zeros(len(days), int), "year_first")
    distinct = cells.dictionary_encode()
    texts, codes = distinct.dictionary, distinct.indices.to_numpy()
    numeric = pc.match_substring_regex(texts, ONE_NUMBER)
    if 2 * numeric.true_count > len(texts):
        numbers = pc.cast(pc.if_else(numeric, texts, None), pa.float64())
        return _from_numbers(numbers.to_numpy(zero_copy_only=False)[codes])

    parts = pc.extract_regex(texts, "(?s)" + DAY_AND_TIME)
    day, time = parts.field("day").dictionary_encode(), parts.field("time").dictionary_encode()
    days, spelling = _from_iso(day.dictionary), "year_first"
    if days is None:
        days, spelling = _from_text(day.dictionary.to_pylist(), file, order)
    clocks = np.array([split_time(text) for text in time.dictionary.to_pylist()], int)
    seconds, utc = clocks[time.indices.to_numpy()[codes]].T
    dates = Dates(days[day.indices.to_numpy()[codes]], seconds, spelling)
    return _at_exchange(dates) if utc[~np.isnat(dates.days)].all() else dates


def parse_times(cells: pa.Array) -> np.ndarray:
    """Seconds since midnight for a column that holds only the time of day."""
    distinct = as_text(cells).dictionary_encode()
    seconds = [split_time(text)[0] for text in distinct.dictionary.to_pylist()]
    return np.array(seconds, int)[distinct.indices.to_numpy()]


def _from_iso(cells: pa.Array) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        # A cast that fails is slow on a long column, so it is tried on a sample first.
        pc.cast(pa.array(sample(cells), pa.string()), pa.date32())
        days = pc.cast(cells, pa.date32()).view(pa.int32()).to_numpy().astype("datetime64[D]")
        return np.where(days < np.datetime64("1000-01-01"), NO_DATE, days)
    return None


def _from_timestamps(cells: pa.Array) -> Dates:
    zone = getattr(cells.type, "tz", None)
    stamps = cells.to_pandas(date_as_object=False).dt.tz_localize(None).to_numpy()
    dates = _from_moments(stamps.astype("datetime64[s]"), "typed")
    return _at_exchange(dates) if zone in ("UTC", "+00:00") else dates


def _from_moments(moments: np.ndarray, spelling: str) -> Dates:
    return Dates(moments.astype("datetime64[D]"), moments.astype(np.int64) % DAY, spelling)


def _from_numbers(numbers: np.ndarray) -> Dates:
    """Dates written as one number, whose magnitude tells the format."""
    known = np.isfinite(numbers)
    numbers = np.where(known, numbers, 0)
    size = np.median(np.abs(numbers[known])) if known.any() else 0
    if 1600 < size < 2200 and np.median(numbers[known] % 1):
        # A year and month as one number, in which October is 2024.1.
        numbers, size = np.round(100 * numbers, 6), 100 * size
    for digits, padding in ((4, 101), (6, 1), (8, 0), (12, 0), (14, 0)):
        if 1.6 * 10 ** (digits - 1) < size < 2.2 * 10 ** (digits - 1):
            clock = 10 ** max(digits - 8, 0)
            packed = (numbers // clock * 10 ** max(8 - digits, 0) + padding).astype(np.int64)
            days = _from_fields(packed // 10_000, packed // 100 % 100, packed % 100)
            # Unix milliseconds can have twelve digits too, but rarely spell a valid date.
            if digits < 12 or np.isnat(days[known]).mean() < 0.1:
                days[~known | (numbers % 1 != 0)] = NO_DATE
                return Dates(days, (numbers % clock).astype(int), "year_first")
    if 10_000 < size < 80_000:
        seconds, spelling = np.round((numbers - 25_569) * DAY), "spreadsheet serial"
    elif size > 5e7:
        per_second = next(unit for unit in (1, 1e3, 1e6, 1e9, np.inf) if size / unit < 2e10)
        seconds, spelling = numbers // per_second, "Unix time"
    else:
        return Dates(np.full(len(numbers), NO_DATE), np.zeros(len(numbers), int), "unknown")
    known &= np.abs(seconds) < 3e10
    moments = np.where(known, seconds, 0).astype(np.int64).astype("datetime64[s]")
    dates = _from_moments(np.where(known, moments, NO_DATE), spelling)
    return _at_exchange(dates) if spelling == "Unix time" else dates


def _at_exchange(dates: Dates) -> Dates:
    """Move UTC stamps to the exchange's own date.

    Monday's midnight in Tokyo or Frankfurt is Sunday in UTC. No file names the zone, but a week
    that runs from Sunday to Thursday (or Tuesday to Saturday) in UTC gives it away.
    """
    known = ~np.isnat(dates.days)
    moments = dates.days.astype("datetime64[s]") + dates.seconds

    def weekend_share(hours: int) -> float:
        days = (moments[known] + 3600 * hours).astype("datetime64[D]")
        return 1 - np.is_busday(days).mean()

    if known.sum() < 5 or not dates.seconds[known].any() or weekend_share(0) < 0.02:
        return dates
    for hours in (14, -6):
        if weekend_share(hours) < 0.01:
            return _from_moments(moments + 3600 * hours, f"{dates.spelling}, moved from UTC")
    return dates


def _from_text(texts: list[str], file: str, setting: DateOrder | None) -> tuple[np.ndarray, str]:
    """The dates of distinct `texts`, in the one order of day, month and year that fits best."""
    parts = [split_date(text) or DateParts("ymd", 0, 0, 0) for text in texts]
    forms = np.array([date.form for date in parts])
    numbers = np.array([date[1:] for date in parts])
    present = [str(form) for form in np.unique(forms[numbers.any(axis=1)])]
    _refuse_spreadsheet_damage(texts, forms, numbers, file)
    open_orders = [o for o in ORDERS if any(o in ORDERS_OF_FORM[f] for f in present if "?" in f)]
    if not open_orders:
        return _read_in_order(forms, numbers, "day_first"), "unambiguous"
    readings = {order: _read_in_order(forms, numbers, order) for order in open_orders}
    fewest = min(np.isnat(days).sum() for days in readings.values())
    readings = {order: days for order, days in readings.items() if np.isnat(days).sum() == fewest}
    if setting in readings:
        return readings[setting], setting
    if "???" not in present and "??y" not in present and "day_first" in readings:
        readings.pop("year_first", None)
    readings = _plausible(readings)
    (order, days), *others = readings.items()
    for other, other_days in others:
        if len(differ := np.flatnonzero((days != other_days) & ~np.isnat(days))):
            row = differ[0]
            raise OpenQuestion(
                f"{file}: the date {texts[row]!r} may be {days[row]} or {other_days[row]}, and no "
                f"other date tells. In params.yaml, set clean.date_order to {order} (for "
                f"{days[row]}) or {other} (for {other_days[row]})."
            )
    return days, order


def _refuse_spreadsheet_damage(
    texts: list[str], forms: np.ndarray, numbers: np.ndarray, file: str
) -> None:
    """Catch two kinds of damage that would otherwise read as valid dates."""
    # Excel, given dates in the other order, converts those it can and leaves the rest as text.
    converted, left = numbers[(forms == "ymd") & numbers.any(axis=1)], numbers[forms == "??y"]
    both = min(len(converted), len(left)) >= 3
    if both and converted[:, 2].max() <= 12 < left[:, :2].max(axis=1).min():
        raise StudyError(
            f"{file}: dates up to the 12th are stored as dates and later ones as text, such as "
            f"{texts[int(np.argmax(forms == '??y'))]!r}. A spreadsheet has probably swapped day "
            "and month in the former. Use the file as it was downloaded."
        )
    months = numbers[forms == "my", 1]
    if len(months) > 1 and (np.diff(months) == 0).mean() > 0.5:
        example = texts[int(np.argmax(forms == "my"))]
        raise StudyError(f"{file}: dates such as {example!r} have no year. Export them with it.")


def _read_in_order(forms: np.ndarray, numbers: np.ndarray, order: str) -> np.ndarray:
    fields = np.zeros_like(numbers)
    for form, allowed in ORDERS_OF_FORM.items():
        rows = forms == form
        fields[rows] = numbers[rows][:, ORDERS[order if order in allowed else allowed[0]]]
    year, month, day = fields.T
    short = np.isin(forms, ["???", "?m?", "my"])
    if short.any():
        year[short] = _full_years(year[short])
    return _from_fields(year, month, day)


def _full_years(short: np.ndarray) -> np.ndarray:
    """Add centuries to two-digit years, so that they span the least time and end by 2049."""
    used = np.unique(short)
    last = used[np.argmax(np.diff(used, append=used[0] + 100))]
    return (2000 if last < 50 else 1900) + last - (last - short) % 100


def _from_fields(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12)
    return np.where(valid & (days.astype("datetime64[M]") == months), days, NO_DATE)


def _plausible(readings: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Discard orders that give absurdly spaced dates, unless every order does."""
    known = {order: days[~np.isnat(days)].astype(int) for order, days in readings.items()}
    if len(readings) == 1 or min(map(len, known.values())) < 3:
        return readings
    # Days taken for years put a year between one row and the next.
    steps = {order: np.median(np.abs(np.diff(days))) for order, days in known.items()}
    orders = [order for order in readings if steps[order] < 300] or list(readings)
    # Months taken for days turn a steady monthly series into a few days of each January.
    gaps = {order: np.diff(np.sort(known[order])) for order in orders}
    if any(len(gap) > 12 and gap.max() <= 1.2 * gap.min() + 4 for gap in gaps.values()):
        orders = [order for order in orders if gaps[order].max() < 250] or orders
    return {order: readings[order] for order in orders}
