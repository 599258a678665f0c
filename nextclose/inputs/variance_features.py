"""Indicators for the question `volatility`, which adds the columns `variance` and `log_return`.

Each is relative to the mean variance of the last 22 rows, so it means the same in every series and
period. One that needs a column which the data lacks is left empty, and so is dropped.
"""

import numpy as np
import pandas as pd

from nextclose.datasets.columns import RETURN, VARIANCE
from nextclose.inputs.features import feature

MONTH = 22


@feature
def variance_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Means of the variance over 1 to 250 rows, and of its logarithm, which spikes move less."""
    variance, level = rows[VARIANCE], np.log(_mean(rows[VARIANCE], MONTH))
    means = {f"variance_{n}": np.log(_mean(variance, n)) for n in (1, 2, 5, 10, 66, 250)}
    typical = {f"typical_variance_{n}": _mean(np.log(variance), n) for n in (5, 22, 66)}
    return pd.DataFrame(means | typical).sub(level, axis=0)


@feature
def signed_moves(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns over 1 to 66 rows in standard deviations, since volatility rises after a fall."""
    moves, deviation = _column(rows, RETURN), _mean(rows[VARIANCE], MONTH) ** 0.5
    table = {f"move_{n}": _mean(moves, n) * n**0.5 for n in (1, 2, 5, 22, 66)}
    table |= {f"fall_{n}": table[f"move_{n}"].clip(upper=0) for n in (1, 5)}
    path = moves.cumsum()
    table |= {
        f"drawdown_{n}": (path - path.rolling(n, min_periods=1).max()) / n**0.5 for n in (10, 66)
    }
    return pd.DataFrame(table).div(deviation, axis=0).clip(-5, 5)


@feature
def trading_hours(rows: pd.DataFrame) -> pd.DataFrame:
    """The squared high-low range and the volume. A range persists, where a gap on news does not."""
    high, low, volume = (_column(rows, name) for name in ("high", "low", "volume"))
    squares = np.log(high.where(high > low) / low.where(low > 0)) ** 2
    level = _mean(rows[VARIANCE], MONTH)
    table = {f"range_{n}": np.log(_mean(squares, n) / level) for n in (1, 5, 22)}
    volume = np.log(volume.where(volume > 0))
    table |= {f"volume_{n}": _mean(volume, n) - _mean(volume, 66) for n in (1, 5)}
    return pd.DataFrame(table).clip(-4, 4)


@feature
def variance_seasons(rows: pd.DataFrame) -> pd.DataFrame:
    """How unusual the coming rows were 13, 26, 39 and 52 weeks ago, since earnings dates recur."""
    variance = rows[VARIANCE]
    surprise = np.log1p(variance / np.exp(_mean(np.log(variance), MONTH)).shift()).to_numpy()
    dates, now = rows["date"].to_numpy(), np.arange(len(rows))

    def after(weeks: int, first: int, last: int) -> np.ndarray:
        """The largest surprise from `first` to `last` rows after the date so many weeks ago."""
        then = dates.searchsorted(dates - np.timedelta64(weeks, "W"), side="right") - 1
        largest = pd.Series(surprise).rolling(last - first + 1).max().to_numpy()
        return np.where(
            (then >= 0) & (then + last <= now), largest[np.minimum(then + last, now)], np.nan
        )

    table = {}
    for name, span in {"next": (1, 1), "week": (1, 5), "past": (-9, 0), "later": (6, 10)}.items():
        quarters = pd.DataFrame({weeks: after(weeks, *span) for weeks in (13, 26, 39, 52, 104)})
        table[f"{name}_quarter_ago"], table[f"{name}_year_ago"] = quarters[13], quarters[52]
        table[f"{name}_in_season"] = quarters.mean(axis=1)
    return pd.DataFrame(table)


def _mean(values: pd.Series, rows: int) -> pd.Series:
    return values.rolling(rows, min_periods=1).mean()


def _column(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows[name] if name in rows else pd.Series(np.nan, rows.index)
