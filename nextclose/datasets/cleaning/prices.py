"""A file or folder of prices, read and cleaned."""

from collections.abc import Sequence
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
from nextclose.datasets.cleaning.findings import TRADING_DAY, Findings
from nextclose.datasets.cleaning.jumps import find_jumps
from nextclose.datasets.cleaning.layouts import ADJUSTED, find_parts, value_columns
from nextclose.datasets.cleaning.negatives import drop_non_positive
from nextclose.datasets.cleaning.other_columns import adjust_other_columns
from nextclose.datasets.cleaning.pieces import join_pieces, note_pieces
from nextclose.datasets.cleaning.resampling import closing_times, resample
from nextclose.datasets.cleaning.rows import read_rows
from nextclose.datasets.cleaning.stated_splits import with_stated_splits
from nextclose.datasets.fetch.sources import files_of, stem
from nextclose.datasets.formats.names import BAR_ROLES
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import Basis, CleanSettings, Kind, OpenQuestion, PieceFile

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
    pieces: Sequence[PieceFile] = (),
) -> Cleaned:
    """Read and clean `path`, or raise one OpenQuestion with everything the user must answer.

    `ticker` names a single series. The series of a folder are named by their files, unless a
    file names its own. Many questions about prices are added to `answers`, for the caller to save.
    With `ask` off, prices are neither checked nor corrected, and questions about rows take their
    default answer, which is good enough to compare two versions of a file. Newer rows for an
    intraday study are put on the clock that they are `continuing`. The `pieces` are joined to the
    end before prices are checked, so that checks and answers apply to the whole history.
    """
    settings, findings = settings or CleanSettings(), Findings()
    table, files = _read_files(path, settings, ticker, findings)
    named = set(table["series"].cat.categories)
    zone = continuing.zone if continuing else None
    table, clock = on_clock(table, settings, path.name, findings, zone, bool(continuing))
    table, are_prices = _usable_rows(table, settings, kind, findings)
    answered, appended = answers.added_to(settings) if answers else settings, []
    if pieces and len(table):
        later = (_read_piece(piece, settings, kind, named, clock, findings) for piece in pieces)
        wrong = [*answered.drop_rows, *answered.rescale_rows]
        by_clock = clock and table[TRADING_DAY].equals(table["date"].dt.normalize())
        table, joined = join_pieces(table, later, wrong_rows=wrong)
        if by_clock:
            # A piece that is written in another zone has its midnight elsewhere.
            table[TRADING_DAY] = table["date"].dt.normalize()
        appended = note_pieces(joined, findings)
    if ask:
        if are_prices and len(table):
            table = _check_prices(table, settings, answered, basis, answers, findings)
        else:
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
        "appended": appended,
        "decisions": findings.decisions,
    }
    leading = ["series", "date", "close", *(name for name in BAR_ROLES if name in table)]
    others = [name for name in value_columns(table) if name not in leading]
    names = table["series"].cat.categories.astype("str").array.take(table["series"].cat.codes)
    prices = table[leading + others].reset_index(drop=True).assign(series=names)
    return Cleaned(prices, record, clock, closing)


def _usable_rows(
    table: pd.DataFrame, settings: CleanSettings, kind: Kind, findings: Findings
) -> tuple[pd.DataFrame, bool]:
    """The rows in order, one for each date that has a value, and whether they pass as prices."""
    table = rules.drop_missing(rules.in_order(table), findings)
    are_prices = kind == "price"
    if are_prices:
        table, are_prices = drop_non_positive(table, settings, findings)
    return rules.one_row_a_date(table, ["close"], settings, findings), are_prices


def _read_piece(
    piece: PieceFile,
    shared: CleanSettings,
    kind: Kind,
    series: set[str],
    clock: Clock | None,
    findings: Findings,
) -> tuple[str, pd.DataFrame]:
    """The name and rows of a piece. If it names no series, it is the only one or its file's."""
    settings, own = piece.settings(shared), Findings(questions=findings.questions)
    table, _ = _read_files(piece.path, settings, None, own)
    names = list(table["series"].cat.categories)
    if len(names) == 1 and (len(series) == 1 or names == [UNNAMED]):
        name = next(iter(series)) if len(series) == 1 else stem(piece.path.name)
        table = _renamed(table, {names[0]: name})
    elif len(series) == 1 and series < set(names):
        table = table[table["series"].isin(series)]
    zone = clock.zone if clock else None
    table, its = on_clock(table, settings, piece.path.name, own, zone, bool(clock))
    if its and not clock:
        raise StudyError(
            f"{piece.path.name} has intraday bars, but the data that it should continue has not. "
            "Export bars of the same size."
        )
    table, _ = _usable_rows(table, settings, kind, own)
    if table.empty:
        raise StudyError(f"{piece.path.name} has no row with a date and a price. Export it again.")
    # Exports overlap, so most of what is decided about one has been said of the one before.
    findings.decisions += [new for new in own.decisions if new not in findings.decisions]
    findings.answer_in |= own.answer_in
    return piece.path.name, table


def _check_prices(
    table: pd.DataFrame,
    in_params: CleanSettings,
    settings: CleanSettings,
    basis: Basis,
    answers: AnswerFile | None,
    findings: Findings,
) -> pd.DataFrame:
    """Apply the answers in `settings`, and ask about every price that still looks wrong."""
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
