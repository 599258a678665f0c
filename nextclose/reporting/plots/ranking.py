"""The plots of the ranking question: its ICs, quantiles, portfolios and universe."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from nextclose.reporting.outputs import Described
from nextclose.reporting.plots.figures import (
    Panel,
    count_axis,
    new_figure,
    number_axis,
    reference_line,
    styled,
    time_axes,
    traced,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short

# The shared plots that show one series, or errors.
UNSUITED = ("history", "all_splits", "forecasts", "ratios", "spread", "cumulative_gain")


def plots(
    result: Described, rows: pd.DataFrame, style: Style
) -> dict[str, Callable[[], Figure | None] | None]:
    details = result.details
    ics = details["ic"][details["ic"]["horizon"] == 1]
    return dict.fromkeys(UNSUITED) | {
        "cumulative_ic": partial(cumulative_ic, ics, style),
        "universe": partial(universe, ics),
        "quantile_returns": partial(quantile_returns, details["quantiles"], style),
        "equity": partial(equity, details["equity"], "long-short", style),
        "long_only": partial(equity, details["equity"], "long-only", style),
    }


@styled()
def cumulative_ic(ics: pd.DataFrame, style: Style) -> Figure:
    """The running total of each date's rank IC, from one step of metrics/details/ic.csv."""
    title = f"Cumulative rank IC{style.first_step} (higher is better)"
    figure, (axes,) = new_figure(Panel(title, "Target date", "Sum of rank ICs", 2.1))
    key: list[Artist] = [reference_line(axes.axhline, style)]
    for name in (*style.benchmarks[1:], *style.models):
        look = traced(style, name, len(ics) // 5)
        key += axes.plot(ics["target_date"], ics[name].cumsum(), **look)
    time_axes(axes)
    return with_legend(figure, key)


@styled()
def universe(ics: pd.DataFrame) -> Figure | None:
    """How many series were ranked on each test date. None if that never changed."""
    if ics["ranked"].nunique() == 1:
        return None
    figure, (axes,) = new_figure(Panel("Series ranked in the test", "Origin date", "Series", 1.2))
    axes.step(ics["origin_date"], ics["ranked"], where="post", color=INK, linewidth=1)
    time_axes(axes)
    axes.set_ylim(0, 1.1 * ics["ranked"].max())
    count_axis(axes.yaxis)
    return figure


@styled()
def quantile_returns(table: pd.DataFrame, style: Style) -> Figure:
    """Each quantile's return over the whole horizon, from metrics/details/quantiles.csv."""
    step = table["horizon"].max()
    table, names = table[table["horizon"] == step], (*style.benchmarks[1:], *style.models)
    title = f"Mean return by quantile, {step} step{'s' * int(step > 1)} ahead"
    figure, (axes,) = new_figure(
        Panel(title, "Quantile of the forecast (1 is the lowest)", "Above average (bp)", 2.1)
    )
    width, key = 0.8 / len(names), []
    for place, name in enumerate(names):
        own = table[table["model"] == name]
        x = own["quantile"] + width * (place + 0.5) - 0.4
        points, colour = 1e4 * own["excess_return"], style.pen(name).colour
        key.append(axes.bar(x, points, width, color=colour, label=short(name, 24)))
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_xticks(np.unique(table["quantile"]))
    axes.grid(False, axis="x")
    number_axis(axes.yaxis)
    return with_legend(figure, key)  # type: ignore[arg-type]


@styled()
def equity(table: pd.DataFrame, portfolio: str, style: Style) -> Figure:
    """A panel for each price that trades were filled at, from metrics/details/equity.csv."""
    by_price = list(table[table["portfolio"] == portfolio].groupby("traded_at", sort=False))
    figure, panels = new_figure(
        *(
            Panel(
                f"{portfolio.capitalize()} after costs, at the {price}", "Date", "Value of 1", 1.7
            )
            for price, _ in by_price
        )
    )
    key: dict[str, Artist] = {}
    for axes, (_, rows) in zip(panels, by_price, strict=True):
        axes.axhline(1, color="#999999", linewidth=0.8)
        for name, own in rows.groupby("model", sort=False):
            look = {"color": INK, "linewidth": 1.2, "label": name}
            if name in (*style.benchmarks, *style.models):
                look = traced(style, str(name), len(own) // 5)
            (key[str(name)],) = axes.plot(own["date"], own["value"], **look)
        time_axes(axes)
        # On a linear scale, one portfolio that multiplies would flatten all the others.
        if rows["value"].max() > 10:
            axes.set_yscale("log")
            axes.minorticks_off()
            axes.yaxis.set_major_formatter("{x:g}")
    return with_legend(figure, list(key.values()))
