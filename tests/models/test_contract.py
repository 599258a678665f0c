"""What every kind of model must do. A new file in nextclose/models joins by itself."""

import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from nextclose.core.files import read_arrays, write_arrays
from nextclose.core.params import parse_params
from nextclose.models.contract import model_code, parse_model

REPOSITORY = Path(__file__).parents[2]
FILES = (REPOSITORY / "nextclose/models").glob("[!_]*.py")
KINDS = sorted(file.stem for file in FILES if file.stem != "contract")
# The others are not given windows. tests/fitting/test_every_kind.py holds them to the same rules.
WITH_INPUT = [kind for kind in KINDS if "input" in model_code(kind).Settings.model_fields]
QUICK = {"units": 8, "hidden_size": 8, "layers": 2, "dropout": 0.1}
QUICK |= {"epochs": 12, "patience": 2, "learning_rate": 0.02}
SHAPE = {"horizon": 2, "calendar": 1, "series_count": 3}


def quick_settings(kind):
    known = model_code(kind).Settings.model_fields
    block = {key: value for key, value in QUICK.items() if key in known}
    block |= {"learning_rate": 0.1, "patience": 10} if kind == "trees" else {}
    return parse_model(kind, {"kind": kind, "input": "returns", "lookbacks": [4], **block})


def same(first, second):
    return first.keys() == second.keys() and all(
        np.asarray(first[name]).tobytes() == np.asarray(second[name]).tobytes() for name in first
    )


@pytest.fixture(scope="module", params=WITH_INPUT)
def case(request, windows):
    """A model fitted to three pooled series, on the first 70% of each."""
    code, settings = model_code(request.param), quick_settings(request.param)
    every = windows(900, **SHAPE)
    place = np.arange(900) % 300
    train, validation = every.take(place < 210), every.take((place >= 210) & (place < 250))
    fit = code.fit(settings, train, validation, 1)
    return SimpleNamespace(**locals(), forecasts=code.predict(settings, fit.weights, every))


def test_learns_a_planted_signal(case):
    assert case.forecasts.shape == (900, 2)
    errors = (case.forecasts - case.every.targets)[case.place >= 250]
    # Forecasting zero scores 0.68, and the noise alone 0.04.
    assert np.mean(errors**2) < 0.1


def test_reloads_to_identical_forecasts(case, tmp_path):
    write_arrays(tmp_path / "weights.npz", case.fit.weights)
    weights = dict(sorted(read_arrays(tmp_path / "weights.npz").items()))
    assert (
        case.code.predict(case.settings, weights, case.every).tobytes() == case.forecasts.tobytes()
    )


def test_repeats_bit_for_bit_after_another_fit(case):
    case.code.fit(case.settings, case.validation, case.validation, 2)
    again = case.code.fit(case.settings, case.train, case.validation, 1)
    assert same(again.weights, case.fit.weights)
    assert again.record == case.fit.record


def changed_after(windows, last_origins):
    """`windows` with nonsense in every row that follows one of `last_origins` in its series."""
    rows, ahead = windows.rows.copy(), windows.ahead.copy()
    for series, origin in enumerate(last_origins):
        later = slice(origin + 1, windows.origins[windows.series == series][-1] + 1)
        rows[later] = ahead[later] = np.nan
    return {"rows": rows, "ahead": ahead}


def test_later_rows_change_no_weight(case):
    changed = changed_after(case.every, case.every.origins[case.place == 249])
    train, validation = (replace(part, **changed) for part in (case.train, case.validation))
    assert same(case.code.fit(case.settings, train, validation, 1).weights, case.fit.weights)


def test_later_rows_and_targets_change_no_earlier_forecast(case):
    changed = changed_after(case.every, case.every.origins[case.place == 260])
    every = replace(case.every, targets=case.every.targets * np.nan, **changed)
    forecasts = case.code.predict(case.settings, case.fit.weights, every)
    assert np.array_equal(forecasts[case.place <= 260], case.forecasts[case.place <= 260])
    assert np.isnan(forecasts[case.place > 260]).all()


@pytest.mark.parametrize("which", [slice(0), slice(299, 300), slice(13, 700), slice(5, None, 7)])
def test_a_forecast_does_not_depend_on_its_company(case, which):
    forecasts = case.code.predict(case.settings, case.fit.weights, case.every.take(which))
    assert np.array_equal(forecasts, case.forecasts[which])


def test_frozen_settings_repeat_the_fit_without_validation(case):
    frozen = case.settings.model_copy(update=case.fit.frozen)
    assert frozen.needs_validation() is None
    refit = case.code.fit(frozen, case.train, None, 1)
    for name, weights in case.fit.weights.items():
        if isinstance(weights, str):  # LightGBM's text ends with the settings that made it.
            assert refit.weights[name].split("parameters:")[0] == weights.split("parameters:")[0]
        else:
            np.testing.assert_allclose(refit.weights[name], weights, atol=1e-9)


def test_the_record_is_json_and_counts_every_weight(case):
    record = json.loads(json.dumps(case.fit.record, allow_nan=False))
    total = sum(
        len(" ".join(re.findall("leaf_value=(.*)", own)).split())
        if isinstance(own, str)
        else own.size
        for own in case.fit.weights.values()
    )
    assert record["parameters"] == sum(layer["parameters"] for layer in record["layers"]) == total


def test_defaults_are_those_of_params_yaml():
    params = parse_params((REPOSITORY / "params.yaml").read_text(encoding="utf-8"))
    for name, block in params["models"].items():
        bare = {key: block[key] for key in ("kind", "input", "lookbacks")}
        assert parse_model(name, bare) == parse_model(name, block)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True)


def test_reading_settings_imports_no_heavy_library():
    imports = "; ".join(f"import nextclose.models.{kind}" for kind in KINDS)
    loaded = python(f"{imports}; import sys; print(*sys.modules)").stdout.split()
    assert not {"tensorflow", "keras", "lightgbm", "torch", "statsmodels"} & set(loaded)


def fingerprints(planted, order):
    """One fit for each way of running: a fused LSTM, XLA, and a TFT in two shards."""
    jobs = [
        ("lstm", {"epochs": 2}, planted(features=40)),
        ("lstm", {"epochs": 60, "dropout": 0.1}, planted(features=40)),
        ("tft", {"epochs": 1, "hidden_size": 32}, planted(features=40)),
    ]
    found = {}
    for number in order:
        kind, block, data = jobs[number]
        settings = model_code(kind).Settings(
            kind=kind, input="returns", lookbacks=[4], patience=None, **block
        )
        weights = model_code(kind).fit(settings, data, None, 1).weights
        arrays = [*weights.values(), model_code(kind).predict(settings, weights, data)]
        found[str(number)] = hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest()
    return found


ON_ONE_CORE = """
import json, os, runpy
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
planted = runpy.run_path("tests/models/conftest.py")["planted"]
fingerprints = runpy.run_path("tests/models/test_contract.py")["fingerprints"]
print(json.dumps(fingerprints(planted, [2, 1, 0])))
import pandas, sklearn
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot limit the cores")
@pytest.mark.slow
def test_a_silent_new_process_on_one_core_gives_the_same_bits_in_another_order(windows):
    result = python(ON_ONE_CORE)
    assert result.stderr == ""
    assert json.loads(result.stdout) == fingerprints(windows, [0, 1, 2])
