"""Lines, marks, bars and text, as SVG. A run of shapes that look alike is one path, which draws faster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

from fairaudit.render.drawing.lettering import LEADING, SIZE

WIDTH = 493.0  # that of the page's text
INK, GREY, SILVER, RULE, PALE = "#1d232b", "#5b6470", "#aab3bd", "#d5dae0", "#e9edf1"
FONTS = "Liberation Sans,Arial,Helvetica,DejaVu Sans,sans-serif"
HATCH = 4.5  # between stripes
# Each shape's corners: how many, the angle of the first from the top, and their reach, in turn.
SHAPES: dict[str, tuple[int, float, tuple[float, ...]]] = {
    "circle": (12, 0, (1,)),
    "square": (4, 45, (1.25,)),
    "diamond": (4, 0, (1.3,)),
    "up": (3, 0, (1.35,)),
    "down": (3, 180, (1.35,)),
    "right": (3, 90, (1.35,)),
    "left": (3, 270, (1.35,)),
    "spark": (8, 45, (1.55, 0.6)),
    "star": (10, 0, (1.5, 0.62)),
}
XY = tuple[float, float]


@dataclass(frozen=True)
class Look:
    """With no `shape`, that of a bar."""

    fill: str
    edge: str
    shape: str | None = None
    radius: float = 2.5
    dashed: bool = False
    hatched: bool = False


def _through(points: Sequence[XY]) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points)


@dataclass
class Canvas:
    """Measured from the top left. `height` is how far down it has been filled."""

    height: float = 0
    _paths: list[tuple[str, list[str]]] = field(default_factory=list)
    _texts: list[str] = field(default_factory=list)

    def _path(self, outline: str, paint: str) -> None:
        if not self._paths or self._paths[-1][0] != paint:
            self._paths.append((paint, []))
        self._paths[-1][1].append(outline)

    def line(self, points: Sequence[XY], colour: str, weight: float = 0.6, dashed: bool = False) -> None:
        dashes = ' stroke-dasharray="3 2"' * dashed
        self._path(_through(points), f'fill="none" stroke="{colour}" stroke-width="{weight}"{dashes}')

    def _polygon(self, corners: Sequence[XY], look: Look) -> None:
        edge = f' stroke="{look.edge}" stroke-width=".8"' * (look.edge != "none")
        self._path(f"{_through(corners)}Z", f'fill="{look.fill}"{edge}')

    def mark(self, x: float, y: float, look: Look) -> None:
        count, first, reach = SHAPES[look.shape or "square"]
        spokes = [
            (math.radians(first + 360 * k / count), look.radius * reach[k % len(reach)]) for k in range(count)
        ]
        self._polygon([(x + r * math.sin(angle), y - r * math.cos(angle)) for angle, r in spokes], look)

    def trace(self, points: Sequence[XY], look: Look) -> None:
        """Marks, joined up."""
        if len(points) > 1:
            self.line(points, look.edge, 0.8, look.dashed)
        for x, y in points:
            self.mark(x, y, look)

    def bar(self, across: XY, down: XY, look: Look) -> None:
        (left, right), (top, bottom) = sorted(across), sorted(down)
        self._polygon([(left, top), (right, top), (right, bottom), (left, bottom)], look)
        if look.hatched:
            for k in range(1, math.ceil((right - left + bottom - top) / HATCH)):
                reach = left + top + k * HATCH  # x + y, all along the stripe
                ends = max(left, reach - bottom), min(right, reach - top)
                self.line([(x, reach - x) for x in ends], "#fff", 0.9)

    def text(
        self,
        x: float,
        y: float,
        lines: str | Sequence[str],
        anchor: str = "start",
        colour: str = INK,
        size: float = SIZE,
        bold: bool = False,
    ) -> None:
        """`y` is the middle of the lines."""
        lines = [lines] if isinstance(lines, str) else lines
        look = f'text-anchor="{anchor}" fill="{colour}" font-size="{size:g}"' + ' font-weight="bold"' * bold
        for k, line in enumerate(lines):
            base = y + (k - (len(lines) - 1) / 2) * LEADING * size / SIZE + 0.35 * size
            self._texts.append(f'<text x="{x:.1f}" y="{base:.1f}" {look}>{escape(line, False)}</text>')

    def svg(self, description: str) -> bytes:
        height = math.ceil(self.height + 2)
        box = f'width="{WIDTH:g}pt" height="{height}pt" viewBox="0 0 {WIDTH:g} {height}"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {box} font-family="{FONTS}">',
            f"<desc>{escape(description, False)}</desc>",
            f'<path d="M0 0H{WIDTH:g}V{height}H0Z" fill="#fff"/>',
            *(f'<path d="{"".join(outlines)}" {paint}/>' for paint, outlines in self._paths),
            *self._texts,
            "</svg>\n",
        ]
        return "\n".join(parts).encode()
