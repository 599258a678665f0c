"""`nextclose use`: switch or refresh a study's data, and say what changed."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from ruamel.yaml.comments import CommentedMap

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.datasets.cleaning.findings import iso
from nextclose.datasets.cleaning.prices import Cleaned, read_prices
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.sources import COVARIATES, INPUT, SAMPLE
from nextclose.datasets.settings import CleanSettings, DataSettings, Source
from nextclose.datasets.splits import SplitSettings, boundaries
from nextclose.project import intake, params_file, scaffold
from nextclose.project.adoption import NO_PROVENANCE, fit_models_to_data, settings_of, try_out
from nextclose.project.changes import Changes
from nextclose.project.intake import Arrival
from nextclose.project.request import Request

# The `clean` params that describe a file's layout, and those that describe one series' history.
LAYOUT = ("date_column", "price_column", "series_column", "date_order", "decimal", "sheet")
HISTORY = tuple(key for key in CleanSettings.model_fields if key not in LAYOUT)


def use(root: Path, request: Request) -> None:
    text = (root / "params.yaml").read_text(encoding="utf-8-sig")
    split = parse(SplitSettings, parse_params(text)["split"], "split")
    params = params_file.load(text)
    data, clean = settings_of(params)
    previous = _pinned_version(root, data)

    with tempfile.TemporaryDirectory() as scratch:
        prices, covariates = _gather(root, data, request, Path(scratch))
        intake.require_checksum(prices, request.sha256)
        lines = []
        if prices.pin != {"source": data.source, "sha256": data.sha256}:
            old = _glance(previous, data, clean) if previous else None
            lines = _carry_over(params, data, old, prices, request, split)
        elif not request.covariates:
            lines = ["No price has changed."]
        pins = {covariate.source: covariate.model_dump() for covariate in data.covariates}
        covariates = [arrival for arrival in covariates if arrival.pin != pins.get(arrival.source)]
        pins |= {covariate.source: covariate.pin for covariate in covariates}
        pinned = {**prices.pin, "covariates": list(pins.values())}
        params_file.update(params["data"], pinned | request.data)
        params_file.update(params["clean"], request.clean)
        outcome = try_out(params, prices, covariates)
        new_kind = params["data"].get("kind", data.kind) != data.kind
        lines += fit_models_to_data(params, new_kind, bool(pins) and not data.covariates)
        _install(root, [prices, *covariates], text, params_file.dump(params))

    if previous and prices.sha256 != data.sha256 and previous.is_relative_to(root / "data"):
        kept = _pinned_version(root, data)
        lines += [f"The previous data is kept in {kept.relative_to(root)}."] if kept else []
    print(f"Using {prices.source}, pinned at SHA-256 {prices.sha256}.")
    outcome.lines += lines
    outcome.show(["dvc repro"])


def _pinned_version(root: Path, data: DataSettings) -> Path | None:
    """The data that params.yaml pins, if it is still to be found."""
    if data.sha256 is None:
        return None
    places = list(intake.version_folder(root, data.sha256).glob("*"))
    for source in (data.source, SAMPLE):
        with suppress(StudyError):
            places.append(sources.locate(source, root))
    return next((path for path in places if _checksum(path) == data.sha256), None)


def _checksum(path: Path) -> str | None:
    present = sources.tables_in(path) if path.is_dir() else path.exists()
    return sources.checksum(path) if present else None


def _gather(
    root: Path, data: DataSettings, request: Request, scratch: Path
) -> tuple[Arrival, list[Arrival]]:
    """The prices and covariates to use: those asked for, or else the study's own, refreshed."""
    added = intake.gather_covariates(request.covariates, root, scratch)
    if request.source:
        return intake.gather(request.source, root, scratch), added
    pinned = [(data, INPUT), *((covariate, COVARIATES) for covariate in data.covariates)]
    saved = [_saved(root, source, folder) for source, folder in pinned]
    # A refresh would overwrite an edit, so a study with edited files only has them accepted.
    edited = any(
        s and s.sha256 != source.sha256 for s, (source, _) in zip(saved, pinned, strict=True)
    )
    refresh = not (edited or added)
    prices, *covariates = (
        copy if copy and not refresh else _refreshed(root, source, folder, copy, scratch)
        for copy, (source, folder) in zip(saved, pinned, strict=True)
    )
    return prices, list({arrival.source: arrival for arrival in covariates + added}.values())


def _saved(root: Path, pinned: Source, folder: PurePosixPath) -> Arrival | None:
    """The study's own copy, as it is now."""
    path = sources.locate(pinned.source, root, folder)
    sha256 = _checksum(path)
    return Arrival(pinned.source, sha256, path, path) if sha256 else None


def _refreshed(
    root: Path, pinned: Source, folder: PurePosixPath, saved: Arrival | None, scratch: Path
) -> Arrival:
    known = intake.read_origins(root).get(pinned.source, {})
    origin = known.get("origin", pinned.source)
    if saved and known and not sources.is_remote(origin):
        now = _checksum(Path(origin))
        if now is None:
            print(f"{origin} is no longer there, so {pinned.source} stays as it is.")
        if now in (None, known["sha256"]):
            return saved
    elif saved and not sources.is_remote(origin):
        return saved
    return intake.gather(origin, root, scratch, folder)


def _glance(path: Path, data: DataSettings, clean: CleanSettings) -> Cleaned | None:
    """The prices in `path` with no questions asked: good enough to compare two versions."""
    lenient = {"duplicates": "last", "negative": "drop", "unreadable": "drop", "splits": {}}
    if clean.duplicates != "stop":
        del lenient["duplicates"]
    with suppress(StudyError):
        return read_prices(path, clean.model_copy(update=lenient), kind=data.kind, basis="adjusted")
    return None


