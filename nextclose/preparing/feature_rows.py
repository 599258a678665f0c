"""Apply a fitted input to many series, a block of them at a time."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.datasets.splits import each_series
from nextclose.inputs.calendar import fields_ahead
from nextclose.inputs.recipes import FittedInput, stacked

# A task takes whole series, and about this many rows.
ROWS_PER_TASK = 100_000


def features_of(
    fitted: FittedInput, rows: pd.DataFrame, horizon: int, engine: Engine | None = None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names (F,) and values (R, F) of the features, and the calendar ahead (R, H, K).

    `rows` are sorted by series and date. The last K features are the next date's calendar, so that
    every kind of model has the same information.
    """
    starts = np.append(0, np.bincount(pd.factorize(rows["series"])[0]).cumsum())
    _, firsts = np.unique(starts[:-1] // ROWS_PER_TASK, return_index=True)
    blocks = [slice(*ends) for ends in pairwise([*starts[firsts], len(rows)])]

    def tasks() -> Iterator[Task]:
        for block in blocks:
            own = rows.iloc[block]
            yield partial(_task, fitted.only(own["series"].unique()), own, horizon)

    # Only indicators take long enough to be worth sending to other processes.
    engine = engine if engine and fitted.settings.features else Engine()
    results = engine.run(tasks, len(blocks), f"inputs.{fitted.name}")

    def joined(key: str) -> np.ndarray:
        return stacked((result.arrays.pop(key) for result in results), len(rows))

    names, calendar = (results[0].record[key] for key in ("features", "calendar"))
    ahead = joined("ahead")
    if fitted.settings.compares_series:
        table = fitted.compare(pd.DataFrame(joined("features"), columns=names, copy=False), rows)
        names, parts = list(table.columns), (table.iloc[block].to_numpy() for block in blocks)
    else:
        parts = (result.arrays.pop("features") for result in results)
    pairs = zip(parts, blocks, strict=True)
    values = (np.hstack([own, ahead[block, 0]], dtype=np.float32) for own, block in pairs)
    return [*names, *calendar], stacked(values, len(rows)), ahead


def _task(fitted: FittedInput, rows: pd.DataFrame, horizon: int) -> Result:
    table, ahead = fitted.apply_to_each(rows), []
    for series, own in each_series(rows[["series", "date"]]):
        fields, spacing = fitted.settings.calendar, fitted.state_of(series).spacing
        calendar, values = fields_ahead(own["date"], horizon, fields, spacing, fitted.calendar)
        ahead.append(values)
    # Values that are still to be compared keep their full precision, or they could tie.
    features = table.to_numpy(float if fitted.settings.compares_series else np.float32)
    arrays = {"features": features, "ahead": np.concatenate(ahead)}
    return Result(arrays, {"features": list(table.columns), "calendar": calendar})
