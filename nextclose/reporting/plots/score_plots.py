"""Plots of test scores and diagnostics. One that does not apply to a study is None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nextclose.reporting.plots.figures import (
    Panel,
    count_axis,
    dots,
    level_with_persistence,
    name_rows,
    new_figure,
    number_axis,
    stroke,
    styled,
    time_axes,
    traced,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short

RATIO = "RMSE ÷ persistence's"
FAR_BEHIND = 1.5
NAMED_FEATURES = 12
STUB_YEAR = 0.1


@styled()
def ratios(verdicts: Mapping[str, Any], style: Style) -> Figure:
    """Each forecaster's test error with its bootstrap interval, from metrics/verdicts.json."""
    figures = {name: own for name, own in verdicts["models"].items() if name != "persistence"}
    median = ", median series" if verdicts["test"]["series"] > 1 else ""
    views = {f"Test error{median}": figures}
    # One model far behind would squeeze the others into a dot.
    near = {name: own for name, own in figures.items() if own["rmse_ratio"] < FAR_BEHIND}
    if 0 < len(near) < len(figures):
        views["Close-up of the better ones"] = near
    x = f"{RATIO} (lower is better)"
    figure, panels = new_figure(*(Panel(t, x, "", 0.3 * len(v) + 0.2) for t, v in views.items()))
    for axes, shown in zip(panels, views.values(), strict=True):
        for row, (name, own) in enumerate(shown.items()):
            if own["ratio_low"] is not None:
                look = stroke(style, name, linestyle="-", linewidth=2)
                axes.plot([own["ratio_low"], own["ratio_high"]], [row, row], **look)
            axes.plot(own["rmse_ratio"], row, **dots(style, name, markersize=8))
        name_rows(axes, list(shown))
        number_axis(axes.xaxis, 4)
        key = [level_with_persistence(axes.axvline, style)]
    if own["ratio_low"] is not None:
        label = f"{100 * (1 - verdicts['significance']):g}% interval"
        key.append(Line2D([], [], color=INK, linewidth=2, label=label))
    return with_legend(figure, key)


@styled()
def spread(scores: pd.DataFrame, style: Style) -> Figure | None:
    """A point per series and forecaster, from metrics/scores.csv."""
    one_step = scores[(scores["split"] == "test") & (scores["horizon"] == 1)]
    count = one_step["series"].nunique()
    if count < 2:
        return None
    names = [name for name in one_step["model"].unique() if name != "persistence"]
    title = f"One-step test error on each of {count:,} series"
    figure, (axes,) = new_figure(
        Panel(title, f"{RATIO} (lower is better)", "", 0.6 * len(names) + 0.2)
    )
    for row, name in enumerate(names):
        own = one_step.loc[one_step["model"] == name, "rmse_ratio"].sort_values()
        # Multiples of the golden ratio jitter the points evenly without random numbers.
        heights = row + 0.56 * (np.arange(len(own)) * 0.618034 % 1 - 0.5)
        size = 5 if count <= 100 else 3
        axes.plot(own, heights, **dots(style, name, markersize=size, alpha=0.7, markeredgewidth=0))
        median = axes.plot([own.median()] * 2, [row - 0.38, row + 0.38], color=INK, label="median")
    name_rows(axes, names)
    number_axis(axes.xaxis, 4)
    return with_legend(figure, [level_with_persistence(axes.axvline, style), *median])


@styled()
def horizons(table: pd.DataFrame, style: Style) -> Figure | None:
    """Test error by steps ahead, from metrics/details/horizons.csv."""
    if table["horizon"].max() == 1:
        return None
    figure, (axes,) = new_figure(
        Panel("Test error by horizon", "Horizon (observations ahead)", RATIO, 2.0)
    )
    key: list[Artist] = [level_with_persistence(axes.axhline, style)]
    for name, own in table[table["model"] != "persistence"].groupby("model", sort=False):
        look = stroke(style, str(name), marker=style.pen(str(name)).marker, markersize=5)
        key += axes.plot(own["horizon"], own["rmse_ratio"], **look)
    count_axis(axes.xaxis)
    number_axis(axes.yaxis)
    return with_legend(figure, key)


