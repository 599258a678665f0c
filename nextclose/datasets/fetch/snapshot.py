"""data/raw: verified copies of the price file or folder, and of the covariate files in order."""

import shutil
from pathlib import Path
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json, write_json
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.downloads import download_url, public_url
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import PROVENANCE, Appendable, DataSettings, PieceFile, Source


def take_snapshot(data: DataSettings, root: Path, raw: Path) -> dict[str, Any]:
    """Copy the data of the study at `root` to `raw`, verify it, and return its provenance."""
    shutil.rmtree(raw, ignore_errors=True)
    saved = sources.locate(data.source, root)
    prices = raw / "series" if saved.is_dir() else raw / "prices" / saved.name
    record: dict[str, Any] = _copy_verified(data, "data", saved, prices)
    record |= {key: getattr(data, key) for key in ("kind", "basis", *PROVENANCE)}
    record["files"] = [
        {"name": file.name, "bytes": file.stat().st_size, "sha256": sources.checksum(file)}
        for file in sources.files_of(prices)
    ]
    record["appended"] = _copy_pieces(data, "data", root, raw / "appended/prices")
    record["covariates"] = []
    for position, covariate in enumerate(data.covariates):
        key = f"data.covariates.{position}"
        saved = sources.locate(covariate.source, root, sources.COVARIATES)
        if saved.is_dir():
            raise StudyError(f"params.yaml: {key}.source is a folder. List each of its files.")
        target = raw / "covariates" / f"{position:03}" / saved.name
        record["covariates"].append(_copy_verified(covariate, key, saved, target))
        if pieces := _copy_pieces(covariate, key, root, raw / "appended" / str(position)):
            record["covariates"][-1]["appended"] = pieces
    if data.membership:
        saved = sources.locate(data.membership.source, root, sources.MEMBERSHIP)
        if saved.is_dir():
            raise StudyError("params.yaml: data.membership is a folder. Name one file.")
        target = raw / "membership" / saved.name
        record["membership"] = _copy_verified(data.membership, "data.membership", saved, target)
    return record


def _copy_pieces(pinned: Appendable, key: str, root: Path, folder: Path) -> list[dict[str, Any]]:
    """Copy and verify the pieces appended to a file, and list them in the `folder`'s index."""
    records, index = [], []
    for position, piece in enumerate(pinned.appended):
        saved = sources.locate(piece.source, root)
        name = f"{position:04}/{saved.name}"
        records.append(_copy_verified(piece, f"{key}.appended.{position}", saved, folder / name))
        index.append({"file": name, "clean": piece.clean})
    if index:
        write_json(folder / "index.json", index)
    return records


def _copy_verified(pinned: Source, key: str, saved: Path, target: Path) -> dict[str, Any]:
    """Put the bytes of a source in `target`, and check them against the pinned checksum."""
    source = public_url(pinned.source) if sources.is_url(pinned.source) else pinned.source
    if saved.exists():
        check_size(source, size=sources.size_of(saved))
        sources.copy(saved, target)
    elif sources.is_url(source) and pinned.sha256:
        download_url(pinned.source, target)
    else:
        fetch = "download it" if sources.is_remote(source) else "name another file"
        raise StudyError(
            f"params.yaml: {key}.source is {source}, but {saved.as_posix()} is not there. "
            f"Put it there, run `dvc pull` if it is on a remote, or `nextclose use` to {fetch}."
        )
    found = sources.checksum(target)
    if pinned.sha256 not in (None, found):
        raise StudyError(
            f"{source} is not the data that {key}.sha256 pins in params.yaml.\n"
            f"  pinned: {pinned.sha256}\n  found:  {found}\n"
            "Run `nextclose use` to accept it as it is now, or put the pinned version back."
        )
    return {"source": source, "sha256": found}


def find_prices(raw: Path) -> Path:
    found = [*raw.glob("series"), *_visible(raw, "prices/*")]
    if not found:
        raise StudyError(f"{raw} holds no prices. Run `dvc repro fetch`.")
    return found[0]


def find_covariates(raw: Path) -> list[Path]:
    return sorted(_visible(raw, "covariates/*/*"), key=lambda file: int(file.parent.name))


def find_membership(raw: Path) -> Path | None:
    return next(iter(_visible(raw, "membership/*")), None)


def find_pieces(raw: Path, covariate: int | None = None) -> list[PieceFile]:
    """The pieces appended to the prices, or to the `covariate` file at that position."""
    index = raw / "appended" / ("prices" if covariate is None else str(covariate)) / "index.json"
    entries = read_json(index) if index.exists() else []
    return [PieceFile(index.parent / entry["file"], entry["clean"]) for entry in entries]


def _visible(raw: Path, pattern: str) -> list[Path]:
    return [path for path in raw.glob(pattern) if path.name not in (".DS_Store", "Thumbs.db")]
