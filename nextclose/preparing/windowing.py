"""From split tables to model rows, with the checks and the worked sample that go with it."""

from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.periods import SPLITS, TRAIN
from nextclose.datasets.columns import label
from nextclose.datasets.splits import Splits
from nextclose.inputs.calendar import calendar_fields
from nextclose.inputs.recipes import FittedInput
from nextclose.preparing.rows import PER_ROW, Rows, rows_needed

OFTEN_MISSING = 0.1


def make_rows(fitted: FittedInput, splits: Splits, horizon: int) -> Rows:
    """Apply `fitted` to every row of `splits`. No row's values depend on a later row."""
    ends = [table["date"].max() for table in (splits.train, splits.validation)]
    last_dates = np.array([ends[0], pd.Series(ends).max()], "datetime64[us]")
    names, parts = [], []
    for series, rows in splits.history().groupby("series"):
        table = fitted.transform(series, fitted.unscaled(rows))
        calendar, ahead = _known_ahead(fitted, series, rows["date"], horizon)
        dates = rows["date"].to_numpy("datetime64[us]")
        names.append(series)
        parts.append(
            {
                "dates": dates,
                "closes": rows["close"].to_numpy(float),
                "split": np.searchsorted(last_dates, dates).astype(np.int8),
                # Every model sees the next date's calendar, so all have the same information.
                "values": np.hstack([table.to_numpy(np.float32), ahead[:, 0]]),
                "ahead": ahead,
            }
        )
    states = [fitted.series[name] for name in names]
    return Rows(
        names=np.array(names),
        starts=np.cumsum([0, *(len(part["dates"]) for part in parts)]),
        mean=np.array([state.mean[0] for state in states]),
        scale=np.array([state.scaler.scale for state in states])[:, 0],
        features=np.array([*table.columns, *calendar]),
        target=fitted.settings.target,
        **{key: np.ascontiguousarray(np.concatenate([p[key] for p in parts])) for key in PER_ROW},
    )


def _known_ahead(
    fitted: FittedInput, series: str, dates: pd.Series, horizon: int
) -> tuple[list[str], np.ndarray]:
    if not fitted.settings.calendar:
        return [], np.empty((len(dates), horizon, 0), np.float32)
    steps = [
        calendar_fields(fitted.series[series].spacing.after(dates, step), fitted.settings.calendar)
        for step in range(1, horizon + 1)
    ]
    return list(steps[0]), np.array([list(s.values()) for s in steps], np.float32).transpose(
        2, 0, 1
    )


def check_room(splits: Splits, target: str, lookback: int, horizon: int, model: str) -> None:
    """Stop unless every series has windows to learn from, to choose on and to be scored on."""
    for split, table in splits.tables().items():
        counts = table["series"].value_counts()
        if counts.empty:
            continue
        # A series may end during the test, so there only the longest has to suffice.
        series = counts.idxmax() if split == "test" else counts.idxmin()
        of = f" of {series}" if len(counts) > 1 else ""
        has = f"the {split.replace('train', 'training')} split{of} has {counts[series]} rows"
        if horizon > 1 and counts[series] < (
            rows_needed(target, 1, horizon) if split == "train" else horizon
        ):
            raise StudyError(
                f"params.yaml: horizon is {horizon}, but {has}. Use a shorter one or more data."
            )
        if split == "train" and counts[series] < (needed := rows_needed(target, lookback, horizon)):
            raise StudyError(
                f"params.yaml: models.{model}.lookbacks has {lookback}, but {has} and would need "
                f"{needed}. Use a shorter lookback or more data."
            )


def shapes(rows: Rows, lookback: int) -> dict[str, list[int]]:
    """Each split's (samples, time steps, features)."""
    return {
        name: [len(rows.origins(lookback, split)), lookback, len(rows.features)]
        for split, name in enumerate(SPLITS)
    }


def worked_sample(rows: Rows, lookback: int) -> pd.DataFrame:
    """The first series' last training window: a line per input date, then one per target date."""
    rows = rows.only(0)
    windows = rows.windows(lookback, rows.origins(lookback, TRAIN)[-1:])
    span = slice(windows.origins[0] - lookback + 1, windows.origins[0] + rows.horizon + 1)
    outline = pd.DataFrame(
        {
            "series": str(rows.names[0]),
            "role": ["input"] * (lookback - 1) + ["origin"] + ["target"] * rows.horizon,
            "date": rows.dates[span],
            "close": rows.closes[span],
            "scaled_target": [np.nan] * lookback + windows.targets[0].tolist(),
        }
    )
    return outline.join(
        pd.DataFrame(windows.values()[0], columns=rows.features).add_prefix("scaled ")
    )


def outside_training_range(fitted: FittedInput, splits: Splits) -> dict[str, Any]:
    """For each feature in use, the share of test rows beyond anything that the scaler saw."""
    counts, first = [], splits.test["date"].min()
    for series, rows in splits.history().groupby("series"):
        state = fitted.series[series]
        in_test = (rows["date"] >= first).to_numpy()
        values = fitted.unscaled(rows)[state.scaler.columns].to_numpy()[in_test]
        counts.append(np.sum((values < state.low) | (values > state.high), axis=0))
    shares = zip(state.scaler.columns, np.sum(counts, axis=0) / len(splits.test), strict=True)
    return {name: share for name, share in shares if name not in fitted.unselected}


def missing_in_test(fitted: FittedInput, splits: Splits) -> dict[str, float]:
    """The share of test rows without a value, for columns that often or lately have none."""
    unused = {*fitted.dropped, *fitted.unselected}
    used = [column for column in fitted.forms if label(column) not in unused]
    missing = splits.test[used].isna()
    lately = missing[splits.test["date"] == splits.test["date"].max()].all()
    shares = missing.mean()
    return {label(c): float(shares[c]) for c in used if lately[c] or shares[c] > OFTEN_MISSING}
