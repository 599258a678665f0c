"""Find the rows of a text file whose cells may have slid into the wrong columns."""

import math

import numpy as np
import pyarrow as pa

from nextclose.datasets.formats.numbers import MARKS, holds_numbers, is_number, to_number


def shifted_rows(columns: list[pa.Array], widths: np.ndarray) -> dict[int, int]:
    """The rows with too few cells that may lack one in the middle, each with its count of cells.

    `columns` are padded on the right, and `widths` has each row's count before padding. Had a
    row lost an earlier cell, its last would belong further right. So the row is safe only if that
    cell is like those in its own column of the nearest longer rows, and unlike those to the right.
    Consecutive rows of one width are judged together, at the two ends of their run.
    """
    if widths.min() == widths.max():
        return {}
    shifted: dict[int, int] = {}
    usual = np.bincount(widths[widths > 1], minlength=1).argmax()
    for width in np.unique(widths[(widths > 1) & (widths < widths.max())]).tolist():
        # Many programs write a last column of remarks only on the rows that have one.
        if width >= usual and not any(map(holds_numbers, columns[width:])):
            continue
        short, longer = np.flatnonzero(widths == width), np.flatnonzero(widths > width)
        places, starts = np.unique(np.searchsorted(longer, short), return_index=True)
        for place, run in zip(places, np.split(short, starts[1:]), strict=True):
            ends = [(run[0], place - 1), (run[-1], place)]
            pairs = [(row, longer[near]) for row, near in ends if 0 <= near < len(longer)]
            own, *others = (
                min(_distance(columns[width - 1][row], cells[near]) for row, near in pairs)
                for cells in columns[width - 1 :]
            )
            if own > math.log(4) or min(others) < max(0.1, 3 * own):
                has_numbers = (
                    any(is_number(cells[row].as_py()) for cells in columns) for row in run
                )
                shifted |= {
                    int(row): width for row, has in zip(run, has_numbers, strict=True) if has
                }
    return shifted


def _distance(first: pa.Scalar, second: pa.Scalar) -> float:
    """The log ratio of two numbers' sizes. Other cells are 0 apart if both are blank or text."""
    texts = first.as_py(), second.as_py()
    if not any(map(is_number, texts)):
        return 0 if bool(texts[0].strip()) == bool(texts[1].strip()) else math.inf
    for decimal in MARKS:
        a, b = (to_number(text, decimal) for text in texts)
        if a is not None and b is not None and math.isfinite(a + b):
            return abs(math.log((abs(a) + 1e-9) / (abs(b) + 1e-9)))
    return math.inf
