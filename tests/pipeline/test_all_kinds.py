"""A study with every kind of model, through the real DVC."""

import json

import numpy as np
import pandas as pd
import pytest

from nextclose import study as library

pytestmark = pytest.mark.slow

SMALL = {"input": "returns", "lookbacks": [5]}
MODELS = {
    "ridge": {"kind": "ridge", **SMALL},
    "trees": {"kind": "trees", **SMALL, "patience": 5},
    "arima": {"kind": "arima", "refit_every": 30},
    "chronos": {"kind": "chronos", "checkpoint": "amazon/chronos-bolt-tiny", "context": 64},
    **{kind: {"kind": kind, **SMALL, "epochs": 2} for kind in ("lstm", "gru", "rnn", "tft")},
}
ENSEMBLE = {"kind": "ensemble", "members": list(MODELS), "weights": "learned"}


@pytest.fixture(scope="module")
def every_kind(new_study, prices):
    study = new_study(prices(memory=0.5), models=MODELS | {"mix": ENSEMBLE}).set({"horizon": 2})
    study.repro()
    study.commit()
    return study


def test_the_audit_and_the_check_pass(every_kind):
    assert "No look-ahead found" in every_kind.nextclose("audit")
    assert "identical bytes" in every_kind.nextclose("check")


def test_python_gives_the_stored_forecasts(every_kind):
    stored, made = pd.read_csv(every_kind / "metrics/next.csv"), library.forecast(every_kind.root)
    np.testing.assert_allclose(made["forecast"], stored["forecast"], rtol=1e-9)


def test_a_changed_member_reruns_no_other_and_counts_with_its_ensemble(every_kind, tmp_path):
    study = every_kind.copy(tmp_path / "study").set({"models.ridge.alpha": 1e-3})
    ran = {stage for stage in study.repro() if "@" in stage}
    assert ran - {"predict@mix"} == {"train@ridge", "predict@ridge"}
    verdicts = json.loads((study / "metrics/verdicts.json").read_text(encoding="utf-8"))
    assert verdicts["configurations"] == len(MODELS) + 1 + 2
