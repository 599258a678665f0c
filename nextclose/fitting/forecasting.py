"""Rolling forecasts from a trained model: each origin uses the history observed by then."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.schedules import Schedule
from nextclose.datasets.history import rows_from
from nextclose.datasets.splits import Splits
from nextclose.fitting.calls import require_finite
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.choice import Choice
from nextclose.fitting.facts import ModelFacts
from nextclose.fitting.groups import Forecaster, mean_explanation, plan_groups, window_counts
from nextclose.fitting.origins import after_training, first_origins
from nextclose.fitting.refits import plan_refits
from nextclose.fitting.remembered import Remembered
from nextclose.fitting.table import forecast_table
from nextclose.fitting.training import Trained
from nextclose.inputs.recipes import FittedInput
from nextclose.models.contract import ModelSettings
from nextclose.preparing.windowing import (
    make_rows,
    missing_in_test,
    outline,
    outside_training_range,
    scale_of,
)
from nextclose.questions.contract import BaseQuestion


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
        rows = make_rows(question, None, splits)
        scale = scale_of(question, None, splits.histories())
        paths = memory.forecasts(name, alone, weights, rows, origins, engine)
        table = forecast_table(name, histories, origins, scale.to_outcomes(origins, paths[None]))
        facts |= {"checksum": fits[0].get("sha256"), "released": fits[0].get("released")}
        return table, ModelFacts(**facts, pretrained=True)

    recipe = fitted.settings if fitted else None
    question = replace(question, calendar=fitted.calendar if fitted else None)
    refits = plan_refits(question, settings, trained, chosen, rows, origins, recipe, splits)
    every_fit = [trained.weights.get(f"{chosen}/{number}", {}) for number in range(len(fits))]
    seeds = alone.seed_count()
    by_series = [every_fit[start : start + seeds] for start in range(0, len(fits), seeds)]
    model = Forecaster(alone, fitted, by_series, sorted(set(settings.lookbacks)))
    groups = plan_groups(question, model, splits, rows, origins)

    # Only refits are slow enough to be worth the fit cache.
    engine = engine if refits.places else replace(engine, keep_in=None)
    count = groups.size + len(refits.places)
    results = engine.run(lambda: chain(groups.tasks(), refits.tasks()), count, f"models.{name}")
    results, refitted = results[: groups.size], results[groups.size :]

    by_seed = np.concatenate([result.arrays.pop("forecasts") for result in results], axis=1)
    for place, result in zip(refits.places, refitted, strict=True):
        by_seed[place] = result.arrays["forecasts"]
    try:
        require_finite(by_seed.mean(axis=0), rows, origins)
    except StudyError as error:
        raise StudyError(f"models.{name}: {error}") from None

    if fitted:
        importance, attention = (
            mean_explanation(results, key) for key in ("importance", "attention")
        )
        facts |= {
            "input": fitted.settings.model_dump(mode="json"),
            # A refit drops and selects features anew, so it may read any column of the input.
            "reads": fitted.takes if settings.refit_every else fitted.reads,
            "outside_range": outside_training_range(fitted, splits),
            "missing_inputs": missing_in_test(fitted, splits),
            "importance": dict(zip(trained.record["features"], importance, strict=False)),
            "attention": attention,
            "windows": window_counts(results),
        }
    return forecast_table(name, histories, origins, by_seed), ModelFacts(**facts)
