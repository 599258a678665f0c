"""Call a model's `fit` and `predict`, and check what they return."""

import numpy as np

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import check_fit
from nextclose.core.moments import write_moment
from nextclose.core.periods import TRAIN, VALIDATION
from nextclose.models.contract import Fit, ModelSettings, Weights, model_code
from nextclose.preparing.rows import Rows


def fit_once(settings: ModelSettings, rows: Rows, seed: int) -> Fit:
    """One fit of a candidate's `settings` to the training windows in `rows`."""
    (lookback,) = settings.lookbacks
    train, validation = (
        rows.windows(lookback, rows.origins(lookback, s)) for s in (TRAIN, VALIDATION)
    )
    fit: Fit = model_code(settings.kind).fit(settings, train, validation or None, seed)
    check_fit(fit, settings.kind)
    return fit


def forecast_once(
    settings: ModelSettings, weights: Weights, rows: Rows, origins: np.ndarray
) -> np.ndarray:
    """One fit's forecasts from `origins`, (N, H), on the scale of the targets."""
    if len(origins) == 0:
        return np.empty((0, rows.horizon))
    windows = rows.windows(settings.lookbacks[0], origins)
    # The targets are blanked, so that a faulty model cannot copy them into its forecasts.
    windows.targets.fill(np.nan)
    scaled = model_code(settings.kind).predict(settings, weights, windows)
    if np.shape(scaled) != windows.targets.shape:
        raise StudyError(
            f"predict in models/{settings.kind}.py returned the shape {np.shape(scaled)}. "
            f"Return {windows.targets.shape}: a row per window and a column per step."
        )
    require_finite(scaled, rows, origins)
    return np.asarray(scaled)


def require_finite(forecasts: np.ndarray, rows: Rows, origins: np.ndarray) -> None:
    """Stop at the first of the `origins` whose `forecasts` (N, H) are not all numbers."""
    for origin in origins[~np.isfinite(forecasts).all(axis=1)]:
        raise StudyError(
            f"its forecast of {rows.names[rows.series_of(origin)]} from "
            f"{write_moment(rows.dates[origin])} is not a finite number. Look for an "
            "extreme value near that date, or add a winsor step to its input."
        )
