"""From split tables to model rows, with the checks and the worked sample that go with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.periods import SPLITS, TRAIN
from nextclose.datasets.columns import IN_UNIVERSE, VARIANCE, label
from nextclose.datasets.history import History, next_values
from nextclose.datasets.splits import Splits, each_series
from nextclose.inputs.recipes import FittedInput
from nextclose.preparing.feature_rows import with_features
from nextclose.preparing.rows import Rows, rows_needed, warm_up_rows
from nextclose.questions.contract import BaseQuestion, OwnPast, Scale

OFTEN_MISSING = 0.1
# Features are checked for leaving their training range in at most this many series.
SAMPLED_SERIES = 20


@dataclass(frozen=True)
class PathScale:
    """Turns forecasts of a series' next values into the question's outcomes."""

    question: BaseQuestion
    values: np.ndarray  # (R,)

    def to_outcomes(self, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        paths = forecasts if forecasts.ndim == 3 else [forecasts]
        outcomes = [self.question.from_path(self.values[origins, None], path) for path in paths]
        return np.reshape(outcomes, forecasts.shape)


def make_rows(
    question: BaseQuestion, fitted: FittedInput | None, splits: Splits, engine: Engine | None = None
) -> Rows:
    """Apply `fitted` to every row of `splits`. No row's features depend on a later row."""
    rows = _with_targets(question, fitted, splits)
    return with_features(rows, fitted, splits, engine) if fitted else rows


def outline(
    question: BaseQuestion, fitted: FittedInput | None, histories: Sequence[History]
) -> Rows:
    """The rows that `make_rows` would give, with no features and with every target unknown."""
    shape = (sum(map(len, histories)), question.horizon)
    return Rows(
        names=np.array([history.name for history in histories]),
        starts=np.cumsum([0, *map(len, histories)]),
        dates=np.concatenate([history.dates for history in histories]),
        split=np.concatenate([history.split for history in histories]),
        values=np.empty((shape[0], 0)),
        ahead=np.empty((*shape, 0), np.float32),
        targets=np.broadcast_to(np.nan, shape),
        features=np.array([]),
        warm_up=warm_up_rows(fitted.settings.target if fitted else "level"),
        loss=question.training_loss,
        kind=question.kind,
    )


def _with_targets(question: BaseQuestion, fitted: FittedInput | None, splits: Splits) -> Rows:
    """The `outline` with its targets and, for a model without an input, its one feature."""
    histories = splits.histories()
    rows = outline(question, fitted, histories)
    if fitted:
        # A price that has no logarithm is refused, by name, when its features are made.
        with np.errstate(divide="ignore", invalid="ignore"):
            targets = question.targets(histories, _input_scale(question, fitted, histories))
        targets = np.ascontiguousarray(targets, np.float32)
        return replace(rows, targets=targets, anonymous=IN_UNIVERSE in splits.train)
    series = [question.values(history) for history in histories]
    return replace(
        rows,
        values=np.concatenate(series)[:, None],
        targets=np.concatenate([next_values(own, question.horizon) for own in series]),
        features=np.array(["value"]),
        season=question.with_season(histories).season or 0,
    )


def scale_of(
    question: BaseQuestion, fitted: FittedInput | None, histories: Sequence[History]
) -> Scale | PathScale:
    """How the targets of the rows that `make_rows` gives stand to the question's outcomes."""
    if fitted is None:
        return PathScale(question, np.concatenate([question.values(own) for own in histories]))
    return _input_scale(question, fitted, histories)


def _input_scale(
    question: BaseQuestion, fitted: FittedInput, histories: Sequence[History]
) -> Scale:
    centre, unit = np.empty((2, sum(map(len, histories)), question.horizon))
    start = 0
    for history in histories:
        state, span = fitted.state_of(history.name), slice(start, start + len(history))
        assert state.scaler.scale is not None
        own = OwnPast(fitted.settings.target, state.mean[0], state.scaler.scale[0])
        scale = question.scale(history, own)
        centre[span], unit[span], start = scale.centre, scale.unit, span.stop
    return Scale(centre, unit, scale.logarithmic)


