"""`nextclose use`: switch or refresh a study's data, and say what changed."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml.comments import CommentedMap

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.core.moments import has_times, write_moment
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.core.words import counted
from nextclose.datasets.cleaning.answers import ANSWERS_FILE, AnswerFile
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.downloads import public_url
from nextclose.datasets.fetch.sources import SAMPLE
from nextclose.datasets.settings import Appendable, CleanSettings, DataSettings, PieceFile
from nextclose.datasets.splits import SplitSettings, boundaries
from nextclose.datasets.versions import incoming
from nextclose.datasets.versions.changes import Changes, read_for_comparison
from nextclose.datasets.versions.incoming import Incoming
from nextclose.datasets.versions.store import find_held, find_version, installing
from nextclose.project import params_file, presets, scaffold
from nextclose.project.issuing import issued_forecasts
from nextclose.project.preview import NO_PROVENANCE, preview_data
from nextclose.project.request import Request

# The `clean` params that describe a file's layout, and those that describe one series' history.
LAYOUT = (
    "date_column",
    "price_column",
    "series_column",
    "date_order",
    "date_origin",
    "time_zone",
    "stamped",
    "decimal",
    "sheet",
)
# The size of the bars is the study's own choice, and stays whatever its data.
BARS = ("resample", "unfinished")
HISTORY = tuple(key for key in CleanSettings.model_fields if key not in (*LAYOUT, *BARS))
FEWEST_COMMON = 5
DRAFT = ".nextclose/params.yaml"


def use(root: Path, request: Request) -> None:
    text = (root / "params.yaml").read_text(encoding="utf-8-sig")
    split = parse(SplitSettings, parse_params(text)["split"], "split")
    params = params_file.load(text)
    data, clean = params_file.data_settings(params)
    previous, answers = find_version(root, data), AnswerFile.read(root)
    held = find_held(root, data)
    public = [request.data.get("url", ""), *(pin.source for pin in (data, *data.covariates))]

    with tempfile.TemporaryDirectory() as scratch:
        covariates = incoming.gather_covariates(request.covariates, root, Path(scratch), public)
        # With nothing named, `use` refreshes every file. Otherwise the others stay as they are.
        keep = bool(covariates or request.membership)
        membership = incoming.gather_membership(
            request.membership, data.membership, root, Path(scratch), keep or bool(request.source)
        )
        named = {file.source for file in covariates}
        if request.source:
            prices = incoming.gather(request.source, root, Path(scratch), public)
        else:
            prices, own = incoming.refresh(root, data, Path(scratch), keep_copies=keep)
            covariates = list({file.source: file for file in own + covariates}.values())
        incoming.require_checksum(prices, request.sha256)
        prices, appended = _with_pieces(root, prices, data, named=bool(request.source))
        lines: list[str] = []
        issued: list[Incoming] = []
        if prices.pin | {"appended": appended} != _pin(data) | {"appended": _pieces(data)}:
            lines, grew = _update_for_new_data(root, params, answers, held, prices, request, split)
            if held and grew:
                issued, said = issued_forecasts(root, held, clean, data.kind, Path(scratch))
                lines += said
            if data.appended and not appended:
                lines.append(f"This replaces {counted(len(data.appended), 'appended piece')} too.")
        elif not keep:
            lines = ["No price has changed."]
        covariates, pins = _pin_covariates(root, covariates, data, named)
        pinned = {**prices.pin, "appended": appended, "covariates": pins}
        params_file.update(params["data"], pinned | request.data)
        params_file.update(params["clean"], request.clean)
        preview = preview_data(params, prices, covariates, answers, membership)
        new_kind = params["data"].get("kind", data.kind) != data.kind
        if "calendar" in request.data and data.calendar is None:
            lines += presets.add_holidays(params)
        lines += presets.adapt_to_data(params, new_kind, bool(pins) and not data.covariates)
        save(root, params, answers, [prices, *covariates, *membership, *issued])

    if previous and prices.sha256 != data.sha256 and previous.is_relative_to(root / "data"):
        kept = find_version(root, data)
        lines += [f"The previous data is kept in {kept.relative_to(root)}."] if kept else []
    print(f"Using {prices.source}, pinned at SHA-256 {prices.sha256}.")
    preview.lines += lines
    preview.show(["dvc repro"])


def save(root: Path, params: CommentedMap, answers: AnswerFile, files: list[Incoming]) -> None:
    """Install the `files` and write params.yaml, or fail with neither changed."""
    with installing(root, files):
        scaffold.track_inputs(root)
        # Writing a draft and renaming it means that a full disk cannot leave half a file.
        write_text(root / DRAFT, params_file.dump(params))
        (root / DRAFT).replace(root / "params.yaml")
    if answers.changed:
        answers.save(root)


def _pin(pinned: Appendable) -> dict[str, Any]:
    return {"source": pinned.source, "sha256": pinned.sha256}


def _pieces(pinned: Appendable) -> list[dict[str, Any]]:
    return [piece.model_dump(exclude_defaults=True) for piece in pinned.appended]


def _with_pieces(
    root: Path, new: Incoming, pinned: Appendable, named: bool
) -> tuple[Incoming, list[dict[str, Any]]]:
    """`new` with the pieces that still continue it, and their entries for params.yaml.

    A file that the user has `named`, or that its origin has changed, is a whole history and
    replaces them. Otherwise they stay, and any that was edited in data/input is pinned anew.
    """
    if named or (new.origin and new.sha256 != pinned.sha256):
        return new, []
    pieces, entries = [], _pieces(pinned)
    for piece, entry in zip(pinned.appended, entries, strict=True):
        path = sources.locate(piece.source, root)
        if not path.exists():
            raise StudyError(
                f"The appended {piece.source} is missing. Run `dvc pull`, or replace the data "
                "with a whole history: nextclose use FILE."
            )
        entry["sha256"] = sources.checksum(path)
        pieces.append(PieceFile(path, piece.clean))
    return replace(new, pieces=tuple(pieces)), entries


def _pin_covariates(
    root: Path, files: list[Incoming], data: DataSettings, named: set[str]
) -> tuple[list[Incoming], list[dict[str, Any]]]:
    """Those of the `files` that are new or have changed, and all the entries of data.covariates."""
    pinned = {covariate.source: covariate for covariate in data.covariates}
    pins = {source: own.model_dump(exclude_defaults=True) for source, own in pinned.items()}
    changed = []
    for file in files:
        pin: dict[str, Any] = file.pin
        if file.source in pinned:
            file, appended = _with_pieces(root, file, pinned[file.source], file.source in named)
            pin |= {"appended": appended} if appended else {}
        if pin != pins.get(file.source):
            changed.append(file)
            pins[file.source] = pin
    return changed, list(pins.values())


def _update_for_new_data(
    root: Path,
    params: CommentedMap,
    answers: AnswerFile,
    held: Incoming | None,
    prices: Incoming,
    request: Request,
    split: SplitSettings,
) -> tuple[list[str], bool]:
    """Keep in `params` what still holds for the new data, and clear the rest.

    Returns what to say of the changes, and whether the same series now has later rows.
    """
    data, clean = params_file.data_settings(params)
    defaults, before = CleanSettings().model_dump(), clean.model_dump()
    old = read_for_comparison(held.path, clean, data.kind, held.pieces) if held else None
    # Clear as few of the old settings as it takes to read the new file.
    for cleared in ((), LAYOUT, HISTORY, LAYOUT + HISTORY):
        values = before | {key: defaults[key] for key in cleared} | request.clean
        settings = CleanSettings.model_construct(**values)
        new = read_for_comparison(prices.path, settings, data.kind, prices.pieces)
        if new is not None:
            break
    else:
        cleared = ()
    changes = None if old is None or new is None else Changes.between(old, new)
    same = changes.same_series if changes else prices.source == data.source
    # A user who put the file in data/input has written the settings for that file, so they stay.
    by_hand = prices.origin is None and prices.source == data.source
    if not same and not by_hand:
        cleared += HISTORY
    reset = [key for key in dict.fromkeys(cleared) if before[key] != defaults[key]]
    params_file.update(params["clean"], {key: defaults[key] for key in reset})
    params_file.update(params["data"], _new_provenance(root, data, prices, same, by_hand))

    lines = [f"Cleared clean.{key}, which was about the previous data." for key in reset]
    if not same and not by_hand and answers.rows:
        answers.clear()
        lines.append(f"Cleared {ANSWERS_FILE}, which was about the previous data.")
    if changes is None or old is None or new is None:
        return [*lines, "The previous data could not be compared with this."], False
    # With hardly a date in common, a short file cannot show that it is another series.
    if same or (len(changes.rows.dropna()) < FEWEST_COMMON and len(new) < len(old) / 4):
        _refuse_recent_rows_alone(old, new, split, prices, request)
    if not same:
        lines.append("This is another series, so every model will be trained anew.")
        if isinstance(split.train_end, str):
            lines.append(
                f"Check that split.train_end ({split.train_end}) and split.validation_end suit it."
            )
        return lines, False
    lines += changes.describe() + freeze_split(params, split, old["date"], changes)
    return lines, changes.extended


def _refuse_recent_rows_alone(
    old: pd.DataFrame, new: pd.DataFrame, split: SplitSettings, prices: Incoming, request: Request
) -> None:
    """A file of the latest weeks may be meant as an update, but would replace the history."""
    first = new["date"].min()
    with suppress(StudyError):  # the old data may have been too short to split
        if "start" in request.clean or first <= boundaries(old["date"], split)[0]:
            return
    if first > old["date"].min():
        raise StudyError(
            f"{prices.path.name} starts on {write_moment(first)}, after this study's training "
            "period. `use` replaces the data rather than adding to it: run `nextclose use "
            "--append` on it, export the whole history, or start a new study with `nextclose init`."
        )


def _new_provenance(
    root: Path, data: DataSettings, prices: Incoming, same: bool, by_hand: bool
) -> dict[str, Any]:
    """The provenance fields to change: those that described the old data only, and new ones."""
    origin = incoming.read_origins(root).get(data.source, {}).get("origin", data.source)
    same_vendor = _vendor(origin) == _vendor(prices.origin or prices.source)
    stale = list(NO_PROVENANCE)
    if by_hand:
        sample = incoming.SAMPLE_PROVENANCE if data.sha256 == incoming.SAMPLE_SHA256 else {}
        stale = [key for key, value in sample.items() if getattr(data, key) == value]
    elif same:
        stale = ["retrieved"] if same_vendor else ["retrieved", "url", "licence", "basis"]
    known = {key: value for key, value in prices.provenance.items() if value}
    if same and same_vendor and data.url:
        known.pop("url", None)  # The user may have given a better one.
    if same and data.ticker:
        known.pop("ticker", None)  # A new name for the series would retrain every model.
    return {key: NO_PROVENANCE[key] for key in stale} | known


def _vendor(origin: str) -> str | None:
    """The service that data comes from. A file on this machine does not tell."""
    if sources.is_url(origin):
        return public_url(origin)
    return origin if sources.is_remote(origin) or origin == SAMPLE else None


def freeze_split(
    params: CommentedMap,
    split: SplitSettings,
    old_dates: pd.Series,
    changes: Changes,
    say_retrain: bool = True,
) -> list[str]:
    """Freeze shares as dates when a series grows, so that new rows only lengthen the test split."""
    try:
        train_end, validation_end = boundaries(old_dates, split)
    except StudyError:
        return []  # The old data was too short to split, so there is no result to protect.
    ends = {"train_end": train_end, "validation_end": validation_end}
    frozen = {
        key: write_moment(end, has_times(old_dates))
        for key, end in ends.items()
        if isinstance(getattr(split, key), float)
    }
    lines = []
    if changes.extended and frozen:
        params_file.update(params["split"], frozen)
        shown = ", ".join(f"{key} {date}" for key, date in frozen.items())
        lines.append(f"Froze the split as dates ({shown}), so new rows join the test split.")
    if say_retrain and changes.first_changed <= (validation_end or train_end):
        lines.append("Rows before the test split have changed, so the models will retrain.")
    return lines
