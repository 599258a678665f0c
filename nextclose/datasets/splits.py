"""Chronological training, validation and test splits, on one calendar for all series."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from nextclose.core.errors import StudyError
from nextclose.core.moments import has_times, last_moment_of, write_moments
from nextclose.core.periods import SPLITS
from nextclose.core.settings import IsoMoment, Settings
from nextclose.core.tables import read_table, write_table
from nextclose.datasets.columns import COVARIATE, IN_UNIVERSE, KEYS
from nextclose.datasets.history import History

# One of many series needs this many rows, or half of the split's dates if that is fewer.
ENOUGH_ROWS = {"train": 250, "validation": 60}

Boundary = Annotated[float, Field(gt=0, lt=1)] | IsoMoment


class SplitSettings(Settings):
    """Each split's end: its last date or time, or a share of all dates."""

    train_end: Boundary = 0.70
    validation_end: Boundary | None = 0.85


@dataclass(frozen=True)
class Splits:
    """Three tables of `series, date, close, ...`, each sorted by series and date."""

    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    left_out: dict[str, str] = field(default_factory=dict)  # series: why
    # For a refit: only so many of a series' latest training rows are learned from. Those before
    # them still warm up its indicators.
    window: int | None = None

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in SPLITS}

    def names(self) -> list[str]:
        return sorted(
            {name for table in self.tables().values() for name in table["series"].unique()}
        )

    def history(self) -> pd.DataFrame:
        """All rows, sorted by series and date."""
        _, _, order = self._sorted()
        columns = {name: self._column(name).array.take(order) for name in self.train}
        return pd.DataFrame(columns, copy=False)

    def histories(self) -> list[History]:
        """Each series in the order of their names, without the columns of covariate files."""
        names, counts, order = self._sorted()
        sizes = [len(table) for table in self.tables().values()]
        split = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)[order]
        dates = self._column("date").to_numpy("datetime64[us]")[order]
        own = [name for name in self.train if name not in KEYS and not name.startswith(COVARIATE)]
        columns = {name: self._column(name).to_numpy(float)[order] for name in own}
        spans = (slice(*ends) for ends in pairwise([0, *counts.cumsum()]))
        histories = [
            History(str(name), dates[span], split[span], {k: v[span] for k, v in columns.items()})
            for name, span in zip(names, spans, strict=True)
        ]
        if self.window:
            cut = self.train["date"].max().to_datetime64()
            return [history.refitted_at(cut, self.window) for history in histories]
        return histories

    def _column(self, name: str) -> pd.Series:
        return pd.concat([table[name] for table in self.tables().values()], ignore_index=True)

    def _sorted(self) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """The series' names, how many rows each has, and the order that sorts a `_column`."""
        codes, names = pd.factorize(self._column("series"), sort=True)
        return names, np.bincount(codes), np.argsort(codes, kind="stable")

    def without_test(self) -> Self:
        return replace(self, test=self.test.iloc[:0])

    def only_dates(self) -> Self:
        """The splits without any values, which is enough to count, place and rank their rows."""
        tables = {name: table.filter([*KEYS, IN_UNIVERSE]) for name, table in self.tables().items()}
        return replace(self, **tables)

    def in_groups(self, groups: Iterable[Collection[str]]) -> Iterator[Self]:
        """The rows of each group of series. If a group has them all, nothing is copied."""
        series = {name: pd.factorize(table["series"]) for name, table in self.tables().items()}
        for group in groups:
            tables = self.tables()
            for name, (codes, names) in series.items():
                if not (wanted := names.isin(group)).all():
                    tables[name] = tables[name][wanted[codes]].reset_index(drop=True)
            yield replace(self, **tables)

    def summary(self) -> dict[str, Any]:
        """Each split's first date, last date and number of dates, and the series in them."""
        left_out = [{"series": name, "reason": why} for name, why in self.left_out.items()]
        spans = {name: _span(table["date"]) for name, table in self.tables().items()}
        return spans | {"series": len(self.names()), "left_out": left_out}

    def save(self, folder: str | Path) -> None:
        for name, table in self.tables().items():
            write_table(Path(folder, f"{name}.parquet"), table)

    @classmethod
    def load(cls, folder: str | Path, with_test: bool = True) -> Self:
        train, validation = (read_table(Path(folder, f"{name}.parquet")) for name in SPLITS[:2])
        test = read_table(Path(folder, "test.parquet")) if with_test else train.iloc[:0]
        return cls(train, validation, test)


