"""The tables inside a JSON document, as rows of cells with any headings in the first."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.datasets.formats.date_text import is_date

JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
SPACE = re.compile(r"\s*")


def read_json_tables(text: str, file: str) -> dict[str, list]:
    """Each table under the keys that lead to it. A file may also hold one record on each line."""
    documents, position = [], 0
    try:
        while (position := SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            document, position = json.JSONDecoder().raw_decode(text, position)
            documents.append(document)
        return dict(_tables(documents[0] if len(documents) == 1 else documents, ""))
    except (ValueError, RecursionError) as error:
        raise StudyError(f"{file} is not valid JSON ({error}). Download it again.") from None


def _tables(node: Any, path: str) -> Iterator[tuple[str, list]]:
    if rows := _rows(node):
        width = max(map(len, rows))
        yield path, [list(map(_cell, row)) + [""] * (width - len(row)) for row in rows]
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _tables(child, f"{path}.{key}" if path else str(key))


def _rows(node: Any) -> list[list] | None:
    """`node` as a table, if it is laid out as one."""
    if isinstance(node, list):
        if _all(node, list):
            return node
        # A list of records that each hold a list, such as one for each ticker, is a wrapper.
        if _all(node, dict) and not any(_rows(value) for value in node[0].values()):
            return _from_records(node)
    elif _keyed_by_row(node):
        values = list(node.values())
        if _all(values, dict):
            return _from_records([{"": key, **record} for key, record in node.items()])
        return [[key, *(bar if isinstance(bar, list) else [bar])] for key, bar in node.items()]
    elif isinstance(node, dict) and node:
        return _from_columns(node)
    return None


def _from_records(records: list[dict]) -> list[list]:
    records = list(map(_unnested, records))
    names = list(dict.fromkeys(name for record in records for name in record))
    return [names, *([record.get(name) for name in names] for record in records)]


def _unnested(record: dict) -> dict:
    """A record together with the fields of its one inner record, such as a `quote`."""
    inner = [value for value in record.values() if isinstance(value, dict)]
    return _unnested(inner[0]) | record if len(inner) == 1 else record


def _from_columns(node: dict) -> list[list] | None:
    """A table whose headings are apart from its rows, or that has a list or mapping per column."""
    names = node.get("columns") or node.get("column_names")
    if _all(names, str) and _all(node.get("data"), list):
        index = node["index"] if isinstance(node.get("index"), list) else [""] * len(node["data"])
        return [["", *names], *([key, *row] for key, row in zip(index, node["data"], strict=True))]  # type: ignore[misc]
    if all(_keyed_by_row(cells) and _flat(cells.values()) for cells in node.values()):
        keys = dict.fromkeys(key for cells in node.values() for key in cells)
        return [["", *node], *([key, *(cells.get(key) for cells in node.values())] for key in keys)]
    lists = {name: cells for name, cells in node.items() if isinstance(cells, list) and cells}
    if (
        len(lists) > 1
        and len(set(map(len, lists.values()))) == 1
        and all(map(_flat, lists.values()))
    ):
        return [list(lists), *map(list, zip(*lists.values(), strict=True))]
    return None


def _keyed_by_row(node: Any) -> bool:
    """Whether `node` maps dates, Unix times or row numbers to something."""
    if not isinstance(node, dict) or not node:
        return False
    return 2 * sum(key.isdigit() or is_date(key) for key in list(node)[:20]) > min(len(node), 20)


def _all(items: Any, kind: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(i, kind) for i in items)


def _flat(cells: Any) -> bool:
    return not any(isinstance(cell, dict | list) for cell in cells)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # JSON can escape half of a surrogate pair, which UTF-8 cannot hold.
        return value.encode(errors="replace").decode()
    return "" if value is None or isinstance(value, dict | list) else value
