"""Progress of long work: a live bar on a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

SECONDS_BETWEEN_LINES = 5

_listeners: list[Callable[[str], None]] = []


def report(text: str) -> None:
    """Say how the current fit is going. Silent unless this process is showing progress."""
    for listener in _listeners:
        listener(text)


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Show progress through `total` steps. Call what this yields after each step."""
    done = 0
    with ExitStack() as stack:
        show = _bar(label, total, stack) if sys.stderr.isatty() else _lines(label, total)

        def advance() -> None:
            nonlocal done
            done += 1
            show(done, "")

        _listeners.append(lambda text: show(done, text))
        stack.callback(_listeners.pop)
        yield advance


def _bar(label: str, total: int, stack: ExitStack) -> Callable[[int, str], None]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=3600,
    )
    task = stack.enter_context(bar).add_task(label, total=total, note="")
    return lambda done, note: bar.update(task, completed=done, note=note)


def _lines(label: str, total: int) -> Callable[[int, str], None]:
    started = shown = time.monotonic()

    def show(done: int, note: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= SECONDS_BETWEEN_LINES and done < total:
            shown = time.monotonic()
            left = f"about {(shown - started) / done * (total - done):.0f} s left" if done else ""
            parts = [f"{label}: {done} of {total} done", left, note]
            print(", ".join(filter(None, parts)), file=sys.stderr, flush=True)

    return show
