"""Value at risk and expected shortfall from a forecast of variance, and their back-tests.

Both are positive losses, as shares of the position's value at the origin.
"""

from bisect import bisect_left, insort
from statistics import NormalDist

import numpy as np

LEVELS = (0.95, 0.99)
# The latest standardised returns that a quantile is taken from. Chosen on validation dates.
POOL = 1000


def value_at_risk(
    deviations: np.ndarray, standardised: np.ndarray, start: int, step: int, pool_size: int = POOL
) -> np.ndarray:
    """The value at risk and the expected shortfall from each origin from `start` on: (N, 2, L).

    This is filtered historical simulation (Barone-Adesi, Giannopoulos and Vosper, 1999). By origin,
    `deviations` is the root of the variance forecast for the next `step` rows together, and
    `standardised` is the return over those rows divided by it. Origin `t` uses `standardised` up to
    `t - step`, since later returns are not complete yet.
    """
    values = standardised.tolist()
    end = max(start - step, 0)
    pool = sorted(values[max(end - pool_size, 0) : end])
    tails: list[list[tuple[float, float]]] = []
    for origin in range(start, len(values)):
        if (latest := origin - step) >= 0:
            insort(pool, values[latest])
        if latest >= pool_size:
            new, old = values[latest], values[latest - pool_size]
            del pool[bisect_left(pool, old)]
            # On most dates both returns are far above the tails, which then stay as they were.
            if tails and min(new, old) > pool[int(pool_size * (1 - LEVELS[0])) + 2]:
                tails.append(tails[-1])
                continue
        tails.append([_lower_tail(pool, 1 - level) for level in LEVELS])
    losses = -deviations[start:, None, None] * np.transpose(tails, (0, 2, 1))
    # A holder can lose no more than everything, and the joint score needs a loss above zero.
    return losses.clip(1e-9, 1.0)


def _lower_tail(pool: list[float], share: float) -> tuple[float, float]:
    """The point that a new draw falls below with probability `share`, and the mean below it."""
    rank = (len(pool) + 1) * share
    if (whole := int(rank + 1e-9)) < 1:
        # The pool is too small to reach so far, so take the normal tail unless a return was worse.
        normal = NormalDist()
        point = normal.inv_cdf(share)
        return min([point, *pool[:1]]), min([-normal.pdf(point) / share, *pool[:1]])
    point = pool[whole - 1] + (rank - whole) * (pool[whole] - pool[whole - 1])
    return point, (sum(pool[:whole]) + (rank - whole) * point) / rank


def back_test(
    returns: np.ndarray, var: np.ndarray, es: np.ndarray, level: float
) -> dict[str, float]:
    """Whether one-step losses passed `var` as often as `level` says, and without clustering."""
    from arch.univariate import christoffersen_independence, kupiec_pof

    breaches, several = -returns > var, len(returns) > 1
    return {
        "dates": len(returns),
        "breaches": int(breaches.sum()),
        "breach_rate": breaches.mean(),
        "kupiec_p": kupiec_pof(returns, var, 1 - level).pval,
        "christoffersen_p": christoffersen_independence(returns, var).pval if several else np.nan,
        "joint_score": joint_score(returns, var, es, level).mean(),
    }


def joint_score(returns: np.ndarray, var: np.ndarray, es: np.ndarray, level: float) -> np.ndarray:
    """The FZ0 loss of Patton, Ziegel and Chen (2019), which the true pair of figures minimises."""
    return (np.maximum(-returns - var, 0) / (1 - level) + var) / es + np.log(es) - 1
