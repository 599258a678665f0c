"""The settings that every model has, and what a fit returns. See models/contract.py."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from nextclose.core.errors import StudyError
from nextclose.core.files import to_json
from nextclose.core.settings import Settings

# Each value is a NumPy array, text or bytes. Nothing is pickled, so it cannot be an estimator.
Weights = dict[str, Any]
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

    # Whether the weights were learned elsewhere, perhaps from the study's own test dates.
    pretrained: ClassVar[bool] = False

    @model_validator(mode="after")
    def _window_needs_refits(self) -> Self:
        if self.refit_window and not self.refit_every:
            raise ValueError(
                f"refit_window is {self.refit_window}, but refit_every is null. Set both or neither"
            )
        return self

    def always_pooled(self) -> bool:
        """Whether every candidate makes one fit for all series."""
        return all((self.search or {}).get("pooled", [self.pooled]))

    def seed_count(self) -> int:
        """How many fits are averaged."""
        return 1

    def needs_validation(self) -> str | None:
        """The key, if any, that cannot work without a validation split."""
        return None

    def member_names(self) -> list[str]:
        """The models whose forecasts this one combines."""
        return []


class SeriesSettings(ModelSettings):
    """For a model that has no input, and reads the question's own values from a series' start.

    A key that is declared again as a class variable is fixed, and refused in params.yaml.
    """

    input: ClassVar[None] = None  # type: ignore[misc, assignment]
    lookbacks: ClassVar[list[int]] = [1]  # type: ignore[misc]
    pooled: ClassVar[bool] = False  # type: ignore[misc]


class UntrainedSettings(SeriesSettings):
    """For such a model that learns nothing from training rows, and so is never refitted."""

    refit_every: ClassVar[None] = None  # type: ignore[misc]
    refit_window: ClassVar[None] = None  # type: ignore[misc]


@dataclass(frozen=True)
class Fit:
    """A fitted model, in a form that can be saved without pickling."""

    weights: Weights
    # JSON that describes the fit in the report. `layers` is a list of {name, kind, parameters}.
    record: dict[str, Any] = field(default_factory=dict)
    # JSON for the settings that were chosen on validation dates. A refit uses them unchanged.
    frozen: dict[str, Any] = field(default_factory=dict)


def check_fit(fit: object, kind: str) -> None:
    """Raise a StudyError unless `fit`, which the model `kind` returned, can be saved."""
    start = f"fit in models/{kind}.py returned"
    remedy = "Weights are a dict of NumPy arrays, text or bytes, such as {'coef': model.coef_}."
    if not isinstance(fit, Fit):
        raise StudyError(f"{start} a {type(fit).__name__}. Return Fit(weights). {remedy}")
    for part, values in vars(fit).items():
        can_save = _is_weight if part == "weights" else _is_json
        advice = remedy if part == "weights" else "Use a dict of finite numbers, text and lists."
        if not isinstance(values, dict):
            raise StudyError(f"{start} a {type(values).__name__} as its {part}. {advice}")
        for key, value in values.items():
            if not isinstance(key, str):
                raise StudyError(f"{start} {part} with the key {key!r}. Use text as keys.")
            if not can_save(value):
                found = f"{part}[{key!r}], a {type(value).__name__}"
                raise StudyError(f"{start} {found} that cannot be saved. {advice}")


def _is_weight(value: object) -> bool:
    try:
        return isinstance(value, str | bytes) or not np.asarray(value).dtype.hasobject
    except (TypeError, ValueError):
        return False


def _is_json(value: object) -> bool:
    try:
        return bool(to_json(value))
    except (AttributeError, TypeError, ValueError):
        return False
