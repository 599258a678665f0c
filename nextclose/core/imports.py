"""Speed up a slow import by hiding optional packages that the library would load on the way."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Set by stages and local workers, which run one job and exit. A user's own Python session never
# sets it, because the library goes on believing that the hidden packages are not installed.
single_purpose_process = False


@contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """In a stage or a local worker, make `packages` look uninstalled during this block."""
    hidden = set(packages) - set(sys.modules) if single_purpose_process else set()
    # Python raises ModuleNotFoundError for a name that is None in sys.modules.
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
