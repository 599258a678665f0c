"""Covariates joined to prices as they were known on each date.

A monthly figure is usually stamped with the start of its month, weeks before it is published,
even inside a daily table. So each column is judged by how often it changes on training rows, and
a slow one is held back long enough to be safe unless the user gives its true delay. So is a
daily one from a market that closes later than that of the prices.

An intraday bar is stamped with its start and known at its end. It gets only those values whose own
bar, or day, has ended by then.
"""

from collections import Counter
from itertools import compress
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json, write_json
from nextclose.core.moments import DAY, has_times, in_seconds, write_moment
from nextclose.core.settings import Settings
from nextclose.core.tables import read_csv, read_table
from nextclose.datasets.columns import COVARIATE, KEYS, MARKET_COLUMNS, matching
from nextclose.datasets.look_ahead import set_after_the_close
from nextclose.datasets.rhythms import LONGEST_STEP
from nextclose.datasets.spacing import bar_seconds


class CovariateSettings(Settings):
    # Days from a value's date to the first close at which it was known. Too short is look-ahead.
    delays: dict[str, NonNegativeInt] = {}  # noqa: RUF012 (pydantic copies defaults)
    max_age: NonNegativeInt | None = None


Rhythm = Literal["intraday", "daily", "weekly", "monthly", "quarterly", "yearly"]
# In calendar days. A delay is the period itself, plus the time that slow agencies take to publish.
DELAY = {"intraday": 0, "daily": 0, "weekly": 14, "monthly": 75, "quarterly": 180, "yearly": 550}
MAX_AGE = {"intraday": 5, "daily": 10, "weekly": 21, "monthly": 70, "quarterly": 190, "yearly": 740}


class JoinedColumn(Settings):
    """How one covariate was joined to the prices: an entry of metrics/covariates.json."""

    name: str  # the label that params.yaml uses for it
    file: str | None  # None for an extra column of the price file
    rhythm: Rhythm
    closes_later: bool  # it was found to come from a market that closes after ours
    delay_days: int
    delay_from: Literal["params", "default"]
    max_age_days: int
    shares_name: bool  # with another column, so its label starts with its file's name
    first_known: str | None
    starts_late: bool  # after the first price
    stale_rows: int  # rows after its start on which it has no recent value
    bar_seconds: int = DAY  # how long after its stamp a value is complete; any delay comes on top


def save_joined(path: str | Path, joined: list[JoinedColumn]) -> None:
    write_json(path, [column.model_dump(exclude_defaults=True) for column in joined])


def load_joined(path: str | Path) -> list[JoinedColumn]:
    return [JoinedColumn.model_validate(entry) for entry in read_json(path)]


def load_clean(folder: str | Path) -> tuple[pd.DataFrame, list[tuple[str, pd.DataFrame]]]:
    """The prices, and the named covariate tables, that `clean` wrote to `folder`."""
    prices = read_csv(Path(folder, "prices.csv"))
    # Whole numbers are read as integers, but a column's type must not depend on its test rows.
    floats = dict.fromkeys(prices.columns.drop(list(KEYS)), float)
    return prices.astype(floats), load_covariates(folder)


def load_covariates(folder: str | Path) -> list[tuple[str, pd.DataFrame]]:
    return [
        (entry["name"], read_table(Path(folder, "covariates", entry["file"])))
        for entry in read_json(Path(folder, "covariates", "index.json"))
    ]


def assumed_delays(path: str | Path) -> list[str]:
    """The columns in metrics/covariates.json whose delay the user has not declared."""
    return [column.name for column in load_joined(path) if column.delay_from == "default"]


