"""Model rows: an input applied to the data, and the windows that are cut from them."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nextclose.core.files import read_arrays, write_arrays
from nextclose.core.periods import UNUSED
from nextclose.preparing.windows import Windows

PER_ROW = ("dates", "split", "values", "ahead", "targets")
FEWEST_WINDOWS = 5


def warm_up_rows(target: str) -> int:
    """How many rows at the start of a series no window may hold: a first row has no change."""
    return 0 if target == "level" else 1


def rows_needed(warm_up: int, lookback: int, horizon: int) -> int:
    """The fewest training rows that a fit accepts."""
    return warm_up + lookback + horizon - 1 + FEWEST_WINDOWS


@dataclass(frozen=True)
class Rows:
    """R rows of S series, one series after another.

    With an input, everything is scaled and no price is here. Without one, the only feature is the
    question's own value, and the targets are the values that follow.
    """

    names: np.ndarray  # (S,)
    starts: np.ndarray  # (S + 1,) where each series begins, then R
    dates: np.ndarray  # (R,)
    split: np.ndarray  # (R,) TRAIN, VALIDATION or TEST; UNUSED before a refit's window
    values: np.ndarray  # (R, F) features, each known on the row's date
    ahead: np.ndarray  # (R, H, K) calendar fields of the next H dates
    targets: np.ndarray  # (R, H) what a model should forecast from the row; NaN if not yet known
    features: np.ndarray  # (F,) names
    warm_up: int
    loss: Any  # the name of the loss that models minimise
    kind: str = "price"  # data.kind
    season: int = 0  # in rows, for a model without an input; 0 if there is none
    # In a universe, models are not told which series a window is from: some have yet to list.
    anonymous: bool = False
    # If these are only some of the series of a pooled fit: how many others come before and after.
    series_before: int = 0
    series_after: int = 0

    @property
    def horizon(self) -> int:
        return int(self.targets.shape[1])

    def series_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def only(self, series: int) -> Self:
        start, stop = self.starts[series : series + 2]
        return replace(
            self,
            names=self.names[series : series + 1],
            starts=np.array([0, stop - start]),
            **{name: getattr(self, name)[start:stop] for name in PER_ROW},
        )

    def origins(self, lookback: int, split: int | None = None) -> np.ndarray:
        """The rows with `lookback` rows behind them and, given a `split`, every target in it."""
        positions = np.arange(len(self.dates))
        series = self.series_of(positions)
        earliest = positions - (self.warm_up + lookback - 1)
        usable = (earliest >= self.starts[series]) & (self.split[earliest.clip(0)] != UNUSED)
        if split is None:
            return positions[usable]
        origins = positions[usable & (positions + self.horizon < self.starts[series + 1])]
        first, last = self.split[origins + 1], self.split[origins + self.horizon]
        known = np.isfinite(self.targets[origins]).all(axis=1)
        return origins[(first == split) & (last == split) & known]

    def windows(self, lookback: int, origins: np.ndarray) -> Windows:
        unused = np.add.reduceat(self.split == UNUSED, self.starts[:-1], dtype=int)
        series = self.series_before + self.series_of(origins)
        count = self.series_before + len(self.names) + self.series_after
        return Windows(
            rows=self.values,
            ahead=self.ahead,
            origins=origins,
            targets=self.targets[origins],
            series=np.zeros_like(origins) if self.anonymous else series,
            series_count=1 if self.anonymous else count,
            lookback=lookback,
            loss=self.loss,
            starts=self.starts[:-1] + unused,
            kind=self.kind,
            season=self.season,
        )

    def save(self, path: str | Path) -> None:
        write_arrays(path, {f.name: np.asarray(getattr(self, f.name)) for f in fields(self)})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        arrays: dict[str, Any] = read_arrays(path)
        return cls(**{name: a.item() if a.ndim == 0 else a for name, a in arrays.items()})
