"""`nextclose init`: a new, self-contained study."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from nextclose.core.errors import StudyError
from nextclose.core.files import write_text
from nextclose.datasets.cleaning.answers import AnswerFile
from nextclose.datasets.fetch.sources import SAMPLE
from nextclose.datasets.settings import CleanSettings
from nextclose.datasets.versions import incoming
from nextclose.datasets.versions.incoming import Incoming
from nextclose.datasets.versions.store import installing
from nextclose.project import params_file, presets, scaffold
from nextclose.project.preview import NO_PROVENANCE, preview_data
from nextclose.project.request import Request


def init(directory: Path, preset_name: str, request: Request) -> None:
    root = directory.expanduser().resolve()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise StudyError(f"{directory} already exists and is not empty. Choose a new folder.")
    if root.is_relative_to(scaffold.LIBRARY.resolve()):
        raise StudyError(f"{directory} is inside nextclose's own code. Choose another folder.")
    preset = presets.read_preset(preset_name)
    own = {} if request.source else preset.get("data", {})
    source, expected = (
        request.source or own.get("source", SAMPLE),
        request.sha256 or own.get("sha256"),
    )
    public = [own.get("source", ""), request.data.get("url", "")]

    with tempfile.TemporaryDirectory() as scratch:
        prices = incoming.gather(source, root, Path(scratch), public)
        incoming.require_checksum(prices, expected)
        covariates = incoming.gather_covariates(request.covariates, root, Path(scratch), public)
        membership = incoming.gather_membership(request.membership, None, root, Path(scratch))
        params = _params(preset, prices, covariates, request)
        answers = AnswerFile()
        preview = preview_data(params, prices, covariates, answers, membership)
        if "calendar" in request.data:
            preview.lines += presets.add_holidays(params)
        preview.lines += presets.adapt_to_data(
            params, new_kind=True, new_covariates=bool(covariates)
        )
        if presets.uses_covariates(params) and not covariates:
            preview.lines.append("This preset needs covariates: `nextclose use --covariate FILE`.")
        with _removed_on_failure(root), installing(root, [prices, *covariates, *membership]):
            scaffold.copy_scaffold(root)
            write_text(root / "params.yaml", params_file.dump(params))
            answers.save(root)
            scaffold.track_inputs(root)
            scaffold.first_commit(root)

    print(f"Made the study {directory}, with the models {', '.join(params['models'])}.")
    preview.show(_next_steps(directory))


def _params(
    preset: dict[str, Any], prices: Incoming, covariates: list[Incoming], request: Request
) -> CommentedMap:
    params = params_file.load((scaffold.SCAFFOLD / "params.yaml").read_text(encoding="utf-8-sig"))
    params_file.update(params["data"], {"kind": "price"} | NO_PROVENANCE | prices.provenance)
    params_file.update(params["clean"], CleanSettings().model_dump())
    if preset.get("data", {}).get("sha256", prices.sha256) != prices.sha256:
        # The preset's columns, dates and provenance describe its own file only.
        preset = {key: value for key, value in preset.items() if key not in ("data", "clean")}
    presets.apply_preset(params, preset)
    pins = {**prices.pin, "covariates": [covariate.pin for covariate in covariates]}
    params_file.update(params["data"], pins | request.data)
    params_file.update(params["clean"], request.clean)
    return params


@contextmanager
def _removed_on_failure(root: Path) -> Iterator[None]:
    """Make `root`, which is absent or empty, and undo everything if the block fails."""
    made = [folder for folder in (root, *root.parents) if not folder.exists()]
    try:
        root.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        # Git and DVC make files read-only, which stops their removal on Windows.
        for path in root.rglob("*"):
            path.chmod(0o700)
        for path in root.glob("*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for folder in made:
            if folder.exists():
                folder.rmdir()
        raise


def _next_steps(directory: Path) -> list[str]:
    name = f'"{directory}"' if os.name == "nt" else shlex.quote(str(directory))
    steps = [
        f"cd {name}",
        "dvc repro                   # run the study; the answer is in report.html",
        "dvc repro plot_validation   # use this while tuning: it leaves the test dates unseen",
    ]
    if shutil.which("dvc") is None:
        steps.insert(0, f"(activate the environment in {sys.prefix}, which has dvc)")
    return steps
