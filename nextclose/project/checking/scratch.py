"""Scratch copies of a study, where its stages run with no cache and no effect on the original."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from nextclose.core.errors import StudyError

NOT_COPIED = {".git", ".dvc", ".nextclose", "__pycache__", "dvc.lock", "notes"}
NOT_COPIED_FROM_ROOT = {"models", "metrics", "plots", "dvc_plots", "report.html"}
DVC_CONFIG = "[core]\n    no_scm = true\n    analytics = false\n    check_update = false\n"


@dataclass(frozen=True)
class Stage:
    name: str  # such as train@lstm
    commands: list[str]
    outputs: list[str]
    cached: list[str]  # the outputs that are in DVC's cache rather than in Git
    builds_on: set[str]  # its own `step`, and that of every stage that it depends on

    @property
    def step(self) -> str:
        return self.name.partition("@")[0]


def list_stages(root: Path) -> list[Stage]:
    """The study's stages, each after those it depends on."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc.repo.reproduce import plan_repro

    try:
        with Repo(str(root)) as repo:
            graph = repo.index.graph
            ordered = plan_repro(graph, repo.index.stages)
    except (DvcException, TypeError) as error:
        raise StudyError(f"DVC cannot read the study: {error}") from None
    return [
        Stage(
            stage.name,
            [stage.cmd] if isinstance(stage.cmd, str) else stage.cmd,
            [out.def_path for out in stage.outs],
            [out.def_path for out in stage.outs if out.use_cache],
            {s.name.partition("@")[0] for s in plan_repro(graph, [stage]) if s.cmd},
        )
        for stage in ordered
        if stage.cmd
    ]


def copy_study(root: Path, scratch: Path) -> Path:
    """Copy the pipeline, code, params and input data of `root`, and none of its results."""

    def skipped(folder: str, names: list[str]) -> set[str]:
        here = Path(folder)
        if here == root / "data":
            return {name for name in names if not name.startswith("input")}
        if here.is_relative_to(root / "data"):
            return set()
        environments = {name for name in names if (here / name / "pyvenv.cfg").exists()}
        return NOT_COPIED | environments | (NOT_COPIED_FROM_ROOT if here == root else set())

    shutil.copytree(root, scratch, ignore=skipped, ignore_dangling_symlinks=True)
    (scratch / ".dvc").mkdir()
    (scratch / ".dvc/config").write_text(DVC_CONFIG, encoding="utf-8")
    return scratch


def run_in(
    root: Path, command: str | list[str], **variables: str
) -> subprocess.CompletedProcess[str]:
    """Run `command` in the study `root`, with this interpreter as its `python`.

    Text is a command from dvc.yaml, and goes to the system's shell as it does under DVC.
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    settings = {"PATH": path, "DVC_ROOT": str(root), "PYTHONUTF8": "1"}
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=root,
        env=os.environ | settings | variables,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def error_message(process: subprocess.CompletedProcess[str]) -> str:
    """The error that a failed `process` reported, or else the last line that it printed."""
    lines = (process.stderr or process.stdout).strip().splitlines()
    own = [number for number, line in enumerate(lines) if line.startswith("error: ")]
    return "\n".join(lines[own[0] if own else -1 :]).removeprefix("error: ")


def differing_files(first: Path, second: Path, outputs: list[str]) -> list[str]:
    """The files among `outputs`, or inside them, whose bytes differ between two studies."""
    names = {
        path.relative_to(root).as_posix()
        for root in (first, second)
        for output in outputs
        for path in (root / output, *(root / output).rglob("*"))
        if path.is_file()
    }
    return [
        name
        for name in sorted(names)
        if not ((first / name).is_file() and (second / name).is_file())
        or (first / name).read_bytes() != (second / name).read_bytes()
    ]
