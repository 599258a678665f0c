"""The fit cache: results saved under a content hash, so that an interrupted stage can resume."""

import json
import zipfile
from pathlib import Path

from nextclose.core.files import read_arrays, to_json, write_arrays
from nextclose.core.parallel.code import library_versions, reachable_sources
from nextclose.core.parallel.tasks import Result, Task


class FitCache:
    """One stage's results, in `folder`. With no folder, nothing is saved."""

    def __init__(self, folder: Path | None, depends_on_code: bool = True) -> None:
        self.folder = folder
        self.code = (
            _hash(reachable_sources(), library_versions()) if folder and depends_on_code else ""
        )
        self.paths: dict[int, Path] = {}
        self.reused = 0

    def load(self, number: int, task: Task | str) -> Result | None:
        if self.folder is None:
            return None
        self.paths[number] = self.folder / f"{_hash(self.code, task)}.npz"
        try:
            saved = read_arrays(self.paths[number])
            record = json.loads(saved.pop("record"))
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None  # The file is missing, or its checksums show that it is damaged.
        self.reused += 1
        return Result({key.removeprefix("arrays/"): saved[key] for key in saved}, record)

    def save(self, number: int, result: Result) -> None:
        if self.folder is not None:
            arrays = {f"arrays/{key}": value for key, value in result.arrays.items()}
            record = to_json(result.record, allow_nan=True)
            write_arrays(self.paths[number], arrays | {"record": record})

    def delete_unused(self) -> None:
        """Delete the results that this run did not ask for, so that the folder stays small."""
        if self.folder is not None:
            for path in set(self.folder.glob("*.npz")) - set(self.paths.values()):
                path.unlink()


def _hash(*values: object) -> str:
    import joblib

    return str(joblib.hash(values, "sha1"))
