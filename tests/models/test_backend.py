"""Starting TensorFlow, in a stage and in a user's own session. Each case needs a new process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

START = """
import gc, runpy, sys
from nextclose.models import gru
from stages.runtime import run
data = runpy.run_path(sys.argv[1])["planted"](20)
settings = gru.Settings(kind="gru", input="x", lookbacks=[4], epochs=0)

def fit(function=gru.fit):
    function(settings, data, None, 1)

def save_h5():
    import keras
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save("x.h5")
    keras.models.load_model("x.h5")
"""

# The recipe of the manual, with the imports that a copy of gru.py from 0.1.0 has.
OWN_BUILD = """
from nextclose.models.contract import Fit, Weights
from nextclose.neural.kinds import fit_and_predict
from nextclose.neural.settings import RecurrentSettings

def build(shape, units, layers, dropout):
    from nextclose.neural.backend import keras
    from nextclose.neural.network import Network, Shape
    from nextclose.neural.recurrent import RecurrentNetwork
    from nextclose.neural.training import fit_network, predict_network

    keras.wrappers.SKLearnRegressor(build)
    return RecurrentNetwork(keras.layers.GRU, shape, units, layers, dropout)
"""


@pytest.fixture
def python(tmp_path):
    def run(code):
        here = Path(__file__)
        command = [sys.executable, "-c", START + code, here.with_name("conftest.py")]
        variables = os.environ | {"PYTHONPATH": str(here.parents[2])}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_a_users_session_keeps_all_of_keras(python):
    result = python(
        "fit(); save_h5(); import keras; keras.wrappers.SKLearnRegressor(fit)\n"
        "assert gc.get_freeze_count() == 0"
    )
    assert result.returncode == 0, result.stderr


def test_a_stage_skips_unused_packages_and_can_still_import_them_and_save_h5(python):
    result = python(
        "run(lambda: (fit(), print('sklearn' in sys.modules), save_h5(), __import__('pandas')))"
    )
    assert (result.returncode, result.stdout) == (0, "False\n"), result.stderr


def test_a_users_own_network_gets_all_of_keras_in_a_stage(python):
    result = python(OWN_BUILD + "run(lambda: (fit(fit_and_predict(build)[0]), save_h5()))")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "failure",
    ["import os; os.write(2, b'needs AVX'); os.abort()", "raise ImportError('needs AVX')"],
)
def test_a_failed_start_shows_its_reason(python, tmp_path, failure):
    (tmp_path / "keras.py").write_text(failure)
    result = python("run(fit)")
    assert result.returncode != 0
    assert "needs AVX" in result.stderr and "Traceback" not in result.stderr


def test_a_stage_that_runs_out_of_memory_says_so_in_one_line(python):
    result = python("run(lambda: bytearray(2**60))")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "ran out of memory" in result.stderr
