"""JSON and array files. The same values always give the same bytes, and loading runs no code."""

import json
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np


def output_path(path: str | Path) -> Path:
    """`path`, with its folder made."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def write_text(path: str | Path, text: str) -> None:
    output_path(path).write_text(text, encoding="utf-8", newline="\n")


def write_json(path: str | Path, value: Any) -> None:
    """Write strict JSON: NumPy values become plain ones, and NaN is refused."""
    text = json.dumps(
        value, indent=2, ensure_ascii=False, allow_nan=False, default=lambda v: v.tolist()
    )
    write_text(path, text + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write_arrays(path: str | Path, arrays: Mapping[str, Any]) -> None:
    np.savez(output_path(path), allow_pickle=False, **arrays)


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def prune(folder: str | Path, names: Collection[str], pattern: str = "*/") -> None:
    """Delete the results in `folder` of the models or inputs that are not in `names`.

    DVC leaves a removed stage's outputs in place. A stage that depends on the whole folder would
    then hash files that no clone can pull, and look stale in every one of them.
    """
    for path in Path(folder).glob(pattern):
        if path.stem in names:
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
