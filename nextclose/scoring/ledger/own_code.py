"""Checksums of a user's own models and features, so that editing one counts as a new try.

They are taken from the syntax tree, so comments, docstrings, imports and formatting do not count.
The built-in code is left out, because an upgrade rewrites it.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterable
from types import ModuleType

from nextclose.inputs.features import FEATURES
from nextclose.models.contract import model_code

# The files of nextclose/models, and the top-level names of nextclose/inputs/features.py.
BUILT_IN = {
    "models": {
        "arima", "chronos", "contract", "ensemble", "gru", "lstm", "ridge", "rnn", "tft", "trees",
    },
    "features": {
        "FEATURES", "Feature", "feature", "ma_distance", "macd", "overnight_gap",
        "range_volatility", "realised_volatility", "relative_volume", "returns", "rsi",
        "signed_moves", "trading_hours", "variance_means", "variance_seasons",
        "distance_from_high", "momentum_factors", "reversal_factors", "volatility_factors",
        "volume_factors",
    },
}  # fmt: skip
MODELS = "nextclose.models."


def checksum(kinds: Iterable[str], features: Iterable[str]) -> str | None:
    """Of the user's own code behind these model `kinds` and `features`; None if there is none."""
    statements = [
        *(statement for module in _own_modules(kinds) for statement in _statements(module)),
        *(statement for name in sorted(set(features)) for statement in _definitions(name)),
    ]
    text = "\n".join(
        ast.unparse(statement)
        for statement in statements
        if not isinstance(statement, ast.Import | ast.ImportFrom)
    )
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else None


def _own_modules(kinds: Iterable[str]) -> list[ModuleType]:
    """The files of the user's own `kinds`, and the user's other model files that they import."""
    found: dict[str, ModuleType] = {}
    pending = set(kinds)
    while pending := pending - found.keys() - BUILT_IN["models"]:
        kind = pending.pop()
        found[kind] = model_code(kind)
        for node in ast.walk(ast.parse(inspect.getsource(found[kind]))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                paths = (parent + alias.name for alias in node.names)
                names = {path.split(".")[2] for path in paths if path.startswith(MODELS)}
                pending |= names - {"benchmarks"}
    return [found[kind] for kind in sorted(found)]


def _definitions(feature: str) -> list[ast.stmt]:
    """The statements that define a user's own `feature`, and the helpers and constants it uses."""
    if feature in BUILT_IN["features"]:
        return []
    statements = _statements(sys.modules[FEATURES[feature].__module__])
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


def _statements(module: ModuleType) -> list[ast.stmt]:
    """The top-level statements of `module`, without docstrings."""
    tree = ast.parse(inspect.getsource(module))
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
