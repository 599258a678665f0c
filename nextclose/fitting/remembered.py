"""A pretrained model's forecasts are slow to make, so each is made once and then remembered."""

import hashlib
import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from nextclose.core.parallel.cache import FitCache
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.fitting.calls import forecast_once
from nextclose.models.contract import ModelSettings, Weights, model_code
from nextclose.preparing.rows import Rows

# Each worker process has to load the model, so a smaller task is not worth sending to one.
ORIGINS_PER_TASK = 500


class Remembered:
    """Forecasts by a hash of the model, its code, and their series up to their origin.

    They are kept as one entry of a fit cache in `folder`, which training and forecasting share.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.cache = FitCache(folder, depends_on_code=False)
        saved = self.cache.load(0, "forecasts")
        self.earlier: dict[str, list[float]] = saved.record if saved else {}
        self.used: dict[str, list[float]] = {}
        self.made = 0

    @classmethod
    def of(cls, name: str, settings: ModelSettings, root: Path = Path()) -> Self:
        """What the study in `root` remembers of the model `name`."""
        return cls(root / ".nextclose/fits" / name / "forecasts" if settings.pretrained else None)

    def forecasts(
        self,
        name: str,
        settings: ModelSettings,
        weights: Weights,
        rows: Rows,
        origins: np.ndarray,
        engine: Engine,
    ) -> np.ndarray:
        """The forecasts (N, H) from `origins`. The model `name` runs for new ones alone."""
        keys = np.array(list(_row_hashes(settings, weights, rows)))
        known = self.earlier | self.used
        new = np.array([origin for origin in origins if keys[origin] not in known], int)
        parts = [
            (series, own[start : start + ORIGINS_PER_TASK])
            for series in range(len(rows.names))
            for own in [new[rows.series_of(new) == series]]
            for start in range(0, len(own), ORIGINS_PER_TASK)
        ]

        def tasks() -> Iterator[Task]:
            for series, own in parts:
                yield partial(
                    _task, settings, weights, rows.only(series), own - rows.starts[series]
                )

        results = replace(engine, keep_in=None).run(tasks, len(parts), f"models.{name}")
        for (_, own), result in zip(parts, results, strict=True):
            known.update(zip(keys[own].tolist(), result.arrays["forecasts"].tolist(), strict=True))
        self.used |= {key: known[key] for key in keys[origins].tolist()}
        self.made += len(new)
        return np.array([known[key] for key in keys[origins]]).reshape(-1, rows.horizon)

    def save(self, keep_earlier: bool = False) -> None:
        self.cache.save(0, Result({}, (self.earlier if keep_earlier else {}) | self.used))
        self.cache.delete_unused()


def _task(settings: ModelSettings, weights: Weights, rows: Rows, origins: np.ndarray) -> Result:
    return Result({"forecasts": forecast_once(settings, weights, rows, origins)}, {})


def _row_hashes(settings: ModelSettings, weights: Weights, rows: Rows) -> Iterator[str]:
    code = inspect.getsource(model_code(settings.kind))
    model = repr((code, settings, sorted(weights.items()), rows.horizon, rows.loss)).encode()
    for series in range(len(rows.names)):
        digest = hashlib.blake2b(model, digest_size=12)
        for values in rows.only(series).values:
            digest.update(values.tobytes())
            yield digest.hexdigest()
