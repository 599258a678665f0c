"""How the variance of intraday bars depends on the time of day, and on a break before them.

Models of volatility work on variances divided by this pattern, and multiply their forecasts by the
pattern of the bars to come (Andersen and Bollerslev, 1997).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextclose.core.moments import DAY, WEEK, has_times, in_seconds
from nextclose.datasets.history import History
from nextclose.datasets.spacing import Spacing

# Shorter bars share a factor with their neighbours, so that each rests on enough rows.
SLOT_SECONDS = (300, 900, 1800, 3600)
ROWS_IN_SLOT = 200
# A factor is drawn towards a broader one, as if this many more rows had shown that one.
PRIOR_ROWS = 5
# A break of more than these lengths is a night, and a weekend or holiday.
BREAKS = (DAY // 8, DAY)


@dataclass(frozen=True)
class Pattern:
    """Factors on the variance, which average about 1. For daily and longer bars all are 1."""

    own: np.ndarray  # (R,) of each row
    ahead: np.ndarray  # (R, H) of the bars that are expected after each row


def daily_pattern(history: History, variances: np.ndarray, horizon: int) -> Pattern:
    """The pattern of `variances` (R,), fitted to training rows. NaN marks a row without one."""
    rows, dates = history.training, history.dates
    if not has_times(dates[rows]) or rows.stop - rows.start < 2:
        return Pattern(np.ones(len(history)), np.ones((len(history), horizon)))
    spacing, seconds = Spacing.of(dates[rows]), in_seconds(dates)
    days = len(np.unique(seconds[rows] // DAY))
    width = next((s for s in SLOT_SECONDS if days * s >= ROWS_IN_SLOT * spacing.bar), 3600)

    def classes(stamps: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The kind of break before each bar (0 for none) and its slot of the day: (2, R)."""
        pause = stamps - before - spacing.bar
        kind = np.searchsorted([spacing.bar / 2, *np.maximum(BREAKS, spacing.bar)], pause)
        return np.array([kind, stamps % DAY // width])

    own = classes(seconds, np.append(seconds[0] - spacing.bar, seconds[:-1]))
    factors = _fit(variances[rows], seconds[rows], own[:, rows], DAY // width)
    # The date of the next row is not known at the origin, so the expected one is used.
    expected = [seconds, *(in_seconds(spacing.after(dates, h)) for h in range(1, horizon + 1))]
    ahead = [factors[*classes(expected[h + 1], expected[h])] for h in range(horizon)]
    return Pattern(factors[*own], np.column_stack(ahead))


def _fit(variances: np.ndarray, seconds: np.ndarray, classes: np.ndarray, slots: int) -> np.ndarray:
    """The factor for each kind of break and slot of the day: (4, slots)."""
    # Each row is compared with its own week, so that one turbulent month cannot set the pattern.
    level = pd.Series(variances).groupby(seconds // WEEK).transform("mean").to_numpy()
    known = np.isfinite(variances) & (level > 0)
    ratios, (kind, slot) = variances[known] / level[known], classes[:, known]
    cells, shape = kind * slots + slot, (len(BREAKS) + 2, slots)
    sums, counts = (np.bincount(cells, w, shape[0] * slots).reshape(shape) for w in (ratios, None))
    # A kind of break that training rows lack is taken to be like the next shorter one.
    by_kind = [1.0]
    for total, count in zip(sums.sum(axis=1), counts.sum(axis=1), strict=True):
        by_kind.append((total + by_kind[-1]) / (count + 1))
    return (sums + PRIOR_ROWS * np.array(by_kind[1:])[:, None]) / (counts + PRIOR_ROWS)
