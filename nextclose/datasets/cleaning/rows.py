"""Interpret a file's cells: a date and a series for each row, and columns of numbers."""

import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.findings import Findings, counted, iso
from nextclose.datasets.formats.date_column import find_dates, named_column
from nextclose.datasets.formats.dates import parse_times
from nextclose.datasets.formats.names import PRICE_ROLES, role, with_role
from nextclose.datasets.formats.numbers import (
    SPACES,
    all_match,
    as_text,
    find_decimal,
    holds_numbers,
    is_number,
    parse_numbers,
)
from nextclose.datasets.formats.raw_table import RawTable, read_raw_table
from nextclose.datasets.settings import CleanSettings

ROW_NUMBER = re.compile(r"|#|index|idx|id|row|no\.?|nr\.?|s\.?no\.?|unnamed: \d+|x|\.\.\.1", re.I)


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # distinct within the file
    heading: str  # as written
    ticker: str  # from an extra header row, or ""
    values: np.ndarray
    unreadable: dict[int, str]  # the text of cells that are no number, by row


@dataclass(frozen=True)
class DatedRows:
    """The dated rows of one file, oldest first if the file ran the other way."""

    file: str
    days: np.ndarray
    seconds: np.ndarray
    lines: np.ndarray
    series: pd.Categorical | None
    columns: list[Column]
    undated: list[str]  # rows with numbers and no readable date, described
    how: dict[str, str]  # how the file was read, for the record

    def describe(self, column: Column, row: int) -> str:
        heading = f"{column.ticker} {column.name}".strip()
        return (
            f"{self.file} line {self.lines[row]} ({iso([self.days[row]])[0]}): "
            f"{column.unreadable.get(row, str(column.values[row]))[:40]!r} under {heading!r}"
        )


def read_rows(path: Path, settings: CleanSettings, findings: Findings) -> DatedRows:
    table = read_raw_table(path, settings.sheet)
    names = table.names
    at, dates = find_dates(table, settings.date_column, settings.date_order)
    dated = ~np.isnat(dates.days)
    keep = np.flatnonzero(dated)
    steps = np.diff(dates.days[keep].view(np.int64))
    if (steps < 0).sum() > (steps > 0).sum():
        keep = keep[::-1]
    whole = len(keep) == len(dated) and keep[0] == 0
    cells = {
        name: column if whole else column.take(keep)
        for name, column in zip(names, table.columns, strict=True)
        if name != names[at]
    }
    seconds = dates.seconds[keep]
    for name in with_role(list(cells), "time")[:1]:
        if len(cells) > 1 and all_match(r" ?(\d\d?:\d\d.*|\d{1,6})", cells[name]):
            seconds = seconds + parse_times(cells.pop(name))
    series = _take_series(cells, dates.days[keep], settings.series_column, table.file)

    wanted = np.atleast_1d(settings.price_column or []).tolist()
    numeric = {
        name: column
        for name, column in cells.items()
        if holds_numbers(column) or name in wanted or _is_price_column(name, column)
    }
    decimal = find_decimal(numeric.values(), table.file, table.separator, settings.decimal)
    columns, position = [], {name: index for index, name in enumerate(names)}
    for name, column in numeric.items():
        values, bad = parse_numbers(column, decimal)
        heading = table.headings[position[name]]
        if len(numeric) > 1 and _is_row_index(heading, values, position[name] < at):
            continue
        rows = np.flatnonzero(bad)
        texts = dict(zip(rows.tolist(), column.take(rows).to_pylist(), strict=True))
        columns.append(Column(name, heading, table.tickers[position[name]], values, texts))
    if not columns:
        raise StudyError(f"{table.file} has dates but no column of numbers. Export it again.")

    undated = _undated_rows(table, at, dated, [position[c.name] for c in columns], findings)
    if len(undated) > max(10, len(keep) / 4):
        # When so many dates fail, the format was mistaken and the others are wrong too.
        raise StudyError(
            f"{undated[0]}, nor are {len(undated) - 1:,} more. "
            "Write all dates in one way, such as 2024-01-31."
        )
    how = {"date_column": names[at], "date_format": dates.spelling, "decimal": decimal}
    return DatedRows(
        table.file, dates.days[keep], seconds, table.lines[keep], series, columns, undated, how
    )


