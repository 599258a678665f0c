"""Forecasts as they were issued, and how their scale relates to that of today's data.

Each batch of forecasts from one origin is a folder that is never changed. Beside the forecasts it
holds each series' last closes, by which the series is recognised after a rescaling or a renaming.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.tables import read_csv
from nextclose.datasets.history import History

FORECASTS, CLOSES = "forecasts.csv", "closes.csv"
CLOSES_KEPT = 12
# A series counts as the one that was forecast if, after rescaling, its closes differ from the
# stored ones by a median of at most this share of their mean move.
SAME_SERIES = 0.25
NEEDED = {
    FORECASTS: ["series", "model", "origin_date", "horizon", "forecast", "benchmark", "question"],
    CLOSES: ["series", "date", "close"],
}


def last_closes(prices: pd.DataFrame) -> pd.DataFrame:
    return prices.groupby("series").tail(CLOSES_KEPT)[NEEDED[CLOSES]]


def load_issued(folder: Path, question: str, histories: Sequence[History]) -> pd.DataFrame:
    """The forecasts in `folder` that answer `question` about the series in `histories`.

    `series` has today's names. Today's closes times `scale` are on the scale of the forecast.
    """
    batches = sorted(path.parent for path in folder.glob(f"*/{FORECASTS}"))
    if not batches:
        return pd.DataFrame()
    forecasts, closes = (
        pd.concat([_read(batch / name).assign(batch=n) for n, batch in enumerate(batches)])
        for name in (FORECASTS, CLOSES)
    )
    forecasts = forecasts[forecasts["question"] == question].dropna(axis=1, how="all")
    if forecasts.empty:
        return pd.DataFrame()
    prices = pd.concat(
        pd.DataFrame({"series": own.name, "date": own.dates, "close": own.close})
        for own in histories
    )
    table = forecasts.merge(scale_factors(closes, prices), on=["batch", "series"])
    table["series"] = table.pop("now")
    first = table.groupby(["series", "origin_date"])["batch"].transform("min")
    return table[table["batch"] == first].drop(columns=["batch", "question"])


def scale_factors(closes: pd.DataFrame, prices: pd.DataFrame) -> pd.DataFrame:
    """For each `batch` and `series` of `closes` that `prices` has: its name `now`, and its `scale`.

    The median decides, so that an unfinished or corrected row does not pass for a dividend.
    """
    keys = ["batch", "series"]
    alone = closes.groupby("batch")["series"].transform("nunique") == 1
    only = prices["series"].iloc[0] if prices["series"].nunique() == 1 else None
    closes = closes.assign(now=closes["series"].mask(alone & (only is not None), only))
    today = prices[["series", "date", "close"]].set_axis(["now", "date", "today"], axis=1)
    rows = closes.merge(today.assign(row=np.arange(len(today))), "left", ["now", "date"])

    ratios = rows["close"] / rows["today"].where(rows["today"] != 0)
    rows["scale"] = ratios.groupby([rows[key] for key in keys]).transform("median").fillna(1.0)
    rows["off"] = (rows["today"] * rows["scale"] - rows["close"]).abs()
    rows["move"] = rows.groupby(keys)["close"].diff().abs()
    # With bars of another size, the same dates are no longer neighbouring rows.
    rows["adjacent"] = rows.groupby(keys)["row"].diff() == 1
    found = rows.groupby(keys).agg(
        now=("now", "first"),
        scale=("scale", "first"),
        off=("off", "median"),
        move=("move", "mean"),
        adjacent=("adjacent", "mean"),
    )
    same = (found["off"] <= SAME_SERIES * found["move"]) & (found["adjacent"] >= 0.5)
    return found.loc[same & (found["scale"] > 0), ["now", "scale"]].reset_index()


def _read(path: Path) -> pd.DataFrame:
    try:
        table = read_csv(path)
        if table[NEEDED[path.name]].isna().any(axis=None):
            raise ValueError("it has empty cells")
    except (OSError, ValueError, KeyError):
        raise StudyError(
            f"{path.as_posix()} is missing or damaged. It is part of the track record. Restore it "
            "with `dvc checkout --force data/input`, or from data/versions."
        ) from None
    return table
