"""Progress of long work: a live bar on a terminal, an occasional line in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_bars: list[tqdm] = []


class _Bar(tqdm):
    """A tqdm bar that prints whole lines when there is no terminal to redraw it on."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if sys.stderr.isatty():
            super().display(msg, pos)
        elif msg is None and self.n < self.total:
            print(self, file=sys.stderr, flush=True)


# tqdm's default lock is a semaphore, which macOS reports as leaked when a stage exits.
_Bar.set_lock(threading.RLock())


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Show progress through `total` steps. Call the yielded function after each step."""
    seconds = 0.1 if sys.stderr.isatty() else 5
    layout = "{desc}: {n} of {total} done |{bar:20}| {remaining} left{postfix}"
    pace = {"delay": seconds, "mininterval": seconds, "miniters": 0, "smoothing": 0}
    with _Bar(desc=label, total=total, bar_format=layout, leave=False, **pace) as bar:
        _bars.append(bar)
        try:
            yield bar.update
        finally:
            _bars.pop()


def report(text: str) -> None:
    """Say how the current fit is going. This is silent unless this process shows progress."""
    for bar in _bars:
        bar.set_postfix_str(text, refresh=False)
        bar.update(0)
