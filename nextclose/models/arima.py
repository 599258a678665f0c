"""ARIMA (Box and Jenkins, 1970), by statsmodels, on the series itself.

Prices and variances are modelled in logs. The coefficients are fitted once, and the Kalman filter
then carries the state forward from one origin to the next. There is a constant unless the series
is differenced twice, so the order (0, 1, 0) is drift.
"""

import warnings
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator

from nextclose.core.errors import StudyError
from nextclose.core.losses import simplest_near_best, training_losses
from nextclose.models.contract import Fit, SeriesSettings, Weights
from nextclose.preparing.windows import Windows

# The orders (p, d, q) that `auto` tries, simplest first. A traded price has no level to return to.
OF_CHANGES = [(0, 1, 0), (1, 1, 0), (0, 1, 1), (1, 1, 1)]
OF_LEVELS = [(1, 0, 0), (1, 0, 1), (2, 0, 1)]
# The seasonal orders (P, D, Q) that it tries with each.
SEASONAL = [(0, 0, 0), (0, 1, 0), (0, 1, 1)]
# The filter's time grows with the cube of the season, so `auto` only differences by a longer one.
LONGEST_FILTERED_SEASON = 24


Order = Annotated[list[NonNegativeInt], Field(min_length=3, max_length=3)]
SeasonalOrder = Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)]


class Settings(SeriesSettings):
    order: Order | Literal["auto"] = "auto"
    seasonal_order: SeasonalOrder | Literal["auto"] = "auto"

    @field_validator("seasonal_order")
    @classmethod
    def _has_a_season(cls, order: list[int] | str) -> list[int] | str:
        if isinstance(order, list) and any(order[:3]) and order[3] < 2:
            raise ValueError("Write [P, D, Q, season], with a season of 2 rows or more")
        return order


class Orders(NamedTuple):
    order: tuple[int, ...]  # p, d, q
    seasonal_order: tuple[int, ...]  # P, D, Q, season

    @property
    def coefficients(self) -> int:
        return sum(own[0] + own[2] for own in self)

    @property
    def has_constant(self) -> bool:
        return self.order[1] + self.seasonal_order[1] < 2

    def differencing(self) -> np.ndarray:
        """The weights of a value and of those before it in its difference, the latest first."""
        weights = np.ones(1)
        for lag in [1] * self.order[1] + [self.seasonal_order[3]] * self.seasonal_order[1]:
            weights = np.convolve(weights, np.r_[1, np.zeros(lag - 1), -1])
        return weights

    def rows_needed(self) -> int:
        """Enough to difference, to reach the longest lag, and to estimate every coefficient."""
        (p, _, q), (big_p, _, big_q, season) = self
        longest = max(p + big_p * season, q + big_q * season)
        return len(self.differencing()) + longest + 3 * self.coefficients


def fit(settings: Settings, train: Windows, validation: Windows | None, seed: int) -> Fit:
    learned_from, held_out = (train, validation) if validation else train.hold_out()
    grid = _grid(settings, train)
    grid = [own for own in grid if own.rows_needed() <= len(learned_from)] or grid[:1]
    if len(grid) == 1:
        best, weights = grid[0], _estimate(grid[0], train)
    else:
        best, weights = _simplest_good(grid, learned_from, held_out)
        weights = weights if validation else _estimate(best, train)
    orders = {key: list(order) for key, order in best._asdict().items()}
    count = len(weights["parameters"])
    record = orders | {
        "layers": [{"name": "arima", "kind": "ARIMA", "parameters": count}],
        "parameters": count,
        "loss": "the negative Gaussian log-likelihood",
        "logarithmic": _in_logs(train),
    }
    return Fit(weights, record, frozen=orders)


def predict(settings: Settings, weights: Weights, windows: Windows) -> np.ndarray:
    return _forecast(weights, windows)


def _forecast(weights: Weights, windows: Windows) -> np.ndarray:
    """`windows` are of one series."""
    forecasts, horizon = np.empty(windows.targets.shape), windows.targets.shape[1]
    if len(windows) == 0:
        return forecasts
    orders = Orders(*(tuple(weights[key].tolist()) for key in Orders._fields))
    values, differencing = _modelled(windows, later=0), orders.differencing()
    lost, origins = len(differencing) - 1, windows.origins - windows.origins[-1] + len(values) - 1
    changes = _forecast_differences(orders, weights["parameters"], values, origins - lost, horizon)
    # Each forecast is added to earlier values, and to the forecasts of the steps before it.
    for step in range(horizon):
        forecasts[:, step] = changes[:, step]
        for lag in np.flatnonzero(differencing)[1:]:
            known = values[np.clip(origins + step + 1 - lag, 0, origins)]
            earlier = known if lag > step else forecasts[:, step - lag]
            forecasts[:, step] -= differencing[lag] * earlier
    return np.exp(forecasts) * weights["correction"] if _in_logs(windows) else forecasts


