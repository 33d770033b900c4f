"""Scales, axes, legends and rows of labels. Each takes the room that its text needs, so none collides."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeGuard

from fairaudit.render.drawing.canvas import GREY, INK, RULE, WIDTH, XY, Canvas, Look
from fairaudit.render.drawing.lettering import LEADING, SIZE, distinct, width, wrap

Format = Callable[[float, int], str]  # a value, and the decimal places that tell it from its neighbours
LABELS = 0.42 * WIDTH  # the most that rows' labels may take
LEAST_SPAN = 0.002  # so that rounding error is never drawn as a difference
MARGIN = 0.05  # of the span, at each end


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def extent(values: Iterable[float | None], from_nil: bool = False) -> XY:
    finite = [*filter(known, values), *[0.0] * from_nil] or [0.0]
    low, high = min(finite), max(finite)
    spare = max(MARGIN * (high - low), (LEAST_SPAN - (high - low)) / 2)
    return (0, high + spare) if from_nil and low == 0 else (low - spare, high + spare)


@dataclass(frozen=True)
class Scale:
    values: XY
    places: XY

    def __call__(self, value: float) -> float:
        (low, high), (start, end) = self.values, self.places
        return start + (value - low) / (high - low) * (end - start)


def _rulings(values: XY, most: int, shown: Format) -> Iterator[dict[float, str]]:
    """Ticks at 1, 2 or 5 times a power of ten: at most `most`, and then ever fewer."""
    low, high = sorted(values)
    for power in count(math.floor(math.log10((high - low) / most))):
        for step in (10.0**power * each for each in (1, 2, 5)):
            multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
            if len(multiples) <= most:
                yield {k * step: shown(k * step, max(-power, 0)) for k in multiples}


def title_below(canvas: Canvas, title: object, across: XY, top: float) -> None:
    lines = wrap(distinct([title])[title], across[1] - across[0]) if title else []
    canvas.text(sum(across) / 2, top + LEADING * len(lines) / 2, lines, "middle", GREY)
    canvas.height = max(canvas.height, top + LEADING * len(lines))


def axis_below(canvas: Canvas, x: Scale, down: XY, shown: Format, title: str, ruled: bool = True) -> None:
    top, bottom = down if ruled else (down[1], down[1])
    for ticks in _rulings(x.values, 7, shown):
        places = [x(value) for value in ticks]
        if len(ticks) < 2 or abs(places[1] - places[0]) >= max(map(width, ticks.values())) + 2:
            break
    for place, text in zip(places, ticks.values(), strict=True):
        canvas.line([(place, top), (place, bottom + 2)], RULE, 0.4)
        half = width(text) / 2
        if max(x.places[0] - 20, 0) <= place - half and place + half <= min(x.places[1] + 14, WIDTH):
            canvas.text(place, bottom + 9, text, "middle", GREY)
    canvas.line([(place, bottom) for place in x.places], GREY)
    title_below(canvas, title, x.places, bottom + 17)


def axis_beside(canvas: Canvas, values: XY, across: XY, down: XY, shown: Format) -> tuple[Scale, XY]:
    """The upright scale, and what its figures leave of `across`."""
    y, ticks = Scale(values, down[::-1]), next(_rulings(values, 6, shown))
    left = across[0] + max(map(width, ticks.values()), default=0) + 4
    for value, text in ticks.items():
        canvas.line([(left, y(value)), (across[1], y(value))], RULE, 0.4)
        canvas.text(left - 4, y(value), text, "end", GREY)
    return y, (left, across[1])


def panels(canvas: Canvas, titles: Sequence[str], height: float) -> list[tuple[XY, XY]]:
    """Side by side, each under the name of its upright axis. Gives each one's room across and down."""
    each = (WIDTH + 10) / len(titles)
    wrapped = [wrap(title, each - 14, bold=True) for title in titles]
    top = canvas.height + LEADING * max(map(len, wrapped)) + 9
    for k, lines in enumerate(wrapped):
        canvas.text(k * each, top - 8 - LEADING * len(lines) / 2, lines, bold=True)
    return [((k * each, (k + 1) * each - 16), (top, top + height)) for k in range(len(titles))]


def columns(canvas: Canvas, labels: Sequence[Any], across: XY, bottom: float, title: str = "") -> Scale:
    """Names along the foot, at 0, 1, 2 and so on. Where they are too many to read, some go unnamed."""
    names, slot = list(distinct(labels).values()), (across[1] - across[0]) / max(len(labels), 1)
    x = Scale((-0.5, max(len(labels), 1) - 0.5), across)
    longest = max((width(word) for name in names for word in name.split()), default=0)
    every = math.ceil((min(longest, 40) + 3) / slot)
    shown = range((every - 1) // 2, len(names) - every // 2, every)
    wrapped = {k: wrap(names[k], every * slot - 3) for k in shown}
    for k, lines in wrapped.items():
        canvas.line([(x(k), bottom), (x(k), bottom + 2)], GREY)
        canvas.text(x(k), bottom + 4 + LEADING * len(lines) / 2, lines, "middle")
    canvas.line([(place, bottom) for place in across], GREY)
    title_below(canvas, title, across, bottom + 7 + LEADING * max(map(len, wrapped.values()), default=0))
    return x


def rows(
    canvas: Canvas,
    keys: Sequence[tuple[Any, Any]],
    pitch: float,
    room: float = LABELS,
    size: float = SIZE,
    bold: bool = False,
) -> tuple[dict[tuple[Any, Any], float], float]:
    """Labels down the left, each with a heading or None. Gives each row's middle, and the plot's edge."""
    headings, labels = (distinct(key[k] for key in keys) for k in (0, 1))
    widths = [width(text, size, bold) for text in labels.values()]
    widths += [width(text, size, True) for heading, text in headings.items() if heading is not None]
    room, middles = min(max(widths, default=0), room), {}

    def row(text: str, x: float, anchor: str, heavy: bool, least: float) -> float:
        lines = wrap(text, room, size, heavy)
        canvas.height += (height := max(least, LEADING * size / SIZE * len(lines) + 3))
        canvas.text(x, canvas.height - height / 2, lines, anchor, INK, size, heavy)
        return canvas.height - height / 2

    for heading, text in headings.items():
        if heading is not None:
            row(text, 0, "start", True, 14)
        for key in dict.fromkeys(key for key in keys if key[0] == heading):
            middles[key] = row(labels[key[1]], *((0, "start") if bold else (room, "end")), bold, pitch)
    return middles, room + 8


def legend(canvas: Canvas, entries: Sequence[tuple[Any, Look]], left: float = 0) -> None:
    """In as many columns as fit. An entry with no name is left out."""
    if not (entries := [(name, look) for name, look in entries if name is not None]):
        return
    names, room = distinct(name for name, _ in entries), WIDTH - left
    widths = [min(width(names[name]), room - 14) + 20 for name, _ in entries]
    across = len(entries) if sum(widths) <= room else max(int(room // max(widths)), 1)
    widths = widths if across == len(entries) else [room / across] * across
    for start in range(0, len(entries), across):
        line = [(wrap(names[name], room - 14), look) for name, look in entries[start : start + across]]
        height, x = LEADING * max(len(lines) for lines, _ in line) + 3, left
        y = canvas.height + height / 2
        for (lines, look), taken in zip(line, widths, strict=False):
            if look.shape:
                canvas.mark(x + 6, y, look)
            else:
                canvas.bar((x + 0.5, x + 9.5), (y - 4, y + 4), look)
            canvas.text(x + 14, y, lines)
            x += taken
        canvas.height += height
    canvas.height += 4
