"""A file or folder of prices, read and cleaned."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import has_times, write_moments
from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning import rules
from nextclose.datasets.cleaning.answers import ANSWERS_FILE, AnswerFile, ask_about_prices
from nextclose.datasets.cleaning.bar_checks import check_bars
from nextclose.datasets.cleaning.clocks import Clock, on_clock
from nextclose.datasets.cleaning.corrections import correct, drop_named_rows
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.jumps import find_jumps
from nextclose.datasets.cleaning.layouts import ADJUSTED, find_parts, value_columns
from nextclose.datasets.cleaning.negatives import drop_non_positive
from nextclose.datasets.cleaning.other_columns import adjust_other_columns
from nextclose.datasets.cleaning.resampling import closing_times, resample
from nextclose.datasets.cleaning.rows import read_rows
from nextclose.datasets.cleaning.stated_splits import with_stated_splits
from nextclose.datasets.fetch.sources import files_of, stem
from nextclose.datasets.formats.names import BAR_ROLES
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import Basis, CleanSettings, Kind, OpenQuestion

UNNAMED = "series"


@dataclass(frozen=True)
class Cleaned:
    prices: pd.DataFrame  # series, date, close, then other columns; sorted by series and date
    record: dict[str, Any]  # ranges, how each file was read, and every decision
    clock: Clock | None = None  # of the file's bars, if they are intraday
    closing: pd.Series | None = None  # when each day ended, if days were built from intraday bars


def read_prices(
    path: Path,
    settings: CleanSettings | None = None,
    *,
    kind: Kind = "price",
    basis: Basis = "unknown",
    ticker: str | None = None,
    answers: AnswerFile | None = None,
    ask: bool = True,
    continuing: Clock | None = None,
) -> Cleaned:
    """Read and clean `path`, or raise one OpenQuestion with everything the user must answer.

    `ticker` names a single series. The series of a folder are named by their files, unless a
    file names its own. Many questions about prices are added to `answers`, for the caller to save.
    With `ask` off, prices are neither checked nor corrected, and questions about rows take their
    default answer, which is good enough to compare two versions of a file. Newer rows for an
    intraday study are put on the clock that they are `continuing`.
    """
    settings, findings = settings or CleanSettings(), Findings()
    table, files = _read_files(path, settings, ticker, findings)
    named = set(table["series"].cat.categories)
    zone = continuing.zone if continuing else None
    table, clock = on_clock(table, settings, path.name, findings, zone, bool(continuing))
    table = rules.drop_missing(rules.in_order(table), findings)
    are_prices = kind == "price"
    if are_prices:
        table, are_prices = drop_non_positive(table, settings, findings)
    table = rules.one_row_a_date(table, ["close"], settings, findings)
    if ask:
        if are_prices and len(table):
            table = _check_prices(table, settings, basis, answers, findings)
        else:
            answered = answers.added_to(settings) if answers else settings
            table = drop_named_rows(table, answered, findings)
        findings.raise_questions(path.name)
    if table.empty:
        raise StudyError(f"{path.name} has no row with both a date and a price. Export it again.")
    for name in sorted(named - set(table["series"].unique())):
        findings.note("empty", "Left out a series with no prices.", 1, name)
    closing = None
    if clock and settings.resample not in (None, "hourly"):
        closing = closing_times(table, clock)
    table = resample(table, clock, settings, kind, path.name, findings)
    rules.report_weaknesses(table, findings)

    if table[ADJUSTED].all():
        basis = "adjusted"
    elif basis == "unadjusted" and any(d["kind"] == "split" for d in findings.decisions):
        basis = "split_adjusted"
    first, last = write_moments(
        [table["date"].min(), table["date"].max()], has_times(table["date"])
    )
    record = {
        "rows": len(table),
        "series": table["series"].nunique(),
        "first": first,
        "last": last,
        "lowest": float(table["close"].min()),
        "highest": float(table["close"].max()),
        "rhythm": rules.rhythm(table),
        **({"clock": asdict(clock)} if clock else {}),
        "basis": basis,
        "files": files,
        "decisions": findings.decisions,
    }
    leading = ["series", "date", "close", *(name for name in BAR_ROLES if name in table)]
    others = [name for name in value_columns(table) if name not in leading]
    names = table["series"].cat.categories.astype("str").array.take(table["series"].cat.codes)
    prices = table[leading + others].reset_index(drop=True).assign(series=names)
    return Cleaned(prices, record, clock, closing)


def _check_prices(
    table: pd.DataFrame,
    in_params: CleanSettings,
    basis: Basis,
    answers: AnswerFile | None,
    findings: Findings,
) -> pd.DataFrame:
    """Apply the user's answers, and ask about every price that still looks wrong."""
    settings = answers.added_to(in_params) if answers else in_params
    source = "params.yaml" if settings == in_params else f"params.yaml or {ANSWERS_FILE}"
    table = correct(with_stated_splits(table, findings), settings, source, findings)
    if table.empty:
        return table
    jumps = find_jumps(table, settings, basis, findings)
    table, bars = check_bars(table, settings, jumps, findings)
    doubts = [doubt for _, doubt in sorted((jumps | bars).items())]
    ask_about_prices(doubts, in_params, answers, findings)
    return adjust_other_columns(table, findings)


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
        span = write_moments([table["date"].min(), table["date"].max()])
        note = f"Kept the {counted(count, 'row')} between clean.start and clean.end."
        findings.note("range", note, count, dates=span)
    return table, files


def _renamed(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return table.assign(series=table["series"].cat.rename_categories(names))
