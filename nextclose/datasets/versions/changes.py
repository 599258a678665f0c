"""How a new version of the data differs from the old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment, write_moments
from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning.pieces import NOISE
from nextclose.datasets.cleaning.prices import read_prices
from nextclose.datasets.settings import CleanSettings, Kind, PieceFile


def read_for_comparison(
    path: Path, clean: CleanSettings, kind: Kind, pieces: Sequence[PieceFile] = ()
) -> pd.DataFrame | None:
    """The prices in `path` with no questions asked, or None if they cannot be read."""
    try:
        return read_prices(path, clean, kind=kind, ask=False, pieces=pieces).prices
    except StudyError:
        return None


@dataclass(frozen=True)
class Changes:
    """Closes by series and date, in columns `old` and `new`; NaN where a version has none."""

    rows: pd.DataFrame

    @classmethod
    def between(cls, old: pd.DataFrame, new: pd.DataFrame) -> "Changes":
        if old["series"].nunique() == new["series"].nunique() == 1:
            new = new.assign(series=old["series"].iloc[0])
        closes = {
            name: table.set_index(["series", "date"])["close"]
            for name, table in (("old", old), ("new", new))
        }
        return cls(pd.concat(closes, axis=1, sort=True).reset_index())

    @property
    def same_series(self) -> bool:
        """Whether both versions move alike on their common dates, whatever their scale."""
        common = self.rows.dropna()
        if (common["old"] == common["new"]).mean() > 0.5:
            return True
        moves = common.groupby("series")[["old", "new"]].pct_change()
        moves = moves[np.isfinite(moves).all(axis=1)]
        return bool(
            (moves["new"] - moves["old"]).abs().median() < 0.05 * moves["old"].abs().median()
        )

    @property
    def extended(self) -> bool:
        last = {
            name: self.rows.loc[self.rows[name].notna(), "date"].max() for name in ("old", "new")
        }
        return bool(last["new"] > last["old"])

    @property
    def first_changed(self) -> pd.Timestamp:
        """The earliest date with a row added, removed or revised; NaT if there is none."""
        return self.rows.loc[self.rows["old"] != self.rows["new"], "date"].min()

    def describe(self) -> list[str]:
        lines = []
        for verb, absent in (("added", "old"), ("removed", "new")):
            if len(dates := self.rows.loc[self.rows[absent].isna(), "date"]):
                span = " to ".join(dict.fromkeys(write_moments([dates.min(), dates.max()])))
                lines.append(f"{counted(len(dates), 'row')} {verb} ({span}).")
        common = self.rows.dropna()
        many = common["series"].nunique() > 1
        history = [
            f"{series}: {line}" if many else line
            for series, rows in common.groupby("series")
            if (line := _describe_revisions(rows))
        ]
        if history:
            return [*lines, listed(history, 5, "\n")]
        return [*lines, "Earlier prices are unchanged." if lines else "No price has changed."]


def _describe_revisions(rows: pd.DataFrame) -> str | None:
    changed = rows[rows["old"] != rows["new"]]
    if changed.empty:
        return None
    ratio = (changed["new"] / changed["old"]).to_numpy()
    # A dividend or split multiplies all earlier prices by one factor, up to their rounding.
    from_start = len(changed) > max(2, 0.9 * (rows["date"] <= changed["date"].max()).sum())
    if from_start and np.isfinite(ratio).all():
        shift = abs(np.median(ratio) - 1)
        if shift > NOISE and np.median(np.abs(np.diff(ratio))) < 0.25 * shift:
            until = write_moment(changed["date"].max())
            return (
                f"History rescaled by {np.median(ratio):.6g} up to {until}, "
                "as after a dividend or split."
            )
    largest = (changed["new"] - changed["old"]).abs().max()
    return (
        f"History revised on {counted(len(changed), 'date')} "
        f"({listed(write_moments(changed['date']), 3)}), by at most {largest:.3g}."
    )
