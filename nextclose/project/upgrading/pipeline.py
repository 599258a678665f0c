"""What an upgrade means for the pipeline, worked out from the old and the new dvc.yaml."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nextclose.core.params import load_yaml

Stages = dict[str, dict[str, Any]]


def read_stages(text: str) -> Stages:
    stages = load_yaml(text, "dvc.yaml")["stages"]
    return {name: stage.get("do", stage) for name, stage in stages.items()}


def obsolete_outputs(root: Path, old: Stages, new: Stages) -> list[str]:
    """The results under `root` that the `old` stages wrote, and the `new` ones know nothing of."""
    current = [path for stage in new.values() for path in _outputs(stage) + _paths(stage, "deps")]
    written = [path for stage in new.values() for path in _outputs(stage)]
    found = set()
    for pattern in (path for stage in old.values() for path in _outputs(stage)):
        deeper = [other for other in written if other.count("/") > pattern.count("/")]
        if not any(_overlap(pattern, other) for other in current):
            found |= _matches(root, pattern)
        elif any(_overlap(pattern, other) for other in deeper):
            # The stages now write single files in this folder, and would leave the others in it.
            inside = _matches(root, f"{pattern}/*")
            found |= {path for path in inside if not any(_overlap(path, own) for own in written)}
    return sorted(found)


def _matches(root: Path, pattern: str) -> set[str]:
    return {path.relative_to(root).as_posix() for path in root.glob(pattern)}


def stages_to_rerun(
    old: Stages, new: Stages, files: Collection[str], sections: Collection[str]
) -> tuple[list[str], list[str]]:
    """The stages that changed `files` and params `sections` touch, and those further downstream."""
    touched = [
        name
        for name, stage in new.items()
        if stage | {"desc": ""} != old.get(name, {}) | {"desc": ""}
        or _reads(stage, files)
        or any(
            key.partition(".")[0] in sections if isinstance(key, str) else sections
            for key in stage.get("params", [])
        )
    ]
    downstream: list[str] = []
    for name, stage in new.items():  # dvc.yaml lists the stages in the order that data flows
        written = [path for other in touched + downstream for path in _outputs(new[other])]
        if name not in touched and _reads(stage, written):
            downstream.append(name)
    return touched, downstream


def _reads(stage: dict[str, Any], paths: Collection[str]) -> bool:
    return any(_overlap(dep, path) for dep in _paths(stage, "deps") for path in paths)


def _outputs(stage: dict[str, Any]) -> list[str]:
    return [path for field in ("outs", "metrics", "plots") for path in _paths(stage, field)]


def _paths(stage: dict[str, Any], field: str) -> list[str]:
    """The paths in a field of a stage, with `*` for a variable such as the model's name."""
    paths = [item if isinstance(item, str) else next(iter(item)) for item in stage.get(field, [])]
    return [re.sub(r"\$\{.*?\}", "*", path) for path in paths]


def _overlap(path: str, other: str) -> bool:
    """Whether the two paths or patterns are the same, or one is inside the other."""
    pairs = zip(path.split("/"), other.split("/"), strict=False)
    return all(fnmatchcase(a, b) or fnmatchcase(b, a) for a, b in pairs)
