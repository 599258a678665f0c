"""Find the code and libraries that a fit can run, for the fit cache and for Dask workers."""

import ast
import re
import sys
from functools import cache
from importlib.metadata import distributions
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[3]
# These modules only decide where fits run, so the libraries that they use cannot change a result.
PLUMBING = ("nextclose/core/parallel/", "nextclose/core/progress.py")


def sources() -> dict[str, bytes]:
    """Every Python file of the package as it is now, by its path from the study's root."""
    paths = sorted((ROOT / "nextclose").rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths}


def reachable_sources() -> dict[str, bytes]:
    """The package's files that this process has imported, and all that they import in turn.

    Imports inside functions count too. A module that is chosen by name, as a model's file is,
    must be imported before its tasks are run. Reading the model's settings does that.
    """
    found: dict[str, bytes] = {}
    waiting = [name for name in sys.modules.copy() if name.startswith("nextclose.")]
    while waiting:
        stem = waiting.pop().replace(".", "/")
        for file in (f"{stem}.py", f"{stem}/__init__.py"):
            if file.startswith("nextclose/") and file not in found and (ROOT / file).is_file():
                found[file] = (ROOT / file).read_bytes()
                waiting += imported_names(file, found[file])
    return dict(sorted(found.items()))


def library_versions() -> dict[str, str]:
    """The version of each installed library that the reachable files import."""
    files = [item for item in reachable_sources().items() if not item[0].startswith(PLUMBING)]
    packages = {name.partition(".")[0] for item in files for name in imported_names(*item)}
    return dict(_versions(frozenset(packages - sys.stdlib_module_names - {"nextclose"})))


@cache
def imported_names(file: str, source: bytes) -> list[str]:
    """Every name that `file` imports. In `from a import b`, both `a` and `a.b` may be modules."""
    names = []
    for node in ast.walk(ast.parse(source, file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(file.split("/")[:-1])
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names


@cache
def _versions(packages: frozenset[str]) -> list[tuple[str, str]]:
    # importlib's packages_distributions() does the same matching, but takes a third of a second.
    found: dict[str, str] = {}
    for library in distributions():
        listing = library.read_text("top_level.txt") or library.read_text("RECORD") or ""
        if not packages.isdisjoint(re.findall(r"^[\w-]+", listing, re.MULTILINE)):
            found.setdefault(library.name, library.version)  # Python imports the first on its path.
    return sorted(found.items())
