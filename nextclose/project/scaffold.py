"""The files a new study starts with, and its Git and DVC set-up."""

import sys
from pathlib import Path

from nextclose.datasets.fetch.sources import INPUT
from nextclose.project.git import commit, git, missing_identity, run
from nextclose.project.upgrading.record import RECORD, Files, Record, read_file, write_file
from nextclose.project.version import VERSION

LIBRARY = Path(__file__).parent.parent
# A wheel carries the scaffold inside the library; a checkout or a study has it alongside.
SCAFFOLD = LIBRARY / "scaffold" if (LIBRARY / "scaffold").is_dir() else LIBRARY.parent
FILES = [
    ".dvcignore", ".gitattributes", ".gitignore", "Makefile", "dvc.yaml", "params.yaml",
    "answers.csv", "requirements.txt", "stages",
]  # fmt: skip
DVC_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}
# The fetch stage depends on data/input, and Git keeps an empty folder only if it holds a file.
PLACEHOLDER = INPUT / ".gitkeep"


def release_files() -> Files:
    """The files of this release that a study holds, and that `upgrade` keeps up to date."""
    files = {"README.md": read_file(LIBRARY / "project" / "study_readme.md")}
    for source in [LIBRARY, *(SCAFFOLD / name for name in FILES)]:
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            name = path.relative_to(source.parent)
            if path.is_file() and {"__pycache__", "scaffold", ".DS_Store"}.isdisjoint(name.parts):
                files[name.as_posix()] = read_file(path)
    return files


def copy_scaffold(root: Path) -> None:
    """Put the pipeline and its code in `root`, and make that a Git and DVC project."""
    files = release_files()
    # If this code is itself a study's, its record keeps that study's edits apart from the release.
    own = SCAFFOLD / RECORD
    files[RECORD] = read_file(own) if own.exists() else Record.of(VERSION, files).as_text()
    for name, text in {**files, **DVC_FILES, str(PLACEHOLDER): ""}.items():
        write_file(root / name, text)
    git(root, "init")


def track_inputs(root: Path) -> None:
    """Hand data/input to DVC, so that prices reach a DVC remote and never Git."""
    placeholder = root / PLACEHOLDER
    if all(path == placeholder for path in (root / INPUT).iterdir()):
        if not (root / f"{INPUT}.dvc").exists():
            return
    elif placeholder.exists():
        placeholder.unlink()
        if (root / ".git").exists():
            git(root, "rm", "--cached", "--ignore-unmatch", str(PLACEHOLDER))
            # `dvc exp run` refuses to track a folder that has a file in the last commit.
            if git(root, "status", "--porcelain", "--", str(PLACEHOLDER)):
                commit(root, f"Hand {INPUT} to DVC", "--", str(PLACEHOLDER))
    run(root, sys.executable, "-m", "dvc", "add", str(INPUT))


def first_commit(root: Path) -> None:
    """Commit the new study: `dvc exp run` and `dvc params diff` need a commit to start from."""
    if identity := missing_identity(root):
        # `dvc exp run` also needs a name and address. The user's own configuration is included
        # after these, so it takes precedence as soon as they set theirs.
        own = (Path.home() / ".gitconfig").as_posix()
        for key, value in {**identity, "include.path": own}.items():
            git(root, "config", key, value)
    git(root, "add", "--all")
    commit(root, "Start the study")
