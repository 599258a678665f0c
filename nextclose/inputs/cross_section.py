"""Steps that compare each series with the others on the same date. They learn nothing."""

import numpy as np
import pandas as pd

from nextclose.datasets.columns import IN_UNIVERSE
from nextclose.datasets.panel import centred_ranks


def _standardised(table: np.ndarray) -> np.ndarray:
    values = pd.DataFrame(table)
    centred = values.sub(values.mean(axis=1), axis=0)
    spread = values.std(axis=1, ddof=0)
    # Equal values differ from their mean by rounding, which must not be blown up.
    return centred.div(spread.where(spread > 1e-9), axis=0).to_numpy()


BY_DATE = {"rank_by_date": centred_ranks, "zscore_by_date": _standardised}


def is_common(rows: pd.DataFrame, column: str) -> bool:
    """Whether all series have the same value of `column` on each date, as they do of VIX."""
    by_date = rows[column].groupby(rows["date"])
    return not (by_date.max() > by_date.min()).any()


def within_dates(
    kind: str, values: np.ndarray, rows: pd.DataFrame, common: np.ndarray
) -> np.ndarray:
    """Each column of `values` (R, F) against those of the `rows` that have the same date.

    Only the series that are in the universe on that date take part. The others, and missing values,
    become 0, which is the middle. The `common` (F,) columns are left as they are.
    """
    places = tuple(pd.factorize(rows[key])[0] for key in ("date", "series"))
    table = np.full([codes.max() + 1 for codes in places], np.nan)
    member = np.asarray(rows.get(IN_UNIVERSE, 1.0)) > 0
    compared = np.empty_like(values, float)
    for number, column in enumerate(values.T):
        table[places] = np.where(member, column, np.nan)
        compared[:, number] = column if common[number] else BY_DATE[kind](table)[places]
    return np.nan_to_num(compared, copy=False)