def _carry_over(
    params: CommentedMap,
    data: DataSettings,
    old: Cleaned | None,
    prices: Arrival,
    request: Request,
    split: SplitSettings,
) -> list[str]:
    """Keep in `params` what still holds for the new data, clear the rest, and say what changed."""
    defaults, before = CleanSettings().model_dump(), settings_of(params)[1].model_dump()
    for cleared in ((), LAYOUT, HISTORY, LAYOUT + HISTORY):
        values = before | {key: defaults[key] for key in cleared} | request.clean
        if new := _glance(prices.path, data, CleanSettings.model_construct(**values)):
            break
    else:
        cleared = ()
    changes = Changes.between(old.prices, new.prices) if old and new else None
    same = changes.same_series if changes else prices.source == data.source
    # Settings that the user wrote for a file they put in place themselves are theirs to keep.
    by_hand = prices.origin is None and prices.source == data.source
    if not same and not by_hand:
        cleared += HISTORY
    reset = [key for key in dict.fromkeys(cleared) if before[key] != defaults[key]]
    params_file.update(params["clean"], {key: defaults[key] for key in reset})
    params_file.update(params["data"], _provenance(data, prices, same, by_hand))

    lines = [f"Cleared clean.{key}, which was about the previous data." for key in reset]
    if not (changes and old):
        return [*lines, "The previous data could not be compared with this."]
    if not same:
        lines.append("This is another series, so every model will be trained anew.")
        if isinstance(split.train_end, str):
            lines.append(
                f"Check that split.train_end ({split.train_end}) and split.validation_end suit it."
            )
        return lines
    assert new is not None
    _refuse_recent_rows_alone(old, new, split, prices, request)
    return lines + changes.describe() + _hold_split(params, split, old.prices["date"], changes)


def _refuse_recent_rows_alone(
    old: Cleaned, new: Cleaned, split: SplitSettings, prices: Arrival, request: Request
) -> None:
    """A file of the latest weeks may be meant as an update, but would replace the history."""
    first = new.prices["date"].min()
    with suppress(StudyError):  # the old data may have been too short to split
        if "start" in request.clean or first <= boundaries(old.prices["date"], split)[0]:
            return
    if first > old.prices["date"].min():
        raise StudyError(
            f"{prices.path.name} starts on {first:%Y-%m-%d}, after this study's training period. "
            "`use` replaces the data rather than adding to it: export the whole history, or start "
            "a new study with `nextclose init`."
        )


def _provenance(data: DataSettings, prices: Arrival, same: bool, by_hand: bool) -> dict[str, Any]:
    """The provenance fields to change. The sample's never pass to other data."""
    stale = list(NO_PROVENANCE)
    if by_hand:
        from_sample = data.sha256 == intake.SAMPLE_SHA256
        stale = [
            k for k, v in intake.SAMPLE_PROVENANCE.items() if from_sample and getattr(data, k) == v
        ]
    elif same:
        vendors = {
            s if sources.is_remote(s) or s == SAMPLE else None for s in (data.source, prices.source)
        }
        stale = ["retrieved"] if len(vendors) == 1 else ["retrieved", "url", "licence", "basis"]
    # The series keeps its name, since a new one would retrain every model.
    known = {
        k: v
        for k, v in prices.provenance.items()
        if v and not (same and k == "ticker" and data.ticker)
    }
    return {key: NO_PROVENANCE[key] for key in stale} | known


def _hold_split(
    params: CommentedMap, split: SplitSettings, old_dates: pd.Series, changes: Changes
) -> list[str]:
    """Freeze shares as dates when a series grows, so that new rows only lengthen the test split."""
    try:
        train_end, validation_end = boundaries(old_dates, split)
    except StudyError:
        return []  # The old data was too short to split, so there is no result to protect.
    ends = {"train_end": train_end, "validation_end": validation_end}
    frozen = {
        key: iso([end])[0] for key, end in ends.items() if isinstance(getattr(split, key), float)
    }
    lines = []
    if changes.extended and frozen:
        params_file.update(params["split"], frozen)
        shown = ", ".join(f"{key} {date}" for key, date in frozen.items())
        lines.append(f"Froze the split as dates ({shown}), so new rows join the test split.")
    if changes.first_changed <= (validation_end or train_end):
        lines.append("Rows before the test split have changed, so the models will retrain.")
    return lines


def _install(root: Path, arrivals: list[Arrival], old_params: str, new_params: str) -> None:
    """Put the data and params in place. If anything fails, the old ones are put back."""
    arrivals = [arrival for arrival in arrivals if arrival.source != SAMPLE]
    with ExitStack() as undo:
        for arrival in arrivals:
            place = arrival.place
            kept = intake.keep_version(root, arrival.path, place.name)
            if (present := _checksum(place)) != arrival.sha256:
                undo.callback(
                    intake.replace,
                    place,
                    intake.keep_version(root, place, place.name) if present else None,
                )
                intake.replace(place, kept)
        _write_params(root, new_params)
        undo.callback(_write_params, root, old_params)
        scaffold.track_inputs(root)
        intake.remember_origins(root, arrivals)
        undo.pop_all()


def _write_params(root: Path, text: str) -> None:
    # Written aside and then renamed, so that a full disk cannot leave half a file.
    draft = root / ".nextclose" / "params.yaml"
    write_text(draft, text)
    draft.replace(root / "params.yaml")
