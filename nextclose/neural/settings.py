"""The keys of params.yaml that neural models share. Reading them does not import TensorFlow."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from nextclose.core.forecasters import ModelSettings

Dropout = Annotated[float, Field(ge=0, lt=1)]


class NetworkSettings(ModelSettings):
    """How a network is trained. A subclass adds the keys that say what is built."""

    epochs: NonNegativeInt = 20
    patience: PositiveInt | None = 3
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat | None = None
    seeds: PositiveInt = 1

    def seed_count(self) -> int:
        return self.seeds

    def needs_validation(self) -> str | None:
        return None if self.patience is None else "patience"

    def architecture(self) -> dict[str, Any]:
        """The subclass's own keys. Fits that agree on them share one compiled network."""
        return self.model_dump(exclude=set(NetworkSettings.model_fields))


class RecurrentSettings(NetworkSettings):
    units: PositiveInt = 32
    layers: PositiveInt = 1
    dropout: Dropout = 0.0
