"""Find the column that holds a table's dates."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.date_text import is_date
from nextclose.datasets.formats.dates import Dates, parse_dates
from nextclose.datasets.formats.names import fold, role, shown, with_role
from nextclose.datasets.formats.numbers import sample, to_number
from nextclose.datasets.formats.raw_table import RawTable, read_raw_table
from nextclose.datasets.settings import CleanSettings, OpenQuestion

# Unix times, and months such as 202401, are taken for dates in the first column or under `t`.
DIGITS = r" *(\d{9,19}|(19|20)\d\d(0[1-9]|1[0-2]))"


def named_column(names: list[str], wanted: str, key: str, file: str) -> str:
    """The column that `clean.<key>` names, exactly or else apart from case and accents."""
    alike = [name for name in names if fold(name) == fold(" ".join(wanted.split()))]
    if wanted not in names and not alike:
        raise OpenQuestion(
            f"params.yaml: clean.{key} is {wanted!r}, but {file} has no such column. "
            f"Use one of {shown(names)}."
        )
    return wanted if wanted in names else alike[0]


def find_dates(table: RawTable, settings: CleanSettings) -> tuple[int, Dates]:
    """The position of the date column, and its dates."""
    names = table.names
    if settings.date_column:
        candidates = [named_column(names, settings.date_column, "date_column", table.file)]
    else:
        dated = [
            name
            for name, cells in zip(names, table.columns, strict=True)
            if _looks_like_dates(cells)
        ]
        named = with_role(names, "date", "time")
        # A "Year" or "Day" beside the full date is only a part of it.
        candidates = [name for name in named if name in dated] or dated or named
        candidates = candidates or [
            name
            for name, cells in zip(names, table.columns, strict=True)
            if name in (names[0], "t") and _mostly_digits(cells)
        ]
    if not candidates:
        raise OpenQuestion(
            f"{table.file}: none of the columns {shown(names)} holds dates. The file needs a row "
            "for each date. Head their column 'date' or, for prices, set clean.date_column."
        )
    at = names.index(candidates[0])
    if table.date_origin and not settings.date_origin and _are_day_counts(table.columns[at]):
        settings = settings.model_copy(update={"date_origin": table.date_origin})
    dates = parse_dates(table.columns[at], table.file, settings)
    days = dates.days[~np.isnat(dates.days)]
    if not len(days) or days.min() > np.datetime64("2400"):
        example = (sample(table.columns[at]) or [""])[0]
        raise StudyError(
            f"{table.file}: {example!r} in the column {names[at]!r} is not a date of the Western "
            "calendar. Write dates with a four-digit Western year, such as 2024-01-31."
        )
    twins = [
        i for i, name in enumerate(table.headings) if name == table.headings[at] and role(name)
    ]
    if any(not table.columns[index].equals(table.columns[at]) for index in twins):
        raise StudyError(
            f"{table.file} has several tables side by side, each with its own {names[at]!r} "
            "column. Save each as a file of its own, in one folder."
        )
    return at, dates


def _looks_like_dates(cells: pa.Array) -> bool:
    if not pa.types.is_string(cells.type):
        return pa.types.is_temporal(cells.type)
    texts = sample(cells, 12)
    return 2 * sum(map(is_date, texts)) > len(texts)


def _mostly_digits(cells: pa.Array) -> bool:
    texts = sample(cells)
    return 2 * sum(re.fullmatch(DIGITS, text) is not None for text in texts) > len(texts)


def _are_day_counts(cells: pa.Array) -> bool:
    return any(3_000 < (to_number(text, "point") or 0) < 80_000 for text in sample(cells))


def date_range(files: list[Path], settings: CleanSettings) -> tuple[str | None, str | None]:
    """The first and last date in `files`; None for both if they cannot be read as they are."""
    ends = []
    for file in files:
        try:
            days = find_dates(read_raw_table(file, settings.sheet), settings)[1].days
        except StudyError:
            return None, None
        ends += [np.nanmin(days), np.nanmax(days)]
    return str(min(ends)), str(max(ends))
