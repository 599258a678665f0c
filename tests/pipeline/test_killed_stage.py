"""A stage that is killed outright. A file of the test's stands in for the kernel's counters."""

import subprocess
import sys
from pathlib import Path

import pytest

STAGE = """
import os, pathlib, signal, sys, time
import psutil
from stages import runtime

runtime.KERNEL_COUNTERS = counters = pathlib.Path(sys.argv[1])
counters.write_text("pgfault 1\\noom_kill 3\\n")

def main():
    (watcher,) = psutil.Process().children()
    # It has read the first count once it sleeps with no process of its own running.
    quiet = 0
    while quiet < 5:
        quiet = quiet + 1 if watcher.status() == "sleeping" and not watcher.children() else 0
        time.sleep(0.02)
    counters.write_text(f"pgfault 2\\noom_kill {sys.argv[2]}\\n")
    if sys.argv[3] == "killed":
        os.kill(os.getpid(), signal.SIGKILL)

runtime.run(main)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux counts such kills.")
@pytest.mark.parametrize(
    ("count", "end", "blamed"), [(4, "killed", True), (3, "killed", False), (4, "finished", False)]
)
def test_memory_is_blamed_only_if_the_kernel_killed_for_it(tmp_path, count, end, blamed):
    command = [sys.executable, "-c", STAGE, tmp_path / "vmstat", str(count), end]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=60)
    assert result.returncode == (-9 if end == "killed" else 0)
    assert result.stderr.count("\n") == blamed
    assert ("ran out of memory" in result.stderr) == blamed
