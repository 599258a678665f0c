"""Conformal forecast intervals, calibrated on the errors known at each origin."""

from bisect import bisect_left, insort
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nextclose.core.parallel.tasks import Result
from nextclose.questions.expected_moves import Recursion, expected_moves, pattern_of_moves
from nextclose.scoring.lineup import Scoring

# Errors expected outside the interval, in the smallest and in the largest pool of past errors.
FEWEST_MISSES = 10
MOST_MISSES = 50


def forecast_intervals(scoring: Scoring) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The lower and upper bound of every forecast from the first test origin on, by case.

    Each is the forecast, give or take a volatility forecast times a quantile of past scaled errors.
    """
    parts = scoring.in_parts(_reaches, "intervals")
    index, reach = (
        np.concatenate([own.arrays[key] for own in parts]) for key in ("cases", "reach")
    )
    forecasts = scoring.lineup.values.iloc[index]
    floor = np.minimum(forecasts, 0) if scoring.question.kind == "price" else -np.inf
    return np.maximum(forecasts - reach, floor), forecasts + reach


def _reaches(scoring: Scoring) -> Result:
    """The `cases` from each series' first test origin on, and how far their intervals `reach`."""
    question, table = scoring.question, scoring.lineup.values
    steps, reference = question.horizon, table.columns.get_loc(question.reference)
    errors = table.sub(scoring.lineup.cases["observed"], axis=0).abs().to_numpy()
    reaches, index = [], []
    for history, first, cases in scoring.by_series():
        trained, start = history.training.stop, history.first_test_origin - first
        recursion = Recursion(**scoring.benchmarks.calibration[history.name])
        pattern = pattern_of_moves(history, question.kind, steps)
        moves = expected_moves(history.close, trained, recursion, question.kind, steps, pattern)
        scale = moves[first:, :, None]
        scores = errors[cases].reshape(len(scale), steps, -1) / scale
        benchmark = scores[..., reference].copy()
        # Weights were fitted to the targets of these origins, so errors there flatter the model.
        scores[: max(trained - 1 - first, 0)] = np.nan
        widths = np.empty_like(scores[start:])
        for step, model in np.ndindex(widths.shape[1:]):
            widths[:, step, model] = half_widths(
                scores[:, step, model],
                benchmark[:, step],
                start,
                step + 1,
                scoring.settings.coverage,
            )
        reaches.append((widths * scale[start:]).reshape(-1, table.shape[1]))
        index.append(table.index[cases.start + start * steps : cases.stop])
    return Result({"cases": np.concatenate(index), "reach": np.concatenate(reaches)}, {})


def half_widths(
    own: np.ndarray, benchmark: np.ndarray, start: int, step: int, coverage: float
) -> np.ndarray:
    """Half the width of the interval at each origin from `start` on, in units of the scale.

    `own` and `benchmark` are absolute errors `step` rows ahead over their scale, by origin: (R,).
    `own` is NaN wherever the model has no out-of-sample error. The pool at origin `t` is the
    model's latest errors from origins up to `t - step`, since later ones have not met their target
    yet. While those are few, the benchmark's errors from just before make up the number.
    """
    fewest, most = (round(misses / (1 - coverage)) for misses in (FEWEST_MISSES, MOST_MISSES))
    ends = np.maximum(np.arange(start, len(own)) - step + 1, 0)
    own_known = np.append(0, np.cumsum(~np.isnan(own)))[ends]
    begins = np.maximum(ends - np.clip(own_known, fewest, most), 0)
    # The rank that a new, exchangeable error stays within with probability `coverage`.
    ranks = np.ceil((ends - begins + 1) * coverage - 1e-9).astype(int)
    normal = float(ndtri((1 + coverage) / 2))

    skipped = int(begins[0])
    scores = np.where(np.isnan(own), benchmark, own)[skipped:].tolist()
    begins, ends = begins - skipped, ends - skipped
    left, right = 0, int(ends[0])
    pool = sorted(scores[left:right])
    widths = []
    for begin, end, rank in zip(begins.tolist(), ends.tolist(), ranks.tolist(), strict=True):
        if end > right:
            insort(pool, scores[right])
        if begin > left:
            del pool[bisect_left(pool, scores[left])]
        left, right = begin, end
        # With too few errors to hold that rank, the exact interval would be endless.
        widths.append(pool[rank - 1] if rank <= len(pool) else max([normal, *pool[-1:]]))
    return np.array(widths)


def interval_score(observed: Any, lower: Any, upper: Any, coverage: float) -> Any:
    """Winkler's (1972) score: the width, plus a penalty for each unit by which it missed."""
    missed_by = np.maximum(lower - observed, 0) + np.maximum(observed - upper, 0)
    return upper - lower + 2 / (1 - coverage) * missed_by
