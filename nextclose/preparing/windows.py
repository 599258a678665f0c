"""Windows: what a model is given, stored as positions into rows that are kept once."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

# Without a validation split, this last share of the training windows stands in for one.
HELD_OUT = 0.2


@dataclass(frozen=True)
class Windows:
    """N windows over R rows of F features, each with H targets.

    Window `i` is `rows[origins[i] - lookback + 1 : origins[i] + 1]`; all of it was known at its
    origin. Several series are stacked one after another, and no window crosses between two.
    """

    rows: np.ndarray  # (R, F) float32, scaled
    # (R, H, K) calendar fields of the H steps after a row: float32, or float16 if all are flags.
    ahead: np.ndarray
    origins: np.ndarray  # (N,) ascending positions in `rows`
    targets: np.ndarray  # (N, H) float32; 0 is the question's baseline, and NaN is not yet known
    series: np.ndarray  # (N,) which of the `series_count` series a window is from
    series_count: int
    lookback: int
    loss: Literal["squared_error", "qlike"] = "squared_error"
    # The rest is for models without an input, whose rows and targets are unscaled and float64.
    starts: np.ndarray | None = None  # the first row that may be read of each series in `rows`
    kind: str = "price"  # data.kind
    season: int = 0  # in rows; 0 if there is none

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, which: slice | np.ndarray) -> "Windows":
        return replace(
            self,
            origins=self.origins[which],
            targets=self.targets[which],
            series=self.series[which],
        )

    def blocks(self, numbers: int, width: int | None = None) -> list[slice]:
        """The windows in blocks of about so many `numbers`, if each takes up `width` of them.

        The default width is that of a window written out.
        """
        size = max(numbers // (width or self.lookback * self.rows.shape[1]), 1)
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def hold_out(self) -> tuple["Windows", "Windows"]:
        """The earlier and the last windows of each series."""
        place = np.arange(len(self)) - np.searchsorted(self.series, self.series)
        late = place >= np.floor((1 - HELD_OUT) * np.bincount(self.series)[self.series])
        return self.take(~late), self.take(late)

    def values(self) -> np.ndarray:
        """The windows written out, oldest step first: (N, lookback, F)."""
        return self.rows.take(self.origins[:, None] + np.arange(1 - self.lookback, 1), axis=0)

    def past(self, window: int, later: int = 0) -> np.ndarray:
        """The first feature from the start of a window's series to `later` rows past its origin."""
        starts = np.zeros(1, int) if self.starts is None else self.starts
        start = starts[np.searchsorted(starts, self.origins[window], side="right") - 1]
        return self.rows[start : self.origins[window] + later + 1, 0]
