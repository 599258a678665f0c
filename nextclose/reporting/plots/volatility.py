"""The plot that only the volatility question has: returns against their value at risk."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from nextclose.reporting.outputs import Described
from nextclose.reporting.plots.figures import (
    Panel,
    new_figure,
    stroke,
    styled,
    time_axes,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short

RETURNS = "#b9c2cb"


def plots(
    result: Described, rows: pd.DataFrame, style: Style
) -> dict[str, Callable[[], Figure | None]]:
    """What draws each plot. `rows` are the one-step test forecasts of the series that is shown."""
    if (table := result.details.get("value_at_risk")) is None:
        return {}
    own = table[table["series"] == rows["series"].iloc[0]]
    names = [result.study.leader, style.reference]
    return {
        "value_at_risk": partial(value_at_risk, own, names, style, result.study.test.series > 1)
    }


@styled()
def value_at_risk(rows: pd.DataFrame, names: list[str], style: Style, many: bool) -> Figure:
    """One series' rows of metrics/details/value_at_risk.csv, with a panel for each of `names`."""
    when, returns = rows["target_date"], rows["observed_return"]
    breaches = {name: -returns > rows[name] for name in names}
    series = f" on {short(rows['series'].iloc[0], 10)}" if many else ""
    titles = [
        f"{short(name, 14)}{series}: {hit.sum():,} breached, {len(hit) / 100:,.1f} expected"
        for name, hit in breaches.items()
    ]
    figure, panels = new_figure(*(Panel(title, "", "Return", 1.7) for title in titles))
    panels[-1].set_xlabel("Target date")
    lines = []
    for axes, (name, hit) in zip(panels, breaches.items(), strict=True):
        bars = axes.vlines(when, 0, returns, RETURNS, linewidth=0.7, label="return")
        label = f"99% VaR, {short(name, 12)}"
        look = stroke(style, name, linestyle="-", linewidth=0.9, label=label)
        lines += axes.plot(when, -rows[name], **look)
        marks = axes.plot(when[hit], returns[hit], "x", color=INK, markersize=5, label="breach")
        axes.sharey(panels[0])
        time_axes(axes, percent=True)
    return with_legend(figure, [bars, *marks, *lines])
