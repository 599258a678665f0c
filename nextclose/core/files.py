"""JSON and array files. The same values always give the same bytes, and loading runs no code."""

import json
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

# An array file holds text and bytes as arrays of these types, which mark them for decoding.
TEXT, BYTES = np.dtype([("utf-8", "u1")]), np.dtype([("bytes", "u1")])


def output_path(path: str | Path) -> Path:
    """Create the folder of `path` if it is missing, and return the path."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def write_text(path: str | Path, text: str) -> None:
    output_path(path).write_text(text, encoding="utf-8", newline="\n")


def to_json(value: Any, allow_nan: bool = False) -> str:
    """`value` as JSON text, with NumPy values turned into plain ones."""
    return json.dumps(
        value, indent=2, ensure_ascii=False, allow_nan=allow_nan, default=lambda v: v.tolist()
    )


def write_json(path: str | Path, value: Any) -> None:
    write_text(path, to_json(value) + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write_arrays(path: str | Path, arrays: Mapping[str, Any]) -> None:
    """Write arrays, text and bytes to one .npz file. Numbers and lists become arrays."""
    encoded: dict[str, Any] = {name: _encode(value) for name, value in arrays.items()}
    np.savez(output_path(path), allow_pickle=False, **encoded)


def read_arrays(path: str | Path) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as archive:
        return {name: _decode(array) for name, array in archive.items()}


def _encode(value: Any) -> Any:
    if isinstance(value, str):
        return np.frombuffer(value.encode(), TEXT)
    return np.frombuffer(value, BYTES) if isinstance(value, bytes) else value


def _decode(array: np.ndarray) -> np.ndarray | str | bytes:
    if array.dtype == TEXT:
        return array.tobytes().decode()
    return array.tobytes() if array.dtype == BYTES else array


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
