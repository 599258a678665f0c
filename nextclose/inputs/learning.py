"""Learn an input from training rows: which features to keep, their scalers, and the steps."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result
from nextclose.datasets import columns as data_columns
from nextclose.datasets.columns import IN_UNIVERSE, KEYS, MARKET_COLUMNS, Form
from nextclose.datasets.spacing import Spacing
from nextclose.datasets.splits import each_series, in_blocks
from nextclose.inputs.blocks import run_blocks
from nextclose.inputs.calendar import calendar_for
from nextclose.inputs.cross_section import BY_DATE, is_common
from nextclose.inputs.leaks import refuse_look_ahead, shows_foresight
from nextclose.inputs.recipes import (
    Features,
    FittedInput,
    InputSettings,
    SeriesState,
    unscaled_features,
)
from nextclose.inputs.sources import trace
from nextclose.inputs.steps import Scaler, Step, fit_scaler, fit_step, unselected
from nextclose.inputs.survey import fullest_series, survey, uninformative

# A task takes whole series, and about this many rows.
ROWS_PER_TASK = 250_000
# What all series share is learned from at most about this many rows, so that memory stays bounded.
SHARED_ROWS = 2_000_000


def fit_input(
    name: str,
    settings: InputSettings,
    train: pd.DataFrame,
    kind: str | None = "price",
    window: int | None = None,
    calendar: str | None = None,
    engine: Engine | None = None,
) -> FittedInput:
    """Learn the input `name` from `train`, which holds training rows and nothing later.

    `kind` is `data.kind`, for the look-ahead check; None skips a check that was already made.
    Given a `window`, only so many of a series' last rows are learned from, but its indicators
    are still computed from all of them. `calendar` is `data.calendar`.
    """
    key = f"inputs.{name}"
    calendar = calendar_for(name, settings.calendar, calendar, train["date"].min())
    columns = data_columns.select(train, settings.columns, False, f"{key}.columns")
    columns += data_columns.select(train, settings.covariates, True, f"{key}.covariates")
    forms: dict[str, Form] = {
        column: "level" if settings.form == "level" else data_columns.stationary_form(train, column)
        for column in columns
    }
    groups = dict(each_series(train))
    if settings.compares_series and len(groups) < 2:
        raise StudyError(
            f"params.yaml: {key}.steps compares the series on each date, but there is only one. "
            "Remove that step, or use data with more tickers."
        )
    features_of = partial(_features, name, settings, forms, window)
    blocks = in_blocks(train, ROWS_PER_TASK)

    def on_blocks(work: Callable[[pd.DataFrame], Result]) -> list[Result]:
        tasks = [partial(work, own) for own in blocks]
        return list(run_blocks(lambda: tasks, len(tasks), name, settings, engine))

    surveys = on_blocks(partial(survey, features_of))
    dropped, fullest = uninformative(surveys), groups[fullest_series(surveys)]
    names = list(surveys[0].record["checksums"])
    kept = [feature for feature in names if feature not in dropped]
    # Refits skip the look-ahead check, so they need not know which features use the bars.
    ignored = (*KEYS, "close") if kind else (*KEYS, *MARKET_COLUMNS)
    candidates = [column for column in train if column not in ignored]
    sources = dict(
        zip(names[1:], trace(columns, settings.features, fullest, candidates), strict=True)
    )

    sample = _shared_rows(train, settings, window)
    check = (
        partial(shows_foresight, sources=sources, kind=kind, series_count=len(groups))
        if kind
        else None
    )
    learn = partial(
        _learn_each, features_of, kept, settings.scaler, calendar, check, sample["date"].unique()
    )
    learned = on_blocks(learn)
    if kind:
        foreseeing = [series for own in learned for series in own.record["foreseeing"]]
        refuse_look_ahead(
            key, groups, ((s, features_of(groups[s])) for s in foreseeing), sources, kind
        )
    states = {
        series: SeriesState.model_validate(state)
        for own in learned
        for series, state in own.record["states"].items()
    }
    values = np.concatenate([own.arrays.pop("values") for own in learned])
    shared, steps = None, []
    if IN_UNIVERSE in train:
        # Series that only join later must not shape the scaler, as that they will is not yet known.
        members = values[sample[IN_UNIVERSE].to_numpy() > 0].T
        shared = _fit_series(settings.scaler, kept, members, Spacing.of(fullest["date"], calendar))
    if settings.steps:
        following = np.concatenate([own.arrays["following"] for own in learned])
        for series, own in sample.groupby("series").indices.items():
            state = shared or states[series]
            values[own], following[own] = _scaled(state, values[own], following[own], settings)
        common = [data_columns.label(column) for column in columns if is_common(train, column)]
        table = pd.DataFrame(values, columns=kept, copy=False)
        steps = _fit_steps(settings, table, pd.Series(following), sample, common)
    passed_over = unselected(kept, steps)
    extras = [column for column in train if column not in (*KEYS, *MARKET_COLUMNS, IN_UNIVERSE)]

    def read_by(features: set[str]) -> list[str]:
        read = {column for feature in features for column in sources[feature].columns}
        return [data_columns.label(column) for column in extras if column in read]

    return FittedInput(
        name=name,
        settings=settings,
        forms=forms,
        dropped=dropped,
        unselected=passed_over,
        takes=read_by(set(sources)),
        reads=read_by(set(sources) - {*dropped, *passed_over}),
        calendar=calendar,
        steps=steps,
        series=states,
        shared=shared,
    )


def _features(
    name: str,
    settings: InputSettings,
    forms: dict[str, Form],
    window: int | None,
    rows: pd.DataFrame,
) -> Features:
    """The unscaled features of one series' `rows`, or of the last `window` of them."""
    features = unscaled_features(name, settings, forms, rows)
    if not window:
        return features
    latest = {name: values[-window:].copy() for name, values in features.items()}
    if settings.target != "level":
        latest[settings.target][0] = np.nan  # The move into the first row began before the window.
    return latest


