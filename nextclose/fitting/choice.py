"""Compare a model's candidates on identical validation dates, and choose one."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from nextclose.core.schedules import Benchmark
from nextclose.core.settings import Settings
from nextclose.datasets.history import History, rows_from
from nextclose.fitting.benchmarking import benchmark_forecasts
from nextclose.fitting.candidates import candidate_of
from nextclose.fitting.ensembles import combine, weigh_members
from nextclose.fitting.facts import Mix
from nextclose.fitting.origins import after_training
from nextclose.inputs.recipes import FittedInput
from nextclose.preparing.windowing import PathScale, scale_of
from nextclose.questions.contract import BaseQuestion, Lineup, Scale

# Scores closer than this are a tie, which goes to the simpler candidate.
TIE = 1e-9


class Choice(Settings):
    """What validation dates decided for one model: its file under models/chosen."""

    candidate: int
    settings: str = ""  # the candidate, in words
    mixes: list[Mix] = Field(default_factory=list)  # the weights of an ensemble's members


class Validated(NamedTuple):
    """A trained model's `record` and `validation` forecasts, as in `Trained`, and its input."""

    name: str
    record: dict[str, Any]
    validation: dict[str, np.ndarray]
    fitted: FittedInput | None


def reference_lineup(question: BaseQuestion, histories: Sequence[History]) -> Lineup:
    """The cases after training, with the forecasts of the benchmark that ratios are taken to.

    The case of step `h` from position `p` among all rows has the index `p * H + h - 1`.
    """
    first_rows = after_training(histories)
    origins = np.flatnonzero(rows_from(histories, first_rows))
    forecasts = benchmark_forecasts(question, Benchmark(kind=question.reference), histories)
    cases = question.cases(histories, first_rows).set_axis(_cases_of(origins, question.horizon))
    return Lineup(
        cases, pd.DataFrame({question.reference: forecasts[origins].ravel()}, cases.index)
    )


def _cases_of(origins: np.ndarray, steps: int) -> np.ndarray:
    return (origins[:, None] * steps + np.arange(steps)).ravel()


def choose(
    question: BaseQuestion, histories: Sequence[History], models: Iterable[Validated]
) -> dict[str, tuple[Choice, pd.DataFrame]]:
    """Each model's choice, and its table from `compare_candidates`. `histories` has no test row."""
    reference = reference_lineup(question, histories)
    records, best, found = {}, {}, {}
    for name, record, validation, fitted in models:
        records[name] = record
        if record["settings"]["kind"] != "ensemble":
            forecasts = _line_up(validation, scale_of(question, fitted, histories), reference)
            trials = compare_candidates(question, record, forecasts)
            number = int(trials["chosen"].argmax())
            best[name] = forecasts.values[number]
            found[name] = Choice(candidate=number, settings=trials["settings"][number]), trials

    for name in [name for name in records if name not in found]:
        members, weights = (records[name]["settings"][key] for key in ("members", "weights"))
        values = pd.concat(
            [reference.values, *(best[m].rename(m) for m in members)], axis=1, join="inner"
        )
        lineup = Lineup(reference.cases.loc[values.index], values)
        mixes = weigh_members(question, members, lineup, learn=weights == "learned")
        values[0] = combine(mixes, lineup)
        own = Lineup(lineup.cases, values[[question.reference, 0]])
        trials = compare_candidates(question, records[name], own)
        found[name] = Choice(candidate=0, settings=trials["settings"][0], mixes=mixes), trials
    return {name: found[name] for name in records}


def compare_candidates(
    question: BaseQuestion, record: dict[str, Any], forecasts: Lineup
) -> pd.DataFrame:
    """A row per candidate of a trained model, with its validation scores and a `chosen` mark.

    `forecasts` has a column for each candidate's number. Horizons are pooled. Over several series
    a score is their median, and those in a series' own units are left out. Without a validation
    split there is one candidate and no score.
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
    ).astype({"lookback": "Int64"})
    unscored = pd.DataFrame(columns=list({question.ratio_name, *question.headline_figures}))
    scores = (question.summary(forecasts) if len(forecasts.cases) else unscored).reindex(
        trials.index
    )
    ratios = scores[question.ratio_name]
    tied = trials[~(ratios > ratios.min() + TIE)]
    simplest = tied.sort_values(["parameters", "lookback", "candidate"]).index[0]
    shown = scores[list(question.headline_figures)].astype(float)
    return trials.join(shown).assign(chosen=trials.index == simplest)


def _line_up(
    validation: dict[str, np.ndarray], scale: Scale | PathScale, reference: Lineup
) -> Lineup:
    """The validation cases, with the reference's forecasts and each candidate's, by its number."""
    origins, (candidates, _, steps) = validation["origins"], validation["forecasts"].shape
    cases = _cases_of(origins, steps)
    forecasts = scale.to_outcomes(origins, validation["forecasts"]).reshape(candidates, len(cases))
    places = reference.cases.index.searchsorted(cases)
    values = reference.values.iloc[places].join(pd.DataFrame(forecasts.T, index=cases))
    return Lineup(reference.cases.iloc[places], values)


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
