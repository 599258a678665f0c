"""How large the next moves are expected to be, from what is known at each origin."""

import warnings
from dataclasses import dataclass

import numpy as np

from nextclose.core.imports import hiding
from nextclose.datasets.history import History
from nextclose.questions.daily_pattern import Pattern, daily_pattern

MIN_GARCH_ROWS = 500
GARCH_TERMS = ("omega", "alpha[1]", "gamma[1]", "beta[1]")
# After a stale stretch the variance would decay to nothing, and one move would outweigh all others.
FLOOR = 0.01
# The size of a move, as a share of the level, assumed for a series that has not moved yet.
FIRST_GUESS = 0.01


@dataclass(frozen=True)
class Recursion:
    """variance[t + 1] = omega + (alpha + gamma * (move[t] < 0)) * move[t]**2 + beta * variance[t]

    This is the GJR-GARCH(1,1) of Glosten, Jagannathan and Runkle (1993). `anchor` adds that share
    of the mean squared move so far to omega, so that nothing need be fitted.
    """

    name: str
    omega: float
    alpha: float
    gamma: float
    beta: float
    anchor: float = 0.0


EWMA = Recursion("ewma", omega=0.0, alpha=0.06, gamma=0.0, beta=0.94)
# The verdict divides errors by this volatility. Its weights are fixed, so no verdict depends on an
# optimiser, and on simulated prices the test is as powerful with it as with the true variance.
RECENT = Recursion("recent", omega=0.0, alpha=0.1, gamma=0.0, beta=0.88, anchor=0.02)


def moves_of(close: np.ndarray, kind: str) -> np.ndarray:
    """Log returns of prices, or differences of quantities: (R - 1,)."""
    return np.diff(np.log(close) if kind == "price" else close)


def pattern_of_moves(history: History, kind: str, horizon: int) -> Pattern:
    return daily_pattern(history, np.append(np.nan, moves_of(history.close, kind) ** 2), horizon)


def fit_recursion(moves: np.ndarray, kind: str) -> Recursion:
    """GJR-GARCH fitted to training `moves`; EWMA for quantities, short series and failed fits."""
    if kind != "price" or np.count_nonzero(moves) < MIN_GARCH_ROWS:
        return EWMA
    return fit_garch(moves)


def fit_garch(moves: np.ndarray, signed: bool = True) -> Recursion:
    """GJR-GARCH with Student's t, or normal GARCH if `moves` are only sizes; EWMA if it fails."""
    if not moves.any():
        return EWMA
    with hiding("matplotlib"):  # Loading it would make the stage a sixth slower.
        from arch.univariate import GARCH, Normal, StudentsT
    from scipy.optimize import minimize

    # The optimiser needs moves of about unit size. Student's t keeps one crash from ruling the fit.
    variance = np.mean(moves**2)
    scaled, path = moves / np.sqrt(variance), np.empty(len(moves))
    model, errors = GARCH(p=1, o=int(signed), q=1), StudentsT() if signed else Normal()
    count, first, limits = model.num_params, model.backcast(scaled), model.variance_bounds(scaled)
    loadings, least = model.constraints()
    loadings = np.pad(loadings, [(0, 0), (0, errors.num_params)])

    def loss(terms: np.ndarray) -> float:
        model.compute_variance(terms[:count], scaled, path, first, limits)
        return -float(errors.loglikelihood(terms[count:], scaled, path)) / len(scaled)

    # arch's own `fit` finds the same maximum in twice the time, because it differentiates each of
    # these linear constraints numerically at every step.
    with warnings.catch_warnings(action="ignore"):
        fit = minimize(
            loss,
            np.append(model.starting_values(scaled), errors.starting_values(scaled)),
            method="SLSQP",
            bounds=model.bounds(scaled) + errors.bounds(scaled),
            constraints={
                "type": "ineq",
                "fun": lambda x: loadings @ x - least,
                "jac": lambda _: loadings,
            },
            tol=1e-8,
        )
    if not (fit.success and np.isfinite(fit.fun)):
        return EWMA
    terms = dict(zip(model.parameter_names(), fit.x.tolist(), strict=False))
    omega, alpha, gamma, beta = (terms.get(name, 0.0) for name in GARCH_TERMS)
    return Recursion("gjr_garch", omega * variance, alpha, gamma, beta)


def expected_moves(
    close: np.ndarray,
    training_rows: int,
    recursion: Recursion,
    kind: str,
    horizon: int,
    pattern: Pattern | None = None,
) -> np.ndarray:
    """The standard deviation of the move from each row to each step, in price units: (R, H)."""
    own, ahead = (pattern.own[1:], pattern.ahead) if pattern else (1.0, 1.0)
    moves = moves_of(close, kind) / np.sqrt(own)
    path = variance_path(moves, training_rows, recursion, horizon) * ahead
    spread = np.sqrt(path.cumsum(axis=1))
    if kind == "price":
        spread = spread * close[:, None]
    guess = FIRST_GUESS * np.where(close == 0, 1.0, np.abs(close))
    return np.where(spread > 0, spread, guess[:, None])


def variance_path(
    moves: np.ndarray, training_rows: int, recursion: Recursion, horizon: int
) -> np.ndarray:
    """The variance of each of the next moves, given the `moves` (R - 1,) up to each row: (R, H).

    Row `t` depends on the training rows and on `moves[:t]` alone. That is why the recursion
    is run here: `arch` would start and bound it with figures from every row it is given.
    """
    from scipy.linalg import solve_banded

    squares = moves**2
    first = squares[: training_rows - 1].mean() if training_rows > 1 else 0.0
    so_far = np.append(first, np.cumsum(squares) / np.arange(1, len(moves) + 1))
    omega = recursion.omega + recursion.anchor * so_far
    shocks = omega[1:] + (recursion.alpha + recursion.gamma * (moves < 0)) * squares
    # Each variance less beta times the one before is its shock, which is a banded linear system.
    bands = np.repeat([[1.0], [-recursion.beta]], len(so_far), axis=1)
    variance = solve_banded((1, 0), bands, np.append(first, shocks), check_finite=False)

    persistence = min(recursion.alpha + recursion.gamma / 2 + recursion.beta, 1.0)
    steps = [np.maximum(variance, FLOOR * so_far)]
    for _ in range(1, horizon):
        steps.append(omega + persistence * steps[-1])
    return np.column_stack(steps)
