"""Charts as PDF and PNG files, as wide as a column of a two-column paper."""

import colorsys
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any, NamedTuple

from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from weakbench.publishing.charts import Chart, RankChart, Series
from weakbench.publishing.escaping import one_line

# In points. Margins are fixed, since a layout engine would draw everything once more.
WIDTH, LEFT, RIGHT, TOP, HEIGHT, LINE = 234, 36, 8, 6, 132, 10
DPI, PALETTE = 300, 128
STYLE: dict[Any, Any] = {
    # It comes with matplotlib, and matches the Times of most papers.
    "font.family": "STIXGeneral",
    "font.size": 8,
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0,
}
MARKERS, DASHES = "osD^vPX<>*p", ("-", "--", ":")
GOLDEN_ANGLE = 0.382


class Plot(NamedTuple):
    pdf: bytes
    png: bytes
    size: tuple[int, int]
    """Of the PNG, in pixels."""


def look(number: int) -> dict[str, Any]:
    """No two numbers have one colour, and the markers keep them apart in grey too."""
    first: Any = colormaps["tab10"]
    later = colorsys.hsv_to_rgb(number * GOLDEN_ANGLE % 1, 0.9, (0.45, 0.75)[number % 2])
    return {
        "color": first(number) if number < first.N else later,
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // first.N % len(DASHES)],
    }


def _width(text: str) -> float:
    return max(
        text_to_path.get_text_width_height_descent(line, FontProperties(), False)[0]
        for line in text.split("\n")
    )


def fitted(text: str, room: float) -> str:
    """All of it, on lines of so many points. A character without a glyph shows its code point, as in LaTeX."""
    font = get_font(findfont(FontProperties()))
    text = "".join(one if font.get_char_index(ord(one)) else f"[U+{ord(one):04X}]" for one in one_line(text))
    lines, letters = text, len(text)
    while letters > 1 and (width := _width(lines)) > room:
        letters = max(1, min(letters - 1, int(max(map(len, lines.split("\n"))) * room / width)))
        lines = textwrap.fill(text, letters)
    return lines


def _height(text: str) -> int:
    return LINE * (text.count("\n") + 1)


def _axes(left: float, above: float, height: float, below: float) -> tuple[Figure, Axes]:
    whole = above + height + below
    figure = Figure((WIDTH / 72, whole / 72), dpi=DPI)
    box = left / WIDTH, below / whole, (WIDTH - left - RIGHT) / WIDTH, height / whole
    return figure, figure.add_axes(box)


