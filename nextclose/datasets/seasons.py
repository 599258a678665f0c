"""Whether a quantity repeats itself every so many rows, as judged on training rows."""

from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from nextclose.datasets.history import History

LONGEST_SEASON = 400  # a little over a year of days
FEWEST_CYCLES = 3
# How often chance alone may make a study's series look seasonal.
FALSE_ALARMS = 0.001
# Lower peaks than this share of the tallest come from the shape of the season, not its length.
NEAR_THE_TALLEST = 0.7


def find_season(histories: Sequence[History]) -> int | None:
    """The season, in rows, that most of the seasonal series have; None if none has one."""
    longest = min(LONGEST_SEASON, *(own.training.stop for own in histories))
    found = [_season(own.close[own.training], longest, len(histories)) for own in histories]
    return next((season for season, _ in Counter(filter(None, found)).most_common(1)), None)


def _season(values: np.ndarray, longest: int, series: int) -> int | None:
    """A season shows as a peak in the autocorrelation of changes, which no trend can mimic.

    Its multiples peak too, so the one is taken whose earlier values forecast best.
    """
    from statsmodels.tsa.stattools import acf

    changes, longest = np.diff(values), min(longest, len(values) // FEWEST_CYCLES)
    if longest < 2 or np.ptp(changes) <= 1e-9 * np.abs(values).max():
        return None
    correlations = acf(changes, nlags=longest + 1)
    # Bartlett's standard error, for changes that are related at lag one and no further.
    error = np.sqrt((1 + 2 * correlations[1] ** 2) / len(changes))
    chance = error * NormalDist().inv_cdf(1 - FALSE_ALARMS / (longest * series))
    limit = max(chance, NEAR_THE_TALLEST * correlations[2:].max())
    before, at, after = correlations[1:-2], correlations[2:-1], correlations[3:]
    peaks = 2 + np.flatnonzero((at > limit) & (at > before) & (at >= after))
    misses = [np.mean((values[lag:] - values[:-lag]) ** 2) for lag in peaks]
    return int(peaks[np.argmin(misses)]) if len(peaks) else None
