import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from nextclose.core.errors import StudyError
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result

# Workers import a task's function by name, so these live in a module of their own.
TASKS = """
import os, pathlib, time
import numpy as np
from nextclose.core.errors import StudyError
from nextclose.core.parallel.tasks import Result

def square(number, dies_unless=None):
    if dies_unless and not pathlib.Path(dies_unless).exists():
        if pathlib.Path(dies_unless).parent.exists():
            pathlib.Path(dies_unless).touch()
        os._exit(9)
    if number < 0:
        raise StudyError("negative")
    return Result({"value": np.array(number**2)}, {"process": os.getpid()})

def crash():
    os.write(2, b"the real cause\\n")
    os.abort()

def wait(folder):
    pathlib.Path(folder, f"{os.getpid()}.pid").touch()
    time.sleep(120)
"""


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    (tmp_path / "example_tasks.py").write_text(TASKS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "example_tasks", raising=False)
    return __import__("example_tasks")


def squares(engine, calls):
    return [
        int(result.arrays["value"]) for result in engine.run(lambda: calls, len(calls), "label")
    ]


def test_results_come_in_order_from_other_processes(tasks):
    results = Engine(workers=2).run(lambda: (partial(tasks.square, n) for n in range(9)), 9, "x")
    assert [result.arrays["value"] for result in results] == [n**2 for n in range(9)]
    assert os.getpid() not in {result.record["process"] for result in results}


def test_a_worker_that_dies_is_replaced(tasks, tmp_path):
    calls = [partial(tasks.square, n, n == 3 and tmp_path / "died") for n in range(6)]
    assert squares(Engine(workers=2), calls) == [0, 1, 4, 9, 16, 25]
    assert (tmp_path / "died").exists()


def test_a_task_that_always_kills_its_worker_is_reported(tasks, tmp_path):
    with pytest.raises(StudyError, match="died 3 times"):
        squares(Engine(workers=2), [partial(tasks.square, 1, tmp_path / "no" / "way")] * 2)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signal for a crash")
def test_a_crash_shows_its_cause_and_is_neither_retried_nor_blamed_on_memory(tasks, capfd):
    with pytest.raises(StudyError, match="crashed with SIGABRT") as raised:
        squares(Engine(workers=2), [tasks.crash] * 2)
    assert "memory" not in str(raised.value)
    assert capfd.readouterr().err.count("the real cause") in (1, 2)


def test_finished_fits_are_reused_unless_damaged(tasks, tmp_path, capsys):
    engine = Engine(keep_in=tmp_path / "fits")
    with pytest.raises(StudyError, match="label: negative"):
        squares(engine, [partial(tasks.square, n) for n in (1, 2, 3, -1)])
    damaged = sorted((tmp_path / "fits").iterdir())[0]
    damaged.write_bytes(damaged.read_bytes()[:-30])
    assert squares(engine, [partial(tasks.square, n) for n in (1, 2, 3, 4)]) == [1, 4, 9, 16]
    assert "Reused 2 of 4" in capsys.readouterr().out
    assert squares(engine, [partial(tasks.square, 5)]) == [25]
    assert len(list((tmp_path / "fits").iterdir())) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_a_result_comes_back_unchanged_from_workers_and_the_cache(tmp_path, capsys, workers):
    record = {"history": [{"loss": 0.1 + 0.2, "none": None}], "name": "é", "n": np.int64(3)}
    weights = {"w": np.arange(3, dtype=np.float32), "file": "é\n\0", "record": b"\xff\0", "no": ""}
    engine = Engine(workers, keep_in=tmp_path)
    for _ in range(2):
        result = engine.run(lambda: [partial(Result, weights, record)] * 2, 2, "x")[1]
        assert result.record == record
        assert repr(result.arrays) == repr(weights)
    assert "Reused" in capsys.readouterr().out


@pytest.mark.parametrize("value", ["0", "two", "-1"])
def test_a_bad_worker_count_is_refused(monkeypatch, value):
    monkeypatch.setenv("NEXTCLOSE_WORKERS", value)
    with pytest.raises(StudyError, match="NEXTCLOSE_WORKERS is"):
        Engine.from_environment()


@pytest.mark.parametrize("signal", [2, 9], ids=["Ctrl-C", "killed"])
def test_no_busy_worker_outlives_its_parent(tasks, tmp_path, signal):
    script = (
        "import functools, example_tasks; from nextclose.core.parallel.engine import Engine\n"
        "Engine(2).run(lambda: [functools.partial(example_tasks.wait, '.')] * 2, 2, 'x')"
    )
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    parent = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=variables)
    while len(list(tmp_path.glob("*.pid"))) < 2 and parent.poll() is None:
        time.sleep(0.05)
    workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid")]
    assert len(workers) == 2
    parent.send_signal(signal)
    parent.wait(30)
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
