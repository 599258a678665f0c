"""Finished fits, kept by content hash so that an interrupted stage need not repeat them."""

import json
import zipfile
from pathlib import Path

import numpy as np

from nextclose.core.files import read_arrays, write_arrays
from nextclose.core.parallel.code import library_versions, sources
from nextclose.core.parallel.tasks import Result, Task

RECORD = "record.json"


class FinishedFits:
    """One stage's results in `folder`; with no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.code = _digest((sources(), library_versions())) if folder else ""
        self.paths: dict[int, Path] = {}
        self.reused = 0

    def find(self, number: int, task: Task) -> Result | None:
        if self.folder is None:
            return None
        self.paths[number] = self.folder / f"{_digest((self.code, task))}.npz"
        try:
            arrays = read_arrays(self.paths[number])
            record = json.loads(arrays.pop(RECORD).tobytes())
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None  # not there, or cut short or damaged, which the ZIP's checksums reveal
        self.reused += 1
        return Result(arrays, record)

    def keep(self, number: int, result: Result) -> None:
        if self.folder is not None:
            record = np.frombuffer(json.dumps(result.record).encode(), np.uint8)
            write_arrays(self.paths[number], result.arrays | {RECORD: record})

    def forget_the_rest(self) -> None:
        """Delete what this run had no use for, so that the folder does not grow for ever."""
        if self.folder is not None:
            for path in set(self.folder.glob("*.npz")) - set(self.paths.values()):
                path.unlink()


def _digest(value: object) -> str:
    import joblib

    return str(joblib.hash(value, "sha1"))
