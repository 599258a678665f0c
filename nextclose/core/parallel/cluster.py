"""Tasks on a Dask cluster whose workers have the requirements, but not the study's code or disk."""

import hashlib
import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.parallel.code import library_versions, sources
from nextclose.core.parallel.tasks import Result, Submit, Task, execute

SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_WORKER = 30


@contextmanager
def connect(address: str) -> Iterator[tuple[Submit, Callable[[], int]]]:
    """Yield a way to submit a task, and a way to count the workers."""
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
    remote = partial(_remote_runner(), hashlib.sha256(pickle.dumps(files)).hexdigest(), files)
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        executor = client.get_executor(pure=False)

        def submit(task: Task) -> Future[Result]:
            call = partial(_checked, task, library_versions())
            return _unpacked(executor.submit(remote, pickle.dumps(call)))

        def count_workers() -> int:
            try:
                client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
            except TimeoutError:
                raise StudyError(
                    f"{where}, but it has no workers. Start some with `dask worker {address}`."
                ) from None
            return max(1, sum(client.nthreads().values()))

        try:
            yield submit, count_workers
        except distributed.KilledWorker:
            raise StudyError(
                f"{where}, and one fit killed several workers there, most likely for lack of "
                "memory. Raise their --memory-limit and run `dvc repro` again."
            ) from None
        except (CancelledError, OSError):
            raise StudyError(
                f"{where}, and the connection to it was lost. Run `dvc repro` again once it is "
                "back; finished fits are kept."
            ) from None


def _checked(task: Task, versions: dict[str, str]) -> Result | StudyError:
    """On a worker. An error is returned, not raised, as the scheduler lacks its class."""
    for name, version in library_versions().items():
        if version != versions[name]:
            return StudyError(
                f"A Dask worker has {name} {version}, but this study runs {versions[name]}. "
                "Install the study's requirements.txt on every worker."
            )
    try:
        return execute(task)
    except StudyError as error:
        return error


def _unpacked(packed: Future[bytes]) -> Future[Result]:
    future: Future[Result] = Future()

    def finish(_: Any) -> None:
        try:
            outcome = pickle.loads(packed.result())
        except (Exception, CancelledError) as error:
            outcome = error
        if isinstance(outcome, BaseException):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)

    packed.add_done_callback(finish)
    return future


def _remote_runner() -> Callable[[str, dict[str, bytes], bytes], bytes]:
    """The function that workers are sent. Being nested, it travels as code and not as a name."""

    def fit(digest: str, files: dict[str, bytes], call: bytes) -> bytes:
        import importlib
        import sys
        import threading
        from pathlib import Path

        from distributed import get_worker

        state = vars(get_worker()).setdefault("nextclose", {"lock": threading.Lock()})
        # One fit at a time in a process, since its compiled networks are shared.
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
            return pickle.dumps(pickle.loads(call)())

    return fit
