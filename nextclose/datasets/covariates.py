"""Covariates joined to prices as they were known on each date.

A monthly figure is usually stamped with the start of its month, weeks before it is published,
even inside a daily table. So each column is judged by how often it changes on training rows, and
a slow one is held back long enough to be safe unless the user gives its true delay. So is a
daily one from a market that closes later than that of the prices.
"""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.core.settings import Settings
from nextclose.core.tables import read_csv, read_table
from nextclose.datasets.columns import COVARIATE, KEYS, MARKET_COLUMNS, matching
from nextclose.datasets.look_ahead import set_after_the_close
from nextclose.datasets.rhythms import LONGEST_STEP


class CovariateSettings(Settings):
    # Days from a value's date to the first close at which it was known. Too short is look-ahead.
    delays: dict[str, NonNegativeInt] = {}  # noqa: RUF012 (pydantic copies defaults)
    max_age: NonNegativeInt | None = None


class Rhythm(NamedTuple):
    """All in calendar days."""

    name: str
    delay: int  # the period itself, plus the time that slow agencies take to publish
    max_age: int


DAILY = Rhythm("daily", 0, 10)
LATE = Rhythm("daily, after this market's close", 1, DAILY.max_age)
RHYTHMS = (
    DAILY,
    Rhythm("weekly", 14, 21),
    Rhythm("monthly", 75, 70),
    Rhythm("quarterly", 180, 190),
    Rhythm("yearly", 550, 740),
)


def load_clean(folder: str | Path) -> tuple[pd.DataFrame, list[tuple[str, pd.DataFrame]]]:
    """The prices, and the named covariate tables, that `clean` wrote to `folder`."""
    prices = read_csv(Path(folder, "prices.csv"))
    # Whole numbers read as integers, and a column's type must not depend on its test rows.
    return prices.astype(dict.fromkeys(prices.columns.drop(list(KEYS)), float)), load_covariates(
        folder
    )


def load_covariates(folder: str | Path) -> list[tuple[str, pd.DataFrame]]:
    return [
        (entry["name"], read_table(Path(folder, "covariates", entry["file"])))
        for entry in read_json(Path(folder, "covariates", "index.json"))
    ]


def join_covariates(
    prices: pd.DataFrame,
    files: list[tuple[str, pd.DataFrame]],
    settings: CovariateSettings,
    train_end: pd.Timestamp,
    kind: str,
) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """`prices` with a column per covariate, and what was decided about each.

    `files` pairs a name with a table of `[series,] date, values...`. The price file's own extra
    columns are held back by the same rules, since they can be as slow as any other.
    """
    own = [name for name in prices.columns if name not in (*KEYS, *MARKET_COLUMNS)]
    sources = [("", prices, name) for name in own]
    sources += [(file, table, name) for file, table in files for name in table if name not in KEYS]
    labels = _labels([(file, name) for file, _, name in sources])
    delays = _given_delays(settings, labels)
    closes, in_training = prices["close"].to_numpy(), prices["date"].le(train_end).to_numpy()
    by_series = prices.groupby("series").indices.values()
    training = [rows[in_training[rows]] for rows in by_series if in_training[rows].any()]

    # A file's columns share a clock, so one that is late speaks for all. The price file's do not.
    found, late_clocks = {}, set()
    for label, (file, table, name) in zip(labels, sources, strict=True):
        values = _known_values(table, name)
        rhythm = _rhythm(values[values["date"] <= train_end])
        max_age = rhythm.max_age if settings.max_age is None else settings.max_age
        joined = _as_of(prices, values, delays.get(label, rhythm.delay), max_age)
        found[label] = rhythm, max_age, joined
        in_doubt = kind == "price" and label not in delays and rhythm is DAILY
        if in_doubt and set_after_the_close([(closes[rows], joined[rows]) for rows in training]):
            late_clocks.add(file or (label,))

    columns, report = {}, []
    for label, (file, table, name) in zip(labels, sources, strict=True):
        rhythm, max_age, joined = found[label]
        if (file or (label,)) in late_clocks and label not in delays and rhythm is DAILY:
            rhythm, joined = LATE, _as_of(prices, _known_values(table, name), LATE.delay, max_age)
        columns[COVARIATE + label if file else label] = joined
        report.append(
            {
                "name": label,
                "file": file or None,
                "rhythm": rhythm.name,
                "delay_days": delays.get(label, rhythm.delay),
                "delay_from": "params" if label in delays else "default",
                "max_age_days": max_age,
                **_coverage(prices["date"].to_numpy(), joined, train_end, label != name),
            }
        )
    return pd.concat(
        [prices.drop(columns=own), pd.DataFrame(columns, prices.index)], axis=1
    ), report


