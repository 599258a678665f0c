"""All that is needed to make one model's rows. The stage check_models writes it to data/plans."""

from pathlib import Path
from typing import Self

from nextclose.core.files import read_json
from nextclose.core.settings import Settings
from nextclose.inputs.recipes import FittedInput


class Plan(Settings):
    input: FittedInput | None  # None for a model that reads the question's own values
    lookbacks: list[int]
    season: int | None = None  # evaluate.season, for a model without an input

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.model_validate(read_json(path))
