"""The losses that models are trained on, for forecasts on the scale of their targets."""

from typing import Any

import numpy as np

DESCRIPTIONS = {"squared_error": "mean squared error", "qlike": "mean QLIKE"}


def training_losses(loss: str, forecasts: Any, targets: Any, library: Any = np) -> Any:
    """The loss of each forecast. `library` is NumPy for arrays, or TensorFlow for tensors."""
    if loss == "qlike":
        # Both are logs of a ratio to one baseline, so this is log(outcome / forecast).
        log_ratio = targets - forecasts
        return library.exp(log_ratio) - log_ratio - 1
    return library.square(forecasts - targets)


def simplest_near_best(losses: np.ndarray) -> int:
    """The first of C candidates whose `losses` (C, N) are within a standard error of the lowest.

    Returns are noisy, so the candidate with the very lowest loss has often won by chance.
    """
    excess = losses - losses[np.nanargmin(losses.mean(axis=1))]
    return int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(losses.shape[1])))
