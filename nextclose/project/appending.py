"""`nextclose use --append`: continue a study's data with exports of its latest rows."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from nextclose.core.errors import StudyError
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.core.words import counted, listed
from nextclose.datasets.cleaning.answers import AnswerFile
from nextclose.datasets.cleaning.covariates import read_covariate
from nextclose.datasets.cleaning.pieces import Joined
from nextclose.datasets.cleaning.prices import Cleaned, read_prices
from nextclose.datasets.fetch import sources
from nextclose.datasets.fetch.sources import APPENDED, COVARIATES, INPUT
from nextclose.datasets.settings import (
    PROVENANCE,
    Appendable,
    CleanSettings,
    DateOrder,
    OpenQuestion,
    Piece,
    PieceFile,
)
from nextclose.datasets.splits import SplitSettings
from nextclose.datasets.versions import incoming
from nextclose.datasets.versions.changes import Changes
from nextclose.datasets.versions.incoming import Incoming
from nextclose.datasets.versions.store import find_held
from nextclose.project import params_file
from nextclose.project.issuing import issued_forecasts
from nextclose.project.preview import preview_data
from nextclose.project.request import Request
from nextclose.project.use import LAYOUT, freeze_split, save


def append(root: Path, request: Request) -> None:
    text = (root / "params.yaml").read_text(encoding="utf-8-sig")
    split = parse(SplitSettings, parse_params(text)["split"], "split")
    params, answers = params_file.load(text), AnswerFile.read(root)
    _refuse_other_changes(request)
    layout = request.clean  # These options describe the new files alone.
    params_file.update(params["data"], request.data)
    data, clean = params_file.data_settings(params)
    clean = answers.added_to(clean)
    prices = _Growing.find(root, data, params["data"])
    blocks = zip(data.covariates, params["data"]["covariates"], strict=True)
    covariates = [_Growing.find(root, pinned, block) for pinned, block in blocks]

    def joined_prices(pieces: tuple[PieceFile, ...]) -> Cleaned:
        options: dict[str, Any] = {"kind": data.kind, "ticker": data.ticker, "ask": False}
        return read_prices(prices.file.path, clean, pieces=pieces, **options)

    held, before = prices.file, joined_prices(prices.file.pieces)
    lines, changes = [], None
    with tempfile.TemporaryDirectory() as scratch:
        for new, target in _arrivals(root, request, prices, covariates, Path(scratch)):
            if target is None:
                target = _continued_covariate(new, covariates, clean, before, layout)
            if target is prices:
                incoming.require_checksum(new, request.sha256)
                piece, after = _read(
                    new, layout, before.record["files"][0], prices.file.pieces, joined_prices
                )
                facts = Joined(**after.record["appended"][-1])
                changes = Changes.between(before.prices, after.prices)
            else:
                piece, facts = _read_covariate(new, target, clean, before, layout)
            lines += _describe(facts, target.file.path.name)
            if not facts.changes_nothing:
                target.add(root, new, piece)
        pieces = [piece for file in (prices, *covariates) for piece in file.added]
        if not pieces:
            print(*lines, sep="\n")
            return
        issued: list[Incoming] = []
        if changes and prices.added:
            lines += freeze_split(params, split, before.prices["date"], changes, say_retrain=False)
            if changes.extended:
                issued, said = issued_forecasts(root, held, clean, data.kind, Path(scratch))
                lines += said
        preview = preview_data(params, prices.file, [], answers)
        save(root, params, answers, pieces + issued)
    preview.lines = [preview.lines[0], *lines] if preview.lines else lines
    preview.show(["dvc repro"])


def _refuse_other_changes(request: Request) -> None:
    others = [key for key in request.clean if key not in LAYOUT]
    others += [key for key in request.data if key not in PROVENANCE]
    for key in others + (["membership"] if request.membership else []):
        raise StudyError(
            f"--{key.replace('_', '-')} is about the whole study, so it cannot go with --append. "
            "Give it to a plain `nextclose use`."
        )


@dataclass
class _Growing:
    """A file of the study with its pieces, and its block of params.yaml."""

    pinned: Appendable
    block: Any
    file: Incoming
    added: tuple[Incoming, ...] = ()

    @classmethod
    def find(cls, root: Path, pinned: Appendable, block: Any) -> "_Growing":
        if (file := find_held(root, pinned)) is None:
            raise StudyError(
                f"{pinned.source}, or a piece appended to it, is missing or is not what "
                "params.yaml pins. Run `dvc pull`, or `nextclose use` to accept it as it is."
            )
        return cls(pinned, block, file)

    def add(self, root: Path, new: Incoming, piece: PieceFile) -> None:
        # Each evening's export may have the same name, so each gets a folder of its own.
        source = APPENDED / new.sha256[:12] / new.target.name
        new = replace(new, source=source.as_posix(), target=root / source)
        entry = Piece(source=new.source, sha256=new.sha256, clean=piece.clean)
        self.pinned = self.pinned.model_copy(update={"appended": [*self.pinned.appended, entry]})
        entries = [own.model_dump(exclude_defaults=True) for own in self.pinned.appended]
        params_file.update(self.block, {"appended": entries})
        self.file = replace(self.file, pieces=(*self.file.pieces, piece))
        self.added += (new,)


def _arrivals(
    root: Path, request: Request, prices: _Growing, covariates: list[_Growing], scratch: Path
) -> list[tuple[Incoming, _Growing | None]]:
    """Each new file, and the file that it continues if that is known without reading it."""
    public = [request.data.get("url", ""), *(own.pinned.source for own in (prices, *covariates))]
    if not request.source and not request.covariates:
        found = []
        for own in (prices, *covariates):
            if origin := _origin(root, own.pinned):
                folder = INPUT if own is prices else COVARIATES
                found.append((incoming.gather(origin, root, scratch, public, folder), own))
            elif own is prices:
                raise StudyError(
                    "This copy of the study does not know where its latest prices came from. "
                    "Name the export: nextclose use --append FILE."
                )
        return list(found)
    by_name = {own.file.path.name: own for own in covariates}
    arrivals: list[tuple[Incoming, _Growing | None]] = []
    if request.source:
        arrivals.append((incoming.gather(request.source, root, scratch, public), prices))
    files = incoming.gather_covariates(request.covariates, root, scratch, public)
    return arrivals + [(file, by_name.get(file.target.name)) for file in files]


def _origin(root: Path, pinned: Appendable) -> str | None:
    """Where the latest rows of a file came from."""
    source = (pinned.appended[-1] if pinned.appended else pinned).source
    origin = incoming.read_origins(root).get(source, {}).get("origin")
    return origin or (source if sources.is_remote(source) else None)


def _read(
    new: Incoming,
    given: dict[str, Any],
    how: dict[str, Any],
    earlier: tuple[PieceFile, ...],
    join: Callable[[tuple[PieceFile, ...]], Any],
) -> tuple[PieceFile, Any]:
    """The piece with the fewest layout settings of its own that read it, and what `join` gave.

    A few rows may not prove their date order or decimal mark. They are then taken to be written
    `how` the study's first file was. The overlap must agree in any case.
    """
    order = how["date_format"] if how["date_format"] in get_args(DateOrder) else None
    alike = {"date_order": order, "decimal": how["decimal"]}
    cleared = CleanSettings().model_dump(include=set(LAYOUT))
    layouts = [*(piece.clean for piece in earlier[-1:]), {}, alike, cleared, cleared | alike]
    errors = []
    for layout in {str(own | given): own | given for own in layouts}.values():
        piece = PieceFile(new.path, layout)
        try:
            return piece, join((*earlier, piece))
        except StudyError as error:
            errors.append(error)
    # An error about the overlap says more than a question about a layout that did not fit.
    if refusals := [own for own in errors if not isinstance(own, OpenQuestion)]:
        raise refusals[0]
    raise StudyError(
        f"{errors[0]}\nFor this file alone, give the setting as an option of `nextclose use "
        "--append`, such as --date-order day_first or --price-column Close."
    )


def _read_covariate(
    new: Incoming, target: _Growing, clean: CleanSettings, prices: Cleaned, layout: dict[str, Any]
) -> tuple[PieceFile, Joined]:
    def join(pieces: tuple[PieceFile, ...]) -> dict[str, Any]:
        series = prices.prices["series"].unique()
        return read_covariate(target.file.path, clean, series, prices, pieces)[1]

    piece, record = _read(new, layout, join(()), target.file.pieces, join)
    return piece, Joined(**record["appended"][-1])


def _continued_covariate(
    new: Incoming,
    covariates: list[_Growing],
    clean: CleanSettings,
    prices: Cleaned,
    layout: dict[str, Any],
) -> _Growing:
    """The one covariate file that a file of another name continues."""
    fitting, errors = [], []
    for own in covariates:
        try:
            _read_covariate(new, own, clean, prices, layout)
            fitting.append(own)
        except StudyError as error:
            errors.append(error)
    if len(fitting) == 1:
        return fitting[0]
    if len(covariates) == 1:
        raise errors[0]
    names = listed([own.file.path.name for own in covariates]) or "none"
    raise StudyError(
        f"{new.target.name} continues {'more than one' if fitting else 'none'} of the study's "
        f"covariate files ({names}). Give it the name of the one that it continues, or add it as "
        "a new one without --append."
    )


def _describe(piece: Joined, history: str) -> list[str]:
    if piece.changes_nothing:
        return [f"{piece.file} has nothing that {history} lacks, so it was not kept."]
    added = counted(piece.added, "new row")
    lines = [f"Appended {piece.file} to {history}: {added}, up to {piece.last}."]
    if piece.factors:
        factors = listed([f"{name} by {factor:.6g}" for name, factor in piece.factors.items()], 5)
        lines.append(f"History rescaled, as after a dividend or split: {factors}.")
    if piece.revised:
        lines.append(f"Replaced the last row, taken as unfinished: {listed(piece.revised, 5)}.")
    if piece.new_series:
        lines.append(f"New series: {listed(piece.new_series, 5)}.")
    if piece.absent_series:
        lines.append(f"It has no rows of {counted(piece.absent_series, 'series')}.")
    if piece.absent_columns:
        lines.append(f"It lacks {listed(piece.absent_columns, 5)}, so the new rows have none.")
    return lines
