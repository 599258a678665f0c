"""Work on the features of many series, a block of them at a time."""

from collections.abc import Callable, Iterable, Iterator

from nextclose.core.parallel.engine import Engine
from nextclose.core.parallel.tasks import Result, Task, execute
from nextclose.inputs.recipes import InputSettings


def run_blocks(
    tasks: Callable[[], Iterable[Task]],
    count: int,
    name: str,
    settings: InputSettings,
    engine: Engine | None,
) -> Iterator[Result]:
    """Run tasks for the input `name`. Only indicators are slow enough to be worth an `engine`."""
    if engine and settings.features and count > 1:
        return engine.each(tasks, count, f"inputs.{name}")
    return map(execute, tasks())
