"""A task is one pure call that carries all its data. A pool runs tasks in other processes."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Finding the loaded libraries takes longer than many a task, so it is done once.
_loaded_libraries = cache(ThreadpoolController)


class Result(NamedTuple):
    arrays: dict[str, Any]  # NumPy arrays, text or bytes; tables too, if the fit cache is off
    record: dict[str, Any]  # anything that JSON can hold


Task = Callable[[], Result]


class Pool(NamedTuple):
    submit: Callable[[Task], Future[Any]]
    count_workers: Callable[[], int]
    result_of: Callable[[Future[Any]], Result] = Future.result


def execute(task: Task) -> Result:
    """Run `task` with linear algebra on one thread, since the thread count changes rounding."""
    # The limit applies to libraries that were loaded at first, and the variables to later ones.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    with _loaded_libraries().limit(limits=1):
        return task()
