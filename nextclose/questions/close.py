"""Can the close, `h` rows on, be forecast better than "tomorrow equals today"?"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nextclose.datasets.history import History
from nextclose.datasets.seasons import find_season
from nextclose.questions.contract import BaseQuestion, Lineup, OwnPast, Scale, by_model
from nextclose.questions.expected_moves import (
    RECENT,
    expected_moves,
    fit_recursion,
    moves_of,
    pattern_of_moves,
)

# Errors below this share of the close are rounding in the arithmetic, and all count alike.
RESOLUTION = 1e-12
# No real forecast of a traded price has an RMSE this far below that of the best benchmark.
IMPLAUSIBLE_GAIN = 0.2


class Question(BaseQuestion):
    outcome_name = "close"
    error_name = "rmse"
    error_power = 0.5
    figures_in_units = ("mae", "rmse")

    @property
    def headline_figures(self) -> tuple[str, ...]:
        return ("mae", "rmse", "rmse_ratio")

    def scale(self, history: History, own: OwnPast) -> Scale:
        """Changes are centred on drift, and levels on their training mean.

        A change over h steps spreads with the root of h, so that unit weighs every step alike.
        """
        steps, shape = np.arange(1, self.horizon + 1), (len(history), self.horizon)
        if own.target == "level":
            return Scale(np.full(shape, own.mean), np.full(shape, own.spread))
        logarithmic = own.target == "log_return"
        last = (np.log(history.close) if logarithmic else history.close)[:, None]
        unit = np.broadcast_to(own.spread * np.sqrt(steps), shape)
        return Scale(last + own.mean * steps, unit, logarithmic)

    def with_season(self, histories: Sequence[History]) -> Self:
        if self.season or self.kind == "price":
            return self
        return replace(self, season=find_season(histories))

    def benchmarks(self) -> list[str]:
        levels = [] if self.kind == "price" else ["mean", "smoothed"]
        return ["persistence", "drift", *levels, *(["seasonal_naive"] if self.season else [])]

    def loss(self, observed: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        rounding = RESOLUTION * np.where(observed == 0, 1, observed)
        return np.maximum((observed - forecasts) ** 2, rounding**2)

    def weights(self, history: History) -> np.ndarray:
        """Errors are divided by the move expected at their origin.

        Otherwise a few turbulent weeks, or the series with the highest price, would decide.
        """
        rows, pattern = history.training.stop, pattern_of_moves(history, self.kind, self.horizon)
        return expected_moves(history.close, rows, RECENT, self.kind, self.horizon, pattern) ** -2

    def calibrate(self, history: History) -> dict[str, Any]:
        """The model of volatility that sizes the forecast intervals."""
        moves = moves_of(history.close, self.kind)
        pattern = pattern_of_moves(history, self.kind, 1).own[1:]
        return asdict(fit_recursion(moves / np.sqrt(pattern), self.kind))

    def is_too_good(self, ratio_to_best_benchmark: Any) -> Any:
        return (ratio_to_best_benchmark < 1 - IMPLAUSIBLE_GAIN) & (self.kind == "price")

    def figures(self, forecasts: Lineup, by: Sequence[str]) -> pd.DataFrame:
        errors = forecasts.values.sub(forecasts.cases["observed"], axis=0)
        mae, mse = (
            by_model(Lineup(forecasts.cases, sizes).grouped(by).mean())
            for sizes in (errors.abs(), errors**2)
        )
        table = super().figures(forecasts, by).assign(mae=mae, mse=mse, rmse=mse**0.5)
        return table[["dates", "mae", "mse", "rmse", "rmse_ratio"]]
