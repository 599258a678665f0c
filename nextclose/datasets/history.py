"""One series as arrays, for code that walks along it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextclose.core.periods import TEST, TRAIN


@dataclass(frozen=True)
class History:
    """The R rows of one series, in date order."""

    name: str
    dates: np.ndarray  # (R,)
    split: np.ndarray  # (R,) the code of each row's split
    columns: Mapping[str, np.ndarray]  # the close, and whatever else the price file has: (R,)

    def __len__(self) -> int:
        return len(self.dates)

    @property
    def close(self) -> np.ndarray:
        return self.columns["close"]

    @property
    def training(self) -> slice:
        """The rows that anything fitted may learn from."""
        return slice(int(np.sum(self.split < TRAIN)), int(np.sum(self.split <= TRAIN)))

    @property
    def first_test_origin(self) -> int:
        """The last row before the test, which is the last row of a series that ended earlier."""
        return max(int(np.sum(self.split != TEST)) - 1, 0)


def next_values(values: np.ndarray, horizon: int, beyond: float = np.nan) -> np.ndarray:
    """The `horizon` values after each row, with `beyond` past the end: (R, H)."""
    padded = np.append(values[1:], np.full(horizon, beyond, values.dtype))
    return np.lib.stride_tricks.sliding_window_view(padded, horizon)
