"""The study's notebook: the standard one or the user's, executed in a clean kernel."""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode, v4

from nextclose.core.errors import StudyError

NAME = "stock_forecasting.ipynb"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# Editors put their user's name and the times of the last run in the other keys.
CELL_METADATA = ("tags", "slideshow", "jupyter", "raw_mimetype", "format")


def standard() -> NotebookNode:
    """notebook.md as cells. It holds nothing of a particular study, and reads params.yaml."""
    text = Path(__file__).with_name("notebook.md").read_text(encoding="utf-8")
    cells = []
    for number, part in enumerate(re.split(r"(?ms)^```python\n(.*?)^```$", text)):
        if number % 2:
            cells.append(v4.new_code_cell(part.strip()))
        else:
            sections = (section.strip() for section in re.split(r"(?m)^(?=## )", part))
            cells += [v4.new_markdown_cell(section) for section in sections if section]
    for number, cell in enumerate(cells, 1):
        cell.id = f"cell-{number}"
    return v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})


def read(path: Path) -> NotebookNode:
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        nbformat.validate(notebook, relax_add_props=True)
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError):
        raise StudyError(
            f"{path.name} is not a valid notebook. Mend it, or move it away to get a new one."
        ) from None
    return notebook


def as_text(notebook: NotebookNode) -> str:
    return nbformat.writes(notebook) + "\n"


def is_edited(notebook: NotebookNode) -> bool:
    """Running the notebook and saving it is not an edit."""
    ours, theirs = (
        [cell.source for cell in n.cells if cell.source] for n in (standard(), notebook)
    )
    return ours != theirs


def execute(notebook: NotebookNode, folder: Path, study: Path) -> None:
    """Run every cell in `folder`, a copy of `study`, and leave no trace of this machine in it."""
    notebook.metadata = {"kernelspec": KERNEL}
    for cell in notebook.cells:
        cell.metadata = {key: cell.metadata[key] for key in CELL_METADATA if key in cell.metadata}
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None

    _run_cells(notebook, folder)

    places = {folder: ".", study: ".", Path(sys.prefix): "<python>", Path.home(): "~"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # Standard error holds progress lines and warnings, which are about this run alone.
            shown = [output for output in cell.outputs if output.get("name") != "stderr"]
            cell.outputs = [nbformat.from_dict(_without_paths(output, places)) for output in shown]


def _run_cells(notebook: NotebookNode, folder: Path) -> None:
    # With no folder to find kernels in, `python3` is ipykernel in this very interpreter.
    manager = AsyncKernelManager(
        kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
    )
    client = NotebookClient(
        notebook, km=manager, record_timing=False, coalesce_streams=True, startup_timeout=300
    )
    # Off the main thread nbclient leaves Ctrl-C to us; its own handler ends in a traceback.
    with tempfile.TemporaryDirectory() as profile, ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            client.execute,
            cwd=str(folder),
            # An empty profile, so that no start-up file defines what a reader would lack.
            env=os.environ | {"IPYTHONDIR": profile},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cleanup_kc=True,
        )
        try:
            # In short waits, because Windows does not interrupt a long one.
            while not wait([running], timeout=0.2).done:
                pass
            running.result()
        except CellExecutionError as error:
            raise StudyError(_failure(notebook, error)) from None
        except DeadKernelError:
            raise StudyError(
                f"The kernel that ran {NAME} was stopped, or ran out of memory. Try again."
            ) from None
        finally:
            while not wait([running], timeout=0.1).done:
                if process := getattr(manager.provisioner, "process", None):
                    process.kill()


def _failure(notebook: NotebookNode, error: CellExecutionError) -> str:
    ran = [cell for cell in notebook.cells if cell.get("execution_count")]
    opening = ran[-1].source.strip().splitlines()[0]
    remedy = (
        "\nIt runs on a copy of the study, so keep any file of your own that it reads in notes/. "
        "Mend the cell, or move the notebook away to get the standard one."
    )
    return (
        f"{NAME} stopped in code cell {len(ran)} (`{opening}`): {error.ename}: {error.evalue}"
        + (remedy if is_edited(notebook) else "")
    )


def _without_paths(value: Any, places: dict[Path, str]) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in ("image/png", "image/jpeg") else _without_paths(item, places)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_paths(item, places) for item in value]
    if isinstance(value, str):
        for place, short in places.items():
            # A home or prefix of "/" says nothing about anyone, and is in every URL.
            if place != place.parent:
                spellings = {
                    str(place),
                    str(place.resolve()),
                    place.as_posix(),
                    repr(str(place))[1:-1],
                }
                longest_first = sorted(map(re.escape, spellings), key=len, reverse=True)
                value = re.sub(rf"(?<![\w.])(?:{'|'.join(longest_first)})(?!\w)", short, value)
    return value
