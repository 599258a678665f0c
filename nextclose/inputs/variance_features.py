"""Indicators for the question `volatility`, which adds the columns `variance` and `log_return`.

Each is relative to the series' own recent variance or volume, so it means the same in every series
and period. One that needs a column which the data lacks is left empty, and so is dropped.
"""

from typing import Any

import numpy as np
import pandas as pd

from nextclose.datasets.columns import RETURN, VARIANCE
from nextclose.inputs.features import feature

MONTH, YEAR = 22, 250
# Gaps that average less than this share of the variance come from opens that repeat the close.
STALE = 0.1
QUARTERS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16)
# The first and last row of each span, counted from the origin.
SPANS = {
    "next_1": (1, 1), "next_2": (1, 2), "next_3": (1, 3), "next_5": (1, 5), "near": (-2, 7),
    "past": (-9, 0), "later": (6, 10),
}  # fmt: skip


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
    return _clipped(pd.DataFrame(table).div(deviation, axis=0), 5)


@feature
def trading_hours(rows: pd.DataFrame) -> pd.DataFrame:
    """The range, the overnight gap and the volume. A range persists, and a gap on news does not."""
    high, low, volume = (_logs(rows, name) for name in ("high", "low", "volume"))
    gaps, level = _gaps(rows), _mean(rows[VARIANCE], MONTH)
    # Without gaps the range is all but the variance itself, and what differs is only noise.
    spread = (high - low).where((high > low) & gaps.notna())
    table = {f"range_{n}": np.log(_mean(spread**2, n) / level) for n in (1, 5, 22)}
    table |= {f"gap_{n}": _mean(gaps, n) for n in (1, 5, 22)}
    table |= {f"volume_{n}": _mean(volume, n) - _mean(volume, 66) for n in (1, 5)}
    table["above_low"] = (_logs(rows, "close") - low) / level**0.5
    table["below_high"] = (high - _logs(rows, "close")) / level**0.5
    return _clipped(pd.DataFrame(table), 4)


@feature
def variance_seasons(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether the coming rows brought news in earlier quarters, and whether it has come already.

    A company reports about every 13 weeks, and those days dominate its variance. They show as a
    gap on heavy volume or, in data without opens and volumes, as a spike in the variance.
    """
    surprise = np.log1p(rows[VARIANCE] / _typical(rows))
    volume = _logs(rows, "volume")
    surge = (volume - volume.rolling(MONTH, min_periods=1).median().shift()).clip(0, 1.5)
    news = (_gaps(rows).fillna(surprise) * surge.fillna(1)) ** 0.5
    # Relative to its own mean, it keeps its range when a vendor changes how opens are recorded.
    news /= _mean(news, YEAR) + 0.01

    table: dict[str, Any] = {f"news_{n}": news.rolling(n, min_periods=1).max() for n in (1, 10, 40)}
    table["news_size"] = _mean(news**4, 500) ** 0.25
    earlier = _rows_in_earlier_quarters(rows["date"].to_numpy())
    whole_years = earlier[[quarters % 4 == 0 for quarters in QUARTERS]]
    for name, span in SPANS.items():
        table[f"news_{name}_in_season"] = _usual_peak(news, earlier, *span)
        table[f"news_{name}_years_ago"] = _usual_peak(news, whole_years, *span)
    table["news_due"] = np.maximum(table["news_near_in_season"] - table["news_10"] / 2, 0)
    for name in ("next_1", "next_5"):
        table[f"spike_{name}_in_season"] = _usual_peak(surprise, earlier, *SPANS[name])
    return pd.DataFrame(table)


def _rows_in_earlier_quarters(dates: np.ndarray) -> np.ndarray:
    """The last row on or before the date so many `QUARTERS` before each, or -1: (Q, R)."""
    then = dates - np.array(QUARTERS)[:, None] * np.timedelta64(13, "W")
    return dates.searchsorted(then, side="right") - 1


def _usual_peak(values: pd.Series, earlier: np.ndarray, first: int, last: int) -> np.ndarray:
    """The largest value from `first` to `last` rows after each `earlier` row, averaged: (R,)."""
    now = np.arange(len(values))
    peaks = values.rolling(last - first + 1).max().to_numpy()[np.minimum(earlier + last, now)]
    known = (earlier >= 0) & (earlier + last <= now) & ~np.isnan(peaks)
    return np.where(known, peaks, 0).sum(axis=0) / np.where(
        known.any(axis=0), known.sum(axis=0), np.nan
    )


def _typical(rows: pd.DataFrame) -> pd.Series:
    """The geometric mean of the variance over the month before each row."""
    return np.exp(_mean(np.log(rows[VARIANCE]), MONTH)).shift()


def _gaps(rows: pd.DataFrame) -> pd.Series:
    """The size of each overnight gap. It is empty while the opens are too stale to show any."""
    squares = (_logs(rows, "open") - _logs(rows, "close").shift()) ** 2
    sizes = np.log1p(squares / _typical(rows))
    return sizes.where(_mean(sizes, YEAR) > STALE)


def _clipped(table: pd.DataFrame, limit: float) -> pd.DataFrame:
    return pd.DataFrame(table.to_numpy().clip(-limit, limit), table.index, table.columns)


def _logs(rows: pd.DataFrame, name: str) -> pd.Series:
    values = _column(rows, name)
    return np.log(values.where(values > 0))


def _mean(values: pd.Series, rows: int) -> pd.Series:
    return values.rolling(rows, min_periods=1).mean()


def _column(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows[name] if name in rows else pd.Series(np.nan, rows.index)
