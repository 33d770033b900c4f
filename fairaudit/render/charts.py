"""The pack's charts, as SVG. Their words come from the templates. Marks differ in shape, for greyscale."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations, cycle, pairwise, product
from typing import Any

from fairaudit.render import formats
from fairaudit.render.drawing import axes
from fairaudit.render.drawing.axes import Format, Scale, extent, known
from fairaudit.render.drawing.canvas import GREY, INK, PALE, SHAPES, SILVER, WIDTH, Canvas, Look
from fairaudit.render.drawing.lettering import LEADING, distinct, plain, width, wrap

Point = Mapping[str, Any]  # label, value, low and high; perhaps series and heading
RIGHT = WIDTH - 8
WHITE = "#fff"


def _ends(points: Sequence[Point]) -> list[float | None]:
    return [point.get(key) for point in points for key in ("value", "low", "high")]


def _by_series(points: Sequence[Point]) -> dict[Any, list[Point]]:
    names = dict.fromkeys(point.get("series") for point in points)
    return {name: [p for p in points if p.get("series") == name and known(p["value"])] for name in names}


def _reading(point: Point, shown: Format) -> str:
    """A point in words, for a reader who cannot see it."""
    names = [str(point[key]) for key in ("heading", "label", "series") if point.get(key) is not None]
    ends = [shown(point[key], 3) for key in ("low", "high") if known(point.get(key))]
    return f"{', '.join(names)}: {shown(point['value'], 3)}" + f" ({' to '.join(ends)})" * (len(ends) == 2)


@dataclass
class Charts:
    colour: str
    accent: str
    currency: str
    files: dict[str, bytes] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)  # each file's figures, in words

    def _save(self, name: str, canvas: Canvas, readings: Iterable[str]) -> str:
        file = f"figures/{name}.svg"
        self.descriptions[file] = plain("; ".join(readings))
        self.files[file] = canvas.svg(self.descriptions[file])
        return file

    def _format(self, unit: str) -> Format:
        units: dict[str, Format] = {
            "gap": lambda v, places: formats.gap(v, max(places - 2, 0)),
            "change": lambda v, places: formats.change(v, max(places - 2, 0)),
            "percent": lambda v, places: formats.percent(v, max(places - 2, 0)),
            "money": lambda v, places: formats.money(v, self.currency, places=2 if places else 0),
            "number": formats.number,
        }
        return units[unit]

    def _marks(self, names: Iterable[Any]) -> dict[Any, Look]:
        """Solid and hollow by turns. There is an odd number of shapes, so each comes round as the other."""
        looks = zip(names, cycle(SHAPES), cycle([self.colour, self.accent, GREY]), cycle([False, True]))
        return {
            name: Look(WHITE if hollow else colour, colour, shape, dashed=hollow)
            for name, shape, colour, hollow in looks
        }

    def _fills(self, names: Iterable[Any]) -> dict[Any, Look]:
        solid, striped = Look(self.colour, self.colour), Look(self.accent, self.accent, hatched=True)
        return dict(zip(names, cycle([solid, striped, Look(PALE, self.colour), Look(SILVER, SILVER)])))

    def intervals(
        self, name: str, points: Sequence[Point], axis: str, unit: str, threshold: float | None = None
    ) -> str:
        """A row for each label, under its heading: the estimate and its interval."""
        canvas, series, shown = Canvas(), _by_series(points), self._format(unit)
        looks, centre = self._marks(series), 1 if unit == "gap" else 0
        axes.legend(canvas, list(looks.items()) if len(series) > 1 else [])
        top, keys = canvas.height, [(point.get("heading"), point["label"]) for point in points]
        middles, left = axes.rows(canvas, keys, 7 + 5 * len(series))
        down, band = (top, canvas.height + 2), (centre - (threshold or 0), centre + (threshold or 0))
        x = Scale(extent([*band, *_ends(points)]), (max(left, 100), RIGHT))
        canvas.bar((x(band[0]), x(band[1])), down, Look(PALE, "none"))
        axes.axis_below(canvas, x, down, shown, axis)
        canvas.line([(x(centre), y) for y in down], GREY)
        for k, (key, own) in enumerate(series.items()):
            ys = [middles[p.get("heading"), p["label"]] + 5 * (k - (len(series) - 1) / 2) for p in own]
            for point, y in zip(own, ys, strict=True):
                if known(point.get("low")) and known(point.get("high")):
                    canvas.line([(x(point["low"]), y), (x(point["high"]), y)], looks[key].edge, 1.2)
            for point, y in zip(own, ys, strict=True):
                canvas.mark(x(point["value"]), y, looks[key])
        return self._save(name, canvas, (_reading(point, shown) for point in points))

    def trend(self, name: str, points: Sequence[Point], across: str, axis: str, unit: str) -> str:
        """Estimates and their intervals along ordered labels."""
        canvas, series, shown = Canvas(), _by_series(points), self._format(unit)
        labels, looks = list(dict.fromkeys(point["label"] for point in points)), self._marks(series)
        centre = 1 if unit == "gap" else 0
        axes.legend(canvas, list(looks.items()))
        [(room, down)] = axes.panels(canvas, [axis], 105)
        y, room = axes.axis_beside(canvas, extent([centre, *_ends(points)]), room, down, shown)
        x = axes.columns(canvas, labels, room, down[1], across)
        canvas.line([(end, y(centre)) for end in room], GREY)
        for k, (key, own) in enumerate(series.items()):
            look, nudge = looks[key], (k - (len(series) - 1) / 2) * min(0.08, 0.6 / len(series))
            places = [(x(labels.index(point["label"]) + nudge), y(point["value"])) for point in own]
            for point, (place, _) in zip(own, places, strict=True):
                if known(point.get("low")) and known(point.get("high")):
                    canvas.line([(place, y(point["low"])), (place, y(point["high"]))], look.edge, 1.2)
            canvas.trace(places, look)
        return self._save(name, canvas, (_reading(point, shown) for point in points))

    def stacked(self, name: str, parts: Sequence[Point], legend: Mapping[str, str], unit: str) -> str:
        """A bar for each label, in parts by series. `legend` names each series, in the order of its fill."""

        def shown(value: float, _: int = 0) -> str:
            return self._format(unit)(value, 0 if unit == "money" and value >= 1 else 2)

        canvas, fills = Canvas(height=2), self._fills(legend)
        bars = {
            label: [p for key in legend for p in parts if (p["label"], p["series"]) == (label, key)]
            for label in dict.fromkeys(part["label"] for part in parts)
        }
        totals = {label: sum(part["value"] for part in own) for label, own in bars.items()}
        pitch = 28 if len(bars) <= 4 else 17  # page one has room for only so much
        middles, left = axes.rows(canvas, [(None, label) for label in bars], pitch, 150, 9.3, bold=True)
        figures = max((width(shown(total), 11, True) for total in totals.values()), default=0)
        x = Scale((0, max(totals.values(), default=0) or 1), (left, WIDTH - figures - 8))
        for (_, label), y in middles.items():
            ends = accumulate(part["value"] for part in bars[label])
            for part, end in zip(bars[label], ends, strict=True):
                down = (y - 0.33 * pitch, y + 0.33 * pitch)
                canvas.bar((x(end - part["value"]), x(end)), down, fills[part["series"]])
            canvas.text(x(totals[label]) + 6, y, shown(totals[label]), size=11, bold=True)
        canvas.line([(left - 0.4, 2), (left - 0.4, canvas.height)], INK, 0.8)
        canvas.height += 5
        used = {part["series"] for part in parts if part["value"]}
        axes.legend(canvas, [(text, fills[key]) for key, text in legend.items() if key in used], left - 1)
        said = ({**part, "series": legend[part["series"]]} for own in bars.values() for part in own)
        return self._save(name, canvas, (_reading(part, shown) for part in said))

    def waterfall(self, name: str, steps: Sequence[Point], total: str, axis: str) -> str:
        """A bar for each step, from where the last one ended; then a bar for their sum."""
        canvas, sizes = Canvas(), [step["value"] or 0.0 for step in steps]
        ends = [0.0, *accumulate(sizes)]
        spans = [*pairwise(ends), (0.0, ends[-1])]
        labels = [*(step["label"] for step in steps), total]
        # Two steps may share a name, and each still has a row.
        labels = [f"{label}{' ' * labels[:k].count(label)}" for k, label in enumerate(labels)]
        figures = [formats.money(end - start, self.currency, signed=True) for start, end in spans]
        middles, left = axes.rows(canvas, [(None, label) for label in labels], 17)
        x, down = Scale(extent(ends), (left, RIGHT - max(map(width, figures)))), (0, canvas.height + 2)
        axes.axis_below(canvas, x, down, self._format("money"), axis, ruled=False)
        canvas.line([(x(0), y) for y in down], GREY)
        ys = list(middles.values())
        for end, above, below in zip(ends[1:], ys, ys[1:], strict=False):
            canvas.line([(x(end), above), (x(end), below)], GREY, 0.5)
        for (start, end), y, figure in zip(spans, ys, figures, strict=True):
            colour = self.colour if y == ys[-1] else self.accent
            canvas.bar((x(start), x(end)), (y - 5, y + 5), Look(WHITE if end < start else colour, colour))
            canvas.text(x(max(start, end)) + 4, y, figure)
        return self._save(name, canvas, map("{}: {}".format, labels, figures))

    def ladder(
        self, name: str, rungs: Sequence[Any], names: Sequence[str], across: str, costs: Mapping[str, str]
    ) -> str:
        """A panel for each of `costs`, which are shares, against the gap that is left."""
        canvas, shown = Canvas(), self._format("percent")
        named = dict(zip(dict.fromkeys(row.attribute for row in rungs), names, strict=True))
        looks, gaps = self._marks(named), extent(gap for row in rungs for gap in (row.gap, row.gap_before))
        axes.legend(canvas, [(named[key], look) for key, look in looks.items()])
        for column, (room, down) in zip(costs, axes.panels(canvas, list(costs.values()), 95), strict=True):
            heights = extent((getattr(row, column) for row in rungs), from_nil=True)
            y, room = axes.axis_beside(canvas, heights, room, down, shown)
            axes.axis_below(canvas, x := Scale(gaps[::-1], room), down, shown, across)
            for key, look in looks.items():
                own = [row for row in rungs if row.attribute == key]
                steps = [(own[0].gap_before, 0), *((row.gap, getattr(row, column)) for row in own)]
                canvas.trace([(x(gap), y(cost)) for gap, cost in steps if known(gap) and known(cost)], look)
        readings = (
            f"{named[row.attribute]}, {across} {shown(row.gap, 3)}: "
            + ", ".join(f"{text} {shown(getattr(row, column), 4)}" for column, text in costs.items())
            for row in rungs
        )
        return self._save(name, canvas, readings)

    def bars(self, name: str, points: Sequence[Point], labels: Sequence[str], axis: str) -> str:
        """Shares along `labels`, with a bar for each series."""
        canvas, series, shown = Canvas(), _by_series(points), self._format("percent")
        fills, each = self._fills(series), 0.8 / max(len(series), 1)
        axes.legend(canvas, list(fills.items()))
        [(room, down)] = axes.panels(canvas, [axis], 90)
        heights = extent((point["value"] for point in points), from_nil=True)
        y, room = axes.axis_beside(canvas, heights, room, down, shown)
        x = axes.columns(canvas, labels, room, down[1])
        for k, (key, own) in enumerate(series.items()):
            for point in own:
                start = labels.index(point["label"]) - 0.4 + (k + 0.08) * each
                canvas.bar((x(start), x(start + 0.84 * each)), (y(0), y(point["value"])), fills[key])
        return self._save(name, canvas, (_reading(point, shown) for point in points))

    def relativities(
        self,
        name: str,
        factors: Sequence[tuple[str, Sequence[Any]]],
        axis: str,
        old: str,
        new: str,
        mixes: Mapping[str, str],
    ) -> str:
        """Each factor's levels, from old to new, and a column of bars for each of `mixes`."""
        levels = {(title, r.level): r for title, own in factors for r in sorted(own, key=lambda r: -r.old)}
        looks = {
            "old": Look(WHITE, self.accent, "circle"),
            "new": Look(self.colour, self.colour, "square", 2),
        }
        canvas, each = Canvas(), min(80, 200 / max(len(mixes), 1))
        axes.legend(canvas, [(old, looks["old"]), (new, looks["new"])])
        starts = [WIDTH - each * k + 6 for k in range(len(mixes), 0, -1)]
        titles = [wrap(distinct(mixes.values())[text], each - 8) for text in mixes.values()]
        top = canvas.height = canvas.height + LEADING * max(map(len, titles), default=0)
        middles, left = axes.rows(canvas, list(levels), 11, 140)
        values = extent(value for row in levels.values() for value in (row.old, row.new))
        x = Scale(values, (left, RIGHT - each * len(mixes)))
        axes.axis_below(canvas, x, (top, canvas.height + 2), formats.number, axis)
        for key, row in levels.items():
            canvas.line([(x(row.old), middles[key]), (x(row.new), middles[key])], GREY, 0.8)
        for (column, look), (key, row) in product(looks.items(), levels.items()):
            canvas.mark(x(getattr(row, column)), middles[key], look)
        for column, start, title in zip(mixes, starts, titles, strict=True):
            canvas.text(start, top - LEADING * len(title) / 2, title, colour=GREY)
            for key, row in levels.items():
                share, y = getattr(row, column), middles[key]
                end = start + (share or 0) * max(each - 32, 0)
                canvas.bar((start, end), (y - 3.3, y + 3.3), Look(SILVER, "none"))
                canvas.text(end + 2, y, formats.percent(share, 0), size=7)
        said = (
            f"{title}, {level}: {old} {r.old:.2f}, {new} {r.new:.2f}" for (title, level), r in levels.items()
        )
        return self._save(name, canvas, said)

    def profile(self, name: str, levels: Sequence[Any], axis: str, mix: str) -> str:
        """Each level's relativity, dearest first, and beside it a bar for its mix of groups."""
        canvas, rows = Canvas(), {(None, row.level): row for row in levels}
        middles, left = axes.rows(canvas, list(rows), 11, 140)
        down, middle = (0, canvas.height + 2), (left + RIGHT) / 2
        rated = Scale(extent([0.95, 1.05, *(row.relativity for row in levels)]), (left, middle - 14))
        mixed = Scale(extent((row.mix for row in levels), from_nil=True), (middle + 14, RIGHT))
        axes.axis_below(canvas, rated, down, formats.number, axis)
        axes.axis_below(canvas, mixed, down, self._format("percent"), mix)
        for key, row in rows.items():
            y = middles[key]
            canvas.line([(rated(1), y), (rated(row.relativity), y)], self.colour, 1.2)
            canvas.mark(rated(row.relativity), y, Look(self.colour, self.colour, "circle"))
            if known(row.mix):
                canvas.bar((mixed(0), mixed(row.mix)), (y - 3.3, y + 3.3), Look(self.accent, "none"))
        said = (f"{r.level}: {axis} {r.relativity:.2f}, {mix} {formats.percent(r.mix, 0)}" for r in levels)
        return self._save(name, canvas, said)

    def front(
        self,
        name: str,
        front: Sequence[Any],
        marked: Sequence[Point],
        axes_names: Mapping[str, str],
        blends: str,
    ) -> str:
        """The objectives in pairs. Each of `marked` has a label, a row and a role: current, pure or pick."""
        canvas, cloud, looks = Canvas(), Look(SILVER, "none", "diamond", 1.3), self._roles(marked)
        drawn = [*((row, cloud) for row in front), *zip((p["row"] for p in marked), looks, strict=True)]
        shown = {column: self._format("number" if column == "gini" else "percent") for column in axes_names}
        spans = {key: extent((getattr(row, key) for row, _ in drawn), key != "gini") for key in axes_names}
        pairs = list(combinations(axes_names, 2))
        places = axes.panels(canvas, [axes_names[up] for up, _ in pairs], 125)
        for (up, across), (room, down) in zip(pairs, places, strict=True):
            y, room = axes.axis_beside(canvas, spans[up], room, down, shown[up])
            axes.axis_below(canvas, x := Scale(spans[across], room), down, shown[across], axes_names[across])
            for row, look in drawn:
                if known(getattr(row, across)) and known(getattr(row, up)):
                    canvas.mark(x(getattr(row, across)), y(getattr(row, up)), look)
        canvas.height += 6
        axes.legend(canvas, [(blends, cloud), *zip((p["label"] for p in marked), looks, strict=True)])
        readings = (
            f"{point['label']}: "
            + ", ".join(
                f"{text} {shown[key](getattr(point['row'], key), 3)}" for key, text in axes_names.items()
            )
            for point in marked
        )
        return self._save(name, canvas, readings)

    def _roles(self, marked: Sequence[Point]) -> list[Look]:
        roles = {
            "current": Look(self.colour, self.colour, "square", 3),
            "pick": Look(self.accent, INK, "star", 3.8),
        }
        shapes = [shape for shape in SHAPES if shape not in ("square", "star")]
        pure = cycle(Look(fill, self.colour, shape) for fill in ("none", SILVER) for shape in shapes)
        return [roles.get(point["role"]) or next(pure) for point in marked]
