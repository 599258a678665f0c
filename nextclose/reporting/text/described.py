"""An evaluation with its sentences added, as users get it in metrics/ and from `score`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from nextclose.reporting.text import close, wording
from nextclose.scoring.results import Evaluation, Standing, Verdicts

# The modules that give a question's own `model_notes` and `warnings`.
OWN_SENTENCES = {"close": close}


class DescribedStanding(Standing):
    sentence: str
    notes: dict[str, str]


class DescribedVerdicts(Verdicts):
    """All of metrics/verdicts.json."""

    headline: str
    notes: dict[str, str]
    inputs_compared: list[str]  # a sentence for each of the `twins`
    warnings: list[str]
    models: dict[str, DescribedStanding]  # type: ignore[assignment]


@dataclass(frozen=True)
class Described:
    """The contents of the files under metrics/, by the same names. See docs/statistics.md."""

    study: DescribedVerdicts
    scores: pd.DataFrame
    predictions: pd.DataFrame
    test_predictions: pd.DataFrame
    next: pd.DataFrame
    details: dict[str, pd.DataFrame]

    @cached_property
    def verdicts(self) -> dict[str, Any]:
        """`study` as plain values, the headline first."""
        return {"headline": self.study.headline} | self.study.model_dump(mode="json")

    def leaderboard(self) -> dict[str, dict[str, Any]]:
        """The few figures of each forecaster that fit on a line, rounded."""
        board = {}
        for name, own in self.study.models.items():
            figures = {key: own.figure(key) for key in self.study.figures}
            rounded = {key: float(f"{x:.6g}") for key, x in figures.items() if x is not None}
            board[name] = rounded | {"p_value": float(f"{own.p_value:.3g}"), "verdict": own.verdict}
        return board


def describe(result: Evaluation) -> Described:
    study, details = result.verdicts, dict(result.details)
    own_sentences = OWN_SENTENCES.get(study.question)
    pairs = details["pairs"].to_dict("records")
    sentences = {(p["model"], p["other"]): wording.pair_sentence(p, study) for p in pairs}
    details["pairs"] = details["pairs"].assign(sentence=list(sentences.values()))

    models = {}
    for name, own in study.models.items():
        notes = wording.seed_notes(name, details["seeds"], study)
        notes |= wording.untrained_notes(name, study)
        if own_sentences and own.verdict != "benchmark":
            notes |= own_sentences.model_notes(name, details, study)
        sentence = wording.verdict_sentence(name, study)
        models[name] = DescribedStanding(**dict(own), sentence=sentence, notes=notes)
    warnings = own_sentences.warnings(details, study) if own_sentences else []
    described = DescribedVerdicts(
        **study.model_dump(exclude={"models"}),
        models=models,
        headline=wording.headline(study),
        notes=wording.study_notes(study),
        inputs_compared=[sentences[pair] for pair in study.twins],
        warnings=warnings + wording.input_warnings(details),
    )
    return Described(
        described, result.scores, result.predictions, result.test_predictions, result.next, details
    )
