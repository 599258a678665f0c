"""A file or folder of prices, read and cleaned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning import jumps, rules
from nextclose.datasets.cleaning.findings import Findings, iso
from nextclose.datasets.cleaning.layouts import ADJUSTED, DAMAGED, SECONDS, find_parts
from nextclose.datasets.cleaning.rows import read_rows
from nextclose.datasets.fetch.sources import files_of, stem
from nextclose.datasets.formats.names import BAR_ROLES
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import Basis, CleanSettings, Kind, OpenQuestion

UNNAMED = "series"


@dataclass(frozen=True)
class Cleaned:
    prices: pd.DataFrame  # series, date, close, then other columns; sorted by series and date
    record: dict[str, Any]  # ranges, how each file was read, and every decision


def read_prices(
    path: Path,
    settings: CleanSettings | None = None,
    *,
    kind: Kind = "price",
    basis: Basis = "unknown",
    ticker: str | None = None,
) -> Cleaned:
    """Read and clean `path`, or raise one OpenQuestion with everything the user must answer.

    `ticker` names a single series. The series of a folder are named by their files, unless a
    file names its own.
    """
    settings, findings = settings or CleanSettings(), Findings()
    table, files = _read_files(path, settings, ticker, findings)
    named = set(table["series"].cat.categories)
    table = rules.drop_missing(rules.in_order(table), findings)
    if kind == "price":
        table = rules.drop_non_positive(table, settings, findings)
    table = rules.one_row_a_date(table, ["close"], settings, findings)
    if kind == "price" and len(table):
        table = jumps.adjust_for_splits(table, settings, findings)
        if basis not in ("adjusted", "split_adjusted"):
            jumps.ask_about_jumps(table, settings, findings)
    findings.raise_questions(path.name)
    if table.empty:
        raise StudyError(f"{path.name} has no row with both a date and a price. Export it again.")
    for name in sorted(named - set(table["series"].unique())):
        findings.note("empty", "Left out a series with no prices.", 1, name)
    rules.report_weaknesses(table, findings)

    if table[ADJUSTED].all():
        basis = "adjusted"
    elif basis == "unadjusted" and settings.splits:
        basis = "split_adjusted"
    first, last = iso([table["date"].min(), table["date"].max()])
    record = {
        "rows": len(table),
        "series": table["series"].nunique(),
        "first": first,
        "last": last,
        "lowest": float(table["close"].min()),
        "highest": float(table["close"].max()),
        "rhythm": rules.rhythm(table),
        "basis": basis,
        "files": files,
        "decisions": findings.decisions,
    }
    leading = ["series", "date", "close", *(name for name in BAR_ROLES if name in table)]
    others = [name for name in table if name not in (*leading, SECONDS, ADJUSTED, DAMAGED)]
    names = table["series"].cat.categories.astype("str").array.take(table["series"].cat.codes)
    prices = table[leading + others].reset_index(drop=True).assign(series=names)
    return Cleaned(prices, record)


def _read_files(
    path: Path, settings: CleanSettings, ticker: str | None, findings: Findings
) -> tuple[pd.DataFrame, list[dict[str, str]]]:
    """The rows between clean.start and clean.end, and how each file was read."""
    tables, files, unreadable, questions, count = [], [], [], [], 0
    for file in files_of(path):
        try:
            rows = read_rows(file, settings, findings)
            parts = find_parts(rows, settings, findings)
        except OpenQuestion as question:
            questions.append(str(question))
            continue
        count += sum(len(part.table) for part in parts)
        check_size(path.name, rows=count)
        unreadable += rows.undated + [cell for part in parts for cell in part.unreadable]
        columns = list(dict.fromkeys(part.price_column for part in parts))
        files.append({"file": file.name, **rows.how, "price_column": listed(columns, 5)})
        name = stem(file.name) if path.is_dir() else UNNAMED
        tables += [_renamed(part.table, {"": name}) for part in parts]
    if questions:
        raise OpenQuestion(listed(questions, 5, "\n"))
    if not count:
        raise OpenQuestion(
            f"params.yaml: {path.name} has no date between clean.start and clean.end "
            f"({settings.start or 'null'} and {settings.end or 'null'}). Widen the range."
        )
    rules.settle_unreadable(unreadable, settings, findings)
    names = sorted({name for table in tables for name in table["series"].cat.categories})
    tables = [table.assign(series=table["series"].cat.set_categories(names)) for table in tables]
    table = pd.concat(tables, ignore_index=True)
    if ticker and len(names) == 1:
        table = _renamed(table, {names[0]: ticker})
    if settings.start or settings.end:
        span = iso([table["date"].min(), table["date"].max()])
        note = f"Kept the {counted(count, 'row')} between clean.start and clean.end."
        findings.note("range", note, count, dates=span)
    return table, files


def _renamed(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return table.assign(series=table["series"].cat.rename_categories(names))
