"""A file's bytes, unpacked and within the size limit. Formats are told by content, not by name."""

import gzip
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from nextclose.core.errors import StudyError

MAX_ROWS = 20_000_000
MAX_BYTES = 2_000_000_000

GZIP, ZIP, PARQUET, OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def check_size(name: str, *, rows: int = 0, size: int = 0) -> None:
    if rows > MAX_ROWS or size > MAX_BYTES:
        raise StudyError(
            f"{name} is past the limit of {MAX_ROWS:,} rows or {MAX_BYTES / 1e9:g} GB unpacked. "
            "Export fewer series or dates, or one row a day."
        )


def unpack(path: Path) -> bytes:
    """Text, a workbook or a Parquet file, taken out of its gzip or ZIP wrapping."""
    check_size(path.name, size=path.stat().st_size)
    try:
        with path.open("rb") as file:
            magic = file.read(4)
            file.seek(0)
            if magic.startswith(GZIP):
                return _read(gzip.GzipFile(fileobj=file), path.name)  # type: ignore[arg-type]
            if magic == ZIP:
                with zipfile.ZipFile(file) as archive:
                    check_size(path.name, size=sum(part.file_size for part in archive.infolist()))
                    if WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                        return _read(archive.open(_only_member(archive, path.name)), path.name)
                return path.read_bytes()
            return file.read() if magic in (PARQUET, OLD_EXCEL) else _read(file, path.name)
    except (EOFError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise StudyError(
            f"{path.name} cannot be unpacked ({error}). Download or export it again."
        ) from None


def _read(stream: IO[bytes], name: str) -> bytes:
    """The stream is measured before it is kept, so that an oversized file cannot fill memory."""
    rows = size = 0
    while block := stream.read(1 << 22):
        rows += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        size += len(block)
        check_size(name, rows=rows - 1, size=size)
    stream.seek(0)
    return stream.read()


def _only_member(archive: zipfile.ZipFile, name: str) -> str:
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if len(members) != 1:
        raise StudyError(
            f"{name} holds {len(members)} files. Unpack it, and name one file or their folder."
        )
    return members[0]
