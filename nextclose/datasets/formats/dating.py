"""Which column of a sheet holds the dates."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.dates import Dates, parse_dates
from nextclose.datasets.formats.names import fold, role, shown, with_role
from nextclose.datasets.formats.numbers import sample
from nextclose.datasets.formats.sheets import Sheet, read_sheet
from nextclose.datasets.formats.spellings import is_date
from nextclose.datasets.settings import DateOrder, OpenQuestion


def column_names(sheet: Sheet) -> list[str]:
    """A distinct name for each column: `column 3` for a blank one, `Close (2)` for a repeat."""
    names: dict[str, None] = {}
    for index, name in enumerate(sheet.names, start=1):
        name = name or f"column {index}"
        names[f"{name} ({index})" if name in names else name] = None
    return list(names)


def named_column(names: list[str], wanted: str, key: str, file: str) -> str:
    """The column that `clean.<key>` names, exactly or else apart from case and accents."""
    alike = [name for name in names if fold(name) == fold(" ".join(wanted.split()))]
    if wanted not in names and not alike:
        raise OpenQuestion(
            f"params.yaml: clean.{key} is {wanted!r}, but {file} has no such column. "
            f"Use one of {shown(names)}."
        )
    return wanted if wanted in names else alike[0]


def find_dates(sheet: Sheet, column: str | None, order: DateOrder | None) -> tuple[int, Dates]:
    """The position of the date column, and its dates."""
    names = column_names(sheet)
    if column:
        candidates = [named_column(names, column, "date_column", sheet.file)]
    else:
        spelled = [
            name for name, cells in zip(names, sheet.columns, strict=True) if _spelled(cells)
        ]
        named = with_role(names, "date", "time")
        # A "Year" or "Day" beside the full date is only a part of it.
        candidates = [name for name in named if name in spelled] or spelled or named
        candidates = candidates or [name for name in names[:1] if _numbered(sheet.columns[0])]
    if not candidates:
        raise OpenQuestion(
            f"{sheet.file}: none of the columns {shown(names)} holds dates. The file needs a row "
            "for each date. Head their column 'date' or, for prices, set clean.date_column."
        )
    at = names.index(candidates[0])
    dates = parse_dates(sheet.columns[at], sheet.file, order)
    days = dates.days[~np.isnat(dates.days)]
    if not len(days) or days.min() > np.datetime64("2400"):
        example = (sample(sheet.columns[at].cast(pa.string()).fill_null("")) or [""])[0]
        raise StudyError(
            f"{sheet.file}: {example!r} in the column {names[at]!r} is not a date of the Western "
            "calendar. Write dates with a four-digit Western year, such as 2024-01-31."
        )
    twins = [i for i, name in enumerate(sheet.names) if name == sheet.names[at] and role(name)]
    if any(not sheet.columns[index].equals(sheet.columns[at]) for index in twins):
        raise StudyError(
            f"{sheet.file} has several tables side by side, each with its own {names[at]!r} "
            "column. Save each as a file of its own, in one folder."
        )
    return at, dates


def _spelled(cells: pa.Array) -> bool:
    if not pa.types.is_string(cells.type):
        return pa.types.is_temporal(cells.type)
    texts = sample(cells, 12)
    return 2 * sum(map(is_date, texts)) > len(texts)


def _numbered(cells: pa.Array) -> bool:
    """Whether the cells are Unix times, or months such as 202401."""
    texts = sample(cells.cast(pa.string()).fill_null(""))
    pattern = r" *(\d{9,19}|(19|20)\d\d(0[1-9]|1[0-2]))"
    return bool(texts) and all(re.fullmatch(pattern, text) for text in texts)


def date_range(
    files: list[Path], column: str | None, order: DateOrder | None, sheet: str | None
) -> tuple[str | None, str | None]:
    """The first and last date in `files`; None for both if they cannot be read as they are."""
    ends = []
    for file in files:
        try:
            days = find_dates(read_sheet(file, sheet), column, order)[1].days
        except StudyError:
            return None, None
        ends += [np.nanmin(days), np.nanmax(days)]
    return str(min(ends)), str(max(ends))
