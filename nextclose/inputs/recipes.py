"""An input: a recipe that turns clean data into model rows, and what it learned of training rows.

The order is: the target's own past, columns and indicators; the series' scaler; missing values set
to the training mean; then the steps. Steps are fitted over all series together, so that a feature
means the same in each. The series of a universe share their scaler too.
"""

from collections.abc import Iterable
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from nextclose.core.errors import StudyError
from nextclose.core.files import read_json, write_json
from nextclose.core.moments import write_moment
from nextclose.core.settings import Settings
from nextclose.datasets import columns as data_columns
from nextclose.datasets.columns import VARIANCE, Form
from nextclose.datasets.spacing import Spacing
from nextclose.datasets.splits import each_series
from nextclose.inputs import factors, variance_features  # noqa: F401 (they add to FEATURES)
from nextclose.inputs.calendar import CalendarField
from nextclose.inputs.cross_section import BY_DATE
from nextclose.inputs.features import FEATURES
from nextclose.inputs.steps import Scaler, Step, StepSettings

Target = Literal["log_return", "difference", "level", "log_variance"]
Features = dict[str, np.ndarray]  # of one series, by name; the first is the target's own past


class InputSettings(Settings):
    target: Target = "log_return"
    scaler: Scaler = "standard"
    columns: list[str] = Field(default_factory=list)
    covariates: list[str] = Field(default_factory=list)
    form: Literal["stationary", "level"] = "stationary"
    features: list[str] = Field(default_factory=list)
    calendar: list[CalendarField] = Field(default_factory=list)
    steps: list[StepSettings] = Field(default_factory=list)

    @field_validator("features")
    @classmethod
    def _features_exist(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in FEATURES:
                raise ValueError(f"There is no feature {name!r}. Use any of {', '.join(FEATURES)}")
        return names

    @property
    def compares_series(self) -> bool:
        return any(step.kind in BY_DATE for step in self.steps)

    @property
    def fills_first(self) -> bool:
        """Whether gaps get the training mean. A first step by date fills them itself instead."""
        first = self.steps[0] if self.steps else None
        return not (first and first.kind in BY_DATE and first.mode == "overwrite")


class SeriesState(Settings):
    """Statistics of one series' training rows, unscaled and in the order of `scaler.columns`."""

    scaler: Step
    mean: list[float]
    low: list[float]
    high: list[float]
    absent: list[str]  # only other series have training values for these, so they stay at zero
    spacing: Spacing

    def unscaled(self, features: Features) -> np.ndarray:
        """Those of the `features` that were not dropped: (R, F)."""
        return np.column_stack([features[name] for name in self.scaler.columns])

    def scale(self, features: Features, fill: bool = True) -> np.ndarray:
        values = self.unscaled(features)
        missing = np.isnan(values) | [name in self.absent for name in self.scaler.columns]
        return self.scaler.transform(np.where(missing, self.mean if fill else np.nan, values))


class Dropped(Settings):
    """Why a feature can teach nothing on training rows."""

    reason: Literal["empty", "constant", "duplicate"]
    duplicate_of: str | None = None


class FittedInput(Settings):
    name: str
    settings: InputSettings
    forms: dict[str, Form]  # of each column taken from the data
    dropped: dict[str, Dropped]
    unselected: list[str]  # the features that the steps pass over
    takes: list[str]  # the covariates and extra price-file columns that features are made from
    reads: list[str]  # those of `takes` that remain after features are dropped and selected
    calendar: str | None = None  # data.calendar, if the input has calendar fields
    steps: list[Step]
    series: dict[str, SeriesState]  # empty for a universe
    shared: SeriesState | None = None  # of a universe; it also serves series that list later

    def state_of(self, series: str) -> SeriesState:
        return self.shared or self.series[series]

    def unscaled(self, rows: pd.DataFrame) -> Features:
        """The features of one series' `rows`, before anything fitted is applied."""
        return unscaled_features(self.name, self.settings, self.forms, rows)

    def only(self, series: Iterable[str]) -> Self:
        """This input, without what it learned of other series."""
        states = {name: self.series[name] for name in series if name in self.series}
        return self.model_copy(update={"series": states})

    def apply_to_each(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The features of `rows`, sorted by series and date, before any step by date."""
        scaled = [
            self.state_of(name).scale(self.unscaled(own), self.settings.fills_first)
            for name, own in each_series(rows)
        ]
        names = self.state_of(rows["series"].iloc[0]).scaler.outputs
        table = pd.DataFrame(np.concatenate(scaled), columns=names, copy=False)
        for step in takewhile(lambda step: step.kind not in BY_DATE, self.steps):
            table = step.apply(table)
        return table

    def compare(self, table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """The `table` from `apply_to_each` after the remaining steps, which need all series."""
        for step in dropwhile(lambda step: step.kind not in BY_DATE, self.steps):
            table = step.apply(table, rows)
        return table

    def save(self, path: str | Path) -> None:
        write_json(path, self.model_dump(exclude_unset=True))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.model_validate(read_json(path))


def unscaled_features(
    name: str, settings: InputSettings, forms: dict[str, Form], rows: pd.DataFrame
) -> Features:
    features: Features = {settings.target: _own_past(name, settings.target, rows)}
    added = [
        (data_columns.label(column), data_columns.in_form(rows[column].to_numpy(float), form))
        for column, form in forms.items()
    ]
    for feature in dict.fromkeys(settings.features):
        try:
            made = FEATURES[feature](rows.reset_index(drop=True))
        except KeyError as missing:
            raise StudyError(
                f"params.yaml: inputs.{name}.features has {feature}, which needs the column "
                f"{missing}. Remove it, or use data that has the column."
            ) from None
        added += made.items() if isinstance(made, pd.DataFrame) else [(feature, made)]
    for label, values in added:
        while label in features:
            label += "_"
        features[label] = np.where(np.isfinite(values), values, np.nan)
    return features


def _own_past(name: str, target: Target, rows: pd.DataFrame) -> np.ndarray:
    closes = rows["close"].to_numpy(float)
    if target == "level":
        return closes
    if target == "log_variance":
        if VARIANCE not in rows:
            raise StudyError(
                f"params.yaml: inputs.{name}.target is log_variance, which only the question "
                "volatility has. Set question: volatility, or use the target log_return."
            )
        return np.log(rows[VARIANCE].to_numpy(float))
    if target == "log_return" and closes.min() <= 0:
        row = rows[rows["close"] <= 0].iloc[0]
        raise StudyError(
            f"params.yaml: inputs.{name}.target is log_return, but {row['series']} is "
            f"{row['close']:g} on {write_moment(row['date'])}. Use the target difference."
        )
    return np.diff(np.log(closes) if target == "log_return" else closes, prepend=np.nan)
