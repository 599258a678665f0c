"""Indicators that an input can list under `features`.

Each is a function from one series' rows, in date order, to a column or a table of columns. A
value may use its own row and earlier ones only. Leave NaN where there is too little history.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nextclose.datasets.columns import relative_change

Feature = Callable[[pd.DataFrame], pd.Series | pd.DataFrame]
FEATURES: dict[str, Feature] = {}


def feature(function: Feature) -> Feature:
    """Offer `function` to params.yaml under its own name."""
    FEATURES[function.__name__] = function
    return function


@feature
def returns(rows: pd.DataFrame) -> pd.DataFrame:
    """The move over the last 5, 20 and 60 observations."""
    close = rows["close"]
    return pd.DataFrame(
        {f"return_{n}": relative_change(close, close.shift(n)) for n in (5, 20, 60)}
    )


@feature
def ma_distance(rows: pd.DataFrame) -> pd.DataFrame:
    """How far the close is from its trailing 10- and 50-observation means."""
    close = rows["close"]
    return pd.DataFrame(
        {f"ma_distance_{n}": relative_change(close, close.rolling(n).mean()) for n in (10, 50)}
    )


@feature
def realised_volatility(rows: pd.DataFrame) -> pd.Series:
    """The standard deviation of the last 20 moves."""
    return pd.Series(relative_change(rows["close"], rows["close"].shift())).rolling(20).std()


@feature
def range_volatility(rows: pd.DataFrame) -> pd.Series:
    """Parkinson's (1980) estimate from the last 20 high-low ranges."""
    squares = pd.Series(relative_change(rows["high"], rows["low"])) ** 2
    return (squares.rolling(20).mean() / (4 * np.log(2))) ** 0.5


@feature
def rsi(rows: pd.DataFrame) -> pd.Series:
    """Wilder's (1978) relative strength index over 14 observations, from 0 to 100."""
    move = rows["close"].diff()
    parts = pd.DataFrame({"gains": move.clip(lower=0), "all_moves": move.abs()})
    # Wilder starts from the plain mean of the first 14 moves, and smooths from there.
    parts.iloc[:15] = parts.iloc[:15].rolling(14).mean()
    means = parts.ewm(alpha=1 / 14, adjust=False).mean()
    return 100 * means["gains"] / means["all_moves"]


@feature
def macd(rows: pd.DataFrame) -> pd.DataFrame:
    """MACD (12, 26, 9) relative to the price, and its distance from the signal line."""
    fast, slow = (rows["close"].ewm(span=n, adjust=False, min_periods=n).mean() for n in (12, 26))
    line = pd.Series(relative_change(fast, slow))
    signal = line.ewm(span=9, adjust=False).mean()
    return pd.DataFrame({"macd": line, "macd_histogram": line - signal})


@feature
def overnight_gap(rows: pd.DataFrame) -> pd.Series:
    """The move from the previous close to the origin's open."""
    return pd.Series(relative_change(rows["open"], rows["close"].shift()))


@feature
def relative_volume(rows: pd.DataFrame) -> pd.Series:
    """Volume against its mean over the 20 observations before."""
    return pd.Series(relative_change(rows["volume"], rows["volume"].shift().rolling(20).mean()))
