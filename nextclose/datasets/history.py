"""One series as arrays, for code that walks along it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextclose.core.periods import TEST, TRAIN, UNUSED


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

    def training_rows_only(self) -> Self:
        rows = slice(self.training.stop)
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, dates=self.dates[rows], split=self.split[rows], columns=columns)

    def refitted_at(self, cut: np.datetime64, window: int | None) -> Self:
        """The series as a refit sees it: it may learn from the last `window` rows up to `cut`."""
        known = int(np.sum(self.dates <= cut))
        split = np.where(np.arange(len(self)) < known, TRAIN, TEST).astype(np.int8)
        split[: max(known - (window or known), 0)] = UNUSED
        return replace(self, split=split)


def rows_from(histories: Sequence[History], first_rows: Sequence[int]) -> np.ndarray:
    """For the rows of all series in turn, whether each is at or after its series' first row."""
    pairs = zip(histories, first_rows, strict=True)
    return np.concatenate([np.arange(len(history)) >= first for history, first in pairs])


def next_values(values: np.ndarray, horizon: int, beyond: float = np.nan) -> np.ndarray:
    """The `horizon` values after each row, with `beyond` past the end: (R, H)."""
    padded = np.append(values[1:], np.full(horizon, beyond, values.dtype))
    return np.lib.stride_tricks.sliding_window_view(padded, horizon)


def earlier_values(values: np.ndarray, rows: int) -> np.ndarray:
    """The value so many `rows` before each row, and NaN where there is none: (R,)."""
    return np.append(np.full(rows, np.nan), values)[: len(values)]


def copied_opens(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """Which opens only repeat the close before them, as some vendors' do, up to rounding."""
    gaps = np.abs(opens[1:] - closes[:-1])
    # Adjusting prices afterwards hides their rounding, so a gap that is tiny beside the usual move
    # counts as none too.
    usual_move = np.median(np.abs(np.diff(closes))) if len(gaps) else 0.0
    rounding = max(last_digit(opens) / 2, last_digit(closes) / 2, usual_move / 20)
    return np.append(False, gaps <= rounding * (1 + 1e-6))


def last_digit(values: np.ndarray) -> float:
    """The unit to which `values` are rounded, such as 0.01; 0 if they have many decimals."""
    known = values[np.isfinite(values)]
    slack = 1e-12 * np.abs(known)
    exact = (10.0**-n for n in range(7) if (np.abs(known - known.round(n)) <= slack).all())
    return next(exact, 0.0)
