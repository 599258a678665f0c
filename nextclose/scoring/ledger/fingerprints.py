"""Recognise a series by the shape of its moves, so that the ledger needs no price and no name.

A fingerprint has a character per calendar day. It is a hexadecimal digit, the rank of that day's
move among the series' moves in sixteenths, or a dot for a day with no row. Rescaling the prices
changes no digit, correcting a price changes two, and appended rows lie outside the fingerprint.
"""

import datetime
from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from nextclose.core.settings import IsoDate, Settings

SYMBOLS = "0123456789abcdef."
GRADES = 16
# A fingerprint covers the test dates and at least this many rows before them.
LEAD_IN = 120
FEWEST_SHARED = 20
# Two series count as the same if their moves rank about alike on this share of common dates.
AGREEMENT = 0.8


class Fingerprint(Settings):
    first: IsoDate
    moves: Annotated[str, Field(pattern=r"^[0-9a-f.]+$")]

    @classmethod
    def of(cls, moves: pd.Series, test_days: int) -> Self:
        """The fingerprint of a series whose last `test_days` `moves` are those of test dates."""
        recent = moves.iloc[-(test_days + LEAD_IN) :]
        days = recent.index.to_numpy()
        symbols = np.full(days[-1] - days[0] + 1, GRADES)
        symbols[days - days[0]] = _ranks(recent.to_numpy()) * GRADES
        first = str(days[0].astype("datetime64[D]"))
        return cls(first=first, moves="".join(SYMBOLS[symbol] for symbol in symbols.tolist()))

    def grades(self) -> pd.Series:
        """The grade of each move, by its day number."""
        grades = pd.Series([SYMBOLS.index(symbol) for symbol in self.moves])
        grades.index += (datetime.date.fromisoformat(self.first) - datetime.date(1970, 1, 1)).days
        return grades[grades < GRADES]


def moves_by_day(dates: np.ndarray, close: np.ndarray) -> pd.Series:
    """Moves relative to the level, by day number. Zero and negative values do no harm.

    Of several rows in a day only the last is used, so a series is the same at any bar size.
    """
    days = dates.astype("datetime64[D]").astype(np.int64)
    last_of_day = np.append(np.diff(days) > 0, True)
    # If all bars lie in one day, the first is kept too, so that there is at least one move.
    last_of_day[0] |= days[0] == days[-1]
    days, close = days[last_of_day], close[last_of_day]
    level = np.abs(close[1:]) + np.abs(close[:-1])
    moves = np.diff(close) / np.where(level > 0, level, 1)
    # Moves are rounded, so that equal moves stay equal when the series is rescaled.
    return pd.Series(moves.round(10), days[1:])


def recognise(
    moves: Mapping[str, pd.Series], known: Mapping[str, Fingerprint]
) -> dict[str, list[str]]:
    """For each series in `moves`, the keys of the `known` fingerprints that match it."""
    found: dict[str, list[str]] = {name: [] for name in moves}
    if not known:
        return found
    old = pd.DataFrame({key: own.grades() for key, own in known.items()})
    new = pd.DataFrame({name: own.reindex(old.index) for name, own in moves.items()})
    old_values, new_values = old.to_numpy(float).T, new.to_numpy(float).T
    for row, column in zip(*np.nonzero(_worth_comparing(new, old)), strict=True):
        if _same(new_values[row], old_values[column]):
            found[new.columns[row]].append(old.columns[column])
    return found


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks between 0 and 1; equal values share the middle one."""
    ordered = np.sort(values)
    below, up_to = ordered.searchsorted(values, "left"), ordered.searchsorted(values, "right")
    return (below + up_to) / (2 * len(values))


def _worth_comparing(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """Which pairs of a new and an old series are correlated enough to compare day by day.

    Hundreds of series make too many pairs to compare them all, so matrix products screen them.
    """
    a, b = (table.rank(pct=True).sub(0.5).fillna(0).to_numpy() for table in (new, old))
    has_a, has_b = (table.notna().to_numpy(float) for table in (new, old))
    shared = has_a.T @ has_b
    sum_a, sum_b, count = a.T @ has_b, has_a.T @ b, np.maximum(shared, 1)
    covariance = a.T @ b - sum_a * sum_b / count
    variances = ((a**2).T @ has_b - sum_a**2 / count) * (has_a.T @ b**2 - sum_b**2 / count)
    correlated = covariance >= 0.7 * np.sqrt(np.maximum(variances, 0)) - 1e-6
    return (shared > 0) & (correlated | (shared < LEAD_IN))


def _same(moves: np.ndarray, grades: np.ndarray) -> bool:
    """Compare ranks on the shared dates alone, which may be only some of the fingerprint's."""
    shared = ~np.isnan(moves) & ~np.isnan(grades)
    if shared.sum() < min(FEWEST_SHARED, np.sum(~np.isnan(grades))):
        return False
    apart = np.abs(_ranks(moves[shared]) - _ranks(grades[shared]))
    return bool(np.mean(apart <= max(1 / GRADES, 2.5 / len(apart))) >= AGREEMENT)
