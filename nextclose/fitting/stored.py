"""Forecasts on disk: the benchmarks' in data/benchmarks, and each model's in data/forecasts."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pandas as pd

from nextclose.core.files import read_json, write_json
from nextclose.core.tables import read_table, write_table
from nextclose.fitting.benchmarking import Benchmarks
from nextclose.fitting.facts import ModelFacts


def save_benchmarks(data: Path, benchmarks: Benchmarks, tables: Iterable[pd.DataFrame]) -> None:
    write_json(data / "benchmarks/facts.json", benchmarks.model_dump())
    for benchmark, table in zip(benchmarks.forecasters, tables, strict=True):
        write_table(data / f"benchmarks/{benchmark.name}.parquet", table)


def save_forecasts(data: Path, model: str, table: pd.DataFrame, facts: ModelFacts) -> None:
    folder = data / "forecasts" / model
    write_table(folder / "forecasts.parquet", table)
    write_json(folder / "facts.json", facts.model_dump())
    if facts.importance:
        write_json(
            folder / "explanation.json", facts.model_dump(include={"importance", "attention"})
        )


def load_stored(
    data: Path, models: Collection[str]
) -> tuple[Benchmarks, dict[str, ModelFacts], Iterator[pd.DataFrame]]:
    """The benchmarks, each model's facts, and all their tables, which are read one at a time."""
    benchmarks = Benchmarks.model_validate(read_json(data / "benchmarks/facts.json"))
    folders = {name: data / "forecasts" / name for name in models}
    facts = {
        name: ModelFacts.model_validate(read_json(folder / "facts.json"))
        for name, folder in folders.items()
    }
    files = [data / f"benchmarks/{benchmark.name}.parquet" for benchmark in benchmarks.forecasters]
    files += [folder / "forecasts.parquet" for folder in folders.values()]
    return benchmarks, facts, map(read_table, files)
