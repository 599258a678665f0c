"""A covariate file, read by the same rules as prices but with every numeric column kept."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextclose.datasets.cleaning import rules
from nextclose.datasets.cleaning.findings import Findings, iso
from nextclose.datasets.cleaning.layouts import SECONDS
from nextclose.datasets.cleaning.rows import DatedRows, read_rows
from nextclose.datasets.settings import CleanSettings, OpenQuestion

SHARED = ("date_order", "decimal", "sheet")


def read_covariate(
    path: Path, settings: CleanSettings, series: Collection[str]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table ([series,] date, then numbers; one row a date), and the record of reading it.

    The table has a series column if the file's tickers include one of the study's `series`.
    Other tickers describe the market at large, and each gets columns of its own.
    """
    # The settings that name columns are about the price file.
    settings = settings.model_copy(
        update=dict.fromkeys(["date_column", "price_column", "series_column"])
    )
    # The date order, decimal mark and sheet may also be meant only for the price file, so they
    # are used only if this file is ambiguous without them.
    try:
        findings = Findings()
        rows = read_rows(path, settings.model_copy(update=dict.fromkeys(SHARED)), findings)
    except OpenQuestion:
        findings = Findings()
        rows = read_rows(path, settings, findings)
    cells = [rows.describe(column, row) for column in rows.columns for row in column.unreadable]
    rules.settle_unreadable(rows.undated + cells, settings, findings)
    table = _table(rows)
    names = [name for name in table if name not in ("series", "date", SECONDS)]
    if (infinite := np.isinf(table[names])).any(axis=None):
        note = "Read infinite values in {rows} as missing."
        findings.note_rows("infinite", note, table[infinite.any(axis=1)])
        table[names] = table[names].mask(infinite)
    table = rules.one_row_a_date(rules.in_order(table), names, settings, findings)
    findings.raise_questions(path.name)
    table = _for_series(table.drop(columns=SECONDS), series)
    first, last = iso([table["date"].min(), table["date"].max()])
    record = {
        "file": path.name,
        "rows": len(table),
        "first": first,
        "last": last,
        "columns": [name for name in table if name not in ("series", "date")],
        **rows.how,
        "decisions": findings.decisions,
    }
    return table.reset_index(drop=True), record


def _table(rows: DatedRows) -> pd.DataFrame:
    """A long table, whether the tickers are in a column or in the header."""
    common = {"date": rows.days.astype("datetime64[us]"), SECONDS: rows.seconds}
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


def _for_series(table: pd.DataFrame, series: Collection[str]) -> pd.DataFrame:
    ours = {name.casefold(): name for name in series}
    tickers = {ticker: ours.get(ticker.casefold()) for ticker in table["series"].cat.categories}
    if any(tickers.values()):
        names = {ticker: name or ticker for ticker, name in tickers.items()}
        table = table.assign(series=table["series"].map(names).astype("str"))
        return table.drop_duplicates(["series", "date"]).sort_values(["series", "date"])
    if len(tickers) == 1:
        return table.drop(columns="series")
    wide = table.pivot(index="date", columns="series")
    wide.columns = [f"{ticker} {name}" for name, ticker in wide.columns]
    return wide.reset_index()
