"""Forecast with the benchmarks, which are the files in models/benchmarks.

    fit(question, histories) -> Weights            optional; it learns from their training rows
    forecast(question, weights, history) -> array  (R, H), from every row, in the question's units

A file with `fit` is refitted whenever a model is. If it sets `POOLS = True`, it is also fitted to
all series together whenever a model is; otherwise `histories` always holds just one. If it sets
`SLOW = True`, its fits are worth the time that it takes to start worker processes.

A forecast may use its own row and earlier ones only, and is NaN where there is too little history.
"""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task
from nextclose.core.schedules import Benchmark, Schedule, refit_dates
from nextclose.core.settings import Settings
from nextclose.datasets.history import History, rows_from
from nextclose.fitting.origins import first_benchmark_origins
from nextclose.fitting.table import forecast_table
from nextclose.questions.contract import BaseQuestion

# A task takes this many series, so that a small study does not wait for worker processes to start.
SERIES_PER_TASK = 50

Season = Annotated[int, Field(ge=2)] | None


class Benchmarks(Settings):
    """The benchmarks of a study, with the season and calibration found on its training rows."""

    forecasters: list[Benchmark]
    season: int | None
    calibration: dict[str, dict[str, Any]]  # by series; see `BaseQuestion.calibrate`

    def rivals_of(self, schedule: Schedule) -> list[str]:
        """The benchmarks that a model on this `schedule` must beat."""
        return [own.name for own in self.forecasters if own.schedule in schedule.for_rivals()]


def list_benchmarks(
    question: BaseQuestion, schedules: Iterable[Schedule], several_series: bool = True
) -> list[Benchmark]:
    """The question's benchmarks, and a variant for each of `schedules` of those with a `fit`."""
    plain = [Benchmark(kind=kind) for kind in question.benchmarks()]
    variants = [
        Benchmark(kind=own.kind, schedule=variant)
        for schedule in schedules
        for variant in schedule.for_rivals()
        for own in plain
        if hasattr(benchmark_code(own), "fit")
        and (
            not variant.pooled or (several_series and getattr(benchmark_code(own), "POOLS", False))
        )
    ]
    return list(dict.fromkeys([*plain, *variants]))


def run_benchmarks(
    question: BaseQuestion,
    histories: Sequence[History],
    schedules: Iterable[Schedule],
    engine: Engine,
) -> tuple[Benchmarks, Iterator[pd.DataFrame]]:
    """The benchmarks for models on these `schedules`, and each one's table, made when asked for."""
    question = question.with_season(histories)
    listed = list_benchmarks(question, schedules, len(histories) > 1)
    dates, split = (np.concatenate([getattr(h, k) for h in histories]) for k in ("dates", "split"))
    cuts = {own: refit_dates(dates, split, own.schedule.refit_every) for own in listed}
    first_rows = first_benchmark_origins(histories)
    alone = {own: cuts[own] for own in listed if not own.schedule.pooled}
    groups = [slice(n, n + SERIES_PER_TASK) for n in range(0, len(histories), SERIES_PER_TASK)]
    tasks = [partial(_benchmark_task, question, alone, histories[g], first_rows[g]) for g in groups]
    is_slow = any(len(cuts[own]) or hasattr(benchmark_code(own), "SLOW") for own in alone)
    results = (replace(engine, keep_in=None) if is_slow else Engine()).run(
        lambda: tasks, len(tasks), "benchmarks"
    )

    wanted = rows_from(histories, first_rows)

    def table_of(own: Benchmark) -> pd.DataFrame:
        if own in alone:
            forecasts = np.concatenate([result.arrays.pop(own.name) for result in results])
        else:
            forecasts = benchmark_forecasts(question, own, histories, cuts[own])[wanted]
        table = forecast_table(own.name, histories, np.flatnonzero(wanted), forecasts[None])
        return table.dropna(subset="forecast")

    calibration = _calibrate(question, [histories[group] for group in groups], engine)
    benchmarks = Benchmarks(forecasters=listed, season=question.season, calibration=calibration)
    return benchmarks, map(table_of, listed)


def benchmark_forecasts(
    question: BaseQuestion,
    benchmark: Benchmark,
    histories: Sequence[History],
    cuts: Sequence[np.datetime64] | np.ndarray = (),
) -> np.ndarray:
    """The forecasts (R, H) from the rows of all series in turn, with a refit at each of `cuts`."""
    code, forecasts = benchmark_code(benchmark), []
    for group in [histories] if benchmark.schedule.pooled else [[own] for own in histories]:
        weights = code.fit(question, group) if hasattr(code, "fit") else {}
        made = [np.array(code.forecast(question, weights, own)) for own in group]
        for cut in [cut for cut in cuts if cut <= max(own.dates[-1] for own in group)]:
            known = [own.refitted_at(cut, benchmark.schedule.refit_window) for own in group]
            weights = code.fit(question, known)
            for table, own in zip(made, known, strict=True):
                # The next refit overwrites the forecasts from its own date on.
                table[own.dates >= cut] = code.forecast(question, weights, own)[own.dates >= cut]
        forecasts += made
    return np.concatenate(forecasts)


def benchmark_code(benchmark: Benchmark) -> ModuleType:
    return importlib.import_module(f"nextclose.models.benchmarks.{benchmark.kind}")


def _benchmark_task(
    question: BaseQuestion,
    cuts: dict[Benchmark, np.ndarray],
    histories: Sequence[History],
    first_rows: Sequence[int],
) -> Result:
    wanted = rows_from(histories, first_rows)
    made = {b.name: benchmark_forecasts(question, b, histories, cuts[b])[wanted] for b in cuts}
    return Result(made, {})


def _calibrate(
    question: BaseQuestion, groups: list[Sequence[History]], engine: Engine
) -> dict[str, dict[str, Any]]:
    """The tasks hold only training rows, so the fit cache still has them when days are appended."""
    if not question.is_calibrated:
        return {}

    def tasks() -> Iterator[Task]:
        for group in groups:
            yield partial(_calibration_task, question, [own.training_rows_only() for own in group])

    results = engine.run(tasks, len(groups), "sizing intervals")
    return {name: own for result in results for name, own in result.record.items()}


def _calibration_task(question: BaseQuestion, histories: Sequence[History]) -> Result:
    return Result({}, {history.name: question.calibrate(history) for history in histories})
