"""Finding the header among a file's first rows, past titles and above any extra header rows."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from nextclose.datasets.formats.date_text import is_date
from nextclose.datasets.formats.names import (
    CURRENCIES,
    PRICE_ROLES,
    is_bare_ticker,
    is_ticker,
    role,
    with_role,
)
from nextclose.datasets.formats.numbers import SPACES, is_number

HEAD_ROWS = 150  # rows in which the header is looked for
Row = list[str]


@dataclass(frozen=True)
class Header:
    names: Row  # empty if the file has no header
    tickers: Row  # from an extra header row, one over each column; or empty
    start: int  # the first row of data


def data_rows(rows: list[Row]) -> list[bool]:
    """Which rows look like data: those with a date or, if few have one, with two numbers."""
    dated = [len(row) > 1 and any(map(is_date, row)) for row in rows]
    if 4 * sum(dated) > sum(any(row) for row in rows):
        return dated
    return [
        has_date or (not _heading_score(row) and sum(map(_is_figure, row[:20])) > 1)
        for row, has_date in zip(rows, dated, strict=True)
    ]


def find_header(rows: list[Row]) -> Header | None:
    """None if the rows hold no table."""
    rows = [[" ".join(cell.strip(SPACES).split()) for cell in row] for row in rows]
    is_data = data_rows(rows)
    if not any(is_data):
        return None
    # A title may hold a date too, so the header may come after a few rows that look like data.
    seen = list(accumulate(is_data))
    candidates = [
        index
        for index, row in enumerate(rows)
        if not is_data[index] and seen[index] < min(seen[-1], 6) and any(row[1:])
    ]
    candidates = [
        index for index in candidates if not seen[index] or _heading_score(rows[index]) > 1
    ]
    if not candidates:
        return Header([], [], is_data.index(True))
    priced = {i for i in candidates if with_role(rows[i][:40], *PRICE_ROLES)}
    at = max(candidates, key=lambda i: (_heading_score(rows[i]), -seen[i], i in priced, i))
    if not _heading_score(rows[at]):
        # Statistical offices leave the date column unnamed, and put units and sources under the
        # names. The header is then the first row that has a cell in every other column.
        fullest = max(sum(map(bool, rows[i])) for i in candidates)
        at = next((i for i in candidates if sum(map(bool, rows[i][1:])) == fullest), at)
    start = at + 1
    while not is_data[start] and _is_heading(rows[start]):
        start += 1
    width = max(len(row) for row in rows[at:start])
    names, *below = (row + [""] * (width - len(row)) for row in rows[at:start])
    for row in below:
        if not with_role(row[:1], "ticker"):
            names = [b if role(b) == "date" else a for a, b in zip(names, row, strict=True)]
    above = [(row + [""] * width)[:width] for row in reversed(rows[max(at - 2, 0) : at])]
    return Header(*_with_tickers(names, below, above), start)


def _is_figure(cell: str) -> bool:
    """A number, or a date that is written in digits and cannot be read."""
    return is_number(cell) or re.fullmatch(r"\d+([-/.]\d+){2}", cell) is not None


def _heading_score(row: Row) -> int:
    """How many kinds of column the row names; the date counts twice."""
    cells = [cell for cell in row[:40] if cell and not cell[-1].isdigit()]
    if with_role(row[:1], "ticker") and not row[0].isupper():
        cells = [cell for cell in cells if not is_bare_ticker(cell)]
    roles = set(map(role, cells)) - {None, "label"}
    return len(roles) + ("date" in roles)


def _is_heading(row: Row) -> bool:
    """Units or tickers under the names, as opposed to a row of data whose date is damaged."""
    return not any(map(is_number, row)) or bool(with_role(row[:2], "ticker", "label"))


def _with_tickers(names: Row, below: list[Row], above: list[Row]) -> tuple[Row, Row]:
    """The names, and the row that says which ticker each column belongs to."""
    first = next((i for i, name in enumerate(names) if role(name) not in (None, "date")), 1)
    repeats = Counter(with_role(names[first:], *PRICE_ROLES))
    several = max(repeats.values(), default=0) > 1
    for row in below + above:
        # DT and DAY can head a date column, but over a column of values they are tickers.
        tickers = [
            "" if role(cell) in ("ticker", "date") and (i < first or not is_ticker(cell)) else cell
            for i, cell in enumerate(row)
        ]
        distinct = set(tickers[first:]) - {""}
        # A spreadsheet merges the cells of the upper row, which leaves all but the first blank.
        merged = row in below and len(distinct) > 1 and "" in names[first:]
        if several or (merged and bool(repeats)):
            filled = _fill_right(names), _fill_right(tickers)
            pairs = set(list(zip(*filled, strict=True))[first:])
            if len(distinct) > 1 and len(pairs) >= sum(map(bool, row[first:])):
                return filled
        elif (ticker := tickers[first]) and (
            row in below or (row is above[0] and all(tickers[first:]))
        ):
            named = bool(with_role(row[:2], "ticker"))
            plain = is_ticker(ticker) and not re.fullmatch(CURRENCIES, ticker.lower())
            if named or (plain and len(distinct) == 1):
                return names, [ticker] * len(names)
    return names, []


def _fill_right(row: Row) -> Row:
    """Fill each blank cell from the cell on its left."""
    return list(accumulate(row, lambda left, cell: str(cell or left)))
