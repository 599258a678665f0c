"""The files a new study starts with, and its Git and DVC set-up."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.datasets.fetch.sources import INPUT

LIBRARY = Path(__file__).parent.parent
# A wheel carries the scaffold inside the library; a checkout or a study has it alongside.
SCAFFOLD = LIBRARY / "scaffold" if (LIBRARY / "scaffold").is_dir() else LIBRARY.parent
FILES = [
    ".dvcignore", ".gitattributes", ".gitignore", "Makefile", "dvc.yaml", "params.yaml",
    "requirements.txt", "stages",
]  # fmt: skip
DVC_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}
# Keeps data/input, which the fetch stage depends on, in Git for as long as it is empty.
PLACEHOLDER = INPUT / ".gitkeep"


def copy_scaffold(root: Path) -> None:
    """Put the pipeline and its code in `root`, and make that a Git and DVC project."""
    skip = shutil.ignore_patterns("__pycache__", "scaffold", ".DS_Store")
    for source in [LIBRARY, *(SCAFFOLD / name for name in FILES)]:
        if source.is_dir():
            shutil.copytree(source, root / source.name, ignore=skip, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, root / source.name)
    shutil.copyfile(LIBRARY / "project" / "study_readme.md", root / "README.md")
    for name, text in {**DVC_FILES, str(PLACEHOLDER): ""}.items():
        write_text(root / name, text)
    _git(root, "init")


def track_inputs(root: Path) -> None:
    """Hand data/input to DVC, so that prices reach a DVC remote and never Git."""
    placeholder = root / PLACEHOLDER
    if all(path == placeholder for path in (root / INPUT).iterdir()):
        if not (root / f"{INPUT}.dvc").exists():
            return
    elif placeholder.exists():
        placeholder.unlink()
        if (root / ".git").exists():
            _git(root, "rm", "--cached", "--ignore-unmatch", str(PLACEHOLDER))
            # `dvc exp run` refuses a folder that the last commit still holds.
            if _git(root, "status", "--porcelain", "--", str(PLACEHOLDER)):
                _commit(root, f"Hand {INPUT} to DVC", "--", str(PLACEHOLDER))
    _run(root, sys.executable, "-m", "dvc", "add", str(INPUT))


def first_commit(root: Path) -> None:
    """Commit the new study: `dvc exp run` and `dvc params diff` need a commit to start from."""
    if stand_in := _stand_in(root):
        # `dvc exp run` needs a name too. The user's own, included last, wins once they set it.
        own = (Path.home() / ".gitconfig").as_posix()
        for key, value in {**stand_in, "include.path": own}.items():
            _git(root, "config", key, value)
    _git(root, "add", "--all")
    _commit(root, "Start the study")


def _stand_in(root: Path) -> dict[str, str]:
    """The parts of an identity that Git lacks here."""
    known = _git(root, "config", "--list")
    identity = {"user.name": "nextclose", "user.email": "nextclose@localhost"}
    return {key: value for key, value in identity.items() if f"{key}=" not in known}


def _commit(root: Path, message: str, *paths: str) -> None:
    """Commit as the user, or under a stand-in name if Git does not know who that is."""
    options = [f"{key}={value}" for key, value in _stand_in(root).items()]
    options.append("commit.gpgsign=false")
    flags = [part for option in options for part in ("-c", option)]
    _git(root, *flags, "commit", "--no-verify", "--message", message, *paths)


def _git(root: Path, *arguments: str) -> str:
    if shutil.which("git") is None:
        raise StudyError("A study is a Git repository, and Git is not installed. Install it.")
    return _run(root, "git", *arguments)


def _run(root: Path, *command: str) -> str:
    # Under a Git hook these point at another repository.
    outer = {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}
    environment = {key: value for key, value in os.environ.items() if key not in outer}
    done = subprocess.run(
        command, cwd=root, env=environment, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        shown = " ".join(command[2:] if command[0] == sys.executable else command)
        raise StudyError(f"`{shown}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout
