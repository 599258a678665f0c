"""Each date's series sorted into quantiles by a forecaster's scores. Quantile 1 is the lowest."""

import numpy as np
import pandas as pd

from nextclose.questions.contract import Lineup


def wide(lineup: Lineup, values: pd.Series, dates: np.ndarray) -> np.ndarray:
    """The `values` of one step's cases, with a row for each of `dates` and a column per series."""
    series = lineup.cases["series"].cat
    table = np.full((len(dates), len(series.categories)), np.nan)
    table[np.searchsorted(dates, lineup.cases["origin_date"].to_numpy()), series.codes] = values
    return table


def quantiles_of(scores: np.ndarray, count: int) -> np.ndarray:
    """Each score's quantile within its row, as `pandas.qcut` gives it, and 0 where it has none.

    Equal scores stay together, in the quantile of their mean rank. So the order of the series'
    names decides nothing, and a forecaster whose scores all tie has no top or bottom quantile.
    """
    below = pd.DataFrame(scores).rank(axis=1).to_numpy() - 1
    others = np.maximum(np.isfinite(scores).sum(axis=1, keepdims=True) - 1, 1)
    return np.nan_to_num(np.maximum(np.ceil(below * count / others), 1)).astype(np.int8)


def quantile_figures(
    quantiles: np.ndarray, returns: np.ndarray, count: int, step: int
) -> pd.DataFrame:
    """A row per quantile, with means over the dates on which it has members.

    `excess_return` is over the mean of all series on the date. `turnover` is the share of its
    members that were not in it `step` dates earlier.
    """
    returns = np.where(quantiles > 0, returns, 0.0)
    market = returns.sum(axis=1) / np.maximum((quantiles > 0).sum(axis=1), 1)
    rows = []
    for quantile in range(1, count + 1):
        inside = quantiles == quantile
        size = pd.Series(inside.sum(axis=1)).where(lambda members: members > 0)
        mean = (returns * inside).sum(axis=1) / size
        new = (inside[step:] & ~inside[:-step]).sum(axis=1) / size[step:]
        rows.append(
            {
                "quantile": quantile,
                "dates": size.count(),
                "mean_return": mean.mean(),
                "excess_return": (mean - market).mean(),
                "turnover": new[size.shift(step).notna()[step:]].mean(),
            }
        )
    return pd.DataFrame(rows)