def each_series(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each series' name and part of `rows`, which are sorted by series. Nothing is copied."""
    for own in in_blocks(rows, size=1):
        yield own["series"].iloc[0], own


def in_blocks(rows: pd.DataFrame, size: int) -> list[pd.DataFrame]:
    """`rows`, which are sorted by series, in blocks of whole series and about `size` rows."""
    starts = np.append(0, np.bincount(pd.factorize(rows["series"])[0]).cumsum())
    return [rows.iloc[starts[own.start] : starts[own.stop]] for own in series_blocks(starts, size)]


def series_blocks(starts: np.ndarray, size: int) -> list[slice]:
    """Runs of series with about `size` rows. `starts` has each one's first row, then their sum."""
    _, firsts = np.unique(starts[:-1] // size, return_index=True)
    return [slice(*ends) for ends in pairwise([*firsts.tolist(), len(starts) - 1])]


def boundaries(dates: Any, settings: SplitSettings) -> tuple[pd.Timestamp, pd.Timestamp | None]:
    """The last training date and the last validation date among `dates`, which may repeat."""
    calendar = pd.DatetimeIndex(pd.unique(pd.Series(dates))).sort_values()
    span = f"The data has {len(calendar)} dates, {' to '.join(write_moments(calendar[[0, -1]]))}"

    def refuse(key: str, problem: str, remedy: str) -> StudyError:
        return StudyError(
            f"params.yaml: split.{key} is {getattr(settings, key)}, which leaves {problem}. "
            f"{span}. Move it {remedy}, or use more data."
        )

    train = _dates_through(calendar, settings.train_end)
    if train < 3:
        raise refuse("train_end", f"{train} training dates", "later")
    if train == len(calendar):
        raise refuse("train_end", "no later dates", "earlier")
    if settings.validation_end is None:
        return calendar[train - 1], None
    validation = _dates_through(calendar, settings.validation_end)
    if validation <= train:
        raise refuse("validation_end", "no validation dates", "further past split.train_end")
    if validation == len(calendar):
        raise refuse("validation_end", "no test dates", "earlier")
    return calendar[train - 1], calendar[validation - 1]


def split_rows(
    rows: pd.DataFrame, train_end: pd.Timestamp, validation_end: pd.Timestamp | None
) -> Splits:
    """Cut `rows` at the two dates. Which series take part is decided before the test period.

    A universe keeps them all, since none of its series is fitted alone.
    """
    position = np.where(
        rows["date"] <= train_end, 0, np.where(rows["date"] <= (validation_end or train_end), 1, 2)
    )
    left_out: dict[str, str] = {}
    names = rows["series"].unique()
    for index, (split, enough) in enumerate([] if IN_UNIVERSE in rows else ENOUGH_ROWS.items()):
        part = rows.loc[position == index, ["series", "date"]]
        needed = min(enough, (part["date"].nunique() + 1) // 2)
        counts = part["series"].value_counts().reindex(names, fill_value=0)
        for name, count in counts[counts < needed].items():
            left_out.setdefault(name, f"{count} rows in the {split} split, and {needed} are needed")
    kept = ~rows["series"].isin(list(left_out)).to_numpy()
    train, validation, test = (
        rows[kept & (position == index)].reset_index(drop=True) for index in range(3)
    )
    if test.empty:
        raise StudyError(
            "params.yaml: split leaves no series with both test rows and enough earlier ones. "
            "Move split.train_end and split.validation_end, or narrow the dates with clean.start."
        )
    return Splits(train, validation, test, dict(sorted(left_out.items())))


def check_test_length(splits: Splits, horizon: int) -> None:
    """A series may end during the test, so only the longest has to cover the `horizon`."""
    if (rows := splits.test["series"].value_counts().max()) < horizon:
        raise StudyError(
            f"params.yaml: horizon is {horizon}, but the test split has {rows} rows. "
            "Use a shorter one or more data."
        )


def _dates_through(calendar: pd.DatetimeIndex, end: float | str) -> int:
    if isinstance(end, str):
        return int(calendar.searchsorted(last_moment_of(end), side="right"))
    # As a fraction, since 0.7 * 90 is 62.99999999999999 in floating point.
    return int(Fraction(str(end)) * len(calendar))


def _span(dates: pd.Series) -> dict[str, Any]:
    if dates.empty:
        return {"first": None, "last": None, "dates": 0}
    first, last = write_moments([dates.min(), dates.max()], has_times(dates))
    return {"first": first, "last": last, "dates": dates.nunique()}
