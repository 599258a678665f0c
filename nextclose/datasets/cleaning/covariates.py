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
from nextclose.datasets.formats.choices import Choice
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import CleanSettings

# These settings are about the price file. A covariate file uses one only where it is ambiguous.
SHARED = ("date_order", "date_origin", "time_zone", "decimal", "sheet")


def read_covariate(
    path: Path, settings: CleanSettings, series: Collection[str]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table ([series,] date, then numbers; one row a date), and the record of reading it.

    The rows of the study's `series` keep their series column.
    Other tickers describe the market at large, and each gets columns of its own.
    """
    rows, findings = _read_rows(path, settings)
    for column in rows.columns:
        rows.refuse_if_mostly_text(column, settings)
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
    table = _for_series(table.drop(columns=SECONDS), series, path.name)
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
