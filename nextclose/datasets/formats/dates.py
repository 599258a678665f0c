"""Parse a column of dates. An ambiguous format is decided once, for the whole column."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.core.errors import StudyError
from nextclose.core.moments import DAY, in_seconds
from nextclose.datasets.formats.choices import Choice
from nextclose.datasets.formats.date_numbers import (
    NO_DATE,
    UNIX_TIME,
    from_fields,
    has_two_digit_years,
    read_numbers,
)
from nextclose.datasets.formats.date_text import DAY_AND_TIME, DateParts, split_date, split_time
from nextclose.datasets.formats.numbers import SPACES, as_text, sample
from nextclose.datasets.formats.time_zones import at_exchange
from nextclose.datasets.settings import CleanSettings, DateOrder

ONE_NUMBER = (
    r"^-?[0-9]+(\.0+|\.[0-9]{3}|\.[0-9]{5,}|\.[0-9]+e\+?[0-9]+)?$|^[0-9]{4}\.(0[1-9]|1[0-2]?)$"
)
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
    seconds: np.ndarray  # the time of day
    spelling: str
    offsets: np.ndarray  # from UTC in seconds, as the file states them; NaN where it does not
    utc: np.ndarray  # seconds since 1970 in UTC; NaN where the file states no offset


def parse_dates(cells: pa.Array, file: str, settings: CleanSettings) -> Dates:
    """Each cell's date and time at the exchange."""
    written, spelling, stated = _read_moments(cells, file, settings)
    moments, offsets = written, np.broadcast_to(stated, len(written))
    if (offsets[~np.isnat(written)] == 0).all():
        moments = at_exchange(written, file, settings.time_zone)
        if not np.array_equal(written, moments, equal_nan=True):
            spelling += ", moved from UTC"
    days, seconds = moments.astype("datetime64[D]"), in_seconds(moments) % DAY
    return Dates(days, seconds, spelling, offsets, in_seconds(written) - offsets)


def _read_moments(
    cells: pa.Array, file: str, settings: CleanSettings
) -> tuple[np.ndarray, str, np.ndarray | float]:
    """The dates and times as written, the name of their format, and their offsets from UTC."""
    if pa.types.is_temporal(cells.type):
        zoned = cells.to_pandas(date_as_object=False).dt
        stamps, offsets = zoned.tz_localize(None).to_numpy("datetime64[s]"), np.full(1, np.nan)
        if zoned.tz:
            offsets = (in_seconds(stamps) - in_seconds(zoned.tz_convert(None))).astype(float)
        return stamps, "typed", offsets
    if pa.types.is_floating(cells.type):
        return _from_numbers(cells.to_numpy(zero_copy_only=False), file, settings)
    cells = pc.utf8_trim(cells, SPACES + "'\"=")
    if (days := _from_iso(cells)) is not None:
        return days, "year_first", np.nan
    distinct = cells.dictionary_encode()
    texts, codes = distinct.dictionary, distinct.indices.to_numpy()
    numeric = pc.match_substring_regex(texts, ONE_NUMBER)
    if 2 * numeric.true_count > len(texts):
        numbers = pc.cast(pc.if_else(numeric, texts, None), pa.float64())
        padded = 2 * pc.match_substring_regex(texts, r"^0\d{5}$").true_count > len(texts)
        return _from_numbers(numbers.to_numpy(zero_copy_only=False)[codes], file, settings, padded)

    parts = pc.extract_regex(texts, "(?s)" + DAY_AND_TIME)
    day, time = parts.field("day").dictionary_encode(), parts.field("time").dictionary_encode()
    days, spelling = _from_iso(day.dictionary), "year_first"
    if days is None:
        days, spelling = _from_text(day.dictionary.to_pylist(), file, settings.date_order)
    clocks = np.array([split_time(text) for text in time.dictionary.to_pylist()], float)
    seconds, offsets = clocks[time.indices.to_numpy()[codes]].T
    # A time of 24:00 ends its own date.
    moments = days.astype("datetime64[s]")[day.indices.to_numpy()[codes]] + seconds.clip(
        max=DAY - 1
    ).astype(int)
    return moments, spelling, offsets


