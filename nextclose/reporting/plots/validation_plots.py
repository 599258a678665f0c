"""Plots of the tuning loop. Nothing here has seen a test date."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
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
    styled,
    with_legend,
)
from nextclose.reporting.style import INK, Style, short

# A model's candidates after its best few share one row.
NAMED_TRIALS = 6
RIVAL_CURVES = 8
LOWEST: dict[str, Any] = {
    "color": INK, "linestyle": "", "marker": "o", "markersize": 9, "markerfacecolor": "none",
    "label": "lowest",
}  # fmt: skip


@styled()
def comparison(trials: pd.DataFrame, style: Style) -> Figure:
    """Every candidate's validation error, from metrics/trials.csv. The chosen ones are filled."""
    if trials[style.ratio_column].isna().all():
        figure, (axes,) = new_figure(Panel("Validation error of each candidate", "", "", 0.1))
        axes.text(0, 0.5, "There is no validation split, so nothing was compared.")
        axes.set_axis_off()
        return figure

    better = "higher" if style.is_ic else "lower"
    rows: list[tuple[str, str, pd.DataFrame]] = []
    for model in style.models:
        own = _ranked(trials, model, style)
        named = len(own) if len(own) <= NAMED_TRIALS + 1 else NAMED_TRIALS
        for place, words in enumerate(_row_names(own).iloc[:named]):
            rows.append((model, words, own.iloc[[place]]))
        if len(own) > named:
            rows.append((model, f"{len(own) - named:,} others", own.iloc[named:]))
    figure, (axes,) = new_figure(
        Panel(
            f"Validation {style.score}{style.all_steps} ({better} is better)",
            style.ratio_label,
            "",
            0.3 * len(rows) + 0.3,
        )
    )
    for row, (model, _, shown) in enumerate(rows):
        _trials(axes, shown[style.ratio_column], pd.Series(row, shown.index), shown, model, style)
    name_rows(axes, [f"{short(model, 18)}: {words}" for model, words, _ in rows], 28)
    number_axis(axes.xaxis, 3)
    return with_legend(figure, [*_choice_key(), reference_line(axes.axvline, style)])


@styled()
def search(trials: pd.DataFrame, style: Style) -> Figure | None:
    """Validation error against each setting that varied. None if only lookbacks did."""
    varied = []
    for model, own in trials.groupby("model", sort=False):
        settings = _varied(own)
        if set(settings) - {"lookback"}:
            varied += [(str(model), own, settings[key]) for key in settings]
    if not varied:
        return None
    figure, panels = new_figure(
        *(
            Panel(
                f"{short(model, 20)}: validation {style.score}",
                str(values.name),
                style.ratio_label,
                1.7,
            )
            for model, _, values in varied
        )
    )
    for axes, (model, own, values) in zip(panels, varied, strict=True):
        distinct = values.drop_duplicates()
        order = list(distinct.sort_values(key=lambda v: pd.to_numeric(v, errors="coerce")))
        _trials(axes, values.map(order.index), own[style.ratio_column], own, model, style)
        every = math.ceil(len(order) * (min(max(map(len, order)), 10) + 1) / 38)
        axes.set_xticks(range(0, len(order), every), [short(v, 10) for v in order[::every]])
        axes.set_xlim(-0.5, len(order) - 0.5)
        number_axis(axes.yaxis, 4)
    return with_legend(figure, _choice_key())


