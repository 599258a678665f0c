"""Windows arranged in batches of one fixed shape, so that a network is compiled only once.

A batch is a number of *runs*, each of up to `run` windows with consecutive origins. The windows
of a run overlap, so it holds their rows once. With `run` 1, a batch is an ordinary one.
"""

from typing import Any, NamedTuple

import numpy as np

from nextclose.preparing.windows import Windows

EMPTY = -1  # a place in a run that holds no window
FEWEST_RUNS = 4  # A training batch should sample at least this many stretches of time.


class Batch(NamedTuple):
    """Arrays or tensors. Window `j` of run `i` is `rows[i, j : j + lookback]`."""

    rows: Any  # (runs, lookback + run - 1, F)
    ahead: Any  # (runs, run, H, K)
    series: Any  # (runs,)
    targets: Any  # (runs, run, H), 0 where not `known`
    known: Any  # (runs, run, H), 1 for a target that counts and 0 for padding


def cut_runs(windows: Windows, run: int, offset: int = 0) -> np.ndarray:
    """Every window's number, once, in rows of `run` consecutive ones: (runs, run).

    Runs are cut `offset` windows early, and wherever origins or series break off. A short
    run is padded with EMPTY.
    """
    numbers = np.arange(len(windows))
    starts = (numbers + offset) % run == 0
    starts[:1] = True
    starts[1:] |= (np.diff(windows.origins) != 1) | (np.diff(windows.series) != 0)
    row = np.cumsum(starts) - 1
    runs = np.full((starts.sum(), run), EMPTY)
    runs[row, numbers - numbers[starts][row]] = numbers
    return runs


def grouped(items: np.ndarray, size: int) -> np.ndarray:
    """`items` in groups of `size`, the last filled up with EMPTY: (groups, size, ...)."""
    padding = np.full((-len(items) % size, *items.shape[1:]), EMPTY)
    return np.concatenate([items, padding]).reshape(-1, size, *items.shape[1:])


def shuffled_batches(
    windows: Windows, batch_size: int, longest_run: int, random: np.random.Generator
) -> np.ndarray:
    """One epoch, as window numbers: (batches, batch_size // run, run)."""
    longest_run = max(1, min(longest_run, batch_size // FEWEST_RUNS))
    run = max(length for length in range(1, longest_run + 1) if batch_size % length == 0)
    # A new offset each epoch keeps a window from always sharing a batch with the same neighbours.
    runs = cut_runs(windows, run, offset=int(random.integers(run)))
    return grouped(runs[random.permutation(len(runs))], batch_size // run)


def gather(windows: Windows, runs: np.ndarray) -> Batch:
    """The values for `runs`, an array of window numbers whose last axis is one run."""
    present = runs != EMPTY
    # An empty place repeats a real window, so no row after a run's last origin is ever read.
    numbers = np.maximum.accumulate(np.maximum(runs, 0), axis=-1)
    origins = windows.origins[numbers]
    earlier = origins[..., :1] + np.arange(1 - windows.lookback, 0)
    targets = windows.targets.take(numbers, axis=0)
    known = present[..., None] & ~np.isnan(targets)
    return Batch(
        rows=windows.rows.take(np.concatenate([earlier, origins], axis=-1), axis=0),
        ahead=windows.ahead.take(origins, axis=0).astype(np.float32, copy=False),
        series=windows.series[numbers[..., 0]].astype(np.int32),
        targets=np.where(known, targets, np.float32(0)),
        known=known.astype(np.float32),
    )
