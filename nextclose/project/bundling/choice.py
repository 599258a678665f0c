"""Choose the notebook that goes into a bundle: the plain one, the short one, or the user's."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from nextclose.core.errors import StudyError
from nextclose.datasets.settings import DataSettings
from nextclose.project.bundling import notebook
from nextclose.project.bundling.plain_study import NotPlain, plain_study
from nextclose.reporting.notebook.cells import results_notebook
from nextclose.reporting.notebook.plain import (
    PlainStudy,
    configuration_cell,
    plain_notebook,
    same_parts,
)


@dataclass(frozen=True)
class ChosenNotebook:
    notebook: NotebookNode
    plain: PlainStudy | None  # set if the notebook is a plain one, and so is held to the pipeline
    edited: bool

    @property
    def needs_pipeline(self) -> bool:
        """Whether the bundle must include the pipeline for the notebook to run."""
        code = (cell.source for cell in self.notebook.cells if cell.cell_type == "code")
        imports = re.search(r"(?m)^\s*(from|import) nextclose\b", "\n".join(code))
        return self.plain is None or imports is not None


def choose_notebook(
    root: Path, params: dict[str, Any], data: DataSettings, short: bool
) -> ChosenNotebook:
    edited = notebook.read_edited(root / notebook.NAME)
    filled = configuration_cell(edited) if edited else None
    if edited and not filled:
        return ChosenNotebook(edited, None, edited=True)

    try:
        plain = None if short else plain_study(root, params, data)
    except NotPlain as lacking:
        print(f"The plain notebook has no code for {lacking}, so this study gets the short one.")
        plain = None
    standard = plain_notebook(plain) if plain else results_notebook()
    if not (edited and filled):
        return ChosenNotebook(standard, plain, edited=False)

    current = configuration_cell(standard)
    if not (current and same_parts(filled, current)):
        raise StudyError(
            f"Your {notebook.NAME} has the code for other kinds of model, input or split than this "
            "bundle needs. Move it into notes/, bundle again, and copy your text into the new one."
        )
    if filled.source != current.source:
        print(
            f"The configuration cell of your {notebook.NAME} no longer matches the study. The "
            "bundled copy follows params.yaml, so check that your text still fits its results."
        )
        filled.source = current.source
    return ChosenNotebook(edited, plain, edited=True)
