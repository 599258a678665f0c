"""Turn a notebook that is written in Markdown into cells."""

import re
from pathlib import Path

from nbformat import NotebookNode, v4


def results_notebook() -> NotebookNode:
    """The short notebook that reads any study's results through `nextclose.study`."""
    return from_markdown(Path(__file__).with_name("results.md").read_text(encoding="utf-8"))


def from_markdown(text: str) -> NotebookNode:
    """Each fenced Python block becomes a code cell, and each section a text cell."""
    cells = []
    for number, part in enumerate(re.split(r"(?ms)^```python\n(.*?)^```$", text)):
        if number % 2:
            cells.append(v4.new_code_cell(part.strip()))
        else:
            sections = (section.strip() for section in re.split(r"(?m)^(?=## )", part))
            cells += [v4.new_markdown_cell(section) for section in sections if section]
    for number, cell in enumerate(cells, 1):
        cell.id = f"cell-{number}"
    return v4.new_notebook(cells=cells)
