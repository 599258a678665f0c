"""What a question is: one file in this folder, with a subclass of `BaseQuestion` called `Question`.

A question says what is forecast, how a forecast is scored, and which benchmarks must be beaten.
Splits, inputs, models, refits, the ledger, the audit and the verdict are the same for all of them.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from nextclose.core.errors import StudyError
from nextclose.core.forecasters import ModelSettings
from nextclose.core.periods import UNUSED
from nextclose.core.settings import parse
from nextclose.datasets.history import History, next_values
from nextclose.datasets.splits import Splits

# The columns that results have beside those named after forecasters.
OUTPUT_COLUMNS = {
    "series", "split", "origin_date", "target_date", "horizon", "previous_close", "date", "model",
    "feature",
}  # fmt: skip


class OwnPast(NamedTuple):
    """The form in which an input gives a series' own past, and what its scaler learned of it."""

    target: str
    mean: float
    spread: float


@dataclass(frozen=True)
class Scale:
    """How outcomes become a model's targets, for each of R origins and H steps.

    A target is the outcome, or its logarithm, less `centre` and divided by `unit`. So a model that
    has learned nothing forecasts the centre.
    """

    centre: np.ndarray  # (R, H)
    unit: np.ndarray  # (R, H)
    logarithmic: bool = False

    def to_targets(self, outcomes: np.ndarray) -> np.ndarray:
        return ((np.log(outcomes) if self.logarithmic else outcomes) - self.centre) / self.unit

    def to_outcomes(self, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The inverse, for a model's `forecasts` (..., N, H) from N `origins`."""
        values = self.centre[origins] + forecasts * self.unit[origins]
        with np.errstate(over="ignore"):
            return np.exp(values) if self.logarithmic else values


@dataclass(frozen=True)
class Lineup:
    """Several forecasters side by side. Both tables have a row per case, and the same index.

    A case is one step from one origin of one series; `BaseQuestion.cases` lists its columns.
    """

    cases: pd.DataFrame
    values: pd.DataFrame  # a column per forecaster: its forecasts, or its losses

    def where(self, kept: pd.Series) -> Self:
        cases = self.cases[kept]
        return type(self)(cases, self.values[kept].set_axis(cases.index))  # They share one index.

    def grouped(self, by: Sequence[str]) -> Any:
        """The values, grouped by columns of the cases."""
        return self.values.groupby([self.cases[key] for key in by], observed=True)


@dataclass(frozen=True)
class BaseQuestion:
    """A subclass must set the class variables that have no value, and define `loss`."""

    kind: str = "price"  # data.kind
    horizon: int = 1
    season: int | None = None  # in rows
    calendar: str | None = None  # data.calendar, where target dates have to be worked out

    outcome_name: ClassVar[str]  # results call the outcome `observed_<outcome_name>`
    error_name: ClassVar[str]  # results give the error, and `<error_name>_ratio`
    error_power: ClassVar[float] = 1.0  # the error is the mean loss to this power
    reference: ClassVar[str] = "persistence"  # the benchmark whose error the others' are divided by
    training_loss: ClassVar[str] = "squared_error"  # what models minimise, on their targets
    # Figures in the series' own units, which are never summarised over several series.
    figures_in_units: ClassVar[tuple[str, ...]] = ()

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @property
    def is_calibrated(self) -> bool:
        return type(self).calibrate is not BaseQuestion.calibrate

    @property
    def ratio_name(self) -> str:
        return f"{self.error_name}_ratio"

    @property
    def headline_figures(self) -> tuple[str, ...]:
        """The `figures` that a leaderboard shows."""
        return (self.error_name, self.ratio_name)

    # What is forecast

    def with_universe(self, rows: pd.DataFrame, membership: pd.DataFrame | None) -> pd.DataFrame:
        """`rows`, marked with who may be ranked if the question ranks the series."""
        if membership is not None:
            raise StudyError(
                f"params.yaml: data.membership is set, but the question {self.name} does not use "
                "it. Set it to null, or set question: ranking."
            )
        return rows

    def with_columns(self, splits: Splits, fitted_on: Splits | None = None) -> Splits:
        """`splits` with any columns that the question works out from the data.

        Their rules come from the training rows of `fitted_on`, by default those of `splits`. This
        runs once, when the splits are made, so a refit cannot change what is forecast.
        """
        return splits

    def values(self, history: History) -> np.ndarray:
        """The quantity that the question is about, on each row: (R,)."""
        return history.close

    def from_path(self, last: np.ndarray, path: np.ndarray) -> np.ndarray:
        """The outcomes (R, H) if the `values` go on from `last` (R, 1) along `path` (R, H)."""
        return path

    def outcomes(self, history: History) -> np.ndarray:
        """What a forecast from each row should have said: (R, H), NaN where not yet known."""
        values = self.values(history)
        return self.from_path(values[:, None], next_values(values, self.horizon))

    def scale(self, history: History, own: OwnPast) -> Scale:
        """By default, outcomes are standardised by their mean and spread on training rows."""
        outcomes = self.outcomes(history)
        known = outcomes[history.training][: -self.horizon]
        spread = np.where(known.std(axis=0) > 0, known.std(axis=0), 1.0)
        centre, unit = (np.broadcast_to(x, outcomes.shape) for x in (known.mean(axis=0), spread))
        return Scale(centre, unit)

    def targets(self, histories: Sequence[History], scale: Scale) -> np.ndarray:
        """What models learn to forecast, for the rows of all series in turn."""
        return scale.to_targets(np.concatenate([self.outcomes(history) for history in histories]))

    # What must be beaten

    def with_season(self, histories: Sequence[History]) -> Self:
        """This question, with the season that training rows show if none was given."""
        return self

    def benchmarks(self) -> list[str]:
        """Files in models/benchmarks."""
        return [self.reference]

    def check_model_name(self, name: str, benchmarks: Sequence[str], where: str = "") -> None:
        """A model's name becomes that of a column, so it must not be taken already."""
        taken = {*OUTPUT_COLUMNS, f"observed_{self.outcome_name}", *benchmarks}
        if name in taken or name.endswith(("_lower", "_upper")):
            raise StudyError(
                f"{where}{name} clashes with a benchmark or an output column. Rename it."
            )

    def check_model(self, name: str, settings: ModelSettings) -> None:
        """Refuse a model that cannot answer the question."""

    # How a forecast is scored

    def fill_gaps(self, cases: pd.DataFrame, forecasts: np.ndarray) -> np.ndarray:
        """One of the study's own `forecasts` of all `cases`. Any left NaN is scored for no one."""
        return forecasts

    def cases(
        self, histories: Sequence[History], first_rows: Sequence[int] | None = None
    ) -> pd.DataFrame:
        """A row for each step from each row of each series, in that order, from its first row on.

        `row` is the origin's position in its series. `split` is that of the target, provided that
        the row after the origin is in it too.
        """
        steps, first_rows = self.horizon, first_rows or [0] * len(histories)
        starts = np.cumsum([0, *np.subtract([len(own) for own in histories], first_rows)])
        columns: dict[str, np.ndarray] = {}
        for code, history in enumerate(histories):
            split = next_values(history.split, steps, UNUSED)
            own = {
                "series": np.full(split.shape, code, np.int32),
                "row": np.arange(len(history), dtype=np.int32)[:, None],
                "origin_date": history.dates[:, None],
                "target_date": next_values(history.dates, steps, np.datetime64("NaT")),  # type: ignore[arg-type]
                "horizon": np.arange(1, steps + 1, dtype=np.int32),
                "split": np.where(split == split[:, :1], split, UNUSED),
                "previous_close": history.close[:, None],
                "observed": self.outcomes(history),
            }
            for key, values in own.items():
                if key not in columns:
                    columns[key] = np.empty(starts[-1] * steps, values.dtype)
                place = columns[key].reshape(-1, steps)[starts[code] : starts[code + 1]]
                place[:] = values[first_rows[code] :] if values.ndim == 2 else values
        series = pd.Categorical.from_codes(columns["series"], [own.name for own in histories])
        return pd.DataFrame(columns | {"series": series}, copy=False)

    def weighted_cases(
        self, histories: Sequence[History], first_rows: Sequence[int]
    ) -> pd.DataFrame:
        """The `cases`, with the column `weight`."""
        pairs = zip(histories, first_rows, strict=True)
        weights = np.concatenate([self.weights(own)[first:].flatten() for own, first in pairs])
        return self.cases(histories, first_rows).assign(weight=weights)

    def loss(self, observed: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """The loss of `forecasts` (N, M) of the outcomes `observed` (N, 1). Never negative."""
        raise NotImplementedError

    def losses(self, forecasts: Lineup) -> Lineup:
        table, observed = forecasts.values, forecasts.cases[["observed"]].to_numpy()
        losses = np.empty(table.shape, order="F")
        for place, (_, own) in enumerate(table.items()):  # one at a time, to bound the memory
            losses[:, [place]] = self.loss(observed, own.to_numpy()[:, None])
        return Lineup(forecasts.cases, pd.DataFrame(losses, table.index, table.columns, copy=False))

    def weights(self, history: History) -> np.ndarray:
        """The weight of each loss in the test of significance, known at its origin: (R, H)."""
        return np.ones((len(history), self.horizon), np.int8)

    def calibrate(self, history: History) -> dict[str, Any]:
        """What scoring needs to have fitted to a `history` that holds only training rows."""
        raise NotImplementedError

    def ratio(self, mean_loss: Any, other_mean_loss: Any) -> Any:
        """One forecaster's error over another's. Under 1 is better, and two perfect ones tie."""
        tiny = np.finfo(float).tiny
        return ((mean_loss + tiny) / (other_mean_loss + tiny)) ** self.error_power

    def is_too_good(self, ratio_to_best_benchmark: Any) -> Any:
        """Whether a gain is larger than any honest forecast of this kind of data achieves."""
        return np.zeros_like(ratio_to_best_benchmark, bool)

    def figures(self, forecasts: Lineup, by: Sequence[str]) -> pd.DataFrame:
        """A row for each group of cases and each forecaster, indexed by `by` and `model`."""
        groups = self.losses(forecasts).grouped(by)
        means = groups.mean()
        columns = {
            "dates": groups.count(),
            self.error_name: means**self.error_power,
            self.ratio_name: self.ratio(means, means[[self.reference]].to_numpy()),
        }
        return pd.DataFrame({name: by_model(table) for name, table in columns.items()})

    def summary(self, forecasts: Lineup) -> pd.DataFrame:
        """Each forecaster's `figures` over all cases: those of the median series."""
        by_series = self.figures(forecasts, ["series"])
        medians = by_series.groupby("model", sort=False).median()
        if len(by_series) > len(medians):
            medians[list(self.figures_in_units)] = np.nan
        return medians


def by_model(table: pd.DataFrame) -> pd.Series:
    """A table with a column per forecaster as one column, whose index gains the level `model`."""
    return table.rename_axis(columns="model").stack()


def load_question(param: Callable[[str], Any]) -> BaseQuestion:
    """The study's question. `param` gives the value of a dotted key of params.yaml."""
    question = question_named(param("question"))
    return question(param("data.kind"), parse(PositiveInt, param("horizon"), "horizon"))


def question_named(name: str) -> type[BaseQuestion]:
    files = [file.name for file in pkgutil.iter_modules([str(Path(__file__).parent)])]

    def defined_in(file: str) -> type[BaseQuestion] | None:
        return getattr(importlib.import_module(f"nextclose.questions.{file}"), "Question", None)

    if name not in files or (question := defined_in(name)) is None:
        known = ", ".join(filter(defined_in, files))
        raise StudyError(f"params.yaml: question is {name!r}. Use one of {known}.")
    return question
