"""Forecast with the benchmarks, which are the files in models/benchmarks.

    fit(question, histories) -> Weights            optional; it learns from their training rows
    forecast(question, weights, history) -> array  (R, H), from every row, in the question's units

A forecast may use its own row and earlier ones only, and is NaN where there is too little history.
"""

import importlib
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result
from nextclose.core.settings import Settings
from nextclose.datasets.history import History
from nextclose.fitting.table import forecast_table
from nextclose.questions.contract import BaseQuestion

# A task takes this many series, so that a small study does not wait for worker processes to start.
SERIES_PER_TASK = 50

Season = Annotated[int, Field(ge=2)] | None


class Benchmark(Settings):
    kind: str

    @property
    def name(self) -> str:
        return self.kind

    @property
    def code(self) -> ModuleType:
        return importlib.import_module(f"nextclose.models.benchmarks.{self.kind}")


class Benchmarks(Settings):
    """All that scoring needs, beside their forecasts, that does not depend on any model."""

    forecasters: list[Benchmark]
    calibration: dict[str, dict[str, Any]]  # by series; see `BaseQuestion.calibrate`


def run_benchmarks(
    question: BaseQuestion, histories: Sequence[History], engine: Engine
) -> tuple[Benchmarks, list[pd.DataFrame]]:
    """The question's benchmarks, and the table of each one's forecasts."""
    listed = [Benchmark(kind=kind) for kind in question.benchmarks()]
    tasks = [
        partial(_benchmark_task, question, listed, histories[start : start + SERIES_PER_TASK])
        for start in range(0, len(histories), SERIES_PER_TASK)
    ]
    results = engine.run(lambda: tasks, len(tasks), "benchmarks")
    tables = []
    for benchmark in listed:
        forecasts = np.concatenate([result.arrays[benchmark.name] for result in results])
        origins = np.arange(len(forecasts))
        table = forecast_table(benchmark.name, histories, origins, forecasts[None])
        tables.append(table.dropna(subset="forecast"))
    calibration = {name: own for result in results for name, own in result.record.items()}
    return Benchmarks(forecasters=listed, calibration=calibration), tables


def benchmark_forecasts(
    question: BaseQuestion, benchmark: Benchmark, histories: Sequence[History]
) -> np.ndarray:
    """The forecasts from the rows of all series in turn: (R, H)."""
    code, forecasts = benchmark.code, []
    for history in histories:
        weights = code.fit(question, [history]) if hasattr(code, "fit") else {}
        forecasts.append(code.forecast(question, weights, history))
    return np.concatenate(forecasts)


def _benchmark_task(
    question: BaseQuestion, listed: list[Benchmark], histories: Sequence[History]
) -> Result:
    forecasts = {own.name: benchmark_forecasts(question, own, histories) for own in listed}
    return Result(forecasts, {history.name: question.calibrate(history) for history in histories})
