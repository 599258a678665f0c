"""The plain notebook, its comparison with the pipeline, and the coursework ZIP."""

import ast
import dataclasses
import hashlib
import itertools
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from nbformat import v4

from nextclose.core.errors import StudyError
from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.datasets.settings import DataSettings
from nextclose.project.bundle import bundle
from nextclose.project.bundling import agreement, notebook
from nextclose.project.bundling.choice import choose_notebook
from nextclose.project.bundling.plain_study import NotPlain, plain_study
from nextclose.reporting.notebook.plain import UNWRITTEN, configuration_cell, plain_notebook

NOTEBOOK = "stock_forecasting.ipynb"
PREDICTIONS = "notebook_results/test_predictions.csv"
AWKWARD = '$x^$ "<b>" \'\\\n```\n{{ 1 }}'


def settings_of(study):
    params = parse_params((study / "params.yaml").read_text(encoding="utf-8"))
    return study.root, params, parse(DataSettings, params["data"], "data")


def code_of(workflow):
    return "\n\n\n".join(cell.source for cell in workflow.cells if cell.cell_type == "code") + "\n"


def unzip(study, folder):
    with zipfile.ZipFile(study / "bundle.zip") as archive:
        archive.extractall(folder)
        return set(archive.namelist())


def edit(study, old, new):
    """Save the study's plain notebook as a user would, with one change."""
    workflow = choose_notebook(*settings_of(study), short=False).notebook
    (cell,) = (cell for cell in workflow.cells if old in cell.source)
    cell.source = cell.source.replace(old, new)
    notebook.write(study / NOTEBOOK, workflow)


@pytest.fixture(scope="module")
def coursework(new_study, blocks, tmp_path_factory):
    """A small coursework study, its unpacked ZIP, the names in that, and what `bundle` printed."""
    models = {"ridge": blocks["ridge"], "lstm": blocks["lstm"] | {"lookbacks": [2, 5]}}
    study = new_study(models=models)
    study.set({"data.market": AWKWARD, "data.currency": "$x^$"}).repro()
    (study / "notes").mkdir(exist_ok=True)
    (study / "notes/AI-use log.txt").write_text("None was used.", encoding="utf-8")
    said = study.nextclose("bundle", "--with-data")
    folder = tmp_path_factory.mktemp("marker") / "unpacked"
    return study, folder, unzip(study, folder), said


def test_the_zip_holds_what_a_marker_opens_and_no_pipeline(coursework):
    _, folder, names, _ = coursework
    results = ["forecasts.png", "learning_curves.png", "splits.png"]
    results += ["lookbacks.csv", "test_predictions.csv", "test_scores.csv"]
    assert names == {
        *(NOTEBOOK, "README.md", "requirements.txt", "report.html", "SHA256SUMS", "params.yaml"),
        *("ledger.json", "metrics/cleaning.json", "metrics/provenance.json", "metrics/scores.csv"),
        *("data/clean/prices.csv", "data/input/prices.csv", "notes/AI-use log.txt"),
        *(f"notebook_results/{name}" for name in results),
    }
    pins = (folder / "requirements.txt").read_text(encoding="utf-8").splitlines()
    assert len(pins) < 10 and f"pandas=={pd.__version__}" in pins
    assert "dvc" not in (folder / "README.md").read_text(encoding="utf-8")


