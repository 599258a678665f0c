"""Joins later exports to the end of a history, once their overlap shows that they continue it.

The history keeps its own values, except in its last row, which may have been unfinished. If the
overlap shows that the vendor has rescaled its prices, the whole history is put on the new scale.
"""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment, write_moments
from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.layouts import value_columns
from nextclose.datasets.formats.names import role
from nextclose.datasets.history import last_digit
from nextclose.datasets.settings import split_row_name

# Vendors adjust prices in single precision, so the last digits differ from one export to the next.
NOISE = 1e-5
# Sums of logarithms are exact in floating point if what is added is a multiple of this.
EXACT_STEP = 2.0**-46


@dataclass
class Joined:
    """What one piece did to the history."""

    file: str
    added: int = 0  # rows
    last: str | None = None  # its latest date
    factors: dict[str, float] = field(default_factory=dict)  # by series, or by covariate
    revised: list[str] = field(default_factory=list)  # the last rows that it replaced
    new_series: list[str] = field(default_factory=list)
    absent_series: int = 0
    absent_columns: list[str] = field(default_factory=list)

    @property
    def changes_nothing(self) -> bool:
        return not (self.added or self.factors or self.revised)


@dataclass(frozen=True)
class _Series:
    dates: np.ndarray  # (R,)
    values: np.ndarray  # (R, C)
    rounding: np.ndarray  # (R, C) the unit to which each value was rounded


def join_pieces(
    history: pd.DataFrame,
    pieces: Iterable[tuple[str, pd.DataFrame]],
    are_prices: bool = True,
    wrong_rows: Collection[str] = (),
) -> tuple[pd.DataFrame, list[Joined]]:
    """`history`, continued by each of the `pieces`, which are file names with their tables.

    Tables have `date`, numbers and perhaps `series`, and are sorted with one row a date. In price
    files the close alone must agree; in covariate files every column but the volume must, each with
    a factor of its own. The `wrong_rows`, named as in clean.drop_rows, need not agree.
    """
    columns = [name for name in history if name not in ("series", "date")]
    compared = ["close"] if are_prices else [n for n in value_columns(history) if not _is_volume(n)]
    known, joined = _by_series(history, columns), []
    for file, table in pieces:
        spelling = {name.casefold(): name for name in columns if name not in table}
        table = table.rename(columns=lambda name: spelling.get(name.casefold(), name))  # noqa: B023
        facts = Joined(file, last=write_moment(table["date"].max()))
        facts.absent_columns = [name for name in value_columns(history) if name not in table]
        newer = _by_series(table, columns)
        if known.keys().isdisjoint(newer) or set(compared) <= set(facts.absent_columns):
            raise _about_something_else(file, history, table)
        facts.absent_series = len(known.keys() - newer.keys())
        for name, rows in newer.items():
            if name in known:
                overlap = _Overlap(name, known[name], rows, columns, facts, len(known) > 1)
                known[name] = overlap.joined(compared, are_prices, wrong_rows)
            else:
                known[name] = rows
                facts.new_series.append(name)
                facts.added += len(rows.dates)
        joined.append(facts)
    return _as_table(known, columns, history), joined


def note_pieces(joined: list[Joined], findings: Findings) -> list[dict[str, Any]]:
    """Enter the joining among the decisions of cleaning, and return it for the record."""
    added = sum(piece.added for piece in joined)
    note = f"Appended {counted(added, 'row')} from {counted(len(joined), 'later export')}."
    findings.note("appended", note, added)
    for piece in joined:
        for name, factor in piece.factors.items():
            note = (
                f"Multiplied earlier values of {name} by {factor:.6g} to agree with "
                f"{piece.file}, as after a dividend or split."
            )
            findings.note("rescaled_history", note, 1, dates=[piece.last])
    return [asdict(piece) for piece in joined]


def rescaled(values: np.ndarray, factor: float) -> np.ndarray:
    """`values` times `factor`, rounded so that log returns keep their last bit where they can.

    A plain product changes the last bits, which is now and then enough to retrain a model.
    """
    if factor == 1 or (values <= 0).any():
        return values * factor
    return np.exp(np.log(values) + EXACT_STEP * round(np.log(factor) / EXACT_STEP))