def check_room(splits: Splits, target: str, lookback: int, horizon: int, model: str) -> None:
    """Stop unless every series has windows to learn from and to choose on."""
    warm_up = warm_up_rows(target)
    for split, table in splits.without_test().tables().items():
        counts = table["series"].value_counts()
        if counts.empty:
            continue
        # In a universe, a series may start or end at any time, so only the longest has to suffice.
        series = counts.idxmax() if IN_UNIVERSE in table else counts.idxmin()
        of = f" of {series}" if len(counts) > 1 else ""
        has = f"the {split.replace('train', 'training')} split{of} has {counts[series]} rows"
        if horizon > 1 and counts[series] < (
            rows_needed(warm_up, 1, horizon) if split == "train" else horizon
        ):
            raise StudyError(
                f"params.yaml: horizon is {horizon}, but {has}. Use a shorter one or more data."
            )
        needed = rows_needed(warm_up, lookback, horizon)
        if split == "train" and counts[series] < needed:
            raise StudyError(
                f"params.yaml: models.{model}.lookbacks has {lookback}, but {has} and would need "
                f"{needed}. Use a shorter lookback or more data."
            )


def count_windows(rows: Rows, lookback: int) -> list[int]:
    """How many windows each split has."""
    return [len(rows.origins(lookback, split)) for split in range(len(SPLITS))]


def worked_sample(rows: Rows, splits: Splits, lookback: int) -> pd.DataFrame:
    """The first series' last training window: a line per input date, then one per target date."""
    rows = rows.only(int(rows.series_of(rows.origins(lookback, TRAIN)[0])))
    observed = splits.train[splits.train["series"] == rows.names[0]].filter(["close", VARIANCE])
    windows = rows.windows(lookback, rows.origins(lookback, TRAIN)[-1:])
    span = slice(windows.origins[0] - lookback + 1, windows.origins[0] + rows.horizon + 1)
    outline = pd.DataFrame(
        {
            "series": str(rows.names[0]),
            "role": ["input"] * (lookback - 1) + ["origin"] + ["target"] * rows.horizon,
            "date": rows.dates[span],
            **{key: own.to_numpy()[span] for key, own in observed.items()},
            "scaled_target": [np.nan] * lookback + windows.targets[0].tolist(),
        }
    )
    return outline.join(
        pd.DataFrame(windows.values()[0], columns=rows.features).add_prefix("scaled ")
    )


def outside_training_range(fitted: FittedInput, splits: Splits) -> dict[str, float]:
    """For each feature in use, the share of test rows beyond anything that the scaler saw."""
    if not fitted.settings.fills_first:
        return {}  # Compared within its date, a feature cannot drift out of range.
    counts, first, tested = [], splits.test["date"].to_numpy().min(), 0
    names = splits.names()
    (sampled,) = splits.in_groups([names[:: math.ceil(len(names) / SAMPLED_SERIES)]])
    for series, rows in each_series(sampled.history()):
        state = fitted.state_of(series)
        values = state.unscaled(fitted.unscaled(rows))[rows["date"].to_numpy() >= first]
        tested += len(values)
        counts.append(np.sum((values < state.low) | (values > state.high), axis=0))
    shares = zip(state.scaler.columns, np.sum(counts, axis=0) / max(tested, 1), strict=True)
    return {name: share for name, share in shares if name not in fitted.unselected}


def missing_in_test(fitted: FittedInput, splits: Splits) -> dict[str, float]:
    """The share of test rows without a value, for columns that often or lately have none."""
    unused = {*fitted.dropped, *fitted.unselected}
    used = [column for column in fitted.forms if label(column) not in unused]
    missing = splits.test[used].isna()
    lately = missing[splits.test["date"] == splits.test["date"].max()].all()
    shares = missing.mean()
    return {label(c): float(shares[c]) for c in used if lately[c] or shares[c] > OFTEN_MISSING}
