"""Made-up prices, and small studies that the real DVC runs."""

import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.harness import set_params

REPOSITORY = Path(__file__).parents[1]

# A shell starts background jobs with Ctrl-C ignored, which the tested processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

RIDGE = {"kind": "ridge", "input": "returns", "lookbacks": [5], "alpha": "auto"}
LSTM = {"kind": "lstm", "input": "returns", "lookbacks": [5], "units": 4, "epochs": 2}


def random_prices(rows=400, series=("AAA",), seed=0, memory=0.3):
    """Daily OHLCV whose returns have lag-one autocorrelation `memory`, so a model can learn."""
    random = np.random.default_rng(seed)
    tables = []
    for name in series:
        returns = random.normal(0.0003, 0.01, rows)
        for row in range(1, rows):
            returns[row] += memory * returns[row - 1]
        close = 100 * np.exp(np.cumsum(returns))
        opening = close * np.exp(random.normal(0, 0.004, rows))
        table = {
            "series": name,
            "date": pd.bdate_range("2015-01-01", periods=rows).as_unit("us"),
            "close": close,
            "open": opening,
            "high": np.maximum(close, opening) * random.uniform(1, 1.01, rows),
            "low": np.minimum(close, opening) * random.uniform(0.99, 1, rows),
            "volume": random.integers(10_000, 90_000, rows).astype(float),
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("DVC_", "NEXTCLOSE_"))}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    identity = {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
    }
    return inherited | identity | {"PATH": path, "DVC_NO_ANALYTICS": "1"} | variables


@dataclass
class Study:
    """A study on disk, driven as a user would."""

    root: Path

    def __truediv__(self, name):
        return self.root / name

    def start(self, *command, **variables):
        return subprocess.Popen(
            [str(part) for part in command],
            cwd=self.root,
            env=environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def run(self, *command, fails=False, **variables):
        """Everything that `command` printed. It must succeed, or fail without a traceback."""
        process = self.start(*command, **variables)
        output, _ = process.communicate(timeout=900)
        assert (process.returncode != 0) == fails, output
        assert "Traceback" not in output, output
        return output

    def dvc(self, *arguments, **options):
        return self.run(sys.executable, "-m", "dvc", *arguments, **options)

    def nextclose(self, *arguments, **options):
        return self.run(sys.executable, "-m", "nextclose", *arguments, **options)

    def repro(self, *arguments, **options):
        """The stages that really ran."""
        return set(re.findall("Running stage '(.+)':", self.dvc("repro", *arguments, **options)))

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "--message", "Results")

    def set(self, changes):
        set_params(self.root, changes)
        return self

    def edit(self, name, old, new):
        text = (self / name).read_text(encoding="utf-8")
        assert old in text, f"{name} no longer holds {old!r}"
        (self / name).write_text(text.replace(old, new, 1), encoding="utf-8")

    def append(self, name, text):
        with (self / name).open("a", encoding="utf-8") as file:
            file.write(text)

    def copy(self, target):
        return Study(Path(shutil.copytree(self.root, target)))

    def results(self):
        """The bytes of every result, by path."""
        return {
            path.relative_to(self.root).as_posix(): path.read_bytes()
            for pattern in ("data/*/**/*", "models/**/*", "metrics/**/*", "plots/**/*", "*.html")
            for path in self.root.glob(pattern)
            if path.is_file() and "versions" not in path.parts  # spare copies of the input
        }


@pytest.fixture(scope="session")
def prices():
    """`prices(rows=400, series=("AAA",), seed=0)` makes a clean table."""
    return random_prices


@pytest.fixture(scope="session")
def blocks():
    """Small model blocks for params.yaml."""
    return {"ridge": RIDGE, "lstm": LSTM}


@pytest.fixture(scope="session")
def study_at():
    """`study_at(folder)` drives a study that is already there."""
    return Study


@pytest.fixture(scope="session")
def new_study(tmp_path_factory):
    """`new_study(table, *init_options, models=...)` makes a study that has not run yet.

    By default it has 400 made-up prices and Ridge alone; `models=None` keeps the preset's.
    """

    def make(table=None, *options, models=("ridge",)):
        folder = tmp_path_factory.mktemp("study")
        (random_prices() if table is None else table).to_csv(folder / "prices.csv", index=False)
        data = ["--data", folder / "prices.csv", "--basis", "adjusted"]
        Study(REPOSITORY).nextclose("init", folder / "study", *data, *options)
        study = Study(folder / "study")
        if models is not None:
            known = {"ridge": RIDGE, "lstm": LSTM}
            study.set(
                {"models": models if isinstance(models, dict) else {m: known[m] for m in models}}
            )
        return study

    return make


@pytest.fixture(scope="session")
def finished(new_study):
    """A committed Ridge study that has run. Copy it before changing it."""
    study = new_study()
    study.repro()
    study.commit()
    return study


@pytest.fixture
def study(finished, tmp_path):
    """A copy of the `finished` study."""
    return finished.copy(tmp_path / "study")