def _grid(settings: Settings, train: Windows) -> list[Orders]:
    is_price = train.kind == "price" and train.loss != "qlike"
    orders = OF_CHANGES + ([] if is_price else OF_LEVELS)
    seasonal = [
        (*own, train.season if any(own) else 0)
        for own in (SEASONAL if train.season else SEASONAL[:1])
        if not own[2] or train.season <= LONGEST_FILTERED_SEASON
    ]
    grid = [
        Orders(tuple(order), tuple(seasonal_order))
        for order in (orders if settings.order == "auto" else [settings.order])
        for seasonal_order in (
            seasonal if settings.seasonal_order == "auto" else [settings.seasonal_order]
        )
    ]
    return sorted(grid, key=lambda own: own.coefficients)


def _simplest_good(grid: list[Orders], train: Windows, held_out: Windows) -> tuple[Orders, Weights]:
    """The first of the `grid` whose loss is within one standard error of the lowest."""
    fits = [_estimate(orders, train) for orders in grid]
    scale = np.log if _in_logs(train) else np.asarray
    forecasts = np.array([_forecast(own, held_out) for own in fits])
    losses = training_losses(train.loss, scale(forecasts), scale(held_out.targets)).mean(axis=2)
    best = simplest_near_best(losses)
    return grid[best], fits[best]


def _estimate(orders: Orders, train: Windows) -> Weights:
    """The maximum-likelihood `parameters`: the constant, then statsmodels' AR and MA terms."""
    horizon = train.targets.shape[1]
    values = _modelled(train, later=horizon)
    if len(values) < orders.rows_needed():
        raise StudyError(
            f"the orders {list(orders.order)} and {list(orders.seasonal_order)} need "
            f"{orders.rows_needed()} rows, but a fit has {len(values)}. Use lower ones."
        )
    changes = np.convolve(values, orders.differencing(), "valid")
    parameters = np.r_[[changes.mean()] * orders.has_constant, np.zeros(orders.coefficients)]
    if orders.coefficients and (spread := changes.std()):
        # The optimiser takes steps of a fixed size, which suit values near 1.
        with warnings.catch_warnings(action="ignore"):  # A poor fit loses on validation dates.
            parameters = _arma(orders, changes / spread).fit(return_params=True, low_memory=True)
        parameters[: orders.has_constant] *= spread
    weights = {key: np.array(order) for key, order in orders._asdict().items()}
    weights |= {"parameters": parameters, "correction": np.ones(horizon)}
    if train.loss == "qlike":
        # Undoing the log gives a median, and QLIKE wants the mean.
        medians = _forecast(weights, train)
        weights["correction"] = np.mean(train.targets / medians, axis=0)
    return weights


def _forecast_differences(
    orders: Orders, parameters: np.ndarray, values: np.ndarray, origins: np.ndarray, horizon: int
) -> np.ndarray:
    """The next `horizon` differences (N, H) after those at `origins`, which may be negative."""
    forecasts = np.full((len(origins), horizon), parameters[0] if orders.has_constant else 0.0)
    if not orders.coefficients or origins[-1] < 0:
        return forecasts
    from statsmodels.tsa.statespace import kalman_filter

    model = _arma(orders, np.convolve(values, orders.differencing(), "valid"))
    only_states = kalman_filter.MEMORY_CONSERVE & ~kalman_filter.MEMORY_NO_PREDICTED_MEAN
    with warnings.catch_warnings(action="ignore"):  # A constant series has no variance to report.
        filtered = model.filter(parameters, return_ssm=True, conserve_memory=only_states)
    states, loadings = filtered.predicted_state[:, (origins + 1).clip(0)], model["design"][0]
    for step in range(horizon):
        # This avoids a matrix product, whose rounding would depend on the number of origins.
        forecasts[:, step] += sum(map(np.multiply, loadings, states))
        loadings = loadings @ model["transition"]
    return forecasts


def _arma(orders: Orders, changes: np.ndarray) -> Any:
    """The model of the differenced series, whose state is far smaller than the full model's."""
    from statsmodels.tsa.arima.model import ARIMA

    (p, _, q), (big_p, _, big_q, season) = orders
    try:
        return ARIMA(
            changes,
            order=(p, 0, q),
            seasonal_order=(big_p, 0, big_q, season if big_p or big_q else 0),
            trend="c" if orders.has_constant else "n",
            concentrate_scale=True,
        )
    except ValueError as error:
        raise StudyError(f"statsmodels refuses its orders: {error} Use lower ones.") from None


def _in_logs(windows: Windows) -> bool:
    return windows.kind != "quantity"


def _modelled(windows: Windows, later: int) -> np.ndarray:
    """The series up to `later` rows after the last origin, on the scale that is modelled."""
    values = windows.past(-1, later)
    return np.log(values) if _in_logs(windows) else values
