"""Ridge regression on the flattened window: the linear model that a network has to beat."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from nextclose.core.imports import hiding
from nextclose.models.contract import Fit, ModelSettings, Weights
from nextclose.preparing.windows import Windows

# The largest comes first, so that a tie goes to the simpler model.
PENALTIES = np.logspace(6, 0, 13)
# Without a validation split, this last share of the training windows chooses the penalty.
HELD_OUT = 0.2
# Windows are expanded in blocks of this many numbers, which bounds the memory used.
BLOCK = 20_000_000


class Settings(ModelSettings):
    alpha: NonNegativeFloat | Literal["auto"] = "auto"


def fit(settings: Settings, train: Windows, validation: Windows | None, seed: int) -> Fit:
    if settings.alpha != "auto":
        alpha, weights = settings.alpha, _solve(train, np.array([settings.alpha]))[0]
    elif validation is not None:
        alpha, weights = _best_penalty(settings, train, validation)
    else:
        # Pooled series are stacked, so the last windows of each series are held out separately.
        place = np.arange(len(train)) - np.searchsorted(train.series, train.series)
        late = place >= np.floor((1 - HELD_OUT) * np.bincount(train.series)[train.series])
        alpha, _ = _best_penalty(settings, train.take(~late), train.take(late))
        weights = _solve(train, np.array([alpha]))[0]
    parameters = sum(array.size for array in weights.values())
    record = {
        "layers": [{"name": "linear", "kind": "Ridge", "parameters": parameters}],
        "parameters": parameters,
        "loss": "squared error plus alpha times the sum of squared weights",
        "alpha": alpha,
    }
    return Fit(weights, record, frozen={"alpha": alpha})


def predict(settings: Settings, weights: Weights, windows: Windows) -> np.ndarray:
    forecasts = np.tile(weights["intercept"], (len(windows), 1))
    # This avoids a matrix product, whose rounding would depend on the number of windows.
    for age, coefficients in enumerate(weights["coefficients"][::-1]):
        rows = windows.rows[windows.origins - age].astype(float)
        forecasts += np.einsum("nf,hf->nh", rows, coefficients)
    return forecasts


def _best_penalty(settings: Settings, train: Windows, held_out: Windows) -> tuple[float, Weights]:
    """The largest penalty whose loss is within one standard error of the lowest.

    Returns are noisy, so the penalty with the very lowest loss has often won by chance.
    """
    fits = _solve(train, PENALTIES)
    losses = np.array(
        [((predict(settings, fit, held_out) - held_out.targets) ** 2).mean(1) for fit in fits]
    )
    excess = losses - losses[losses.mean(axis=1).argmin()]
    best = int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(held_out))))
    return float(PENALTIES[best]), fits[best]


def _solve(train: Windows, penalties: np.ndarray) -> list[Weights]:
    """One set of weights per penalty: coefficients (lookback, H, F) and an intercept (H,)."""
    with hiding("pandas"):  # Loading it would make a Ridge stage a quarter slower.
        from sklearn.linear_model import Ridge

    x, y, x_mean, y_mean = _centred(train)
    horizon = y.shape[1]
    # scikit-learn takes a penalty per target, and forms the costly Gram matrix once for all.
    ridge = Ridge(alpha=np.repeat(penalties, horizon), fit_intercept=False)
    ridge.fit(x, np.tile(y, len(penalties)))
    return [
        {
            "coefficients": flat.reshape(horizon, train.lookback, -1).transpose(1, 0, 2).copy(),
            "intercept": y_mean - flat @ x_mean,
        }
        for flat in ridge.coef_.reshape(len(penalties), horizon, -1)
    ]


def _centred(train: Windows) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Centred inputs and targets with the same least-squares solution as `train`, and the means.

    When there are many windows, those read so far are replaced by their QR factor, which has no
    more rows than columns.
    """
    ages = range(train.lookback - 1, -1, -1)
    x_mean = np.concatenate([train.rows[train.origins - age].mean(0, dtype=float) for age in ages])
    y_mean = train.targets.mean(axis=0, dtype=float)
    width = len(x_mean)
    size = max(BLOCK // width, 2 * width)
    both = np.empty((0, width + len(y_mean)))
    for start in range(0, len(train), size):
        block = train.take(slice(start, start + size))
        new = np.hstack([block.values().reshape(len(block), -1) - x_mean, block.targets - y_mean])
        both = np.vstack([np.linalg.qr(both, mode="r"), new]) if start else new
    return both[:, :width], both[:, width:], x_mean, y_mean
