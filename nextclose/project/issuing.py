"""Save the current forecasts in the track record before `use` brings in later rows."""

import hashlib
from pathlib import Path

import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.moments import write_moment
from nextclose.core.tables import read_csv, write_csv
from nextclose.core.words import counted
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.sources import ISSUED
from nextclose.datasets.settings import CleanSettings, Kind
from nextclose.datasets.versions.changes import read_for_comparison
from nextclose.datasets.versions.incoming import Incoming
from nextclose.datasets.versions.store import VERSIONS
from nextclose.scoring.ledger import journal
from nextclose.scoring.ledger.entries import Ledger, merge, read_ledger
from nextclose.scoring.ledger.fingerprints import moves_by_day, recognise
from nextclose.scoring.track_record.issued import CLOSES, FORECASTS, last_closes, scale_factors

RESULTS = ("metrics/next.csv", "metrics/verdicts.json", "data/clean/prices.csv")
PREFIX = "issued_"


def issued_forecasts(
    root: Path, held: Incoming, clean: CleanSettings, kind: Kind, scratch: Path
) -> tuple[list[Incoming], list[str]]:
    """What to add to the track record before the prices `held` give way to later ones.

    Also returns what to tell the user.
    """
    # Checking out an older commit takes later forecasts out of data/input, but not from here.
    kept = {path.name: path for path in sorted((root / VERSIONS).glob(f"*/{PREFIX}*"))}
    files = [
        _incoming(root, path) for name, path in kept.items() if not (root / ISSUED / name).exists()
    ]
    if not (root / "dvc.lock").exists():
        return files, []
    # Rows that clean.end hides have arrived all the same.
    known = read_for_comparison(
        held.path, clean.model_copy(update={"end": None}), kind, held.pieces
    )
    try:
        forecasts, closes = _standing(root, known)
    except _NoneStood as reason:
        return files, [f"No forecast enters the track record: {reason}."]

    origin = forecasts["origin_date"].iloc[0]
    write_csv(scratch / CLOSES, closes)
    digest = sources.checksum(scratch / CLOSES)[:8]
    folder = scratch / f"{PREFIX}{origin:%Y%m%dT%H%M%S}_{forecasts['question'].iloc[0]}_{digest}"
    if folder.name in kept or (root / ISSUED / folder.name).exists():
        return files, [f"The track record keeps the first forecasts from {write_moment(origin)}."]
    write_csv(folder / CLOSES, closes)
    write_csv(folder / FORECASTS, forecasts)
    count = counted(len(forecasts), "forecast")
    said = f"Kept the {count} from {write_moment(origin)} in the track record."
    return [*files, _incoming(root, folder)], [said]


class _NoneStood(Exception):
    """Why the results in the workspace are no forecast of the rows that are arriving."""


def _standing(root: Path, known: pd.DataFrame | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The forecasts from the latest date that the study has ever held, and the closes behind them.

    They are described by the results alone, since params.yaml may have changed since the run.
    """
    lock = (root / "dvc.lock").read_text(encoding="utf-8")
    for name in RESULTS:
        if not (root / name).is_file():
            raise _NoneStood(f"{name} is missing, as `dvc repro` has not run to its end here")
    for name in RESULTS[:2]:
        if hashlib.md5((root / name).read_bytes(), usedforsecurity=False).hexdigest() not in lock:
            raise _NoneStood(f"{name} is not the result that dvc.lock records")
    forecasts, seen = read_csv(root / RESULTS[0]), read_csv(root / RESULTS[2])
    origin = forecasts["origin_date"].max()
    if known is None or origin != known["date"].max() or origin != seen["date"].max():
        raise _NoneStood(
            f"the last run forecast from {write_moment(origin)}, not from the last row"
        )
    forecasts = forecasts[forecasts["origin_date"] == origin]
    closes = last_closes(seen[seen["series"].isin(forecasts["series"])])
    same = scale_factors(closes.assign(batch=0), known)["series"]
    if same.empty:
        raise _NoneStood("the last run was on other data")
    ledger = _ledger(root)
    if (latest := _last_scored(ledger, seen)) > origin.date().isoformat():
        raise _NoneStood(f"the study has already been run on rows up to {latest}")

    forecasts = forecasts[forecasts["series"].isin(same)]
    current = (
        read_ledger(root / journal.LEDGER).current if (root / journal.LEDGER).exists() else None
    )
    keys = current.models if current else {}
    return forecasts.drop(columns="verdict").assign(
        benchmark=forecasts["verdict"] == "benchmark",
        # The letter keeps a key of digits alone from being read as a number.
        configuration=forecasts["model"].map({name: f"c{key}" for name, key in keys.items()}),
        question=read_json(root / RESULTS[1]).get("question", "close"),
    ), closes


def _ledger(root: Path) -> Ledger:
    paths = (root / journal.LEDGER, root / journal.JOURNAL)
    return merge(read_ledger(path) for path in paths if path.exists())


def _last_scored(ledger: Ledger, prices: pd.DataFrame) -> str:
    """The last date on which any model was ever scored on these series."""
    end = prices["date"].max().date().isoformat()
    later = [scoring for scoring in ledger.scored if scoring.last > end]
    if not later:
        return end
    moves = {
        str(name): moves_by_day(rows["date"].to_numpy(), rows["close"].to_numpy())
        for name, rows in prices.groupby("series")
    }
    ours = {key for keys in recognise(moves, ledger.series).values() for key in keys}
    return max((own.last for own in later if ours & set(own.series.split())), default=end)


def _incoming(root: Path, folder: Path) -> Incoming:
    source = ISSUED / folder.name
    return Incoming(source.as_posix(), sources.checksum(folder), folder, root / source)
