"""Forecast with fixed weights, a group of series at a time.

Each task makes its own group's rows, so memory never holds the features of a whole large study.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.periods import TEST
from nextclose.datasets.columns import IN_UNIVERSE
from nextclose.datasets.splits import Splits
from nextclose.fitting.calls import forecast_once
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import ModelSettings, Weights, model_code
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import count_windows, make_rows, scale_of
from nextclose.questions.contract import BaseQuestion

# A task makes about this many forecasts, so that quick ones do not wait for workers to start.
FORECASTS_PER_TASK = 250_000


class Forecaster(NamedTuple):
    """A model's chosen candidate."""

    settings: ModelSettings
    fitted: FittedInput | None
    weights: list[list[Weights]]  # each seed's, for each series or for the one pooled fit
    lookbacks: list[int]  # those of all candidates, whose windows are counted


class Groups(NamedTuple):
    tasks: Callable[[], Iterable[Task]]
    size: int  # the number of tasks


def plan_groups(
    question: BaseQuestion, model: Forecaster, splits: Splits, rows: Rows, origins: np.ndarray
) -> Groups:
    """The tasks that forecast from `origins` among `rows`, which need only be an `outline`."""
    fitted, series = model.fitted, np.arange(len(rows.names))
    count = min(len(series), math.ceil(len(origins) * len(model.weights[0]) / FORECASTS_PER_TASK))
    if IN_UNIVERSE in splits.train or (fitted and fitted.settings.compares_series):
        count = 1  # A series' rows then depend on the other series.
    season = None if fitted else question.with_season(splits.histories()).season

    def tasks() -> Iterator[Task]:
        groups = np.array_split(series, count)
        each_group = splits.in_groups(rows.names[group].tolist() for group in groups)
        for group, own_splits in zip(groups, each_group, strict=True):
            first, stop = int(group[0]), int(group[-1]) + 1
            names = rows.names[first:stop].tolist()
            own = model._replace(fitted=fitted.only(names) if fitted else None)
            # These fields of `Rows` cannot be worked out from one group.
            context = {"season": season or 0}
            if model.settings.pooled:
                context |= {"series_before": first, "series_after": len(series) - stop}
            else:
                own = own._replace(weights=model.weights[first:stop])
            inside = slice(*origins.searchsorted(rows.starts[[first, stop]]))
            own_origins = origins[inside] - rows.starts[first]
            yield partial(_task, question, own, own_splits, own_origins, context)

    return Groups(tasks, count)


def _task(
    question: BaseQuestion,
    model: Forecaster,
    splits: Splits,
    origins: np.ndarray,
    context: dict[str, Any],
) -> Result:
    """Each seed's `forecasts`, the number of `windows`, and what the model says that it used."""
    settings, every = model.settings, replace(make_rows(question, model.fitted, splits), **context)
    jobs = [(every, origins)]
    if not settings.pooled:
        shares = np.split(origins, origins.searchsorted(every.starts[1:-1]))
        jobs = [(every.only(n), own - every.starts[n]) for n, own in enumerate(shares)]
    (lookback,) = settings.lookbacks
    explain = getattr(model_code(settings.kind), "explain", None)
    scaled, explained = [], []
    for seeds, (rows, own) in zip(model.weights, jobs, strict=True):
        scaled.append([forecast_once(settings, weights, rows, own) for weights in seeds])
        if explain and len(tested := rows.windows(lookback, rows.origins(lookback, TEST))):
            # A pooled fit is explained over all of its windows, whichever group they are in.
            share = len(tested) if settings.pooled else 1
            explained += [(share, explain(settings, weights, tested)) for weights in seeds]
    scale = scale_of(question, model.fitted, splits.histories())
    arrays = {"forecasts": scale.to_outcomes(origins, np.concatenate(scaled, axis=1))}
    record = {
        "windows": {str(own): count_windows(every, own) for own in model.lookbacks},
        "explained": [
            (n, {key: list(map(float, x)) for key, x in own.items()}) for n, own in explained
        ],
    }
    return Result(arrays, record)


def mean_explanation(results: list[Result], key: str) -> list[float]:
    """The mean of an explanation over the fits that gave it; empty if none did."""
    given = [
        (n, own[key]) for result in results for n, own in result.record["explained"] if key in own
    ]
    if not given:
        return []
    shares, values = zip(*given, strict=True)
    return list(np.average(values, axis=0, weights=np.divide(shares, max(shares))).tolist())


def window_counts(results: list[Result]) -> dict[str, list[int]]:
    """For each lookback, how many windows each split has in all groups together."""
    counts = [result.record["windows"] for result in results]
    return {key: np.sum([own[key] for own in counts], axis=0).tolist() for key in counts[0]}
