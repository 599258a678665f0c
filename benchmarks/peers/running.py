"""Run tasks in new processes of one library, and measure their wall clock and memory."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import REPOSITORY, Timing, timed
from benchmarks.peers import jobs
from benchmarks.peers.jobs import Outcome, Task

OURS = "nextclose"
PEERS = ("Darts", "NeuralForecast")
PEER_PYTHON = (
    REPOSITORY / ".venv-peers" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_tasks(library: str, tasks: list[Task], processes: int = 1) -> tuple[list[Outcome], Timing]:
    """Deal `tasks` out to processes that run side by side. Outcomes are in the tasks' order."""
    python = sys.executable if library == OURS else PEER_PYTHON

    def run_share(number: int) -> tuple[list[Outcome], Timing]:
        with tempfile.TemporaryDirectory() as folder:
            given, returned = Path(folder, "tasks.json"), Path(folder, "outcomes.json")
            jobs.write(given, tasks[number::processes])
            command = (python, "-m", "benchmarks.peers.worker", library, given, returned)
            timing = timed(REPOSITORY, *command)
            return jobs.read_outcomes(returned), timing

    with ThreadPoolExecutor(processes) as threads:
        shares, timings = zip(*threads.map(run_share, range(processes)), strict=True)
    outcomes = [shares[number % processes][number // processes] for number in range(len(tasks))]
    peak = (0.0, sum(timing.gigabytes for timing in timings))
    slowest = max(timings, key=lambda timing: timing.seconds)
    return outcomes, slowest._replace(memory=[peak], lines=[])
