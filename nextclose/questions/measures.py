"""The variance of each row's log return, as well as the data allows it to be measured.

The rules are fitted on training rows. Given them, a row's measure uses no later row.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment
from nextclose.datasets.history import History
from nextclose.datasets.look_ahead import bars_hold_the_next_move

Estimator = Literal["given", "realised", "gap_and_range", "range", "squared_return"]

# An estimator can be the measure if this many training rows have it, or half if that is fewer.
ENOUGH_ROWS = 60
# QLIKE and logarithms need a positive variance, so none is below this share of the median.
FLOOR = 0.01
# An open within this share of the median move from a close is the same price, up to rounding.
SAME_PRICE = 0.02
# A real open sometimes equals a close too, so it is a copy only if most of the latest opens are.
LATEST_OPENS = 20


@dataclass(frozen=True)
class Measure:
    # The estimators in use, best first, each with the factor that brings its training mean to that
    # of the first. A row is measured by the first that it has.
    factors: dict[Estimator, float]
    same_price: float  # as a log return
    median: float  # stands in on a first row that has no estimate

    @property
    def name(self) -> Estimator:
        return next(iter(self.factors))

    @property
    def floor(self) -> float:
        return FLOOR * self.median

    def estimates(self, history: History, kind: str) -> pd.DataFrame:
        """A column for each estimator in use, on the measure's scale."""
        table = _estimates(history, kind, self.same_price)[list(self.factors)]
        return table * list(self.factors.values())

    def values(self, history: History, kind: str) -> np.ndarray:
        best = _first_known(self.estimates(history, kind))
        return np.maximum(np.nan_to_num(best, nan=self.median), self.floor)


def fit_measure(history: History, kind: str) -> Measure:
    """The rules for one series, from its training rows alone."""
    rows = history.training
    moves = np.abs(np.diff(np.log(history.close[rows]))) if kind == "price" else [0.0]
    same_price = SAME_PRICE * float(np.median(moves))
    table = _estimates(history, kind, same_price).iloc[rows]
    if "range" in table:
        bars = pd.DataFrame({key: history.columns[key][rows] for key in ("close", "high", "low")})
        if bars_hold_the_next_move(bars, series_count=1):
            table = table.drop(columns=["gap_and_range", "range"], errors="ignore")

    usable = (table > 0).sum() >= min(ENOUGH_ROWS, len(table) / 2)
    usable.iloc[-1] = True
    table = table.loc[:, usable.cummax()]
    best, factors = table.iloc[:, 0], {}
    for name, own in table.items():
        both = (best + own).notna()
        factors[name] = float(best[both].sum() / own[both].sum()) if own[both].any() else 1.0
    values = _first_known(table * list(factors.values()))
    if not (values > 0).any():
        raise StudyError(
            f"{history.name} does not move on training rows, so it has no volatility to learn "
            "from. Leave the series out, or move split.train_end later."
        )
    return Measure(factors, same_price, float(np.median(values[values > 0])))


def _first_known(table: pd.DataFrame) -> np.ndarray:
    values = table.to_numpy()
    return values[np.arange(len(values)), np.isnan(values).argmin(axis=1)]


def _estimates(history: History, kind: str, same_price: float) -> pd.DataFrame:
    """Every estimator that the columns allow, best first. NaN where a row lacks what it needs."""
    columns = history.columns
    if kind == "variance":
        for row in np.flatnonzero(history.close < 0):
            raise StudyError(
                f"params.yaml: data.kind is variance, but {history.name} is "
                f"{history.close[row]:g} on {write_moment(history.dates[row])}. "
                "Give variances, and not their logarithms or returns."
            )
        return pd.DataFrame({"given": history.close})

    def logs(name: str) -> np.ndarray:
        return np.log(np.where(columns[name] > 0, columns[name], np.nan))

    close = logs("close")
    before = np.append(np.nan, close[:-1])
    found = {}
    if "realised_variance" in columns:
        realised = columns["realised_variance"]
        found["realised"] = np.where(realised >= 0, realised, np.nan)
    if "high" in columns and "low" in columns:
        high, low = logs("high"), logs("low")
        high[~(high > low)] = np.nan
        if "open" in columns:
            opens = logs("open")
            copied = _copies(opens, before, same_price) | _copies(opens, close, same_price)
            opens[copied] = np.nan
            found["gap_and_range"] = (opens - before) ** 2 + garman_klass(opens, high, low, close)
        # Without an open, the bar is taken to start at the previous close.
        found["range"] = garman_klass(before, high, low, close)
    return pd.DataFrame(found | {"squared_return": (close - before) ** 2})


def garman_klass(
    start: np.ndarray, high: np.ndarray, low: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Garman and Klass's (1980) variance of a bar, from log prices. It is never negative."""
    spread = np.maximum.reduce([high, start, end]) - np.minimum.reduce([low, start, end])
    return spread**2 / 2 - (2 * np.log(2) - 1) * (end - start) ** 2


def _copies(opens: np.ndarray, closes: np.ndarray, same_price: float) -> np.ndarray:
    same = np.abs(opens - closes) <= same_price
    return same & (pd.Series(same).rolling(LATEST_OPENS, min_periods=1).mean().to_numpy() > 0.5)
