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
from matplotlib.lines import Line2D

from nextclose.reporting.plots.sheet import (
    Sheet,
    date_axis,
    dots,
    number_axis,
    stroke,
    styled,
    traced,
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
) -> Sheet:
    """data/clean/prices.csv, with the boundaries in metrics/split.json."""
    rows, sheet = _one(prices, series), Sheet()
    axes = sheet.panel(_title(rows, "the whole history"), "Date", style.label(), 2.6)
    axes.plot(rows["date"], rows["close"], color=INK, linewidth=_weight(rows))
    key = _shade_splits(axes, split, with_dates=True)
    _scales(axes)
    return sheet.finish(key)


@styled()
def all_splits(
    predictions: pd.DataFrame, split: Mapping[str, Any], style: Style, series: str | None = None
) -> Sheet:
    """Forecasts on training, validation and test dates, from metrics/predictions.csv."""
    rows, sheet = _one(predictions, series), Sheet()
    axes = sheet.panel(_title(rows, "forecasts in every split"), "Target date", style.label(), 2.8)
    key = _lines(axes, rows, style)
    key += _shade_splits(axes, split, with_dates=False)
    _scales(axes)
    return sheet.finish(key)


@styled()
def forecasts(
    tested: pd.DataFrame,
    style: Style,
    zoom: int = 60,
    coverage: float = 0.9,
    series: str | None = None,
) -> Sheet:
    """metrics/test_predictions.csv, and a close-up of its last `zoom` dates.

    Ranges drawn over one another cannot be read, so only the most accurate model's is shown.
    """
    rows, sheet = _one(tested, series), Sheet()
    near = rows.tail(zoom)
    when = near["target_date"]
    title = _title(rows, "one-step forecasts of test dates")
    whole = sheet.panel(title, "Target date", style.label(), 1.9)
    _lines(whole, rows, style)
    whole.axvspan(when.iloc[0], when.iloc[-1], color="#eeeeee", linewidth=0, zorder=0)

    title = f"Close-up of the last {len(near):,} dates" if len(near) > 1 else "The only test date"
    axes = sheet.panel(title, "Target date", style.label(), 2.9)
    best = min(style.models, key=lambda name: ((rows[name] - rows["observed_close"]) ** 2).sum())
    band = axes.fill_between(
        when,
        near[f"{best}_lower"],
        near[f"{best}_upper"],
        color=style.pen(best).colour,
        alpha=0.11,
        linewidth=0,
        label=f"{100 * coverage:g}% range, {short(best, 18)}",
    )
    observed, *models = _lines(axes, near, style)
    persistence = axes.plot(when, near["persistence"], **stroke(style, "persistence", zorder=1.9))
    for panel in (whole, axes):
        _scales(panel)
    return sheet.finish([observed, *persistence, *models, band])


@styled()
def intervals(
    tested: pd.DataFrame, style: Style, coverage: float = 0.9, series: str | None = None
) -> Sheet:
    """Each model's errors in metrics/test_predictions.csv, and the range promised for them."""
    rows, sheet = _one(tested, series), Sheet()
    when, observed = rows["target_date"], rows["observed_close"]
    for name in style.models:
        low, high = rows[f"{name}_lower"], rows[f"{name}_upper"]
        inside, error = observed.between(low, high), observed - rows[name]
        title = f"{short(name, 20)}: {inside.mean():.1%} of {style.noun}s fell in its range"
        x = "Target date" if name == style.models[-1] else ""
        axes = sheet.panel(title, x, style.label("Error"), 1.35)
        label = f"{100 * coverage:g}% range"
        band = axes.fill_between(
            when, low - rows[name], high - rows[name], color=RANGE, linewidth=0, label=label
        )
        axes.plot(when[inside], error[inside], **dots(style, name, marker=".", markersize=2.5))
        missed = axes.plot(
            when[~inside], error[~inside], "x", color=INK, markersize=3.5, label="outside it"
        )
        _scales(axes)
    return sheet.finish([band, *missed])


@styled()
def predicted_against_actual(
    tested: pd.DataFrame, style: Style, series: str | None = None
) -> Sheet:
    """metrics/test_predictions.csv as levels, which flatter any forecast, and as changes."""
    rows, sheet = _one(tested, series), Sheet()
    views = [("Levels", 0), ("Changes", rows["previous_close"])]
    for axes, (title, base) in zip(sheet.row(2.3, 2), views, strict=True):
        key: list[Artist] = []
        # Forecasts often coincide, so each model's points are smaller than those beneath.
        for name, size in zip(style.models, np.linspace(5.5, 2.5, len(style.models)), strict=True):
            look = dots(style, name, markersize=size, markeredgewidth=0)
            key += axes.plot(rows["observed_close"] - base, rows[name] - base, **look)
        ends = [*axes.get_xlim(), *axes.get_ylim()]
        limits = min(ends), max(ends)
        key += axes.plot(limits, limits, color=INK, linewidth=0.8, label="perfect")
        axes.set(title=title, xlim=limits, ylim=limits)
        axes.set(xlabel=style.label("Observed"), ylabel=style.label("Forecast"))
        number_axis(axes.xaxis, 3)
        number_axis(axes.yaxis, 3)
    return sheet.finish(key)


def _one(table: pd.DataFrame, series: str | None) -> pd.DataFrame:
    rows = table[table["series"] == (series or table["series"].iloc[0])]
    return rows[rows["horizon"] == 1] if {"horizon", "target_date"} <= set(rows) else rows


def _title(rows: pd.DataFrame, what: str) -> str:
    name = rows["series"].iloc[0]
    return what.capitalize() if name == "series" else f"{short(name, 22)}: {what}"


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

    # As lines, the last model would bury the rest. As dots, they can take turns to be on top.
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
                label += f": {part['first']} to {part['last']}, {part['dates']:,} dates"
            first, last = dates.date2num(np.array([part["first"], part["last"]], "datetime64[D]"))
            key.append(
                axes.axvspan(first, last, fc=colour, ec="#999999", lw=0.6, zorder=0, label=label)
            )
    return key


def _scales(axes: Axes) -> None:
    date_axis(axes)
    number_axis(axes.yaxis)
