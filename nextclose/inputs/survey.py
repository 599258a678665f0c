"""A first look at an input's features on training rows: which can teach nothing."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from nextclose.core.parallel.tasks import Result
from nextclose.datasets.splits import each_series
from nextclose.inputs.recipes import Dropped, Features


def survey(features_of: Callable[[pd.DataFrame], Features], rows: pd.DataFrame) -> Result:
    """Each feature's checksum and range in a block of series, and each series' count of values."""
    tables = {series: features_of(own) for series, own in each_series(rows)}
    names = list(next(iter(tables.values())))
    checksums, ranges = {}, []
    for name in names:
        values = np.concatenate([features[name] for features in tables.values()])
        checksums[name] = hashlib.sha1(values.data).hexdigest()
        ranges.append([np.fmin.reduce(values), np.fmax.reduce(values)])
    counts = {
        series: int(sum(np.isfinite(values).sum() for values in features.values()))
        for series, features in tables.items()
    }
    return Result({"ranges": np.array(ranges)}, {"checksums": checksums, "counts": counts})


def fullest_series(surveys: Sequence[Result]) -> str:
    """The series with the most feature values."""
    counts = {name: count for own in surveys for name, count in own.record["counts"].items()}
    return str(max(counts, key=counts.__getitem__))


def uninformative(surveys: Sequence[Result]) -> dict[str, Dropped]:
    """The features to drop. The target's own past, which is the first, always stays."""
    ranges = np.hstack([own.arrays["ranges"] for own in surveys])
    dropped: dict[str, Dropped] = {}
    seen: dict[tuple[str, ...], str] = {}
    for name, ends in zip(surveys[0].record["checksums"], ranges, strict=True):
        checksums = tuple(own.record["checksums"][name] for own in surveys)
        known = ends[~np.isnan(ends)]
        if seen and len(known) == 0:
            dropped[name] = Dropped(reason="empty")
        elif seen and np.ptp(known) == 0:
            dropped[name] = Dropped(reason="constant")
        elif (original := seen.setdefault(checksums, name)) != name:
            dropped[name] = Dropped(reason="duplicate", duplicate_of=original)
    return dropped
