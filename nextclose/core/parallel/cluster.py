"""Run tasks on a Dask cluster whose workers have the study's libraries but not its files."""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.parallel.code import library_versions, sources
from nextclose.core.parallel.tasks import Pool, Result, Task, execute

SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 30


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    where = f"NEXTCLOSE_SCHEDULER is {address!r}"
    try:
        import distributed
    except ImportError:
        raise StudyError(
            f"{where}, but Dask is not installed. "
            'Run `pip install "dask[distributed]"`, or unset the variable.'
        ) from None
    try:
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise StudyError(
            f"{where}, but no scheduler answers there. Start one with `dask scheduler`, or unset "
            "the variable to use this machine."
        ) from None

    files = sources()
    digest = hashlib.sha256(pickle.dumps(files)).hexdigest()
    run = partial(_worker_function(), digest, files, library_versions())
    executor = client.get_executor(pure=False)
    checked: set[str] = set()

    def submit(task: Task) -> Future[bytes]:
        return executor.submit(run, pickle.dumps(partial(execute, task)))

    def count_workers() -> int:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise StudyError(
                f"{where}, but it has no workers. Start some with `dask worker {address}`."
            ) from None
        threads = client.nthreads()
        if not checked.issuperset(threads):
            _check_python(client.get_versions())
            checked.update(threads)
        return max(1, sum(threads.values()))

    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            yield Pool(submit, count_workers, _result_of)
        except distributed.KilledWorker:
            count_workers()  # A worker on another Python may have joined since the last check.
            raise StudyError(
                f"{where}, and one fit killed several workers there. Their logs give the cause. "
                "If it is lack of memory, raise their --memory-limit."
            ) from None
        except (CancelledError, OSError):
            raise StudyError(
                f"{where}, and the connection to it was lost. Run `dvc repro` again once it is "
                "back; finished fits are kept."
            ) from None


def _check_python(versions: Any) -> None:
    """Dask sends functions as bytecode, which crashes any other version of Python."""
    ours = "{}.{}".format(*sys.version_info)
    workers = {f"worker {address}": found for address, found in versions["workers"].items()}
    for name, found in ({"scheduler": versions["scheduler"]} | workers).items():
        theirs = ".".join(found["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise StudyError(
                f"the Dask {name} runs Python {theirs}, but this study runs Python {ours}. "
                f"Start it with Python {ours}."
            )


def _result_of(future: Future[bytes]) -> Result:
    outcome = pickle.loads(future.result())
    if isinstance(outcome, StudyError):
        raise outcome
    return outcome


def _worker_function() -> Callable[..., bytes]:
    """The function that workers run. It is nested so that Dask sends its code, not its name."""

    def fit(digest: str, files: dict[str, bytes], versions: dict[str, str], call: bytes) -> bytes:
        import importlib
        import threading
        from importlib.metadata import distributions
        from pathlib import Path

        from distributed import get_worker

        state = vars(get_worker()).setdefault("nextclose", {"lock": threading.Lock()})
        # A process runs one fit at a time, because its fits share compiled networks.
        with state["lock"]:
            folder = Path(get_worker().local_directory, digest)
            if state.get("folder") != folder:
                for name, content in files.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(content)
                for name in [name for name in sys.modules if name.split(".")[0] == "nextclose"]:
                    del sys.modules[name]
                sys.path.insert(0, str(folder))
                importlib.invalidate_caches()
                state["folder"] = folder

            from nextclose.core.errors import StudyError

            # Errors are returned, not raised, because the scheduler cannot import their class.
            try:
                for name, version in versions.items():
                    found = next((each.version for each in distributions(name=name)), "none")
                    if found != version:
                        raise StudyError(
                            f"this study runs {name} {version}, but a Dask worker has {found}. "
                            f"Install {name}=={version} on every worker."
                        )
                return pickle.dumps(pickle.loads(call)())
            except StudyError as error:
                return pickle.dumps(error)

    return fit
