"""The Temporal Fusion Transformer (Lim et al., 2021), which can explain its forecasts."""

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from nextclose.models.contract import Weights
from nextclose.neural.kinds import build_tft, fit_and_predict
from nextclose.neural.settings import Dropout, NetworkSettings
from nextclose.preparing.windows import Windows


class Settings(NetworkSettings):
    hidden_size: PositiveInt = 16
    layers: PositiveInt = 1
    heads: PositiveInt = 4
    dropout: Dropout = 0.1
    batch_size: PositiveInt = 64
    weight_decay: NonNegativeFloat = 0.0001
    clip_norm: PositiveFloat | None = 1.0

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.hidden_size % self.heads:
            raise ValueError(
                f"hidden_size {self.hidden_size} cannot be shared between {self.heads} heads. "
                "Make it a multiple of heads"
            )
        return self


build = build_tft
fit, predict = fit_and_predict(build)


def explain(settings: Settings, weights: Weights, windows: Windows) -> dict[str, np.ndarray]:
    """Mean selection weight per feature, and attention per step of the lookback, as shares of 1.

    They show what the network used, which is no proof of cause.
    """
    from nextclose.neural.compiled import compiled

    code = compiled(build, settings, windows)
    outputs = code.outputs(code.flat(weights), windows, "importance", "attention")
    means = {name: values.mean(axis=0, dtype=float) for name, values in outputs.items()}
    return {name: mean / mean.sum() for name, mean in means.items()}
