"""Plots of one series and its one-step forecasts.

Each takes a table of any number of series, and draws the first unless `series` names another.
"""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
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
    number_axis,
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
RANGE = "#c9d6e3"
# With more dates than this, markers would hide the lines.
MARKED_DATES = 90


@styled()
def history(
    prices: pd.DataFrame, split: Mapping[str, Any], style: Style, series: str | None = None
) -> Figure:
    """data/clean/prices.csv, with the boundaries in metrics/split.json."""
    rows = _one(prices, series)
    figure, (axes,) = new_figure(
        Panel(_title(rows, "the whole history"), "Date", style.label(), 2.0)
    )
    axes.plot(rows["date"], rows["close"], color=INK, linewidth=_weight(rows))
    key = _shade_splits(axes, split, with_dates=True)
    time_axes(axes)
    return with_legend(figure, key)


@styled()
def all_splits(
    predictions: pd.DataFrame, split: Mapping[str, Any], style: Style, series: str | None = None
) -> Figure:
    """Forecasts on training, validation and test dates, from metrics/predictions.csv."""
    rows = _one(predictions, series)
    figure, (axes,) = new_figure(
        Panel(_title(rows, "forecasts in every split"), "Target date", style.label(), 2.2)
    )
    key = _lines(axes, rows, style)
    key += _shade_splits(axes, split, with_dates=False)
    time_axes(axes)
    return with_legend(figure, key)


@styled()
def forecasts(
    tested: pd.DataFrame,
    style: Style,
    zoom: int = 60,
    coverage: float = 0.9,
    series: str | None = None,
) -> Figure:
    """metrics/test_predictions.csv, and a close-up of its last `zoom` dates.

    Ranges drawn over one another cannot be read, so only the most accurate model's is shown.
    """
    rows = _one(tested, series)
    near = rows.tail(zoom)
    when = near["target_date"]
    closer = f"Close-up of the last {len(near):,} dates" if len(near) > 1 else "The only test date"
    figure, (whole, axes) = new_figure(
        Panel(_title(rows, "one-step forecasts of test dates"), "", style.label(), 1.6),
        Panel(closer, "Target date", style.label(), 2.4),
    )
    _lines(whole, rows, style)
    whole.axvspan(when.iloc[0], when.iloc[-1], color="#eeeeee", linewidth=0, zorder=0)
    best = min(style.models, key=lambda name: ((rows[name] - rows["observed_close"]) ** 2).sum())
    band = axes.fill_between(
        when,
        near[f"{best}_lower"],
        near[f"{best}_upper"],
        color=style.pen(best).colour,
        alpha=0.2,
        linewidth=0,
        label=f"{100 * coverage:g}% range, {short(best, 18)}",
    )
    observed, *models = _lines(axes, near, style)
    persistence = axes.plot(when, near["persistence"], **stroke(style, "persistence", zorder=1.9))
    for panel in (whole, axes):
        time_axes(panel)
    return with_legend(figure, [observed, *persistence, *models, band])


@styled()
def intervals(
    tested: pd.DataFrame, style: Style, coverage: float = 0.9, series: str | None = None
) -> Figure:
    """Each model's errors in metrics/test_predictions.csv, and the range promised for them."""
    rows = _one(tested, series)
    when, observed = rows["target_date"], rows["observed_close"]
    inside = {
        name: observed.between(rows[f"{name}_lower"], rows[f"{name}_upper"])
        for name in style.models
    }
    titles = [
        f"{short(name, 20)}: {hit.mean():.1%} fell in its range" for name, hit in inside.items()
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
def predicted_against_actual(
    tested: pd.DataFrame, style: Style, series: str | None = None
) -> Figure:
    """metrics/test_predictions.csv as levels, which flatter any forecast, and as changes."""
    rows = _one(tested, series)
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


def _one(table: pd.DataFrame, series: str | None) -> pd.DataFrame:
    rows = table[table["series"] == (series or table["series"].iloc[0])]
    return rows[rows["horizon"] == 1] if {"horizon", "target_date"} <= set(rows) else rows


def _title(rows: pd.DataFrame, what: str) -> str:
    name = rows["series"].iloc[0]
    return what.capitalize() if name == "series" else f"{short(name, 18)}: {what}"


def _weight(rows: pd.DataFrame) -> float:
    return 1.3 if len(rows) < 300 else 0.9 if len(rows) < 1500 else 0.6


def _lines(axes: Axes, rows: pd.DataFrame, style: Style) -> list[Artist]:
    """The observed values, then each model's forecasts."""
    when, count = rows["target_date"], len(style.models)
    observed: dict[str, Any] = {"color": INK, "label": "observed", "zorder": 3}
    if len(rows) <= MARKED_DATES:
        key = axes.plot(when, rows["observed_close"], "o-", linewidth=1.5, markersize=3, **observed)
        gap = count if len(rows) > 2 * count else 1
        for name in style.models:
            key += axes.plot(when, rows[name], **traced(style, name, gap, linewidth=1))
        return [*key]

    # Lines would hide one another, so forecasts are dots, and each model is on top in turn.
    weight = _weight(rows)
    key = axes.plot(when, rows["observed_close"], linewidth=0.8 * weight**2, **observed)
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
