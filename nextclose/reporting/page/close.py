"""The tables and sentences of close.html."""

import pandas as pd

from nextclose.reporting.page.grids import (
    FORECASTER,
    SERIES,
    SPLITS,
    STEPS,
    Column,
    Grid,
    grid,
    standings,
)
from nextclose.reporting.page.results import Results
from nextclose.reporting.text.phrases import amount, change, percent, ratio

MISS: dict[str, Column] = {
    "observed_close": ("Observed", amount),
    "forecast": ("Forecast", amount),
    "persistence": ("Persistence", amount),
    "error": ("Error", amount),
}


def origin(last: pd.Series, results: Results) -> str:
    """Where a series' next forecasts start from. `last` is one of its rows of metrics/next.csv."""
    style, when = results.style, results.verdicts.moment(last["origin_date"])
    return (
        f"Forecast from {when}, the last date of the series, when the "
        f"{style.noun} was {amount(last['last_close'])} ({style.unit})."
    )


def errors(results: Results, split: str) -> Grid:
    """One-step errors of a study's only series."""
    table = results.scores[(results.scores["horizon"] == 1) & (results.scores["split"] == split)]
    # MSE is in squared units, so it does not share the decimals of the other two.
    columns: dict[str, Column] = {
        "model": (SPLITS[split], str),
        "mae": ("MAE", amount),
        "mse": ("MSE", lambda mse: amount(mse, table["mse"].median() or None)),
        "rmse": ("RMSE", amount),
    }
    return grid(table, columns)


def ranges(results: Results) -> Grid:
    return grid(
        standings(results),
        {
            "model": FORECASTER,
            "coverage": ("Inside the range", percent),
            "interval_score_ratio": ("Interval score ratio", ratio),
        },
    )


def worst(results: Results) -> Grid:
    columns = {"model": FORECASTER} | ({"series": SERIES} if results.many else {})
    columns["target_date"] = ("Target date", results.verdicts.moment)
    if results.style.horizon > 1:
        columns["horizon"] = STEPS
    return grid(results.details["worst"], columns | MISS)


def worst_miss(results: Results) -> str:
    """The leading model's largest error, beside what persistence made of the same date."""
    table, leader = results.details["worst"], results.verdicts.leader
    row = table[table["model"] == leader].iloc[0]
    if row["error"] == 0:
        return f"{leader} made no error on any test date."
    size = row[list(MISS)].abs().max()
    move = abs(row["observed_close"] - row["persistence"])
    where = f", in {row['series']}" if results.many else ""
    start, target = map(results.verdicts.moment, row[["origin_date", "target_date"]])
    return (
        f"The worst miss of {leader} was on {target}{where}. From "
        f"{start} it forecast {amount(row['forecast'], size)}, and "
        f"{amount(row['observed_close'], size)} was observed: a miss of "
        f"{amount(abs(row['error']), size)} ({results.style.unit}). Persistence "
        + (f"missed the same date by {amount(move, size)}." if move else "was exactly right.")
    )


def trading(results: Results, price: str) -> Grid:
    """The equal stakes in all series, with trades filled at that `price`."""
    table = results.details["equal_stakes"]
    table = table.assign(break_even_bps=table["break_even_bps"].where(lambda cost: cost > 0))
    return grid(
        table[table["traded_at"] == price],
        {
            "model": ("Rule", str),
            "total_return": ("Return", change),
            "sharpe": ("Sharpe ratio", "{:z.2f}".format),
            "deflated_sharpe": ("Deflated", "{:.2f}".format),
            "max_drawdown": ("Largest fall", percent),
            "time_in_market": ("Time invested", "{:.0%}".format),
            "turnover": ("Trades a year", "{:,.1f}".format),
            "break_even_bps": ("Break-even cost", "{:,.1f} bp".format),
        },
    )
