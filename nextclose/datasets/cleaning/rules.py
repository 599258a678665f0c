"""The rules that drop rows, and the checks that only report. Tables are sorted by series and date.

Each rule looks only at the rows of one date, so later prices never decide which rows are kept.
"""

import numpy as np
import pandas as pd

from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning.findings import Findings, places
from nextclose.datasets.cleaning.layouts import DAMAGED, SECONDS
from nextclose.datasets.rhythms import LONGEST_STEP
from nextclose.datasets.settings import CleanSettings

ENOUGH_DAILY_ROWS = 750
STALE_ROWS = 5
DAY_FROM_BARS = {"open": "first", "high": "max", "low": "min", "volume": "sum"}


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


def drop_non_positive(
    table: pd.DataFrame, settings: CleanSettings, findings: Findings
) -> pd.DataFrame:
    zero, negative = table[table["close"] == 0], table[table["close"] < 0]
    findings.note_rows("zero", "Dropped {rows} with a price of zero.", zero)
    findings.note_rows("negative", "Dropped {rows} with a negative price.", negative)
    if len(negative) and settings.negative == "stop":
        prices = zip(places(negative), negative["close"], strict=True)
        findings.ask(
            f"The price is negative on {counted(len(negative), 'date')}",
            [f"{place}: {price:g}" for place, price in prices],
            "If it really went below zero, set data.kind to quantity and each input's target "
            "to difference. To leave these rows out, set, under clean:\n    negative: drop",
        )
    table = table[table["close"] > 0]
    bars = [name for name in ("open", "high", "low") if name in table]
    if (placeholders := table[bars] <= 0).any(axis=None):
        note = "Read an open, high or low of zero or less as missing in {rows}."
        findings.note_rows("zero_bar", note, table[placeholders.any(axis=1)])
        table = table.assign(**{name: table[name].mask(placeholders[name]) for name in bars})
    return table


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
    if keep == "last" and "close" in values:
        # Intraday bars are merged into one bar for the day.
        bars = rows.assign(key=key[shared]).drop_duplicates(["key", SECONDS], keep="last")
        for name, how in DAY_FROM_BARS.items():
            if name in table:
                day = bars.groupby("key")[name]
                merged[name] = day.agg(how).where(day.count() > 0)
    return in_order(pd.concat([table[~shared], merged], ignore_index=True))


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
