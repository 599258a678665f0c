"""Well-known factors, for ranking stocks against each other. Their windows suit daily rows."""

import numpy as np
import pandas as pd

from nextclose.datasets.columns import relative_change
from nextclose.datasets.history import earlier_values
from nextclose.inputs.features import feature

WEEK, MONTH, QUARTER, HALF_YEAR, YEAR = 5, 21, 63, 126, 252


@feature
def reversal_factors(rows: pd.DataFrame) -> pd.DataFrame:
    """The last week's and month's move, and the last day's and week's in standard deviations."""
    close = rows["close"].to_numpy()
    usual = _volatility(close, QUARTER)
    usual = np.where(usual > 0, usual, np.nan)
    moves = {f"move_{n}": _change(close, n) for n in (WEEK, MONTH)}
    return pd.DataFrame(moves | {f"scaled_move_{n}": _change(close, n) / usual for n in (1, WEEK)})


@feature
def momentum_factors(rows: pd.DataFrame) -> pd.DataFrame:
    """The move over the last half year and year, without the last month."""
    close = earlier_values(rows["close"].to_numpy(), MONTH)
    return pd.DataFrame({f"momentum_{n}": _change(close, n - MONTH) for n in (HALF_YEAR, YEAR)})


@feature
def volatility_factors(rows: pd.DataFrame) -> pd.DataFrame:
    """The root mean square move over the last month and quarter."""
    close = rows["close"].to_numpy()
    return pd.DataFrame({f"volatility_{n}": _volatility(close, n) for n in (MONTH, QUARTER)})


@feature
def distance_from_high(rows: pd.DataFrame) -> pd.Series:
    """The close against the highest of the last year, or of as much of it as there is."""
    close = rows["close"]
    high = close.rolling(YEAR, min_periods=MONTH).max()
    return pd.Series(relative_change(close.to_numpy(), high.to_numpy()))


@feature
def volume_factors(rows: pd.DataFrame) -> pd.DataFrame:
    """The last week's volume against the quarter's, and the month's mean value traded.

    Data without volume gets neither.
    """
    if "volume" not in rows:
        return pd.DataFrame(index=rows.index)
    volume = rows["volume"].to_numpy(float)
    surge = relative_change(_mean(volume, WEEK), _mean(volume, QUARTER))
    traded = np.log1p(_mean(volume * rows["close"].to_numpy(), MONTH))
    return pd.DataFrame({"volume_surge": surge, "value_traded": traded})


def _change(values: np.ndarray, rows: int) -> np.ndarray:
    return relative_change(values, earlier_values(values, rows))


def _volatility(close: np.ndarray, rows: int) -> np.ndarray:
    return _mean(_change(close, 1) ** 2, rows) ** 0.5


def _mean(values: np.ndarray, rows: int) -> np.ndarray:
    return pd.Series(values).rolling(rows).mean().to_numpy()
