"""Which rows of a study are forecast from.

Forecasts of training dates decide nothing. They are worth a plot for a few series, but for many
they would take most of the time and memory.
"""

from collections.abc import Sequence

from nextclose.datasets.history import History

FEW_SERIES = 20
# Intervals and value at risk start from the benchmarks' errors on this many rows before the test.
LEAD_IN = 1100


def forecasts_training_dates(histories: Sequence[History]) -> bool:
    return len(histories) <= FEW_SERIES


def after_training(histories: Sequence[History]) -> list[int]:
    """For each series, the first row whose target is not a training row."""
    return [max(history.training.stop - 1, 0) for history in histories]


def first_origins(histories: Sequence[History]) -> list[int]:
    """For each series, the first row that models forecast from."""
    if forecasts_training_dates(histories):
        return [0] * len(histories)
    return after_training(histories)


def first_benchmark_origins(histories: Sequence[History]) -> list[int]:
    """The same for the benchmarks, which also forecast the `LEAD_IN`."""
    pairs = zip(histories, first_origins(histories), strict=True)
    return [min(first, max(own.first_test_origin - LEAD_IN, 0)) for own, first in pairs]
