"""What all plots share: their look, panels, axes and PNG files."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib import dates, font_manager, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from matplotlib.transforms import blended_transform_factory

from nextclose.core.files import output_path
from nextclose.reporting.style import INK, Style, short

# At this width in inches, 11-point text is over 10 pixels high when a plot fills a phone's screen.
WIDTH = 5.2
TITLE_LETTERS, LEGEND_LETTERS = 50, 56
# Matplotlib's own font has no Chinese, Japanese or Korean; most systems have one of these.
FALLBACK_FONTS = [
    "Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "PingFang SC",
    "Hiragino Sans GB", "Apple SD Gothic Neo", "Arial Unicode MS",
]  # fmt: skip
LOOK: dict[str, Any] = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": "#999999",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e7e7e7",
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.0,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "path.simplify_threshold": 0.4,
}


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]


@contextmanager
def styled() -> Iterator[None]:
    """The look of every plot. Decorate each function that makes one with `@styled()`."""
    # Starting from the defaults keeps a user's matplotlibrc from changing the files.
    look = matplotlib.style.context(["default", LOOK, {"font.family": _fonts()}])
    with look, warnings.catch_warnings():
        # A character that no installed font has is drawn as a box, which is warning enough.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        yield


class Panel(NamedTuple):
    title: str
    x: str
    y: str
    height: float  # in inches, without the title and the x axis


def new_figure(*panels: Panel, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure and the axes of its `panels`, which fill it row by row."""
    heights = [panel.height for panel in panels[::columns]]
    figure = Figure((WIDTH, sum(heights) + 0.9 * len(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(grid[place], xlabel=panel.x, ylabel=panel.y)
        # Matplotlib's own wrapping would parse a name with dollar signs as a formula.
        title = axes.set_title(textwrap.fill(panel.title, TITLE_LETTERS))
        if columns == 1:
            # The title starts at the figure's edge, so that long row labels cannot push it out.
            at_edge = blended_transform_factory(figure.transFigure, title.get_transform())
            title.set(transform=at_edge, x=0.012)
    return figure, figure.axes


def with_legend(figure: Figure, entries: Sequence[Artist]) -> Figure:
    """`figure`, made taller to hold a legend under its panels."""
    longest = max(len(str(entry.get_label())) for entry in entries)
    lines = math.ceil(len(entries) / max(1, LEGEND_LETTERS // (longest + 5)))
    figure.legend(handles=entries, loc="outside lower center", ncols=-(-len(entries) // lines))
    figure.set_figheight(figure.get_figheight() + 0.24 * lines + 0.15)
    return figure


@styled()
def pixels(figure: Figure, dpi: int) -> np.ndarray:
    """The drawn figure: (height, width, 4)."""
    canvas = FigureCanvasAgg(figure)
    figure.set_dpi(dpi)
    canvas.draw()
    figure.set_layout_engine("none")  # Laying it out again would move it by a pixel here and there.
    return np.asarray(canvas.buffer_rgba())


def png(figure: Figure, dpi: int) -> bytes:
    return _encoded(pixels(figure, dpi), dpi)


def _encoded(drawn: np.ndarray, dpi: int) -> bytes:
    file = io.BytesIO()
    unsigned: dict[str, Any] = {"Software": None}
    imsave(file, drawn, format="png", dpi=dpi, origin="upper", metadata=unsigned)
    return file.getvalue()


def write_pngs(folder: str | Path, figures: Mapping[str, Figure | None], dpi: int) -> None:
    """Write a file for each figure that is not None.

    They are drawn in turn, because a second process spends on imports about what it would save.
    A thread compresses each one meanwhile.
    """
    with ThreadPoolExecutor(1) as thread:
        files = {
            name: thread.submit(_encoded, pixels(figure, dpi), dpi)
            for name, figure in figures.items()
            if figure
        }
    for name, file in files.items():
        output_path(Path(folder, f"{name}.png")).write_bytes(file.result())


class Numbers(ticker.Formatter):
    """Tick labels that stay short and distinct, for prices from a millionth to a billion."""

    def __init__(self, ending: str = "", factor: float = 1) -> None:
        self.ending, self.factor = ending, factor

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x * self.factor:g}{self.ending}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        ticks = np.asarray(values, float) * self.factor
        if len(ticks) < 2:
            return [self(value) for value in values]
        largest, step = np.abs(ticks).max(), np.abs(np.diff(ticks)).min()
        power = 0 if 1e-3 <= largest < 1e6 else 3 * math.floor(math.log10(largest) / 3)
        suffix = {0: "", 6: "M", 9: "B"}.get(power, f"e{power}") + self.ending
        digits = max(0, -math.floor(math.log10(step / 10.0**power) + 1e-6))
        return [
            f"{tick / 10.0**power:z,.{digits}f}{suffix}".replace("-", "−")
            if abs(tick) > step / 1000
            else f"0{self.ending}"
            for tick in ticks
        ]


def number_axis(axis: Axis, ticks: int = 6, percent: bool = False) -> None:
    axis.set_major_locator(ticker.MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(Numbers("%", 100) if percent else Numbers())


def count_axis(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def time_axes(axes: Axes, percent: bool = False) -> None:
    """Put dates along x and numbers along y."""
    locator = dates.AutoDateLocator("UTC", minticks=2, maxticks=6)
    # The formats are for ticks that lie years, months, days, hours, minutes and seconds apart.
    formatter = dates.ConciseDateFormatter(
        locator,
        "UTC",
        formats=["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
        zero_formats=["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
        offset_formats=["", "%Y", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d"],
    )
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    axes.margins(x=0.01)
    number_axis(axes.yaxis, percent=percent)


def name_rows(axes: Axes, names: Sequence[str], most: int = 22) -> None:
    """Label the rows 0, 1, ... of `axes` from the top down."""
    axes.set_yticks(range(len(names)), [short(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def reference_line(draw: Callable[..., Line2D], style: Style, at: float | None = None) -> Line2D:
    """The reference benchmark as a straight line; `draw` is a panel's `axvline` or `axhline`."""
    own_score = 0 if style.is_ic else 1
    return draw(own_score if at is None else at, **stroke(style, style.reference, linewidth=1.3))


def stroke(style: Style, name: str, **changes: Any) -> dict[str, Any]:
    """The arguments of `plot` that draw the forecaster `name`."""
    pen = style.pen(name)
    return {"color": pen.colour, "linestyle": pen.dashes, "label": short(name, 24)} | changes


def dots(style: Style, name: str, **changes: Any) -> dict[str, Any]:
    """Like `stroke`, for points with no line between them."""
    return stroke(style, name, linestyle="", marker=style.pen(name).marker) | changes


def traced(style: Style, name: str, gap: int, **changes: Any) -> dict[str, Any]:
    """Like `stroke`, with a marker every `gap` points. Models take turns, as lines may coincide."""
    if name not in style.models:
        return stroke(style, name, linewidth=1.2) | changes
    count = len(style.models)
    markers = {
        "marker": style.pen(name).marker,
        "markevery": slice(
            gap * style.models.index(name) // count + gap // (2 * count), None, max(gap, 1)
        ),
        "markersize": 6,
        "markeredgecolor": "white",
        "markeredgewidth": 0.6,
    }
    return stroke(style, name, linewidth=1.3) | markers | changes
