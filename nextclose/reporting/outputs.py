"""An evaluation with its sentences, as users get it in metrics/ and from `score`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from nextclose.core.files import read_json
from nextclose.core.moments import write_moment
from nextclose.core.tables import read_csv, read_predictions
from nextclose.scoring.results import Standing, Verdicts


class DescribedStanding(Standing):
    sentence: str
    notes: dict[str, str]


class DescribedVerdicts(Verdicts):
    """All of metrics/verdicts.json."""

    headline: str
    notes: dict[str, str]
    inputs_compared: list[str]  # a sentence for each of the `twins`
    caveats: list[str]  # what qualifies the headline
    warnings: list[str]  # reasons to distrust the data or the forecasts
    models: dict[str, DescribedStanding]  # type: ignore[assignment]

    def moment(self, moment: pd.Timestamp) -> str:
        """A date, or the time of an intraday bar, which keeps its 00:00 if it starts a day."""
        return write_moment(moment, timed=":" in self.test.last)


@dataclass(frozen=True)
class Described:
    """The contents of the files under metrics/, by the same names. See docs/statistics.md."""

    study: DescribedVerdicts
    scores: pd.DataFrame
    predictions: pd.DataFrame
    test_predictions: pd.DataFrame
    next: pd.DataFrame
    details: dict[str, pd.DataFrame]

    @classmethod
    def load(cls, metrics: Path) -> Self:
        return cls(
            study=DescribedVerdicts.model_validate(read_json(metrics / "verdicts.json")),
            scores=read_csv(metrics / "scores.csv"),
            predictions=read_predictions(metrics / "predictions.csv"),
            test_predictions=read_predictions(metrics / "test_predictions.csv"),
            next=read_csv(metrics / "next.csv"),
            details=read_details(metrics),
        )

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


def read_details(metrics: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: read_csv(path) for path in sorted(metrics.glob("details/*.csv"))}
