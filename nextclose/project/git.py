"""Running Git, and other commands, in a study."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from nextclose.core.errors import StudyError


def git(root: Path, *arguments: str) -> str:
    return run(root, "git", *arguments)


def commit(root: Path, message: str, *paths: str) -> None:
    """Commit as the user, or as `nextclose` if Git does not know who the user is."""
    options = {**missing_identity(root), "commit.gpgsign": "false"}
    flags = [part for key, value in options.items() for part in ("-c", f"{key}={value}")]
    git(root, *flags, "commit", "--no-verify", "--message", message, *paths)


def missing_identity(root: Path) -> dict[str, str]:
    """Values for the name and email address, where Git has none configured."""
    known = git(root, "config", "--list")
    identity = {"user.name": "nextclose", "user.email": "nextclose@localhost"}
    return {key: value for key, value in identity.items() if f"{key}=" not in known}


def run(root: Path, *command: str) -> str:
    """The output of `command`, which must succeed."""
    done = attempt(root, *command)
    if done.returncode:
        shown = " ".join(command[2:] if command[0] == sys.executable else command)
        raise StudyError(f"`{shown}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def attempt(root: Path, *command: str) -> subprocess.CompletedProcess[str]:
    if shutil.which("git") is None:
        raise StudyError("A study is a Git repository, and Git is not installed. Install it.")
    # Inside a Git hook, these variables would send the command to the hook's repository.
    outer = {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}
    environment = {key: value for key, value in os.environ.items() if key not in outer}
    return subprocess.run(
        command, cwd=root, env=environment, capture_output=True, encoding="utf-8", errors="replace"
    )
