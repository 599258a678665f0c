"""The settings that every model has, and what a fit returns. See models/contract.py."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from nextclose.core.settings import Settings

Weights = dict[str, np.ndarray]
Lookbacks = Annotated[list[PositiveInt], Field(min_length=1)]


class ModelSettings(Settings):
    """The keys that every model has."""

    kind: str
    input: str
    lookbacks: Lookbacks
    pooled: bool = False
    # A refit sees only targets no later than its origin, and changes no setting.
    refit_every: PositiveInt | None = None
    refit_window: PositiveInt | None = None
    search: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = None
    search_budget: PositiveInt | None = None

    @model_validator(mode="after")
    def _window_needs_refits(self) -> Self:
        if self.refit_window and not self.refit_every:
            raise ValueError(
                f"refit_window is {self.refit_window}, but refit_every is null. Set both or neither"
            )
        return self

    def seed_count(self) -> int:
        """How many fits are averaged."""
        return 1

    def needs_validation(self) -> str | None:
        """The key, if any, that cannot work without a validation split."""
        return None


@dataclass(frozen=True)
class Fit:
    """A fitted model, as arrays and JSON."""

    weights: Weights
    # For the reader. `layers` is a list of {name, kind, parameters}; a network adds `history`.
    record: dict[str, Any] = field(default_factory=dict)
    # What this fit chose on validation dates, as the settings that make a refit repeat the choice.
    frozen: dict[str, Any] = field(default_factory=dict)
