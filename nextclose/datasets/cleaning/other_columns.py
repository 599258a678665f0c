"""Keeps a price file's other columns in step with a close that has been adjusted."""

import numpy as np
import pandas as pd

from nextclose.core.words import listed
from nextclose.datasets.cleaning.findings import Findings
from nextclose.datasets.cleaning.layouts import RAW_CLOSE, value_columns
from nextclose.datasets.cleaning.rules import previous
from nextclose.datasets.columns import MARKET_COLUMNS, correlation


def adjust_other_columns(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Adjust the columns whose values show them to be prices or price changes. Name the rest."""
    names = [name for name in value_columns(table) if name not in MARKET_COLUMNS]
    if not names:
        return table
    close, raw = table["close"].to_numpy(), table[RAW_CLOSE].to_numpy()
    factor = np.nan_to_num(close / raw, nan=1)
    # Only the rows that were adjusted can show which of the two closes a column goes with.
    adjusted = np.abs(np.log(factor)) > 1e-6
    if not adjusted.any():
        return table
    change = raw - previous(table, raw)
    scaled = {}
    for name in names:
        values = table[name].to_numpy()
        if _is_price(values, raw, close, adjusted):
            # A previous close is still on the old basis on the first day after a split.
            own, earlier = values * factor, values * previous(table, factor)
            is_earlier = _distance(earlier, close) < _distance(own, close) - 0.1
            scaled[name] = np.where(is_earlier, earlier, own)
        elif _mostly(np.abs(values - change) <= 0.02 * np.abs(change), values * change):
            # On the day of a split the file's change may be the whole jump.
            whole = np.isclose(values, change) & (_distance(factor, previous(table, factor)) > 0.1)
            scaled[name] = np.where(whole, close - previous(table, close), values * factor)
    if scaled:
        note = f"Adjusted {listed([repr(name) for name in scaled])} like the close."
        findings.note("adjusted_columns", note, len(scaled))
    if rest := [repr(name) for name in names if name not in scaled]:
        note = (
            f"Left {listed(rest, 50)} as in the file. Any that counts shares or is an amount "
            "per share is not on the basis of the adjusted close."
        )
        findings.note("unadjusted_columns", note, len(rest))
    return table.assign(**scaled)


def _is_price(values: np.ndarray, raw: np.ndarray, close: np.ndarray, adjusted: np.ndarray) -> bool:
    """Whether `values` stay near the unadjusted close and move with it, as a bid or VWAP does."""
    distance = _distance(values, raw)
    # Adding 1 makes an exact match count, as `_mostly` skips the rows whose evidence is zero.
    return (
        _mostly(distance < 0.1, distance + 1)
        and correlation(values, raw) > 0.8
        and np.nansum(distance[adjusted] - _distance(values, close)[adjusted]) < 0
    )


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The size of the log ratio, or NaN where it is not positive."""
    ratio = first / second
    return np.abs(np.log(np.where(ratio > 0, ratio, np.nan)))


def _mostly(holds: np.ndarray, evidence: np.ndarray) -> bool:
    """Whether `holds` is true on nine in ten of the rows where `evidence` is known and not zero."""
    known = np.nan_to_num(evidence) != 0
    return bool(known.any() and holds[known].mean() >= 0.9)
