"""Does dvc.lock describe the study as it stands?"""

import json
import sys
from pathlib import Path, PurePosixPath

from nextclose.core.errors import StudyError
from nextclose.project.checking.scratch import error_message, run_in


def stale_stages(root: Path, may_be_absent: list[str]) -> list[str]:
    """A line for each thing that `dvc status` finds changed.

    The outputs `may_be_absent` do not count when they are merely missing, as in a fresh clone.
    """
    process = run_in(root, [sys.executable, "-m", "dvc", "status", "--json"])
    if process.returncode:
        raise StudyError(f"`dvc status` failed: {error_message(process)}")
    absent = [PurePosixPath(path) for path in may_be_absent]
    lines = []
    for stage, changes in json.loads(process.stdout).items():
        for change in changes:
            if isinstance(change, str):
                lines.append(f"{stage}: {change}")
                continue
            for name, state in (item for paths in change.values() for item in paths.items()):
                path = PurePosixPath(Path(name).as_posix())
                excused = any(path.is_relative_to(p) or p.is_relative_to(path) for p in absent)
                if isinstance(state, dict):
                    lines.append(f"{stage}: {', '.join(state)} changed in {name}")
                elif not (excused and state in ("deleted", "not in cache")):
                    lines.append(f"{stage}: {name} is {state}")
    return lines
