"""Editing params.yaml as a person would: comments, order and quoting stay."""

import copy
import io
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from nextclose.core.params import parse_params
from nextclose.core.settings import parse
from nextclose.datasets.settings import CleanSettings, DataSettings

# Text that no YAML reader takes for a date, a number or a truth value.
PLAIN = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][a-z0-9_]*")


class _ExplicitNulls(RoundTripRepresenter):
    """Writes `null` where ruamel would leave the value blank."""

    def ignore_aliases(self, data: Any) -> bool:
        return getattr(getattr(data, "anchor", None), "value", None) is None


_ExplicitNulls.add_representer(
    type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Representer = _ExplicitNulls
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def load(text: str) -> CommentedMap:
    return _yaml().load(text)


def dump(params: CommentedMap) -> str:
    stream = io.StringIO()
    _yaml().dump(params, stream)
    # ruamel ties a blank line to the key above it, so one can end up inside a block or go missing.
    text = re.sub(r"(?m)^(  (?:covariates|appended):.*)\n\n+(?= +- )", r"\1\n", stream.getvalue())
    return re.sub(r"(?m)^( +\S.*\n)(?=\w)", r"\1\n", text)


def data_settings(params: CommentedMap) -> tuple[DataSettings, CleanSettings]:
    """The `data` and `clean` blocks as the stages will read them."""
    values = parse_params(dump(params))
    data = parse(DataSettings, values["data"], "data")
    return data, parse(CleanSettings, values["clean"], "clean")


def update(block: CommentedMap, changes: Mapping[str, Any]) -> None:
    """Set keys of `block`. A key whose value stays the same is left as it was written."""
    for key, value in changes.items():
        if key not in block or block[key] != value:
            block[key] = _styled(value)


def _styled(value: Any) -> Any:
    """`value` on one line, with text quoted; a list of blocks gets a line for each."""
    if isinstance(value, str):
        return value if PLAIN.fullmatch(value) else DoubleQuotedScalarString(value)
    if isinstance(value, Mapping):
        block = CommentedMap({_styled(key): _styled(item) for key, item in value.items()})
        block.fa.set_flow_style()
        return block
    if isinstance(value, list):
        items = CommentedSeq(_styled(item) for item in value)
        if not any(isinstance(item, Mapping) for item in value):
            items.fa.set_flow_style()
        return items
    return value


def duplicate(block: CommentedMap, changes: Mapping[str, Any]) -> CommentedMap:
    """A copy of `block` and its comments, with `changes`."""
    twin = copy.deepcopy(block)
    for comments in twin.ca.items.values():
        if comments[2] is not None:
            comments[2].value = comments[2].value.rstrip("\n") + "\n"
    update(twin, changes)
    return twin
