"""Find out which data columns a feature function uses, by running it without them."""

import numpy as np
import pandas as pd

from nextclose.inputs.features import Feature


def columns_read(
    function: Feature, rows: pd.DataFrame, outputs: list[int], candidates: list[str]
) -> list[str]:
    """The `candidates` without which `function` fails, or changes its columns at `outputs`."""
    rows = rows.reset_index(drop=True)

    def without(columns: list[str]) -> np.ndarray:
        return pd.DataFrame(function(rows.drop(columns=columns))).to_numpy(float)[:, outputs]

    def search(columns: list[str]) -> list[str]:
        try:
            if np.array_equal(without(columns), expected, equal_nan=True):
                return []
        except Exception:  # a user's function may fail in any way when a column is missing
            pass
        # Halving the list finds one column among hundreds in a few calls.
        half = len(columns) // 2
        return search(columns[:half]) + search(columns[half:]) if half else columns

    expected = without([])
    return search(candidates) if candidates else []
