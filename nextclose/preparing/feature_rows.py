"""Apply a fitted input to many series, a block of them at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.datasets.splits import Splits, each_series, series_blocks
from nextclose.inputs.blocks import run_blocks
from nextclose.inputs.calendar import fields_ahead
from nextclose.inputs.recipes import FittedInput
from nextclose.preparing.rows import Rows

# A task takes whole series, and about this many rows.
ROWS_PER_TASK = 100_000


def with_features(rows: Rows, fitted: FittedInput, splits: Splits, engine: Engine | None) -> Rows:
    """`rows`, which are those of `splits`, with their features and the calendar ahead.

    The last features are the next date's calendar, so that every kind of model has the same
    information.
    """
    blocks = series_blocks(rows.starts, ROWS_PER_TASK)
    groups = [rows.names[block].tolist() for block in blocks]

    def tasks() -> Iterator[Task]:
        for names, own in zip(groups, splits.in_groups(groups), strict=True):
            yield partial(_task, fitted.only(names), own.history(), rows.horizon)

    # Each block is put in its place as it arrives, so memory never holds the features twice.
    joined: dict[str, np.ndarray] = {}
    results = run_blocks(tasks, len(blocks), fitted.name, fitted.settings, engine)
    for block, result in zip(blocks, results, strict=True):
        for key, part in result.arrays.items():
            if key not in joined:
                joined[key] = np.empty((len(rows.dates), *part.shape[1:]), part.dtype)
            joined[key][rows.starts[block.start] : rows.starts[block.stop]] = part
    names, ahead = result.record["features"], joined["ahead"]
    if fitted.settings.compares_series:
        table = pd.DataFrame(joined.pop("features"), columns=names, copy=False)
        table = fitted.compare(table, splits.only_dates().history())
        names, joined["features"] = list(table.columns), _with_calendar(table, ahead)
    features = np.array([*names, *result.record["calendar"]])
    return replace(rows, values=joined["features"], ahead=ahead, features=features)


def _with_calendar(table: pd.DataFrame, ahead: np.ndarray) -> np.ndarray:
    values = np.empty((len(table), table.shape[1] + ahead.shape[2]), np.float32)
    return np.concatenate([table, ahead[:, 0]], axis=1, out=values)


def _task(fitted: FittedInput, rows: pd.DataFrame, horizon: int) -> Result:
    table, parts = fitted.apply_to_each(rows), []
    for series, own in each_series(rows[["series", "date"]]):
        fields, spacing = fitted.settings.calendar, fitted.state_of(series).spacing
        calendar, values = fields_ahead(own["date"], horizon, fields, spacing, fitted.calendar)
        parts.append(values)
    ahead = np.concatenate(parts)
    # Values that are still to be compared keep their full precision, or they could tie.
    compared = fitted.settings.compares_series
    features = table.to_numpy(float) if compared else _with_calendar(table, ahead)
    record = {"features": list(table.columns), "calendar": calendar}
    return Result({"features": features, "ahead": ahead}, record)
