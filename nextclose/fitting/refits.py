"""Walk-forward refits: during the test, learn everything afresh from what is known by then.

The first refit is at the first test origin. Scalers and steps are refitted with the weights, while
the candidate, the penalty and the number of epochs stay as validation chose them.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.schedules import refit_dates
from nextclose.datasets.splits import Splits
from nextclose.fitting.calls import fit_once, forecast_once
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.training import Trained
from nextclose.inputs.learning import fit_input
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import ModelSettings
from nextclose.preparing.rows import Rows
from nextclose.preparing.windowing import make_rows, scale_of
from nextclose.questions.contract import BaseQuestion


class Refits(NamedTuple):
    tasks: Callable[[], Iterable[Task]]
    # For each task: which seed's forecasts it replaces, and at which of the origins.
    places: list[tuple[int, np.ndarray]]


def plan_refits(
    question: BaseQuestion,
    settings: ModelSettings,
    trained: Trained,
    chosen: int,
    rows: Rows,
    origins: np.ndarray,
    recipe: InputSettings | None,
    splits: Splits,
) -> Refits:
    """The refits of candidate number `chosen`; none unless `refit_every` is set.

    `rows` need only be the `outline` of the model's rows.
    """
    if settings.refit_every is None:
        return Refits(list, [])
    alone = candidate_of(trained.record, chosen).settings(settings)
    fits = trained.record["candidates"][chosen]["fits"]
    history = splits.history()
    cuts = refit_dates(rows.dates, rows.split, settings.refit_every)
    block_of = np.searchsorted(cuts, rows.dates[origins], side="right") - 1
    series_of = rows.series_of(origins)

    # Each refit has the number of the fit that it replaces, the rows of that fit's series, the
    # number of its cut, and the origins that it forecasts from.
    plan = []
    for number in range(len(fits)):
        group = number // alone.seed_count()
        first, last = (0, len(rows.names)) if alone.pooled else (group, group + 1)
        start, stop = np.searchsorted(series_of, [first, last])
        for block in np.unique(block_of[start:stop]):
            if block >= 0:
                own = start + np.flatnonzero(block_of[start:stop] == block)
                plan.append((number, slice(rows.starts[first], rows.starts[last]), block, own))

    def tasks() -> Iterator[Task]:
        for number, span, block, own in plan:
            table, last_origin = history.iloc[span], rows.dates[origins[own]].max()
            known = table[table["date"] <= cuts[block]]
            later = table[(table["date"] > cuts[block]) & (table["date"] <= last_origin)]
            frozen = alone.model_copy(update=fits[number]["frozen"])
            data = Splits(known, known.iloc[:0], later, window=settings.refit_window)
            seed = fits[number]["seed"]
            yield partial(_refit_task, question, frozen, recipe, data, seed, cuts[block])

    return Refits(tasks, [(number % alone.seed_count(), own) for number, _, _, own in plan])


def _refit_task(
    question: BaseQuestion,
    settings: ModelSettings,
    recipe: InputSettings | None,
    data: Splits,
    seed: int,
    cut: pd.Timestamp,
) -> Result:
    """Learn from `data.train`, which ends at `cut`, and forecast from `cut` onward."""
    fitted = None
    if recipe:
        fitted = fit_input(
            settings.input,
            recipe,
            data.train,
            kind=None,
            window=data.window,
            calendar=question.calendar,
        )
    fit = fit_once(settings, make_rows(question, fitted, data.without_test()), seed)
    rows = make_rows(question, fitted, data)
    origins = rows.origins(settings.lookbacks[0])
    origins = origins[rows.dates[origins] >= cut]
    scaled = forecast_once(settings, fit.weights, rows, origins)
    forecasts = scale_of(question, fitted, data.histories()).to_outcomes(origins, scaled)
    return Result({"forecasts": forecasts}, {})
