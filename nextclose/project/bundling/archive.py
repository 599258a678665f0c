"""A folder as one ZIP with its checksums, which appears whole or not at all."""

import hashlib
import os
import shutil
import stat
import zipfile
from pathlib import Path

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.datasets.fetch.sources import checksum

CHECKSUMS = "SHA256SUMS"
UNIX = 3  # the value of a ZIP entry's `create_system` under which its mode is read


def require_free(path: Path) -> None:
    """Only an earlier bundle may be replaced, and only if nobody has changed it since."""
    if not path.parent.is_dir():
        raise StudyError(f"The folder {path.parent} does not exist. Make it, or name another.")
    if not os.access(path.parent, os.W_OK):
        raise StudyError(f"The folder {path.parent} is read-only. Name another with --output.")
    if os.path.lexists(path) and not is_bundle(path):
        raise StudyError(
            f"{path} exists, and is not a bundle as `nextclose bundle` wrote it. Move it, or name "
            "another file with --output."
        )


def is_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _signature(archive)
    except (OSError, zipfile.BadZipFile):
        return False


def write(folder: Path, path: Path) -> int:
    """Add the checksums to `folder`, write it to `path`, and return the number of files."""
    files = [name for name in _names(folder) if (folder / name).is_file()]
    write_text(folder / CHECKSUMS, "".join(f"{checksum(folder / n)}  {n}\n" for n in files))
    partial = partial_path(path)
    try:
        with zipfile.ZipFile(partial, "w") as archive:
            for name in _names(folder):
                _add(archive, folder / name, name)
            archive.comment = _signature(archive)
        require_free(path)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return len(files) + 1


def partial_path(path: Path) -> Path:
    """Where the ZIP `path` is written until it is complete."""
    return path.with_name(f".{path.name}.partial")


def _names(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def _add(archive: zipfile.ZipFile, source: Path, name: str) -> None:
    """Add a file with a fixed date and mode, so that the same study gives the same bytes."""
    if source.is_dir():
        if not any(source.iterdir()):
            archive.mkdir(name, 0o755)
        return
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr = UNIX, (stat.S_IFREG | 0o644) << 16
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, source.stat().st_size
    with source.open("rb") as file, archive.open(entry, "w") as packed:
        shutil.copyfileobj(file, packed)


def _signature(archive: zipfile.ZipFile) -> bytes:
    """A ZIP comment that stops matching once an entry is added, removed or changed."""
    listing = repr([(entry.filename, entry.CRC) for entry in archive.infolist()])
    return f"nextclose bundle {hashlib.sha256(listing.encode()).hexdigest()[:16]}".encode()
