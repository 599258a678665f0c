"""`make install`, with shell scripts standing in for Pythons so that nothing is downloaded."""

import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(shutil.which("make") is None, reason="make is not installed")

PYTHON = """\
#!/bin/sh
case "$*" in
  *version_info*) exit {unsupported};;
  *realpath*) echo {path};;
  "-m venv"*) mkdir -p .venv/bin && cp {path} .venv/bin/python;;
  "-m pip"*) test ! -e offline;;
esac
"""


@pytest.fixture
def make(tmp_path):
    shutil.copyfile(Path(__file__).parents[2] / "Makefile", tmp_path / "Makefile")
    (tmp_path / "requirements.txt").touch()
    for name, unsupported in (("too_new", 1), ("supported", 0)):
        (tmp_path / name).write_text(PYTHON.format(unsupported=unsupported, path=tmp_path / name))
        (tmp_path / name).chmod(0o755)

    def make(pythons):
        command = ["make", "install", f"PYTHON={pythons}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return make


def test_without_a_supported_python_it_says_how_to_get_one(make, tmp_path):
    done = make("./too_new absent")
    assert done.returncode
    assert "uv python install 3.13" in done.stderr.splitlines()[0]
    assert not (tmp_path / ".venv").exists()


def test_an_environment_of_an_unsupported_python_is_replaced(make, tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    shutil.copy(tmp_path / "too_new", tmp_path / ".venv/bin/python")
    assert make("./too_new absent ./supported").returncode == 0
    assert (tmp_path / ".venv/bin/python").read_text() == (tmp_path / "supported").read_text()


def test_a_failed_install_is_not_reused_but_a_finished_one_is(make, tmp_path):
    package = tmp_path / ".venv/package"
    (tmp_path / "offline").touch()
    assert make("./supported").returncode
    package.touch()
    (tmp_path / "offline").unlink()
    assert make("./supported").returncode == 0
    assert not package.exists()
    package.touch()
    (tmp_path / ".venv/installed").unlink()
    assert make("./supported").returncode == 0
    assert package.exists()
