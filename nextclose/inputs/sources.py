"""Find out what a feature function uses, by running it on changed copies of the data."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from nextclose.datasets.columns import COVARIATE
from nextclose.inputs.features import FEATURES


class FeatureSource(NamedTuple):
    """Where one of an input's features comes from."""

    key: Literal["columns", "covariates", "features"]  # the setting that asks for it
    name: str  # of the data column or the feature function
    columns: tuple[str, ...]  # the data columns, other than the close, that it is computed from


def trace(
    columns: list[str], functions: list[str], rows: pd.DataFrame, candidates: list[str]
) -> Iterator[FeatureSource]:
    """The source of each of `columns`, and then of each output of the feature `functions`.

    `rows` are those of one series. A function is checked for the use of the `candidates` only.
    """
    for column in columns:
        read: tuple[str, ...] = () if column == "close" else (column,)
        yield FeatureSource(
            "covariates" if column.startswith(COVARIATE) else "columns", column, read
        )
    for name in dict.fromkeys(functions):
        outputs = _outputs(name, rows)
        read = tuple(_needed(name, rows, outputs, candidates)) if candidates else ()
        yield from [FeatureSource("features", name, read)] * outputs.shape[1]


def uses_later_rows(name: str, rows: pd.DataFrame) -> bool:
    """Whether the feature's earlier values change when the last of `rows` are taken away."""
    whole = _outputs(name, rows)
    return any(
        not _same(_outputs(name, rows.iloc[:kept]), whole[:kept])
        for kept in (len(rows) * 3 // 4, len(rows) - 2, len(rows) - 1)
    )


def uses_latest_range(name: str, rows: pd.DataFrame) -> bool:
    """Whether the feature's value on a row depends on that same row's high or low."""
    rows = rows.loc[: rows[["high", "low"]].dropna().index[-1]]
    last = np.arange(len(rows)) == len(rows) - 1
    wider = rows.assign(high=rows["high"] * (1 + 0.5 * last), low=rows["low"] * (1 - 0.2 * last))
    return not _same(_outputs(name, wider), _outputs(name, rows))


def _needed(name: str, rows: pd.DataFrame, outputs: np.ndarray, columns: list[str]) -> list[str]:
    """The `columns` without which the feature fails, or gives other `outputs`."""
    try:
        if _same(_outputs(name, rows.drop(columns=columns)), outputs):
            return []
    except Exception:  # a user's function may fail in any way when a column is missing
        pass
    if len(columns) == 1:
        return columns
    # Halving the list finds one column among hundreds in a few calls.
    halves = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    found = [column for half in halves for column in _needed(name, rows, outputs, half)]
    return found or columns  # the function can do without either half, but not without both


def _outputs(name: str, rows: pd.DataFrame) -> np.ndarray:
    return pd.DataFrame(FEATURES[name](rows.reset_index(drop=True))).to_numpy(float)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal but for rounding, which may depend on the number of rows."""
    scale = np.abs(second[np.isfinite(second)]).max(initial=0)
    return first.shape == second.shape and np.allclose(
        first, second, rtol=1e-9, atol=1e-12 * scale, equal_nan=True
    )
