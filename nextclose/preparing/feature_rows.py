"""Apply a fitted input to many series, a block of them at a time."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result
from nextclose.datasets.splits import each_series, in_blocks
from nextclose.inputs.blocks import run_blocks, stacked
from nextclose.inputs.calendar import fields_ahead
from nextclose.inputs.recipes import FittedInput

# A task takes whole series, and about this many rows.
ROWS_PER_TASK = 100_000


def features_of(
    fitted: FittedInput, rows: pd.DataFrame, horizon: int, engine: Engine | None = None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names (F,) and values (R, F) of the features, and the calendar ahead (R, H, K).

    `rows` are sorted by series and date. The last K features are the next date's calendar, so that
    every kind of model has the same information.
    """
    blocks = in_blocks(rows, ROWS_PER_TASK)
    tasks = [partial(_task, fitted.only(own["series"].unique()), own, horizon) for own in blocks]
    results = run_blocks(tasks, fitted.name, fitted.settings, engine)

    def joined(key: str) -> np.ndarray:
        return stacked((result.arrays.pop(key) for result in results), len(rows))

    names, calendar = (results[0].record[key] for key in ("features", "calendar"))
    ahead = joined("ahead")
    spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, blocks)]))]
    if fitted.settings.compares_series:
        table = fitted.compare(pd.DataFrame(joined("features"), columns=names, copy=False), rows)
        names, parts = list(table.columns), (table.iloc[own].to_numpy() for own in spans)
    else:
        parts = (result.arrays.pop("features") for result in results)
    pairs = zip(parts, spans, strict=True)
    values = (np.hstack([own, ahead[span, 0]], dtype=np.float32) for own, span in pairs)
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
