"""Snapshot the exact bytes of the data, verify them, and record where they came from."""

from pathlib import Path

from stages.runtime import param, run

from nextclose.core.files import write_json
from nextclose.core.settings import parse
from nextclose.datasets.fetch.snapshot import find_pieces, find_prices, take_snapshot
from nextclose.datasets.fetch.sources import files_of
from nextclose.datasets.formats.date_column import date_range
from nextclose.datasets.settings import CleanSettings, DataSettings

RAW = Path("data/raw")
DATE_KEYS = ("date_column", "date_order", "date_origin", "time_zone", "sheet")


def main() -> None:
    data = param("data", DataSettings)
    record = take_snapshot(data, Path(), RAW)
    # A file that cannot be read has no range; the clean stage says why.
    dates = parse(CleanSettings, {key: param(f"clean.{key}", object) for key in DATE_KEYS}, "clean")
    record["first"], record["last"] = date_range(files_of(find_prices(RAW)), dates)
    for piece in find_pieces(RAW)[-1:]:
        _, last = date_range(files_of(piece.path), piece.settings(dates))
        record["last"] = max(filter(None, [record["last"], last]), default=None)
    write_json("metrics/provenance.json", record)
    state = "verified" if data.sha256 else "not pinned; `nextclose use` pins it"
    print(f"{record['source']}: SHA-256 {record['sha256']} ({state})")


if __name__ == "__main__":
    run(main)
