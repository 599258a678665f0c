"""Tell the open, high, low and close apart by their values, when no heading does."""

from dataclasses import replace

import numpy as np

from nextclose.datasets.cleaning.rows import SECONDS, Column, DatedRows

FEWEST_ROWS = 20


def name_bars(rows: DatedRows) -> list[Column] | None:
    """The columns with the headings that their values prove, or None if they prove none.

    Of four neighbouring columns, the high and the low enclose the other two. Of those two, the
    open is the one that starts near where the other ended on the row before.
    """
    if len(rows.days) < FEWEST_ROWS or not 4 <= len(rows.columns) <= 20:
        return None
    series = np.zeros(len(rows.days)) if rows.series is None else rows.series.codes
    order = np.lexsort((rows.times[SECONDS], rows.days, series))[-5000:]
    values = np.array([column.values[order] for column in rows.columns])
    for start in range(len(values) - 3):
        if bar := _find_bar(values[start : start + 4]):
            headings = {start + place: name for name, place in bar.items()}
            rest = [place for place in range(len(values)) if place not in headings]
            # A further column that moves with the close may be an adjusted close.
            close = values[start + bar["close"]]
            rivals = [place for place in rest if _moves_with(values[place], close)]
            headings |= dict.fromkeys(rivals, "close")
            if rest == [start + 4] and not rivals and not (values[-1] < 0).any():
                headings[start + 4] = "volume"
            return [
                replace(column, heading=headings.get(place, column.heading))
                for place, column in enumerate(rows.columns)
            ]
    return None


def _find_bar(four: np.ndarray) -> dict[str, int] | None:
    four = four[:, np.isfinite(four).all(axis=0)]
    if four.shape[1] < FEWEST_ROWS:
        return None
    low, first, second, high = np.argsort(four.mean(axis=1)).tolist()
    if ((four[high] == four.max(axis=0)) & (four[low] == four.min(axis=0))).mean() < 0.98:
        return None
    for opening, closing in ((first, second), (second, first)):
        gap = np.abs(four[opening, 1:] - four[closing, :-1])
        gap_if_swapped = np.abs(four[closing, 1:] - four[opening, :-1])
        if np.median(gap) < 0.6 * np.median(gap_if_swapped):
            return {"open": opening, "high": high, "low": low, "close": closing}
    return None


def _moves_with(values: np.ndarray, close: np.ndarray) -> bool:
    moving = np.diff(close) != 0
    return bool((np.sign(np.diff(values)) == np.sign(np.diff(close)))[moving].mean() > 0.9)
