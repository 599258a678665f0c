"""The plain notebook: a study written out in pandas, scikit-learn and Keras, without nextclose.

It repeats the pipeline's logic on purpose, as an independent check. The template includes only the
code that the study needs, and all of the study's values go into the configuration cell.
"""

import textwrap
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import jinja2
from nbformat import NotebookNode

from nextclose.reporting.notebook.cells import from_markdown

DATA_FILE = "data/clean/prices.csv"
RESULTS = "notebook_results"
CONFIGURATION = "# Configuration. `nextclose bundle` fills this cell, so change it in params.yaml."
UNWRITTEN = "*This section is yours to write. Replace this text with your own answers.*"
LINE_LENGTH = 100

# The code that the notebook uses for each name in params.yaml.
LAYERS = {"lstm": "LSTM", "gru": "GRU", "rnn": "SimpleRNN"}
SCALERS = {"minmax": "MinMaxScaler", "robust": "RobustScaler", "standard": "StandardScaler"}
TARGETS = {"level": "close", "difference": "close.diff()", "log_return": "np.log(close).diff()"}
FORMS = {"level": "levels", "stationary": "changes"}
TO_PRICES = {
    "level": "pd.Series(values, index=target_dates)",
    "difference": "persistence[target_dates] + values",
    "log_return": "persistence[target_dates] * np.exp(values)",
}

# The settings that the notebook shows only if the study uses the feature that they belong to.
OPTIONAL_KEYS = {
    "inputs": ("input",),
    "columns": ("columns", "form"),
    "stacked": ("layers", "dropout"),
    "regularised": ("weight_decay", "clip_norm"),
    "stopping": ("patience",),
}
PART_NAMES = {
    "ridge": "ridge",
    "inputs": "several inputs",
    "stacked": "layers and dropout",
    "regularised": "weight decay and clipping",
    "stopping": "early stopping",
    "validation": "validation",
}

Blocks = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class PlainStudy:
    """What the plain notebook is told. `inputs` and `models` are blocks of params.yaml."""

    sha256: str
    provenance: dict[str, str]
    unit: str
    train_end: float | str
    validation_end: float | str | None
    seed: int
    zoom: int
    inputs: Blocks
    models: Blocks


def plain_notebook(study: PlainStudy) -> NotebookNode:
    own_ridge = _own_ridge(study.models)
    models = own_ridge | study.models
    parts = _parts(study, models)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    text = templates.get_template("plain.md.jinja").render(
        configuration=_configuration(study, models, parts),
        own_ridge=own_ridge,
        LAYERS=LAYERS,
        SCALERS=SCALERS,
        TARGETS=TARGETS,
        FORMS=FORMS,
        TO_PRICES=TO_PRICES,
        RESULTS=RESULTS,
        UNWRITTEN=UNWRITTEN,
        **parts,
    )
    return from_markdown(text)


def configuration_cell(notebook: NotebookNode) -> NotebookNode | None:
    """The cell that `plain_notebook` filled from params.yaml, if `notebook` has one."""
    return next((cell for cell in notebook.cells if cell.source.startswith(CONFIGURATION)), None)


def same_parts(first: NotebookNode, second: NotebookNode) -> bool:
    """Whether two configuration cells need the same code, which their opening comments list."""

    def comment(cell: NotebookNode) -> list[str]:
        return list(takewhile(lambda line: line.startswith("#"), cell.source.splitlines()))

    return comment(first) == comment(second)


def _own_ridge(models: Blocks) -> Blocks:
    """A Ridge model on the last network's windows, if the study has no Ridge of its own."""
    if any(block["kind"] == "ridge" for block in models.values()):
        return {}
    *_, last = models.values()
    windows = {"input": last["input"], "lookbacks": last["lookbacks"][-1:]}
    return {"ridge": {"kind": "ridge", **windows, "alpha": "auto"}}


def _parts(study: PlainStudy, models: Blocks) -> dict[str, Any]:
    """Which parts of the template the study needs."""
    recipes = study.inputs.values()
    networks = [block for block in models.values() if block["kind"] in LAYERS]
    columns = any(recipe["columns"] for recipe in recipes)
    return {
        "targets": [name for name in TARGETS if any(r["target"] == name for r in recipes)],
        "scalers": sorted({recipe["scaler"] for recipe in recipes}),
        "columns": columns,
        "forms": sorted({recipe["form"] for recipe in recipes}) if columns else [],
        "inputs": len(recipes) > 1,
        "ridge": len(networks) < len(models),
        "networks": sorted({block["kind"] for block in networks}),
        "stacked": any(block["layers"] > 1 or block["dropout"] for block in networks),
        "regularised": any(block["weight_decay"] or block["clip_norm"] for block in networks),
        "stopping": any(block["patience"] for block in networks),
        "validation": study.validation_end is not None,
    }


def _configuration(study: PlainStudy, models: Blocks, parts: dict[str, Any]) -> str:
    hidden = {key for part, keys in OPTIONAL_KEYS.items() if not parts[part] for key in keys}

    def shown(blocks: Blocks) -> Blocks:
        return {
            name: {key: value for key, value in block.items() if key not in hidden}
            for name, block in blocks.items()
        }

    values: dict[str, Any] = {
        "DATA_FILE": DATA_FILE,
        "DATA_SHA256": study.sha256,
        "PROVENANCE": study.provenance,
        "UNIT": study.unit.replace("$", r"\$"),  # Matplotlib reads $...$ as mathematics.
        "TRAIN_END": study.train_end,
        "VALIDATION_END": study.validation_end,
        "INPUTS": shown(study.inputs),
        "COLUMNS": next(iter(study.inputs.values()))["columns"],
        "MODELS": shown(models),
        "SHARED_LOOKBACK": max(
            set.intersection(*(set(block["lookbacks"]) for block in models.values())), default=None
        ),
        "SEED": study.seed,
        "ZOOM": study.zoom,
    }
    if not parts["validation"]:
        del values["VALIDATION_END"], values["SHARED_LOOKBACK"]
    if not parts["inputs"]:
        del values["INPUTS"]
    if parts["inputs"] or not parts["columns"]:
        del values["COLUMNS"]
    used = [*parts["targets"], *parts["scalers"], *parts["networks"]]
    used += [f"{form} columns" for form in parts["forms"]]
    used += [words for part, words in PART_NAMES.items() if parts[part]]
    listing = textwrap.wrap(f"The code below covers: {', '.join(used)}.", LINE_LENGTH - 2)
    lines = [f"{name} = {_literal(value)}" for name, value in values.items()]
    return "\n".join([CONFIGURATION, *(f"# {line}" for line in listing), *lines])


def _literal(value: Any, indent: str = "") -> str:
    """`value` as Python source. A long dictionary is spread over as few lines as it fits on."""
    if isinstance(value, str) and not {'"', "'"} & set(value):
        return f'"{repr(value)[1:-1]}"'
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, dict):
        return repr(value)
    inner = indent + "    "
    items = [f"{_literal(key)}: {_literal(item, inner)}," for key, item in value.items()]
    if len(one_line := " ".join(items)[:-1]) < LINE_LENGTH * 3 // 4:
        return f"{{{one_line}}}"
    lines = [inner + items[0]]
    for item in items[1:]:
        if len(lines[-1]) + len(item) < LINE_LENGTH and "{" not in item:
            lines[-1] += f" {item}"
        else:
            lines.append(inner + item)
    return "\n".join(["{", *lines, indent + "}"])
