"""The results of a study as typed numbers and facts. The sentences are in reporting/text."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from nextclose.core.schedules import Benchmark

Verdict = Literal["better", "suspect", "worse", "no_evidence", "benchmark"]


class Doubt(BaseModel):
    """Why the study cannot vouch for a win, and the inputs to look at.

    `too_good`: the gain is larger than any honest forecast achieves.
    `assumed_delay`: the model reads columns whose publication delay was not declared.
    `straight_line`: most of the gain comes from a price that rises or falls by a steady amount.
    `pretrained`: a win needs dates from before the model's weights were released.
    """

    cause: Literal["too_good", "assumed_delay", "straight_line", "pretrained"]
    columns: list[str]
    gain: float | None = None  # the largest cut in the best benchmark's error, if too good


class Release(BaseModel):
    """When a model's pretrained weights were published. They may have seen any earlier date."""

    date: str | None  # None if it is not known
    dates_after: int  # how many test dates were forecast from that day on


class TestPeriod(BaseModel):
    first: str
    last: str
    dates: int
    series: int
    horizon: int


class Universe(BaseModel):
    """Who was ranked, in a study of the question `ranking`."""

    fewest: int  # series on a test date
    most: int
    listed: int  # series whose prices start after those of the others
    stopped: int  # series whose prices end before those of the others
    stopped_in_test: list[str]
    unscored: float  # the share of the universe that forecasts made elsewhere left out
    quantiles: int
    picked: str | None  # the model with the highest rank IC on validation dates


class Standing(BaseModel):
    """One forecaster's results over the whole test.

    The question's own figures, such as `rmse` and `coverage`, are further fields under their names.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None] = Field(init=False)

    verdict: Verdict
    ratio: float  # its error over that of the reference benchmark, on the median series
    tested_ratio: float  # likewise for the loss that the test compares: weighted, over all series
    ratio_low: float | None
    ratio_high: float | None
    p_value: float  # for beating every benchmark, corrected for the configurations tried
    p_worse: float  # likewise for losing to the reference
    p_against: dict[str, float]  # for beating each benchmark that it must, uncorrected
    series_ahead: int  # on how many series its ratio is under 1
    doubts: list[Doubt] = []  # the reasons for which its wins are `suspect`
    untrained: float = 0.0  # the share of its fits that kept their initial weights
    kind: str | None = None  # None for a benchmark, or for forecasts made elsewhere
    release: Release | None = None

    @property
    def deciding_p(self) -> float | None:
        """The p-value that the verdict rests on. A benchmark has none."""
        return {"benchmark": None, "worse": self.p_worse}.get(self.verdict, self.p_value)

    def figure(self, name: str) -> Any:
        """One of the question's own figures; None if the study has no such figure."""
        return self.__pydantic_extra__.get(name)

    def add(self, **figures: float) -> None:
        self.__pydantic_extra__.update({name: float(value) for name, value in figures.items()})


class Verdicts(BaseModel):
    """The numbers in metrics/verdicts.json."""

    question: str
    kind: str  # data.kind
    outcome_name: str  # what is forecast, such as close
    error_name: str  # the figure that decides, such as rmse
    figures: list[str]  # the question's own, that a leaderboard shows
    reference: str  # the benchmark that ratios are taken to
    test: TestPeriod
    weighted: bool  # whether the test weighs each loss by the volatility at its origin
    too_short: bool  # whether the test has too few dates to show anything
    significance: float
    coverage: float
    configurations: int
    detectable_gain: float | None = None
    universe: Universe | None = None
    benchmarks: list[str]
    benchmark_fits: dict[str, Benchmark]  # each one's kind, and how it is fitted
    season: int | None  # in rows
    twins: list[tuple[str, str]]  # pairs of models that differ only in their input
    models: dict[str, Standing]  # the benchmarks too

    @property
    def leader(self) -> str:
        """The model with the lowest test error, among those with the best verdict."""
        order = {"better": 0, "suspect": 1, "benchmark": 3}
        return min(
            self.models, key=lambda m: (order.get(self.models[m].verdict, 2), self.models[m].ratio)
        )

    @property
    def picked(self) -> str:
        """The model whose ranking is shown first: validation's choice, or else the leader."""
        return (self.universe and self.universe.picked) or self.leader


@dataclass
class Evaluation:
    """The contents of the files under metrics/, by the same names. See docs/statistics.md."""

    verdicts: Verdicts
    scores: pd.DataFrame
    predictions: pd.DataFrame
    test_predictions: pd.DataFrame
    next: pd.DataFrame
    details: dict[str, pd.DataFrame]
