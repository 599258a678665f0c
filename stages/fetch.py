"""Snapshot the exact bytes of the data, verify them, and record where they came from."""

import shutil
from pathlib import Path
from typing import Any

from stages.runtime import param, run

from nextclose.core.errors import StudyError
from nextclose.core.files import write_json
from nextclose.datasets.fetch import snapshot, sources
from nextclose.datasets.fetch.downloads import download_url, public_url
from nextclose.datasets.formats.dating import date_range
from nextclose.datasets.formats.unpacking import check_size
from nextclose.datasets.settings import PROVENANCE, DataSettings, DateOrder, Source

RAW = Path("data/raw")


def main() -> None:
    data = param("data", DataSettings)
    shutil.rmtree(RAW, ignore_errors=True)
    saved = sources.locate(data.source, Path())
    prices = snapshot.prices_place(RAW, saved)
    record: dict[str, Any] = take(data, "data", saved, prices)
    record |= {key: getattr(data, key) for key in ("kind", "basis", *PROVENANCE)}
    files = sources.files_of(prices)
    # A file that cannot be read has no range; the clean stage says why.
    record["first"], record["last"] = date_range(
        files,
        param("clean.date_column", str | None),  # type: ignore[arg-type]
        param("clean.date_order", DateOrder | None),  # type: ignore[arg-type]
        param("clean.sheet", str | None),  # type: ignore[arg-type]
    )
    record["files"] = [
        {"name": file.name, "bytes": file.stat().st_size, "sha256": sources.checksum(file)}
        for file in files
    ]
    record["covariates"] = []
    for position, covariate in enumerate(data.covariates):
        key = f"data.covariates.{position}"
        saved = sources.locate(covariate.source, Path(), sources.COVARIATES)
        if saved.is_dir():
            raise StudyError(f"params.yaml: {key}.source is a folder. List each of its files.")
        place = snapshot.covariate_place(RAW, position, saved)
        record["covariates"].append(take(covariate, key, saved, place))
    write_json("metrics/provenance.json", record)
    state = "verified" if data.sha256 else "not pinned; `nextclose use` pins it"
    print(f"{record['source']}: SHA-256 {record['sha256']} ({state})")


def take(pinned: Source, key: str, saved: Path, place: Path) -> dict[str, Any]:
    """Put the bytes of a source in `place`, and check them against the pinned checksum."""
    source = public_url(pinned.source) if sources.is_url(pinned.source) else pinned.source
    if saved.exists():
        check_size(source, size=sum(file.stat().st_size for file in sources.files_of(saved)))
        sources.copy(saved, place)
    elif sources.is_url(source) and pinned.sha256:
        download_url(pinned.source, place)
    else:
        fetch = "download it" if sources.is_remote(source) else "name another file"
        raise StudyError(
            f"params.yaml: {key}.source is {source}, but {saved.as_posix()} is not there. "
            f"Put it there, run `dvc pull` if it is on a remote, or `nextclose use` to {fetch}."
        )
    found = sources.checksum(place)
    if pinned.sha256 not in (None, found):
        raise StudyError(
            f"{source} is not the data that {key}.sha256 pins in params.yaml.\n"
            f"  pinned: {pinned.sha256}\n  found:  {found}\n"
            "Run `nextclose use` to accept it as it is now, or put the pinned version back."
        )
    return {"source": source, "sha256": found}


if __name__ == "__main__":
    run(main)
