"""Which plots a scored study gets: those of every question, and those of its own."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from nextclose.reporting.outputs import Described
from nextclose.reporting.plots import close, forecast_plots, ranking, score_plots, volatility
from nextclose.reporting.style import Style
from nextclose.reporting.yearly import as_shown

# Each function names a question's own plots. It may replace a shared one, or drop it with None.
OWN_PLOTS: dict[str, Callable[..., Any]] = {
    "close": close.plots,
    "ranking": ranking.plots,
    "volatility": volatility.plots,
}


def one_step_of(table: pd.DataFrame, series: str) -> pd.DataFrame:
    """The one-step forecasts of `series` in a table of predictions."""
    return table[(table["series"] == series) & (table["horizon"] == 1)]


def figures_of(
    result: Described,
    prices: pd.DataFrame,
    split: Mapping[str, Any],
    style: Style,
    series: str,
    zoom: int,
) -> dict[str, Figure]:
    """The plots that apply to the study, by name. Those of a single series show `series`."""
    study, details = result.study, result.details
    tested, every = (
        as_shown(one_step_of(t, series), study, details)
        for t in (result.test_predictions, result.predictions)
    )
    plots: dict[str, Callable[[], Figure | None] | None] = {
        "history": partial(
            forecast_plots.history, prices[prices["series"] == series], split, style
        ),
        "all_splits": partial(forecast_plots.all_splits, every, split, style),
        "forecasts": partial(
            forecast_plots.forecasts, tested, style, zoom, study.leader, study.coverage
        ),
        "ratios": partial(score_plots.ratios, study, style),
        "spread": partial(score_plots.spread, details["by_series"], style),
        "horizons": partial(score_plots.horizons, details["horizons"], style),
        "cumulative_gain": partial(score_plots.cumulative_gain, details["cumulative_gain"], style),
        "periods": partial(score_plots.periods, details["periods"], style),
        "importance": partial(score_plots.importance, details["importance"], style),
        "attention": partial(score_plots.attention, details["attention"], style),
    }
    if own_plots := OWN_PLOTS.get(study.question):
        plots |= own_plots(result, tested, style)
    return {name: figure for name, draw in plots.items() if draw and (figure := draw())}
