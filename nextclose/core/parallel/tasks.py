"""A task: one pure call that carries all its data, and returns arrays and JSON."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Result(NamedTuple):
    arrays: dict[str, np.ndarray]
    record: dict[str, Any]


Task = Callable[[], Result]
Submit = Callable[[Task], Future[Result]]


def execute(task: Task) -> Result:
    """Run `task` with linear algebra on one thread: sums round differently when they are shared."""
    # The variables reach libraries that the task goes on to load; the limit, those already loaded.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    with threadpool_limits(1):
        return task()
