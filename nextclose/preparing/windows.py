"""Windows: what a model is given, stored as positions into rows that are kept once."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Windows:
    """N windows over R rows of F features, each with H targets.

    Window `i` is `rows[origins[i] - lookback + 1 : origins[i] + 1]`; all of it was known at its
    origin. Several series are stacked one after another, and no window crosses between two.
    """

    rows: np.ndarray  # (R, F) float32, scaled
    ahead: np.ndarray  # (R, H, K) float32, calendar fields of the H steps after a row; K may be 0
    origins: np.ndarray  # (N,) ascending positions in `rows`
    targets: np.ndarray  # (N, H) float32, scaled so that 0 means drift; NaN where not yet known
    series: np.ndarray  # (N,) which of the `series_count` series a window is from
    series_count: int
    lookback: int
    loss: Literal["squared_error", "qlike"] = "squared_error"

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, which: slice | np.ndarray) -> "Windows":
        return replace(
            self,
            origins=self.origins[which],
            targets=self.targets[which],
            series=self.series[which],
        )

    def values(self) -> np.ndarray:
        """The windows written out, oldest step first: (N, lookback, F)."""
        return self.rows[self.origins[:, None] + np.arange(1 - self.lookback, 1)]
