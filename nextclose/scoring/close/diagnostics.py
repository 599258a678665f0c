"""What lies behind the scores of a close: direction, echo, worst misses and suspect prices."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from nextclose.questions.close import RESOLUTION, Question
from nextclose.questions.expected_moves import moves_of
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.significance import dates_needed

# Averaging a random walk over each period gives its changes an autocorrelation of 0.25
# (Working, 1960). Closes of liquid markets stay well under this limit.
SUSPECT_AUTOCORRELATION = 0.1
SUSPECT_P = 0.001
SUSPECT_UNCHANGED = 0.2
# Autocorrelation or a straight line explains a win if it has this share of the model's gain.
MOST_OF_THE_GAIN = 0.5


def direction_p(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Pesaran and Timmermann's (1992) one-sided p-value; 1 if either side never changes sign.

    Importing statsmodels for it would add a second to every rerun. A test holds the two equal.
    """
    count, rose, said = len(actual), actual > 0, predicted > 0
    if count < dates_needed(1) or not all(0 < own.sum() < count for own in (rose, said)):
        return 1.0
    by_chance = rose.mean() * said.mean() + (1 - rose.mean()) * (1 - said.mean())
    variance = 4 * rose.var() * said.var() / count
    return float(ndtr((by_chance - np.mean(rose == said)) / np.sqrt(variance)))


def direction_table(scoring: Scoring) -> pd.DataFrame:
    """One step ahead. Dates on which the series did not move have no direction to call."""
    cases, forecasts = scoring.one_step.cases, scoring.one_step.values
    last = cases["previous_close"].to_numpy()
    moves = cases["observed"].to_numpy() - last
    names = forecasts.columns.drop(scoring.question.reference)
    changes = {name: forecasts[name].to_numpy() - last for name in names}
    records = []
    for series, own in cases.groupby("series", observed=True).indices.items():
        actual = moves[own]
        moved, rounding = actual != 0, RESOLUTION * (np.abs(last[own]).mean() or 1.0)
        for name in names:
            predicted = changes[name][own]
            hits = np.sign(predicted[moved]) == np.sign(actual[moved])
            boldness = np.linalg.norm(predicted) / max(float(np.linalg.norm(actual)), rounding)
            varies = min(predicted.std(), actual.std()) > rounding
            records.append(
                {
                    "series": series,
                    "model": name,
                    "moves": moved.sum(),
                    "hit_rate": hits.mean() if moved.any() else np.nan,
                    "always_up": np.mean(actual[moved] > 0) if moved.any() else np.nan,
                    "p_value": direction_p(actual[moved], predicted[moved]),
                    "echo": max(1 - float(boldness), 0.0),
                    "change_correlation": np.corrcoef(predicted, actual)[0, 1] if varies else 0.0,
                }
            )
    return pd.DataFrame(records)


def calm_or_volatile(scoring: Scoring) -> pd.Series:
    """For each one-step test case, whether its origin looked more volatile than the median one."""
    cases = scoring.one_step.cases
    level = cases["previous_close"] if scoring.question.kind == "price" else 1
    expected = cases["weight"] ** -0.5 / level
    median = expected.groupby(cases["series"], observed=True).transform("median")
    return (expected > median).map({False: "calm", True: "volatile"})


def worst_table(scoring: Scoring) -> pd.DataFrame:
    """Each forecaster's largest test error. Across series, size is relative to the level."""
    cases, level = scoring.tested.cases, scoring.tested.cases["previous_close"]
    if scoring.question.kind != "price":
        sizes = {own.name: np.abs(own.close).mean() or 1.0 for own in scoring.histories}
        level = cases["series"].map(sizes).astype(float)
    several, rows = cases["series"].nunique() > 1, []
    for name, forecasts in scoring.tested.values.items():
        errors = cases["observed"] - forecasts
        worst = (errors / level if several else errors).abs().idxmax()
        case = cases.loc[worst]
        rows.append(
            {
                "series": case["series"],
                "model": name,
                **case[["origin_date", "target_date", "horizon"]],
                "observed_close": case["observed"],
                "forecast": forecasts[worst],
                "persistence": case["previous_close"],
                "error": errors[worst],
                "relative_error": errors[worst] / level[worst],
            }
        )
    return pd.DataFrame(rows)