def test_the_notebook_imports_only_the_usual_libraries(coursework):
    _, folder, _, _ = coursework
    nodes = list(ast.walk(ast.parse(code_of(notebook.read(folder / NOTEBOOK)))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    assert packages == {"keras", "matplotlib", "numpy", "pandas", "sklearn"}


def test_the_notebook_shows_each_step(coursework):
    study, folder, _, _ = coursework
    cells = notebook.read(folder / NOTEBOOK).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text") or output["data"]["text/plain"] for output in outputs)
    split = json.loads((study / "metrics/split.json").read_text(encoding="utf-8"))
    for expected in (
        hashlib.sha256((study / "data/clean/prices.csv").read_bytes()).hexdigest(),
        AWKWARD,
        "non-positive closes",
        *(
            split[name][end]
            for name in ("train", "validation", "test")
            for end in ("first", "last")
        ),
        "'train': (277, 2, 1)",
        "Trainable params",
        "The validation loss is lowest in epoch",
        "Persistence missed by",
    ):
        assert expected in shown
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3


def test_the_test_table_has_the_selected_and_the_shared_lookback(coursework):
    _, folder, _, _ = coursework
    trials = pd.read_csv(folder / "notebook_results/lookbacks.csv").query("model == 'lstm'")
    assert trials["lookback"].tolist() == [2, 5]
    selected = trials.set_index("lookback")["RMSE"].idxmin()
    scores = pd.read_csv(folder / "notebook_results/test_scores.csv", index_col="model")
    extra = {} if selected == 5 else {"lstm at 5": 5}
    assert scores["lookback"].iloc[2:].to_dict() == {"ridge": 5, "lstm": selected} | extra


def test_it_says_whose_figures_they_are_and_what_is_missing(coursework):
    _, folder, _, said = coursework
    section = notebook.read(folder / NOTEBOOK).cells[-1].source
    assert "are the notebook's own" in section
    assert section in (folder / "README.md").read_text(encoding="utf-8")
    assert "on persistence, drift, ridge." in said and "lstm are the notebook's own" in said
    assert "no video link" in said and "AI use" not in said and "yours to write" in said


def test_the_unpacked_notebook_runs_with_only_the_csv_beside_it(coursework, tmp_path):
    _, folder, _, _ = coursework
    workflow, colab = notebook.read(folder / NOTEBOOK), tmp_path / "colab"
    workflow.cells.insert(0, v4.new_code_cell("import sys; sys.modules['nextclose'] = None"))
    colab.mkdir()
    (colab / "prices.csv").write_bytes((folder / "data/clean/prices.csv").read_bytes())
    notebook.execute(workflow, colab, colab)
    assert (colab / PREDICTIONS).read_bytes() == (folder / PREDICTIONS).read_bytes()


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("target_date", lambda dates: dates.shift(), "target_date column"),
        ("persistence", lambda closes: closes.shift(-1), "persistence for 2016"),
        ("ridge", lambda closes: closes * 1.000002, "ridge for 2016"),
        ("lstm", lambda closes: closes * 1.02, "lstm has a test RMSE"),
        ("lstm", lambda closes: closes.shift(), "lstm has a test RMSE of nan"),
        ("lstm", lambda closes: "text", "must write"),
    ],
)
def test_other_forecasts_than_the_pipelines_are_refused(
    coursework, tmp_path, column, change, message
):
    study, folder, _, _ = coursework
    table = pd.read_csv(folder / PREDICTIONS)
    (tmp_path / PREDICTIONS).parent.mkdir()
    table.assign(**{column: change(table[column])}).to_csv(tmp_path / PREDICTIONS, index=False)
    with pytest.raises(StudyError, match=message):
        agreement.compare(tmp_path, study.root, plain_study(*settings_of(study)))


@pytest.mark.slow
def test_ridge_agrees_for_every_target_scaler_and_form(new_study, prices, blocks):
    table = prices()
    table.loc[[50, 380], "volume"] = None
    table.loc[100:101, "volume"] = 0
    columns = {"columns": ["open", "Volume"]}
    inputs = {
        "levels": {"target": "level", "scaler": "minmax", "form": "level"} | columns,
        "changes": {"target": "difference", "scaler": "robust"} | columns,
        "mixed": {"target": "level"} | columns,
        "returns": {"target": "log_return"},
    }
    models = {f"on_{name}": blocks["ridge"] | {"input": name} for name in inputs}
    models["on_changes"]["alpha"] = 0.5
    study = new_study(table, models=models)
    study.set({"inputs": inputs, "split.train_end": "2016-03-05", "split.validation_end": None})
    study.repro()
    said = study.nextclose("bundle")
    assert "on persistence, drift, on_levels, on_changes, on_mixed, on_returns." in said
    assert "cannot run again without it" in said
    assert not [name for name in unzip(study, study.root.parent / "zip") if "data/" in name]


@pytest.mark.slow
def test_other_networks_agree_and_get_a_ridge_and_a_trial(new_study, blocks, tmp_path):
    network = blocks["lstm"] | {"patience": None}
    models = {
        "gru": network | {"kind": "gru", "layers": 2, "dropout": 0.1, "seeds": 2},
        "rnn": network | {"kind": "rnn", "weight_decay": 0.01, "clip_norm": 1.0},
    }
    study = new_study(models=models)
    study.set({"inputs.returns.columns": ["volume"], "split.validation_end": None}).repro()
    study.nextclose("bundle")
    unzip(study, tmp_path)
    trials = pd.read_csv(tmp_path / "notebook_results/lookbacks.csv")
    assert trials["model"].tolist() == ["ridge", "ridge", "gru", "gru", "rnn", "rnn"]
    assert trials["lookback"].tolist() == [3, 5] * 3


