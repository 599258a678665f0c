"""Carrying the user's Python code over to a release: added features, and imports of moved code."""

import ast
import symtable
from functools import cache

from nextclose.project.upgrading.record import Files
from nextclose.project.upgrading.text import Conflict, merge_text

Import = ast.Import | ast.ImportFrom


def merge_definitions(base: str, user: str, new: str) -> str:
    """Merge a module to which the user has added functions, such as inputs/features.py.

    Git sees a conflict when both sides add lines in one place, such as the end of the file. So the
    user's additions are taken out, what remains is merged, and they are put back at the end.
    """
    rest, added = _take_additions(base, user)
    merged = new if _code_lines(rest) == _code_lines(base) else merge_text(base, rest, new)
    present = {ast.dump(node) for node in _parse(merged).body}
    added = [block for block in added if ast.dump(_parse(block).body[0]) not in present]
    if clashes := sorted(_names("".join(added)) & _names(merged)):
        raise Conflict(f"the release now also defines `{clashes[0]}`. Give yours another name.")
    merged += "".join("\n\n" + block.strip("\n") + "\n" for block in added)

    # The additions may also rely on an import that the release has no more use for.
    used = {node.id for node in ast.walk(_parse(merged)) if isinstance(node, ast.Name)}
    released, bound = _imports(base), _names(merged)
    imports = [
        line + "\n"
        for line in _imports(user)
        if line not in _imports(merged) and (line not in released or _names(line) & used - bound)
    ]
    body = _parse(merged).body
    end = max(node.end_lineno or 0 for node in body if isinstance(node, Import))
    lines = merged.splitlines(keepends=True)
    merged = "".join([*lines[:end], *imports, *lines[end:]])
    if lost := sorted(_names(base) & used - _names(merged)):
        raise Conflict(f"your code uses `{lost[0]}`, which the release has removed.")
    return merged


def _take_additions(base: str, user: str) -> tuple[str, list[str]]:
    """The user's text without what it adds at top level, and each addition that is no import."""
    known, released = _names(base), _imports(base)
    statements = {ast.dump(node) for node in _parse(base).body}
    lines, start, rest, added = (user.rstrip("\n") + "\n").splitlines(keepends=True), 0, "", []
    for node in _parse(user).body:
        # A statement takes with it the comments and blank lines above it.
        block, start = "".join(lines[start : node.end_lineno]), node.end_lineno or 0
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if ast.dump(node) in statements or is_docstring:
            rest += block
        elif isinstance(node, Import):
            kept = [line for line in _imports(block) if line in released]
            node.names = [alias for line in kept for alias in _parse(line).body[0].names]  # type: ignore[attr-defined]
            rest += ast.unparse(node) + "\n" if kept else ""
        elif _names(block) & known:
            rest += block
        else:
            added.append(block)
    return rest + "".join(lines[start:]), added


def follow_moves(text: str, study: Files) -> str:
    """`text`, importing each name from the module of the upgraded `study` that now defines it."""
    lines = text.splitlines(keepends=True)
    nodes = [node for node in ast.walk(_parse(text)) if isinstance(node, Import)]
    for node in sorted(nodes, key=lambda node: -node.lineno):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if _is_ours(alias.name) and _source(alias.name, study) is None:
                    raise Conflict(f"it imports {alias.name}, which the release no longer has.")
        elif node.module and not node.level and _is_ours(node.module):
            homes = [_home(node.module, alias.name, study) for alias in node.names]
            if set(homes) != {node.module}:
                lines[node.lineno - 1 : node.end_lineno] = [
                    f"{' ' * node.col_offset}from {home} import {ast.unparse(alias)}\n"
                    for home, alias in zip(homes, node.names, strict=True)
                ]
    return "".join(lines)


def _home(module: str, name: str, study: Files) -> str:
    """The module from which `name` can be imported: still `module`, or the one it has moved to."""
    source = _source(module, study)
    if source is not None and (name == "*" or name in _names(source)):
        return module
    if _source(f"{module}.{name}", study) is not None:
        return module
    homes = [
        path.removesuffix(".py").replace("/", ".")
        for path, text in study.items()
        if path.endswith(".py") and name in text and name in _names(text, imported=False)
    ]
    if len(homes) != 1:
        raise Conflict(f"it imports `{name}` from {module}, where the release no longer has it.")
    return homes[0]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("nextclose", "stages")


def _source(module: str, study: Files) -> str | None:
    """The text of a module. That of a package is empty."""
    path = module.replace(".", "/")
    is_package = any(name.startswith(f"{path}/") for name in study)
    return study.get(f"{path}.py", "" if is_package else None)


def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError) as error:
        raise Conflict(f"it is not valid Python: {error}.") from None


@cache
def _names(text: str, imported: bool = True) -> frozenset[str]:
    """The names that a module defines at top level."""
    _parse(text)
    return frozenset(
        symbol.get_name()
        for symbol in symtable.symtable(text, "module", "exec").get_symbols()
        if symbol.is_assigned() or (imported and symbol.is_imported())
    )


def _imports(text: str) -> list[str]:
    """A module's top-level imports, written with one name to a statement."""
    return [
        ast.unparse(
            ast.Import([alias])
            if isinstance(node, ast.Import)
            else ast.ImportFrom(node.module, [alias], node.level)
        )
        for node in _parse(text).body
        if isinstance(node, Import)
        for alias in node.names
    ]


def _code_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
