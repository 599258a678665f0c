"""Run independent tasks here, in local processes or on a Dask cluster, with the same results."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Self

from nextclose.core import progress
from nextclose.core.errors import StudyError
from nextclose.core.parallel.finished import FinishedFits
from nextclose.core.parallel.tasks import Result, Submit, Task, execute

# Each worker holds its own TensorFlow, about 0.7 GB.
MOST_WORKERS_BY_DEFAULT = 8
ATTEMPTS = 3
# A cluster's workers may come and go.
SECONDS_BETWEEN_COUNTS = 5


@dataclass(frozen=True)
class Engine:
    """Where tasks run. Nothing here can change a result, so none of it is in params.yaml."""

    workers: int = 1
    scheduler: str | None = None
    keep_in: Path | None = None  # the folder for finished fits

    @classmethod
    def from_environment(cls, keep_in: Path | None = None) -> Self:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        workers = os.environ.get("NEXTCLOSE_WORKERS") or str(
            min(cores or 1, MOST_WORKERS_BY_DEFAULT)
        )
        if not workers.isdecimal() or int(workers) < 1:
            raise StudyError(f"NEXTCLOSE_WORKERS is {workers!r}. Set it to 1 or more, or unset it.")
        return cls(int(workers), os.environ.get("NEXTCLOSE_SCHEDULER") or None, keep_in)

    def run(self, make_tasks: Callable[[], Iterable[Task]], count: int, label: str) -> list[Result]:
        """The results of the `count` tasks, in order. `label` heads progress and errors.

        Tasks are made as workers come free, so only a few hold their data at any time.
        """
        finished = FinishedFits(self.keep_in)
        results: dict[int, Result] = {}
        with progress.counting(label, count) as advance:

            def still_to_do() -> Iterator[tuple[int, Task]]:
                for number, task in enumerate(make_tasks()):
                    if number in results:
                        continue
                    if (result := finished.find(number, task)) is None:
                        yield number, task
                    else:
                        results[number] = result
                        advance()

            for _ in range(ATTEMPTS):
                try:
                    for number, result in self._complete(still_to_do(), count):
                        finished.keep(number, result)
                        results[number] = result
                        advance()
                    break
                except BrokenProcessPool:
                    continue
                except StudyError as error:
                    raise StudyError(f"{label}: {error}") from None
            else:
                raise StudyError(
                    f"A worker process died {ATTEMPTS} times, most likely for lack of memory. "
                    f"Set NEXTCLOSE_WORKERS below {self.workers} and run `dvc repro` again."
                )
        if finished.reused:
            print(f"Reused {finished.reused} of {count} fits from an earlier run.")
        finished.forget_the_rest()
        return [results[number] for number in range(count)]

    def _complete(
        self, tasks: Iterator[tuple[int, Task]], count: int
    ) -> Iterator[tuple[int, Result]]:
        first = list(islice(tasks, 2))
        tasks = chain(first, tasks)
        if not first or (not self.scheduler and (len(first) == 1 or self.workers == 1)):
            yield from ((number, execute(task)) for number, task in tasks)
            return
        with self._pool(count) as (submit, slots):
            running: dict[Future[Result], int] = {}
            while True:
                for number, task in islice(tasks, max(0, 2 * slots() - len(running))):
                    running[submit(task)] = number
                if not running:
                    return
                for future in wait(running, SECONDS_BETWEEN_COUNTS, FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()

    def _pool(self, count: int) -> AbstractContextManager[tuple[Submit, Callable[[], int]]]:
        if self.scheduler:
            from nextclose.core.parallel.cluster import connect

            return connect(self.scheduler)
        return _local_pool(min(self.workers, count))


@contextmanager
def _local_pool(workers: int) -> Iterator[tuple[Submit, Callable[[], int]]]:
    others = set(multiprocessing.active_children())
    # Spawned, since TensorFlow does not survive a fork and Windows has none.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield (lambda task: pool.submit(execute, task)), (lambda: workers)
    finally:
        # Workers hold nothing worth a slow exit, and after Ctrl-C they may be in mid-fit.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
