"""What makes one model configuration differ from another, whatever it is called."""

from typing import Any

import pandas as pd

from nextclose.datasets.columns import label, select
from nextclose.datasets.covariates import CovariateSettings
from nextclose.inputs.recipes import InputSettings
from nextclose.models.contract import ModelSettings

# Kinds whose fit draws no random numbers. Any other kind may.
SEEDLESS = {"ridge"}


def describe(
    model: ModelSettings,
    recipe: InputSettings,
    joining: CovariateSettings,
    seed: int,
    horizon: int,
    train: pd.DataFrame,
) -> dict[str, Any]:
    """The settings that shape a model's forecasts, with defaults filled in and names left out.

    The split is not among them: it moves, or is frozen into dates, when a day is appended.
    """
    covariates = select(train, recipe.covariates, True, f"inputs.{model.input}.covariates")
    settings = {
        "model": model.model_dump(mode="json", exclude={"input"})
        | {"lookbacks": sorted(set(model.lookbacks))},
        # The columns that "*" stands for change when a covariate file is added.
        "input": recipe.model_dump(mode="json")
        | {"covariates": [label(column) for column in covariates]},
        "horizon": horizon,
    }
    if model.kind not in SEEDLESS or model.search_budget:
        settings["seed"] = seed
    if covariates or recipe.columns:  # the price file's own extra columns have delays too
        settings["covariates"] = joining.model_dump(mode="json")
    return _plain(settings)


def _plain(value: Any) -> Any:
    """`value` with 100.0 written as 100, so that the spelling of a number does not count."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
