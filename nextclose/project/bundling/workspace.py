"""The folder in which a bundle is put together."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nextclose.core.errors import StudyError
from nextclose.core.files import output_path, write_text
from nextclose.project.bundling.archive import partial_path

FOLDER = ".nextclose/bundle"


@contextmanager
def workspace(root: Path, target: Path) -> Iterator[Path]:
    """An empty folder for making the ZIP `target`, which is removed afterwards.

    It is always the same folder, so each run can clear what a killed one left behind.
    """
    folder = output_path(root / FOLDER)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StudyError("This study is already being bundled. Wait for that to finish.") from None
    try:
        _clear(folder)
        write_text(folder / "target", str(target))
        yield folder
    finally:
        _clear(folder)
        lock.release()


def _clear(folder: Path) -> None:
    """Remove `folder`, and the half-written ZIP beside the target that it names."""
    note = folder / "target"
    if note.is_file() and (target := note.read_text(encoding="utf-8")):
        partial_path(Path(target)).unlink(missing_ok=True)
    if folder.exists():
        shutil.rmtree(folder)
