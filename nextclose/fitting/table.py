"""The one table between forecasting and scoring. Benchmarks, models and users all produce it.

Its columns are `forecaster, series, origin_date, horizon, forecast`. A forecast that averages
several seeds also has each seed's own forecast, in the columns `seed_1`, `seed_2` and so on.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nextclose.core.errors import StudyError
from nextclose.core.moments import write_moment
from nextclose.datasets.columns import IN_UNIVERSE
from nextclose.datasets.history import History


def forecast_table(
    forecaster: str, histories: Sequence[History], origins: np.ndarray, by_seed: np.ndarray
) -> pd.DataFrame:
    """The table of `by_seed` (K, N, H), from N `origins` among the rows of all `histories`."""
    seeds, _, horizon = by_seed.shape
    positions = origins.repeat(horizon)
    series = np.repeat(np.arange(len(histories)), [len(history) for history in histories])
    columns = {
        "forecaster": pd.Categorical.from_codes(np.zeros_like(positions), [forecaster]),
        "series": pd.Categorical.from_codes(series[positions], [own.name for own in histories]),
        "origin_date": np.concatenate([history.dates for history in histories])[positions],
        "horizon": np.tile(np.arange(1, horizon + 1, dtype=np.int32), len(origins)),
        "forecast": by_seed.mean(axis=0).ravel(),
    }
    if seeds > 1:
        columns |= {f"seed_{seed}": own.ravel() for seed, own in enumerate(by_seed, start=1)}
    return pd.DataFrame(columns, copy=False)


def by_origin(forecaster: str, histories: Sequence[History], table: pd.DataFrame) -> pd.DataFrame:
    """Turn a user's forecasts, which are listed by `target_date`, into the forecast table.

    `table` has `target_date` and `forecast`, `series` if there are several, and `horizon` if not 1.
    An `origin_date` may stand in for `target_date`.
    """
    names = [history.name for history in histories]
    if "series" not in table and len(names) > 1:
        raise StudyError(f"The study has {len(names)} series. Give the forecasts a series column.")
    series = table["series"].astype(str) if "series" in table else np.repeat(names[0], len(table))
    steps = table["horizon"].to_numpy(int) if "horizon" in table else np.ones(len(table), int)
    dates = np.concatenate([history.dates for history in histories])
    columns = {"forecaster": forecaster, "series": np.asarray(series), "horizon": steps}
    made = pd.DataFrame(columns | {"forecast": table["forecast"].to_numpy(float)})
    if "target_date" not in table:
        return made.assign(origin_date=pd.DatetimeIndex(table["origin_date"]).as_unit("us"))
    wanted = pd.DatetimeIndex(table["target_date"]).as_unit("us")
    known = pd.MultiIndex.from_arrays([np.repeat(names, list(map(len, histories))), dates])
    if IN_UNIVERSE in histories[0].columns and set(series) <= set(names):
        # Steps are counted in shared dates, and a series without a price at the origin is unranked.
        calendar = pd.DatetimeIndex(np.unique(dates))
        origins = calendar.get_indexer(wanted) - steps
        made = made.assign(origin_date=calendar[origins.clip(0, len(calendar) - 1)])
        priced = pd.MultiIndex.from_frame(made[["series", "origin_date"]]).isin(known)
        return made[priced & (origins >= 0)]
    targets = known.get_indexer(pd.MultiIndex.from_arrays([series, wanted]))
    earlier_rows = np.concatenate([np.arange(len(history)) for history in histories])[targets]
    for stray in np.flatnonzero((targets < 0) | (steps < 1) | (earlier_rows < steps)):
        raise StudyError(
            f"The forecast for {write_moment(wanted[stray])} at horizon {steps[stray]} has no "
            f"target and origin among the dates of {np.asarray(series)[stray]!r}. Leave it out."
        )
    return made.assign(origin_date=dates[targets - steps])