class _Overlap:
    """One series as the history has it and as a piece has it, compared on their common dates."""

    def __init__(
        self, name: str, old: _Series, new: _Series, columns: list[str], facts: Joined, many: bool
    ) -> None:
        self.name, self.old, self.new, self.columns, self.facts = name, old, new, columns, facts
        self.prefix = f"{name} " if many else ""
        places = old.dates.searchsorted(new.dates).clip(max=len(old.dates) - 1)
        common = old.dates[places] == new.dates
        self.dates, self.places = new.dates[common], places[common]
        self.before, self.after = old.values[self.places], new.values[common]
        self.rounding = old.rounding[self.places], new.rounding[common]
        # The last row in which each column has a value. Its day may not have been over.
        self.last_rows = len(old.dates) - 1 - np.isfinite(old.values)[::-1].argmax(axis=0)

    def joined(self, compared: list[str], are_prices: bool, wrong_rows: Collection[str]) -> _Series:
        old, new = self.old, self.new
        if new.dates[-1] < old.dates[-1]:
            return old  # An older export has nothing to add, and may be on an older scale.
        if not len(self.dates):
            raise StudyError(
                f"{self.facts.file} leaves a gap: {self.prefix or 'it '}starts on "
                f"{write_moment(new.dates[0])}, and has no date in common with the study's data, "
                f"which ends on {write_moment(old.dates[-1])}. Export it again from a few rows "
                "before that date, to show that no row is missing and nothing was rescaled."
            )
        excused = [at for name, at in map(split_row_name, wrong_rows) if name in ("", self.name)]
        trusted = ~np.isin(write_moments(self.dates), excused)
        factors = {}
        for name in compared:
            label = (self.prefix.strip() or "the close") if are_prices else self.prefix + name
            subject = f"the close{' of ' + self.name if self.prefix else ''}"
            factors[name] = self._factor(name, trusted, subject if are_prices else repr(label))
            if factors[name] != 1:
                self.facts.factors[label] = factors[name]
        found = list(factors.values())
        by_column = [
            factors.get(name) or self._likeliest(column, found)
            for column, name in enumerate(self.columns)
        ]
        return self._merged(by_column)

    def _fits(self, column: int, factor: float) -> np.ndarray:
        before, after = factor * self.before[:, column], self.after[:, column]
        rounding = factor * self.rounding[0][:, column] + self.rounding[1][:, column]
        return np.abs(after - before) <= rounding + NOISE * np.abs(after)

    def _factor(self, name: str, trusted: np.ndarray, subject: str) -> float:
        """The factor that turns the column's old values into its new ones, up to rounding."""
        column = self.columns.index(name)
        before, after = self.before[:, column], self.after[:, column]
        known = trusted & np.isfinite(before) & np.isfinite(after)
        last = known & (self.places == self.last_rows[column])
        settled = known & ~last
        if not settled.any():
            if self._fits(column, 1)[last].all():
                return 1.0
            raise StudyError(
                f"{self._disagreement(subject, column, last)} That is the only date they share, so "
                "a dividend or split cannot be told from an unfinished row. Export more rows."
            )
        # Rounding alone cannot shift the mean by more than half of the last digit.
        digit = max(own[settled, column].max() for own in self.rounding)
        sizes = np.abs(before[settled]).mean(), np.abs(after[settled]).mean()
        shifted = abs(sizes[1] - sizes[0]) > digit / 2 + NOISE * sizes[1] and all(sizes)
        for factor in ([float(sizes[1] / sizes[0])] if shifted else []) + [1.0]:
            fits = self._fits(column, factor) & known
            # Any one row fits some factor, so it takes two to show a rescaling.
            if fits[settled].all() and (factor == 1 or fits.sum() > 1):
                if (last & ~fits).any():
                    self._replace_last_row(column, factor, last, subject)
                return factor
        ratios = (after / np.where(before == 0, np.nan, before))[settled]
        usual = float(np.median(ratios[ratios > 0])) if (ratios > 0).sum() > 2 else 1.0
        differs = min((settled & ~self._fits(column, f) for f in (1, usual)), key=np.sum)
        raise StudyError(
            f"{self._disagreement(subject, column, differs if differs.any() else settled)} Neither "
            "rounding nor one scale factor explains that. If the vendor has revised its data, "
            "export the whole history and run `nextclose use` on it, without --append."
        )

    def _replace_last_row(self, column: int, factor: float, last: np.ndarray, subject: str) -> None:
        """A close taken before the day was over must lie within the finished day's range."""
        if self.columns[column] == "close" and {"low", "high"} <= set(self.columns):
            low, high = (self.after[last, self.columns.index(end)][0] for end in ("low", "high"))
            earlier = factor * self.before[last, column][0]
            slack = self.rounding[1][last, column][0] + NOISE * abs(earlier)
            if earlier < low - slack or earlier > high + slack:
                raise StudyError(
                    f"{self._disagreement(subject, column, last)} That is outside the new low and "
                    "high, so the row was not merely unfinished. If the vendor has corrected it, "
                    "export the whole history and run `nextclose use` on it, without --append."
                )
        row = self.prefix + write_moment(self.dates[last][0])
        if row not in self.facts.revised:
            self.facts.revised.append(row)

    def _disagreement(self, subject: str, column: int, rows: np.ndarray) -> str:
        before, after = self.before[rows, column][0], self.after[rows, column][0]
        return (
            f"{self.facts.file} disagrees with the study's data about {subject} on "
            f"{listed(write_moments(self.dates[rows]), 5)}: {'it' if rows.sum() == 1 else 'first'} "
            f"has {after:.7g} where the study has {before:.7g}."
        )

    def _likeliest(self, column: int, factors: list[float]) -> float:
        """The factor for a column that is not compared: one of `factors`, its inverse, or 1."""
        before, after = self.before[:, column], self.after[:, column]
        usable = (before * after > 0) & (self.places < self.last_rows[column])
        if not usable.any() or set(factors) == {1.0}:
            return 1.0
        ratio = np.median(after[usable] / before[usable])
        options = [1.0, *factors, *(1 / factor for factor in factors)]
        return min(options, key=lambda factor: abs(factor - ratio))

    def _merged(self, factors: list[float]) -> _Series:
        old, new = self.old, self.new
        within = new.dates >= old.dates[0]
        extra = np.setdiff1d(new.dates[within], self.dates)
        at = old.dates.searchsorted(extra)
        scaled = np.column_stack(list(map(rescaled, old.values.T, factors)))
        dates = np.insert(old.dates, at, extra)
        values, rounding = (
            np.insert(own, at, np.nan, axis=0) for own in (scaled, old.rounding * factors)
        )
        rows = dates.searchsorted(new.dates[within])
        replaceable = np.isnan(values[rows]) | (dates[rows, None] >= old.dates[self.last_rows])
        taken = replaceable & ~np.isnan(new.values[within])
        values[rows] = np.where(taken, new.values[within], values[rows])
        rounding[rows] = np.where(taken, new.rounding[within], rounding[rows])
        self.facts.added += len(extra)
        return _Series(dates, values, rounding)


