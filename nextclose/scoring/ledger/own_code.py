"""Checksums of a user's own models and features, so that editing one counts as a new try.

They are taken from the syntax tree, so comments, docstrings, imports and formatting do not count.
The built-in code is left out, because an upgrade rewrites it.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from nextclose.core.parallel.code import imported_names
from nextclose.inputs.features import FEATURES

# The files of nextclose/models and nextclose/neural, and the top-level names of the feature files.
BUILT_IN = {
    "models": {
        "arima", "benchmarks", "chronos", "contract", "ensemble", "gru", "lstm", "ridge", "rnn",
        "tft", "trees",
    },
    "neural": {
        "backend", "batches", "compiled", "kinds", "network", "optimiser", "recurrent", "settings",
        "tft", "tft_layers", "training",
    },
    "features": {
        "FEATURES", "Feature", "feature", "ma_distance", "macd", "overnight_gap",
        "range_volatility", "realised_volatility", "relative_volume", "returns", "rsi",
        "signed_moves", "trading_hours", "variance_means", "variance_seasons",
        "distance_from_high", "momentum_factors", "reversal_factors", "volatility_factors",
        "volume_factors",
    },
}  # fmt: skip


def checksum(kinds: Iterable[str], features: Iterable[str]) -> str | None:
    """Of the user's own code behind these model `kinds` and `features`; None if there is none."""
    statements = [
        *(statement for source in _own_sources(kinds) for statement in _statements(source)),
        *(statement for name in sorted(set(features)) for statement in _definitions(name)),
    ]
    text = "\n".join(
        ast.unparse(statement)
        for statement in statements
        if not isinstance(statement, ast.Import | ast.ImportFrom)
    )
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else None


def _own_sources(kinds: Iterable[str]) -> list[bytes]:
    """The files of the user's own `kinds`, and the user's other files that they import.

    The files are read and not imported, since a network's would start TensorFlow.
    """
    found: dict[str, bytes] = {}
    pending = [f"nextclose.models.{kind}" for kind in kinds]
    while pending:
        name = pending.pop()
        if name not in found and _is_own(name) and (spec := find_spec(name)) and spec.origin:
            found[name] = Path(spec.origin).read_bytes()
            pending += imported_names(f"{name.replace('.', '/')}.py", found[name])
    return [found[name] for name in sorted(found)]


def _is_own(module: str) -> bool:
    """Whether `module` would be a file that the user added to models/ or neural/."""
    match module.split("."):
        case ["nextclose", "models" | "neural" as folder, name]:
            return name not in BUILT_IN[folder]
    return False


def _definitions(feature: str) -> list[ast.stmt]:
    """The statements that define a user's own `feature`, and the helpers and constants it uses."""
    if feature in BUILT_IN["features"]:
        return []
    statements = _statements(inspect.getsource(sys.modules[FEATURES[feature].__module__]))
    own = [s for s in statements if names_defined(s).isdisjoint(BUILT_IN["features"])]
    needed, found = {feature}, []
    while more := [s for s in own if s not in found and names_defined(s) & needed]:
        found += more
        needed |= {node.id for s in more for node in ast.walk(s) if isinstance(node, ast.Name)}
    # A feature that was made by a loop or a factory has no definition of its own.
    return sorted(found, key=ast.unparse) or own


def names_defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _statements(source: str | bytes) -> list[ast.stmt]:
    """The top-level statements of a file's `source`, without docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (
                    isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                )
            ]
    return tree.body
