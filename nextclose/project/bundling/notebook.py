"""Read and save the study's notebook, and run it in a clean kernel."""

import hashlib
import os
import re
import subprocess
import sys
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
from nextclose.core.files import write_text

NAME = "stock_forecasting.ipynb"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# Only these keys are kept, because editors record the user's name and run times in the others.
CELL_METADATA = ("tags", "slideshow", "jupyter", "raw_mimetype", "format")
# Release 0.1.0 did not store the fingerprint in its notebook, so it is given here.
FIRST_FINGERPRINT = "ca6738844f57c65ed9be63073fe9b18c19aae95d488da2ab26a9742b2cefe3c7"


def read(path: Path) -> NotebookNode:
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        nbformat.validate(notebook, relax_add_props=True)
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError):
        raise StudyError(
            f"{path.name} is not a valid notebook. Mend it, or move it away to get a new one."
        ) from None
    return notebook


def write(path: Path, notebook: NotebookNode) -> None:
    write_text(path, nbformat.writes(notebook) + "\n")


def write_standard(path: Path, notebook: NotebookNode) -> None:
    """Save a notebook for the user to edit, with a fingerprint that will show whether they did."""
    metadata = {"kernelspec": KERNEL, "nextclose": _fingerprint(notebook)}
    if path.exists() and _fingerprint(read(path)) == metadata["nextclose"]:
        return  # The file already has these cells, perhaps with the user's outputs.
    write(path, nbformat.from_dict(notebook | {"metadata": metadata}))


def read_edited(path: Path) -> NotebookNode | None:
    """The notebook at `path`, if the user has changed its cells. Running it is not a change."""
    if not path.exists():
        return None
    notebook = read(path)
    written = notebook.metadata.get("nextclose", FIRST_FINGERPRINT)
    return None if _fingerprint(notebook) == written else notebook


def set_last_section(notebook: NotebookNode, text: str) -> None:
    """End `notebook` with `text`, in place of any cell that starts with the same heading.

    The user has such a cell if they went on working in the notebook from an earlier bundle.
    """
    heading = text.splitlines(keepends=True)[0]
    section = v4.new_markdown_cell(str(text).strip(), id="last-section")
    notebook.cells = [cell for cell in notebook.cells if not cell.source.startswith(heading)]
    notebook.cells.append(section)
    if notebook.nbformat_minor < 5:  # Colab saves this older format, in which cells have no id.
        del section["id"]


def _fingerprint(notebook: NotebookNode) -> str:
    text = "\n".join(cell.source for cell in notebook.cells if cell.source)
    return hashlib.sha256(text.encode()).hexdigest()


def execute(notebook: NotebookNode, folder: Path, study: Path) -> None:
    """Run every cell in `folder`, a copy of `study`, and remove this machine's paths.

    The kernel keeps its temporary files in a new folder beside `folder`.
    """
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
    temporary = folder.with_name(f"{folder.name}-kernel")
    temporary.mkdir()
    # With no kernel folders to search, `python3` means ipykernel in this interpreter.
    manager = AsyncKernelManager(
        kernel_name="python3",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        connection_file=str(temporary / "connection.json"),
    )
    client = NotebookClient(
        notebook, km=manager, record_timing=False, coalesce_streams=True, startup_timeout=300
    )
    # On the main thread nbclient would handle Ctrl-C itself, and end in a traceback.
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            client.execute,
            cwd=str(folder),
            # An empty profile keeps the user's start-up files from defining names for the cells.
            env=os.environ | dict.fromkeys(("IPYTHONDIR", "TMPDIR"), str(temporary)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cleanup_kc=True,
        )
        try:
            # The waits are short because Ctrl-C cannot interrupt a long one on Windows.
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
    return (
        f"{NAME} stopped in code cell {len(ran)} (`{opening}`): {error.ename}: {error.evalue}\n"
        "It runs on a copy of the bundle, so keep files of your own in notes/, and add "
        "--with-pipeline if it reads the pipeline's. Mend the cell, or move the notebook into "
        "notes/, where it is handed in without being run, and bundle again to get a new one."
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
            # A home folder of "/" is skipped, since replacing it would break every URL.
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
