"""Many series on one calendar, for comparing them within a date."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nextclose.datasets.columns import IN_UNIVERSE
from nextclose.datasets.history import History, next_values

# With fewer series on a date, a fifth of them would be a single one.
FEWEST_SERIES = 10


@dataclass(frozen=True)
class Panel:
    """The R rows of S series, one series after another, placed among the T dates that any has."""

    dates: np.ndarray  # (T,)
    split: np.ndarray  # (T,)
    date: np.ndarray  # (R,) each row's position in `dates`
    series: np.ndarray  # (R,)
    close: np.ndarray  # (R,)
    ranked: np.ndarray  # (R,) whether it is in the universe, on a date with enough others

    @classmethod
    def of(cls, histories: Sequence[History]) -> Self:
        date, dates = pd.factorize(np.concatenate([own.dates for own in histories]), sort=True)
        split = np.empty(len(dates), np.int8)
        split[date] = np.concatenate([own.split for own in histories])
        member = np.concatenate([own.columns[IN_UNIVERSE] for own in histories]) > 0
        return cls(
            dates=dates,
            split=split,
            date=date,
            series=np.repeat(np.arange(len(histories)), [len(own) for own in histories]),
            close=np.concatenate([own.close for own in histories]),
            ranked=member & (np.bincount(date, member)[date] >= FEWEST_SERIES),
        )

    def wide(self, values: np.ndarray) -> np.ndarray:
        """`values` (R,) as a table (T, S), with NaN where a series has no row."""
        table = np.full((len(self.dates), self.series[-1] + 1), np.nan)
        table[self.date, self.series] = values
        return table

    def long(self, table: np.ndarray) -> np.ndarray:
        return table[self.date, self.series]

    def returns(self, horizon: int) -> np.ndarray:
        """The return from each row to each of the next dates: (R, H), NaN past the last date.

        A series without a price on the later date is valued at the last price that it had.
        """
        prices = pd.DataFrame(self.wide(self.close)).ffill().to_numpy()
        later = next_values(np.arange(len(self.dates)), horizon, -1)[self.date]
        returns = prices[later, self.series[:, None]] / self.close[:, None] - 1
        return np.where(later >= 0, returns, np.nan)


def centred_ranks(table: np.ndarray) -> np.ndarray:
    """The ranks within each row, with mean 0 and a variance of about 1. Ties share their mean."""
    ranks = pd.DataFrame(table, copy=False).rank(axis=1).to_numpy()
    counts = np.maximum(np.isfinite(ranks).sum(axis=1, keepdims=True), 1)
    return (ranks - (counts + 1) / 2) * (np.sqrt(12) / counts)
