"""What must be identical in two runs whose data differ only after a cut date."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.moments import write_moment
from nextclose.core.tables import read_csv, read_table
from nextclose.datasets.splits import Splits
from nextclose.preparing.rows import Rows
from nextclose.project.checking.scratch import Stage, differing_files

# Whole windows are compared for this many of each series' last origins before the cut.
LAST_ORIGINS = 5


def stage_differences(
    stage: Stage, first: Path, second: Path, cut: pd.Timestamp, choices_made: bool
) -> Iterator[str]:
    """The differences between two runs' outputs of `stage` that show look-ahead.

    `choices_made` says that validation ends by `cut`, so all that training reads must be equal.
    """
    runs = (first, second)
    if stage.step in ("fit_scaler", "train", "validate_lookback"):
        yield from (f"{name} differs" for name in differing_files(*runs, stage.outputs))
    elif stage.step == "split":
        before, after = (Splits.load(run / "data/split").history() for run in runs)
        yield from table_differences(before, after, "date", cut)
    elif stage.step == "window":
        file, model = stage.outputs[0], stage.name.partition("@")[2]
        lookbacks = read_json(first / f"data/plans/{model}.json")["lookbacks"]
        rows, altered = (Rows.load(run / file) for run in runs)
        yield from row_differences(rows, altered, lookbacks, cut)
        if choices_made and differing_files(*runs, [file]):
            yield f"{file}, which training reads, differs"
    elif stage.step == "predict":
        before, after = (read_table(run / stage.outputs[0] / "forecasts.parquet") for run in runs)
        yield from table_differences(before, after, "origin_date", cut)
    elif stage.step == "evaluate":
        for name in ("metrics/test_predictions.csv", "metrics/details/value_at_risk.csv"):
            if (first / name).exists():
                before, after = (
                    read_csv(run / name).filter(regex="^(?!observed_)") for run in runs
                )
                yield from table_differences(before, after, "origin_date", cut)


def table_differences(
    first: pd.DataFrame, second: pd.DataFrame, date: str, cut: pd.Timestamp
) -> Iterator[str]:
    first, second = (t[t[date] <= cut].reset_index(drop=True) for t in (first, second))
    if first.shape != second.shape or list(first) != list(second):
        yield "it has other rows or columns up to the cut"
        return
    for name in first:
        differs = (first[name] != second[name]) & (first[name].notna() | second[name].notna())
        if differs.any():
            when = first.loc[differs, date].min()
            yield f"{name} differs from {date.replace('_', ' ')} {write_moment(when)}"


def row_differences(
    first: Rows, second: Rows, lookbacks: list[int], cut: pd.Timestamp
) -> Iterator[str]:
    """Compare a model's inputs, since one that learned nothing would hide a leaky feature."""
    if first.features.tolist() != second.features.tolist():
        yield "the model is given other features"
        return
    known = first.dates <= cut
    differs = (first.values != second.values) & known[:, None]
    for column in np.flatnonzero(differs.any(axis=0)):
        when = pd.Timestamp(first.dates[differs[:, column]].min())
        yield f"the model's input {first.features[column]} differs from {write_moment(when)}"
    if not np.array_equal(first.ahead[known], second.ahead[known]):
        yield "the model's known-ahead inputs differ"
    for lookback in lookbacks:
        origins = first.origins(lookback)
        origins = pd.Series(origins[known[origins]])
        last = origins.groupby(first.series_of(origins.to_numpy())).tail(LAST_ORIGINS).to_numpy()
        before, after = (rows.windows(lookback, last).values() for rows in (first, second))
        if not np.array_equal(before, after):
            yield f"a window of lookback {lookback} holds a value from after its origin"
