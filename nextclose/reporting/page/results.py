"""Everything that the report is written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from nextclose.datasets.columns import COVARIATE, label
from nextclose.datasets.covariates import JoinedColumn
from nextclose.reporting.outputs import DescribedVerdicts
from nextclose.reporting.style import Style
from nextclose.scoring.ledger.entries import Ledger

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Input:
    """What an input learned from training rows: its file under models/inputs."""

    fitted: Json

    @property
    def name(self) -> str:
        return str(self.fitted["name"])

    @property
    def columns(self) -> list[str]:
        """Those that it takes from the price file."""
        return [name for name in self.fitted["forms"] if not name.startswith(COVARIATE)]

    @property
    def covariates(self) -> list[str]:
        """Those that it takes from covariate files."""
        return [label(name) for name in self.fitted["forms"] if name.startswith(COVARIATE)]

    @property
    def unselected(self) -> list[str]:
        """The features that a selection step passed over."""
        return list(self.fitted["unselected"])

    @property
    def kept(self) -> set[str]:
        """The columns and covariates that were neither dropped nor passed over."""
        return {*self.columns, *self.covariates} - {*self.fitted["dropped"], *self.unselected}


@dataclass(frozen=True)
class Model:
    """One configured model: its record.json, and its input with every setting filled in."""

    record: Json
    chosen: int
    recipe: Json
    input: Input | None
    weights: Mapping[str, float] = field(default_factory=dict)  # of an ensemble's members

    @property
    def given(self) -> Input:
        """The input of a model that has one."""
        assert self.input is not None
        return self.input

    @property
    def candidate(self) -> Json:
        return self.record["candidates"][self.chosen]

    @property
    def settings(self) -> Json:
        """Those of the chosen candidate."""
        return self.record["settings"] | self.candidate["searched"]

    @property
    def fit(self) -> Json:
        """The chosen candidate's first fit, whose learning curve is the one plotted."""
        return self.candidate["fits"][0]


def simplest(models: Mapping[str, Model]) -> str | None:
    """The model whose window is written out. A sample has its model's shortest lookback."""

    def difficulty(name: str) -> tuple[int, bool, int]:
        record, lookback = models[name].record, models[name].candidate["lookback"]
        return len(record["features"]), lookback > min(record["settings"]["lookbacks"]), lookback

    return min((name for name in models if models[name].input), key=difficulty, default=None)


@dataclass(frozen=True)
class Results:
    """The files of a study that has run, by their names. `plots` holds PNG bytes."""

    seed: int
    provenance: Json
    cleaning: Json
    split: Json
    covariates: list[JoinedColumn]
    verdicts: DescribedVerdicts
    ledger: Ledger
    trials: pd.DataFrame
    scores: pd.DataFrame
    tested: pd.DataFrame  # metrics/test_predictions.csv
    next: pd.DataFrame
    details: Mapping[str, pd.DataFrame]
    models: Mapping[str, Model]
    sample: pd.DataFrame  # the worked window of the `simplest` model
    plots: Mapping[str, bytes]
    drawn: str  # the series that the plots of a single series show
    zoom: int  # how many dates a close-up shows
    track_record: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def style(self) -> Style:
        return Style.of(self.verdicts, self.provenance["currency"])

    @property
    def many(self) -> bool:
        return self.verdicts.test.series > 1

    @property
    def validated(self) -> bool:
        return self.split["validation"]["dates"] > 0

    @property
    def worked(self) -> str | None:
        return simplest(self.models)

    @property
    def covariates_used(self) -> list[JoinedColumn]:
        """The `covariates` that reach some model. They include extra columns of the price file."""
        kept = {name for model in self.models.values() if model.input for name in model.input.kept}
        return [entry for entry in self.covariates if entry.name in kept]

    @property
    def ratios_by_series(self) -> pd.DataFrame:
        """The test error ratio over all steps, with a row per series and a column per model."""
        ratios = self.details["by_series"].set_index(["series", "model"])[self.style.ratio_column]
        return ratios.unstack()[list(self.models)]

    @property
    def versions(self) -> dict[str, str]:
        """The libraries that any model used."""
        return {k: v for model in self.models.values() for k, v in model.record["versions"].items()}

    def notes(self, kind: str) -> list[str]:
        """The sentence of that `kind` on each model that has one."""
        return [own.notes[kind] for own in self.verdicts.models.values() if kind in own.notes]