def _is_volume(name: str) -> bool:
    """Volumes need not agree between exports, as vendors revise them for several days."""
    return str(role(name)).endswith("volume") or name.casefold().endswith(" volume")


def _by_series(table: pd.DataFrame, columns: list[str]) -> dict[str, _Series]:
    dates, numbers = table["date"].to_numpy(), table.reindex(columns=columns)
    moments = numbers.select_dtypes("datetime")  # such as the trading day of an intraday bar
    values = numbers.astype(dict.fromkeys(moments, "int64")).to_numpy(float)
    rounding = np.broadcast_to([last_digit(column) for column in values.T], values.shape)
    names = table["series"] if "series" in table else np.full(len(table), "")
    return {
        str(name): _Series(dates[rows], values[rows], rounding[rows])
        for name, rows in table.groupby(names, observed=True).indices.items()
    }


def _as_table(series: dict[str, _Series], columns: list[str], like: pd.DataFrame) -> pd.DataFrame:
    names = sorted(series)
    table = pd.DataFrame(np.concatenate([series[name].values for name in names]), columns=columns)
    table["date"] = np.concatenate([series[name].dates for name in names])
    codes = np.repeat(np.arange(len(names)), [len(series[name].dates) for name in names])
    table["series"] = pd.Categorical.from_codes(codes, pd.Index(names))
    for name, kind in like.dtypes.drop("date").items():
        if not isinstance(kind, pd.CategoricalDtype):
            own = table[name].astype("int64") if kind.kind == "M" else table[name]
            table[name] = own.astype(kind)
    return table[list(like)]


def _about_something_else(file: str, history: pd.DataFrame, table: pd.DataFrame) -> StudyError:
    def contents(own: pd.DataFrame) -> str:
        columns = listed(value_columns(own), 5)
        names = [str(name) for name in own["series"].unique()] if "series" in own else []
        return f"{columns} of {listed(names, 5)}" if any(names) else columns

    return StudyError(
        f"{file} holds {contents(table)}, but the data that it should continue holds "
        f"{contents(history)}. Export it with the same tickers and columns."
    )