def _labels(columns: list[tuple[str, str]]) -> list[str]:
    """A column's own name, or `file.name` where that could mean another column."""
    uses = Counter([*(name.lower() for _, name in columns), *MARKET_COLUMNS])
    labels = [
        f"{file}.{name}" if file and uses[name.lower()] > 1 else name for file, name in columns
    ]
    for label, count in Counter(labels).items():
        if count > 1:
            raise StudyError(f"Two covariates are both called {label!r}. Rename one of the files.")
    return labels


def _given_delays(settings: CovariateSettings, labels: list[str]) -> dict[str, int]:
    """The user's delay for each label. Where several patterns fit, the last one counts."""
    delays: dict[str, int] = {}
    for pattern, days in settings.delays.items():
        if not (found := matching(pattern, {label: label for label in labels})):
            raise StudyError(
                f"params.yaml: covariates.delays names {pattern!r}, but no covariate is called "
                f"that. Use one of: {', '.join(labels[:12]) or 'none, as there are no covariates'}."
            )
        delays |= dict.fromkeys(found, days)
    return delays


def _known_values(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """`[series,] date, value` for the rows in which the column `name` has one."""
    return table[[key for key in KEYS if key in table]].assign(value=table[name]).dropna()


def _rhythm(values: pd.DataFrame) -> Rhythm:
    """How often `values` change. With fewer than two changes, the slowest rhythm is assumed."""
    days = values["date"].to_numpy().astype("datetime64[D]").astype(int)
    series = pd.factorize(values["series"])[0] if "series" in values else np.zeros(len(days))
    changes = np.flatnonzero((np.diff(values["value"]) != 0) & (np.diff(series) == 0)) + 1
    gaps = np.diff(days[changes])[np.diff(series[changes]) == 0]
    # The lower quartile, because a monthly rate often repeats and so skips a change.
    gap = np.quantile(gaps, 0.25) if len(gaps) else np.inf
    return next(rhythm for rhythm in RHYTHMS if gap <= LONGEST_STEP[rhythm.name])


def _as_of(prices: pd.DataFrame, values: pd.DataFrame, delay: int, max_age: int) -> np.ndarray:
    """For each price row, the latest value that was published by its date and is not too old."""
    published = values.assign(date=values["date"] + pd.Timedelta(days=delay))
    by = ["series"] if "series" in values else []
    order = np.argsort(prices["date"].to_numpy(), kind="stable")
    joined = pd.merge_asof(
        prices[[*by, "date"]].iloc[order],
        published.astype({"date": prices["date"].dtype}).sort_values("date", kind="stable"),
        on="date",
        by=by or None,
        tolerance=pd.Timedelta(days=max_age),
    )
    result = np.empty(len(prices))
    result[order] = joined["value"]
    return result


def _coverage(
    dates: np.ndarray, joined: np.ndarray, train_end: pd.Timestamp, renamed: bool
) -> dict[str, Any]:
    known = ~np.isnan(joined)
    training = joined[known & (dates <= train_end)]
    first = dates[known].min() if known.any() else None
    notes = ["shares its name with another column"] if renamed else []
    if len(training) == 0:
        notes.append("has no value on training rows")
    elif np.ptp(training) == 0:
        notes.append("is constant on training rows")
    if first is not None and first > dates.min():
        notes.append("starts late")
    if first is not None and (stale := np.sum(~known & (dates > first))):
        notes.append(f"has no recent value on {stale} rows")
    return {
        "first_known": None if first is None else str(first.astype("datetime64[D]")),
        "note": "; ".join(notes),
    }
