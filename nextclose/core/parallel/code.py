"""The code that a fit runs: to key finished fits by, and to send to a cluster."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("keras", "numpy", "pandas", "scikit-learn", "tensorflow")


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def sources() -> dict[str, bytes]:
    """The Python files of this package, as they are now, by path from the study's root."""
    package = Path(__file__).parents[2]
    return {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*.py"))
    }
