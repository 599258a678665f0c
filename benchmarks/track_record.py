"""How often the track record's test shows a false win, and how often a true one.

    python -m benchmarks.track_record [RECORDS]

Each simulated record is looked at after every day of two years. Returns have fat tails and
clustered volatility. A model without skill is exactly as good as its benchmark, which is the
hardest case: both add noise of one size to the best possible forecast.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nextclose.scoring.track_record.betting import e_values, shares_of_error

DAYS, SIGNIFICANCE, BURN_IN = 504, 0.05, 100
NOISE = 0.1  # of a forecast without skill, as a share of the usual move


@dataclass(frozen=True)
class Case:
    models: int = 1
    series: int = 1
    horizon: int = 1
    skill: float = 0.0  # the correlation between a forecast and the next move
    missed: float = 0.0  # the share of days on which the study is not run


def shocks(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Student's t with four degrees of freedom and variance 1."""
    return random.standard_t(4, shape) / np.sqrt(2)


def volatility(moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The GARCH deviation of standardised `moves` (T, ...), and a moving average's estimate."""
    true, estimated = np.ones_like(moves), np.ones_like(moves)
    for day in range(1, len(moves)):
        square = true[day - 1] * moves[day - 1] ** 2
        true[day] = 0.02 + 0.08 * square + 0.9 * true[day - 1]
        estimated[day] = 0.06 * square + 0.94 * estimated[day - 1]
    return np.sqrt(true), np.sqrt(estimated)


def close_gains(case: Case, random: np.random.Generator, records: int) -> np.ndarray:
    """Gains in weighted squared error (records, models, days), averaged over series and steps."""
    shape = (BURN_IN + DAYS + case.horizon, records, case.series)

    def shared(draw: Callable[[tuple[int, ...]], np.ndarray]) -> np.ndarray:
        """Half the variance is common to all series."""
        return (draw((*shape[:2], 1)) + draw(shape)) / np.sqrt(2)

    def opinion() -> np.ndarray:
        """A model changes its mind slowly, so its errors on overlapping horizons are related."""
        values = shared(random.standard_normal)
        for day in range(1, len(values)):
            values[day] = 0.9 * values[day - 1] + np.sqrt(0.19) * values[day]
        return values

    signal = opinion()
    surprises = shared(lambda size: shocks(random, size))
    deviation, estimate = volatility(surprises)
    moves = deviation * (case.skill * signal + np.sqrt(1 - case.skill**2) * surprises)
    days, gains = slice(BURN_IN, BURN_IN + DAYS), []
    size = deviation[days]
    benchmark = 0 if case.skill else NOISE * opinion()[days] * size
    for _ in range(case.models):
        model = size * (case.skill * signal if case.skill else NOISE * opinion())[days]
        gain, outcome, reach = 0, 0, 0.0
        for step in range(case.horizon):
            outcome, reach = outcome + moves[step:][days], reach + 0.9**step
            gain += ((outcome - reach * benchmark) ** 2 - (outcome - reach * model) ** 2) / (
                step + 1
            )
        gains.append((gain / estimate[days] ** 2).mean(axis=2).T)
    run = random.random(DAYS) >= case.missed
    return np.stack(gains, axis=1)[..., run]


def variance_gains(random: np.random.Generator, records: int) -> np.ndarray:
    """Gains in QLIKE on squared returns, of a forecast that is too low over one as much too high.

    The low one is ahead on most days and far behind on a few, which deceives a test of signs.
    """
    low, high = 0.7, 1.4996  # 1 / f + ln(f) is the same for both
    squares = shocks(random, (records, 1, DAYS)) ** 2
    return squares * (1 / high - 1 / low) + np.log(high / low)


def share_won(gains: np.ndarray, horizon: int) -> float:
    """The share of records in which any model shows a win at any look."""
    shares = shares_of_error(np.zeros(gains.shape[1]))
    highest = e_values(gains, horizon).max(axis=-1)
    return float((highest * shares * SIGNIFICANCE > 1).any(axis=1).mean())


def share_won_by_t_test(gains: np.ndarray) -> float:
    """The same for an ordinary one-sided test that is repeated every day from the 20th on."""
    days = np.arange(1, gains.shape[-1] + 1)
    means = gains.cumsum(axis=-1) / days
    variances = np.maximum((gains**2).cumsum(axis=-1) / days - means**2, 1e-300)
    return float((means * np.sqrt(days / variances) > 1.645)[..., 19:].any(axis=(1, 2)).mean())


CASES = {
    "no skill": Case(),
    "no skill, a fifth of the days missed": Case(missed=0.2),
    "no skill, 5 models": Case(models=5),
    "no skill, 10 series": Case(series=10),
    "no skill, horizon 5": Case(horizon=5),
    "no skill, 3 models, 5 series, horizon 5": Case(models=3, series=5, horizon=5),
    "RMSE 0.5% lower": Case(skill=0.1),
    "RMSE 2% lower": Case(skill=0.2),
    "RMSE 2% lower, 10 series": Case(skill=0.2, series=10),
    "RMSE 2% lower at step 1, horizon 5": Case(skill=0.2, horizon=5),
    "RMSE 5% lower": Case(skill=0.31),
}


def main(records: int = 1000) -> None:
    random = np.random.default_rng(2026)
    print("| case | ever a win | by a t-test repeated daily |\n|---|---|---|")
    runs = [("no skill, QLIKE of a forecast that is too low", variance_gains(random, records), 1)]
    runs += [(name, close_gains(c, random, records), c.horizon) for name, c in CASES.items()]
    for name, gains, horizon in runs:
        print(f"| {name} | {share_won(gains, horizon):.1%} | {share_won_by_t_test(gains):.1%} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
