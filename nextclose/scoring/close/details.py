"""What the close question adds to the results: intervals, diagnostics and the trading check."""

import numpy as np
import pandas as pd

from nextclose.questions.contract import Lineup, by_model
from nextclose.scoring.close import diagnostics
from nextclose.scoring.close.intervals import forecast_intervals, interval_score
from nextclose.scoring.close.trading import trade
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.results import Evaluation
from nextclose.scoring.scores import period_table
from nextclose.scoring.significance import detectable_gain


def add_close_details(result: Evaluation, scoring: Scoring) -> None:
    _add_intervals(result, scoring)
    if not result.verdicts.too_short:
        level = result.verdicts.significance / result.verdicts.configurations
        result.verdicts.detectable_gain = _smallest_gain(scoring, level)
    regimes = diagnostics.calm_or_volatile(scoring)
    by_regime = period_table(scoring.question, scoring.one_step, volatility=regimes)
    result.details |= {
        "periods": pd.concat([result.details["periods"], by_regime], ignore_index=True),
        "worst": diagnostics.worst_table(scoring),
        "direction": diagnostics.direction_table(scoring),
        "series": diagnostics.series_table(scoring),
        **trade(scoring),
    }
    for name in scoring.models:
        own = result.verdicts.models[name]
        if own.verdict in ("better", "suspect") and scoring.question.kind == "price":
            correlation = diagnostics.autocorrelation_behind_win(scoring, name, list(own.p_against))
            if correlation is not None:
                own.add(explained_by_autocorrelation=correlation)


def _add_intervals(result: Evaluation, scoring: Scoring) -> None:
    """Put each forecast's bounds beside it, and say how often and how tightly they held."""
    lower, upper = forecast_intervals(scoring)
    for name in lower:
        result.test_predictions[f"{name}_lower"] = lower[name]
        result.test_predictions[f"{name}_upper"] = upper[name]
    cells = (
        lower.index.get_indexer(result.next.index),
        lower.columns.get_indexer(result.next["model"]),
    )
    for side, bounds in (("lower", lower), ("upper", upper)):
        result.next.insert(result.next.columns.get_loc("verdict"), side, bounds.to_numpy()[cells])

    cases = scoring.tested.cases
    lower, upper = lower.loc[cases.index], upper.loc[cases.index]
    observed = cases[["observed"]].to_numpy()
    inside = Lineup(cases, (lower <= observed) & (upper >= observed))
    winkler = Lineup(cases, interval_score(observed, lower, upper, scoring.settings.coverage))
    keys = ["series", "horizon"]
    figures = {"coverage": inside, "interval_score": winkler}
    table = pd.DataFrame({key: by_model(own.grouped(keys).mean()) for key, own in figures.items()})
    table = table.reset_index().astype({"series": str}).assign(split="test")
    result.scores = result.scores.merge(table, "left", ["split", *keys, "model"])
    by_step = by_model(inside.grouped(["horizon"]).mean()).rename("coverage")
    result.details["horizons"] = result.details["horizons"].join(by_step, on=["horizon", "model"])

    means = winkler.grouped(["series"]).mean().clip(lower=np.finfo(float).eps)
    ratios = means.div(means[scoring.question.reference], axis=0).median()
    for name, standing in result.verdicts.models.items():
        standing.add(coverage=inside.values[name].mean(), interval_score_ratio=ratios[name])
    result.verdicts.figures.append("coverage")


def _smallest_gain(scoring: Scoring, significance: float) -> float:
    """The cut in RMSE that this test would usually detect."""
    cases = scoring.one_step.cases
    scaled = (cases["observed"] - cases["previous_close"]) * cases["weight"] ** 0.5
    moves = scaled.set_axis(pd.MultiIndex.from_frame(cases[["origin_date", "series"]]))
    table = moves.unstack(fill_value=0.0).to_numpy()
    # Gains are products of a forecast and a move, so they correlate as the moves' squared
    # correlation does. Forty tickers in step count as one; forty unrelated ones count as forty.
    products = table.T @ table
    shared = (products**2).sum()
    breadth = np.trace(products) ** 2 / shared if shared else 1.0
    return detectable_gain(len(table), scoring.question.horizon, breadth, significance)