def join_covariates(
    prices: pd.DataFrame,
    files: list[tuple[str, pd.DataFrame]],
    settings: CovariateSettings,
    train_end: pd.Timestamp,
    kind: str,
) -> tuple[pd.DataFrame, list[JoinedColumn]]:
    """`prices` with a column per covariate, and what was decided about each.

    `files` pairs a name with a table of `[series,] date, values...`. The price file's own extra
    columns are held back by the same rules, since they can be as slow as any other.
    """
    own = [name for name in prices.columns if name not in (*KEYS, *MARKET_COLUMNS)]
    sources = [("", prices, name) for name in own]
    sources += [(file, table, name) for file, table in files for name in table if name not in KEYS]
    labels = _labels([(file, name) for file, _, name in sources])
    delays = given_delays(settings.delays, labels)
    for pattern in settings.delays:
        if not given_delays({pattern: 0}, labels):
            raise StudyError(
                f"params.yaml: covariates.delays names {pattern!r}, but no covariate is called "
                f"that. Use one of: {', '.join(labels[:12]) or 'none, as there are no covariates'}."
            )

    found, lengths, bar = {}, {}, bar_seconds(prices["date"])
    for label, (_, table, name) in zip(labels, sources, strict=True):
        values = _known_values(table, name)
        step = _days_between_changes(values[values["date"] <= train_end])
        rhythm = next(name for name in get_args(Rhythm) if step <= LONGEST_STEP[name])
        # A value that is repeated over several bars sums up all of them.
        length = int(np.clip(np.round(step * DAY), bar_seconds(table["date"]), DAY))
        lengths[label] = length if bar < DAY else DAY
        values["date"] += pd.Timedelta(seconds=lengths[label] - min(bar, DAY))
        max_age = MAX_AGE[rhythm] if settings.max_age is None else settings.max_age
        joined = _as_of(prices, values, delays.get(label, DELAY[rhythm]), max_age)
        found[label] = rhythm, max_age, values, joined

    in_doubt = {
        label: joined
        for label, (rhythm, _, _, joined) in found.items()
        if kind == "price" and rhythm == "daily" and label not in delays
    }
    # Columns in one covariate file come from one market, so if one closes after ours, all are
    # delayed by a day. Extra columns of the price file are judged one by one.
    markets = {label: file or (label,) for label, (file, *_) in zip(labels, sources, strict=True)}
    later_markets = {markets[label] for label in _closing_later(prices, in_doubt, train_end)}

    columns, report, dates = {}, [], prices["date"].to_numpy()
    for label, (file, _, name) in zip(labels, sources, strict=True):
        rhythm, max_age, values, joined = found[label]
        later = label in in_doubt and markets[label] in later_markets
        if later:
            joined = _as_of(prices, values, 1, max_age)
        columns[COVARIATE + label if file else label] = joined
        missing = np.isnan(joined)
        first = None if missing.all() else dates[~missing].min()
        report.append(
            JoinedColumn(
                name=label,
                file=file or None,
                rhythm=rhythm,
                closes_later=later,
                delay_days=1 if later else delays.get(label, DELAY[rhythm]),
                delay_from="params" if label in delays else "default",
                max_age_days=max_age,
                shares_name=label != name,
                first_known=None if first is None else write_moment(first, bar < DAY),
                starts_late=first is not None and bool(first > dates.min()),
                stale_rows=0 if first is None else int(np.sum(missing & (dates > first))),
                bar_seconds=lengths[label],
            )
        )
    rows = pd.concat([prices.drop(columns=own), pd.DataFrame(columns, prices.index)], axis=1)
    return rows, report


def _closing_later(
    prices: pd.DataFrame, columns: dict[str, np.ndarray], train_end: pd.Timestamp
) -> list[str]:
    """The `columns` that, on the training rows of any series, are set after its close."""
    if not columns:
        return []
    if has_times(prices["date"]):
        # A day's value is joined at midnight, so only a market that is open then can get it early.
        # Its bars that end at midnight stand for its daily closes.
        ends = in_seconds(prices["date"]) + bar_seconds(prices["date"])
        at_midnight = ends % DAY == 0
        prices, columns = prices[at_midnight], {k: v[at_midnight] for k, v in columns.items()}
    closes, in_training = prices["close"].to_numpy(), prices["date"].le(train_end).to_numpy()
    training = [rows[in_training[rows]] for rows in prices.groupby("series").indices.values()]
    later = np.zeros(len(columns), bool)
    for rows in training:
        if len(rows) < 3:
            continue
        values = np.column_stack([column[rows] for column in columns.values()])
        later |= set_after_the_close(closes[rows], values, len(columns) * len(training))
    return list(compress(columns, later))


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


def given_delays(delays: dict[str, int], labels: list[str]) -> dict[str, int]:
    """`delays` by label and not by pattern. Where several patterns fit, the last one counts."""
    names = {label: label for label in labels}
    return {label: days for pattern, days in delays.items() for label in matching(pattern, names)}


def _known_values(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """`[series,] date, value` for the rows in which the column `name` has one."""
    return table[[key for key in KEYS if key in table]].assign(value=table[name]).dropna()


def _days_between_changes(values: pd.DataFrame) -> float:
    """How often `values` change. With fewer than two changes, the step is taken as endless."""
    seconds = in_seconds(values["date"])
    series = pd.factorize(values["series"])[0] if "series" in values else np.zeros(len(seconds))
    changes = np.flatnonzero((np.diff(values["value"]) != 0) & (np.diff(series) == 0)) + 1
    gaps = np.diff(seconds[changes])[np.diff(series[changes]) == 0]
    # The lower quartile, because a monthly rate often repeats and so skips a change.
    return float(np.quantile(gaps, 0.25)) / DAY if len(gaps) else np.inf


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
