"""Compare a model's candidates on identical validation dates, and choose one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nextclose.datasets.history import History
from nextclose.fitting.benchmarking import Benchmark, benchmark_forecasts
from nextclose.fitting.candidates import candidate_of
from nextclose.questions.contract import BaseQuestion, Lineup, Scale

# Scores closer than this are a tie, which goes to the simpler candidate.
TIE = 1e-9


def reference_lineup(question: BaseQuestion, histories: Sequence[History]) -> Lineup:
    """Every case in `histories`, with the forecasts of the benchmark that ratios are taken to."""
    forecasts = benchmark_forecasts(question, Benchmark(kind=question.reference), histories)
    return Lineup(question.cases(histories), pd.DataFrame({question.reference: forecasts.ravel()}))


def compare_candidates(
    question: BaseQuestion,
    record: dict[str, Any],
    validation: dict[str, np.ndarray],
    scale: Scale,
    reference: Lineup,
) -> pd.DataFrame:
    """A row per candidate of a trained model, with its validation scores and a `chosen` mark.

    Horizons are pooled. Over several series a score is their median, and those in a series' own
    units are left out. Without a validation split there is one candidate and no score.
    """
    candidates = [candidate_of(record, number) for number in range(len(record["candidates"]))]
    trials = pd.DataFrame(
        {
            "candidate": number,
            "settings": str(candidate),
            "lookback": candidate.lookback,
            **{f"searched.{key}": str(value) for key, value in candidate.searched.items()},
            "parameters": record["candidates"][number]["fits"][0].get("parameters", 0),
        }
        for number, candidate in enumerate(candidates)
    )
    scores = _scores(question, validation, scale, reference).reindex(trials.index)
    ratios = scores[question.ratio_name]
    tied = trials[~(ratios > ratios.min() + TIE)]
    simplest = tied.sort_values(["parameters", "lookback", "candidate"]).index[0]
    shown = scores[list(question.headline_figures)].astype(float)
    return trials.join(shown).assign(chosen=trials.index == simplest)


def _scores(
    question: BaseQuestion, validation: dict[str, np.ndarray], scale: Scale, reference: Lineup
) -> pd.DataFrame:
    """The question's figures for each candidate, by its number."""
    origins, steps = validation["origins"], question.horizon
    if len(origins) == 0:
        return pd.DataFrame(columns=list({question.ratio_name, *question.headline_figures}))
    cases = (origins[:, None] * steps + np.arange(steps)).ravel()
    forecasts = scale.to_outcomes(origins, validation["forecasts"]).reshape(-1, len(cases))
    values = reference.values.iloc[cases].join(pd.DataFrame(forecasts.T, index=cases))
    return question.summary(Lineup(reference.cases.iloc[cases], values))


def learning_curves(record: dict[str, Any]) -> pd.DataFrame:
    """The loss per epoch of each candidate's first fit. Empty for a model without epochs."""
    return pd.DataFrame(
        [
            {"candidate": number, "settings": str(candidate_of(record, number))} | epoch
            for number, described in enumerate(record["candidates"])
            for epoch in described["fits"][0].get("history", [])
        ],
        columns=["candidate", "settings", "epoch", "train_loss", "validation_loss"],
    ).astype({"settings": str, "epoch": int, "train_loss": float, "validation_loss": float})
