"""Rolling forecasts from a trained model: each origin uses the history observed by then."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.periods import TEST
from nextclose.datasets.splits import Splits
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.refits import plan_refits
from nextclose.fitting.training import Trained, forecast_once
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import ModelSettings, Weights, model_code
from nextclose.preparing.rows import Rows


@dataclass(frozen=True)
class Forecasts:
    """The forecasts of K seeds from N origins."""

    origins: np.ndarray  # (N,) positions in the rows
    by_seed: np.ndarray  # (K, N, H) in price units
    explanation: dict[str, Any] | None

    def table(self, rows: Rows) -> pd.DataFrame:
        """`series, origin_date, horizon, forecast`, then a column per seed if there are several."""
        seeds = {f"seed_{i + 1}": values.ravel() for i, values in enumerate(self.by_seed)}
        positions = np.repeat(self.origins, rows.horizon)
        columns = {
            "series": pd.array(rows.names, dtype="str").take(rows.series_of(positions)),
            "origin_date": rows.dates[positions],
            "horizon": np.tile(np.arange(1, rows.horizon + 1), len(self.origins)),
            "forecast": self.by_seed.mean(axis=0).ravel(),
        }
        return pd.DataFrame(columns | (seeds if len(seeds) > 1 else {}))


def forecast_model(
    name: str,
    settings: ModelSettings,
    trained: Trained,
    chosen: int,
    rows: Rows,
    recipe: InputSettings,
    splits: Splits,
    engine: Engine,
) -> Forecasts:
    """Forecasts of candidate number `chosen` from every origin in `rows`, the last included.

    `rows` were made from `splits` by `recipe`, which refits learn afresh.
    """
    refits = plan_refits(settings, trained, chosen, rows, recipe, splits)
    settings = candidate_of(trained.record, chosen).settings(settings)
    seeds = settings.seed_count()
    count = len(trained.record["candidates"][chosen]["fits"]) // seeds

    def tasks() -> Iterator[Task]:
        for group in range(count):
            weights = [
                trained.weights.get(f"{chosen}/{group * seeds + s}", {}) for s in range(seeds)
            ]
            yield partial(
                _forecast_task, settings, weights, rows if settings.pooled else rows.only(group)
            )
        yield from refits.tasks()

    # Forecasts alone are cheap to make again, and so not worth keeping.
    engine = engine if refits.places else replace(engine, keep_in=None)
    results = engine.run(tasks, count + len(refits.places), f"models.{name}")
    by_seed = np.concatenate([result.arrays["forecasts"] for result in results[:count]], axis=1)
    for place, result in zip(refits.places, results[count:], strict=True):
        by_seed[place] = result.arrays["forecasts"]
    return Forecasts(rows.origins(settings.lookbacks[0]), by_seed, _explanation(rows, results))


def _forecast_task(settings: ModelSettings, fits: list[Weights], rows: Rows) -> Result:
    (lookback,) = settings.lookbacks
    origins = rows.origins(lookback)
    tested = rows.windows(lookback, rows.origins(lookback, TEST))
    explain = getattr(model_code(settings.kind), "explain", None) if len(tested) else None
    forecasts, explained = [], []
    for weights in fits:
        forecasts.append(forecast_once(settings, weights, rows, origins))
        if explain:
            explained.append(explain(settings, weights, tested))
    arrays = (
        {key: np.mean([e[key] for e in explained], axis=0) for key in explained[0]}
        if explain
        else {}
    )
    return Result(arrays | {"forecasts": np.array(forecasts)}, {})


def _explanation(rows: Rows, results: list[Result]) -> dict[str, Any] | None:
    """What the model leaned on in the test period, averaged over its fits."""
    explained = [result.arrays for result in results if "importance" in result.arrays]
    if not explained:
        return None
    importance, attention = (
        np.mean([arrays[key] for arrays in explained], axis=0, dtype=float).tolist()
        for key in ("importance", "attention")
    )
    return {
        "importance": dict(zip(rows.features.tolist(), importance, strict=True)),
        "attention": attention,
    }
