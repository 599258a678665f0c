"""Forecast with the benchmarks: the free forecasts that a model has to beat."""

from dataclasses import replace
from pathlib import Path

from stages.runtime import param, raw_param, run

from nextclose.core.files import read_json
from nextclose.core.parallel.engine import Engine
from nextclose.core.schedules import Schedule
from nextclose.datasets.splits import Splits
from nextclose.fitting.benchmarking import Season, run_benchmarks
from nextclose.fitting.stored import save_benchmarks
from nextclose.questions.contract import load_question


def main() -> None:
    question = replace(load_question(raw_param), season=param("evaluate.season", Season))  # type: ignore[arg-type]
    histories = Splits.load("data/split").histories()
    schedules = [Schedule(**own) for own in read_json("data/schedules.json")]
    engine = Engine.from_environment(keep_in=Path(".nextclose/calibration"))
    benchmarks, tables = run_benchmarks(question, histories, schedules, engine)
    save_benchmarks(Path("data"), benchmarks, tables)
    print(f"Benchmarks: {', '.join(benchmark.name for benchmark in benchmarks.forecasters)}.")


if __name__ == "__main__":
    run(main)
