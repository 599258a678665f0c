"""A sheet's cells interpreted: a date for each row, its series, and columns of numbers."""

import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.core.errors import StudyError
from nextclose.datasets.cleaning.findings import Findings, counted, iso
from nextclose.datasets.formats.dates import parse_times
from nextclose.datasets.formats.dating import column_names, find_dates, named_column
from nextclose.datasets.formats.names import PRICE_ROLES, role, with_role
from nextclose.datasets.formats.numbers import (
    SPACES,
    find_decimal,
    holds_numbers,
    is_number,
    parse_numbers,
    sample,
)
from nextclose.datasets.formats.sheets import Sheet, read_sheet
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
class Rows:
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


def read_rows(path: Path, settings: CleanSettings, findings: Findings) -> Rows:
    sheet = read_sheet(path, settings.sheet)
    names = column_names(sheet)
    at, dates = find_dates(sheet, settings.date_column, settings.date_order)
    dated = ~np.isnat(dates.days)
    keep = np.flatnonzero(dated)
    steps = np.diff(dates.days[keep].view(np.int64))
    if (steps < 0).sum() > (steps > 0).sum():
        keep = keep[::-1]
    whole = len(keep) == len(dated) and keep[0] == 0
    cells = {
        name: column if whole else column.take(keep)
        for name, column in zip(names, sheet.columns, strict=True)
        if name != names[at]
    }
    seconds = dates.seconds[keep]
    for name in with_role(list(cells), "time")[:1]:
        if len(cells) > 1 and _all_match(r" ?(\d\d?:\d\d.*|\d{1,6})", cells[name]):
            seconds = seconds + parse_times(cells.pop(name))
    series = _take_series(cells, dates.days[keep], settings.series_column, sheet.file)

    wanted = (
        settings.price_column
        if isinstance(settings.price_column, list)
        else [settings.price_column]
    )
    numeric = {
        name: column
        for name, column in cells.items()
        if holds_numbers(column) or name in wanted or _damaged_prices(name, column)
    }
    decimal = find_decimal(numeric.values(), sheet.file, sheet.separator, settings.decimal)
    columns, position = [], {name: index for index, name in enumerate(names)}
    for name, column in numeric.items():
        values, bad = parse_numbers(column, decimal)
        heading = sheet.names[position[name]]
        if len(numeric) > 1 and _numbers_rows(heading, values, position[name] < at):
            continue
        rows = np.flatnonzero(bad)
        texts = dict(zip(rows.tolist(), column.take(rows).to_pylist(), strict=True))
        ticker = sheet.tickers[position[name]] if sheet.tickers else ""
        columns.append(Column(name, heading, ticker, values, texts))
    if not columns:
        raise StudyError(f"{sheet.file} has dates but no column of numbers. Export it again.")

    undated = _undated(sheet, at, dated, [position[c.name] for c in columns], findings)
    if len(undated) > max(10, len(keep) / 4):
        # Leaving these out would keep the rest, which fit a date's spelling only by chance.
        raise StudyError(
            f"{undated[0]}, nor are {len(undated) - 1:,} more. "
            "Write all dates in one way, such as 2024-01-31."
        )
    how = {"date_column": names[at], "date_format": dates.spelling, "decimal": decimal}
    return Rows(
        sheet.file, dates.days[keep], seconds, sheet.lines[keep], series, columns, undated, how
    )


def _damaged_prices(name: str, cells: pa.Array) -> bool:
    """A price column that is unreadable or empty must be reported, not passed over for another."""
    return role(name) in PRICE_ROLES and not pa.types.is_temporal(cells.type)


def _numbers_rows(heading: str, values: np.ndarray, before_date: bool) -> bool:
    """Whether a column is an index: row numbers, perhaps shuffled or thinned out."""
    if not ROW_NUMBER.fullmatch(heading) or not (values % 1 == 0).all():
        return False
    return before_date or bool(values.min() <= 1 and (np.abs(np.diff(values)) == 1).all())


