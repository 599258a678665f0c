"""A figure of stacked panels, narrow enough to read on a phone, and its PNG bytes.

Sheets are laid out in inches, because Matplotlib's layout engines take as long as the drawing.
"""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

import matplotlib
import numpy as np
from matplotlib import dates, font_manager, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from nextclose.core.files import output_path
from nextclose.reporting.style import INK, Style, short

# In inches: the sheet, its edge, and the room for a title, an x axis and a line of the key.
WIDTH, EDGE, TITLE, X_AXIS, KEY_LINE = 6.6, 0.1, 0.36, 0.58, 0.23
FAINT = "#e7e7e7"
# Matplotlib's own font has no Chinese, Japanese or Korean; most systems have one of these.
FALLBACK_FONTS = [
    "Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "PingFang SC",
    "Hiragino Sans GB", "Apple SD Gothic Neo", "Arial Unicode MS",
]  # fmt: skip
LOOK = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 11,
    "axes.titlesize": 11.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 8,
    "axes.edgecolor": "#999999",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.color": "#999999",
    "ytick.color": "#999999",
    "xtick.labelcolor": "#444444",
    "ytick.labelcolor": "#444444",
    "xtick.labelsize": 10.5,
    "ytick.labelsize": 10.5,
    "legend.frameon": False,
    "legend.fontsize": 10.5,
    "path.simplify_threshold": 0.4,
}


