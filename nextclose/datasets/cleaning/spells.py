"""Read a file of index membership: a row for each spell, with a ticker, a start and an end."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.core.errors import StudyError
from nextclose.core.words import counted, listed
from nextclose.datasets.formats.dates import parse_dates
from nextclose.datasets.formats.names import shown, with_role
from nextclose.datasets.formats.numbers import as_text
from nextclose.datasets.formats.raw_table import RawTable, read_raw_table
from nextclose.datasets.settings import CleanSettings

COLUMNS = ["series", "start", "end"]
# Words in the headings of the three columns, such as `date added`, `MbrEndDt` and `thru`.
HEADINGS = {
    "ticker": r"ticker|symbol|gvkey|constituent",
    "start date": r"start|from|begin|added|addition|entry|join|inclu|first|(^|[ _])in([ _]|$)",
    "end date": r"end|thru|through|until|remov|exit|left|exclu|delet|last|(^|[ _])(to|out)([ _]|$)",
}
# Ways to say that a spell has not ended.
OPEN = r"|-+|\.|n/?a|nan|nat|null|none|present|current|now|today|active|.*(9999|2999).*"


def read_membership(
    path: Path, settings: CleanSettings, prices: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The spells of the series in `prices`, and a record of how well the two files match."""
    table = read_raw_table(path)
    tickers, starts, ends = (_column(table, role) for role in HEADINGS)
    # Both columns are read together, as one may hold the only date that shows the order.
    cells = pd.concat([starts, ends], ignore_index=True)
    given = ~cells.str.fullmatch(OPEN, case=False).to_numpy()
    dates = np.full(len(cells), np.datetime64("NaT"), "datetime64[us]")
    reading = CleanSettings(date_order=settings.date_order, date_origin=table.date_origin)
    dates[given] = parse_dates(pa.array(cells[given].tolist()), path.name, reading).days
    for cell in np.flatnonzero(given & np.isnat(dates)):
        raise StudyError(
            f"{path.name}, line {table.lines[cell % len(tickers)]}: {cells[cell]!r} is not a date. "
            "Write one such as 2020-12-31, or leave the cell empty."
        )
    start, end = np.split(dates, 2)
    for row in np.flatnonzero(end < start):
        raise StudyError(
            f"{path.name}, line {table.lines[row]}: {tickers[row]} ends on {ends[row]}, before it "
            f"starts on {starts[row]}. Correct the dates."
        )

    names = list(prices["series"].unique())
    spellings = {_spelling(name): name for name in names} | {name: name for name in names}
    tickers = tickers.replace(settings.rename_series)
    series = [spellings.get(own) or spellings.get(_spelling(own)) for own in tickers]
    spells = pd.DataFrame({"series": series, "start": start, "end": end})
    if spells["series"].isna().all():
        raise StudyError(
            f"{path.name} has tickers such as {listed(list(tickers.unique()[:3]), 3)}, but the "
            f"prices have {listed(names[:3], 3)}. Use the same tickers in both files."
        )
    first, last = prices["date"].min(), prices["date"].max()
    overlaps = ~(spells["end"] < first) & ~(spells["start"] > last) & (tickers != "")
    record = {
        "file": path.name,
        "members": tickers[overlaps].nunique(),
        "without_prices": sorted(set(tickers[overlaps & spells["series"].isna()])),
        "never_members": sorted(set(names) - set(spells.loc[overlaps, "series"])),
    }
    return spells.dropna(subset="series").sort_values(COLUMNS, ignore_index=True), record


def membership_line(record: dict[str, Any]) -> str:
    line = f"{record['file']}: {counted(record['members'], 'member')} during these dates."
    if absent := record["without_prices"]:
        line += f" There are no prices for {len(absent):,} of them: {listed(absent, 5)}."
    if others := record["never_members"]:
        line += f" Never a member, and so never ranked: {listed(others, 5)}."
    return line


def _column(table: RawTable, role: str) -> pd.Series:
    found = [name for name in table.names if re.search(HEADINGS[role], name, re.IGNORECASE)]
    if role == "ticker":
        found = with_role(table.names, "ticker") or with_role(table.names, "label") or found
    if not found:
        raise StudyError(
            f"{table.file} has no {role} among its columns: {shown(table.names)}. A membership "
            "file needs the columns ticker, start_date and end_date, and the former members too."
        )
    cells = as_text(table.columns[table.names.index(found[0])])
    return pd.Series(cells.to_pylist(), dtype=str).str.strip()


def _spelling(ticker: str) -> str:
    """Vendors write one share class as BRK.B, BRK-B, BRK/B or BRK B."""
    return re.sub(r"[-/_ ]", ".", ticker.upper())
