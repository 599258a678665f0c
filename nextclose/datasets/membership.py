"""Who belonged to an index when: a table of `series, start, end`, with both dates included."""

from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.tables import read_csv

FILE = "membership.csv"


def load_membership(folder: str | Path) -> pd.DataFrame | None:
    """The table that `clean` wrote to `folder`. It is empty there if the study has none."""
    path = Path(folder, FILE)
    spells = read_csv(path) if path.exists() else None
    return None if spells is None or spells.empty else spells


def in_universe(rows: pd.DataFrame, membership: pd.DataFrame | None) -> np.ndarray:
    """1 for each of the `rows` whose series was a member on its date, and 0 for the others."""
    if membership is None:
        return np.ones(len(rows))
    member, dates = np.zeros(len(rows)), rows["date"].dt.normalize().to_numpy()
    positions = rows.groupby("series").indices
    starts, ends = (pd.to_datetime(membership[key]).to_numpy() for key in ("start", "end"))
    for name, start, end in zip(membership["series"], starts, ends, strict=True):
        own = positions.get(name, np.empty(0, int))
        # A spell without a start or without an end is open on that side.
        member[own[~(dates[own] < start) & ~(dates[own] > end)]] = 1.0
    return member
