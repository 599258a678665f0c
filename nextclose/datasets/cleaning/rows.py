"""Interpret a file's cells: a date and a series for each row, and columns of numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment
from nextclose.core.words import counted
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.tickers import correct_tickers, take_series
from nextclose.datasets.formats.date_column import find_dates
from nextclose.datasets.formats.dates import parse_times
from nextclose.datasets.formats.names import PRICE_ROLES, fold, role
from nextclose.datasets.formats.numbers import (
    SPACES,
    all_match,
    as_text,
    find_decimal,
    holds_numbers,
    is_number,
    parse_numbers,
    sample,
)
from nextclose.datasets.formats.raw_table import RawTable, read_raw_table
from nextclose.datasets.settings import CleanSettings

# Working columns for the time of each row, as in `Dates`. The line break keeps them apart from any
# real heading.
SECONDS, OFFSET, UTC_TIME = "\nseconds", "\noffset", "\nutc"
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
    times: dict[str, np.ndarray]  # the working columns SECONDS, OFFSET and UTC_TIME
    lines: np.ndarray
    series: pd.Categorical | None
    columns: list[Column]
    undated: list[str]  # descriptions of the rows left out for an unreadable date or a lost cell
    how: dict[str, str]  # how the file was read, for the record

    def describe(self, column: Column, row: int) -> str:
        heading = f"{column.ticker} {column.name}".strip()
        return (
            f"{self.file} line {self.lines[row]} ({write_moment(self.days[row])}): "
            f"{column.unreadable.get(row, str(column.values[row]))[:40]!r} under {heading!r}"
        )

    def refuse_if_mostly_text(self, column: Column, settings: CleanSettings) -> None:
        """Dropping the unreadable rows is no remedy when they are most of the column."""
        readable = int(np.count_nonzero(~np.isnan(column.values)))
        agreed = settings.unreadable == "drop" and readable
        if len(column.unreadable) > max(readable, 2) and not agreed:
            row, text = next(iter(column.unreadable.items()))
            raise StudyError(
                f"{self.describe(column, row)} is not a number, nor are "
                f"{len(column.unreadable) - 1:,} more. {_how_to_write(text)}"
            )


def _how_to_write(text: str) -> str:
    if re.fullmatch(r"\d+[-'’ ]\d[\d/ ]*\+?", text.strip()):
        return (
            "Prices in fractions, such as 100-04 for 100 and 4/32, are not read. "
            "Export them as decimals, such as 100.125."
        )
    return "Export the values as plain numbers, such as 1234.5."


def read_rows(path: Path, settings: CleanSettings, findings: Findings) -> DatedRows:
    table = read_raw_table(path, settings.sheet)
    names = table.names
    at, dates = find_dates(table, settings)
    dated = ~np.isnat(dates.days)
    shifted = [row for row in sorted(table.shifted) if dated[row]]
    keep = np.setdiff1d(np.flatnonzero(dated), shifted, assume_unique=True)
    steps = np.diff(dates.days[keep].view(np.int64))
    if (steps < 0).sum() > (steps > 0).sum():
        keep = keep[::-1]
    whole = len(keep) == len(dated) and keep[0] == 0
    cells = {
        name: column if whole else column.take(keep)
        for name, column in zip(names, table.columns, strict=True)
        if name != names[at]
    }
    times = {SECONDS: dates.seconds[keep], OFFSET: dates.offsets[keep], UTC_TIME: dates.utc[keep]}
    wanted = np.atleast_1d(settings.price_column or []).tolist()
    # A column that the user named as the price is never taken for times, tickers or an index.
    wanted = [name for name in cells if fold(name) in map(fold, wanted)]
    if name := _time_column(cells, [*wanted, settings.series_column]):
        # Any UTC offset in the date column is dropped, as it need not apply to a separate column
        # of times.
        times = {SECONDS: times[SECONDS] + parse_times(cells.pop(name))}
        times |= dict.fromkeys((OFFSET, UTC_TIME), np.full(len(keep), np.nan))
    days, lines = dates.days[keep], table.lines[keep]
    series = take_series(
        cells,
        days + times[SECONDS].astype("timedelta64[s]"),
        wanted,
        settings.series_column,
        table.file,
    )
    if series is not None:
        series = correct_tickers(series, days, lines, table.file, settings, findings)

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
        if (
            len(numeric) > 1
            and name not in wanted
            and _is_row_index(heading, values, position[name] < at)
        ):
            continue
        rows = np.flatnonzero(bad)
        texts = dict(zip(rows.tolist(), column.take(rows).to_pylist(), strict=True))
        columns.append(Column(name, heading, table.tickers[position[name]], values, texts))
    if not columns:
        text = next((text for column in cells.values() for text in sample(column)), "")
        found = f", only text such as {text[:40]!r}" if text else ""
        raise StudyError(
            f"{table.file} has dates but no column of numbers{found}. {_how_to_write(text)}"
        )

    undated = _undated_rows(table, at, dated, [position[c.name] for c in columns], findings)
    if len(undated) > max(10, len(keep) / 4):
        # When so many dates fail, the format was mistaken and the others are wrong too.
        raise StudyError(
            f"{undated[0]}, nor are {len(undated) - 1:,} more. "
            "Write all dates in one way, such as 2024-01-31."
        )
    undated += [
        f"{table.file} line {table.lines[row]} ({dates.days[row]}): only {table.shifted[row]} "
        "cells, so some may be under the wrong heading"
        for row in shifted
    ]
    how = {"date_column": names[at], "date_format": dates.spelling, "decimal": decimal}
    return DatedRows(table.file, days, times, lines, series, columns, undated, how)


def _time_column(cells: dict[str, pa.Array], taken: list[str | None]) -> str | None:
    """The column with the time of day. Digits without a colon need a heading that says so."""
    for name, column in cells.items():
        pattern = r" ?(\d\d?:\d\d.*|\d{1,6})" if role(name) == "time" else r" ?\d\d?:\d\d(:\d\d)?"
        headed = role(name) == "time" or re.fullmatch(r"column \d+", name)
        if (
            headed
            and len(cells) > 1
            and name not in taken
            and sample(column)
            and all_match(pattern, column)
        ):
            return name
    return None


def _is_price_column(name: str, cells: pa.Array) -> bool:
    """A price column that is unreadable or empty must be reported, not passed over for another."""
    return role(name) in PRICE_ROLES and not pa.types.is_temporal(cells.type)


def _is_row_index(heading: str, values: np.ndarray, before_date: bool) -> bool:
    """Whether a column is an index: row numbers, perhaps shuffled or thinned out."""
    if not ROW_NUMBER.fullmatch(heading) or not (values % 1 == 0).all():
        return False
    return before_date or bool(values.min() <= 1 and (np.abs(np.diff(values)) == 1).all())


def _undated_rows(
    table: RawTable, at: int, dated: np.ndarray, numeric: list[int], findings: Findings
) -> list[str]:
    """Rows without a date are either notes, which are skipped, or damaged data, described here."""
    rows = np.flatnonzero(~dated)
    if not len(rows):
        return []
    first, last = np.flatnonzero(dated)[[0, -1]]
    texts = [as_text(cells.take(rows)).to_pylist() for cells in table.columns]
    damaged, notes, headed_again = [], 0, False
    for row, line in zip(rows, zip(*texts, strict=True), strict=True):
        cells = [" ".join(cell.strip(SPACES).split()) for cell in line]
        has_numbers = any(is_number(cells[index]) for index in numeric)
        if row > last and not has_numbers and all(cells[index] for index in numeric):
            headed_again = True
        # Outside the data, a row with numbers is a remark or a total unless it tries to be dated.
        # Years under a heading of their own are a yearly summary of the table above.
        if row > last:
            yearly = headed_again and re.fullmatch(r"\d{4}", cells[at])
            is_data = not yearly and re.fullmatch(r"\W*\d[\w\W]{3,24}", cells[at]) is not None
        else:
            is_data = row > first or re.fullmatch(r"[^\W\d]\D*", cells[at]) is None
        if has_numbers and is_data:
            damaged.append(f"{table.file} line {table.lines[row]}: {cells[at][:40]!r} is no date")
        elif (
            first < row < last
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
