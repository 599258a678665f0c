"""A covariate file, read by the same rules as prices but with every numeric column kept."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.moments import has_times, write_moments
from nextclose.datasets.cleaning import rules
from nextclose.datasets.cleaning.clocks import Clock, on_clock
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.layouts import value_columns
from nextclose.datasets.cleaning.merging import merge_columns
from nextclose.datasets.cleaning.pieces import join_pieces, note_pieces
from nextclose.datasets.cleaning.prices import Cleaned
from nextclose.datasets.cleaning.rows import DatedRows, read_rows
from nextclose.datasets.formats.choices import Choice
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import CleanSettings, PieceFile

# These settings are about the price file. A covariate file uses one only where it is ambiguous.
SHARED = ("date_order", "date_origin", "time_zone", "decimal", "sheet")


def read_covariate(
    path: Path,
    settings: CleanSettings,
    series: Collection[str],
    prices: Cleaned | None = None,
    pieces: Sequence[PieceFile] = (),
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table ([series,] date, then numbers; one row a date), and the record of reading it.

    The rows of the study's `series` keep their series column.
    Other tickers describe the market at large, and each gets columns of its own. Intraday
    bars are put on the clock of the `prices`, and merged into days if those are daily or longer.
    The `pieces` are joined to the end of the file.
    """
    table, clock, how, findings = _read_file(path, settings, prices.clock if prices else None)
    appended = []
    if pieces:
        theirs = clock or (prices.clock if prices else None)
        later = (
            (
                piece.path.name,
                _read_file(piece.path, piece.settings(settings), theirs, bool(clock))[0],
            )
            for piece in pieces
        )
        table, joined = join_pieces(table, later, are_prices=False)
        appended = note_pieces(joined, findings)
    if clock and not (prices and has_times(prices.prices["date"])):
        table = _by_day(table, clock, settings, prices.closing if prices else None, findings)
    table = _for_series(table[["series", "date", *value_columns(table)]], series, path.name)
    first, last = write_moments([table["date"].min(), table["date"].max()])
    record = {
        "file": path.name,
        "rows": len(table),
        "first": first,
        "last": last,
        "columns": [name for name in table if name not in ("series", "date")],
        **how,
        "appended": appended,
        "decisions": findings.decisions,
    }
    return table.reset_index(drop=True), record


def _read_file(
    path: Path, settings: CleanSettings, theirs: Clock | None, intraday: bool = False
) -> tuple[pd.DataFrame, Clock | None, dict[str, str], Findings]:
    """A long table in order of time, its clock, how it was read and what was decided."""
    rows, findings = _read_rows(path, settings)
    for column in rows.columns:
        rows.refuse_if_mostly_text(column, settings)
    cells = [rows.describe(column, row) for column in rows.columns for row in column.unreadable]
    rules.settle_unreadable(rows.undated + cells, settings, findings)
    table = _table(rows)
    names = value_columns(table)
    zone = theirs.zone if theirs else None
    # Bars are assumed to be stamped with their start. If that is wrong, their values become
    # available one bar late, which cannot leak.
    reading = settings.model_copy(update={"stamped": "start"})
    table, clock = on_clock(table, reading, path.name, findings, zone, intraday)
    if clock and theirs and (clock.zone is None) != (theirs.zone is None):
        unzoned = path.name if theirs.zone else "the prices"
        raise Choice(
            f"The times of {unzoned} have no zone, so {path.name} cannot be lined up with the "
            "prices. Any zone's name will do as the answer.",
            "time_zone",
            [(zone, "if those times are in this zone") for zone in ("UTC", "America/New_York")],
        )
    if (infinite := np.isinf(table[names])).any(axis=None):
        note = "Read infinite values in {rows} as missing."
        findings.note_rows("infinite", note, table[infinite.any(axis=1)])
        table[names] = table[names].mask(infinite)
    table = rules.one_row_a_date(rules.in_order(table), names, settings, findings)
    findings.raise_questions(path.name)
    return table, clock, rows.how, findings


def _by_day(
    table: pd.DataFrame,
    clock: Clock,
    settings: CleanSettings,
    closing: pd.Series | None,
    findings: Findings,
) -> pd.DataFrame:
    """Intraday bars merged into days. One that ends after the prices' close counts for the next.

    `closing` has that moment for each date. Where it is unknown, it may be as early as midnight.
    """
    ends = table["date"] + pd.Timedelta(seconds=clock.bar)
    days = (ends - pd.Timedelta(seconds=1)).dt.normalize()
    close = days + pd.Timedelta(f"{settings.closes_at or '0:00'}:00")
    if closing is not None and not settings.closes_at:
        close = days.map(closing).fillna(close)
    days = days.mask(ends > close, days + pd.Timedelta(days=1))
    note = "Merged intraday bars into days, each ending at the close of the prices."
    if closing is None and not settings.closes_at:
        note = (
            "Merged intraday bars into days. Each counts from the next day on, since the prices' "
            'closing time is unknown; give it as clean.closes_at, such as "16:00".'
        )
    findings.note("resampled", note, len(table))
    keys = table[["series"]].assign(date=days)
    first = ~keys.duplicated().to_numpy()
    values = table[value_columns(table)]
    merged = merge_columns(values, first.cumsum(), settings.merge_columns, False, findings)
    return keys[first].join(merged.set_axis(keys.index[first]))


def _read_rows(path: Path, settings: CleanSettings) -> tuple[DatedRows, Findings]:
    unset = {"date_column", "price_column", "series_column", *SHARED}
    while True:
        findings, own = Findings(), settings.model_copy(update=dict.fromkeys(unset))
        try:
            return read_rows(path, own, findings), findings
        except Choice as choice:
            if choice.key not in unset or getattr(settings, choice.key) is None:
                raise
            unset.remove(choice.key)


def _table(rows: DatedRows) -> pd.DataFrame:
    """A long table, whether the tickers are in a column or in the header."""
    common = {"date": rows.days.astype("datetime64[us]"), **rows.times}
    by_ticker: dict[str, dict[str, np.ndarray]] = {}
    for column in rows.columns:
        name = column.heading if column.ticker else column.name
        name = f"{name} (file)" if name in ("series", "date") else name
        by_ticker.setdefault(column.ticker, {})[name] = column.values
    tables = [
        pd.DataFrame({"series": ticker if rows.series is None else rows.series, **common, **values})
        for ticker, values in by_ticker.items()
    ]
    return pd.concat(tables, ignore_index=True).astype({"series": "category"})


def _for_series(table: pd.DataFrame, series: Collection[str], file: str) -> pd.DataFrame:
    ours = {name.casefold(): name for name in series}
    tickers = table["series"].cat.categories
    matched = {ticker: ours[ticker.casefold()] for ticker in tickers if ticker.casefold() in ours}
    if len(tickers) == 1 and not matched:
        return table.drop(columns="series")
    keys, is_ours = ["series", "date"], table["series"].isin(list(matched))
    own = (
        table[is_ours].astype({"series": "str"}).replace({"series": matched}).drop_duplicates(keys)
    )
    if is_ours.all():
        return own.sort_values(keys)
    market = table[~is_ours].pivot(index="date", columns="series")
    market.columns = [f"{ticker} {name}" for name, ticker in market.columns]
    if not matched:
        return market.reset_index()
    check_size(f"{file}, with a column for each other ticker,", size=8 * len(ours) * market.size)
    repeated = pd.DataFrame({"series": list(series)}).merge(market.reset_index(), how="cross")
    return own.merge(repeated, on=keys, how="outer").sort_values(keys)
