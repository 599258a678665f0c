"""What each kind of change reruns, and what each stage really reads, with the real DVC."""

import ast
import json
import os
from pathlib import Path, PurePosixPath

import pandas as pd
import pytest
from dvc.repo import Repo

DRAWING = {"plot_validation", "plot", "report"}
SCORING = {"ledger", "evaluate", "plot", "report"}
CHOOSING = {"check_models", "validate_lookback", "plot_validation"}
READING = {"fetch", "clean", "split"}
PREDICTING = {"predict@ridge", "predict@lstm", "benchmarks"}

# Loaded by every Python process of the first run, to note what each stage reads and writes.
TRACER = """
import json, os, sys
if any(word.startswith("stages.") for word in sys.orig_argv):
    log = open(os.environ["TRACE"], "a", buffering=1)
    def note(kind, name):
        print(json.dumps([os.environ["DVC_STAGE"], kind, name]), file=log)
    def opened(event, arguments):
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            note("file", os.path.relpath(arguments[0]))
    sys.addaudithook(opened)
    sys.path.insert(0, os.getcwd())
    from stages import runtime
    read = runtime.raw_param
    runtime.raw_param = lambda key: note("param", key) or read(key)
"""


@pytest.fixture(scope="module")
def traced(new_study, prices, blocks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    (folder / "sitecustomize.py").write_text(TRACER)
    study = new_study(prices(400)[:399], models=("ridge", "lstm"))
    study.set({"split.train_end": "2015-12-31", "split.validation_end": "2016-03-31"})
    output = study.dvc("repro", PYTHONPATH=str(folder), TRACE=str(folder / "log"))
    study.commit()
    return study, [json.loads(line) for line in (folder / "log").read_text().splitlines()], output


@pytest.fixture
def both(traced, tmp_path):
    """A finished study with Ridge and an LSTM, under date splits."""
    return traced[0].copy(tmp_path / "both")


def test_nothing_a_doc_or_a_time_stamp(both):
    both.append("README.md", "A note.\n")
    both.append("params.yaml", "# A comment.\n")
    for path in both.root.glob("nextclose/**/*.py"):
        os.utime(path)
    assert both.repro() == set()


def test_a_plot_setting_or_plotting_code(both):
    both.set({"plot.dpi": 60})
    for path in both.root.glob("nextclose/reporting/p*/*_*.py"):
        path.write_text(path.read_text(encoding="utf-8") + "# Edited.\n", encoding="utf-8")
    assert both.repro() == DRAWING


def test_ridges_alpha_and_undoing_it(both):
    before = both.results()
    both.set({"models.ridge.alpha": 1e-3})
    assert both.repro() == {"train@ridge", "predict@ridge"} | CHOOSING | SCORING
    assert "models.ridge.alpha" in both.dvc("params", "diff")
    assert "metrics/test/ridge.json" in both.dvc("metrics", "diff")

    both.set({"models.ridge.alpha": "auto"})
    assert {"ledger", "evaluate"} <= both.repro() <= SCORING
    after = both.results()
    assert all(after[name] == before[name] for name in before if name.startswith("models"))
    assert json.loads(after["metrics/verdicts.json"])["configurations"] == 3


@pytest.mark.slow
def test_the_lstms_lookbacks_or_file(both):
    both.set({"models.lstm.lookbacks": [6]})
    both.append("nextclose/models/lstm.py", "# Edited.\n")
    assert both.repro() == {"window@lstm", "train@lstm", "predict@lstm"} | CHOOSING | SCORING


@pytest.mark.parametrize("change", [pytest.param("corrected", marks=pytest.mark.slow), "appended"])
def test_test_period_prices(both, prices, tmp_path, change):
    table = prices(400)[: 400 if change == "appended" else 399]
    if change == "corrected":
        table.loc[380, "close"] *= 1.01
    table.to_csv(tmp_path / "newer.csv", index=False)
    both.nextclose("use", tmp_path / "newer.csv")
    assert both.repro() == READING | PREDICTING | SCORING
    origin = pd.read_csv(both / "metrics/next.csv")["origin_date"][0]
    assert origin == f"{table['date'].max():%Y-%m-%d}"


@pytest.mark.slow
def test_a_model_added_and_one_removed_then_pushed_and_pulled(both, blocks, tmp_path):
    both.set({"models.lstm": ..., "models.other": blocks["ridge"] | {"alpha": 5}})
    own = {"window@other", "train@other", "predict@other"}
    assert both.repro() == own | CHOOSING | SCORING
    assert [name for name in both.results() if "lstm" in name] == []
    scored = set(pd.read_csv(both / "metrics/scores.csv")["model"])
    assert scored == {"persistence", "drift", "ridge", "other"}

    both.dvc("remote", "add", "--default", "folder", tmp_path / "remote")
    both.commit()
    both.dvc("push")
    both.run("git", "clone", both.root, tmp_path / "clone")
    clone = type(both)(tmp_path / "clone")
    clone.dvc("pull")
    assert "up to date" in clone.dvc("status")
    assert clone.results() == both.results()


@pytest.mark.slow
def test_an_experiment_runs_and_keeps_prices_out_of_git(study):
    study.dvc("exp", "run", "--name", "tiny", "-S", "models.ridge.alpha=1e-3")
    record = json.loads((study / "models/trained/ridge/record.json").read_text())
    assert record["settings"]["alpha"] == 0.001
    assert "tiny" in study.dvc("exp", "show", "--csv")
    price = f"{pd.read_csv(study / 'data/clean/prices.csv')['close'].iloc[-1]:.9f}"[:6]
    commits = study.run("git", "rev-list", "--all").split()
    assert len(commits) > 1
    assert study.run("git", "grep", "-lIwE", f"{price}[0-9]*", *commits, fails=True) == ""


def test_the_leaderboard_fits_a_terminal(traced):
    lines = traced[0].dvc("metrics", "show").strip().splitlines()
    assert len(lines) == 1 + 2 + 4
    assert max(map(len, lines)) <= 120


def test_only_neural_stages_import_tensorflow_and_quietly(traced):
    _, trace, output = traced
    importers = {stage for stage, _, name in trace if "tensorflow" in Path(name).parts}
    assert importers == {"train@lstm", "predict@lstm"}
    for noise in ("oneDNN", "WARNING", "Warning", "cuda", "XLA", "absl"):
        assert noise not in output


def imported(root, *files):
    """The project's files that `files` import, at once or later, directly or not."""
    found, waiting = set(), list(files)
    while waiting:
        file = waiting.pop()
        if file not in found and (root / file).is_file():
            found.add(file)
            for node in ast.walk(ast.parse((root / file).read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    base = [node.module] if isinstance(node, ast.ImportFrom) else []
                    names = base + [".".join([*base, alias.name]) for alias in node.names]
                    waiting += [name.replace(".", "/") + ".py" for name in names]
    return found


def inside(file, paths):
    return any(PurePosixPath(file).is_relative_to(path) for path in paths)


def undeclared_or_unused(study, trace):
    """Every difference between what dvc.yaml declares and what the stages use."""
    kinds = {f"nextclose/models/{p.name}" for p in study.root.glob("nextclose/models/[a-z]*.py")}
    kinds.remove("nextclose/models/contract.py")
    with Repo(str(study.root)) as repo:
        stages = [stage for stage in repo.index.stages if stage.cmd]
    problems = []
    for stage in stages:
        deps = {dep.def_path for dep in stage.deps} - {"params.yaml"}
        params = {key for dep in stage.params for key in dep.params or [""]}
        seen = [(kind, name) for own, kind, name in trace if own == stage.name]
        step, _, model = stage.name.partition("@")

        loaded = {
            name.replace("/__pycache__", "").split(".")[0] + ".py"
            for _, name in seen
            if name.startswith(("nextclose", "stages")) and name.endswith(".pyc")
        }
        code = imported(study.root, f"stages/{step}.py", *loaded)
        code = {file for file in code if (study / file).stat().st_size}
        declared = {dep for dep in deps if dep.startswith(("nextclose", "stages"))}
        # One list serves every kind of model, so it holds the code that kinds share.
        possible = code | imported(study.root, *kinds) if model else code
        problems += [(stage.name, file) for file in code if not inside(file, declared)]
        problems += [
            (stage.name, dep)
            for dep in declared
            if not any(inside(file, [dep]) for file in possible)
        ]

        keys = {name for kind, name in seen if kind == "param"}
        for key in keys:
            if not any(p == "" or f"{key}.".startswith(f"{p}.") for p in params):
                problems.append((stage.name, key))
        for key in params - {""}:
            if not any(f"{used}.".startswith(f"{key}.") for used in keys):
                problems.append((stage.name, key))

        allowed = deps | {out.def_path for out in stage.outs} | {"params.yaml", ".nextclose"}
        for file in {name for kind, name in seen if kind == "file"}:
            is_data = not file.startswith("..") and not file.endswith((".py", ".pyc"))
            if is_data and (study / file).is_file() and not inside(file, allowed):
                problems.append((stage.name, file))
    return sorted(problems)


def test_each_stage_declares_what_it_uses(traced):
    problems = undeclared_or_unused(*traced[:2])
    assert not problems, str(problems)


def test_that_test_fails_on_a_wrong_declaration(traced, both):
    both.edit("dvc.yaml", "horizon, split, covariates,", "horizon, split, seed,")
    both.edit("dvc.yaml", "        - data/split/train.parquet\n", "")
    both.edit(
        "stages/validate_lookback.py", "import pandas", "import nextclose.reporting.style, pandas"
    )
    assert undeclared_or_unused(both, traced[1]) == [
        ("fit_scaler@returns", "data/split/train.parquet"),
        ("split", "covariates"),
        ("split", "seed"),
        ("validate_lookback", "nextclose/reporting/style.py"),
        ("validate_lookback", "nextclose/scoring/results.py"),
    ]