def _shared_rows(train: pd.DataFrame, settings: InputSettings, window: int | None) -> pd.DataFrame:
    """The keys of the rows that the steps, and the scaler of a universe, learn from.

    If there are too many, they are those of a fixed random sample of the dates.
    """
    rows = train.filter([*KEYS, IN_UNIVERSE])
    if not settings.steps and IN_UNIVERSE not in train:
        return rows.iloc[:0]
    rows = rows.groupby("series").tail(window) if window else rows
    if len(rows) <= SHARED_ROWS:
        return rows
    dates = pd.Series(np.unique(rows["date"]))
    return rows[rows["date"].isin(dates.sample(frac=SHARED_ROWS / len(rows), random_state=0))]


def _learn_each(
    features_of: Callable[[pd.DataFrame], Features],
    kept: list[str],
    scaler: Scaler,
    calendar: str | None,
    foresees: Callable[[pd.DataFrame, Mapping[str, np.ndarray]], bool] | None,
    shared_dates: np.ndarray,
    rows: pd.DataFrame,
) -> Result:
    """Fit each series' scaler in a block of `rows`, and name those that seem to look ahead.

    The arrays are the unscaled `values` of the `kept` features on the `shared_dates`, and the
    target's own past on the `following` rows.
    """
    states, foreseeing, values, following = {}, [], [], []
    for series, own in each_series(rows):
        features = features_of(own)
        columns = [features[name] for name in kept]
        if foresees and foresees(own, features):
            foreseeing.append(series)
        if IN_UNIVERSE not in rows:
            state = _fit_series(scaler, kept, columns, Spacing.of(own["date"], calendar))
            states[series] = state.model_dump(exclude_unset=True)
        shared = own["date"].iloc[-len(columns[0]) :].isin(shared_dates).to_numpy()
        values.append(np.column_stack([column[shared] for column in columns]))
        # A series' last training row has none that follows: that would be a validation value.
        following.append(np.append(columns[0][1:], np.nan)[shared])
    arrays = {"values": np.concatenate(values), "following": np.concatenate(following)}
    return Result(arrays, {"states": states, "foreseeing": foreseeing})


def _fit_series(
    kind: Scaler, names: list[str], features: Iterable[np.ndarray], spacing: Spacing
) -> SeriesState:
    values = np.array(list(features)).T
    absent = np.isnan(values).all(axis=0)
    values[:, absent] = 0.0
    return SeriesState(
        scaler=fit_scaler(kind, pd.DataFrame(values, columns=names, copy=False)),
        absent=list(compress(names, absent)),
        mean=np.nanmean(values, axis=0).tolist(),
        low=np.nanmin(values, axis=0).tolist(),
        high=np.nanmax(values, axis=0).tolist(),
        spacing=spacing,
    )


def _scaled(
    state: SeriesState, values: np.ndarray, following: np.ndarray, settings: InputSettings
) -> tuple[np.ndarray, np.ndarray]:
    """One series' `values` (R, F) and `following` (R,), which is on the scale of the first."""
    scaler = state.scaler
    assert scaler.centre and scaler.scale
    features = dict(zip(scaler.columns, values.T, strict=True))
    return state.scale(features, settings.fills_first), (
        following - scaler.centre[0]
    ) / scaler.scale[0]


def _fit_steps(
    settings: InputSettings,
    table: pd.DataFrame,
    target: pd.Series,
    rows: pd.DataFrame,
    common: list[str],
) -> list[Step]:
    """`table` has the scaled features of `rows`. The `common` ones are the same for all series."""
    import scipy.linalg  # noqa: F401 (the thread limit reaches only libraries that are loaded)
    from threadpoolctl import threadpool_limits

    ranked = np.asarray(rows.get(IN_UNIVERSE, 1.0)) > 0
    members = slice(None) if ranked.all() else ranked
    steps: list[Step] = []
    with threadpool_limits(1):  # sums round differently when shared among threads
        for number, step in enumerate(settings.steps, 1):
            table = steps[-1].apply(table, rows) if steps else table
            steps.append(fit_step(step, table[members], target[members], number))
            if common and step.kind in BY_DATE:
                steps[-1] = steps[-1].model_copy(update={"common": common})
    return steps
