"""Finding or downloading the data for a study. Nothing here changes the study itself."""

import datetime
import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.downloads import download_url, public_url
from nextclose.datasets.fetch.sources import COVARIATES, INPUT, MEMBERSHIP, SAMPLE, YAHOO
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import DataSettings, PieceFile, Source
from nextclose.datasets.versions.yahoo import download_yahoo

SAMPLE_SHA256 = "1e028cbb9c400cc018c816ccc439b33c919387e726c3ed5ca2c05c82746059de"
SAMPLE_PROVENANCE = {
    "basis": "adjusted",
    "ticker": "S&P 500",
    "market": "US equities",
    "currency": "USD",
    "url": "https://github.com/bashtage/arch/tree/main/arch/data/sp500",
    "licence": "Yahoo Finance data, as shipped in the arch package",
}
# Origins are paths on this machine, or URLs that may hold keys, so this file is not in Git.
ORIGINS = PurePosixPath(".nextclose/origins.json")


@dataclass(frozen=True)
class Incoming:
    """A file or folder of data that is about to be installed in a study."""

    source: str  # as params.yaml will name it
    sha256: str
    path: Path  # where its bytes are now
    target: Path  # where the study will read them
    origin: str | None = None  # where to refresh it from
    provenance: dict[str, Any] = field(default_factory=dict)  # what the source says of itself
    pieces: tuple[PieceFile, ...] = ()  # the later exports that continue it

    @property
    def pin(self) -> dict[str, str]:
        return {"source": self.source, "sha256": self.sha256}


def gather(
    source: str, root: Path, scratch: Path, public: Collection[str], folder: PurePosixPath = INPUT
) -> Incoming:
    """Download or find `source`, for the study at `root` to keep in `folder`.

    `public` holds the addresses and sources that the user has chosen to have in params.yaml.
    """
    if source == SAMPLE:
        path = sources.locate(source, root)
        return Incoming(source, sources.checksum(path), path, path, provenance=SAMPLE_PROVENANCE)
    if sources.is_remote(source):
        return _download(source, root, scratch, folder, public)
    path = Path(source).expanduser()
    path = next((p for p in (path, root / source, root / folder / source) if p.exists()), path)
    if not source.strip() or not path.exists():
        raise StudyError(
            f"There is no file or folder {source!r}. Check the path; for a ticker, write yahoo:SPY."
        )
    check_size(source, size=sources.size_of(path))
    inside = path.resolve().is_relative_to((root / INPUT).resolve())
    name = path.name if path.name not in ("", "..") else path.resolve().name
    if inside:
        target = root / INPUT / path.resolve().relative_to((root / INPUT).resolve())
    else:
        target = root / folder / (f"{name} prices" if folder / name == COVARIATES else name)
    origin = None if inside else str(path.absolute())
    return Incoming(
        target.relative_to(root).as_posix(), sources.checksum(path), path, target, origin
    )


def _download(
    address: str, root: Path, scratch: Path, folder: PurePosixPath, public: Collection[str]
) -> Incoming:
    source = _source_name(address, root, folder, public)
    target = sources.locate(source, root, folder)
    path = scratch / str(len(list(scratch.iterdir()))) / target.name
    provenance: dict[str, Any] = {"retrieved": datetime.date.today().isoformat()}
    if sources.is_url(address):
        provenance["url"] = public_url(address)
        print(f"Downloading {provenance['url']}")
        download_url(address, path)
        private = f" The full address stays in {ORIGINS}, outside Git." if source != address else ""
        print(f"Git will record the source as {source}.{private}")
    else:
        print(f"Downloading {address}")
        tickers = sources.tickers_of(address)
        provenance |= download_yahoo(tickers, path, target if source in public else None) | {
            "basis": "adjusted",
            "ticker": tickers[0] if len(tickers) == 1 else None,
            "url": "https://finance.yahoo.com",
            "licence": "Yahoo's terms of service",
        }
    return Incoming(source, sources.checksum(path), path, target, address, provenance)


