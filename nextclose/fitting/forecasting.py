"""Rolling forecasts from a trained model: each origin uses the history observed by then."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.periods import TEST
from nextclose.core.schedules import Schedule
from nextclose.datasets.columns import IN_UNIVERSE
from nextclose.datasets.history import rows_from
from nextclose.datasets.splits import Splits
from nextclose.fitting.calls import forecast_once, require_finite
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.choice import Choice
from nextclose.fitting.facts import ModelFacts
from nextclose.fitting.origins import after_training, first_origins
from nextclose.fitting.refits import plan_refits
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.table import forecast_table
from nextclose.fitting.training import Trained
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import ModelSettings, Weights, model_code
from nextclose.preparing.windowing import (
    count_windows,
    make_rows,
    missing_in_test,
    outline,
    outside_training_range,
    scale_of,
)
from nextclose.questions.contract import BaseQuestion

# A task makes about this many forecasts, so that quick ones do not wait for workers to start.
FORECASTS_PER_TASK = 250_000


class Group(NamedTuple):
    """The series that one task forecasts."""

    fitted: FittedInput | None
    splits: Splits
    origins: np.ndarray  # among the rows of these series
    others: tuple[int, int]  # how many of the study's series come before them, and how many after
    season: int  # as in `Rows`; it is found on all series together


def forecast_model(
    question: BaseQuestion,
    name: str,
    settings: ModelSettings,
    trained: Trained,
    choice: Choice,
    fitted: FittedInput | None,
    splits: Splits,
    engine: Engine,
    remembered: Remembered | None = None,
) -> tuple[pd.DataFrame, ModelFacts]:
    """The table of the chosen candidate's forecasts from each of its origins, the last included.

    The input `fitted` is applied to `splits` a group of series at a time, and refits learn it
    afresh. An ensemble's table is empty: its forecasts are made from its members' in the line-up.
    """
    chosen, histories = choice.candidate, splits.only_dates().histories()
    alone = candidate_of(trained.record, chosen).settings(settings)
    fits, rows = trained.record["candidates"][chosen]["fits"], outline(question, fitted, histories)
    origins = rows.origins(alone.lookbacks[0])
    first_rows = (after_training if settings.pretrained else first_origins)(histories)
    origins = origins[rows_from(histories, first_rows)[origins]]
    facts: dict[str, Any] = {
        "settings": settings.model_dump(mode="json", exclude={"input"}),
        "schedule": Schedule.of(settings),
        "untrained": float(np.mean([f.get("untrained", f.get("best_epoch") == 0) for f in fits])),
    }
    if settings.member_names():
        table = forecast_table(name, histories, origins[:0], np.empty((1, 0, rows.horizon)))
        return table, ModelFacts(**facts, mixes=choice.mixes)

    if settings.pretrained:
        memory, weights = remembered or Remembered(), trained.weights[f"{chosen}/0"]
        rows, scale = (
            make_rows(question, None, splits),
            scale_of(question, None, splits.histories()),
        )
        paths = memory.forecasts(name, alone, weights, rows, origins, engine)
        table = forecast_table(name, histories, origins, scale.to_outcomes(origins, paths[None]))
        facts |= {"checksum": fits[0].get("sha256"), "released": fits[0].get("released")}
        return table, ModelFacts(**facts, pretrained=True)

    recipe = fitted.settings if fitted else None
    question = replace(question, calendar=fitted.calendar if fitted else None)
    season = None if fitted else question.with_season(splits.histories()).season
    refits = plan_refits(question, settings, trained, chosen, rows, origins, recipe, splits)
    seeds = alone.seed_count()
    together = IN_UNIVERSE in splits.train or (recipe and recipe.compares_series)
    count = min(len(histories), math.ceil(len(origins) * seeds / FORECASTS_PER_TASK))
    groups = np.array_split(np.arange(len(histories)), 1 if together else count)

    def tasks() -> Iterator[Task]:
        for group in groups:
            names, (start, stop) = (
                rows.names[group].tolist(),
                rows.starts[[group[0], group[-1] + 1]],
            )
            weights = [
                [trained.weights.get(f"{chosen}/{fit * seeds + s}", {}) for s in range(seeds)]
                for fit in ([0] if alone.pooled else group)
            ]
            own = origins[(origins >= start) & (origins < stop)] - start
            others = (int(group[0]), len(histories) - int(group[-1]) - 1)
            data = Group(
                fitted.only(names) if fitted else None, splits.only(names), own, others, season or 0
            )
            yield partial(
                _forecast_task, question, alone, weights, data, sorted(set(settings.lookbacks))
            )
        yield from refits.tasks()

    # Only refits are slow enough to be worth the fit cache.
    engine = engine if refits.places else replace(engine, keep_in=None)
    results = engine.run(tasks, len(groups) + len(refits.places), f"models.{name}")
    results, refitted = results[: len(groups)], results[len(groups) :]

    by_seed = np.concatenate([result.arrays.pop("forecasts") for result in results], axis=1)
    for place, result in zip(refits.places, refitted, strict=True):
        by_seed[place] = result.arrays["forecasts"]
    try:
        require_finite(by_seed.mean(axis=0), rows, origins)
    except StudyError as error:
        raise StudyError(f"models.{name}: {error}") from None

    if fitted:
        importance, attention = (_mean(results, key) for key in ("importance", "attention"))
        counts = np.sum([result.arrays["windows"] for result in results], axis=0)
        facts |= {
            "input": fitted.settings.model_dump(mode="json"),
            # A refit drops and selects features anew, so it may read any column of the input.
            "reads": fitted.takes if settings.refit_every else fitted.reads,
            "outside_range": outside_training_range(fitted, splits),
            "missing_inputs": missing_in_test(fitted, splits),
            "importance": dict(zip(trained.record["features"], importance, strict=False)),
            "attention": attention,
            "windows": dict(
                zip(map(str, sorted(set(settings.lookbacks))), counts.tolist(), strict=True)
            ),
        }
    return forecast_table(name, histories, origins, by_seed), ModelFacts(**facts)


def _forecast_task(
    question: BaseQuestion,
    settings: ModelSettings,
    weights: list[list[Weights]],
    group: Group,
    lookbacks: list[int],
) -> Result:
    """Each seed's forecasts, and the number of windows in each split for each of `lookbacks`.

    `weights` has those of each seed, for each series or for the one pooled fit. A model that
    explains itself also says what it used in the test.
    """
    (lookback,) = settings.lookbacks
    explain = getattr(model_code(settings.kind), "explain", None)
    every = replace(make_rows(question, group.fitted, group.splits), season=group.season)
    if settings.pooled:
        before, after = group.others
        jobs = [(replace(every, series_before=before, series_after=after), group.origins)]
    else:
        shares = np.split(group.origins, np.searchsorted(group.origins, every.starts[1:-1]))
        jobs = [(every.only(n), own - every.starts[n]) for n, own in enumerate(shares)]
    scaled, explained = [], []
    for fits, (rows, origins) in zip(weights, jobs, strict=True):
        scaled.append([forecast_once(settings, own, rows, origins) for own in fits])
        if explain and len(tested := rows.windows(lookback, rows.origins(lookback, TEST))):
            explained += [explain(settings, own, tested) for own in fits]
    keys = {key for own in explained for key in own}
    arrays = {key: np.array([own[key] for own in explained if key in own]) for key in keys}
    scale = scale_of(question, group.fitted, group.splits.histories())
    arrays["forecasts"] = scale.to_outcomes(group.origins, np.concatenate(scaled, axis=1))
    arrays["windows"] = np.array([count_windows(every, own) for own in lookbacks])
    return Result(arrays, {})


def _mean(results: list[Result], key: str) -> list[float]:
    """The mean of an explanation over the fits that gave it; empty if none did."""
    given = [result.arrays[key] for result in results if key in result.arrays]
    return np.concatenate(given).mean(axis=0, dtype=float).tolist() if given else []
