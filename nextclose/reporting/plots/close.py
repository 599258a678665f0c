"""The plots that only the close question has: intervals, changes and the trading check."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from nextclose.reporting.outputs import Described
from nextclose.reporting.plots.figures import (
    Panel,
    dots,
    new_figure,
    number_axis,
    styled,
    time_axes,
    traced,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short

RANGE = "#c9d6e3"


def plots(
    result: Described, rows: pd.DataFrame, style: Style
) -> dict[str, Callable[[], Figure | None]]:
    """What draws each plot. `rows` are the one-step test forecasts of the series that is shown."""
    study = result.study
    return {
        "intervals": partial(intervals, rows, style, study.coverage, study.test.series > 1),
        "predicted_against_actual": partial(predicted_against_actual, rows, style),
        "equity": partial(equity, result.details, style),
    }


@styled()
def intervals(rows: pd.DataFrame, style: Style, coverage: float, many: bool) -> Figure:
    """Each model's errors in metrics/test_predictions.csv, and the range promised for them."""
    when, observed = rows["target_date"], rows["observed_close"]
    inside = {
        name: observed.between(rows[f"{name}_lower"], rows[f"{name}_upper"])
        for name in style.models
    }
    series = f" on {short(rows['series'].iloc[0], 12)}" if many else ""
    where = series + style.first_step
    titles = [
        f"{short(name, 20)}{where}: {hit.mean():.1%} in range" for name, hit in inside.items()
    ]
    figure, panels = new_figure(*(Panel(title, "", style.label("Error"), 1.1) for title in titles))
    panels[-1].set_xlabel("Target date")
    for axes, (name, hit) in zip(panels, inside.items(), strict=True):
        low, high, error = rows[f"{name}_lower"], rows[f"{name}_upper"], observed - rows[name]
        label = f"{100 * coverage:g}% range"
        band = axes.fill_between(
            when, low - rows[name], high - rows[name], color=RANGE, linewidth=0, label=label
        )
        axes.plot(when[hit], error[hit], **dots(style, name, marker=".", markersize=2.5))
        missed = axes.plot(
            when[~hit], error[~hit], "x", color=INK, markersize=3.5, label="outside it"
        )
        time_axes(axes)
    return with_legend(figure, [band, *missed])


@styled()
def predicted_against_actual(rows: pd.DataFrame, style: Style) -> Figure:
    """metrics/test_predictions.csv as levels, which flatter any forecast, and as changes."""
    labels = style.label("Observed"), style.label("Forecast")
    figure, panels = new_figure(
        Panel("Levels", *labels, 1.8), Panel("Changes", labels[0], "", 1.8), columns=2
    )
    for axes, base in zip(panels, [0, rows["previous_close"]], strict=True):
        key: list[Artist] = []
        # Forecasts often coincide, so each model's points are smaller than those beneath.
        for name, size in zip(style.models, np.linspace(5.5, 2.5, len(style.models)), strict=True):
            look = dots(style, name, markersize=size, markeredgewidth=0)
            key += axes.plot(rows["observed_close"] - base, rows[name] - base, **look)
        ends = [*axes.get_xlim(), *axes.get_ylim()]
        limits = min(ends), max(ends)
        key += axes.plot(limits, limits, color=INK, linewidth=0.8, label="perfect")
        axes.set(xlim=limits, ylim=limits)
        number_axis(axes.xaxis, 3)
        number_axis(axes.yaxis, 3)
    return with_legend(figure, key)


@styled()
def equity(details: Mapping[str, pd.DataFrame], style: Style) -> Figure | None:
    """The value of equal stakes in each series, at both of the prices that trades are filled at."""
    tables = details["equity"], details["best_case_equity"]
    if tables[0].empty:
        return None
    price = details["equal_stakes"]["traded_at"].iloc[0]
    figure, panels = new_figure(
        Panel(f"Filled at the {price}, after costs", "", "Value of a stake of 1", 1.7),
        Panel("Filled at the origin's close (the best case)", "Date", "Value of a stake of 1", 1.7),
    )
    for axes, table in zip(panels, tables, strict=True):
        when, hold = table.iloc[:, 0], table.iloc[:, 1]
        key = axes.plot(when, hold, color=INK, linewidth=0.8, label=hold.name, zorder=3)
        for name in style.models:
            key += axes.plot(when, table[name], **traced(style, name, len(table) // 5))
        time_axes(axes)
    return with_legend(figure, key)
