"""The deflated Sharpe ratio of Bailey and López de Prado (2014)."""

import numpy as np
from scipy.special import ndtr, ndtri


def deflated_sharpe(
    sharpe: np.ndarray | float,
    trials: int,
    periods: int,
    trial_variance: float,
    skew: np.ndarray | float,
    kurtosis: np.ndarray | float,
    periods_per_year: float = 1.0,
) -> np.ndarray:
    """The confidence that a Sharpe ratio is above the best that `trials` without skill would show.

    `sharpe`, and its variance among the trials, are yearly if `periods_per_year` is given. `skew`
    and `kurtosis` are those of the returns over the `periods`; normal ones have 0 and 3.
    """
    own, spread = sharpe / np.sqrt(periods_per_year), np.sqrt(trial_variance / periods_per_year)
    luck = 0.0
    if trials > 1:
        quantiles = ndtri([1 - 1 / trials, 1 - 1 / (trials * np.e)])
        luck = spread * (quantiles @ [1 - np.euler_gamma, np.euler_gamma])
    variance = np.maximum(1 - skew * own + (kurtosis - 1) / 4 * own**2, np.finfo(float).eps)
    return ndtr((own - luck) * np.sqrt((periods - 1) / variance))


def deflate(returns: np.ndarray, trials: int) -> np.ndarray:
    """The deflated Sharpe ratio of K of the `trials`, from their `returns` (K, N).

    The ledger counts trials but keeps no returns. So their variance is that among the K at hand,
    and at least 1 / N, which unrelated trials without skill would show. It is NaN without risk.
    """
    periods, risk = returns.shape[1], returns.std(axis=1, keepdims=True)
    risk = np.where(risk > 1e-12, risk, np.nan)
    mean = returns.mean(axis=1, keepdims=True)
    sharpe, scaled = (mean / risk)[:, 0], (returns - mean) / risk
    known = sharpe[np.isfinite(sharpe)]
    variance = max(known.var(ddof=1) if len(known) > 1 else 0.0, 1 / periods)
    skew, kurtosis = (scaled**2 * scaled).mean(axis=1), ((scaled**2) ** 2).mean(axis=1)
    return deflated_sharpe(sharpe, trials, periods, variance, skew, kurtosis)
