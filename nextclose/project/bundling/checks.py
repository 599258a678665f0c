"""The notebook's first and last cells: is the data here, and do its scores match the pipeline's?"""

from pathlib import Path
from typing import TYPE_CHECKING

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.datasets.fetch.sources import COVARIATES, SAMPLE, checksum, locate
from nextclose.datasets.settings import DataSettings, Source
from nextclose.project.checking import tolerance

if TYPE_CHECKING:
    from nextclose.scoring.evaluation import Evaluation


def input_paths(data: DataSettings) -> list[tuple[Path, Source]]:
    """Each file or folder that the study reads, by path from its root. The prices come first."""
    covariates = [(locate(file.source, Path(), COVARIATES), file) for file in data.covariates]
    return [(locate(data.source, Path()), data), *covariates]


def require_data(data: DataSettings) -> tuple[Path, list[Path]]:
    """The price file and the covariate files, once each is known to be the one that was studied."""
    paths, problems = input_paths(data), []
    for path, wanted in paths:
        name = "The sample in the arch package" if wanted.source == SAMPLE else path.as_posix()
        if not path.exists():
            problems.append(f"Put the data with SHA-256 {wanted.sha256} at {name}")
        elif (found := checksum(path)) != (wanted.sha256 or found):
            problems.append(f"{name} has SHA-256 {found}, but the study ran on {wanted.sha256}")
        else:
            print(f"{name}\n  SHA-256 {found}")
    if problems:
        advice = "The study's data is missing or differs. README.md says how to obtain it."
        raise StudyError("\n  ".join([advice, *problems]))
    prices, *covariates = (path for path, _ in paths)
    return prices, covariates


def require_same_scores(result: "Evaluation") -> None:
    """Compare `result` with metrics/, within the tolerance between machines."""
    fresh = result.leaderboard()
    stored = {path.stem: read_json(path) for path in sorted(Path("metrics/test").glob("*.json"))}
    problems = [
        f"{name}: {problem}"
        for name in stored | fresh
        for problem in tolerance.mismatches(stored.get(name, {}), fresh.get(name, {}))
    ]
    if problems:
        advice = (
            "These scores do not match metrics/. Change settings in params.yaml only, run "
            "`dvc repro` afterwards, and use the versions in requirements.txt."
        )
        raise StudyError("\n  ".join([advice, *problems]))
    if result.verdicts == read_json("metrics/verdicts.json"):
        print("These scores match metrics/ exactly.")
    else:
        print(f"These scores match metrics/: {tolerance.STATEMENT}.")
