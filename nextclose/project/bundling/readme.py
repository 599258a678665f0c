"""The bundle's texts. The user's words are escaped, so that they are never read as Markdown."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.tables import read_csv
from nextclose.datasets.fetch.sources import SAMPLE, is_remote
from nextclose.datasets.settings import PROVENANCE, DataSettings
from nextclose.project.bundling import agreement
from nextclose.project.bundling.contents import input_paths
from nextclose.project.checking import tolerance

# An underscore inside a word, as in a model's name, is not emphasis; nor is S&P an entity.
SPECIAL = re.compile(r"[\\`*\[\]$|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;"})


class Markdown(str):
    """Text that is already safe to print."""


def empty_provenance(root: Path, data: DataSettings) -> list[str]:
    """The keys under `data` that say nothing. Cleaning may have found the basis by itself."""
    cleaning = read_json(root / "metrics/cleaning.json")
    wanted = [key for key in PROVENANCE if key != "ticker" or cleaning["series"] == 1]
    empty = [key for key in wanted if not (getattr(data, key) or "").strip()]
    return empty + (["basis"] if cleaning["basis"] == "unknown" and data.kind == "price" else [])


def agreement_section(root: Path, compared: list[agreement.Compared]) -> Markdown:
    """The section of the README and of the notebook that compares it with the pipeline."""
    verdicts = read_json(root / "metrics/verdicts.json")
    template = _template("agreement.md.jinja")
    return Markdown(template.render(compared=compared, agreement=agreement, verdicts=verdicts))


def render(root: Path, params: dict[str, Any], data: DataSettings, **facts: Any) -> str:
    """The README of the study at `root`; `facts` are the template's values about the bundle."""
    results = {
        name: read_json(root / f"metrics/{name}.json")
        for name in ("verdicts", "split", "cleaning", "provenance")
    }
    sources = [
        {
            "path": path.as_posix() + ("/" if (root / path).is_dir() else ""),
            "sha256": source.sha256,
            "origin": source.source if is_remote(source.source) else None,
        }
        for path, source in input_paths(data)
        if source.source != SAMPLE
    ]
    trials = read_csv(root / "metrics/trials.csv")
    return _template("README.md.jinja").render(
        params=params,
        data=data,
        sources=sources,
        empty=empty_provenance(root, data),
        scores={
            n: read_json(root / f"metrics/test/{n}.json") for n in results["verdicts"]["models"]
        },
        chosen={name: _chosen(rows) for name, rows in trials.groupby("model") if len(rows) > 1},
        tolerance=tolerance.STATEMENT,
        **results,
        **facts,
    )


def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        finalize=_escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"code": _code, "settings": _settings}
    return templates.get_template(name)


def _chosen(trials: pd.DataFrame) -> dict[str, Any]:
    """The settings that won on validation dates, from one model's rows of metrics/trials.csv."""
    winner = trials[trials["chosen"]].filter(regex=r"^(lookback$|searched\.)").dropna(axis=1)
    # A column that is empty for another model is read as floats, even if it holds whole numbers.
    (settings,) = winner.convert_dtypes().to_dict("records")
    return {key.removeprefix("searched."): value for key, value in settings.items()}


def _escape(value: Any) -> str:
    if isinstance(value, Markdown):
        return value
    return SPECIAL.sub(r"\\\g<0>", " ".join(str(value).split())).translate(ENTITIES)


def _code(value: Any) -> Markdown:
    """A code span, with a fence longer than any run of backticks in `value`."""
    text = " ".join(str(value).splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " if len(fence) > 1 else ""
    return Markdown(f"{fence}{gap}{text}{gap}{fence}")


def _settings(block: dict[str, Any]) -> Markdown:
    """The keys of `block` that are set, on one line."""
    return _code(
        ", ".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in block.items()
            if value not in (None, [], {})
        )
    )
