"""Run tasks in worker processes on this machine.

This is the standard library's pool. joblib would need the same code around it, since it neither
retries nor stops its workers when their parent is killed, and a local Dask cluster starts slowly.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.process import BaseProcess

from nextclose.core import imports
from nextclose.core.errors import StudyError
from nextclose.core.parallel.tasks import Pool, Result, Task, execute

# A process that gets one of these signals has crashed by itself, and would crash again.
CRASHES = (signal.SIGABRT, signal.SIGILL, signal.SIGSEGV, signal.SIGFPE)


@contextmanager
def local_pool(size: int) -> Iterator[Pool]:
    others = set(multiprocessing.active_children())
    workers: set[BaseProcess] = set()
    # Workers are spawned because TensorFlow does not survive a fork, and Windows cannot fork.
    executor = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _start_worker)

    def submit(task: Task) -> Future[Result]:
        future = executor.submit(execute, task)
        workers.update(set(multiprocessing.active_children()) - others)
        return future

    try:
        yield Pool(submit, lambda: size)
    except BrokenProcessPool:
        executor.shutdown()
        for crash in CRASHES:
            if any(worker.exitcode == -crash for worker in workers):
                raise StudyError(
                    f"a worker process crashed with {crash.name}. Its own message, if it gave one, "
                    "is above."
                ) from None
        raise
    finally:
        # Killing workers is quicker than letting them exit, and after Ctrl-C they may be busy.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        executor.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and exit when the parent does, even if it is killed."""
    imports.single_purpose_process = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
