"""A test that stays valid however often its result is looked at: betting on a forecaster.

A gambler starts with a wealth of 1, and stakes part of it on each origin's gain over a benchmark.
If no gain is to be expected, the chance that the wealth ever reaches `1 / p` is at most `p`
(Ville's inequality). The wealth is an e-value; see Ramdas, Grünwald, Vovk and Shafer (2023).
"""

import numpy as np

# The shares of wealth staked on a gain of usual size. The best stake is about the mean gain over
# its standard deviation, which is unknown, so the wealth is divided among these.
STAKES = np.array([0.04, 0.08, 0.14, 0.2])
# No bet is placed on this many first origins, whose gains only serve to estimate the usual size.
WATCHED = 20


def e_values(gains: np.ndarray, horizon: int) -> np.ndarray:
    """The wealth after each origin, from the `gains` (..., T) on successive origins.

    Forecasts less than `horizon` rows apart share outcomes. So as many gamblers take the origins in
    turn, each knowing the outcome of their last bet before the next, and their wealth is averaged.

    No bet can more than double the wealth, so one lucky day proves nothing. Nor can one lose more
    than all of it, which would favour a forecaster that is mostly a little ahead and now and then
    far behind. Stakes therefore shrink as the worst loss so far outgrows the best gain.
    """
    dates = gains.shape[-1]
    settled = np.arange(dates) - horizon + 1  # how many gains are known at each origin
    known = (settled - 1).clip(0)
    usual = np.sqrt(np.cumsum(gains**2, axis=-1)[..., known] / settled.clip(1))
    best, worst = (np.maximum.accumulate(own, axis=-1)[..., known] for own in (gains, -gains))
    caution = np.divide(best, worst, out=np.ones(gains.shape), where=worst > best.clip(0)).clip(0)
    betting = (settled >= WATCHED) & (usual > 0)
    sizes = np.divide(caution * gains, usual, out=np.zeros(gains.shape), where=betting)
    with np.errstate(divide="ignore"):
        growth = np.log(np.clip(1 + STAKES[:, None] * sizes[..., None, :], 0, 2))
    wealth = np.zeros(gains.shape)
    for gambler in range(horizon):
        own = np.where(np.arange(dates) % horizon == gambler, growth, 0).cumsum(axis=-1)
        wealth += np.exp(own.clip(max=600)).mean(axis=-2) / horizon
    return wealth


def anytime_p_value(gains: np.ndarray, horizon: int) -> float:
    """The p-value for "ahead of every benchmark", from the `gains` (B, T) over each.

    It rests on the highest wealth so far, so it never rises. A win needs all benchmarks beaten,
    so the weakest evidence decides and no correction for their number is needed.
    """
    if not gains.size:
        return 1.0
    return float(1 / e_values(gains, horizon).max(axis=-1, initial=1.0).min())


def shares_of_error(joined: np.ndarray) -> np.ndarray:
    """How the significance level is divided among models that `joined` the record at these times.

    An equal division would spend more than all of it, since the first models were judged before
    later ones were known. They share 80%, and the n-th later group shares 20% / (n (n + 1)).
    """
    _, group, sizes = np.unique(joined, return_inverse=True, return_counts=True)
    return np.where(group == 0, 0.8, 0.2 / (group * (group + 1)).clip(1)) / sizes[group]
