"""The number of this release, which pyproject.toml reads from here, and that of a study."""

import re
from pathlib import Path

VERSION = "0.2.0"
# The files in which releases have kept their number.
VERSION_FILES = ("nextclose/project/version.py", "nextclose/cli/main.py")


def study_version(root: Path) -> str | None:
    """The release whose code the study at `root` holds."""
    for path in (root / name for name in VERSION_FILES):
        text = path.read_text(encoding="utf-8") if path.is_file() else ""
        if found := re.search(r'(?m)^VERSION = "(\d+(?:\.\d+)*)"', text):
            return found[1]
    return None


def is_older(version: str, other: str) -> bool:
    return [int(part) for part in version.split(".")] < [int(part) for part in other.split(".")]
