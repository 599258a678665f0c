"""Clean data in which everything that became known after a cut date is changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nextclose.core.tables import write_csv, write_table
from nextclose.datasets.columns import KEYS, MARKET_COLUMNS
from nextclose.datasets.covariates import JoinedColumn, load_clean


@dataclass(frozen=True)
class CleanData:
    prices: pd.DataFrame
    covariates: list[tuple[str, pd.DataFrame]]

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*load_clean(folder))

    def save(self, folder: Path, index: list[dict[str, str]]) -> None:
        write_csv(folder / "prices.csv", self.prices)
        for entry, (_, table) in zip(index, self.covariates, strict=True):
            write_table(folder / "covariates" / entry["file"], table)

    def altered(self, cut: pd.Timestamp, joined: list[JoinedColumn]) -> "CleanData":
        """`joined` is the report of `join_covariates`, which gives each column's delay."""
        prices = self.prices.copy()
        later = (prices["date"] > cut).to_numpy()
        random = np.random.default_rng(0)
        for name in prices.columns.intersection(MARKET_COLUMNS):
            values = prices[name].to_numpy()[later]
            # Upward by a random share, so that a price stays positive and a zero moves too.
            size = np.where(values == 0, 1, np.abs(values))
            prices.loc[later, name] = values + size * random.uniform(0.05, 0.5, len(values))

        delays = iter(column.delay_days for column in joined)

        def with_altered(table: pd.DataFrame, keep: tuple[str, ...]) -> pd.DataFrame:
            table = table.copy()
            for name in [name for name in table.columns if name not in keep]:
                table[name] = _after(table, name, cut - pd.Timedelta(days=next(delays)))
            return table

        prices = with_altered(prices, (*KEYS, *MARKET_COLUMNS))
        return CleanData(prices, [(name, with_altered(t, KEYS)) for name, t in self.covariates])


def _after(table: pd.DataFrame, name: str, last_known: pd.Timestamp) -> pd.Series:
    """The column, with each value changed that first appeared after `last_known`.

    A value that repeats keeps repeating, since its delay is judged by how often it changes.
    """
    known = table[table[name].notna()]
    starts = known[name].ne(known[name].shift())
    if "series" in known:
        starts |= known["series"].ne(known["series"].shift())
    is_new = (known["date"].where(starts).ffill() > last_known).reindex(
        table.index, fill_value=False
    )
    return table[name].mask(is_new, table[name] * 1.37 + 0.61 * known[name].abs().mean() + 1e-3)
