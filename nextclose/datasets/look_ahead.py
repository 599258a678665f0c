"""Signs, on training rows, that a column was not yet known at the close of its date."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextclose.datasets.columns import FEWEST_ROWS, Form, correlation, in_form

# How often chance alone may set off one of these checks, over all the columns and series it tries.
FALSE_ALARMS = 0.001
# Columns count as look-ahead if they bring the error in the next move below this share of what the
# series' own past leaves. A quantity can be truly predictable. So, to a degree, can a price that
# is an average: the last price of a month brings the error in the next average down to 0.73.
ERROR_LIMIT = {"price": 0.8, "averaged price": 0.65, "quantity": 0.14}
# Moves with a lag-one autocorrelation above this may be those of an average, which has 0.25.
AVERAGED = 0.15
OWN_LAGS = 25
LAGS = 60
SHORTLIST = 40
MOST_TERMS = 20
BARS_IN_BLOCK = 250


class Foresight(NamedTuple):
    """A regression that forecasts the next move too well."""

    error_ratio: float  # on rows that it was not fitted on, to a regression on the series' own past
    columns: list[int]  # the positions of the columns that it relies on


def _critical_value(tests: int) -> float:
    """The one-sided z-score that chance passes in any of `tests` with probability FALSE_ALARMS."""
    return NormalDist().inv_cdf(1 - FALSE_ALARMS / tests)


def set_after_the_close(closes: np.ndarray, columns: np.ndarray, tests: int) -> np.ndarray:
    """For each of `columns` (rows, columns), whether its day ends later than that of `closes`.

    A date does not tell the hour, but the moves do. The day of a market that closes later overlaps
    two of ours, so its change goes with both today's return and the next, in the same direction.
    A column that merely leads the price goes with the next alone. `tests` is the number of pairs
    of a column and a series that are tried in all.
    """
    moves = in_form(closes, "relative_change")[1:, None]
    # Ranks keep one crash from deciding the result.
    change, today, tomorrow = (
        pd.DataFrame(part).rank().to_numpy()
        for part in (np.diff(columns, axis=0)[:-1], moves[:-1], moves[1:])
    )
    known = np.isfinite(change + today + tomorrow)
    count = known.sum(axis=0)

    def unit(values: np.ndarray) -> np.ndarray:
        mean = np.where(known, values, 0).sum(axis=0) / np.maximum(count, 1)
        centred = np.where(known, values - mean, 0)
        return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)

    def unexplained_by_today(values: np.ndarray) -> np.ndarray:
        return unit(values - (values * today).sum(axis=0) * today)

    change, today, tomorrow = unit(change), unit(today), unit(tomorrow)
    with_today = (change * today).sum(axis=0)
    # Returns may be autocorrelated, so this is the partial correlation given today's return.
    with_next = (unexplained_by_today(change) * unexplained_by_today(tomorrow)).sum(axis=0)
    overlap = np.minimum(np.abs(with_today), with_next * np.sign(with_today)) * np.sqrt(count)
    # No time zone explains a column that holds the next move itself, so that is left to be refused.
    return (overlap > _critical_value(tests)) & (np.abs(with_next) < 0.9) & (count >= FEWEST_ROWS)


def bars_hold_the_next_move(rows: pd.DataFrame, series_count: int) -> bool:
    """Whether the highs and lows of one series' `rows` cover the period after each close.

    A proper bar stretches from its close towards the previous close. One that is stamped too early
    stretches towards the next. Blocks are judged apart, since a vendor may change its practice.
    """
    close, high, low = (rows[name].to_numpy(float) for name in ("close", "high", "low"))
    direction = np.sign(np.diff(close))
    pairs = np.c_[np.sign(high + low - 2 * close)[1:-1], direction[1:] + direction[:-1]]
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if len(pairs) < FEWEST_ROWS:
        return False
    blocks = np.array_split(pairs, max(1, len(pairs) // BARS_IN_BLOCK))
    limit = _critical_value(len(blocks) * series_count)
    # The covariance is about -0.55 for proper bars, and 0.55 for those that are stamped too early.
    products = ((block - block.mean(axis=0)).prod(axis=1) for block in blocks)
    return any(own.mean() > max(0.3, limit * own.std() / np.sqrt(len(own))) for own in products)


def foresight(
    rows: pd.DataFrame, columns: np.ndarray, kind: str, series_count: int
) -> Foresight | None:
    """Whether `columns` (rows, columns) and their lags all but contain one series' next move.

    Regressions are fitted on half of the rows and judged on the rest, so neither the number of
    columns nor a short history can raise a false alarm.
    """
    closes = rows["close"].to_numpy(float)
    if len(closes) < FEWEST_ROWS:
        return None
    moves = in_form(closes, "relative_change")
    averaged = kind == "price" and correlation(moves[1:], moves[:-1]) > AVERAGED
    limit = ERROR_LIMIT.get("averaged price" if averaged else kind, ERROR_LIMIT["quantity"])
    known, standard = np.isfinite(columns), _standardised(columns)
    for target, own_past, origins in _problems(closes, rows["date"].to_numpy(), kind):
        # Alternate runs of ten rows, so that both halves see a column that starts late.
        fitting = np.arange(len(origins)) // 10 % 2 == 0
        basis = own_past[origins, : fitting.sum() // 4]
        # By the Frisch-Waugh-Lovell theorem, taking the series' own past out of the target and
        # the columns is the same as including it in each regression.
        fitted_on = basis[fitting].T
        solver = np.linalg.inv(fitted_on @ fitted_on.T + 1e-6 * np.eye(len(fitted_on))) @ fitted_on
        before = target[origins] - basis @ (solver @ target[origins][fitting])
        if np.abs(before).mean() <= 1e-6 * np.abs(target).mean():
            continue
        lags, positions = _shortlist(standard, origins[fitting], before[fitting])
        at = origins[:, None] - lags
        terms = np.where(at >= 0, standard[at, positions], 0)
        terms -= basis @ (solver @ terms[fitting])
        for weights in _fits(terms[fitting], before[fitting], lags == 0):
            shares = np.bincount(positions, np.abs(weights) * terms[fitting].std(axis=0))
            judged = ~fitting & known[origins, shares.argmax()]
            errors = np.abs(before - terms @ weights)[judged], np.abs(before)[judged]
            if _clearly_below(*errors, limit, series_count):
                relied_on = np.flatnonzero(shares >= shares.max() / 3).tolist()
                return Foresight(float(errors[0].sum() / errors[1].sum()), relied_on)
    return None


def _problems(
    closes: np.ndarray, dates: np.ndarray, kind: str
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """What to forecast: the next move by row, the series' own past by row, and the rows to use."""
    origins = np.arange(1, len(closes) - 1)
    steps = np.diff(dates)[:-1]
    # A delay in days spans the fewest rows just after a weekend, so a leak may show only there.
    after_a_gap = origins[steps > 1.5 * np.median(steps)]
    forms: list[Form] = ["relative_change"]
    if kind != "price":
        forms.append("difference")
    for form in forms:
        moves = np.nan_to_num(in_form(closes, form))
        padded = np.concatenate([np.zeros(OWN_LAGS - 1), moves])
        lags = np.lib.stride_tricks.sliding_window_view(padded, OWN_LAGS)[:, ::-1]
        own_past = np.c_[np.ones(len(closes)), _standardised(np.c_[closes, lags])]
        target = np.roll(moves, -1)
        yield target, own_past, origins
        if len(after_a_gap) >= FEWEST_ROWS:
            yield target, own_past, after_a_gap
    yield np.sign(target), own_past, origins


