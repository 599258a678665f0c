"""Bringing data into a study. It is gathered in a scratch folder, and installed once it reads."""

import datetime
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json, write_json
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.downloads import download_url, download_yahoo, public_url
from nextclose.datasets.fetch.sources import COVARIATES, INPUT, SAMPLE, YAHOO
from nextclose.datasets.formats.unpacking import check_size

SAMPLE_SHA256 = "1e028cbb9c400cc018c816ccc439b33c919387e726c3ed5ca2c05c82746059de"
SAMPLE_PROVENANCE = {
    "basis": "adjusted",
    "ticker": "S&P 500",
    "market": "US equities",
    "currency": "USD",
    "url": "https://github.com/bashtage/arch/tree/main/arch/data/sp500",
    "licence": "Yahoo Finance data, as shipped in the arch package",
}
# A copy of every version of the data that the study has used.
VERSIONS = PurePosixPath("data/versions")
# Paths on this machine and URLs with their keys, which do not belong in Git.
ORIGINS = PurePosixPath(".nextclose/origins.json")


@dataclass(frozen=True)
class Arrival:
    source: str  # as params.yaml will name it
    sha256: str
    path: Path  # where its bytes are now
    place: Path  # where the study will read them
    origin: str | None = None  # where to refresh it from
    provenance: dict[str, Any] = field(default_factory=dict)  # what the source says of itself

    @property
    def pin(self) -> dict[str, str]:
        return {"source": self.source, "sha256": self.sha256}


def gather(source: str, root: Path, scratch: Path, folder: PurePosixPath = INPUT) -> Arrival:
    """Download or find `source`, for the study at `root` to keep in `folder`."""
    if source == SAMPLE:
        path = sources.locate(source, root)
        return Arrival(source, sources.checksum(path), path, path, provenance=SAMPLE_PROVENANCE)
    if sources.is_remote(source):
        return _download(source, root, scratch, folder)
    path = Path(source).expanduser()
    path = next((p for p in (path, root / source, root / folder / source) if p.exists()), path)
    if not source.strip() or not path.exists():
        raise StudyError(
            f"There is no file or folder {source!r}. Check the path; for a ticker, write yahoo:SPY."
        )
    check_size(source, size=sum(file.stat().st_size for file in sources.files_of(path)))
    inside = path.resolve().is_relative_to((root / INPUT).resolve())
    name = path.name if path.name not in ("", "..") else path.resolve().name
    if inside:
        place = root / INPUT / path.resolve().relative_to((root / INPUT).resolve())
    else:
        place = root / folder / (f"{name} prices" if folder / name == COVARIATES else name)
    origin = None if inside else str(path.absolute())
    return Arrival(place.relative_to(root).as_posix(), sources.checksum(path), path, place, origin)


def _download(source: str, root: Path, scratch: Path, folder: PurePosixPath) -> Arrival:
    public = public_url(source) if sources.is_url(source) else source
    path = scratch / str(len(list(scratch.iterdir()))) / sources.download_name(public)
    provenance: dict[str, Any] = {"url": public, "retrieved": datetime.date.today().isoformat()}
    print(f"Downloading {public}")
    if sources.is_url(source):
        download_url(source, path)
    else:
        tickers = sources.tickers_of(source)
        provenance |= download_yahoo(tickers, path) | {
            "basis": "adjusted",
            "ticker": tickers[0] if len(tickers) == 1 else None,
            "url": "https://finance.yahoo.com",
            "licence": "Yahoo's terms of service",
        }
    place = sources.locate(public, root, folder)
    return Arrival(public, sources.checksum(path), path, place, source, provenance)


def gather_covariates(given: list[str], root: Path, scratch: Path) -> list[Arrival]:
    """One arrival for each file and ticker: a folder or a list of tickers is taken apart."""
    singles = []
    for source in given:
        if source.startswith(YAHOO):
            singles += [YAHOO + ticker for ticker in sources.tickers_of(source)]
        elif not sources.is_url(source) and (folder := Path(source).expanduser()).is_dir():
            singles += map(str, sources.files_of(folder))
        else:
            singles.append(source)
    arrivals: dict[str, Arrival] = {}
    for source in singles:
        arrival = gather(source, root, scratch, COVARIATES)
        # Windows and macOS do not tell names apart by case.
        other = arrivals.setdefault(arrival.place.name.lower(), arrival)
        if other.sha256 != arrival.sha256:
            raise StudyError(
                f"Two covariate files are both called {arrival.place.name}. Rename one of them."
            )
    return list(arrivals.values())


def require_checksum(arrival: Arrival, expected: str | None) -> None:
    if expected not in (None, arrival.sha256):
        raise StudyError(
            f"{arrival.path.name} does not have the expected SHA-256.\n  expected: {expected}\n"
            f"  found:    {arrival.sha256}\nCheck the source and the checksum, and try again."
        )


def version_folder(root: Path, sha256: str) -> Path:
    return root / VERSIONS / sha256[:12]


def keep_version(root: Path, path: Path, name: str) -> Path:
    """Copy `path` to data/versions, and return the copy."""
    kept = version_folder(root, sources.checksum(path)) / name
    if kept.resolve() != path.resolve():
        sources.copy(path, kept)
    return kept


def replace(place: Path, path: Path | None) -> None:
    """Make `place` a copy of `path`, or remove it. Of a folder, only the tables are touched."""
    if place.is_dir():
        for file in sources.tables_in(place):
            file.unlink()
        if not any(place.iterdir()):
            shutil.rmtree(place)
    else:
        place.unlink(missing_ok=True)
    if path is not None:
        sources.copy(path, place)


def read_origins(root: Path) -> dict[str, dict[str, str]]:
    """For each source in params.yaml, its `origin` and the `sha256` that it had there."""
    try:
        return read_json(root / ORIGINS)
    except (FileNotFoundError, ValueError):
        return {}


def remember_origins(root: Path, arrivals: list[Arrival]) -> None:
    new = {a.source: {"origin": a.origin, "sha256": a.sha256} for a in arrivals if a.origin}
    if new:
        write_json(root / ORIGINS, read_origins(root) | new)