def _take_series(
    cells: dict[str, pa.Array], days: np.ndarray, setting: str | None, file: str
) -> pd.Categorical | None:
    """Each row's series, if a column names it. Columns of names and codes leave `cells`."""
    if setting:
        return _labels(cells.pop(named_column(list(cells), setting, "series_column", file)))
    found = None
    for name in with_role(list(cells), "ticker", "label"):
        # A column of prices may be headed by a ticker that happens to be such a word: COIN.
        numeric = holds_numbers(cells[name])
        if numeric and (len(cells) == 1 or not _all_match("[^.,]*", cells[name])):
            continue
        labels = _labels(cells[name])
        count = len(labels.categories)
        if numeric and 2 * count > max(len(days), 2) and len(pd.unique(days)) == len(days):
            continue
        del cells[name]
        if found is not None:
            continue
        if role(name) == "ticker":
            found = labels
        elif count > 1:
            pairs = days.astype(np.int64) * count + labels.codes
            found = (
                labels if len(pd.unique(pairs)) > len(pd.unique(days.astype(np.int64))) else None
            )
    return found


def _labels(cells: pa.Array) -> pd.Categorical:
    """Names that differ only in case or spacing are one. A blank repeats the name above it."""
    distinct = cells.cast(pa.string()).fill_null("").dictionary_encode()
    texts = [_unguarded(t) for t in distinct.dictionary.to_pylist()]
    spellings = {text.casefold(): text for text in sorted(texts, reverse=True)}
    names = pd.Categorical([spellings[text.casefold()] or None for text in texts])
    labels = pd.Series(names.take(distinct.indices.to_numpy()))
    if labels.isna().all():
        return pd.Categorical([""] * len(labels))
    return pd.Categorical(labels.ffill().bfill() if labels.hasnans else labels)


def _unguarded(text: str) -> str:
    """0700 for `'0700` or `="0700"`, which stop a spreadsheet from making a number of it."""
    return re.sub(r"^'|^=\"(.*)\"$", r"\1", normalize("NFC", text).strip(SPACES))


def _all_match(pattern: str, cells: pa.Array) -> bool:
    return all(
        re.fullmatch(pattern, text) for text in sample(cells.cast(pa.string()).fill_null(""))
    )


def _undated(
    sheet: Sheet, at: int, dated: np.ndarray, numeric: list[int], findings: Findings
) -> list[str]:
    """Rows without a date are either notes, which are skipped, or damaged data, described here."""
    rows = np.flatnonzero(~dated)
    if not len(rows):
        return []
    last = np.flatnonzero(dated)[-1]
    texts = [
        cells.take(rows).cast(pa.string()).fill_null("").to_pylist() for cells in sheet.columns
    ]
    damaged, notes = [], 0
    for row, line in zip(rows, zip(*texts, strict=True), strict=True):
        cells = [" ".join(cell.strip(SPACES).split()) for cell in line]
        has_numbers = any(is_number(cells[index]) for index in numeric)
        # Below the data, a row with numbers is a total unless its first cell tries to be a date.
        if has_numbers and (row < last or re.fullmatch(r"\W*\d[\w\W]{3,24}", cells[at])):
            damaged.append(f"{sheet.file} line {sheet.lines[row]}: {cells[at][:40]!r} is no date")
        elif (
            row < last
            and role(cells[at]) == "date"
            and any(cells[i] not in ("", sheet.names[i]) for i in numeric)
        ):
            raise StudyError(
                f"{sheet.file}: a second table, with other columns, starts in line "
                f"{sheet.lines[row]}. Keep one table in a file."
            )
        else:
            notes += any(cells)
    if notes:
        note = f"Skipped {counted(notes, 'line')} of notes, totals or headers in {sheet.file}."
        findings.note("notes", note, notes)
    return damaged
