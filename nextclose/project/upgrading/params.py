"""Bringing params.yaml up to date. The user's values, order, layout and comments stay."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, ScalarNode

from nextclose.core.params import FORMAT, load_yaml, parse_params
from nextclose.project import params_file
from nextclose.project.upgrading.bars import resample_intraday_bars
from nextclose.project.version import is_older

# Changes that take more than a new key, under the release that needs them. They run after new keys
# are added. A rule edits the params with `params_file.update`, given the study's folder, and
# returns a sentence that tells the user what it changed, or None if it did not apply.
Rule = Callable[[CommentedMap, Path], str | None]
RULES: dict[str, list[Rule]] = {"0.2.0": [resample_intraday_bars]}

Keys = tuple[str, ...]  # the path to a value, such as ("clean", "sheet")


def migrate(text: str, version: str, old: str, new: str, root: Path) -> tuple[str, list[str]]:
    """The params `text` of a study of release `version`, brought up to date, and what changed.

    `old` and `new` are the default params.yaml of that release and of this one.
    """
    added = []
    for keys, default in _new_keys(load_yaml(text), load_yaml(old), load_yaml(new)):
        # Blocks that share a YAML anchor all get the key when the first of them does.
        if keys[-1] not in _value(load_yaml(text), keys[:-1]):
            text = _insert(text, keys, new, default)
        added.append(".".join(keys))
    notes = [f"params.yaml has new keys, at their defaults: {', '.join(added)}."] if added else []

    if "format" in load_yaml(text):
        _, value = _entries(text, ())["format"]
        text = f"{text[: value.start_mark.index]}{FORMAT}{text[value.end_mark.index :]}"
    for rule in (
        rule for release in RULES if is_older(version, release) for rule in RULES[release]
    ):
        params = params_file.load(text)
        if note := rule(params, root):
            text = params_file.dump(params)
            notes.append(note)
    parse_params(text)
    return text, notes


def _new_keys(study: Any, old: Any, new: Any) -> Iterator[tuple[Keys, Keys]]:
    """Each key that the release has added and the study lacks, and its place in the defaults.

    A key that the user has deleted stays out: its value in the default params.yaml, such as the
    sample's ticker, need not be what its absence means.
    """

    def compare(keys: Keys, default: Keys) -> Iterator[tuple[Keys, Keys]]:
        block, defaults = _value(study, keys), _value(new, default)
        if isinstance(block, dict) and isinstance(defaults, dict):
            for key in defaults:
                if key not in block and key not in (_value(old, default) or {}):
                    yield (*keys, key), (*default, key)
                elif key not in ("inputs", "models"):
                    yield from compare((*keys, key), (*default, key))

    yield from compare((), ())
    # Inputs and models have the user's own names, so each is compared with a default of its kind.
    for section in ("inputs", "models"):
        by_kind = {block.get("kind"): name for name, block in new[section].items()}
        blocks = study.get(section)
        for name, block in blocks.items() if isinstance(blocks, dict) else ():
            if default := by_kind.get(_value(block, ("kind",))):
                yield from compare((section, name), (section, default))


def _value(params: Any, keys: Keys) -> Any:
    for key in keys:
        params = params.get(key) if isinstance(params, dict) else None
    return params


def _insert(text: str, keys: Keys, defaults: str, default: Keys) -> str:
    """`text`, with the entry that `defaults` has at `default` put in at `keys`.

    The text itself is edited, since writing it anew would move comments and change indentation.
    """
    block = _node(text, keys[:-1])
    if block.flow_style:
        entry = f"{keys[-1]}: {json.dumps(_value(load_yaml(defaults), default))}"
        at = text.index("{", block.start_mark.index) + 1
        return f"{text[:at]}{entry}{', ' if block.value else ''}{text[at:]}"

    entries, default_entries = _entries(text, keys[:-1]), _entries(defaults, default[:-1])
    key, value = default_entries[default[-1]]
    indent = " " * block.value[0][0].start_mark.column
    lines = defaults.splitlines()[key.start_mark.line : _end_line(key, value)]
    lines = [indent + line[key.start_mark.column :] for line in lines]
    if len(keys) == 1 and len(lines) > 1:
        lines.insert(0, "")
    # It goes below the nearest key that comes before it in the defaults, or else last.
    earlier = list(default_entries)[: list(default_entries).index(default[-1])]
    above = next((name for name in reversed(earlier) if name in entries), list(entries)[-1])
    own, at = text.splitlines(), _end_line(*entries[above])
    return "\n".join([*own[:at], *lines, *own[at:]]) + "\n"


def _node(text: str, keys: Keys) -> MappingNode:
    node = YAML().compose(text)
    for key in keys:
        node = next(value for name, value in node.value if name.value == key)
    return node


def _entries(text: str, keys: Keys) -> dict[str, tuple[Node, Node]]:
    """The nodes of each key and value in the block at `keys`. They know their place in `text`."""
    return {key.value: (key, value) for key, value in _node(text, keys).value}


def _end_line(key: Node, value: Node) -> int:
    """The number of lines up to the end of an entry, without the comments that follow it."""
    if isinstance(value, ScalarNode) and not value.value:
        last = 0
    elif not isinstance(value, CollectionNode) or value.flow_style:
        last = value.end_mark.line + bool(value.end_mark.column)  # `|` text ends in column 0
    elif isinstance(value, MappingNode):
        last = _end_line(*value.value[-1])
    else:
        last = _end_line(key, value.value[-1])
    # An empty value has no place, and an alias has that of its anchor. Both end on the key's line.
    return max(last, key.end_mark.line + 1)
