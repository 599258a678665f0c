"""Decide whether the plain notebook can express a study, and collect what it needs to know."""

from pathlib import Path
from typing import Any

import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.settings import parse
from nextclose.core.tables import read_csv
from nextclose.datasets.fetch.sources import checksum
from nextclose.datasets.settings import PROVENANCE, DataSettings
from nextclose.datasets.splits import SplitSettings
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import parse_model
from nextclose.reporting.notebook.plain import DATA_FILE, LAYERS, TARGETS, PlainStudy
from nextclose.reporting.settings import PlotSettings

INPUT_KEYS = ("target", "scaler", "columns", "form")
MODEL_KEYS = (
    "kind", "input", "lookbacks", "alpha", "units", "layers", "dropout", "epochs", "patience",
    "batch_size", "learning_rate", "weight_decay", "clip_norm",
)  # fmt: skip
# Pooling changes nothing for one series, and the notebook's one fit stands in for several seeds.
IGNORED_KEYS = ("pooled", "seeds")
COLUMNS = {"open", "high", "low", "volume"}


class NotPlain(Exception):
    """The plain notebook cannot express the study. The argument names what it lacks."""


def plain_study(root: Path, params: dict[str, Any], data: DataSettings) -> PlainStudy:
    """The study at `root` in the plain notebook's terms. Raises `NotPlain` if it has none."""
    for key, value, plain in (
        ("question", params["question"], "close"),
        ("data.kind", data.kind, "price"),
        ("horizon", params["horizon"], 1),
    ):
        if value != plain:
            raise NotPlain(f"{key}: {value}")
    cleaning = read_json(root / "metrics/cleaning.json")
    if cleaning["series"] > 1:
        raise NotPlain("several series")

    train_rows = read_json(root / "metrics/split.json")["train"]["dates"]
    train = read_csv(root / DATA_FILE).head(train_rows)
    split = parse(SplitSettings, params["split"], "split")
    models = {name: _model(name, block) for name, block in params["models"].items()}
    used = dict.fromkeys(block["input"] for block in models.values())
    longest = max(block["lookbacks"][-1] for block in models.values())
    # Without validation dates, the notebook's trial needs windows in the first four fifths.
    if split.validation_end is None and 0.8 * train_rows < longest + 10:
        raise NotPlain("so few training dates")

    provenance = {key: getattr(data, key) or "not recorded" for key in PROVENANCE}
    provenance |= {
        "price basis": cleaning["basis"],
        "download": ", ".join(file["file"] for file in cleaning["files"]),
        "download SHA-256": read_json(root / "metrics/provenance.json")["sha256"],
        "cleaning": " ".join(decision["note"] for decision in cleaning["decisions"])
        or "No row was dropped or changed.",
    }
    return PlainStudy(
        sha256=checksum(root / DATA_FILE),
        provenance=provenance,
        unit=data.currency or "price",
        train_end=split.train_end,
        validation_end=split.validation_end,
        seed=params["seed"],
        zoom=parse(PlotSettings, params["plot"], "plot").zoom,
        inputs={name: _input(name, params["inputs"][name], train) for name in used},
        models=models,
    )


def _model(name: str, block: dict[str, Any]) -> dict[str, Any]:
    if block["kind"] not in ("ridge", *LAYERS):
        raise NotPlain(f"models.{name}.kind: {block['kind']}")
    settings = _only(MODEL_KEYS, parse_model(name, block), f"models.{name}")
    if settings.get("epochs") == 0:
        raise NotPlain(f"models.{name}.epochs: 0")
    return settings | {"lookbacks": sorted(set(settings["lookbacks"]))}


def _input(name: str, block: dict[str, Any], train: pd.DataFrame) -> dict[str, Any]:
    key = f"inputs.{name}"
    recipe = _only(INPUT_KEYS, parse(InputSettings, block, key), key)
    if recipe["target"] not in TARGETS:
        raise NotPlain(f"{key}.target: {recipe['target']}")
    columns = list(dict.fromkeys(column.lower() for column in recipe["columns"]))
    if not COLUMNS.issuperset(columns):
        raise NotPlain(f"{key}.columns other than open, high, low and volume")
    # The pipeline drops such columns, and the notebook has no step for that.
    values = train[["close", *columns]]
    if (values.nunique() < 2).any() or values.T.duplicated().any():
        raise NotPlain(f"a constant or repeated column in {key}.columns")
    return recipe | {"columns": columns}


def _only(keys: tuple[str, ...], settings: Any, block: str) -> dict[str, Any]:
    """The values of `keys` in `settings`, provided that every other key is at its default."""
    for key in settings.model_dump(exclude_defaults=True, exclude={*keys, *IGNORED_KEYS}):
        raise NotPlain(f"{block}.{key}")
    values = settings.model_dump()
    return {key: values[key] for key in keys if key in values}
