"""Run independent tasks here, in local processes or on a Dask cluster, with the same results."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from nextclose.core import progress
from nextclose.core.errors import StudyError
from nextclose.core.parallel.cache import FitCache
from nextclose.core.parallel.cluster import cluster_pool
from nextclose.core.parallel.local import local_pool
from nextclose.core.parallel.tasks import Result, Task, execute

# Each worker holds its own TensorFlow, about 0.7 GB.
MOST_WORKERS_BY_DEFAULT = 8
ATTEMPTS = 3
# A cluster's workers may come and go, so they are counted again this often.
SECONDS_BETWEEN_COUNTS = 5


@dataclass(frozen=True)
class Engine:
    """Where tasks run. Nothing here can change a result, so none of it is in params.yaml."""

    workers: int = 1
    scheduler: str | None = None
    keep_in: Path | None = None  # the folder of the fit cache

    @classmethod
    def from_environment(cls, keep_in: Path | None = None) -> Self:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        default = min(cores or 1, MOST_WORKERS_BY_DEFAULT)
        workers = os.environ.get("NEXTCLOSE_WORKERS") or str(default)
        if not workers.isdecimal() or int(workers) < 1:
            raise StudyError(f"NEXTCLOSE_WORKERS is {workers!r}. Set it to 1 or more, or unset it.")
        return cls(int(workers), os.environ.get("NEXTCLOSE_SCHEDULER") or None, keep_in)

    def run(self, make_tasks: Callable[[], Iterable[Task]], count: int, label: str) -> list[Result]:
        return list(self.each(make_tasks, count, label))

    def each(
        self, make_tasks: Callable[[], Iterable[Task]], count: int, label: str
    ) -> Iterator[Result]:
        """The results of the `count` tasks, in order. Progress and errors start with `label`.

        Tasks are made as workers come free, so only a few hold their data at any time.
        """
        cache = FitCache(self.keep_in)
        done: set[int] = set()
        waiting: dict[int, Result] = {}  # results that came before their turn
        turn = 0
        with progress.counting(label, count) as advance:

            def finish(number: int, result: Result) -> None:
                done.add(number)
                waiting[number] = result
                advance()

            def still_to_do() -> Iterator[tuple[int, Task]]:
                for number, task in enumerate(make_tasks()):
                    if number in done:
                        continue
                    if (result := cache.load(number, task)) is None:
                        yield number, task
                    else:
                        finish(number, result)

            for _ in range(ATTEMPTS):
                try:
                    for number, result in self._as_completed(still_to_do(), count):
                        cache.save(number, result)
                        finish(number, result)
                        while turn in waiting:
                            yield waiting.pop(turn)
                            turn += 1
                    break
                except BrokenProcessPool:
                    continue
                except StudyError as error:
                    raise StudyError(f"{label}: {error}") from None
            else:
                raise StudyError(
                    f"{label}: a worker process died {ATTEMPTS} times. If memory ran out, "
                    f"set NEXTCLOSE_WORKERS below {self.workers} and run `dvc repro` again."
                )
        if cache.reused:
            print(f"Reused {cache.reused} of {count} fits from an earlier run.")
        cache.delete_unused()
        yield from (waiting.pop(number) for number in range(turn, count))

    def _as_completed(
        self, tasks: Iterator[tuple[int, Task]], count: int
    ) -> Iterator[tuple[int, Result]]:
        # Starting workers takes time, so a single task runs in this process.
        first = list(islice(tasks, 2))
        tasks = chain(first, tasks)
        if not first or (not self.scheduler and (len(first) == 1 or self.workers == 1)):
            yield from ((number, execute(task)) for number, task in tasks)
            return
        size = min(self.workers, count)
        with cluster_pool(self.scheduler) if self.scheduler else local_pool(size) as pool:
            running: dict[Future[Any], int] = {}
            while True:
                for number, task in islice(tasks, max(0, 2 * pool.count_workers() - len(running))):
                    running[pool.submit(task)] = number
                if not running:
                    return
                for future in wait(running, SECONDS_BETWEEN_COUNTS, FIRST_COMPLETED).done:
                    yield running.pop(future), pool.result_of(future)
