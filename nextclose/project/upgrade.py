"""`nextclose upgrade`: bring a study up to the installed release, in one Git commit."""

import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

from nextclose.core.errors import StudyError
from nextclose.core.params import load_yaml
from nextclose.core.words import counted, listed
from nextclose.project import scaffold
from nextclose.project.git import attempt, commit, git
from nextclose.project.upgrading import pipeline
from nextclose.project.upgrading.files import CODE, Merged, merge_files
from nextclose.project.upgrading.params import migrate
from nextclose.project.upgrading.record import (
    RECORD,
    Files,
    Record,
    read_file,
    read_record,
    write_file,
)
from nextclose.project.version import VERSION, is_older, study_version
from nextclose.scoring.ledger import journal

PARAMS, LEDGER = "params.yaml", "ledger.json"


def upgrade(root: Path) -> None:
    version = _version_to_upgrade(root)
    if version == VERSION:
        print(f"This study already has release {VERSION}.")
        return
    record, release = read_record(root, version), scaffold.release_files()
    old = _study_files(root, {*record.blobs, *release} - {PARAMS})
    merged = merge_files(root, record, old, release)
    _refuse_conflicts(merged)

    old[PARAMS] = read_file(root / PARAMS)
    params, notes = migrate(old[PARAMS], version, record.originals[PARAMS], release[PARAMS], root)
    edited = tuple(name for name in merged.edited.values() if name in release)
    new = merged.files | {PARAMS: params, RECORD: Record.of(VERSION, release, edited).as_text()}
    changes = {
        name: new.get(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)
    }
    changes |= _migrated_ledger(root)
    stages = pipeline.read_stages(old["dvc.yaml"]), pipeline.read_stages(new["dvc.yaml"])
    obsolete = pipeline.obsolete_outputs(root, *stages)

    # Reverting the upgrade must bring back the settings and results as they are now.
    outside_code = [name for name in changes if not name.startswith(CODE)]
    saved = _commit(root, [*outside_code, *obsolete], "Save the study before upgrading it")
    changes |= dict.fromkeys(_tracked(root, obsolete))
    _apply(root, changes, f"Upgrade nextclose from {version} to {VERSION}")
    for name in obsolete:
        _remove(root / name)
    _remove_leftovers(root)

    print(f"Upgraded the study from release {version} to {VERSION}.")
    if saved:
        print(f"Your uncommitted {', '.join(saved)} went into a commit before the upgrade's.")
    print(*_describe_files(old, merged.files | {PARAMS: params}, merged), *notes, sep="\n")
    if LEDGER in changes:
        print(f"{LEDGER} is in the new format, with all of its entries.")
    if obsolete:
        print(f"Removed results that the pipeline no longer writes: {listed(obsolete, 10)}.")
    if (root / "development.mk").exists():
        print(
            "This is a clone of nextclose. Its tests, manual and pyproject.toml stay as they were."
        )
    before, after = load_yaml(old[PARAMS]), load_yaml(params)
    sections = [key for key in after if before.get(key) != after[key]]
    print(_describe_reruns(len(stages[1]), *pipeline.stages_to_rerun(*stages, changes, sections)))
    print(f"To undo the upgrade: git revert {git(root, 'rev-parse', '--short', 'HEAD').strip()}")
    print("\nNext:")
    if "requirements.txt" in changes:
        print(
            "  python -m pip install -r requirements.txt   # in the study's environment; or: make"
        )
    print("  dvc repro")


def _version_to_upgrade(root: Path) -> str:
    if scaffold.LIBRARY.samefile(root / "nextclose"):
        raise StudyError(
            "This is the study's own copy of nextclose, which cannot upgrade itself. Install the "
            "newer release, then run `nextclose upgrade`, without `python -m`."
        )
    version = study_version(root)
    if version is None:
        raise StudyError("nextclose/ does not say which release it is. Restore it from Git.")
    if is_older(VERSION, version):
        raise StudyError(
            f"This study has release {version}, and the installed one is {VERSION}. A study cannot "
            "be downgraded. Install a newer release, or `git revert` the study's last upgrade."
        )
    return version


