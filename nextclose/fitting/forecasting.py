"""Rolling forecasts from a trained model: each origin uses the history observed by then."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.periods import TEST
from nextclose.core.schedules import Schedule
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
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import missing_in_test, outside_training_range, scale_of
from nextclose.questions.contract import BaseQuestion

# A task makes about this many forecasts, so that quick ones do not wait for workers to start.
FORECASTS_PER_TASK = 250_000

Job = tuple[list[Weights], Rows, np.ndarray]  # each seed's weights, their rows, and the origins


def forecast_model(
    question: BaseQuestion,
    name: str,
    settings: ModelSettings,
    trained: Trained,
    choice: Choice,
    fitted: FittedInput | None,
    splits: Splits,
    rows: Rows,
    engine: Engine,
    remembered: Remembered | None = None,
) -> tuple[pd.DataFrame, ModelFacts]:
    """The table of the chosen candidate's forecasts from each of its origins, the last included.

    `rows` are `splits` with the input `fitted` applied, which refits learn afresh. An ensemble's
    table is empty, since its forecasts are made from its members' when all are lined up.
    """
    chosen, histories = choice.candidate, splits.histories()
    alone = candidate_of(trained.record, chosen).settings(settings)
    fits, origins = trained.record["candidates"][chosen]["fits"], rows.origins(alone.lookbacks[0])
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

    scale = scale_of(question, fitted, histories)
    if settings.pretrained:
        memory, weights = remembered or Remembered(), trained.weights[f"{chosen}/0"]
        paths = memory.forecasts(name, alone, weights, rows, origins, engine)
        table = forecast_table(name, histories, origins, scale.to_outcomes(origins, paths[None]))
        return table, ModelFacts(**facts, pretrained=True, released=fits[0].get("released"))

    recipe = fitted.settings if fitted else None
    question = replace(question, calendar=fitted.calendar if fitted else None)
    refits = plan_refits(question, settings, trained, chosen, rows, origins, recipe, splits)
    seeds = alone.seed_count()
    # A pooled model forecasts from all origins at once, and any other from each series' share.
    shares = np.split(origins, [] if alone.pooled else np.searchsorted(origins, rows.starts[1:-1]))
    count = min(len(shares), math.ceil(len(origins) * seeds / FORECASTS_PER_TASK))

    def job(number: int) -> Job:
        own = [trained.weights.get(f"{chosen}/{number * seeds + s}", {}) for s in range(seeds)]
        if alone.pooled:
            return own, rows, origins
        return own, rows.only(number), shares[number] - rows.starts[number]

    def tasks() -> Iterator[Task]:
        for numbers in np.array_split(np.arange(len(shares)), count):
            yield partial(_forecast_task, alone, [job(number) for number in numbers])
        yield from refits.tasks()

    # Only refits are slow enough to be worth the fit cache.
    engine = engine if refits.places else replace(engine, keep_in=None)
    results = engine.run(tasks, count + len(refits.places), f"models.{name}")

    scaled = np.concatenate([result.arrays["forecasts"] for result in results[:count]], axis=1)
    by_seed = scale.to_outcomes(origins, scaled)
    for place, result in zip(refits.places, results[count:], strict=True):
        by_seed[place] = result.arrays["forecasts"]
    try:
        require_finite(by_seed.mean(axis=0), rows, origins)
    except StudyError as error:
        raise StudyError(f"models.{name}: {error}") from None

    if fitted:
        importance, attention = (_mean(results, key) for key in ("importance", "attention"))
        facts |= {
            "input": fitted.settings.model_dump(mode="json"),
            # A refit drops and selects features anew, so it may read any column of the input.
            "reads": fitted.takes if settings.refit_every else fitted.reads,
            "outside_range": outside_training_range(fitted, splits),
            "missing_inputs": missing_in_test(fitted, splits),
            "importance": dict(zip(rows.features.tolist(), importance, strict=False)),
            "attention": attention,
        }
    return forecast_table(name, histories, origins, by_seed), ModelFacts(**facts)


def _forecast_task(settings: ModelSettings, jobs: list[Job]) -> Result:
    """Each seed's forecasts and, from a model that explains itself, what it used in the test."""
    (lookback,) = settings.lookbacks
    explain = getattr(model_code(settings.kind), "explain", None)
    forecasts, explained = [], []
    for fits, rows, origins in jobs:
        forecasts.append([forecast_once(settings, weights, rows, origins) for weights in fits])
        if explain and len(tested := rows.windows(lookback, rows.origins(lookback, TEST))):
            explained += [explain(settings, weights, tested) for weights in fits]
    keys = {key for own in explained for key in own}
    arrays = {key: np.array([own[key] for own in explained if key in own]) for key in keys}
    return Result(arrays | {"forecasts": np.concatenate(forecasts, axis=1)}, {})


def _mean(results: list[Result], key: str) -> list[float]:
    """The mean of an explanation over the fits that gave it; empty if none did."""
    given = [result.arrays[key] for result in results if key in result.arrays]
    return np.concatenate(given).mean(axis=0, dtype=float).tolist() if given else []