def _is_price_column(name: str, cells: pa.Array) -> bool:
    """A price column that is unreadable or empty must be reported, not passed over for another."""
    return role(name) in PRICE_ROLES and not pa.types.is_temporal(cells.type)


def _is_row_index(heading: str, values: np.ndarray, before_date: bool) -> bool:
    """Whether a column is an index: row numbers, perhaps shuffled or thinned out."""
    if not ROW_NUMBER.fullmatch(heading) or not (values % 1 == 0).all():
        return False
    return before_date or bool(values.min() <= 1 and (np.abs(np.diff(values)) == 1).all())


def _take_series(
    cells: dict[str, pa.Array], days: np.ndarray, setting: str | None, file: str
) -> pd.Categorical | None:
    """Each row's series, if a column names it. Label columns are removed from `cells`."""
    if setting:
        return _labels(cells.pop(named_column(list(cells), setting, "series_column", file)))
    found = None
    for name in with_role(list(cells), "ticker", "label"):
        # A column of prices may be headed by a ticker that happens to be such a word: COIN.
        numeric = holds_numbers(cells[name])
        if numeric and (len(cells) == 1 or not all_match("[^.,]*", cells[name])):
            continue
        labels = _labels(cells[name])
        count = len(labels.categories)
        if numeric and 2 * count > max(len(days), 2) and len(pd.unique(days)) == len(days):
            continue
        del cells[name]
        # A label such as a company name marks series only if it tells rows of one date apart.
        if found is None and (role(name) == "ticker" or _splits_dates(labels, days)):
            found = labels
    return found


def _splits_dates(labels: pd.Categorical, days: np.ndarray) -> bool:
    count, numbers = len(labels.categories), days.astype(np.int64)
    return count > 1 and len(pd.unique(numbers * count + labels.codes)) > len(pd.unique(numbers))


def _labels(cells: pa.Array) -> pd.Categorical:
    """Names that differ only in case or spacing are one. A blank repeats the name above it."""
    distinct = as_text(cells).dictionary_encode()
    texts = [_unquoted(t) for t in distinct.dictionary.to_pylist()]
    spellings = {text.casefold(): text for text in sorted(texts, reverse=True)}
    names = pd.Categorical([spellings[text.casefold()] or None for text in texts])
    labels = pd.Series(names.take(distinct.indices.to_numpy()))
    if labels.isna().all():
        return pd.Categorical([""] * len(labels))
    return pd.Categorical(labels.ffill().bfill() if labels.hasnans else labels)


def _unquoted(text: str) -> str:
    """0700 for `'0700` or `="0700"`, which stop a spreadsheet from making a number of it."""
    return re.sub(r"^'|^=\"(.*)\"$", r"\1", normalize("NFC", text).strip(SPACES))


def _undated_rows(
    table: RawTable, at: int, dated: np.ndarray, numeric: list[int], findings: Findings
) -> list[str]:
    """Rows without a date are either notes, which are skipped, or damaged data, described here."""
    rows = np.flatnonzero(~dated)
    if not len(rows):
        return []
    last = np.flatnonzero(dated)[-1]
    texts = [as_text(cells.take(rows)).to_pylist() for cells in table.columns]
    damaged, notes = [], 0
    for row, line in zip(rows, zip(*texts, strict=True), strict=True):
        cells = [" ".join(cell.strip(SPACES).split()) for cell in line]
        has_numbers = any(is_number(cells[index]) for index in numeric)
        # Below the data, a row with numbers is a total unless its first cell tries to be a date.
        if has_numbers and (row < last or re.fullmatch(r"\W*\d[\w\W]{3,24}", cells[at])):
            damaged.append(f"{table.file} line {table.lines[row]}: {cells[at][:40]!r} is no date")
        elif (
            row < last
            and role(cells[at]) == "date"
            and any(cells[i] not in ("", table.headings[i]) for i in numeric)
        ):
            raise StudyError(
                f"{table.file}: a second table, with other columns, starts in line "
                f"{table.lines[row]}. Keep one table in a file."
            )
        else:
            notes += any(cells)
    if notes:
        note = f"Skipped {counted(notes, 'line')} of notes, totals or headers in {table.file}."
        findings.note("notes", note, notes)
    return damaged
