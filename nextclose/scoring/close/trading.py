"""Would it have paid? Hold the asset while a model forecasts a rise, and cash otherwise."""

import numpy as np
import pandas as pd

from nextclose.datasets.history import History, copied_opens
from nextclose.scoring.lineup import Scoring
from nextclose.scoring.sharpe import deflate

# No model can have this name, since it has spaces.
HOLD = "buy and hold"
BEST_CASE = "origin close"
COLUMNS = [
    "series", "model", "traded_at", "total_return", "sharpe", "deflated_sharpe", "max_drawdown",
    "time_in_market", "trades", "turnover", "cost_bps", "break_even_bps",
]  # fmt: skip
YEAR = np.timedelta64(31_557_600, "s")


def trade(scoring: Scoring) -> dict[str, pd.DataFrame]:
    """The tables `trading`, with each rule on each series, and those of equal stakes in all series.

    `equity` is the value of those stakes if trades are at the first price that could be had after
    a forecast. `best_case_equity` fills them at the origin's close, the very price that the
    forecast used. `equal_stakes` has the figures of both, in that order.
    """
    first, equity = _trade(scoring, wait=True)
    best, best_equity = _trade(scoring, wait=False)
    both = ((first, equity), (best, best_equity))
    stakes = [_equal_stakes(*tables, scoring.configurations) for tables in both]
    return {
        "trading": pd.concat([first, best], ignore_index=True),
        "equal_stakes": pd.concat(stakes, ignore_index=True),
        "equity": equity,
        "best_case_equity": best_equity,
    }


def _equal_stakes(trading: pd.DataFrame, equity: pd.DataFrame, trials: int) -> pd.DataFrame:
    """Each rule's figures for the portfolio whose value is `equity`. Stakes are not rebalanced."""
    if trading["series"].nunique() < 2:
        return trading.drop(columns="series")
    table = trading.groupby("model", sort=False).mean(numeric_only=True)
    values, dates = equity[table.index].to_numpy().T, equity["date"].to_numpy()
    # The first value comes one period after the first purchase.
    years = (dates[-1] - dates[0]) / YEAR * len(dates) / max(len(dates) - 1, 1) or np.inf
    prices = " or ".join(trading["traded_at"].unique())
    figures = performance(values, years) | {"traded_at": prices, "break_even_bps": np.nan}
    figures["deflated_sharpe"] = _deflated(values, trials)
    return table.assign(**figures).reset_index()[trading.columns.drop("series")]


def _trade(scoring: Scoring, wait: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    names, cost_bps = [HOLD, *scoring.models], scoring.settings.cost_bps
    cases = scoring.one_step.cases
    rises = scoring.one_step.values[names[1:]].gt(cases["previous_close"], axis=0).to_numpy()
    # The row in which each forecast is acted on. The position is then held until the next row.
    entries = cases["row"].to_numpy() + wait
    by_series = cases.groupby("series", observed=True).indices
    records, profits, dates = [], [], []
    for history in scoring.histories if scoring.question.kind == "price" else []:
        own = by_series.get(history.name, np.empty(0, int))
        own = own[entries[own] + 1 < len(history)]
        if not len(own):
            continue
        bought, sold = entries[own], entries[own] + 1
        traded_at, prices = first_prices(history, bought) if wait else (BEST_CASE, history.close)
        held = np.vstack([np.ones(len(own), bool), rises[own].T])
        years = np.sum(history.dates[sold] - history.dates[bought]) / YEAR
        figures, value = backtest(held, prices[sold] / prices[bought] - 1, cost_bps, years)
        figures["deflated_sharpe"] = _deflated(value, scoring.configurations)
        labels = {"series": history.name, "traded_at": traded_at, "cost_bps": cost_bps}
        for rule, name in enumerate(names):
            records.append(labels | {"model": name} | {k: x[rule] for k, x in figures.items()})
        profits.append(np.diff(value, prepend=1.0).T)
        dates.append(history.dates[sold])
    if not records:
        return pd.DataFrame(columns=COLUMNS), pd.DataFrame(columns=["date", *names])
    by_date = pd.DataFrame(np.concatenate(profits), columns=names).groupby(np.concatenate(dates))
    equity = 1 + by_date.sum().cumsum() / len(profits)
    return pd.DataFrame(records)[COLUMNS], equity.rename_axis("date").reset_index()


def _deflated(value: np.ndarray, trials: int) -> np.ndarray:
    """The deflated Sharpe ratio of each rule with a `value` (K, N). Buy and hold is no trial."""
    path = np.insert(value[1:], 0, 1.0, axis=1)
    return np.append(np.nan, deflate(path[:, 1:] / path[:, :-1] - 1, trials))


def first_prices(history: History, rows: np.ndarray) -> tuple[str, np.ndarray]:
    """The first price of each row at which the forecast from the row before could be acted on."""
    opens = history.columns.get("open", np.full(len(history), np.nan))
    # An open that repeats the previous close is the very price that cannot be had.
    real = (opens > 0) & ~copied_opens(opens, history.close)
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
    value = (free * (1 - cost_bps / 1e4) ** trades).cumprod(axis=1)

    count = trades.sum(axis=1)
    lead = np.log(free).sum(axis=1) - np.log(free[0]).sum()
    extra_trades = np.where(count > count[0], count - count[0], np.nan)
    break_even = np.where(lead > 0, -1e4 * np.expm1(-lead / extra_trades), 0.0)
    break_even[0] = np.nan
    figures = performance(value, years) | {
        "time_in_market": held.mean(axis=1),
        "trades": count,
        "turnover": count / years,
        "break_even_bps": break_even,
    }
    return figures, value


def performance(value: np.ndarray, years: float) -> dict[str, np.ndarray]:
    """The return and risk (K,) of K stakes of 1, from their `value` (K, N) after each period."""
    path = np.insert(value, 0, 1.0, axis=1)
    returns = path[:, 1:] / path[:, :-1] - 1
    risk = returns.std(axis=1)
    sharpe = np.divide(returns.mean(axis=1), risk, out=np.zeros(len(value)), where=risk > 1e-12)
    return {
        "total_return": value[:, -1] - 1,
        "sharpe": sharpe * np.sqrt(value.shape[1] / years),
        "max_drawdown": (1 - path / np.maximum.accumulate(path, axis=1)).max(axis=1),
    }
