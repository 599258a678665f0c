"""Clean data in which everything that became known after a cut date is changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nextclose.core.moments import has_times
from nextclose.core.tables import write_csv, write_table
from nextclose.datasets.columns import KEYS, MARKET_COLUMNS
from nextclose.datasets.covariates import JoinedColumn, load_clean
from nextclose.datasets.membership import FILE, load_membership
from nextclose.datasets.spacing import bar_seconds


@dataclass(frozen=True)
class CleanData:
    prices: pd.DataFrame
    covariates: list[tuple[str, pd.DataFrame]]
    membership: pd.DataFrame | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*load_clean(folder), load_membership(folder))

    def save(self, folder: Path, index: list[dict[str, str]]) -> None:
        write_csv(folder / "prices.csv", self.prices)
        if self.membership is not None:
            write_csv(folder / FILE, self.membership)
        for entry, (_, table) in zip(index, self.covariates, strict=True):
            write_table(folder / "covariates" / entry["file"], table)

    def altered(self, cut: pd.Timestamp, joined: list[JoinedColumn]) -> "CleanData":
        """A copy with every value changed that was unknown at `cut`. `joined` gives the delays."""
        prices = self.prices.copy()
        later = (prices["date"] > cut).to_numpy()
        random = np.random.default_rng(0)
        for name in prices.columns.intersection(MARKET_COLUMNS):
            values = prices[name].to_numpy()[later]
            # Upward by a random share, so that a price stays positive and a zero moves too.
            size = np.where(values == 0, 1, np.abs(values))
            prices.loc[later, name] = values + size * random.uniform(0.05, 0.5, len(values))

        columns = iter(joined)

        def with_altered(table: pd.DataFrame, keep: tuple[str, ...]) -> pd.DataFrame:
            table = table.copy()
            for name in [name for name in table.columns if name not in keep]:
                table[name] = _after(table, name, cut - self._wait(table, next(columns)))
            return table

        prices = with_altered(prices, (*KEYS, *MARKET_COLUMNS))
        covariates = [(name, with_altered(table, KEYS)) for name, table in self.covariates]
        return CleanData(prices, covariates, self._other_members(cut.normalize()))

    def _other_members(self, cut: pd.Timestamp) -> pd.DataFrame | None:
        """After `cut` every series is a member, but for one date on which it is out.

        So the later membership of each one changes, and enough are left to rank.
        """
        if self.membership is None:
            return None
        start, end = (pd.to_datetime(self.membership[key]) for key in ("start", "end"))
        known = self.membership.assign(start=start, end=end.where(end < cut, cut))[~(start > cut)]
        days = self.prices["date"].dt.normalize()
        dates = np.unique(days[days > cut])
        names = self.prices["series"].unique()
        if len(dates) == 0:
            return self.membership
        out = np.arange(len(names)) % len(dates)
        before = pd.DataFrame({"series": names, "start": dates[0], "end": dates[out - 1]})[out > 0]
        after = pd.DataFrame({"series": names, "start": dates[out] + np.timedelta64(1, "D")})
        return pd.concat([known, before, after], ignore_index=True)

    def _wait(self, table: pd.DataFrame, column: JoinedColumn) -> pd.Timedelta:
        """How much later than a value of `column` the first price that may use it is stamped.

        The lengths of the bars are measured anew here, so that a join which ignores them is caught.
        """
        length = max(column.bar_seconds, bar_seconds(table["date"]))
        seconds = length - bar_seconds(self.prices["date"])
        return pd.Timedelta(days=column.delay_days, seconds=seconds)

    def last_bars_before_news(self, joined: list[JoinedColumn], since: pd.Timestamp) -> pd.Series:
        """Intraday bars that come just before a covariate's next value may be used.

        A value that is joined one bar too early can be detected only by cutting at such a bar. For
        each distinct delay, this gives the first of them after `since`.
        """
        dates = self.prices["date"].drop_duplicates().sort_values(ignore_index=True)
        sources = [(self.prices, name) for name in self.prices if name not in MARKET_COLUMNS]
        sources += [(table, name) for _, table in self.covariates for name in table]
        sources = [(table, name) for table, name in sources if name not in KEYS]
        cuts: dict[pd.Timedelta, int] = {}
        for (table, name), column in zip(sources, joined, strict=True) if has_times(dates) else ():
            known, wait = table[table[name].notna()], self._wait(table, column)
            usable = known.loc[known[name].ne(known[name].shift()), "date"] + wait
            if len(usable := usable[(usable > since) & (usable <= dates.iloc[-1])]):
                cuts.setdefault(wait, int(dates.searchsorted(usable.min())) - 1)
        return dates[list(cuts.values())].drop_duplicates()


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