def _study_files(root: Path, released: set[str]) -> Files:
    """The study's code, which must be committed, and the other `released` files that it has."""
    if attempt(root, "git", "cat-file", "-e", "HEAD:./dvc.yaml").returncode:
        raise StudyError(
            "The study is not in Git, which an upgrade needs so that it can be undone. Run "
            "`git init`, `git add -A` and `git commit`, then upgrade again."
        )
    if uncommitted := _uncommitted(root, [*CODE, "dvc.yaml", "requirements.txt", "Makefile"]):
        raise StudyError(
            f"The study has uncommitted changes to its code: {listed(uncommitted, 5)}. Commit "
            "them (`git add -A`, `git commit`) or undo them, then upgrade again."
        )
    names = [*_tracked(root, list(CODE)), *(n for n in sorted(released) if not n.startswith(CODE))]
    return {name: read_file(root / name) for name in names if (root / name).is_file()}


def _refuse_conflicts(merged: Merged) -> None:
    if merged.conflicts:
        reasons = "".join(f"\n  {name}: {why}" for name, why in merged.conflicts.items())
        raise StudyError(
            f"Your changes conflict with release {VERSION}, so nothing was changed.{reasons}"
            "\nChange or undo them, commit, and upgrade again. You can redo an edit afterwards."
        )


def _migrated_ledger(root: Path) -> Files:
    """The ledger's new text, if it needs one. A copy is migrated, as the upgrade may yet fail."""
    if not (root / LEDGER).exists():
        return {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copyfile(root / LEDGER, LEDGER)
        return {LEDGER: read_file(Path(LEDGER))} if journal.migrate(Path()) else {}


def _tracked(root: Path, paths: list[str]) -> list[str]:
    return git(root, "ls-files", "-z", "--", *paths).split("\0")[:-1] if paths else []


def _uncommitted(root: Path, paths: list[str]) -> list[str]:
    """The files in `paths` that are new, changed or deleted since the last commit."""
    changed = git(root, "diff", "-z", "--name-only", "--relative", "HEAD", "--", *paths)
    new = git(root, "ls-files", "-z", "--others", "--exclude-standard", "--", *paths)
    return sorted((changed + new).split("\0")[:-1])


def _commit(root: Path, paths: list[str], message: str) -> list[str]:
    """Commit those of `paths` that have changed, and nothing else. Returns them."""
    if changed := [path for path in paths if _uncommitted(root, [path])]:
        try:
            git(root, "add", "--all", "--", *changed)
            commit(root, message, "--", *changed)
        except BaseException:
            attempt(root, "git", "reset", "--quiet", "--", *changed)
            raise
    return changed


def _apply(root: Path, changes: dict[str, str | None], message: str) -> None:
    """Write or delete each file, and commit. If anything fails, the files are put back."""
    before = {name: (root / name).read_bytes() for name in changes if (root / name).is_file()}
    try:
        for name, text in changes.items():
            if text is None:
                (root / name).unlink()
            else:
                write_file(root / name, text)
        _commit(root, [*CODE, *(name for name in changes if not name.startswith(CODE))], message)
    except BaseException:
        for name in changes:
            if name in before:
                (root / name).write_bytes(before[name])
            else:
                (root / name).unlink(missing_ok=True)
        _remove_leftovers(root)
        raise


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _remove_leftovers(root: Path) -> None:
    """Remove compiled code and empty folders, which Python would take for the old packages."""
    folders = [path for top in CODE for path in (root / top).rglob("*") if path.is_dir()]
    for folder in sorted(folders, reverse=True):
        if folder.name == "__pycache__":
            _remove(folder)
        with suppress(OSError):  # it is not empty
            folder.rmdir()


def _describe_files(old: Files, new: Files, merged: Merged) -> list[str]:
    changed = sum(name in new and new[name] != text for name, text in old.items())
    added, removed = len(new.keys() - old.keys()), len(old.keys() - new.keys())
    edited = [a if a == b else f"{a} (now {b})" for a, b in merged.edited.items()]
    lists = {
        "Kept your own files": merged.own,
        "Kept your edits to": edited,
        "Updated imports of code that has moved in": merged.redirected,
    }
    return [
        f"{counted(changed, 'file')} changed, {added} added and {removed} removed.",
        *(f"{heading}: {listed(names, 10)}." for heading, names in lists.items() if names),
    ]


def _describe_reruns(stages: int, touched: list[str], downstream: list[str]) -> str:
    if len(touched) == stages:
        return "Every stage will rerun, so every model is trained again."
    if not touched:
        return "No stage needs to rerun."
    later = f" If their outputs change, so will {', '.join(downstream)}." if downstream else ""
    return f"These stages will rerun: {', '.join(touched)}.{later}"
