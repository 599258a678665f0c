"""Three-way merges of one file: the `base` that was released, the `user`'s, and the `new` one."""

import re
import tempfile
from pathlib import Path

from nextclose.project.git import attempt
from nextclose.project.upgrading.record import read_file, write_file


class Conflict(Exception):
    """The user's version of a file cannot be carried over. The message says why."""


def merge_text(base: str, user: str, new: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in {"user": user, "base": base, "new": new}.items():
            write_file(Path(scratch, name), text)
        if attempt(Path(scratch), "git", "merge-file", "user", "base", "new").returncode:
            raise Conflict("you and the release changed the same lines.")
        return read_file(Path(scratch, "user"))


def merge_list(base: str, user: str, new: str) -> str:
    """Merge a file of independent lines, such as .gitignore, in which neighbours never conflict."""
    try:
        return merge_text(base, user, new)
    except Conflict:
        removed = set(base.splitlines()) - set(user.splitlines()) - {""}
        known = {*base.splitlines(), *new.splitlines()}
        lines = [line for line in new.splitlines() if line not in removed]
        lines += [line for line in user.splitlines() if line not in known]
        return "\n".join(lines) + "\n"


def merge_requirements(base: str, user: str, new: str) -> str:
    base_pins, user_pins, new_pins = _pins(base), _pins(user), _pins(new)
    for package in sorted(user_pins.keys() & new_pins.keys()):
        own, needed = user_pins[package], new_pins[package]
        if own != needed and base_pins.get(package) not in (own, needed):
            raise Conflict(f"you pin {package} at {max(own)}, and the release at {max(needed)}.")
    return merge_list(base, user, new)


def _pins(requirements: str) -> dict[str, set[str]]:
    """The versions at which each package is pinned; several, if they depend on the platform."""
    pins: dict[str, set[str]] = {}
    for name, version in re.findall(r"(?m)^([\w.-]+)(?:\[.*?\])? *== *([^\s;#]+)", requirements):
        pins.setdefault(re.sub(r"[_.]", "-", name.lower()), set()).add(version)
    return pins
