"""How a forecaster is fitted: to each series or to all, and once or again during the test."""

from typing import Self

import numpy as np

from nextclose.core.forecasters import ModelSettings
from nextclose.core.periods import TEST
from nextclose.core.settings import Settings


class Schedule(Settings):
    pooled: bool = False
    refit_every: int | None = None
    refit_window: int | None = None

    @classmethod
    def of(cls, model: ModelSettings) -> Self:
        """A model counts as pooled if any of its candidates is."""
        pooled = True in (model.search or {}).get("pooled", [model.pooled])
        return cls(pooled=pooled, refit_every=model.refit_every, refit_window=model.refit_window)

    def for_rivals(self) -> list["Schedule"]:
        """The schedules of the benchmarks that a model on this one must beat.

        Even a pooled model scales each series by that series' own mean, so it also has to beat
        benchmarks that are refitted like it to each series alone.
        """
        return list(dict.fromkeys([Schedule(), self.model_copy(update={"pooled": False}), self]))


class Benchmark(Settings):
    """A benchmark, by the name of its file in models/benchmarks, on one schedule."""

    kind: str
    schedule: Schedule = Schedule()

    @property
    def name(self) -> str:
        """Such as `drift`, or `drift_pooled_refit_126`."""
        pooled, every, window = self.schedule.model_dump().values()
        parts = [pooled and "pooled", every and f"refit_{every}", window and f"window_{window}"]
        return "_".join([self.kind, *filter(None, parts)])


def refit_dates(dates: np.ndarray, split: np.ndarray, every: int | None) -> np.ndarray:
    """The first test origin among the rows of all series, and `every` so many dates after it."""
    if every is None:
        return dates[:0]
    return np.unique(dates[dates >= dates[split != TEST].max()])[::every]
