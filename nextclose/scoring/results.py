"""The results of a study as typed numbers and facts. The sentences are in reporting/text."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

Verdict = Literal["better", "worse", "no_evidence", "benchmark"]


class TestPeriod(BaseModel):
    first: str
    last: str
    dates: int
    series: int
    horizon: int


class Standing(BaseModel):
    """One forecaster's results over the whole test.

    The question's own figures, such as `rmse` and `coverage`, are further fields under their names.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None] = Field(init=False)

    verdict: Verdict
    ratio: float  # its error over that of the reference benchmark, on the median series
    ratio_low: float | None
    ratio_high: float | None
    p_value: float  # for beating every benchmark, corrected for the configurations tried
    p_worse: float  # likewise for losing to the reference
    p_against: dict[str, float]  # for beating each benchmark, uncorrected
    series_ahead: int  # on how many series its ratio is under 1

    def figure(self, name: str) -> Any:
        """One of the question's own figures; None if the study has no such figure."""
        return self.__pydantic_extra__.get(name)

    def add(self, **figures: float) -> None:
        self.__pydantic_extra__.update({name: float(value) for name, value in figures.items()})


class Verdicts(BaseModel):
    """The numbers in metrics/verdicts.json."""

    question: str
    kind: str  # data.kind
    error_name: str  # the figure that decides, such as rmse
    figures: list[str]  # the question's own, that a leaderboard shows
    reference: str  # the benchmark that ratios are taken to
    test: TestPeriod
    too_short: bool  # whether the test has too few dates to show anything
    significance: float
    coverage: float
    configurations: int
    detectable_gain: float | None = None
    benchmarks: list[str]
    twins: list[tuple[str, str]]  # pairs of models that differ only in their input
    models: dict[str, Standing]  # the benchmarks too


@dataclass
class Evaluation:
    """The contents of the files under metrics/, by the same names. See docs/statistics.md."""

    verdicts: Verdicts
    scores: pd.DataFrame
    predictions: pd.DataFrame
    test_predictions: pd.DataFrame
    next: pd.DataFrame
    details: dict[str, pd.DataFrame]
