"""Charts as inline SVG. Their size does not depend on the number of ticks."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from kinecho.base.arrays import Array
from kinecho.ui.report.markup import tag

Range = tuple[float, float]
Line = tuple[str, str]
"""A curve's colour and dashes."""
Swatches = Mapping[str, Mapping[str, str]]
_LEAST_PCT = 2.0
_WIDTH = 300
_HEIGHT = 200
_LEFT = 38
_RIGHT = 14
_TOP = 8
_BOTTOM = 38
"""The margins around a plot's area, in pixels."""
_MAX_POINTS = 100


class Plot:
    """A pair of axes with their grid and labels, on which marks are drawn."""

    def __init__(
        self,
        x: Range,
        y: Range,
        titles: tuple[str, str],
        *,
        size: tuple[float, float] = (_WIDTH, _HEIGHT),
        x_step: float = 0.0,
        x_text: Callable[[float], str] = "{:g}".format,
    ) -> None:
        """`titles` are those of x, and of the whole for a screen reader. `x_step` is the least between its marks."""
        width, height = size
        self._x = x
        self._y = y
        self._span = width - _LEFT - _RIGHT, height - _TOP - _BOTTOM
        self.svg = tag("svg", viewBox=f"0 0 {width:.0f} {height:.0f}", role="img", aria_label=titles[1])
        for value in _marks(y):
            at = self.y(value)
            self.add("line", x1=_LEFT, x2=width - _RIGHT, y1=at, y2=at, kind="grid")
            self.add("text", f"{value:g}", x=_LEFT - 6, y=at + 4, text_anchor="end")
        for value in _marks(x, x_step):
            at = self.x(value)
            self.add("line", x1=at, x2=at, y1=height - _BOTTOM, y2=height - _BOTTOM + 4, kind="grid")
            self.add("text", x_text(value), x=at, y=height - _BOTTOM + 16, text_anchor="middle")
        self.add("text", titles[0], x=_LEFT + self._span[0] / 2, y=height - 4, text_anchor="middle")

    def x(self, value: float) -> float:
        """Return the pixel column of a value."""
        return _LEFT + self._span[0] * (value - self._x[0]) / (self._x[1] - self._x[0])

    def y(self, value: float) -> float:
        """Return the pixel row of a value."""
        return _TOP + self._span[1] * (self._y[1] - value) / (self._y[1] - self._y[0])

    def add(self, name: str, /, *children: Element | str, **attributes: str | float) -> None:
        """Add an SVG element, placed in pixels."""
        self.svg.append(tag(name, *children, **attributes))

    def box(self, x: Range, y: Range, tip: str, **attributes: str | float) -> None:
        """Add a rectangle with a tooltip, placed in the axes' own units."""
        left = self.x(x[0])
        top = self.y(y[1])
        size = {"width": self.x(x[1]) - left, "height": self.y(y[0]) - top}
        self.add("rect", tag("title", tip), x=left, y=top, kind="mark", **size, **attributes)


def histogram(edges: Array, counts: Array, title: str, unit: str, *, log: bool = False) -> Element:
    """Return a histogram whose bars are percentages. With `log`, the edges are exponents of ten."""

    def text(edge: float) -> str:
        value = float(f"{10.0**edge:.3g}") if log else edge
        return f"{value:g}"

    shares = 100.0 * counts / counts.sum()
    x = (float(edges[0]), float(edges[-1]))
    y = (0.0, 1.05 * float(shares.max()))
    plot = Plot(x, y, (unit, title), x_step=1.0, x_text=text)
    for low, high, share in zip(edges[:-1].tolist(), edges[1:].tolist(), shares.tolist(), strict=True):
        if share:  # The rare ones matter most, so none is too low to see.
            tip = f"{text(low)} to {text(high)} {unit}: {share:.3g}%"
            plot.box((low, high - 0.1 * (high - low)), (0.0, max(share, 0.008 * y[1])), tip)
    return plot.svg


def curves(series: Mapping[str, tuple[Line, Array]], title: str, top: float | None = None) -> Element:
    """Draw each name's line and values against the take's number. NaN stands for no value."""
    longest = max(len(values) for _, values in series.values())
    if top is None:
        highest = max(float(np.nan_to_num(values).max()) for _, values in series.values())
        top = 1.1 * highest if highest else 1.0
    plot = Plot((1.0, max(longest, 2)), (0.0, top), ("take", title), x_step=1.0)
    for name, (style, values) in series.items():
        known = np.flatnonzero(np.isfinite(values))
        if len(known):
            shown = known[np.unique(np.linspace(0, len(known) - 1, _MAX_POINTS).round().astype(int))].tolist()
            points = " ".join(f"{plot.x(i + 1):.1f},{plot.y(values[i]):.1f}" for i in shown)
            plot.add("polyline", tag("title", name), points=points, **_stroke(style))
            tip = tag("title", f"{name}: {values[shown[-1]]:.3g}")
            plot.add("circle", tip, cx=plot.x(shown[-1] + 1), cy=plot.y(values[shown[-1]]), r=3, fill=style[0])
    return plot.svg


def heat_map(counts: Mapping[tuple[float, float], int], cell_m: float, titles: tuple[str, str]) -> Element:
    """Return a map of how many takes passed through each cell. Both axes have one scale, in metres."""
    cells = np.array(list(counts))
    size = (520.0, 330.0)
    area = np.subtract(size, (_LEFT + _RIGHT, _TOP + _BOTTOM))
    cells_a_pixel = max(float(((np.ptp(cells, axis=0) + 3) / area).max()), 15 / area[1])
    half_m = 0.5 * cell_m * area * cells_a_pixel
    centre = 0.5 * cell_m * (cells.min(axis=0) + cells.max(axis=0) + 1)
    x, y = ((float(middle - half), float(middle + half)) for middle, half in zip(centre, half_m, strict=True))
    plot = Plot(x, y, titles, size=size)
    most = max(counts.values())
    for (i, j), count in sorted(counts.items()):
        shade = 0.15 + 0.85 * math.sqrt(count / most)
        tip = f"{count} takes" if count > 1 else f"{count} take"
        plot.box((i * cell_m, (i + 1) * cell_m), (j * cell_m, (j + 1) * cell_m), tip, opacity=f"{shade:.2f}")
    return plot.svg


def line_sample(style: Line) -> Element:
    """Return a short piece of a curve, for its key."""
    return tag("svg", tag("polyline", points="0,5 34,5", **_stroke(style)), viewBox="0 0 34 10")


def strip(parts: Iterable[tuple[float, float, Mapping[str, str], str]], whole: float) -> Element:
    """Return a bar as wide as its place. Each part has a start, an end, a swatch and a tip."""
    bar = tag("div", kind="strip")
    for start, end, swatch, tip in parts:
        left = min(100 * start / (whole or 1), 100 - _LEAST_PCT)
        width = max(100 * (end - start) / (whole or 1), _LEAST_PCT)
        style = f"{swatch['style']};left:{left:.1f}%;width:{width:.1f}%"
        bar.append(tag("i", kind=swatch["kind"], style=style, title=tip))
    return bar


def _stroke(style: Line) -> dict[str, str]:
    colour, dashes = style
    return {"stroke": colour, "stroke_dasharray": dashes}


def _marks(limits: Range, least: float = 0.0) -> Sequence[float]:
    rough = max((limits[1] - limits[0]) / 6, least)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [round(i * step, 9) for i in range(math.ceil(limits[0] / step), math.floor(limits[1] / step + 1e-9) + 1)]
