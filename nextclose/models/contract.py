"""What a model is: one file in this folder, named after its `kind`, with these three names.

    class Settings(ModelSettings)                  its keys in params.yaml
    fit(settings, train, validation, seed) -> Fit  `validation` is None when there is none
    predict(settings, weights, windows) -> array   (N, H), on the scale of `windows.targets`

It may add `explain(settings, weights, windows)`, which returns `importance` (F,), `attention`
(lookback,) with the oldest step first, or both. The functions are pure, and a window's forecast
must not depend on which other windows came with it.

If its settings derive from `SeriesSettings`, it has no input. It then reads the question's own
values, unscaled, with `windows.past`, and its targets are the next H of those values.
"""

import importlib
import pkgutil
from pathlib import Path
from types import ModuleType
from typing import Any

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import Fit, ModelSettings, SeriesSettings, Weights
from nextclose.core.settings import parse

__all__ = ["Fit", "ModelSettings", "SeriesSettings", "Weights", "model_code", "parse_model"]


def model_code(kind: str) -> ModuleType:
    return importlib.import_module(f"nextclose.models.{kind}")


def parse_model(name: str, block: dict[str, Any]) -> ModelSettings:
    """The block `models.<name>` of params.yaml, checked against the settings of its kind."""
    files = pkgutil.iter_modules([str(Path(__file__).parent)])
    kinds = [file.name for file in files if not file.ispkg and file.name != "contract"]
    if block.get("kind") not in kinds:
        raise StudyError(
            f"params.yaml: models.{name}.kind is {block.get('kind')!r}. "
            f"Use one of {', '.join(kinds)}."
        )
    settings: ModelSettings = parse(model_code(block["kind"]).Settings, block, f"models.{name}")
    return settings