@cache
def _settings() -> Any:
    """Matplotlib's defaults under ours, so that no user's matplotlibrc changes a byte."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]
    drawing = ("axes", "figure", "font", "grid", "legend", "lines", "patch", "path", "text")
    defaults = {
        key: value
        for key, value in matplotlib.rcParamsDefault.items()
        if key.startswith((*drawing, "xtick", "ytick", "date", "timezone", "markers"))
    }
    return defaults | LOOK | {"font.family": families}


@contextmanager
def styled() -> Iterator[None]:
    """The look of every plot. Decorate each function that makes one with `@styled()`."""
    with matplotlib.rc_context(_settings()), warnings.catch_warnings():
        # A glyph that no installed font has is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        yield


class Sheet(Figure):
    """A Matplotlib figure. Add rows of panels from the top down, then call `finish`."""

    def __init__(self) -> None:
        super().__init__(figsize=(WIDTH, WIDTH), dpi=110)
        self._agg = FigureCanvasAgg(self)
        self._rows: list[tuple[float, list[Axes]]] = []

    def row(self, height: float, count: int) -> list[Axes]:
        panels = [self.add_axes((0, 0, 1, 1)) for _ in range(count)]
        self._rows.append((height, panels))
        return panels

    def panel(self, title: str, x: str, y: str, height: float) -> Axes:
        (axes,) = self.row(height, 1)
        axes.set(title=title, xlabel=x, ylabel=y)
        return axes

    def finish(self, key: Sequence[Artist] = ()) -> Self:
        """Place the panels, and under them the `key`."""
        widest = max((self._inches(str(entry.get_label())) for entry in key), default=0)
        columns = max(1, int((WIDTH - 2 * EDGE) // (widest + 0.55)))
        lines = math.ceil(len(key) / columns)
        total = 2 * EDGE + lines * KEY_LINE + sum(TITLE + tall + X_AXIS for tall, _ in self._rows)
        self.set_size_inches(WIDTH, total)
        margin = max(
            self._margin(axes) + (2 * EDGE if place and not axes.get_ylabel() else 0)
            for _, panels in self._rows
            for place, axes in enumerate(panels)
        )
        top = total - EDGE
        for height, panels in self._rows:
            share = (WIDTH - 3.5 * EDGE) / len(panels)
            top -= TITLE + height
            for place, axes in enumerate(panels):
                left, wide = EDGE + place * share + margin, share - margin
                axes.set_position((left / WIDTH, top / total, wide / WIDTH, height / total))
                if len(panels) == 1:
                    # A title starts at the sheet's edge, where long row labels leave it most room.
                    title = axes.set_title(axes.get_title("left"))
                    title.set_x((EDGE - left) / wide)
            top -= X_AXIS
        if key:
            self.legend(
                handles=key,
                loc="lower center",
                ncols=math.ceil(len(key) / lines),
                handlelength=1.8,
                handletextpad=0.5,
                columnspacing=1.2,
                borderaxespad=0.2,
            )
        return self

    def draw(self, renderer: Any) -> None:
        # Ticks are made while drawing, which may be long after the sheet was.
        with styled():
            super().draw(renderer)

    def pixels(self, dpi: int) -> Image.Image:
        self.set_dpi(dpi)
        self._agg.draw()
        return Image.fromarray(np.asarray(self._agg.buffer_rgba())).convert("RGB")

    def png(self, dpi: int = 110) -> bytes:
        return _compressed(self.pixels(dpi))

    def _repr_png_(self) -> bytes:
        return self.png()

    def _margin(self, axes: Axes) -> float:
        """The room that the y axis needs."""
        axis = axes.yaxis
        labels = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
        widest = max(map(self._inches, labels), default=0)
        return widest + (0.4 if axes.get_ylabel() else 0.14)

    def _inches(self, text: str) -> float:
        font = font_manager.FontProperties(size=10.5)
        return self._agg.get_renderer().get_text_width_height_descent(text, font, False)[0] / 110


def write_pngs(folder: str | Path, sheets: Mapping[str, Sheet | None], dpi: int) -> None:
    """A file for each sheet that is not None. One is compressed while the next is drawn."""
    with ThreadPoolExecutor(1) as thread:
        drawn = {name: sheet for name, sheet in sheets.items() if sheet}
        pngs = thread.map(_compressed, (sheet.pixels(dpi) for sheet in drawn.values()))
        for name, png in zip(drawn, pngs, strict=True):
            output_path(Path(folder, f"{name}.png")).write_bytes(png)


def _compressed(pixels: Image.Image) -> bytes:
    """A PNG in 256 colours, which takes a third of the space, and with no metadata."""
    small = pixels.quantize(method=Image.Quantize.FASTOCTREE)
    # The quantiser averages the background with the palest edges, into an off-white.
    palette = np.reshape(small.getpalette() or [], (-1, 3))
    palette[np.asarray(small)[0, 0]] = 255
    small.putpalette(palette.ravel().tolist())
    file = io.BytesIO()
    small.save(file, "PNG")
    return file.getvalue()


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


def number_axis(axis: Axis, ticks: int = 7, percent: bool = False) -> None:
    axis.set_major_locator(ticker.MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(Numbers("%", 100) if percent else Numbers())


def count_axis(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def date_axis(axes: Axes) -> None:
    """Dates along x, each label complete in itself. Call it once the data is drawn."""
    axes.margins(x=0.01)
    low, high = axes.get_xlim()
    days = high - low
    if days > 1000:
        every = next((n for n in (1, 2, 5, 10, 20, 50) if days / 365 / n <= 8), 100)
        ticks, form = dates.YearLocator(every).tick_values(*dates.num2date([low, high])), "%Y"
    elif days > 130:
        every = next(n for n in (1, 2, 3, 6) if days / 30.5 / n <= 5.5)
        months = dates.MonthLocator(range(1, 13, every))
        # A label must not run off the sheet.
        ticks, form = months.tick_values(*dates.num2date([low, high - days / 25])), "%b %Y"
    else:
        step = math.ceil(days / 4)
        ticks, form = (
            np.arange(math.ceil(low + days / 12), high - days / 16, step).tolist(),
            "%Y-%m-%d",
        )
    axes.set_xticks([tick for tick in ticks if low <= tick <= high])
    axes.xaxis.set_major_formatter(dates.DateFormatter(form))


def name_rows(axes: Axes, names: Sequence[str], most: int = 26) -> None:
    """Label the rows 0, 1, ... of `axes` from the top down."""
    axes.set_yticks(range(len(names)), [short(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def level_with_persistence(draw: Callable[..., Line2D], style: Style, at: float = 1) -> Line2D:
    """Persistence as a reference line; `draw` is a panel's `axvline` or `axhline`."""
    pen = style.pen("persistence")
    return draw(at, color=pen.colour, linestyle=pen.dashes, linewidth=1.3, label="persistence")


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
        return stroke(style, name, linewidth=1.2)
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
