"""The rules that drop rows, and the checks that only report. Tables are sorted by series and date.

Each rule looks only at the rows of one date, so later prices never decide which rows are kept.
"""

import numpy as np
import pandas as pd

from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning.findings import Findings, places
from nextclose.datasets.cleaning.layouts import DAMAGED, SECONDS, value_columns
from nextclose.datasets.cleaning.merging import merge_bars
from nextclose.datasets.rhythms import LONGEST_STEP
from nextclose.datasets.settings import CleanSettings

ENOUGH_DAILY_ROWS = 750
STALE_ROWS = 5


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sorted by series, date and time; rows that tie stay in the order of the file."""
    key = _row_key(table)
    if (np.diff(key) > 0).all():
        return table
    return table.take(np.argsort(key * 86_400 + table[SECONDS].to_numpy() % 86_400, kind="stable"))


def _days(table: pd.DataFrame) -> np.ndarray:
    return table["date"].to_numpy().view(np.int64) // 86_400_000_000


def _row_key(table: pd.DataFrame) -> np.ndarray:
    """One integer for each series and date, which sorts much faster than the two columns."""
    return (table["series"].cat.codes.to_numpy().astype(np.int64) << 24) + _days(table)


def continues(table: pd.DataFrame) -> np.ndarray:
    """Whether each row belongs to the same series as the row before it."""
    return np.diff(table["series"].cat.codes.to_numpy(), prepend=-1) == 0


def previous(table: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Each row's value in the row before, or NaN in the first row of a series."""
    return np.where(continues(table), np.roll(values, 1), np.nan)


def settle_unreadable(cases: list[str], settings: CleanSettings, findings: Findings) -> None:
    if cases and settings.unreadable == "stop":
        findings.ask(
            f"{counted(len(cases), 'cell')} cannot be read",
            cases,
            "Correct the file and run `nextclose use`, or leave them out by setting, under clean:"
            "\n    unreadable: drop",
        )
    elif cases:
        note = f"Left out {counted(len(cases), 'unreadable cell')}: {listed(cases, 5, '; ')}."
        findings.note("unreadable", note, len(cases))


def drop_missing(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    missing = table["close"].isna()
    findings.note_rows("missing", "Dropped {rows} with no value.", table[missing & ~table[DAMAGED]])
    findings.note_rows(
        "unreadable", "Dropped {rows} with an unreadable value.", table[table[DAMAGED]]
    )
    return table[~missing]


def one_row_a_date(
    table: pd.DataFrame, values: list[str], settings: CleanSettings, findings: Findings
) -> pd.DataFrame:
    """Merge the rows of a date if they agree on `values`; otherwise ask, or keep one as told."""
    key = _row_key(table)
    again = np.diff(key, prepend=key[:1] - 1) == 0
    if not again.any():
        return table
    shared = again | np.append(again[1:], False)
    rows, groups = table[shared], table[shared].groupby(key[shared])
    differ = (groups[values].transform("max") > groups[values].transform("min")).any(axis=1)
    dropped = again[shared]
    findings.note_rows("repeated", "Dropped {rows} that repeated another.", rows[dropped & ~differ])
    keep = "first" if settings.duplicates == "first" else "last"
    note = f"Dropped {{rows}} that shared a date, keeping the {keep} of each date."
    findings.note_rows("duplicate", note, rows[dropped & differ])
    if differ.any() and settings.duplicates == "stop":
        _ask_about_duplicates(rows[differ], values, findings)
    merged = groups.first() if keep == "first" else groups.last()
    if keep == "last":
        bars = rows[value_columns(table)].groupby([key[shared], rows[SECONDS].to_numpy()]).last()
        if len(bars) > len(merged):
            merged = _with_days_bar(merged, bars, values == ["close"], settings, findings)
    table = in_order(pd.concat([table[~shared], merged], ignore_index=True))
    # If every date was merged, a column that was left out has no values at all.
    return table[merged.columns] if shared.all() else table


def _with_days_bar(
    days: pd.DataFrame,
    bars: pd.DataFrame,
    are_prices: bool,
    settings: CleanSettings,
    findings: Findings,
) -> pd.DataFrame:
    """`days` with each column merged from the intraday `bars`, which are indexed by day and time.

    A covariate with no rule keeps its latest reading. In a price file it may be a count or a
    return for the last bar alone, so it is left out.
    """
    merged, unknown = merge_bars(bars, bars.index.get_level_values(0), settings.merge_columns)
    if unknown:
        action = "Left out" if are_prices else "Kept each day's last value of"
        note = (
            f"{action} {listed([repr(name) for name in unknown], 50)} in merging intraday bars. "
            "clean.merge_columns can give a column its rule: first, last, min, max, sum or mean."
        )
        findings.note("unmerged_columns", note, len(unknown))
    days = days.assign(**{str(name): column for name, column in merged.items()})
    return days.drop(columns=unknown if are_prices else [])


def _ask_about_duplicates(rows: pd.DataFrame, values: list[str], findings: Findings) -> None:
    firsts = rows.drop_duplicates(["series", "date"])
    cases = places(firsts)
    for index, (series, date) in enumerate(firsts[["series", "date"]].head(10).to_numpy()):
        day = rows.loc[(rows["series"] == series) & (rows["date"] == date), values]
        numbers = day[day.nunique().idxmax()].dropna().unique()
        cases[index] += ": " + listed([f"{number:.10g}" for number in numbers], 4)
    intraday = rows[SECONDS].nunique() > 1
    findings.ask(
        f"{counted(len(cases), 'date')} with more than one value"
        + (", which looks like intraday data" if intraday else ""),
        cases,
        "If the rows belong to different tickers, name their column in clean.series_column. "
        "To keep each date's last value (or its first), set, under clean:\n    duplicates: last",
    )


def rhythm(table: pd.DataFrame) -> str:
    """How often the table has a row, such as "daily", going by the median step between dates."""
    steps = np.diff(_days(table), prepend=0)[continues(table)]
    return next(
        name for name, step in LONGEST_STEP.items() if 2 * (steps <= step).sum() >= len(steps)
    )


def report_weaknesses(table: pd.DataFrame, findings: Findings) -> None:
    """Note long gaps, runs of equal values and short series, without changing the table."""
    pace, follows = rhythm(table), continues(table)
    longest = max(10, 1.5 * LONGEST_STEP[pace])
    gap = follows & (np.diff(_days(table), prepend=0) > longest)
    note = f"{{rows}} came after a gap of more than {longest:.0f} days."
    findings.note_rows("gap", note, table[gap])

    unchanged = follows & (np.diff(table["close"].to_numpy(), prepend=np.nan) == 0)
    stretch = np.cumsum(~unchanged)
    stale = np.bincount(stretch)[stretch] >= STALE_ROWS
    note = f"{{rows}} lie in stretches of {STALE_ROWS} or more equal values, which may be stale."
    findings.note_rows("stale", note, table[stale])

    if pace == "daily":
        spans = table.groupby("series", observed=True)["date"].agg(["size", "min", "max"])
        for series, rows, *ends in spans[spans["size"] < ENOUGH_DAILY_ROWS].itertuples():
            note = f"with fewer than {ENOUGH_DAILY_ROWS}, a test has little power."
            findings.note("short", f"Only {counted(rows, 'daily row')}: {note}", rows, series, ends)
