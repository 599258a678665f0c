"""Ridge regression on the flattened window: the linear model that a network has to beat."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from nextclose.core.imports import hiding
from nextclose.core.losses import simplest_near_best, training_losses
from nextclose.models.contract import Fit, ModelSettings, Weights
from nextclose.preparing.windows import Windows

# The largest comes first, so that a tie goes to the simpler model.
PENALTIES = np.logspace(6, 0, 13)
# Windows are expanded in blocks of this many numbers, which bounds the memory used.
BLOCK = 20_000_000
# Sums over windows are quickest in blocks of this many, which stay in the processor's cache.
SMALL_BLOCK = 100_000
LOSSES = {"squared_error": "squared error", "qlike": "twice the QLIKE"}


class Settings(ModelSettings):
    alpha: NonNegativeFloat | Literal["auto"] = "auto"


def fit(settings: Settings, train: Windows, validation: Windows | None, seed: int) -> Fit:
    if settings.alpha != "auto":
        alpha, weights = settings.alpha, _solve(train, np.array([settings.alpha]))[0]
    elif validation is not None:
        alpha, weights = _best_penalty(settings, train, validation)
    else:
        alpha, _ = _best_penalty(settings, *train.hold_out())
        weights = _solve(train, np.array([alpha]))[0]
    parameters = sum(array.size for array in weights.values())
    record = {
        "layers": [{"name": "linear", "kind": "Ridge", "parameters": parameters}],
        "parameters": parameters,
        "loss": f"{LOSSES[train.loss]} plus alpha times the sum of squared weights",
        "alpha": alpha,
    }
    return Fit(weights, record, frozen={"alpha": alpha})


def predict(settings: Settings, weights: Weights, windows: Windows) -> np.ndarray:
    forecasts = np.tile(weights["intercept"], (len(windows), 1))
    for block in windows.blocks(SMALL_BLOCK, windows.rows.shape[1] + forecasts.shape[1]):
        # This avoids a matrix product, whose rounding would depend on the number of windows.
        for age, coefficients in enumerate(weights["coefficients"][::-1]):
            rows = windows.rows[windows.origins[block] - age].astype(float)
            forecasts[block] += np.einsum("nf,hf->nh", rows, coefficients)
    return forecasts


def _best_penalty(settings: Settings, train: Windows, held_out: Windows) -> tuple[float, Weights]:
    """The largest penalty whose loss is within one standard error of the lowest."""
    fits = _solve(train, PENALTIES)
    # The fits are taken as further steps of one, so that the windows are read only once.
    together = {
        "coefficients": np.concatenate([fit["coefficients"] for fit in fits], axis=1),
        "intercept": np.concatenate([fit["intercept"] for fit in fits]),
    }
    forecasts = np.split(predict(settings, together, held_out), len(fits), axis=1)
    losses = np.array(
        [training_losses(held_out.loss, own, held_out.targets).mean(axis=1) for own in forecasts]
    )
    best = simplest_near_best(losses)
    return float(PENALTIES[best]), fits[best]


def _solve(train: Windows, penalties: np.ndarray) -> list[Weights]:
    """One set of weights per penalty: coefficients (lookback, H, F) and an intercept (H,)."""
    if train.loss == "qlike":
        return _gamma_regressions(train, penalties)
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


def _gamma_regressions(train: Windows, penalties: np.ndarray) -> list[Weights]:
    """The weights that minimise QLIKE. Least squares on log variances would forecast too low.

    This is scikit-learn's GammaRegressor, but for all steps at once and a block of windows at a
    time. Given the coefficients, the best intercept has a closed form. The search runs in
    coordinates in which the expected Hessian is the identity, so it takes only a few steps.
    """
    from scipy.optimize import minimize

    count, horizon = train.targets.shape
    blocks = [train.take(block) for block in train.blocks(SMALL_BLOCK)]
    totals, products = np.zeros(1), np.zeros(1)
    for block in blocks:
        inputs = block.values().reshape(len(block), -1).astype(float)
        totals, products = totals + inputs.sum(axis=0), products + inputs.T @ inputs
    spreads, axes = np.linalg.eigh(products - np.outer(totals, totals) / count)

    def sums(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best intercept (H,), and the inputs' sums weighted by outcome over forecast."""
        logs, weighted = [], []
        for block in blocks:
            inputs = block.values().reshape(len(block), -1).astype(float)
            errors = np.ascontiguousarray((block.targets - inputs @ flat).T)
            logs.append(errors.max(axis=1))
            ratios = np.exp(errors - logs[-1][:, None])
            weighted.append(np.vstack([ratios.sum(axis=1), (ratios @ inputs).T]))
        # Each block was divided by its largest ratio, so that none could overflow.
        largest = np.max(logs, axis=0)
        total = np.einsum("bh,bfh->fh", np.exp(logs - largest), weighted)
        return largest + np.log(total[0] / count), total[1:] * count / total[0]

    def objective(point: np.ndarray, basis: np.ndarray, alpha: float) -> tuple[float, np.ndarray]:
        flat = basis @ point.reshape(-1, horizon)
        intercept, weighted = sums(flat)
        # The ratios average 1, so the summed QLIKE is a constant plus the summed log forecasts.
        loss = count * intercept.sum() + (totals @ flat).sum() + alpha * (flat**2).sum() / 2
        return loss, (basis.T @ (totals[:, None] - weighted + alpha * flat)).ravel()

    flat, fits = np.zeros((len(axes), horizon)), []
    for alpha in penalties:
        scales = np.sqrt(np.maximum(spreads, 1e-9 * count) + alpha)
        start, basis = (axes * scales).T @ flat, axes / scales
        options = {"gtol": 0.01, "ftol": 0}  # A unit is about one standard error.
        best = minimize(objective, start.ravel(), (basis, alpha), "L-BFGS-B", True, options=options)
        flat = basis @ best.x.reshape(-1, horizon)
        coefficients = flat.reshape(train.lookback, -1, horizon).transpose(0, 2, 1).copy()
        fits.append({"coefficients": coefficients, "intercept": sums(flat)[0]})
    return fits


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
