"""What scoring is told of a model beside its forecasts."""

from typing import Any, Self

from pydantic import Field

from nextclose.core.schedules import Schedule
from nextclose.core.settings import Settings


class Mix(Settings):
    """The weights of an ensemble's members, for origins from the date `start` on."""

    start: str | None = None  # None for the first
    weights: dict[str, float]


class ModelFacts(Settings):
    """Every field has a default, which is what forecasts made outside the pipeline get."""

    settings: dict[str, Any] = Field(default_factory=dict)  # the model's, apart from its input
    input: dict[str, Any] = Field(default_factory=dict)  # the settings of its input
    schedule: Schedule = Schedule()
    reads: list[str] = Field(default_factory=list)  # covariates, and the price file's extra columns
    untrained: float = 0.0  # the share of its fits that kept their initial weights
    # By feature: the share of test rows beyond the training range, and the share with no value.
    outside_range: dict[str, float] = Field(default_factory=dict)
    missing_inputs: dict[str, float] = Field(default_factory=dict)
    # What a model that explains itself used in the test: by feature, and by step, oldest first.
    importance: dict[str, float] = Field(default_factory=dict)
    attention: list[float] = Field(default_factory=list)
    # By lookback: how many windows the training, validation and test splits have.
    windows: dict[str, list[int]] = Field(default_factory=dict)
    mixes: list[Mix] = Field(default_factory=list)  # an ensemble's, in date order
    pretrained: bool = False
    checksum: str | None = None  # of its pretrained weights
    released: str | None = None  # when its pretrained weights were published, if that is known

    @property
    def members(self) -> list[str]:
        return list(self.mixes[0].weights) if self.mixes else []

    def is_twin_of(self, other: Self) -> bool:
        """Whether the two models differ in their input and in nothing else."""
        return self.settings == other.settings and self.input != other.input
