"""Merging a study's code, pipeline and requirements with a release's. Nothing here writes."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path

from nextclose.project.upgrading.python import follow_moves, merge_definitions
from nextclose.project.upgrading.record import Files, Record, blob_id
from nextclose.project.upgrading.text import Conflict, merge_list, merge_requirements, merge_text

CODE = ("nextclose/", "stages/")
MERGES = {
    ".dvcignore": merge_list,
    ".gitattributes": merge_list,
    ".gitignore": merge_list,
    "nextclose/inputs/features.py": merge_definitions,
    "requirements.txt": merge_requirements,
}
# Nothing runs from this file, so the user's version simply stays if it cannot be merged.
README = "README.md"


@dataclass
class Merged:
    files: Files  # the upgraded study
    own: list[str] = field(default_factory=list)  # files that the user added
    edited: dict[str, str] = field(default_factory=dict)  # those they edited: new path by old
    redirected: list[str] = field(default_factory=list)  # those whose imports had to change
    conflicts: dict[str, str] = field(default_factory=dict)  # the reason, by file


def merge_files(root: Path, record: Record, study: Files, release: Files) -> Merged:
    """The `release`, with all that sets the `study` apart from the release that `record` lists."""
    deleted = {name for name in record.blobs if name not in study and not name.startswith(CODE)}
    merged = Merged({name: text for name, text in release.items() if name not in deleted})
    for name, text in study.items():
        if text == release.get(name) or blob_id(text) == record.blobs.get(name):
            continue
        try:
            if name in record.blobs:
                target, merged_text = _merge_edit(root, record, name, text, release)
                merged.files[target], merged.edited[name] = merged_text, target
            elif name in release:
                raise Conflict("the release now has a file of this name. Rename yours.")
            else:
                merged.files[name] = text
                merged.own.append(name)
        except Conflict as conflict:
            if name == README:
                merged.files[name], merged.edited[name] = text, name
            else:
                merged.conflicts[name] = str(conflict)

    for name, target in {**merged.edited, **{name: name for name in merged.own}}.items():
        try:
            text = merged.files[target]
            if target.endswith(".py") and (moved := follow_moves(text, merged.files)) != text:
                merged.files[target] = moved
                merged.redirected.append(target)
        except Conflict as conflict:
            merged.conflicts[name] = str(conflict)
    return merged


def _merge_edit(
    root: Path, record: Record, name: str, text: str, release: Files
) -> tuple[str, str]:
    """The path and text, after the upgrade, of a released file that the user has edited."""
    if name in release and blob_id(release[name]) == record.blobs[name]:
        return name, text
    base = record.original(root, name)
    if base is None:
        raise Conflict(
            f"you edited it, and Git's history lacks the file as release {record.version} had it. "
            "Get that from the release, and add it with `git hash-object -w FILE`."
        )
    added = {path: new for path, new in release.items() if path not in record.blobs}
    target = name if name in release else _moved_to(base, added)
    if target is None:
        raise Conflict("you edited it, and the release has removed or rewritten it.")
    try:
        return target, MERGES.get(target, merge_text)(base, text, release[target])
    except Conflict as conflict:
        moved = f"it is now {target}, and " if target != name else ""
        raise Conflict(f"{moved}{conflict}") from None


def _moved_to(base: str, added: Files) -> str | None:
    """The added file that is most like `base`. As for Git, half of the lines must be the same."""
    likeness = {
        name: difflib.SequenceMatcher(None, base.splitlines(), text.splitlines()).ratio()
        for name, text in added.items()
    }
    alike = [name for name in added if likeness[name] >= 0.5]
    return max(alike, key=likeness.__getitem__, default=None)
