"""Which of a study's files go into its bundle."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from nextclose.core.errors import StudyError
from nextclose.core.files import output_path, write_text
from nextclose.datasets.fetch.snapshot import (
    find_covariates,
    find_membership,
    find_pieces,
    find_prices,
)
from nextclose.datasets.fetch.sources import (
    COVARIATES,
    INPUT,
    ISSUED,
    MEMBERSHIP,
    SAMPLE,
    files_of,
    locate,
)
from nextclose.datasets.settings import DataSettings, Source
from nextclose.project.checking.scratch import DVC_CONFIG
from nextclose.reporting.notebook.plain import DATA_FILE

PIPELINE = [
    ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore", "LICENSE", "Makefile",
    "data/input/.gitkeep", "dvc.lock", "dvc.yaml", "ledger.json", "nextclose", "params.yaml",
    "answers.csv", "requirements.txt", "stages", ".nextclose-release.json",
]  # fmt: skip
RESULTS = ["metrics", "plots", "report.html"]
# What a marker gets of the pipeline, beside the plain notebook.
COURSEWORK = [
    "ledger.json", "metrics/cleaning.json", "metrics/provenance.json", "metrics/scores.csv",
    "params.yaml", "report.html",
]  # fmt: skip
NOTES = "notes"
LITTER = {"__pycache__", ".ipynb_checkpoints", ".DS_Store", "Thumbs.db"}
# This file lists the close of every date, so it counts as a copy of the data.
WHOLE_HISTORY = "metrics/predictions.csv"
SHOWING_PRICES = [
    "metrics/test_predictions.csv", "metrics/next.csv", "metrics/cleaning.json",
    "metrics/track_record.csv",
    "metrics/details/", "plots/", "report.html", "notebook_results/", "stock_forecasting.ipynb",
]  # fmt: skip

Files = dict[str, Path]  # by name in the bundle


def study_files(root: Path, data: DataSettings, with_data: bool, with_pipeline: bool) -> Files:
    ours = walk(root, PIPELINE + RESULTS if with_pipeline else COURSEWORK)
    files = {name: path for name, path in ours.items() if LITTER.isdisjoint(name.split("/"))}
    if with_data:
        # The sample has no file under data/input, so its raw snapshot is packed instead.
        snapshots = ["data/clean" if with_pipeline else DATA_FILE]
        snapshots += ["data/raw"] if data.source == SAMPLE else []
        snapshots += [str(ISSUED)] if with_pipeline else []
        files |= input_files(root, data) | walk(root, snapshots)
    else:
        files.pop(WHOLE_HISTORY, None)
    return files | walk(root, [NOTES])


def input_paths(data: DataSettings) -> list[tuple[Path, Source]]:
    """Each file or folder that the study reads, by path from its root. The prices come first."""
    covariates = [(locate(file.source, Path(), COVARIATES), file) for file in data.covariates]
    members = [(locate(f.source, Path(), MEMBERSHIP), f) for f in [data.membership] if f]
    pieces = [piece for file in (data, *data.covariates) for piece in file.appended]
    appended = [(locate(piece.source, Path()), piece) for piece in pieces]
    return [(locate(data.source, Path()), data), *covariates, *members, *appended]


def input_files(root: Path, data: DataSettings) -> Files:
    """The snapshots that the study ran on, each named by its place in data/input.

    data/input itself may also hold earlier files, and may lack one that `fetch` downloaded.
    """
    snapshots = [find_prices(root / "data/raw"), *find_covariates(root / "data/raw")]
    snapshots += filter(None, [find_membership(root / "data/raw")])
    for position in (None, *range(len(data.covariates))):
        snapshots += [piece.path for piece in find_pieces(root / "data/raw", position)]
    return {
        (place / file.name if snapshot.is_dir() else place).as_posix(): file
        for (place, source), snapshot in zip(input_paths(data), snapshots, strict=True)
        if source.source != SAMPLE
        for file in files_of(snapshot)
    }


def walk(root: Path, names: Iterable[str]) -> Files:
    """The files among `names`, and those inside them. A link counts as what it points to."""

    def unreadable(error: OSError) -> None:
        raise error

    found = []
    for path in (root / name for name in names):
        if path.is_dir():
            for folder, _, files in os.walk(path, onerror=unreadable, followlinks=True):
                found += [Path(folder, file) for file in files]
        elif path.exists():
            found.append(path)
    return {path.relative_to(root).as_posix(): path for path in found}


def copy_files(files: Files, target: Path) -> None:
    for name, path in files.items():
        if not path.is_file():
            raise StudyError(f"{name} is a broken link or not a plain file. Mend or remove it.")
        shutil.copyfile(path, output_path(target / name))


def make_runnable(folder: Path, root: Path, data: DataSettings) -> None:
    """Let `dvc repro` run in `folder` without Git, with a place ready for each data file.

    The study's own .dvc/config stays behind, since it may name a remote on this machine. So does
    data/input.dvc, which points into a cache that the reader does not have.
    """
    write_text(folder / ".dvc/config", DVC_CONFIG)
    # Without Git's list of ignored folders, DVC would search an environment for pipelines.
    ignored = (root / ".dvcignore").read_text(encoding="utf-8").splitlines()
    write_text(folder / ".dvcignore", "\n".join(dict.fromkeys([*ignored, "/.venv*/"])) + "\n")
    for place in {Path(INPUT), *(Path(name).parent for name in input_files(root, data))}:
        (folder / place).mkdir(parents=True, exist_ok=True)
