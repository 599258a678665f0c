"""A reader unpacks a bundle in an empty folder and types what its README says."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(shutil.which("bash") is None, reason="types the README's Linux commands"),
]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The place of one new environment. The first README fills it and the others share it."""
    return tmp_path_factory.mktemp("environment")


def follow_readme(study, options, folder, environment):
    """Unpack and rerun a bundle. Its results must repeat byte for byte, as this is one machine."""
    study.nextclose("bundle", *options)
    with zipfile.ZipFile(study / "bundle.zip") as archive:
        archive.extractall(folder)
        bundled = {
            name: archive.read(name)
            for name in archive.namelist()
            if name.startswith(("metrics/", "ledger.json", "notebook_results/test_"))
        }
    readme = (folder / "README.md").read_text(encoding="utf-8")
    for name in re.findall(r"(?m)^- `(data/input/.+?)`, SHA-256", readme):
        shutil.copyfile(study / name, folder / name)

    (commands,) = re.findall(r"(?s)```sh\n(.*?)```", readme)
    commands = commands.replace(".venv", str(environment))
    # The interpreter from which this environment was made, with none of its packages.
    path = os.pathsep.join([str(Path(sys.base_prefix, "bin")), os.defpath])
    outer = ("PYTHON", "VIRTUAL_ENV", "DVC_", "JUPYTER")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(outer)}
    done = subprocess.run(
        ["bash", "-e", "-c", f"sha256sum --quiet -c SHA256SUMS\n{commands}"],
        cwd=folder,
        env=variables | {"PATH": path},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("Running stage 'evaluate'" in done.stdout) == (folder / "dvc.yaml").exists()
    assert {name: (folder / name).read_bytes() for name in bundled} == bundled
    cells = json.loads((folder / "rerun.ipynb").read_text(encoding="utf-8"))["cells"]
    assert all(cell["outputs"] for cell in cells[-3:] if cell["cell_type"] == "code")


def test_the_sample_needs_no_file(new_study, tmp_path, environment):
    study = new_study(None, "--preset", "coursework", models=None)
    study.nextclose("use", "sample")
    study.repro()
    follow_readme(study, ["--with-pipeline"], tmp_path / "é handed in", environment)


def test_the_coursework_zip_needs_only_its_short_requirements(new_study, tmp_path):
    study = new_study(models=("ridge", "lstm"))
    study.repro()
    follow_readme(study, ["--with-data"], tmp_path / "unpacked", tmp_path / "environment")


def test_data_that_the_reader_supplies(new_study, prices, blocks, tmp_path, environment):
    covariate = prices(seed=3)[["date", "close"]].rename(columns={"close": "fear"})
    covariate.to_csv(tmp_path / "fear.csv", index=False)
    tft = {"kind": "tft", "input": "returns_covariates", "lookbacks": [5], "epochs": 1}
    models = {"ridge": blocks["ridge"] | {"search": {"alpha": [1.0, 99.0]}}, "tft": tft}
    table = prices(series=("AAA", "BBB"))
    study = new_study(table, "--covariate", tmp_path / "fear.csv", models=models)
    study.set({"models.tft.pooled": True}).repro()
    follow_readme(study, [], tmp_path / "unpacked", environment)


def test_a_quantity_with_its_data_and_no_validation(
    new_study, prices, blocks, tmp_path, environment
):
    table = prices()[["date", "close"]].assign(close=lambda rows: rows["close"] - 100)
    models = {"lstm": blocks["lstm"] | {"patience": None, "seeds": 2}}
    study = new_study(table, "--kind", "quantity", models=models)
    study.set({"inputs.returns.target": "difference", "evaluate.season": 5})
    study.set({"split.validation_end": None}).repro()
    follow_readme(study, ["--with-data"], tmp_path / "unpacked", environment)
