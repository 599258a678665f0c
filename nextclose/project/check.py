"""`nextclose check`: is the study up to date, and does it reproduce?"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json
from nextclose.project.checking import tolerance
from nextclose.project.checking.scratch import (
    copy_study,
    differing_files,
    error_message,
    list_stages,
    run_in,
)
from nextclose.project.checking.staleness import stale_stages

METRICS = ("metrics/validation/*.json", "metrics/test/*.json")
LISTED = 10


def check(root: Path) -> None:
    stages = list_stages(root)
    cached = ["data/input", *(path for stage in stages for path in stage.cached)]
    _require(
        stale_stages(root, may_be_absent=cached),
        "dvc.lock does not match the code, params and results. Run `dvc repro` and commit.",
    )
    print("ok  dvc.lock matches the code, params and results.", flush=True)

    print("    Running the study twice from nothing, once with a single worker ...", flush=True)
    with tempfile.TemporaryDirectory(prefix="nextclose-check-") as scratch:
        first, second = (copy_study(root, Path(scratch, name)) for name in ("first", "second"))
        with ThreadPoolExecutor() as threads:
            list(threads.map(_run_forced, (first, second), ({}, {"NEXTCLOSE_WORKERS": "1"})))
        outputs = [path for stage in stages for path in stage.outputs]
        _require(
            [name for output in outputs for name in differing_files(first, second, [output])],
            "Two runs gave different bytes. Look for an unseeded random number or a time stamp in "
            "the stage that writes the first of these files.",
        )
        print("ok  Both runs gave identical bytes for every output.")
        _require(
            _changed_metrics(root, first),
            f"The stored metrics do not reproduce ({tolerance.STATEMENT}). Check that the "
            "packages are those in requirements.txt, then run `dvc repro --force` and commit.",
        )
    print(f"ok  The stored metrics reproduce: {tolerance.STATEMENT}.")


def _run_forced(study: Path, variables: dict[str, str]) -> None:
    command = [sys.executable, "-m", "dvc", "repro", "--force", "--no-run-cache"]
    process = run_in(study, command, DVC_SITE_CACHE_DIR=f"{study}.index", **variables)
    if process.returncode:
        raise StudyError(f"The study does not run from nothing: {error_message(process)}")


def _changed_metrics(root: Path, fresh: Path) -> list[str]:
    return [
        f"{name.as_posix()}: {mismatch}"
        for pattern in METRICS
        for name in sorted(path.relative_to(fresh) for path in fresh.glob(pattern))
        for mismatch in tolerance.mismatches(read_json(root / name), read_json(fresh / name))
    ]


def _require(problems: list[str], complaint: str) -> None:
    if problems:
        more = [f"... and {len(problems) - LISTED} more"] if len(problems) > LISTED else []
        raise StudyError("\n  ".join([complaint, *problems[:LISTED], *more]))
