"""The rules that drop rows, and the checks that only report. Tables are sorted by series and date.

Each rule looks only at the rows of one date, so later prices never decide which rows are kept.
"""

import numpy as np
import pandas as pd

from nextclose.core.moments import DAY, in_seconds
from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning.findings import TRADING_DAY, Findings, places
from nextclose.datasets.cleaning.layouts import DAMAGED, value_columns
from nextclose.datasets.cleaning.merging import merge_columns
from nextclose.datasets.cleaning.rows import SECONDS
from nextclose.datasets.rhythms import LONGEST_STEP, bar_name
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.spacing import Spacing, bar_seconds

ENOUGH_DAILY_ROWS = 750
STALE_ROWS = 5


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sorted by series, date and time; rows that tie stay in the order of the file."""
    key = _row_key(table)
    if (np.diff(key) > 0).all():
        return table
    return table.take(np.lexsort((table[SECONDS].to_numpy() % DAY, key)))


def _days(table: pd.DataFrame) -> np.ndarray:
    return in_seconds(table["date"]) / DAY


def _row_key(table: pd.DataFrame) -> np.ndarray:
    """One integer for each series and date, which sorts much faster than the two columns."""
    return (table["series"].cat.codes.to_numpy(np.int64) << 40) + in_seconds(table["date"])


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
            # A daily file may have a few dates with intraday rows, which make up those days' bars.
            day, are_prices = bars.index.get_level_values(0), values == ["close"]
            days = merge_columns(bars, day, settings.merge_columns, are_prices, findings)
            merged = merged.drop(columns=bars.columns.difference(days.columns))
            merged[days.columns] = days
    table = in_order(pd.concat([table[~shared], merged], ignore_index=True))
    # If every date was merged, a column that was left out has no values at all.
    return table[merged.columns] if shared.all() else table


def _ask_about_duplicates(rows: pd.DataFrame, values: list[str], findings: Findings) -> None:
    firsts = rows.drop_duplicates(["series", "date"])
    cases = places(firsts)
    for index, (series, date) in enumerate(firsts[["series", "date"]].head(10).to_numpy()):
        day = rows.loc[(rows["series"] == series) & (rows["date"] == date), values]
        numbers = day[day.nunique().idxmax()].dropna().unique()
        cases[index] += ": " + listed([f"{number:.10g}" for number in numbers], 4)
    intraday = TRADING_DAY in rows
    unit = "time" if intraday else "date"
    findings.ask(
        f"{counted(len(cases), unit)} with more than one value",
        cases,
        "If a clock change repeated that hour, name the zone in clean.time_zone. "
        * intraday
        + "If the rows belong to different tickers, name their column in clean.series_column. "
        f"To keep each {unit}'s last value (or its first), set, under clean:\n    duplicates: last",
    )


def rhythm(table: pd.DataFrame) -> str:
    """How often the table has a row, such as "daily", going by the median step between dates."""
    if (bar := bar_seconds(table["date"])) < DAY:
        return bar_name(bar)
    steps = np.diff(_days(table), prepend=0)[continues(table)]
    return next(
        name
        for name, step in LONGEST_STEP.items()
        if step >= 1 and 2 * (steps <= step).sum() >= len(steps)
    )


def report_weaknesses(table: pd.DataFrame, findings: Findings) -> None:
    """Note long gaps, runs of equal values and short series, without changing the table."""
    pace, follows = rhythm(table), continues(table)
    if pace not in LONGEST_STEP:
        _report_missing_bars(table, findings)
        return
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


def _report_missing_bars(table: pd.DataFrame, findings: Findings) -> None:
    """Note where intraday bars are missing from the hours in which a series usually has them."""
    dates, late = table["date"].to_numpy(), np.zeros(len(table), bool)
    for rows in table.groupby("series", observed=True).indices.values():
        if len(own := dates[rows]) > 1:
            late[rows[1:]] = own[1:] > Spacing.of(own).after(own[:-1], 1)
    note = "{rows} came after missing bars, as after a holiday or an outage."
    findings.note_rows("gap", note, table[late])
