"""Which changes of code and libraries make the fit cache start again."""

import shutil
import subprocess
import sys
from pathlib import Path

RUN = """
from functools import partial
from pathlib import Path
import nextclose.models.own
from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result
Engine(keep_in=Path("fits")).run(lambda: [partial(Result, {}, {})], 1, "x")
"""


def test_a_fit_is_keyed_by_the_code_and_libraries_that_it_can_run(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def install(library, version):
        write(f"{library}_kit-1.dist-info/METADATA", f"Name: {library}-kit\nVersion: {version}\n")
        write(f"{library}_kit-1.dist-info/RECORD", f"{library}/__init__.py,,\n")

    def reused():
        return b"Reused 1" in subprocess.check_output([sys.executable, "-c", RUN], cwd=tmp_path)

    shutil.copytree(Path(__file__).parents[2] / "nextclose/core", tmp_path / "nextclose/core")
    write("nextclose/__init__.py", "")
    write("nextclose/models/own.py", "def fit():\n    from . import helper\n")
    write("nextclose/models/helper.py", "import boosting.trees\n")
    install("boosting", "1.0")
    assert not reused()

    write("nextclose/models/other.py", "import drawing\n")
    write("nextclose/reporting/page.py", "import drawing\n")
    install("drawing", "1.0")
    assert reused()

    install("boosting", "1.1")
    assert not reused()
    write("nextclose/models/helper.py", "import boosting.trees\nDEPTH = 3\n")
    assert not reused()