def _legend_places(series: Sequence[Series]) -> tuple[list[tuple[float, float, str]], float]:
    """Each name's distance from the left and from the legend's top, down one column and then the next."""
    names = [fitted(one.name, WIDTH / 2 - 28) for one in series]
    columns = 3 if max(map(_width, names)) < WIDTH / 3 - 26 else 2
    rows, places, height = -(-len(names) // columns), [], 0.0
    for column in range(columns):
        down = 0.0
        for name in names[column * rows : (column + 1) * rows]:
            places.append((4 + column * (WIDTH - 4) / columns, down, name))
            down += _height(name) + 1
        height = max(height, down)
    return places, height + 2


def _spaced(axes: Axes, ticks: Sequence[tuple[float, str]]) -> list[str]:
    """The labels, less those that would run into the one before."""
    labels, taken = [], -float("inf")
    for place, label in ticks:
        middle, half = axes.transData.transform((place, 0))[0] * 72 / DPI, _width(label) / 2
        is_free = middle - half > taken + 2
        labels.append(label if is_free else "")
        taken = middle + half if is_free else taken
    return labels


def _chart(chart: Chart) -> Figure:
    room = max(28, (WIDTH - LEFT - RIGHT) / max(len(chart.ticks), 1) - 6)
    ticks = [(place, fitted(label, room)) for place, label in chart.ticks]
    across = fitted(chart.across + " (log scale)" * (chart.scale == "log"), WIDTH - LEFT - RIGHT)
    up, (legend, legend_height) = fitted(chart.up, HEIGHT), _legend_places(chart.series)
    below = max((_height(label) for _, label in ticks), default=LINE) + _height(across) + 20
    figure, axes = _axes(LEFT + _height(up) - LINE, TOP, HEIGHT, below + legend_height)
    for place, (one, (left, down, name)) in enumerate(zip(chart.series, legend, strict=True)):
        x, y, margins = zip(*one.spots, strict=True)
        own: dict[str, Any] = look(one.style) | ({} if len(x) > 1 else {"linestyle": ""})
        # A curve that a later one would hide shows as its rim.
        above = min(3, sum(later.spots == one.spots for later in chart.series[place + 1 :]))
        rim: dict[str, Any] = {"linewidth": 1 + 1.4 * above, "markersize": 3.8 + 3.5 * above}
        # An interval from few seeds may reach past what a percentage can be.
        lows = [max(value - margin, min(value, 0)) for value, margin in zip(y, margins, strict=True)]
        highs = [min(value + margin, max(value, 100)) for value, margin in zip(y, margins, strict=True)]
        axes.vlines(x, lows, highs, color=own["color"], linewidth=0.7, alpha=0.5)
        axes.plot(x, y, markevery=-(-len(x) // 8) if chart.scale == "epochs" else 1, **own | rim)
        inches, top = figure.dpi_scale_trans, legend_height - down
        key = [(left + step) / 72 for step in (0, 8, 16)], [(top - 3) / 72] * 3
        figure.add_artist(Line2D(*key, markevery=[1], transform=inches, **own))
        figure.text((left + 20) / 72, top / 72, name, va="top", transform=inches)
    axes.set(xlabel=across, ylabel=up, axisbelow=True)
    axes.grid(axis="y")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if chart.scale == "log":
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        steps = (1,) if high > 300 * low else (1, 2, 5)
        axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    elif chart.scale == "epochs":
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if ticks:
        axes.margins(x=max(0.05, max(_width(label) for _, label in ticks) / WIDTH))
        axes.set_xticks([place for place, _ in ticks])
        # Asking for the limits settles the scale, which the spacing needs.
        axes.get_xlim()
        axes.set_xticklabels(_spaced(axes, ticks))
    return figure


def _rank_chart(chart: RankChart) -> Figure:
    """Demšar's diagram, with the names down the side. Its vertical unit is a point."""
    names = [fitted(name, WIDTH / 2 - 20) for name, _ in chart.ranks]
    floor = sum(_height(name) + 2 for name in names) + 4
    height = floor + 4 * len(chart.cliques) + 2
    figure, axes = _axes(max(map(_width, names)) + 10, TOP, height, 44)
    ranks, rows, down = [rank for _, rank in chart.ranks], [], 0
    for name in names:
        rows.append(down + _height(name) / 2)
        down += _height(name) + 2
    axes.hlines(rows, 0, ranks, color="0.88", linewidth=0.5)
    axes.vlines(ranks, rows, height, color="0.7", linewidth=0.5)
    axes.plot(ranks, rows, "o", color="0.1")
    for number, clique in enumerate(chart.cliques):
        axes.plot(clique, [floor + 4 * number] * 2, color=look(0)["color"], linewidth=2)
    axes.set_yticks(rows, names)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    label = f"mean rank, 1 is best\ncritical difference {chart.critical_difference:.2f}"
    axes.set(xlim=(1 - 0.04 * len(ranks), 1.03 * len(ranks)), ylim=(height, 0), xlabel=label)
    return figure


@lru_cache(maxsize=64)
def drawn(chart: Chart | RankChart) -> Plot:
    """Equal charts give equal bytes, whatever the day and the user's matplotlibrc."""
    with style.context(["default", STYLE]):
        figure = _chart(chart) if isinstance(chart, Chart) else _rank_chart(chart)
        for text in figure.findobj(Text):
            text.set_linespacing(1.15)
        pixels, _ = (canvas := FigureCanvasAgg(figure)).print_to_buffer()
        picture = Image.frombytes("RGBA", canvas.get_width_height(), pixels).convert("RGB")
        figure.savefig(pdf := BytesIO(), format="pdf", metadata={"CreationDate": None})
    # A palette makes it a third of the size.
    small = picture.quantize(PALETTE, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(png := BytesIO(), "PNG", dpi=(DPI, DPI))
    return Plot(pdf.getvalue(), png.getvalue(), picture.size)
