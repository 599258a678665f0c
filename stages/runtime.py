"""What every stage script shares: its params, its name, and how it starts and ends."""

import gc
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import psutil

from nextclose.core import imports
from nextclose.core.errors import StudyError
from nextclose.core.params import read_params, value_at
from nextclose.core.settings import parse

T = TypeVar("T")

OUT_OF_MEMORY = (
    "This stage ran out of memory. Set NEXTCLOSE_WORKERS=1, or use fewer series, a shorter "
    "lookback or a smaller model."
)
# Linux counts in this file the processes that it has killed for lack of memory.
KERNEL_COUNTERS = Path("/proc/vmstat")
# This script waits until its input is closed, and prints $2 if that count has risen meanwhile.
_REPORT_A_KILL = """
before=$(grep oom_kill "$1")
read -r _
[ "$(grep oom_kill "$1")" = "$before" ] || echo "$2" >&2
"""

# A stage spends most of its time importing, so scripts import this module first. Otherwise the
# garbage collector would scan the libraries again and again, OpenBLAS would start idle threads, and
# pydantic would search every installed package for plug-ins.
gc.set_threshold(50_000)
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "true"
# Arrow's own allocator keeps what a large table has freed, where NumPy cannot use it.
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"


@cache
def _params() -> dict[str, Any]:
    return read_params(Path())


def raw_param(key: str) -> Any:
    """The value at the dotted `key` of params.yaml. The stage must declare it in dvc.yaml."""
    return value_at(_params(), key)


def param(key: str, kind: type[T]) -> T:
    """The value at `key`, checked against the type `kind`."""
    return parse(kind, raw_param(key), key)


def stage_key() -> str:
    """The `lstm` of `train@lstm`. It comes from DVC directly, so no name passes through a shell."""
    key = os.environ.get("DVC_STAGE", "").partition("@")[2]
    if not key:
        raise StudyError("This stage runs once per model or input. Start it with `dvc repro`.")
    return key


def run(main: Callable[[], None]) -> NoReturn:
    """Run a stage. Problems that the user can fix end in one message and no traceback."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    imports.single_purpose_process = True
    threading.Thread(target=_exit_with, args=[_launchers()], daemon=True).start()
    status = 1
    try:
        with _reporting_a_kill():
            main()
        status = 0
    except StudyError as error:
        print(f"error: {error}", file=sys.stderr)
    except MemoryError:
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
    except OSError as error:
        print(f"error: {error}. Put that right, then run `dvc repro` again.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted. Run `dvc repro` again to go on.", file=sys.stderr)
        status = 130
    sys.stdout.flush()
    sys.stderr.flush()
    # Outputs are closed by now, and unloading TensorFlow or SciPy would add up to a second.
    os._exit(status)


@contextmanager
def _reporting_a_kill() -> Iterator[None]:
    """A stage that Linux kills for lack of memory prints nothing, so a shell waits to do that."""
    if not KERNEL_COUNTERS.exists():
        yield
        return
    message = f"error: {OUT_OF_MEMORY}"
    command = ["/bin/sh", "-c", _REPORT_A_KILL, "sh", str(KERNEL_COUNTERS), message]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def _launchers() -> list[psutil.Process]:
    """DVC's process, and any shell or Python launcher between it and this stage."""
    found = []
    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            found.append(process)
            if "-m stages." not in " ".join(process.cmdline()):
                break
    return found


def _exit_with(launchers: list[psutil.Process]) -> None:
    """Stop if DVC is killed, or this stage would write into the next run's outputs."""
    with suppress(psutil.NoSuchProcess):
        while all(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in launchers):
            time.sleep(0.2)
    os._exit(1)
