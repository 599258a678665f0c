"""Installing data in a study, which keeps every version and remembers where each came from."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from nextclose.core.errors import StudyError
from nextclose.core.files import write_json
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.sources import COVARIATES, INPUT, SAMPLE, checksum_if_present
from nextclose.datasets.settings import Appendable, PieceFile, Source
from nextclose.datasets.versions.incoming import ORIGINS, Incoming, read_origins

VERSIONS = PurePosixPath("data/versions")


@contextmanager
def installing(root: Path, datasets: list[Incoming]) -> Iterator[None]:
    """Put `datasets` in data/input. If the block fails, what was there before is put back."""
    with ExitStack() as undo:
        for new in datasets:
            if new.source == SAMPLE:
                continue
            kept = _keep(root, new.path, new.target.name)
            if (present := checksum_if_present(new.target)) != new.sha256:
                previous = _keep(root, new.target, new.target.name) if present else None
                undo.callback(_replace, new.target, previous)
                _replace(new.target, kept)
        yield
        origins = {d.source: {"origin": d.origin, "sha256": d.sha256} for d in datasets if d.origin}
        if origins:
            write_json(root / ORIGINS, read_origins(root) | origins)
        undo.pop_all()


def find_version(root: Path, pinned: Source) -> Path | None:
    """The data that has the checksum `pinned.sha256`, if the study still holds it."""
    if pinned.sha256 is None:
        return None
    paths = list(_folder(root, pinned.sha256).glob("*"))
    for source, folder in ((pinned.source, INPUT), (pinned.source, COVARIATES), (SAMPLE, INPUT)):
        with suppress(StudyError):
            paths.append(sources.locate(source, root, folder))
    return next((path for path in paths if checksum_if_present(path) == pinned.sha256), None)


def find_held(root: Path, pinned: Appendable) -> Incoming | None:
    """The pinned file with the pieces appended to it, if the study still holds them all."""
    path = find_version(root, pinned)
    found = [(find_version(root, piece), piece.clean) for piece in pinned.appended]
    pieces = tuple(PieceFile(own, clean) for own, clean in found if own)
    if path is None or pinned.sha256 is None or len(pieces) < len(found):
        return None
    return Incoming(pinned.source, pinned.sha256, path, path, pieces=pieces)


def _folder(root: Path, sha256: str) -> Path:
    return root / VERSIONS / sha256[:12]


def _keep(root: Path, path: Path, name: str) -> Path:
    """Copy `path` to data/versions, and return the copy."""
    kept = _folder(root, sources.checksum(path)) / name
    if kept.resolve() != path.resolve():
        sources.copy(path, kept)
    return kept


def _replace(target: Path, path: Path | None) -> None:
    """Make `target` a copy of `path`, or remove it. Of a folder, only the tables are touched."""
    if target.is_dir():
        for file in sources.tables_in(target):
            file.unlink()
        if not any(target.iterdir()):
            shutil.rmtree(target)
    else:
        target.unlink(missing_ok=True)
    if path is not None:
        sources.copy(path, target)