def _standardised(columns: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and variance 1, and with 0 where it is missing."""
    known = np.isfinite(columns)
    mean = np.where(known, columns, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, columns - mean, 0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)


def _shortlist(
    columns: np.ndarray, origins: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lags and positions of the terms to try: every column, and the most correlated lags."""
    spread_out = np.zeros(len(columns) + LAGS)
    spread_out[origins] = target
    # Row k holds the target k rows on, so one product correlates it with every lag of every column.
    shifted = np.lib.stride_tricks.sliding_window_view(spread_out[1:], len(columns))
    strength = np.abs(np.ascontiguousarray(shifted) @ columns)
    best = np.sort(np.argpartition(-strength, SHORTLIST, axis=None)[:SHORTLIST])
    lags, positions = np.unravel_index(best, strength.shape)
    width = columns.shape[1]
    return np.r_[np.zeros(width, int), lags + 1], np.r_[np.arange(width), positions]


def _fits(terms: np.ndarray, target: np.ndarray, unlagged: np.ndarray) -> Iterator[np.ndarray]:
    """Weights for `terms`, by forward selection and then, if there are many, by ridge regression.

    The first finds a leak that lies in a few terms, the second one that is spread over many.
    """
    chosen: list[int] = []
    left, residual = terms.copy(), target.copy()
    # The risk inflation criterion (Foster and George, 1994) says when a term is worth adding.
    least_gain = 1 - np.exp(-2 * np.log(unlagged.sum() * LAGS) / len(target))
    for _ in range(min(MOST_TERMS, len(target) // 5)):
        sizes = np.einsum("rt,rt->t", left, left) + 1e-9
        gains = (residual @ left) ** 2 / sizes
        best = int(gains.argmax())
        if gains[best] <= max(least_gain * (residual @ residual), 1e-6 * (target @ target)):
            break
        chosen.append(best)
        direction = left[:, best] / np.sqrt(sizes[best])
        residual -= direction * (direction @ residual)
        left -= np.outer(direction, direction @ left)
    if chosen:
        weights = np.zeros(len(unlagged))
        weights[chosen] = np.linalg.lstsq(terms[:, chosen], target, rcond=None)[0]
        yield weights
    if (count := unlagged.sum()) > MOST_TERMS:
        weights, present = np.zeros(len(unlagged)), terms[:, unlagged]
        penalised = present.T @ present + count * np.eye(count)
        weights[unlagged] = np.linalg.solve(penalised, present.T @ target)
        yield weights


def _clearly_below(errors: np.ndarray, others: np.ndarray, limit: float, tests: int) -> bool:
    """Whether `errors` sum to under `limit` times the `others`, by more than luck could bring."""
    if len(errors) < 10 or errors.sum() >= limit * others.sum():
        return False
    margins = (limit + 0.1) * others - errors
    return bool(margins.mean() * np.sqrt(len(margins)) > _critical_value(tests) * margins.std())
