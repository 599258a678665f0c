"""Interrupted and damaged runs, odd data and bad params: a right result or a clear error."""

import json
import os
import re
import shutil
import signal
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

from nextclose.project.checking.scratch import list_stages

REPRO = (sys.executable, "-m", "dvc", "repro")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"models.ridge.alhpa": 1}, "models.ridge.alhpa is not a known key"),
        ({"models.ridge.lookbacks": [900]}, "lookbacks has 900, but the training split has 280"),
        ({"models.ridge.kind": "lsmt"}, "models.ridge.kind is 'lsmt'"),
        ({"models.ridge.input": "retruns"}, "models.ridge.input is 'retruns'"),
        ({"split.validation_end": 0.5}, "leaves no validation dates"),
        ({"horizn": 2}, "horizn is not a known key"),
    ],
    ids=str,
)
def test_bad_params_get_one_clear_line(study, change, expected):
    assert expected in study.set(change).dvc("repro", fails=True)


def test_a_models_name_never_reaches_a_shell(study, blocks):
    study.set({"models": {"a b; touch made": blocks["ridge"]}})
    assert "Use lower-case letters" in study.dvc("repro", fails=True)
    assert not (study / "made").exists()


ODD = {
    "constant": lambda t: t[["date"]].assign(close=5.0),
    "30 rows": lambda t: t[:30],
    "tiny": lambda t: t[["date"]].assign(close=t["close"] * 1e-8),
    "huge": lambda t: t[["date"]].assign(close=t["close"] * 1e7),
    "seven days": lambda t: t.assign(date=pd.date_range("2020-01-01", periods=len(t))),
    "weekly": lambda t: t.assign(date=pd.date_range("2010-01-01", periods=len(t), freq="W-FRI")),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ODD)
def test_odd_series_get_a_right_result(new_study, prices, finished, name):
    study = new_study(ODD[name](prices()), models=("ridge", "lstm"))
    assert "Warning" not in study.dvc("repro")
    forecasts = pd.read_csv(study / "metrics/test_predictions.csv")
    assert np.isfinite(forecasts.select_dtypes("number")).all(axis=None)
    ridge, usual = (
        json.loads((s / "metrics/test/ridge.json").read_text()) for s in (study, finished)
    )
    if name == "constant":
        assert forecasts["lstm"].tolist() == pytest.approx([5] * len(forecasts))
    if name in ("constant", "30 rows"):
        assert ridge["verdict"] == "no_evidence"
    else:  # neither the unit nor the calendar may matter
        assert ridge["rmse_ratio"] == pytest.approx(usual["rmse_ratio"], abs=1e-4)
        assert ridge["rmse"] > 0


def run_until(study, pattern, **variables):
    process = study.start(*REPRO, **variables)
    for line in process.stdout:
        if re.search(pattern, line):
            return process
    raise AssertionError(f"the run ended before {pattern}")


@pytest.mark.slow
def test_a_run_killed_in_every_stage_ends_with_the_same_bytes(new_study, finished):
    study = new_study()
    stages = [stage.name for stage in list_stages(study.root)]
    assert len(stages) > 12
    for stage in stages:
        process = study.start(*REPRO, stage)
        assert any(f"Running stage '{stage}'" in line for line in process.stdout)
        time.sleep(0.5)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    study.repro()
    assert study.results() == finished.results()


@pytest.mark.slow
def test_ctrl_c_with_workers_busy_keeps_finished_fits(new_study, prices, blocks, tmp_path):
    models = {"lstm": blocks["lstm"] | {"seeds": 12, "epochs": 60, "patience": None}}
    study = new_study(prices(), models=models)
    undisturbed = study.copy(tmp_path / "undisturbed")
    process = run_until(study, "stage 'train@lstm'", NEXTCLOSE_WORKERS="2")
    while not list(study.root.glob(".nextclose/fits/lstm/train/*.npz")):
        assert process.poll() is None
        time.sleep(0.02)
    time.sleep(0.05)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate()[0]
    assert "Interrupted" in output and "Traceback" not in output and "Warning" not in output
    assert len(family) >= 3
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(family, 10)[1])

    assert re.search(r"Reused \d+ of 12 fits", study.dvc("repro", "evaluate"))
    undisturbed.repro("evaluate")
    assert study.results() == undisturbed.results()


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["sh", "bash"])  # dash waits for a stage; bash becomes it
def test_a_stage_does_not_outlive_a_killed_dvc(new_study, blocks, shell):
    study = new_study(models={"lstm": blocks["lstm"] | {"epochs": 10**6, "patience": None}})
    process = run_until(study, "models.lstm: 0 of 1", SHELL=shutil.which(shell))
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    alive = [p for p in psutil.wait_procs(family, 10)[1] if p.status() != psutil.STATUS_ZOMBIE]
    for orphan in alive:
        orphan.kill()
    assert family and not alive


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", ["output deleted", "output corrupted", "cache deleted", "cache corrupted"]
)
def test_damage_is_repaired(study, finished, damage):
    outputs = ["models/trained/ridge/weights.npz", "data/split/test.parquet", "metrics/scores.csv"]
    for name in outputs:
        if damage == "output corrupted":
            (study / name).write_bytes(b"rubbish")
        else:
            (study / name).unlink()
    if damage == "cache deleted":
        shutil.rmtree(study / ".dvc/cache")
    if damage == "cache corrupted":
        for path in study.root.glob(".dvc/cache/files/md5/*/*"):
            if path.suffix != ".dir":
                path.chmod(0o644)
                path.write_bytes(b"rubbish")
    study.repro()
    assert study.results() == finished.results()


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error(new_study, finished):
    study = new_study()
    study.repro("split")
    # Past this size, writing fails with an OSError just as it does on a full disk.
    limited = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)); "
    for stage in ("fit_scaler@returns", "window@ridge", "train@ridge", "predict@ridge", "evaluate"):
        study.repro(stage)
        script = f"{limited}runpy.run_module('stages.{stage.split('@')[0]}', run_name='__main__')"
        output = study.run(sys.executable, "-B", "-c", script, fails=True, DVC_STAGE=stage)
        assert "File too large" in output
    study.repro()
    assert study.results() == finished.results()


@pytest.mark.slow
def test_two_runs_at_once_do_no_harm(new_study, finished):
    study = new_study()
    first = run_until(study, "stage 'split'")
    outputs = [process.communicate()[0] for process in (study.start(*REPRO), first)]
    assert not any("Traceback" in output for output in outputs)
    study.repro()
    assert study.results() == finished.results()