def test_every_variant_of_the_notebook_passes_the_linter(coursework, tmp_path):
    study = plain_study(*settings_of(coursework[0]))
    ridge, lstm = study.models.values()
    returns = study.inputs["returns"]
    levels = {"target": "level", "scaler": "minmax", "columns": ["open"], "form": "level"}
    deep = lstm | {"kind": "gru", "layers": 2, "clip_norm": 1.0, "patience": None}
    for number, (models, inputs, validation_end) in enumerate(
        itertools.product(
            [{"ridge": ridge}, {"lstm": lstm}, {"ridge": deep}, {"lstm": lstm, "gru": deep}],
            [{"returns": returns}, {"returns": levels}, {"returns": returns, "levels": levels}],
            [0.85, None],
        )
    ):
        variant = {"models": models, "inputs": inputs, "validation_end": validation_end}
        code = code_of(plain_notebook(dataclasses.replace(study, **variant)))
        (tmp_path / f"variant_{number}.py").write_text(code, encoding="utf-8")
    rules = Path(__file__).parents[3] / "pyproject.toml"
    # A cell shows its last expression, which in a script would be useless (B018).
    options = ["--config", rules, "--ignore", "B018", "--no-cache", "--output-format", "concise"]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *options, tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"question": "volatility"}, "question: volatility"),
        ({"data.kind": "quantity"}, "data.kind: quantity"),
        ({"models.other": {"kind": "arima"}}, "models.other.kind: arima"),
        ({"models.ridge.refit_every": 20}, "models.ridge.refit_every"),
        ({"models.ridge.search": {"alpha": [1.0, 9.0]}}, "models.ridge.search"),
        ({"inputs.returns.features": ["rsi"]}, "inputs.returns.features"),
        ({"inputs.returns.columns": ["*"]}, "columns other than"),
    ],
)
def test_what_the_plain_notebook_cannot_express_is_named(study, changes, named):
    with pytest.raises(NotPlain, match=named):
        plain_study(*settings_of(study.set(changes)))


@pytest.mark.slow
def test_the_students_text_is_kept_and_the_configuration_follows_the_study(study, tmp_path, capsys):
    edit(study, UNWRITTEN, "Ridge tied with persistence.")
    own = (study / NOTEBOOK).read_bytes()
    study.set({"data.licence": "CC0"}).repro()
    bundle(study.root, None, with_data=False)
    said = capsys.readouterr().out
    assert "no longer matches" in said and "yours to write" not in said and "AI use" in said
    assert (study / NOTEBOOK).read_bytes() == own
    assert "dvc.yaml" not in unzip(study, tmp_path / "first")
    bundled = notebook.read(tmp_path / "first" / NOTEBOOK)
    assert "CC0" in configuration_cell(bundled).source
    assert "Ridge tied with persistence." in bundled.cells[-2].source

    # The student goes on from the bundled notebook, and now uses nextclose in it.
    bundled.cells.append(v4.new_code_cell("from nextclose.study import load_scores\nload_scores()"))
    notebook.write(study / NOTEBOOK, bundled)
    bundle(study.root, None, with_data=False)
    assert {"dvc.yaml", PREDICTIONS} <= unzip(study, tmp_path / "second")
    assert len(notebook.read(tmp_path / "second" / NOTEBOOK).cells) == len(bundled.cells)


def test_a_leak_that_the_student_adds_stops_the_bundle(study):
    edit(study, 'validation_dates = splits["train"],', "validation_dates = dates,")
    with pytest.raises(StudyError, match=r"disagrees with the pipeline\.\n  ridge for"):
        bundle(study.root, None, with_data=False)
    assert not (study / "bundle.zip").exists()


def test_an_edited_notebook_that_lacks_the_studys_code_is_refused(study):
    edit(study, UNWRITTEN, "Mine.")
    study.set({"inputs.returns.scaler": "robust"})
    with pytest.raises(StudyError, match="Move it into notes/"):
        choose_notebook(*settings_of(study), short=False)


def test_the_short_notebook_can_be_asked_for(study):
    choice = choose_notebook(*settings_of(study), short=True)
    assert choice.plain is None and choice.needs_pipeline
    assert "from nextclose.study import" in code_of(choice.notebook)