@styled()
def cumulative_gain(table: pd.DataFrame, style: Style) -> Figure:
    """When each forecaster gained or lost, from metrics/details/cumulative_gain.csv."""
    names = list(table.columns[1:])
    views = {"Gain over persistence (higher is better)": names}
    # A model that fails outright flattens every other line.
    sound = [name for name in names if table[name].min() > -1]
    if sound != names and set(sound) & set(style.models):
        views["The same, without losses of over 100%"] = sound
    figure, panels = new_figure(
        *(Panel(t, "Target date", "Squared error saved", 1.9) for t in views)
    )
    key = {}
    for axes, shown in zip(panels, views.values(), strict=True):
        key["persistence"] = level_with_persistence(axes.axhline, style, 0)
        for name in shown:
            look = traced(style, name, len(table) // 5)
            (key[name],) = axes.plot(table["target_date"], table[name], **look)
        time_axes(axes, percent=True)
    return with_legend(figure, list(key.values()))


@styled()
def periods(table: pd.DataFrame, style: Style) -> Figure:
    """Error by year and by volatility, from metrics/details/periods.csv; the median over series."""
    years = table.loc[table["grouping"] == "year", "dates"]
    # A few dates of a year at either end of the test are mostly noise, and would set the scale.
    table = table[(table["grouping"] != "year") | (table["dates"] >= years.max() * STUB_YEAR)]
    medians = table.astype({"period": str}).pivot_table("rmse_ratio", "period", "model", "median")
    # Years sort before "calm" and "volatile", which a gap sets apart.
    is_year = medians.index.str.isdigit()
    every = -(-is_year.sum() // 4)
    places = np.arange(len(medians)) + np.cumsum(~is_year) * (every - 0.7)
    figure, (axes,) = new_figure(Panel("One-step test error by period", "Period", RATIO, 2.0))
    key: list[Artist] = [level_with_persistence(axes.axhline, style)]
    names = [name for name in table["model"].unique() if name != "persistence"]
    for place, name in enumerate(names):
        beside = 0.5 * ((place + 0.5) / len(names) - 0.5)
        key += axes.plot(places + beside, medians[name], **dots(style, name, markersize=6))
    named = ~is_year | (np.arange(len(medians)) % every == 0)
    axes.set_xticks(places[named], medians.index[named])
    axes.axvline((places[is_year][-1] + places[~is_year][0]) / 2, color="#999999", linewidth=0.8)
    axes.grid(False, axis="x")
    number_axis(axes.yaxis)
    return with_legend(figure, key)


@styled()
def equity(table: pd.DataFrame, style: Style) -> Figure | None:
    """The trading check, from metrics/details/equity.csv."""
    if table.empty:
        return None
    title = "Holding only when a rise is forecast, after costs"
    figure, (axes,) = new_figure(Panel(title, "Date", "Value of a stake of 1", 2.0))
    when, hold = table.iloc[:, 0], table.iloc[:, 1]
    key = axes.plot(when, hold, color=INK, linewidth=0.8, label=hold.name, zorder=3)
    for place, name in enumerate(style.models):
        key += axes.plot(when, table.iloc[:, 2 + place], **traced(style, name, len(table) // 5))
    time_axes(axes)
    return with_legend(figure, key)


@styled()
def importance(table: pd.DataFrame, style: Style) -> Figure | None:
    """The inputs that a model weighed most, from metrics/details/importance.csv."""
    if table.empty:
        return None
    models, layout = list(table.groupby("model", sort=False)), []
    for name, own in models:
        shown = min(len(own), NAMED_FEATURES)
        which = f"top {shown} of {len(own):,} inputs" if len(own) > shown else "inputs"
        title = f"{short(str(name), 14)}: {which} by weight"
        layout.append(Panel(title, "Share of weight", "", 0.24 * shown + 0.2))
    figure, panels = new_figure(*layout)
    for axes, (name, own) in zip(panels, models, strict=True):
        top = own.head(NAMED_FEATURES)
        axes.barh(range(len(top)), top["importance"], 0.7, color=style.pen(str(name)).colour)
        name_rows(axes, list(top["feature"]))
        axes.grid(False, axis="y")
        number_axis(axes.xaxis, 4, percent=True)
    return figure


@styled()
def attention(table: pd.DataFrame, style: Style) -> Figure | None:
    """Where in its window a model looked, from metrics/details/attention.csv."""
    if table.empty:
        return None
    models = list(table.groupby("model", sort=False))
    labels = "Observations before the origin", "Share of attention"
    figure, panels = new_figure(
        *(Panel(f"{short(str(name), 20)}: attention by lag", *labels, 1.6) for name, _ in models)
    )
    for axes, (name, own) in zip(panels, models, strict=True):
        look = stroke(style, str(name), marker="o" if len(own) <= 60 else "", markersize=4)
        axes.plot(own["lag"], own["attention"], **look)
        even = axes.axhline(1 / len(own), color=INK, linewidth=0.8, label="even attention")
        axes.set_ylim(0, 1.15 * own["attention"].max())
        axes.invert_xaxis()
        count_axis(axes.xaxis)
        number_axis(axes.yaxis, 4, percent=True)
    return with_legend(figure, [even])