def _source_name(address: str, root: Path, folder: PurePosixPath, public: Collection[str]) -> str:
    """What params.yaml, and so Git, will call the download from `address`."""
    if not sources.is_url(address):
        return address
    if address in public:
        return public_url(address, with_query=True)
    for source, known in read_origins(root).items():
        same_folder = sources.locate(source, root, folder).parent == root / folder
        if source in public and known["origin"] == address and same_folder:
            return source
    if public_url(address, with_query=True) == public_url(address):
        return public_url(address)
    # Without its query the address would give other data, so the saved file stands for it. A short
    # digest keeps apart the series that a service offers under one address.
    name = sources.download_name(public_url(address))
    stem, digest = sources.stem(name), hashlib.sha256(address.encode()).hexdigest()[:6]
    return (folder / f"{stem}_{digest}{name.removeprefix(stem)}").as_posix()


def gather_covariates(
    given: list[str], root: Path, scratch: Path, public: Collection[str]
) -> list[Incoming]:
    """Gather the `given` sources. Each file of a folder, and each ticker, is a covariate file."""
    singles = []
    for source in given:
        if source.startswith(YAHOO):
            singles += [YAHOO + ticker for ticker in sources.tickers_of(source)]
        elif not sources.is_url(source) and (folder := Path(source).expanduser()).is_dir():
            singles += map(str, sources.files_of(folder))
        else:
            singles.append(source)
    by_name: dict[str, Incoming] = {}
    for source in singles:
        incoming = gather(source, root, scratch, public, COVARIATES)
        # Windows and macOS do not tell names apart by case.
        other = by_name.setdefault(incoming.target.name.lower(), incoming)
        if other.sha256 != incoming.sha256:
            raise StudyError(
                f"Two covariate files are both called {incoming.target.name}. Rename one of them."
            )
    return list(by_name.values())


def gather_membership(
    given: str | None, pinned: Source | None, root: Path, scratch: Path, keep_copy: bool = False
) -> list[Incoming]:
    """The `given` membership file, or else the `pinned` one as it is now; empty if neither."""
    if given:
        return [gather(given, root, scratch, [pinned.source] if pinned else [], MEMBERSHIP)]
    if pinned is None:
        return []
    copy = _own_copy(root, pinned.source, MEMBERSHIP)
    if copy and (keep_copy or copy.sha256 != pinned.sha256):
        return [copy]
    return [_from_origin(root, pinned.source, MEMBERSHIP, copy, scratch)]


def require_checksum(incoming: Incoming, expected: str | None) -> None:
    if expected not in (None, incoming.sha256):
        raise StudyError(
            f"{incoming.path.name} does not have the expected SHA-256.\n  expected: {expected}\n"
            f"  found:    {incoming.sha256}\nCheck the source and the checksum, and try again."
        )


def read_origins(root: Path) -> dict[str, dict[str, str]]:
    """For each source in params.yaml, its `origin` and the `sha256` that it had there."""
    try:
        return read_json(root / ORIGINS)
    except (FileNotFoundError, ValueError):
        return {}


def refresh(
    root: Path, data: DataSettings, scratch: Path, keep_copies: bool
) -> tuple[Incoming, list[Incoming]]:
    """The study's prices and covariates, fetched again from their origins.

    The study's own copies are taken instead if `keep_copies` is set, or if the user has edited
    one of them, since a refresh would overwrite the edit.
    """
    pins = [(data, INPUT), *((covariate, COVARIATES) for covariate in data.covariates)]
    copies = [(pin, folder, _own_copy(root, pin.source, folder)) for pin, folder in pins]
    keep_copies |= any(copy and copy.sha256 != pin.sha256 for pin, _, copy in copies)
    prices, *covariates = (
        copy if copy and keep_copies else _from_origin(root, pin.source, folder, copy, scratch)
        for pin, folder, copy in copies
    )
    return prices, covariates


def _own_copy(root: Path, source: str, folder: PurePosixPath) -> Incoming | None:
    path = sources.locate(source, root, folder)
    sha256 = sources.checksum_if_present(path)
    return Incoming(source, sha256, path, path) if sha256 else None


def _from_origin(
    root: Path, source: str, folder: PurePosixPath, copy: Incoming | None, scratch: Path
) -> Incoming:
    """`source` as its origin has it now; `copy` if the origin is a file that has not changed."""
    known = read_origins(root).get(source, {})
    origin = known.get("origin", source)
    if copy and not sources.is_remote(origin):
        now = sources.checksum_if_present(Path(origin)) if known else None
        if known and now is None:
            print(f"{origin} is no longer there, so {source} stays as it is.")
        elif not known and source != SAMPLE:
            print(f"This copy of the study does not know where {source} came from, so it stays.")
        if now is None or now == known["sha256"]:
            return copy
    return gather(origin, root, scratch, [source], folder)
