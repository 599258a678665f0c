"""`nextclose bundle`: one ZIP from which someone else can check and rerun the study."""

import re
import shutil
from copy import deepcopy
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.core.params import read_params
from nextclose.core.settings import parse
from nextclose.datasets.fetch.downloads import public_url
from nextclose.datasets.fetch.sources import is_url
from nextclose.datasets.settings import DataSettings
from nextclose.project.bundling import agreement, archive, contents, notebook, readme, versions
from nextclose.project.bundling.choice import ChosenNotebook, choose_notebook
from nextclose.project.bundling.workspace import workspace
from nextclose.project.checking.staleness import stale_stages
from nextclose.project.git import attempt
from nextclose.reporting.notebook.plain import DATA_FILE, LAYERS, RESULTS, UNWRITTEN

DEFAULT_NAME = "bundle.zip"
LISTED = 5
# What coursework usually asks for. A file in notes/ counts if its name has the word in it.
HANDED_IN = {"ai": "log of AI use (notes/ai_use.md)", "video": "video link (notes/video.md)"}


def bundle(
    root: Path,
    output: Path | None,
    with_data: bool,
    with_pipeline: bool = False,
    short_notebook: bool = False,
) -> None:
    root = root.resolve()
    params = read_params(root)
    data = parse(DataSettings, params["data"], "data")
    target = _target(root, output)
    _refuse_secrets(root, data)

    with workspace(root, target) as scratch:
        _require_current(root)
        choice = choose_notebook(root, params, data, short_notebook)
        with_pipeline = with_pipeline or choice.needs_pipeline
        packed = scratch / "packed"
        contents.copy_files(contents.study_files(root, data, with_data, with_pipeline), packed)
        if with_pipeline:
            contents.make_runnable(packed, root, data)
        compared = _add_notebook(packed, root, data, choice, with_pipeline)
        _add_readme(packed, root, params, data, choice, compared, with_data, with_pipeline)
        showing = [name for name in contents.SHOWING_PRICES if (packed / name).exists()]
        verb = "Replaced" if target.exists() else "Wrote"
        count = archive.write(packed, target)

    megabytes = target.stat().st_size / 1e6
    print(f"{verb} {target if output else target.name}: {count} files, {megabytes:.1f} MB.")
    # The file is read again, because the user may have edited it while the notebook was running.
    if not (choice.edited or notebook.read_edited(root / notebook.NAME)):
        notebook.write_standard(root / notebook.NAME, choice.notebook)
        print(f"To add to the notebook, edit {notebook.NAME} in the study and bundle again.")
    if with_data:
        print("It includes the data. Check that the data's licence lets you pass it on.")
    else:
        needed = ", and the notebook cannot run again without it" if choice.plain else ""
        print(f"The data is left out{needed}; --with-data includes it.")
        print(f"These results still show prices: {', '.join(showing)}")
    if empty := readme.empty_provenance(root, data):
        print(
            f"Empty provenance fields: {', '.join(f'data.{key}' for key in empty)}. "
            "Fill them in params.yaml, run `dvc repro`, and bundle again."
        )
    if choice.plain:
        _remind(root, choice.notebook)


def _add_notebook(
    packed: Path, root: Path, data: DataSettings, choice: ChosenNotebook, with_pipeline: bool
) -> list[agreement.Compared]:
    """Run the notebook and add it to `packed`. A plain one is compared with the pipeline."""
    # The notebook runs on a copy, which shows that the bundle is complete and keeps any cell from
    # changing it. With the pipeline, the user's own cells may also read what `dvc repro` makes.
    trial = Path(shutil.copytree(packed, packed.with_name("trial")))
    made = ["data", "models", "metrics"] if choice.edited and with_pipeline else [DATA_FILE]
    contents.copy_files(contents.walk(root, made) | contents.input_files(root, data), trial)
    trains = ", which trains each model again" if choice.plain else ""
    print(f"Running {'your' if choice.edited else 'the'} notebook{trains} ...", flush=True)
    executed, compared = deepcopy(choice.notebook), []
    notebook.execute(executed, trial, root)

    if choice.plain:
        compared = agreement.compare(trial, root, choice.plain)
        contents.copy_files(contents.walk(trial, [RESULTS]), packed)
        notebook.set_last_section(executed, readme.agreement_section(root, compared))
        _print_agreement(compared)
    notebook.write(packed / notebook.NAME, executed)
    return compared


def _add_readme(
    packed: Path,
    root: Path,
    params: dict[str, Any],
    data: DataSettings,
    choice: ChosenNotebook,
    compared: list[agreement.Compared],
    with_data: bool,
    with_pipeline: bool,
) -> None:
    """Add the README, and the lists of packages that it refers to."""
    pins = (root / "requirements.txt").read_text(encoding="utf-8-sig")
    in_use = versions.installed(pins)
    if with_pipeline:
        write_text(packed / "versions.txt", versions.report(in_use))
        write_text(packed / "requirements-notebook.txt", versions.without_kernel(pins))
    else:
        has_network = any(block["kind"] in LAYERS for block in params["models"].values())
        write_text(packed / "requirements.txt", versions.plain_requirements(in_use, has_network))
    text = readme.render(
        root,
        params,
        data,
        with_data=with_data,
        with_pipeline=with_pipeline,
        edited=choice.edited,
        checked=readme.agreement_section(root, compared) if compared else None,
        has_notes=(packed / contents.NOTES).is_dir(),
        machine=versions.machine(),
        off_pin=versions.off_pin(pins, in_use),
    )
    write_text(packed / "README.md", text)


def _print_agreement(compared: list[agreement.Compared]) -> None:
    exact = ", ".join(row.name for row in compared if row.allowed is None)
    print(f"The notebook and the pipeline agree on the test dates, and on {exact}.")
    for row in compared:
        if row.allowed is not None:
            print(
                f"The figures of {row.name} are the notebook's own: its RMSE is {row.notebook:.5g} "
                f"and the pipeline's {row.pipeline:.5g}; they may differ by {row.allowed:.4g}."
            )


def _remind(root: Path, workflow: NotebookNode) -> None:
    """Name the parts of a hand-in that only the student can supply, and has not yet."""
    notes = contents.walk(root, [contents.NOTES])
    names = " ".join(name for name, path in notes.items() if path.stat().st_size)
    words = re.findall("[a-z]+", names.lower())
    for word, wanted in HANDED_IN.items():
        if word not in words:
            print(f"There is no {wanted}. Add one if your course asks for it.")
    if any(UNWRITTEN in cell.source for cell in workflow.cells):
        print('The notebook\'s section "Your interpretation" is still yours to write.')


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
    files = filter(None, [data, *data.covariates, data.membership])
    for url in filter(is_url, (data.url or "", *(file.source for file in files))):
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
