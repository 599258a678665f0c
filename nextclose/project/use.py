"""`nextclose use`: switch or refresh a study's data, and say what changed."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml.comments import CommentedMap

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.core.moments import has_times, write_moment
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.datasets.cleaning.answers import ANSWERS_FILE, AnswerFile
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.downloads import public_url
from nextclose.datasets.fetch.sources import SAMPLE
from nextclose.datasets.settings import CleanSettings, DataSettings
from nextclose.datasets.splits import SplitSettings, boundaries
from nextclose.datasets.versions import incoming
from nextclose.datasets.versions.changes import Changes, read_for_comparison
from nextclose.datasets.versions.incoming import Incoming
from nextclose.datasets.versions.store import find_version, installing
from nextclose.project import params_file, presets, scaffold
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
DRAFT = ".nextclose/params.yaml"


def use(root: Path, request: Request) -> None:
    text = (root / "params.yaml").read_text(encoding="utf-8-sig")
    split = parse(SplitSettings, parse_params(text)["split"], "split")
    params = params_file.load(text)
    data, _ = params_file.data_settings(params)
    previous, answers = find_version(root, data), AnswerFile.read(root)
    public = [request.data.get("url", ""), *(pin.source for pin in (data, *data.covariates))]

    with tempfile.TemporaryDirectory() as scratch:
        covariates = incoming.gather_covariates(request.covariates, root, Path(scratch), public)
        # With nothing named, `use` refreshes every file. Otherwise the others stay as they are.
        keep = bool(covariates or request.membership)
        membership = incoming.gather_membership(
            request.membership, data.membership, root, Path(scratch), keep or bool(request.source)
        )
        if request.source:
            prices = incoming.gather(request.source, root, Path(scratch), public)
        else:
            prices, own = incoming.refresh(root, data, Path(scratch), keep_copies=keep)
            covariates = list({file.source: file for file in own + covariates}.values())
        incoming.require_checksum(prices, request.sha256)
        lines = []
        if prices.pin != {"source": data.source, "sha256": data.sha256}:
            lines = _update_for_new_data(root, params, answers, previous, prices, request, split)
        elif not keep:
            lines = ["No price has changed."]
        pins = {covariate.source: covariate.model_dump() for covariate in data.covariates}
        covariates = [file for file in covariates if file.pin != pins.get(file.source)]
        pins |= {covariate.source: covariate.pin for covariate in covariates}
        pinned = {**prices.pin, "covariates": list(pins.values())}
        params_file.update(params["data"], pinned | request.data)
        params_file.update(params["clean"], request.clean)
        preview = preview_data(params, prices, covariates, answers, membership)
        new_kind = params["data"].get("kind", data.kind) != data.kind
        if "calendar" in request.data and data.calendar is None:
            lines += presets.add_holidays(params)
        lines += presets.adapt_to_data(params, new_kind, bool(pins) and not data.covariates)
        with installing(root, [prices, *covariates, *membership]):
            scaffold.track_inputs(root)
            # Writing a draft and renaming it means that a full disk cannot leave half a file.
            write_text(root / DRAFT, params_file.dump(params))
            (root / DRAFT).replace(root / "params.yaml")
        if answers.changed:
            answers.save(root)

    if previous and prices.sha256 != data.sha256 and previous.is_relative_to(root / "data"):
        kept = find_version(root, data)
        lines += [f"The previous data is kept in {kept.relative_to(root)}."] if kept else []
    print(f"Using {prices.source}, pinned at SHA-256 {prices.sha256}.")
    preview.lines += lines
    preview.show(["dvc repro"])


def _update_for_new_data(
    root: Path,
    params: CommentedMap,
    answers: AnswerFile,
    previous: Path | None,
    prices: Incoming,
    request: Request,
    split: SplitSettings,
) -> list[str]:
    """Keep in `params` what still holds for the new data, clear the rest, and say what changed."""
    data, clean = params_file.data_settings(params)
    defaults, before = CleanSettings().model_dump(), clean.model_dump()
    old = read_for_comparison(previous, clean, data.kind) if previous else None
    # Clear as few of the old settings as it takes to read the new file.
    for cleared in ((), LAYOUT, HISTORY, LAYOUT + HISTORY):
        values = before | {key: defaults[key] for key in cleared} | request.clean
        new = read_for_comparison(prices.path, CleanSettings.model_construct(**values), data.kind)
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
        return [*lines, "The previous data could not be compared with this."]
    if not same:
        lines.append("This is another series, so every model will be trained anew.")
        if isinstance(split.train_end, str):
            lines.append(
                f"Check that split.train_end ({split.train_end}) and split.validation_end suit it."
            )
        return lines
    _refuse_recent_rows_alone(old, new, split, prices, request)
    return lines + changes.describe() + _freeze_split(params, split, old["date"], changes)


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
            "period. `use` replaces the data rather than adding to it: export the whole history, "
            "or start a new study with `nextclose init`."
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


def _freeze_split(
    params: CommentedMap, split: SplitSettings, old_dates: pd.Series, changes: Changes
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
    if changes.first_changed <= (validation_end or train_end):
        lines.append("Rows before the test split have changed, so the models will retrain.")
    return lines
