"""Plots of one series and its one-step forecasts, for any question."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import pandas as pd
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nextclose.reporting.plots.figures import (
    Panel,
    dots,
    new_figure,
    stroke,
    styled,
    time_axes,
    traced,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short

SPLITS = {
    "train": ("training", "#ffffff"),
    "validation": ("validation", "#fbf1d9"),
    "test": ("test", "#e3edf6"),
}
# With more dates than this, markers would hide the lines.
MARKED_DATES = 90


@styled()
def history(rows: pd.DataFrame, split: Mapping[str, Any], style: Style) -> Figure:
    """One series' rows of data/clean/prices.csv, with the boundaries in metrics/split.json."""
    figure, (axes,) = new_figure(
        Panel(title_of(rows, "the whole history"), "Date", style.label(), 2.0)
    )
    axes.plot(rows["date"], rows["close"], color=INK, linewidth=_weight(rows))
    key = _shade_splits(axes, split, with_dates=True)
    time_axes(axes)
    return with_legend(figure, key)


@styled()
def all_splits(rows: pd.DataFrame, split: Mapping[str, Any], style: Style) -> Figure:
    """Forecasts on the dates of every split that has any, from metrics/predictions.csv."""
    title = "one-step forecasts, all splits"
    if rows["target_date"].min() > pd.Timestamp(split["train"]["last"]):
        title, split = "forecasts after training", {**split, "train": {"dates": 0}}
    figure, (axes,) = new_figure(
        Panel(title_of(rows, title), "Target date", style.outcome_label, 2.2)
    )
    key = _lines(axes, rows, style)
    key += _shade_splits(axes, split, with_dates=False)
    time_axes(axes)
    return with_legend(figure, key)


@styled()
def forecasts(rows: pd.DataFrame, style: Style, zoom: int, banded: str, coverage: float) -> Figure:
    """One series' rows of metrics/test_predictions.csv, and a close-up of the last `zoom` dates.

    Overlapping ranges cannot be read, so only that of the model `banded` is shown, if it has one.
    """
    near = rows.tail(zoom)
    when = near["target_date"]
    closer = f"Close-up of the last {len(near):,} dates" if len(near) > 1 else "The only test date"
    figure, (whole, axes) = new_figure(
        Panel(title_of(rows, "one-step test forecasts"), "", style.outcome_label, 1.6),
        Panel(closer, "Target date", style.outcome_label, 2.4),
    )
    _lines(whole, rows, style)
    whole.axvspan(when.iloc[0], when.iloc[-1], color="#eeeeee", linewidth=0, zorder=0)
    observed, *key = _lines(axes, near, style)
    key += axes.plot(when, near[style.reference], **stroke(style, style.reference, zorder=1.9))
    if f"{banded}_lower" in near:
        colour = style.pen(banded).colour
        band = axes.fill_between(
            when,
            near[f"{banded}_lower"],
            near[f"{banded}_upper"],
            facecolor=(colour, 0.2),
            edgecolor=(colour, 0.6),
            linewidth=0.6,
            label=f"{100 * coverage:g}% range, {short(banded, 18)}",
        )
        key.append(band)
    for panel in (whole, axes):
        time_axes(panel)
    return with_legend(figure, [observed, *key])


def title_of(rows: pd.DataFrame, what: str) -> str:
    """A title that starts with the name of the series in `rows`, if it has one."""
    name = rows["series"].iloc[0]
    return what.capitalize() if name == "series" else f"{short(name, 18)}: {what}"


def _weight(rows: pd.DataFrame) -> float:
    return 1.3 if len(rows) < 300 else 0.9 if len(rows) < 1500 else 0.6


def _lines(axes: Axes, rows: pd.DataFrame, style: Style) -> list[Artist]:
    """The observed values, then each model's forecasts."""
    when, count = rows["target_date"], len(style.models)
    observed: dict[str, Any] = {"color": INK, "label": "observed", "zorder": 3}
    if len(rows) <= MARKED_DATES:
        key = axes.plot(
            when, rows[style.observed_column], "o-", linewidth=1.5, markersize=3, **observed
        )
        gap = count if len(rows) > 2 * count else 1
        for name in style.models:
            key += axes.plot(when, rows[name], **traced(style, name, gap, linewidth=1))
        return [*key]

    # Lines would hide one another, so forecasts are dots, and each model is on top in turn.
    weight = _weight(rows)
    key = axes.plot(when, rows[style.observed_column], linewidth=0.8 * weight**2, **observed)
    for layer, (place, name) in product(range(count), enumerate(style.models)):
        own = rows.iloc[(layer + place) % count :: count]
        look = dots(style, name, marker="o", markersize=min(3 * weight, 3.5), markeredgewidth=0)
        axes.plot(own["target_date"], own[name], **look)
    return [*key, *_dot_key(style)]


def _dot_key(style: Style) -> list[Artist]:
    return [Line2D([], [], **dots(style, name, marker="o")) for name in style.models]


def _shade_splits(axes: Axes, split: Mapping[str, Any], with_dates: bool) -> list[Artist]:
    key: list[Artist] = []
    for name, (label, colour) in SPLITS.items():
        if (part := split[name])["dates"]:
            if with_dates:
                label += f": {part['first']} to {part['last']}"
            first, last = dates.date2num(pd.to_datetime([part["first"], part["last"]]))
            key.append(
                axes.axvspan(first, last, fc=colour, ec="#999999", lw=0.6, zorder=0, label=label)
            )
    return key
