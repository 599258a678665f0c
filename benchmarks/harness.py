"""Make studies and time commands in them, as a user would run them."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from ruamel.yaml import YAML

REPOSITORY = Path(__file__).parents[1]
NEXTCLOSE = (sys.executable, "-m", "nextclose")
REPRO = (sys.executable, "-m", "dvc", "repro")


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # of it and of every process that it started and waited for
    memory: list[tuple[float, float]]  # when, and the GB of it and every process that it started
    lines: list[tuple[float, str]]  # what it printed, and when

    @property
    def gigabytes(self) -> float:
        return max((size for _, size in self.memory), default=0.0)


def timed(folder: Path, *command: object, **variables: str) -> Timing:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.NamedTemporaryFile("w+", encoding="utf-8") as log, open(log.name) as reader:  # noqa: PTH123
        started, cpu_before, memory, lines = time.perf_counter(), _cpu_of_children(), [], []
        process = psutil.Popen(
            [str(part) for part in command],
            cwd=folder,
            env=os.environ | {"PATH": path} | variables,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        for tick in range(sys.maxsize):
            time.sleep(0.01)
            ended = process.poll() is not None
            lines += [(time.perf_counter() - started, line) for line in reader.readlines()]
            if ended:
                break
            if tick % 25 == 0:
                with contextlib.suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    size = sum(member.memory_info().rss for member in family) / 1e9
                    memory.append((time.perf_counter() - started, size))
    if process.returncode:
        sys.exit("".join(line for _, line in lines))
    return Timing(time.perf_counter() - started, _cpu_of_children() - cpu_before, memory, lines)


def _cpu_of_children() -> float:
    return os.times().children_user + os.times().children_system


def stage_seconds(timing: Timing) -> dict[str, float]:
    """How long each stage of a `dvc repro` took."""
    return {name: end - start for name, (start, end) in _stage_spans(timing).items()}


def stage_gigabytes(timing: Timing) -> dict[str, float]:
    return {
        name: max((size for at, size in timing.memory if start <= at < end), default=0.0)
        for name, (start, end) in _stage_spans(timing).items()
    }


def _stage_spans(timing: Timing) -> dict[str, tuple[float, float]]:
    starts = [(at, line.split("'")[1]) for at, line in timing.lines if "Running stage '" in line]
    ends = [*(at for at, _ in starts[1:]), timing.seconds]
    return {name: (at, end) for (at, name), end in zip(starts, ends, strict=False)}


def new_study(folder: Path, *options: object, changes: dict[str, Any] | None = None) -> Path:
    timed(REPOSITORY, *NEXTCLOSE, "init", folder, *options)
    set_params(folder, changes or {})
    return folder


def accept_suggested_answers(study: Path) -> None:
    for file in study.glob("answers.csv"):
        lines = file.read_text(encoding="utf-8").splitlines(keepends=True)
        file.write_text("".join(line for line in lines if "UNCHECKED" not in line), "utf-8")


def set_params(study: Path, changes: dict[str, Any]) -> None:
    """Change params, given by dotted keys. The value `...` removes a key."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.representer.ignore_aliases = lambda _: True
    params = yaml.load(study / "params.yaml")
    for key, value in changes.items():
        *parents, last = key.split(".")
        block = params
        for parent in parents:
            block = block[parent]
        if value is ...:
            del block[last]
        else:
            block[last] = value
    yaml.dump(params, study / "params.yaml")


def random_walks(rows: int, series: int = 1, seed: int = 0) -> pd.DataFrame:
    """Daily OHLCV with drift, for sizes that no real file has."""
    random = np.random.default_rng(seed)
    close = 100 * np.exp(random.normal(0.0001, 0.012, (series, rows)).cumsum(axis=1)).ravel()
    opening = close * np.exp(random.normal(0, 0.005, close.size))
    prices = {"open": opening, "high": np.maximum(opening, close) * 1.004, "close": close}
    prices["low"] = np.minimum(opening, close) * 0.995
    return pd.DataFrame(
        {
            "ticker": np.repeat([f"S{number:03}" for number in range(series)], rows),
            "date": np.tile(pd.bdate_range(end="2025-12-31", periods=rows), series),
            **{name: values.round(6) for name, values in prices.items()},
            "volume": random.integers(10**5, 10**7, close.size),
        }
    )
