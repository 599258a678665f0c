"""Fit every candidate of a model, for every series and seed, on training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from nextclose.core.errors import StudyError
from nextclose.core.files import read_arrays, read_json, write_arrays, write_json
from nextclose.core.parallel.code import library_versions
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.periods import VALIDATION
from nextclose.fitting.calls import fit_once, forecast_once
from nextclose.fitting.candidates import list_candidates, refuse_choices
from nextclose.fitting.remembered import Remembered
from nextclose.models.contract import ModelSettings, Weights
from nextclose.preparing.rows import Rows, rows_needed

FORECASTS = "validation forecasts"


@dataclass(frozen=True)
class Trained:
    """All fits of one model.

    `record["candidates"][c]["fits"][f]` describes a fit, and `weights["c/f"]` holds its weights.
    `validation` has the `origins` (N,) of the validation windows, and each candidate's
    `forecasts` (C, N, H) of their targets.
    """

    record: dict[str, Any]
    weights: dict[str, Weights]
    validation: dict[str, np.ndarray]

    def save(self, folder: str | Path) -> None:
        write_json(Path(folder, "record.json"), self.record)
        write_arrays(Path(folder, "validation.npz"), self.validation)
        flat = {
            f"{fit}/{key}": a for fit, arrays in self.weights.items() for key, a in arrays.items()
        }
        write_arrays(Path(folder, "weights.npz"), flat)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        weights: dict[str, Weights] = {}
        for path, array in read_arrays(Path(folder, "weights.npz")).items():
            candidate, fit, key = path.split("/", 2)
            weights.setdefault(f"{candidate}/{fit}", {})[key] = array
        record = read_json(Path(folder, "record.json"))
        return cls(record, weights, read_arrays(Path(folder, "validation.npz")))


def train_model(
    name: str,
    settings: ModelSettings,
    rows: Rows,
    seed: int,
    engine: Engine,
    remembered: Remembered | None = None,
) -> Trained:
    """Train the model `name`. `rows` holds training and validation rows, and no test row."""
    candidates = list_candidates(name, settings, seed)
    longest = max(settings.lookbacks)
    origins = rows.origins(longest, VALIDATION)
    if len(origins) == 0:
        refuse_choices(name, settings, candidates)
    _check_refit_window(name, settings, rows)
    summary = {
        "settings": settings.model_dump(),
        "features": rows.features.tolist(),
        "versions": library_versions(),
    }
    if settings.member_names():
        no_fit: dict[str, Any] = {"series": None, "seed": seed, "frozen": {}}
        nothing = vars(candidates[0]) | {"fits": [no_fit]}
        return Trained(summary | {"candidates": [nothing]}, {}, {"origins": origins})

    each_series = [None] if settings.pretrained else range(len(rows.names))
    plan = [
        (candidate, series, seed + offset)
        for candidate in candidates
        for series in ([None] if candidate.settings(settings).pooled else each_series)
        for offset in range(candidate.settings(settings).seed_count())
    ]

    def tasks() -> Iterator[Task]:
        for candidate, series, own_seed in plan:
            own_rows = rows if series is None else rows.only(series)
            yield partial(_train_task, candidate.settings(settings), own_rows, own_seed, longest)

    if settings.pretrained:
        memory = remembered or Remembered()
        results = [_load(name, own.settings(settings), rows, engine, memory) for own in candidates]
    else:
        results = engine.run(tasks, len(plan), f"models.{name}")

    described: list[dict[str, Any]] = []
    weights, forecasts = {}, []
    for number, candidate in enumerate(candidates):
        own = [(p, result) for p, result in zip(plan, results, strict=True) if p[0] is candidate]
        fits: list[dict[str, Any]] = []
        parts = []
        for (_, series, own_seed), (arrays, record) in own:
            parts.append(arrays.pop(FORECASTS))
            weights[f"{number}/{len(fits)}"] = arrays
            covers = None if series is None else str(rows.names[series])
            fits.append({"series": covers, "seed": own_seed} | record)
        seeds = candidate.settings(settings).seed_count()
        by_seed = [np.concatenate(parts[offset::seeds]) for offset in range(seeds)]
        forecasts.append(np.mean(by_seed, axis=0, dtype=float))
        described.append(vars(candidate) | {"fits": fits})
    validation = {"origins": origins, "forecasts": np.array(forecasts)}
    return Trained(summary | {"candidates": described}, weights, validation)


def _train_task(settings: ModelSettings, rows: Rows, seed: int, longest: int) -> Result:
    """One fit, and its forecasts from the validation origins of the `longest` lookback."""
    fit = fit_once(settings, rows, seed)
    origins = rows.origins(longest, VALIDATION)
    forecasts = forecast_once(settings, fit.weights, rows, origins)
    return Result(fit.weights | {FORECASTS: forecasts}, fit.record | {"frozen": fit.frozen})


def _load(
    name: str, settings: ModelSettings, rows: Rows, engine: Engine, remembered: Remembered
) -> Result:
    """Fit a pretrained model, which only locates its checkpoint.

    The checkpoint can change while the settings stay the same, so this bypasses the fit cache.
    """
    try:
        fit = fit_once(settings, rows, seed=0)
    except StudyError as error:
        raise StudyError(f"models.{name}: {error}") from None
    origins = rows.origins(1, VALIDATION)
    forecasts = remembered.forecasts(name, settings, fit.weights, rows, origins, engine)
    return Result(fit.weights | {FORECASTS: forecasts}, fit.record | {"frozen": fit.frozen})


def _check_refit_window(name: str, settings: ModelSettings, rows: Rows) -> None:
    """This is checked before training, which may be long, rather than at the first refit."""
    if settings.refit_window is None:
        return
    where = f"params.yaml: models.{name}.refit_window is {settings.refit_window}"
    needed = rows_needed(rows.warm_up, max(settings.lookbacks), rows.horizon)
    if settings.refit_window < needed:
        raise StudyError(f"{where}, but a fit needs {needed} rows. Make it longer.")
