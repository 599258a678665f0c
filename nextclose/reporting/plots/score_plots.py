"""Plots of test scores and diagnostics. One that does not apply to a study is None."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nextclose.reporting.plots.figures import (
    Panel,
    count_axis,
    dots,
    name_rows,
    new_figure,
    number_axis,
    reference_line,
    stroke,
    styled,
    time_axes,
    traced,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short
from nextclose.scoring.results import Verdicts

FAR_BEHIND = 1.5
NAMED_FEATURES = 12
STUB_YEAR = 0.1


@styled()
def ratios(study: Verdicts, style: Style) -> Figure:
    """Each forecaster's test error with its bootstrap interval."""
    standings = {name: own for name, own in study.models.items() if name != study.reference}
    median = ", median series" if study.test.series > 1 else ""
    views = {f"Test error{median}{style.all_steps}": standings}
    # One model far behind would squeeze the others into a dot.
    near = {name: own for name, own in standings.items() if own.ratio < FAR_BEHIND}
    if 0 < len(near) < len(standings):
        views["Close-up of the better ones"] = near
    x = f"{style.ratio_label} (lower is better)"
    figure, panels = new_figure(*(Panel(t, x, "", 0.3 * len(v) + 0.2) for t, v in views.items()))
    for axes, shown in zip(panels, views.values(), strict=True):
        for row, (name, own) in enumerate(shown.items()):
            if own.ratio_low is not None:
                look = stroke(style, name, linestyle="-", linewidth=2, label=None)
                axes.plot(np.array([own.ratio_low, own.ratio_high]), [row, row], **look)
            axes.plot(own.ratio, row, **dots(style, name, markersize=8))
        name_rows(axes, list(shown))
        number_axis(axes.xaxis, 4)
        key = [reference_line(axes.axvline, style)]
    if own.ratio_low is not None:
        label = f"{100 * (1 - study.significance):g}% interval"
        key.append(Line2D([], [], color=INK, linewidth=2, label=label))
    return with_legend(figure, key)


@styled()
def spread(table: pd.DataFrame, style: Style) -> Figure | None:
    """A point per series and model, from metrics/details/by_series.csv. The extremes are named."""
    count = table["series"].nunique()
    if count < 2:
        return None
    title = f"Test error on each of {count:,} series{style.all_steps}"
    x = f"{style.ratio_label} (lower is better)"
    figure, (axes,) = new_figure(Panel(title, x, "", 0.75 * len(style.models) + 0.2))
    ratios = table.pivot(index="series", columns="model", values=style.ratio_column)
    middle = (np.nanmin(ratios[list(style.models)]) + np.nanmax(ratios[list(style.models)])) / 2
    for row, name in enumerate(style.models):
        own = ratios[name].dropna().sort_values()
        # Multiples of the golden ratio jitter the points evenly without random numbers.
        heights = row + 0.3 * (np.arange(len(own)) * 0.618034 % 1 - 0.5)
        # The best series is named above its row and the worst below, so the names cannot collide.
        heights[[0, -1]] = row - 0.15, row + 0.15
        size = 5 if count <= 100 else 3
        axes.plot(own, heights, **dots(style, name, markersize=size, alpha=0.7, markeredgewidth=0))
        for place, rise, side in ((0, 3, "bottom"), (-1, -4, "top")):
            point = own.iloc[place], heights[place]
            edge = "left" if point[0] < middle else "right"
            label = short(own.index[place], 12)
            axes.annotate(
                label, point, (0, rise), textcoords="offset points", ha=edge, va=side, size=10
            )
        median = axes.plot([own.median()] * 2, [row - 0.18, row + 0.18], color=INK, label="median")
    name_rows(axes, style.models)
    number_axis(axes.xaxis, 4)
    return with_legend(figure, [reference_line(axes.axvline, style), *median])


@styled()
def horizons(table: pd.DataFrame, style: Style) -> Figure | None:
    """Test error by steps ahead, from metrics/details/horizons.csv."""
    if table["horizon"].max() == 1:
        return None
    figure, (axes,) = new_figure(
        Panel(f"Test {style.score} at each step", "Steps ahead", style.ratio_label, 2.0)
    )
    key: list[Artist] = [reference_line(axes.axhline, style)]
    for name, own in table[table["model"] != style.reference].groupby("model", sort=False):
        look = stroke(style, str(name), marker=style.pen(str(name)).marker, markersize=5)
        key += axes.plot(own["horizon"], own[style.ratio_column], **look)
    count_axis(axes.xaxis)
    number_axis(axes.yaxis)
    return with_legend(figure, key)


@styled()
def cumulative_gain(table: pd.DataFrame, style: Style) -> Figure:
    """When each forecaster gained or lost, from metrics/details/cumulative_gain.csv."""
    names = list(table.columns[1:])
    views = {f"Gain over {style.reference}{style.first_step} (higher is better)": names}
    # A model that fails outright flattens every other line.
    sound = [name for name in names if table[name].min() > -1]
    if sound != names and set(sound) & set(style.models):
        views["The same, without losses of over 100%"] = sound
    figure, panels = new_figure(
        *(Panel(t, "Target date", "Share of loss saved", 1.9) for t in views)
    )
    key = {}
    for axes, shown in zip(panels, views.values(), strict=True):
        key[style.reference] = reference_line(axes.axhline, style, 0)
        for name in shown:
            look = traced(style, name, len(table) // 5)
            (key[name],) = axes.plot(table["target_date"], table[name], **look)
        time_axes(axes, percent=True)
    return with_legend(figure, list(key.values()))


@styled()
def periods(table: pd.DataFrame, style: Style) -> Figure | None:
    """Error by year and in other periods, from metrics/details/periods.csv; median series."""
    years = table.loc[table["grouping"] == "year", "dates"]
    # A few dates of a year at either end of the test are mostly noise, and would set the scale.
    table = table[(table["grouping"] != "year") | (table["dates"] >= years.max() * STUB_YEAR)]
    medians = table.astype({"period": str}).pivot_table(
        style.ratio_column, "period", "model", "median"
    )
    if len(medians) == 1:
        return None
    # Years sort before "calm" and "volatile", which a gap sets apart.
    is_year = medians.index.str.isdigit()
    every = -(-is_year.sum() // 4)
    places = np.arange(len(medians)) + np.cumsum(~is_year) * (every - 0.7)
    figure, (axes,) = new_figure(
        Panel(f"Test {style.score} by period{style.first_step}", "Period", style.ratio_label, 2.0)
    )
    key: list[Artist] = [reference_line(axes.axhline, style)]
    names = [name for name in table["model"].unique() if name != style.reference]
    for place, name in enumerate(names):
        beside = 0.5 * ((place + 0.5) / len(names) - 0.5)
        key += axes.plot(places + beside, medians[name], **dots(style, name, markersize=6))
    named = ~is_year | (np.arange(len(medians)) % every == 0)
    axes.set_xticks(places[named], medians.index[named])
    if not is_year.all():
        axes.axvline(
            (places[is_year][-1] + places[~is_year][0]) / 2, color="#999999", linewidth=0.8
        )
    axes.grid(False, axis="x")
    number_axis(axes.yaxis)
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
