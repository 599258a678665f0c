"""A real Dask worker on this machine, which differs from the study in one way at a time."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from nextclose.core.errors import StudyError
from nextclose.core.parallel import cluster
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result

distributed = pytest.importorskip("distributed")

WORKER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Worker(sys.argv[1], host="127.0.0.1", dashboard_address=None) as worker:
        await worker.finished()
asyncio.run(serve())
"""
TASK = partial(Result, {"text": "trees", "w": np.ones(2)}, {"n": [1]})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **local) as scheduler:
        address = scheduler.scheduler_address
        command = [sys.executable, "-c", WORKER, address]
        with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker")) as worker:
            yield lambda task: Engine(scheduler=address).run(lambda: [task], 1, "x")[0]
            worker.kill()


def test_a_result_comes_back_unchanged(run):
    assert repr(run(TASK)) == repr(TASK())


def test_running_out_of_memory_is_a_memory_error(run):
    with pytest.raises(MemoryError):
        run(partial(np.empty, 2**60, np.uint8))


@pytest.mark.parametrize(("library", "found"), [("numpy", np.__version__), ("own-kit", "none")])
def test_another_version_of_a_library_is_named(run, monkeypatch, library, found):
    monkeypatch.setattr(cluster, "library_versions", lambda: {library: "0.1"})
    with pytest.raises(StudyError, match=f"runs {library} 0.1, but a Dask worker has {found}"):
        run(TASK)


def test_another_python_is_named(run, monkeypatch):
    real = distributed.Client.get_versions

    def with_an_old_worker(client):
        versions = real(client)
        for worker in versions["workers"].values():
            worker["host"]["python"] = "3.9.2.final.0"
        return versions

    monkeypatch.setattr(distributed.Client, "get_versions", with_an_old_worker)
    with pytest.raises(StudyError, match=r"worker tcp://\S+ runs Python 3\.9, but this study runs"):
        run(TASK)
