"""Would the ranking have paid? Portfolios of its top and bottom quantiles, after costs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextclose.datasets.history import History
from nextclose.datasets.panel import Panel
from nextclose.scoring.close.trading import BEST_CASE, YEAR, first_prices, performance
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.sharpe import deflate

# No model can have this name, since it has a space.
EQUAL_WEIGHTS = "equal weights"
LONG_SHORT, LONG_ONLY = "long-short", "long-only"


class Fills(NamedTuple):
    """The prices at which orders are filled."""

    traded_at: str
    wait: int  # dates from a forecast's origin to its order
    prices: np.ndarray  # (T, S)


def fills(histories: Sequence[History], panel: Panel, start: np.datetime64) -> list[Fills]:
    """The first prices that could be had, named after most series' from `start`, and the closes."""
    names, prices = [], []
    for history in histories:
        rows = np.flatnonzero(history.dates > start)
        name, own = first_prices(history, rows) if len(rows) else (None, history.close)
        names.append(name)
        prices.append(own)
    first = Fills(pd.Series(names).mode()[0], 1, _waiting(panel, np.concatenate(prices)))
    return [first, Fills(BEST_CASE, 0, _waiting(panel, panel.close))]


def trade(
    scoring: Scoring,
    dates: np.ndarray,
    prices: Sequence[Fills],
    origins: slice,
    quantiles: Mapping[str, np.ndarray],
) -> dict[str, pd.DataFrame]:
    """The tables `trading`, with a row per portfolio and price, and `equity`, with their values.

    `quantiles` has each forecaster's (N, S), on the N of the `dates` that `origins` picks out.
    """
    top, steps = scoring.settings.quantiles, scoring.question.horizon
    everyone = _equal_parts(next(iter(quantiles.values())) > 0)
    wanted = {(EQUAL_WEIGHTS, LONG_ONLY): everyone}
    for name, own in quantiles.items():
        best, worst = _equal_parts(own == top), _equal_parts(own == 1)
        has_best, has_worst = (side.any(axis=1, keepdims=True) for side in (best, worst))
        wanted[name, LONG_SHORT] = (best - worst) * (has_best & has_worst)
        wanted[name, LONG_ONLY] = np.where(has_best, best, everyone)
    held = {key: overlapping(weights, steps) for key, weights in wanted.items()}

    tables, values = [], []
    for traded_at, wait, filled_at in prices:
        span = slice(origins.start + wait, origins.stop + wait + 1)
        days, table = dates[span], filled_at[span]
        if len(days) < 2:
            continue
        years = (days[-1] - days[0]) / YEAR
        figures, value = _backtest(scoring, held, table[1:] / table[:-1] - 1, years)
        tables.append(figures.assign(traded_at=traded_at))
        labels = {"traded_at": traded_at, "date": np.tile(days[1:], len(held))}
        rules = figures[["model", "portfolio"]].loc[figures.index.repeat(len(days) - 1)]
        values.append(rules.assign(**labels, value=value.ravel()))
    trading = pd.concat(tables, ignore_index=True)
    trading.insert(2, "traded_at", trading.pop("traded_at"))
    return {"trading": trading, "equity": pd.concat(values, ignore_index=True)}


def overlapping(weights: np.ndarray, steps: int) -> np.ndarray:
    """The weights (N, S) held if each date's get one of `steps` equal parts for `steps` dates."""
    held = np.zeros_like(weights)
    for age in range(min(steps, len(weights))):
        held[age:] += weights[: len(weights) - age] / steps
    return held


def gains_and_trades(held: np.ndarray, returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each period's return before costs, and the value traded for it, per unit of capital.

    A trade takes a position from where prices have carried it to its new weight. The last period
    also pays for closing every position. Cash earns nothing, and borrowing shares costs nothing.
    """
    gains = (held * returns).sum(axis=1)
    grown = held * (1 + returns)
    carried = grown[:-1] / np.where(gains > -1, 1 + gains, np.inf)[:-1, None]
    trades = np.abs(held - np.vstack([np.zeros_like(held[:1]), carried])).sum(axis=1)
    trades[-1] += np.abs(grown[-1]).sum()
    return gains, trades


def _backtest(
    scoring: Scoring, held: Mapping[tuple[str, str], np.ndarray], returns: np.ndarray, years: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """The figures of K portfolios, of which the first has equal weights, and their value (K, N)."""
    table, cost_bps = (
        pd.DataFrame(held.keys(), columns=["model", "portfolio"]),
        scoring.settings.cost_bps,
    )
    each = [gains_and_trades(weights[: len(returns)], returns) for weights in held.values()]
    gains, trades = np.stack(each, axis=1)
    # A short position can lose more than the capital, which ends the portfolio.
    free, net = (np.maximum(own, -1 + 1e-9) for own in (gains, gains - trades * cost_bps / 1e4))
    value = (1 + net).cumprod(axis=1)

    # A long-only portfolio breaks even when it does no better than equal weights.
    long_only = (table["portfolio"] == LONG_ONLY).to_numpy()
    lead, extra = (own.sum(axis=1) - long_only * own[0].sum() for own in (gains, trades))
    deflated = np.full(len(table), np.nan)
    for portfolio in (LONG_SHORT, LONG_ONLY):
        own = (table["portfolio"] == portfolio) & table["model"].isin(list(scoring.models))
        deflated[own] = deflate(net[own], scoring.configurations)
    figures = performance(value, years) | {
        "sharpe_before_costs": performance((1 + free).cumprod(axis=1), years)["sharpe"],
        "deflated_sharpe": deflated,
        "turnover": trades.sum(axis=1) / years,
        "cost_bps": cost_bps,
        "break_even_bps": 1e4 * np.maximum(lead, 0) / np.where(extra > 1e-9, extra, np.nan),
    }
    return table.assign(**figures), value


def _equal_parts(chosen: np.ndarray) -> np.ndarray:
    return chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)


def _waiting(panel: Panel, prices: np.ndarray) -> np.ndarray:
    """The price (T, S) at which an order on each date is filled.

    An order in a series that is not trading waits for its next price. One that never trades again
    is closed at its last close.
    """
    last_closes = pd.DataFrame(panel.wide(panel.close)).ffill().to_numpy()[-1]
    upcoming = pd.DataFrame(panel.wide(prices)).bfill().to_numpy()
    return np.where(np.isnan(upcoming), last_closes, upcoming)
