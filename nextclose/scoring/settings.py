"""The `evaluate` block of params.yaml."""

from typing import Annotated

from pydantic import Field

from nextclose.core.settings import Settings
from nextclose.fitting.benchmarking import Season


class EvaluateSettings(Settings):
    significance: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    coverage: Annotated[float, Field(gt=0, lt=1)] = 0.90
    season: Season = None
    cost_bps: Annotated[float, Field(ge=0, lt=10_000)] = 5.0
    quantiles: Annotated[int, Field(ge=2, le=10)] = 5
