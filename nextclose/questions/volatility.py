"""Can the mean variance over the next `h` rows be forecast better than by HAR and GARCH?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nextclose.core.errors import StudyError
from nextclose.core.losses import training_losses
from nextclose.core.moments import write_moment
from nextclose.datasets.columns import RETURN, VARIANCE
from nextclose.datasets.history import History
from nextclose.datasets.splits import Splits
from nextclose.questions.contract import BaseQuestion, Lineup, OwnPast, Scale
from nextclose.questions.har_regression import fit_slopes, har_forecasts
from nextclose.questions.measures import fit_measure

# Most of QLIKE is the noise in the measure, so no real forecast has one this far below that of the
# best benchmark.
IMPLAUSIBLE_GAIN = 0.5


@dataclass(frozen=True)
class Question(BaseQuestion):
    outcome_name = "variance"
    error_name = "qlike"
    reference = "har"
    training_loss = "qlike"

    def __post_init__(self) -> None:
        if self.kind not in ("price", "variance"):
            raise StudyError(
                f"params.yaml: question is volatility, but data.kind is {self.kind}, which has no "
                "returns. Set data.kind to price, or to variance if the series is itself one."
            )

    def with_columns(self, splits: Splits, fitted_on: Splits | None = None) -> Splits:
        """Add each row's variance and, for a price, its log return."""
        measures = {
            own.name: fit_measure(own, self.kind) for own in (fitted_on or splits).histories()
        }
        histories = splits.histories()
        added = {VARIANCE: [measures[own.name].values(own, self.kind) for own in histories]}
        if self.kind == "price":
            added[RETURN] = [np.diff(np.log(own.close), prepend=np.nan) for own in histories]
        split = np.concatenate([own.split for own in histories])
        tables = {
            name: table.assign(
                **{key: np.concatenate(own)[split == code] for key, own in added.items()}
            )
            for code, (name, table) in enumerate(splits.tables().items())
        }
        return replace(splits, **tables)

    def values(self, history: History) -> np.ndarray:
        return history.columns[VARIANCE]

    def from_path(self, last: np.ndarray, path: np.ndarray) -> np.ndarray:
        return path.cumsum(axis=1) / np.arange(1, path.shape[1] + 1)

    def scale(self, history: History, own: OwnPast) -> Scale:
        """A target is log(outcome / har), so forecasts are positive and a target of 0 is har."""
        centre = np.log(har_forecasts(self, fit_slopes(self, [history]), history))
        return Scale(centre, np.ones_like(centre), logarithmic=True)

    def benchmarks(self) -> list[str]:
        return ["persistence", "ewma", "garch", "har"]

    def loss(self, observed: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """QLIKE, which ranks forecasts rightly even on a noisy measure (Patton, 2011)."""
        return np.maximum(training_losses("qlike", np.log(forecasts), np.log(observed)), 0)

    def losses(self, forecasts: Lineup) -> Lineup:
        for row, column in np.argwhere(forecasts.values <= 0)[:1]:
            case, value = forecasts.cases.iloc[row], forecasts.values.iloc[row, column]
            raise StudyError(
                f"{forecasts.values.columns[column]}: the forecast of {case['series']!r} from "
                f"{write_moment(case['origin_date'])} is {value:g}, but a variance is above zero. "
                "Correct the model or its table of forecasts."
            )
        return super().losses(forecasts)

    def is_too_good(self, ratio_to_best_benchmark: Any) -> Any:
        return ratio_to_best_benchmark < 1 - IMPLAUSIBLE_GAIN
