"""Would it have paid? Hold the asset while a model forecasts a rise, and cash otherwise."""

import numpy as np
import pandas as pd

from nextclose.datasets.history import History
from nextclose.scoring.lineup import Scoring

# No model can have this name, since it has spaces.
HOLD = "buy and hold"
COLUMNS = [
    "series", "model", "traded_at", "total_return", "sharpe", "max_drawdown", "time_in_market",
    "trades", "turnover", "cost_bps", "break_even_bps",
]  # fmt: skip
YEAR = np.timedelta64(31_557_600, "s")


def trade(scoring: Scoring) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The figures of each rule on each series, and the value over time of equal stakes in all."""
    names, cost_bps = [HOLD, *scoring.models], scoring.settings.cost_bps
    cases = scoring.one_step.cases
    rises = scoring.one_step.values[names[1:]].gt(cases["previous_close"], axis=0).to_numpy()
    by_series = cases.groupby("series", observed=True).indices
    tables, profits = [], []
    for history in scoring.histories if scoring.question.kind == "price" else []:
        own = by_series.get(history.name, np.empty(0, int))
        # A forecast made after the close of row t is acted on in row t + 1, and stands until t + 2.
        own = own[cases["row"].to_numpy()[own] + 2 < len(history)]
        if not len(own):
            continue
        bought = cases["row"].to_numpy()[own] + 1
        traded_at, prices = _first_prices(history, bought)
        held = np.vstack([np.ones(len(own), bool), rises[own].T])
        years = np.sum(history.dates[bought + 1] - history.dates[bought]) / YEAR
        figures, value = backtest(held, prices[bought + 1] / prices[bought] - 1, cost_bps, years)
        labels = {"series": history.name, "model": names, "traded_at": traded_at}
        tables.append(pd.DataFrame(labels | figures | {"cost_bps": cost_bps}))
        profits.append(
            pd.DataFrame(np.diff(value, prepend=1.0).T, history.dates[bought + 1], names)
        )
    if not tables:
        return pd.DataFrame(columns=COLUMNS), pd.DataFrame(columns=["date", *names])
    equity = 1 + pd.concat(profits).groupby(level=0).sum().cumsum() / len(profits)
    return pd.concat(tables, ignore_index=True)[COLUMNS], equity.rename_axis("date").reset_index()


def _first_prices(history: History, rows: np.ndarray) -> tuple[str, np.ndarray]:
    """The first price of each row at which the forecast from the row before could be acted on."""
    opens = history.columns.get("open", np.full(len(history), np.nan))
    # Some vendors fill the open with the previous close, the very price that cannot be had.
    real = (opens > 0) & (opens != np.append(np.nan, history.close[:-1]))
    if real[rows].mean() < 0.5:
        return "next close", history.close
    return "next open", np.where(opens > 0, opens, history.close)


def backtest(
    held: np.ndarray, returns: np.ndarray, cost_bps: float, years: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The figures (K,) and the value of one unit (K, N) of K rules; the first is buy and hold.

    `held` (K, N) says in which of the N periods each rule owns the asset. Every purchase and every
    sale pays the cost, the final sale included. Cash earns nothing.
    """
    trades = np.diff(held, prepend=False).astype(int)
    trades[:, -1] += held[:, -1]
    free = 1 + held * returns
    growth = free * (1 - cost_bps / 1e4) ** trades
    value = growth.cumprod(axis=1)
    peak = np.maximum.accumulate(np.maximum(value, 1.0), axis=1)
    risk = growth.std(axis=1)
    sharpe = np.divide(growth.mean(axis=1) - 1, risk, out=np.zeros(len(held)), where=risk > 1e-12)

    count = trades.sum(axis=1)
    lead = np.log(free).sum(axis=1) - np.log(free[0]).sum()
    extra_trades = np.where(count > count[0], count - count[0], np.nan)
    break_even = np.where(lead > 0, -1e4 * np.expm1(-lead / extra_trades), 0.0)
    break_even[0] = np.nan
    figures = {
        "total_return": value[:, -1] - 1,
        "sharpe": sharpe * np.sqrt(len(returns) / years),
        "max_drawdown": (1 - value / peak).max(axis=1),
        "time_in_market": held.mean(axis=1),
        "trades": count,
        "turnover": count / years,
        "break_even_bps": break_even,
    }
    return figures, value
