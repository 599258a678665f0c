"""Rolling forecasts from a trained model: each origin uses the history observed by then."""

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
from nextclose.datasets.splits import Splits
from nextclose.fitting.calls import forecast_once, require_finite
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.choice import Choice
from nextclose.fitting.facts import ModelFacts
from nextclose.fitting.refits import plan_refits
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.table import forecast_table
from nextclose.fitting.training import Trained
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import ModelSettings, Weights, model_code
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import missing_in_test, outside_training_range, scale_of
from nextclose.questions.contract import BaseQuestion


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
    """The table of the chosen candidate's forecasts from every origin, the last included.

    `rows` are `splits` with the input `fitted` applied, which refits learn afresh. An ensemble's
    table is empty, since its forecasts are made from its members' when all are lined up.
    """
    chosen, histories = choice.candidate, splits.histories()
    alone = candidate_of(trained.record, chosen).settings(settings)
    fits, origins = trained.record["candidates"][chosen]["fits"], rows.origins(alone.lookbacks[0])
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
        # Training origins are skipped: they would take most of the time and decide nothing.
        origins = origins[
            np.concatenate([np.arange(len(h)) >= h.training.stop - 1 for h in histories])
        ]
        memory, weights = remembered or Remembered(), trained.weights[f"{chosen}/0"]
        paths = memory.forecasts(name, alone, weights, rows, origins, engine)
        table = forecast_table(name, histories, origins, scale.to_outcomes(origins, paths[None]))
        return table, ModelFacts(**facts, pretrained=True, released=fits[0].get("released"))

    recipe = fitted.settings if fitted else None
    question = replace(question, calendar=fitted.calendar if fitted else None)
    refits = plan_refits(question, settings, trained, chosen, rows, recipe, splits)
    seeds = alone.seed_count()
    count = len(fits) // seeds

    def tasks() -> Iterator[Task]:
        for group in range(count):
            own = [trained.weights.get(f"{chosen}/{group * seeds + s}", {}) for s in range(seeds)]
            yield partial(_forecast_task, alone, own, rows if alone.pooled else rows.only(group))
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


def _forecast_task(settings: ModelSettings, fits: list[Weights], rows: Rows) -> Result:
    """Each seed's forecasts and, from a model that explains itself, what it used in the test."""
    (lookback,) = settings.lookbacks
    origins = rows.origins(lookback)
    arrays = {"forecasts": np.array([forecast_once(settings, own, rows, origins) for own in fits])}
    tested = rows.windows(lookback, rows.origins(lookback, TEST))
    if len(tested) and (explain := getattr(model_code(settings.kind), "explain", None)):
        explained = [explain(settings, weights, tested) for weights in fits]
        for key in {key for own in explained for key in own}:
            arrays[key] = np.mean([own[key] for own in explained if key in own], axis=0)
    return Result(arrays, {})


def _mean(results: list[Result], key: str) -> list[float]:
    """The mean of an explanation over the fits that gave it; empty if none did."""
    given = [result.arrays[key] for result in results if key in result.arrays]
    return np.mean(given, axis=0, dtype=float).tolist() if given else []
