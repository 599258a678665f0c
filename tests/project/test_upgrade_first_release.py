"""Studies made by release 0.1.0, whose code comes from Git's history, are upgraded and run."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextclose.core.params import parse_params
from nextclose.project.scaffold import release_files
from nextclose.project.upgrading.record import RELEASES, Record, blob_id, read_file

REPOSITORY = Path(__file__).parents[2]
FIRST_RELEASE = "7de76cd"
RIDGE = {"kind": "ridge", "input": "returns", "lookbacks": [5], "alpha": "auto"}


@pytest.fixture(scope="module")
def release(tmp_path_factory, study_at):
    """A clone of this repository at release 0.1.0."""
    known = subprocess.run(["git", "cat-file", "-e", FIRST_RELEASE], cwd=REPOSITORY, check=False)
    if known.returncode:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Release 0.1.0 is not in Git's history. Run `git fetch --unshallow`.")
    clone = study_at(tmp_path_factory.mktemp("release"))
    clone.run("git", "clone", "--quiet", "--no-checkout", REPOSITORY, ".")
    clone.run("git", "checkout", "--quiet", "-b", "first", FIRST_RELEASE)
    return clone


@pytest.fixture
def make(release, tmp_path, study_at):
    def make(*options):
        release.nextclose("init", tmp_path / "study", *options)
        return study_at(tmp_path / "study")

    return make


def installed(study, *arguments, **options):
    """Run today's command, as if it were installed. -P keeps the study's code off the path."""
    command = (sys.executable, "-P", "-m", "nextclose", *arguments)
    return study.run(*command, PYTHONPATH=str(REPOSITORY), **options)


def example(release, page, containing):
    text = (release / "docs" / page).read_text(encoding="utf-8")
    return next(code for code in re.findall(r"(?s)```python\n(.*?)```", text) if containing in code)


def ledger(study):
    """The configurations in the ledger, and how many count against the study."""
    entries = json.loads((study / "ledger.json").read_text(encoding="utf-8"))
    return len(entries["configurations"]), len(entries["current"]["configurations"])


def forecasts(study, models):
    table = pd.read_csv(study / "metrics/test_predictions.csv")
    return table.set_index(["series", "origin_date", "horizon"])[models].sort_index()


def run_upgrade_and_run(study, models):
    """Score three Ridge penalties with 0.1.0; the upgraded study must agree with the last run."""
    for alpha in (1, 10):
        study.set({"models.ridge.alpha": alpha}).repro("ledger")
    study.set({"models.ridge.alpha": "auto"}).repro()
    counts, before = ledger(study), forecasts(study, models)
    assert min(counts) >= 3
    study.commit()

    commits = int(study.run("git", "rev-list", "--count", "HEAD"))
    assert "ledger.json is in the new format" in installed(study, "upgrade")
    assert ledger(study) == counts
    assert int(study.run("git", "rev-list", "--count", "HEAD")) == commits + 1
    assert study.run("git", "status", "--porcelain") == ""
    assert not list(study.root.glob("data/windows/*/all.npz"))
    assert "train@ridge" in study.repro()
    assert ledger(study) == counts
    pd.testing.assert_frame_equal(forecasts(study, models), before, rtol=1e-9)
    return counts, before


def test_the_record_of_the_release_is_right(release, make):
    study = make()
    record = Record.model_validate_json((RELEASES / "0.1.0.json").read_bytes())
    names = [n for n in study.run("git", "ls-files").split() if not n.startswith(("data", ".dvc/"))]
    files = {name: read_file(study / name) for name in names}
    files["params.yaml"] = read_file(release / "params.yaml")
    assert record == Record.of("0.1.0", files)
    assert blob_id(files["dvc.yaml"]) == study.run("git", "rev-parse", "HEAD:dvc.yaml").strip()


def test_an_old_study_runs_its_own_code_and_hears_of_the_upgrade(make):
    study = make()
    study.append("nextclose/cli/bundle.py", '\nprint("own code")\n')
    output = installed(study, "bundle", fails=True)
    assert "own code" in output
    assert "`nextclose upgrade`" in output


@pytest.mark.parametrize("history", ["clone", "squashed"])
def test_a_feature_survives_without_the_commit_that_init_makes(release, make, tmp_path, history):
    study = release.copy(tmp_path / "clone") if history == "clone" else make()
    drawdown = example(release, "inputs.md", "def drawdown")
    study.append("nextclose/inputs/features.py", f"\n\n{drawdown}")
    if history == "squashed":
        shutil.rmtree(study / ".git")
        study.run("git", "init")
    study.commit()
    installed(study, "upgrade")
    today = read_file(REPOSITORY / "nextclose/inputs/features.py")
    assert read_file(study / "nextclose/inputs/features.py") == f"{today}\n\n{drawdown}"
    assert "cannot upgrade itself" in study.nextclose("upgrade", fails=True)


@pytest.mark.slow
def test_a_wheel_brings_the_same_files_as_a_checkout(make, study_at, tmp_path):
    study_at(REPOSITORY).run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    study = make()
    study.run(sys.executable, "-P", "-m", "nextclose", "upgrade", PYTHONPATH=str(tmp_path / "site"))
    expected = release_files()
    assert parse_params(read_file(study / "params.yaml")) == parse_params(
        expected.pop("params.yaml")
    )
    assert {name: read_file(study / name) for name in expected} == expected
    assert not (study / "nextclose/scaffold").exists()


@pytest.mark.slow
def test_the_sample_and_reverting_its_upgrade(make):
    study = make().set({"models.lstm": ..., "models.tft": ...})
    counts, before = run_upgrade_and_run(study, ["ridge"])
    study.run("git", "stash", "--include-untracked")
    study.run("git", "revert", "--no-edit", "HEAD")
    assert "0.1.0" in study.nextclose("--version")
    study.repro()
    pd.testing.assert_frame_equal(forecasts(study, ["ridge"]), before)
    study.set({"models.ridge.alpha": 3}).repro("ledger")
    assert ledger(study) == (counts[0] + 1, counts[1] + 1)


@pytest.mark.slow
def test_many_series_with_a_covariate(make, prices, tmp_path):
    table = prices(series=("AAA", "BBB", "CCC"))
    table.to_csv(tmp_path / "prices.csv", index=False)
    fear = table[["date"]].drop_duplicates()
    fear["fear"] = 20 + np.random.default_rng(1).normal(size=len(fear))
    fear.to_csv(tmp_path / "fear.csv", index=False)
    files = ("--data", tmp_path / "prices.csv", "--covariate", tmp_path / "fear.csv")
    study = make(*files, "--basis", "adjusted")
    twin = RIDGE | {"input": "returns_covariates", "pooled": True}
    study.set({"models": {"ridge": dict(RIDGE), "ridge_covariates": twin}})
    run_upgrade_and_run(study, ["ridge", "ridge_covariates"])
    assert "No price has changed" in installed(study, "use")


@pytest.mark.slow
def test_the_manuals_model_and_feature_and_a_copy_of_gru(release, make, prices, tmp_path):
    prices().to_csv(tmp_path / "prices.csv", index=False)
    study = make("--data", tmp_path / "prices.csv", "--basis", "adjusted")
    study.append("nextclose/models/analogue.py", example(release, "models.md", "neighbours"))
    study.append("nextclose/inputs/features.py", "\n\n" + example(release, "inputs.md", "drawdown"))
    shutil.copyfile(study / "nextclose/models/gru.py", study / "nextclose/models/mine.py")
    small = {"input": "returns", "lookbacks": [5]}
    models = {
        "ridge": dict(RIDGE),
        "analogue": {"kind": "analogue", **small, "neighbours": 50},
        "mine": {"kind": "mine", **small, "units": 4, "epochs": 1},
    }
    study.set({"models": models, "inputs.returns.features": ["drawdown"]})
    run_upgrade_and_run(study, ["ridge", "analogue"])
    assert forecasts(study, ["mine"]).notna().all(axis=None)