def autocorrelation(moves: np.ndarray) -> tuple[float, float]:
    """Lag-one autocorrelation, and a one-sided p-value that allows for changing volatility."""
    centred = moves - moves.mean() if len(moves) else moves
    products = centred[1:] * centred[:-1]
    if not products.any() or centred.std() <= 1e-9 * np.abs(moves).max():
        return 0.0, 1.0
    statistic = products.sum() / np.linalg.norm(products)
    return float(products.sum() / (centred**2).sum()), float(ndtr(-statistic))


def autocorrelation_behind_win(scoring: Scoring, model: str, rivals: list[str]) -> float | None:
    """The lag-one autocorrelation of the test moves, if it accounts for most of a model's gain.

    Repeating a share of the last move saves the square of that correlation in squared error. Moves
    are weighed as in the verdict's test, and over several series the median one counts.
    """
    cases, losses = scoring.one_step.cases, scoring.question.losses(scoring.one_step).values
    means = losses.mul(cases["weight"], axis=0).groupby(cases["series"], observed=True).mean()
    gain = (1 - means[model] / means[rivals].min(axis=1)).median()
    by_series, correlations = cases.groupby("series", observed=True).indices, []
    for history in [own for own in scoring.histories if own.name in by_series]:
        own = cases.iloc[by_series[history.name]]
        moves, rows = np.diff(history.close, prepend=history.close[0]), own["row"].to_numpy()
        last, following = np.array([moves[rows], moves[rows + 1]]) * own["weight"].to_numpy() ** 0.5
        size = np.linalg.norm(last) * np.linalg.norm(following)
        correlations.append(last @ following / size if size else 0.0)
    correlation = float(np.median(correlations))
    return correlation if correlation**2 >= MOST_OF_THE_GAIN * gain > 0 else None


def line_behind_win(scoring: Scoring, model: str, won: pd.DataFrame) -> bool:
    """Whether a straight line has most of a model's gain on a price, in the tests that it `won`.

    The drift of a price is a steady share. One that moves by a steady amount lets any model beat
    that benchmark by learning the mean change.
    """
    question, cases, losses = scoring.question, scoring.losses.cases, scoring.losses.values
    if not isinstance(question, Question) or question.kind != "price":
        return False
    slopes = np.array([np.diff(own.close[own.training]).mean() for own in scoring.histories])
    line = cases["previous_close"] + cases["horizon"] * slopes[cases["series"].cat.codes]
    weights = cases["weight"]
    for key in ("series", "horizon"):
        if won[key].notna().all():  # No test that it won was over all series, or over all steps.
            weights = weights * cases[key].isin(won[key])
    best = min(weights @ losses[name] for name in scoring.rivals_of(model))
    of_line = weights @ question.loss(cases["observed"].to_numpy(), line.to_numpy())
    return bool(best - of_line >= MOST_OF_THE_GAIN * (best - weights @ losses[model]) > 0)


def series_table(scoring: Scoring) -> pd.DataFrame:
    """Signs, over all of a series' rows, that its prices are averages or were not updated."""
    kind, records = scoring.question.kind, []
    test_dates = scoring.one_step.cases["series"].value_counts()
    for history in scoring.histories:
        moves = moves_of(history.close, kind)
        correlation, p_value = autocorrelation(moves)
        unchanged = np.sum(moves == 0) / max(len(moves), 1)
        smoothed = correlation > SUSPECT_AUTOCORRELATION and p_value < SUSPECT_P
        records.append(
            {
                "series": history.name,
                "test_dates": test_dates[history.name],
                "autocorrelation": correlation,
                "autocorrelation_p": p_value,
                "unchanged_share": unchanged,
                "suspect": kind == "price" and bool(smoothed or unchanged > SUSPECT_UNCHANGED),
                "volatility_model": scoring.benchmarks.calibration[history.name]["name"],
            }
        )
    return pd.DataFrame(records)
