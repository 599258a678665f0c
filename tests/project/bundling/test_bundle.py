import contextlib
import hashlib
import html
import json
import os
import signal
import sys
import time
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat import v4

from nextclose.core.errors import StudyError
from nextclose.project.bundle import bundle
from nextclose.project.bundling import archive, notebook
from nextclose.reporting.notebook.cells import results_notebook

NOTEBOOK = "stock_forecasting.ipynb"
NAMES = ("$x^$", "<script>", "=1+1")


def unpacked(path):
    with zipfile.ZipFile(path) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def outputs(files):
    cells = nbformat.reads(files[NOTEBOOK].decode(), 4).cells
    return [output for cell in cells for output in cell.get("outputs", [])]


def printed(files):
    return "".join(output.get("text", "") for output in outputs(files))


def tree(root):
    """Every file but the lock, and DVC's and Python's own working files."""
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and {".dvc", ".git", "__pycache__", "bundle.lock"}.isdisjoint(path.parts)
    }


def own_notebook(study, *sources):
    cells = [v4.new_code_cell(source, metadata={"executionInfo": "a user"}) for source in sources]
    kernel = {"name": "elsewhere", "display_name": "Elsewhere"}
    nbformat.write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), study / NOTEBOOK)


@pytest.fixture(scope="module")
def bundled(new_study, prices, blocks, tmp_path_factory):
    """Awkward names, three series, a covariate, two horizons and refits, without the data."""
    covariate = tmp_path_factory.mktemp("covariate") / "other.csv"
    table = prices(seed=3)[["date", "close"]].rename(columns={"close": "<script>"})
    table.to_csv(covariate, index=False)
    options = ["--covariate", covariate, "--market", "<script>$x^$</script>"]
    models = {"ridge": blocks["ridge"] | {"refit_every": 40, "lookbacks": [3, 5]}}
    study = new_study(prices(series=NAMES), *options, models=models)
    study.set({"horizon": 2, "inputs.returns.covariates": ["*"], "plot.series": "<script>"})
    study.set({"inputs.returns_covariates": ...}).repro()
    (study / "notes/figures").mkdir(parents=True, exist_ok=True)
    (study / "notes/figures/é log.txt").write_bytes(b"mine\r\n\xff")
    study.dvc("remote", "add", "store", study.root.parent / "remote")
    study.commit()
    before = tree(study.root)
    said = study.nextclose("bundle")
    return study, unpacked(study / "bundle.zip"), said, before