@styled()
def learning_curves(curves: pd.DataFrame, trials: pd.DataFrame, style: Style) -> Figure | None:
    """Loss by epoch, from metrics/learning_curves.csv. None if no model has epochs.

    The two losses may lie too far apart to show a shape, so validation has a close-up as well.
    """
    curves = curves.dropna(subset=["train_loss", "validation_loss"], how="all")
    if curves.empty:
        return None
    models, validated = list(curves["model"].unique()), curves["validation_loss"].notna().any()
    layout = []
    for model in models:
        layout.append(Panel(short(model, 20), "Epoch", "Loss", 1.4))
        layout += [Panel("Validation close-up", "Epoch", "", 1.4)] if validated else []
    columns = len(layout) // len(models)
    figure, every = new_figure(*layout, columns=columns)
    for row, model in enumerate(models):
        panels = every[row * columns : (row + 1) * columns]
        tried = curves[curves["model"] == model]
        chosen, *rivals = (
            tried[tried["candidate"] == candidate]
            for candidate in _ranked(trials, model, style)["candidate"].head(1 + RIVAL_CURVES)
        )
        colour = style.pen(model).colour
        look: dict[str, Any] = {
            "color": colour,
            "marker": "o" if len(chosen) <= 21 else "",
            "markersize": 3.5,
        }
        panels[0].plot(chosen["epoch"], chosen["train_loss"], linestyle="--", **look)
        if validated:
            for axes in panels:
                axes.plot(chosen["epoch"], chosen["validation_loss"], **look)
            for own in rivals:
                axes.plot(own["epoch"], own["validation_loss"], color=colour, alpha=0.3)
            lowest = chosen.loc[chosen["validation_loss"].idxmin()]
            axes.plot(lowest["epoch"], lowest["validation_loss"], **LOWEST)
            axes.margins(0.08)
            # The steep first epochs are in the other panel.
            losses = chosen["validation_loss"]
            low, later = losses.min(), losses.loc[losses.idxmin() :].max()
            reach = max(4 * (losses.median() - low), 1.1 * (later - low))
            if losses.max() - low > 2 * reach > 0:
                axes.set_ylim(low - 0.1 * reach, low + reach)
        for axes in panels:
            _loss_axes(axes)
    key = [Line2D([], [], color=INK, linestyle="--", label="training")]
    if validated:
        key += [Line2D([], [], color=INK, label="validation"), Line2D([], [], **LOWEST)]
    if (curves.groupby("model")["candidate"].nunique() > 1).any():
        key.append(Line2D([], [], color=INK, alpha=0.3, label="not chosen"))
    return with_legend(figure, key)


def _loss_axes(axes: Axes) -> None:
    count_axis(axes.xaxis)
    low, high = axes.dataLim.intervaly
    if axes.get_autoscaley_on() and 0 < 30 * low < high:
        axes.set_yscale("log")
        axes.minorticks_off()
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        number_axis(axes.yaxis, 4)


def _ranked(trials: pd.DataFrame, model: str, style: Style) -> pd.DataFrame:
    own = trials[trials["model"] == model]
    best_first = [False, not style.is_ic]
    return own.sort_values(["chosen", style.ratio_column], ascending=best_first, kind="stable")


def _varied(trials: pd.DataFrame) -> pd.DataFrame:
    """A column of text for each setting in which one model's `trials` differ."""
    table = trials.filter(regex=r"^lookback$|^searched\.").dropna(axis=1, how="all")
    table = table.rename(columns=lambda name: name.removeprefix("searched.")).fillna("None")
    table = table.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))
    return table.loc[:, table.nunique() > 1]


def _row_names(trials: pd.DataFrame) -> pd.Series:
    varied = _varied(trials)
    if varied.empty:
        return trials["settings"]
    return varied.apply(lambda row: ", ".join(f"{k} {v}" for k, v in row.items()), axis=1)


def _trials(
    axes: Axes, x: pd.Series, y: pd.Series, trials: pd.DataFrame, model: str, style: Style
) -> None:
    for chosen in sorted(set(trials["chosen"])):
        own = trials["chosen"] == chosen
        fill = style.pen(model).colour if chosen else "none"
        axes.plot(x[own], y[own], **dots(style, model, markersize=8, markerfacecolor=fill))


def _choice_key() -> list[Line2D]:
    return [
        Line2D([], [], color=INK, marker="o", linestyle="", markerfacecolor=fill, label=label)
        for label, fill in (("chosen", INK), ("not chosen", "none"))
    ]
