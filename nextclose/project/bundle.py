"""`nextclose bundle`: one ZIP from which someone else can check and rerun the study."""

import shutil
import tempfile
from pathlib import Path

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json, write_text
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.datasets.fetch.downloads import public_url
from nextclose.datasets.fetch.sources import is_url
from nextclose.datasets.settings import DataSettings
from nextclose.project.bundling import archive, contents, notebook, readme, versions
from nextclose.project.checking.staleness import stale_stages
from nextclose.project.git import attempt
from nextclose.reporting.notebook.cells import results_notebook

DEFAULT_NAME = "bundle.zip"
LISTED = 5


def bundle(root: Path, output: Path | None, with_data: bool) -> None:
    root = root.resolve()
    params = parse_params((root / "params.yaml").read_text(encoding="utf-8-sig"))
    data = parse(DataSettings, params["data"], "data")
    target = _target(root, output)
    _refuse_secrets(root, data)
    _require_current(root)
    own = root / notebook.NAME
    edited = notebook.read_edited(own)
    workflow = edited or results_notebook()
    files = contents.study_files(root, data, with_data)
    empty = readme.empty_provenance(data, read_json(root / "metrics/cleaning.json")["basis"])
    showing = [name for name in contents.SHOWING_PRICES if (root / name).exists()]

    with tempfile.TemporaryDirectory(prefix="nextclose-bundle-") as scratch:
        packed, trial = Path(scratch, "packed"), Path(scratch, "trial")
        contents.copy_files(files, packed)
        contents.make_runnable(packed, root, data)
        pins = (root / "requirements.txt").read_text(encoding="utf-8-sig")
        in_use = versions.installed(pins)
        write_text(packed / "versions.txt", versions.report(in_use))
        write_text(packed / "requirements-notebook.txt", versions.without_kernel(pins))
        text = readme.render(
            root,
            params,
            data,
            with_data=with_data,
            edited=edited,
            empty=empty,
            has_report="report.html" in files,
            has_notes=(packed / contents.NOTES).is_dir(),
            machine=versions.machine(),
            off_pin=versions.off_pin(pins, in_use),
        )
        write_text(packed / "README.md", text)

        # The notebook runs on a copy, which shows that the bundle is complete and keeps any cell
        # from changing it. The user's own cells may also read what `dvc repro` makes.
        shutil.copytree(packed, trial)
        made = contents.walk(root, ["data", "models", "metrics"] if edited else [])
        contents.copy_files(made | contents.input_files(root, data), trial)
        print(f"Running {'your' if edited else 'the'} notebook ...", flush=True)
        notebook.execute(workflow, trial, root)
        notebook.write(packed / notebook.NAME, workflow)
        verb = "Replaced" if target.exists() else "Wrote"
        count = archive.write(packed, target)

    megabytes = target.stat().st_size / 1e6
    print(f"{verb} {target if output else target.name}: {count} files, {megabytes:.1f} MB.")
    if not edited:
        notebook.write_standard(own, results_notebook())
        print(f"To add to the notebook, edit {own.name} in the study and bundle again.")
    if with_data:
        print("It includes the data. Check that the data's licence lets you pass it on.")
    else:
        print(
            f"The data, its cleaned snapshot and {contents.WHOLE_HISTORY} are left out; "
            "--with-data includes them.\nThese results still show prices: "
            + ", ".join([*showing, notebook.NAME])
        )
    if empty:
        print(
            f"Empty provenance fields: {', '.join(f'data.{key}' for key in empty)}. "
            "Fill them in params.yaml, run `dvc repro`, and bundle again."
        )


def _target(root: Path, output: Path | None) -> Path:
    target = output.absolute() if output else root
    if target.is_dir():
        target /= DEFAULT_NAME
    if target.suffix.lower() != ".zip":
        raise StudyError(f"--output is {output}. Name a folder, or a file that ends in .zip.")
    for name in (*contents.PIPELINE, *contents.RESULTS, contents.NOTES, "data", "models"):
        if target.resolve().is_relative_to(root / name):
            raise StudyError(
                f"--output is inside {name}/, which is part of the study. Move it out."
            )
    archive.require_free(target)
    return target


def _refuse_secrets(root: Path, data: DataSettings) -> None:
    """A URL typed into params.yaml may hold a key. Its query passes once the user commits it."""
    committed = attempt(root, "git", "show", "HEAD:./params.yaml").stdout
    for url in filter(is_url, (data.url or "", data.source, *(c.source for c in data.covariates))):
        if public_url(url, with_query=url in committed) != url.partition("#")[0].rstrip("?"):
            raise StudyError(
                f"params.yaml: the URL {public_url(url)} may hold a password or key, which the "
                "bundle would pass on. Take it out and run `dvc repro` or, if what follows the `?` "
                "is harmless, commit params.yaml."
            )


def _require_current(root: Path) -> None:
    if not (root / "ledger.json").exists():
        raise StudyError(
            "The study has not run yet as far as its test scores. Run `dvc repro` first."
        )
    if changes := stale_stages(root, may_be_absent=[]):
        more = [f"... and {len(changes) - LISTED} more"] if len(changes) > LISTED else []
        complaint = "The study is stale. Run `dvc repro`, then bundle again."
        raise StudyError("\n  ".join([complaint, *changes[:LISTED], *more]))