def test_the_notebook_shows_the_pipelines_results(bundled):
    _, files, said, _ = bundled
    assert "no code for horizon: 2, so this study gets the short one" in said
    assert printed(files).startswith(json.loads(files["metrics/verdicts.json"])["headline"])
    cells = nbformat.reads(files[NOTEBOOK].decode(), 4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert all(cell.outputs for cell in code)
    assert sum("image/png" in output.get("data", {}) for output in outputs(files)) >= 7


def test_it_holds_the_study_the_notes_and_every_checksum(bundled):
    study, files, _, _ = bundled
    for name in (
        *("dvc.yaml", "dvc.lock", "params.yaml", "requirements.txt", "ledger.json", "report.html"),
        *("stages/train.py", "nextclose/models/ridge.py", "metrics/test_predictions.csv"),
        *("plots/test/forecasts.png", "notes/figures/é log.txt"),
    ):
        assert files[name] == (study / name).read_bytes()
    listed = {line[66:]: line[:64] for line in files["SHA256SUMS"].decode().splitlines()}
    assert listed == {
        name: hashlib.sha256(content).hexdigest()
        for name, content in files.items()
        if name != "SHA256SUMS" and not name.endswith("/")
    }
    assert "\npandas==" in files["versions.txt"].decode()
    hosted = files["requirements-notebook.txt"].decode()
    assert "\ntensorflow==" in hosted and "\nipykernel==" not in hosted


def test_without_the_data_it_says_where_that_goes_and_what_shows_prices(bundled, prices):
    study, files, said, _ = bundled
    assert [name for name in files if name.startswith(("data", "models"))] == [
        "data/input/covariates/"
    ]
    # Results show test prices, and nothing gives the earlier history away.
    early, late = (repr(float(prices()["close"][row]))[:12].encode() for row in (50, 390))
    assert not [name for name, content in files.items() if early in content]
    showing = [name for name, content in files.items() if late in content]
    named = tuple(said.partition("still show prices: ")[2].splitlines()[0].split(", "))
    assert showing and all(name.startswith(named) for name in showing)
    digest = hashlib.sha256((study / "data/input/prices.csv").read_bytes()).hexdigest()
    assert f"`data/input/prices.csv`, SHA-256 `{digest}`" in files["README.md"].decode()


def test_empty_provenance_fields_are_named(bundled):
    _, files, said, _ = bundled
    assert "fields: data.currency, data.url, data.retrieved, data.licence." in said
    assert "- Licence: not recorded" in files["README.md"].decode()


def test_the_readme_has_the_caveats_and_the_chosen_settings(bundled):
    _, files, _, _ = bundled
    readme = files["README.md"].decode()
    assert "was assumed. Too long a delay" in readme.partition("## Limitations")[2]
    assert "was assumed. Too long a delay" in printed(files)
    assert "--preset" not in readme and "Ticker" not in readme
    assert "chose `lookback: 3`" in readme or "chose `lookback: 5`" in readme


def test_names_stay_text(bundled):
    _, files, _, _ = bundled
    pages = [o["data"]["text/html"] for o in outputs(files) if "text/html" in o.get("data", {})]
    assert all("<script" not in page and "mathjax_ignore" in page for page in pages)
    assert all(html.escape(name) in "".join(pages) for name in NAMES)
    assert not any("text/markdown" in output.get("data", {}) for output in outputs(files))
    assert r"Market: &lt;script&gt;\$x^\$&lt;/script&gt;" in files["README.md"].decode()


def test_nothing_names_this_machine(bundled):
    study, files, _, _ = bundled
    for place in (study.root.parent, Path(sys.prefix)):
        spelled = str(place).encode()
        assert not [name for name, content in files.items() if spelled in content]


def test_the_study_gains_the_zip_and_a_notebook_to_edit_and_git_sees_neither(bundled):
    study, _, _, before = bundled
    after = tree(study.root)
    assert after.keys() - before.keys() == {"bundle.zip", NOTEBOOK}
    assert {name: after[name] for name in before} == before
    assert not outputs(after)
    assert notebook.read_edited(study / NOTEBOOK) is None
    assert study.run("git", "status", "--porcelain") == ""


def test_an_edited_notebook_runs_in_this_interpreter_and_is_left_alone(
    study, tmp_path, monkeypatch
):
    broken = {"argv": ["no-such-python"], "display_name": "Another", "language": "python"}
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps(broken), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (study / "data/input/older.csv").write_text("another vendor's", encoding="utf-8")
    study.repro()
    own_notebook(
        study,
        f"import os, sys; assert sys.prefix == {sys.prefix!a}; print(os.getcwd(), sys.prefix)",
        "print(len(open('data/clean/prices.csv').readlines())); print('noise', file=sys.stderr)",
        "open('ledger.json', 'w').close()",
    )
    before = tree(study.root)
    bundle(study.root, tmp_path / "out.zip", with_data=True)

    files = unpacked(tmp_path / "out.zip")
    assert printed(files) == ". <python>\n401\n"
    assert b"a user" not in files[NOTEBOOK] and b"Elsewhere" not in files[NOTEBOOK]
    assert tree(study.root) == before
    for name in ("ledger.json", "data/input/prices.csv", "data/clean/prices.csv"):
        assert files[name] == before[name]
    assert "data/input/older.csv" not in files


def test_a_failing_notebook_leaves_everything_as_it_was(study):
    own_notebook(study, "x = 1", "x / 0")
    before = tree(study.root)
    with pytest.raises(StudyError, match=r"code cell 2 \(`x / 0`\): ZeroDivisionError"):
        bundle(study.root, None, with_data=False)
    assert tree(study.root) == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda study: study.set({"models.ridge.alpha": 5.0}), "models.ridge"),
        (lambda study: study.append("metrics/test/ridge.json", " "), "test is modified"),
        (lambda study: (study / "report.html").unlink(), "report.html is deleted"),
        (lambda study: study.append("data/input/prices.csv", "\n"), "input is modified"),
    ],
)
def test_a_stale_study_is_refused(study, change, named):
    change(study)
    with pytest.raises(StudyError, match=f"(?s)stale.*{named}"):
        bundle(study.root, None, with_data=False)
    assert not list(study.root.glob("*.zip")) and not (study / NOTEBOOK).exists()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("params.yaml", "ends in .zip"),
        ("notes.zip", "is not a bundle"),
        ("metrics/test/a.zip", "inside metrics/"),
        ("nowhere/a.zip", "does not exist"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(study, output, message):
    (study / "notes.zip").write_bytes(b"mine")
    before = tree(study.root)
    with pytest.raises(StudyError, match=message):
        bundle(study.root, study / output, with_data=False)
    assert tree(study.root) == before


def test_a_key_in_a_url_is_not_passed_on(study):
    study.set({"data.url": "https://example.invalid/a.csv?apikey=hush"})
    with pytest.raises(StudyError, match="password or key") as refused:
        bundle(study.root, None, with_data=False)
    assert "hush" not in str(refused.value)


@pytest.mark.slow
def test_the_users_cells_may_use_the_python_functions(study):
    workflow = results_notebook()
    added = "from nextclose import study\nprint(len(study.load_prices()), len(study.forecast()))"
    workflow.cells.append(v4.new_code_cell(added))
    nbformat.write(workflow, study / NOTEBOOK)
    assert "Running your notebook" in study.nextclose("bundle")
    files = unpacked(study / "bundle.zip")
    assert printed(files).endswith("400 3\n")
    readme = files["README.md"].decode()
    assert readme.index("\ndvc repro") < readme.index("\njupyter execute")


def start_a_long_bundle(study, tmp_path):
    """A `bundle` whose notebook is asleep, its kernel, and its folder for temporary files."""
    mark, scratch = tmp_path / "kernel.pid", tmp_path / "scratch"
    scratch.mkdir()
    announce = f"import os, time; print(os.getpid(), file=open({str(mark)!a}, 'w'), flush=True)"
    own_notebook(study, "import tempfile; tempfile.mkstemp()", announce, "time.sleep(600)")
    process = study.start(sys.executable, "-m", "nextclose", "bundle", TMPDIR=str(scratch))
    while not (mark.exists() and mark.read_text(encoding="utf-8")):
        assert process.poll() is None
        time.sleep(0.1)
    return process, psutil.Process(int(mark.read_text(encoding="utf-8"))), scratch


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_leaves_no_kernel_and_no_file(study, tmp_path):
    before = tree(study.root)
    process, kernel, scratch = start_a_long_bundle(study, tmp_path)
    process.send_signal(signal.SIGINT)
    said, _ = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in said
    assert not kernel.is_running()
    (study / NOTEBOOK).unlink()
    assert tree(study.root) == before and not list(scratch.iterdir())


def test_the_next_bundle_clears_what_a_killed_one_left(study, tmp_path):
    before = tree(study.root)
    process, kernel, scratch = start_a_long_bundle(study, tmp_path)
    with pytest.raises(StudyError, match="already being bundled"):
        bundle(study.root, None, with_data=False)
    process.kill()
    process.communicate(timeout=120)
    deadline = time.monotonic() + 60
    with contextlib.suppress(psutil.NoSuchProcess):
        while kernel.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the kernel outlived the bundle"
            time.sleep(0.1)
    # This is what remains if the kill comes later, while the ZIP is being written.
    archive.partial_path(study / "bundle.zip").write_bytes(b"PK")
    assert len(tree(study.root)) > len(before) + 100

    own_notebook(study, "x = 1")
    bundle(study.root, tmp_path / "elsewhere.zip", with_data=False)
    (study / NOTEBOOK).unlink()
    assert tree(study.root) == before and not list(scratch.iterdir())
