"""Signs, on training rows, that a column was not yet known at the close of its date."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.datasets.columns import Form, correlation, in_form, label

# Correlation with the next change that counts as look-ahead. A quantity can be truly predictable.
LOOK_AHEAD = {"price": 0.9, "quantity": 0.99}
# How often chance alone may make a column look as if it were set after the close.
FALSE_ALARMS = 0.001
CHANGES: list[Form] = ["relative_change", "difference"]


def refuse_look_ahead(train: pd.DataFrame, columns: list[str], kind: str, key: str) -> None:
    """Stop if a column, or its change, all but contains the next move of a series."""
    columns = [column for column in columns if column != "close"]
    if not columns:
        return
    for name, rows in train.groupby("series"):
        next_moves = _next_moves(rows["close"].to_numpy())
        for column in columns:
            strength = _foresight(next_moves, rows[column].to_numpy(float))
            if strength >= LOOK_AHEAD[kind]:
                raise StudyError(
                    f"params.yaml: {key} uses {label(column)!r}, which is look-ahead: on training "
                    f"rows it has a correlation of {strength:.2f} with the next move of {name}. "
                    f"Give its true delay in covariates.delays, or leave it out by adding "
                    f'"!{label(column)}" to the list that selects it.'
                )


def set_after_the_close(series: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether a column's day ends later than that of any series, given as (closes, values).

    A date does not tell the hour, but the moves do. The day of a market that closes later overlaps
    two of ours, so its change goes with both today's return and the next, in the same direction.
    A column that merely leads the price goes with the next alone.
    """
    limit = NormalDist().inv_cdf(1 - FALSE_ALARMS / len(series))
    for closes, values in series:
        moves, changes = in_form(closes, "relative_change"), in_form(values, "difference")
        table = np.stack([changes[:-1], moves[:-1], moves[1:]])
        table = table[:, np.isfinite(table).all(axis=0)]
        # Ranks, so that one crash decides nothing.
        change, today, tomorrow = pd.DataFrame(table.T).rank().to_numpy().T
        # Returns may follow one another. Only what today's return leaves unexplained counts.
        with_today = correlation(change, today)
        with_next = correlation(change - with_today * today, tomorrow)
        overlap = min(abs(with_today), with_next * np.sign(with_today)) * np.sqrt(len(change))
        # No time zone explains a column that holds the next move itself; that one is refused.
        if overlap > limit and _foresight(_next_moves(closes), values) < LOOK_AHEAD["price"]:
            return True
    return False


def _next_moves(closes: np.ndarray) -> list[np.ndarray]:
    """The move after each row, in each form of change, and its direction."""
    moves = [np.append(in_form(closes, form)[1:], np.nan) for form in CHANGES]
    return [*moves, np.sign(moves[0])]


def _foresight(next_moves: list[np.ndarray], values: np.ndarray) -> float:
    """The largest correlation of `values`, or their change, with any of the `next_moves`."""
    views = [values, *(in_form(values, form) for form in CHANGES)]
    return max(abs(correlation(view, move)) for view in views for move in next_moves)
