"""The bundle's README. The user's text is escaped, so that it is never read as Markdown."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2

from nextclose.core.files import read_json
from nextclose.datasets.fetch.sources import SAMPLE, is_remote
from nextclose.datasets.settings import PROVENANCE, DataSettings
from nextclose.project.bundling.contents import input_paths
from nextclose.project.checking import tolerance

# An underscore inside a word, as in a model's name, is not emphasis; nor is S&P an entity.
SPECIAL = re.compile(r"[\\`*\[\]$|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;"})


class Markdown(str):
    """Text that is already safe to print."""


def empty_provenance(data: DataSettings, basis: str) -> list[str]:
    """The keys under `data` that say nothing. `basis` is the one that cleaning arrived at."""
    empty = [key for key in PROVENANCE if not (getattr(data, key) or "").strip()]
    return empty + (["basis"] if basis == "unknown" and data.kind == "price" else [])


def render(root: Path, params: dict[str, Any], data: DataSettings, **facts: Any) -> str:
    """The README of the study at `root`; `facts` are the template's values about the bundle."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        finalize=_escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters |= {"code": _code, "settings": _settings}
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
    return pages.get_template("README.md.jinja").render(
        params=params,
        data=data,
        sources=sources,
        scores={
            n: read_json(root / f"metrics/test/{n}.json") for n in results["verdicts"]["models"]
        },
        models={name: _chosen(root, name) for name in params["models"]},
        tolerance=tolerance.STATEMENT,
        **results,
        **facts,
    )


def _chosen(root: Path, name: str) -> dict[str, Any]:
    """A model's settings, and the values that were chosen on validation dates."""
    record = read_json(root / f"models/trained/{name}/record.json")
    candidate = record["candidates"][read_json(root / f"models/chosen/{name}.json")["candidate"]]
    fit, *others = candidate["fits"]
    settled = {} if others else {k: v for k, v in fit["frozen"].items() if v is not None}
    return {
        "settings": record["settings"],
        "candidates": len(record["candidates"]),
        "chosen": {"lookback": candidate["lookback"]} | candidate["searched"] | settled,
    }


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
