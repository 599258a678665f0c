"""Import a library without the optional packages that it would otherwise load on the way."""

import sys
import threading


class Without:
    """Inside this block, `packages` that are not loaded yet look uninstalled to this thread."""

    def __init__(self, *packages: str) -> None:
        self.hidden = set(packages) - set(sys.modules)
        self.thread = threading.current_thread()

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, name: str, *_: object) -> None:
        if name in self.hidden and threading.current_thread() is self.thread:
            raise ModuleNotFoundError(name, name=name)