def _from_numbers(
    numbers: np.ndarray, file: str, settings: CleanSettings, padded: bool = False
) -> tuple[np.ndarray, str, float]:
    """`padded` says that the cells have six digits and start with a zero, as in 050103."""
    if settings.date_origin or not (padded or has_two_digit_years(numbers)):
        moments, spelling = read_numbers(numbers, file, settings.date_origin)
        return moments, spelling, 0.0 if spelling == UNIX_TIME else np.nan
    distinct = pa.array(numbers).dictionary_encode()
    digits = [f"{number:06.0f}" for number in distinct.dictionary.to_pylist()]
    texts = [f"{text[:2]}/{text[2:4]}/{text[4:]}" if len(text) == 6 else "" for text in digits]
    days, order = _from_text(texts, file, settings.date_order)
    return days[distinct.indices.to_numpy()], order, np.nan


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
    failures = {order: np.isnat(days).sum() for order, days in readings.items()}
    # Around a month's name, "month first" leaves the day before the year.
    given = "day_first" if setting == "month_first" and setting not in readings else setting
    if given:
        # A few dates that fail under the user's order are reported one by one, as typing errors.
        if given in readings and failures[given] <= min(failures.values()) + len(texts) / 4:
            return readings[given], given
        best = min(readings, key=lambda order: failures[order])
        fitting = ~np.isnat(readings[best])
        row = np.argmax(fitting & np.isnat(readings[given]) if given in readings else fitting)
        problem = f"clean.date_order is {setting}, but {file} has dates such as {texts[row]!r}."
        raise _which_order(
            problem, {o: days for o, days in readings.items() if failures[o] == failures[best]}, row
        )
    if (
        "???" not in present
        and "??y" not in present
        and failures["day_first"] <= failures["year_first"]
    ):
        del readings["year_first"]
    # One mistyped date must not outvote the spacing of all the others.
    allowed = min(failures.values()) + len(texts) // 10
    readings = _plausible({o: days for o, days in readings.items() if failures[o] <= allowed})
    fewest = min(failures[order] for order in readings)
    readings = {order: days for order, days in readings.items() if failures[order] == fewest}
    (order, days), *others = readings.items()
    for _, other_days in others:
        if len(differ := np.flatnonzero((days != other_days) & ~np.isnat(days))):
            row = differ[0]
            problem = f"{file}: the date {texts[row]!r} is ambiguous, and no other date settles it."
            raise _which_order(problem, readings, row)
    return days, order


def _which_order(problem: str, readings: dict[str, np.ndarray], row: np.integer) -> Choice:
    answers = [(o, f"it is {days[row]}") for o, days in readings.items() if not np.isnat(days[row])]
    return Choice(problem, "date_order", answers)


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
    return from_fields(year, month, day)


def _full_years(short: np.ndarray) -> np.ndarray:
    """Add centuries to two-digit years, so that they span the least time and end by 2049."""
    used = np.unique(short)
    last = used[np.argmax(np.diff(used, append=used[0] + 100))]
    return (2000 if last < 50 else 1900) + last - (last - short) % 100


def _plausible(readings: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Discard orders that give absurdly spaced dates, unless every order does."""
    known = {order: days[~np.isnat(days)].astype(int) for order, days in readings.items()}
    if len(readings) == 1 or min(map(len, known.values())) < 3:
        return readings
    # Days taken for years put a year between one row and the next.
    steps = {order: np.median(np.abs(np.diff(days))) for order, days in known.items()}
    orders = [order for order in readings if steps[order] < 300] or list(readings)
    # Months taken for days turn a steady monthly series into a few days of each January.
    gaps = {order: np.diff(np.unique(known[order])) for order in orders}
    if any(len(gap) > 12 and np.median(gap) >= 28 and gap.max() < 250 for gap in gaps.values()):
        orders = [order for order in orders if gaps[order].max(initial=0) < 250] or orders
    return {order: readings[order] for order in orders}
