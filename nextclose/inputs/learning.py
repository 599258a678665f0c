"""Learn an input from training rows: which features to keep, their scalers, and the steps."""

import hashlib
from collections.abc import Iterable
from itertools import compress

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.datasets import columns as data_columns
from nextclose.datasets.columns import IN_UNIVERSE, KEYS, MARKET_COLUMNS, Form
from nextclose.datasets.spacing import Spacing
from nextclose.datasets.splits import each_series
from nextclose.inputs.calendar import calendar_for
from nextclose.inputs.cross_section import BY_DATE, is_common
from nextclose.inputs.leaks import refuse_look_ahead
from nextclose.inputs.recipes import (
    Dropped,
    Features,
    FittedInput,
    InputSettings,
    SeriesState,
    stacked,
    unscaled_features,
)
from nextclose.inputs.sources import trace
from nextclose.inputs.steps import Scaler, Step, fit_scaler, fit_step, unselected


def fit_input(
    name: str,
    settings: InputSettings,
    train: pd.DataFrame,
    kind: str | None = "price",
    window: int | None = None,
    calendar: str | None = None,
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
    tables = {
        series: unscaled_features(name, settings, forms, rows) for series, rows in groups.items()
    }
    if window:
        tables = {series: _latest(table, window, settings) for series, table in tables.items()}
    spacings = {series: Spacing.of(rows["date"], calendar) for series, rows in groups.items()}
    dropped = _uninformative(list(tables.values()))
    # Refits skip the look-ahead check, so they need not know which features use the bars.
    ignored = (*KEYS, "close") if kind else (*KEYS, *MARKET_COLUMNS)
    fullest = max(
        groups, key=lambda series: sum(np.isfinite(x).sum() for x in tables[series].values())
    )
    candidates = [column for column in train if column not in ignored]
    traced = trace(columns, settings.features, groups[fullest], candidates)
    sources = dict(zip(list(tables[fullest])[1:], traced, strict=True))
    if kind:
        refuse_look_ahead(key, groups, tables, sources, kind)
    kept = [feature for feature in tables[fullest] if feature not in dropped]
    learned = train.groupby("series").tail(window) if window else train
    shared, states = None, {}
    if IN_UNIVERSE in train:
        # Series that only join later must not shape the scaler, as that they will is not yet known.
        ranked = learned[IN_UNIVERSE].to_numpy() > 0
        members = (_joined(tables.values(), feature)[ranked] for feature in kept)
        shared = _fit_series(settings.scaler, kept, members, spacings[fullest])
    else:
        states = {
            series: _fit_series(settings.scaler, kept, [own[f] for f in kept], spacings[series])
            for series, own in tables.items()
        }
    steps = []
    if settings.steps:
        # Each series' features are let go of as soon as they are scaled.
        scaled = ((shared or states[s]).scale(tables.pop(s), settings.fills_first) for s in groups)
        table = pd.DataFrame(stacked(scaled, len(learned)), columns=kept, copy=False)
        common = [data_columns.label(column) for column in columns if is_common(train, column)]
        steps = _fit_steps(settings, table, learned, common)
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


def _latest(features: Features, window: int, settings: InputSettings) -> Features:
    latest = {name: values[-window:].copy() for name, values in features.items()}
    if settings.target != "level":
        latest[settings.target][0] = np.nan  # The move into the first row began before the window.
    return latest


def _joined(series: Iterable[Features], name: str) -> np.ndarray:
    return np.concatenate([features[name] for features in series])


def _uninformative(series: list[Features]) -> dict[str, Dropped]:
    """The features to drop. The target's own past, which is the first, always stays."""
    dropped: dict[str, Dropped] = {}
    own_past, *others = series[0]
    seen = {hashlib.sha1(_joined(series, own_past).data).digest(): own_past}
    for name in others:
        values = _joined(series, name)
        known = values[~np.isnan(values)]
        if len(known) == 0:
            dropped[name] = Dropped(reason="empty")
        elif np.ptp(known) == 0:
            dropped[name] = Dropped(reason="constant")
        elif (original := seen.setdefault(hashlib.sha1(values.data).digest(), name)) != name:
            dropped[name] = Dropped(reason="duplicate", duplicate_of=original)
    return dropped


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


def _fit_steps(
    settings: InputSettings, table: pd.DataFrame, rows: pd.DataFrame, common: list[str]
) -> list[Step]:
    """`table` has the scaled features of `rows`. The `common` ones are the same for all series."""
    import scipy.linalg  # noqa: F401 (the thread limit reaches only libraries that are loaded)
    from threadpoolctl import threadpool_limits

    # A series' last training row has no target: that would be a validation value.
    target = table[settings.target].groupby(rows["series"].array).shift(-1)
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
