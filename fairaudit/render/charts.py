"""The pack's charts, as SVG. Their words come from the templates. Marks differ in shape, for greyscale."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from fairaudit.render import formats

Point = Mapping[str, Any]  # label, value, low and high; perhaps series and heading
WIDTH = 6.85  # inches: the width of the text
GREY, PALE = "#5b6470", "#e9edf1"
MARKERS = "osD^v<>PXph*"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairaudit",
    "text.parse_math": False,
    "font.size": 8,
    "font.sans-serif": ["Liberation Sans", "Arial", "Helvetica", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "xtick.major.size": 2,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


def _short(label: object, most: int = 34) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in str(label)).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def _arrays(points: Sequence[Point]) -> Any:
    return np.array([[p.get(k) for p in points] for k in ("value", "low", "high")], float)


@dataclass
class Charts:
    colour: str
    accent: str
    currency: str
    files: dict[str, bytes] = field(default_factory=dict)

    @contextmanager
    def _figure(self, name: str, height: float) -> Iterator[Figure]:
        with rc_context(STYLE), warnings.catch_warnings():
            # The text stays text, and the reader's own fonts draw it.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure, svg = Figure((WIDTH, height)), io.BytesIO()
            yield figure
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        self.files[f"figures/{name}.svg"] = svg.getvalue()

    def _scale(self, axis: Any, unit: str, ticks: int = 6) -> None:
        """Ticks in `unit`, with as many places as their spacing needs."""
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
        step = float(np.diff(axis.get_majorticklocs()[:2])[0])
        places = max(int(np.ceil(-np.log10(step) - 1e-6)), 0)
        shown: dict[str, Callable[[float], str]] = {
            "gap": lambda v: formats.gap(v, max(places - 2, 0)),
            "change": lambda v: formats.change(v, max(places - 2, 0)),
            "percent": lambda v: formats.percent(v, max(places - 2, 0)),
            "money": lambda v: formats.money(v, self.currency, places=places and max(places, 2)),
            "number": lambda v: formats.number(v, places),
        }
        axis.set_major_formatter(FuncFormatter(lambda value, _: shown[unit](value)))

    def _series(self, points: Sequence[Point]) -> Iterator[tuple[float, list[Point], dict[str, Any]]]:
        names = list(dict.fromkeys(point.get("series") for point in points))
        for k, name in enumerate(names):
            colour = [self.colour, self.accent, GREY][k % 3]
            style = {"marker": MARKERS[k], "color": colour, "mfc": "white" if k % 2 else colour, "ms": 4.5}
            own = [point for point in points if point.get("series") == name]
            yield (k - (len(names) - 1) / 2) * 0.24, own, style | {"label": name}

    def intervals(
        self, name: str, points: Sequence[Point], axis: str, unit: str, threshold: float | None = None
    ) -> str:
        """A row for each label, under its heading: the estimate and its interval."""
        places: dict[tuple[Any, Any], int] = {}
        for point in points:
            for key in [(point.get("heading"), None)] * ("heading" in point) + [
                (point.get("heading"), point["label"])
            ]:
                places.setdefault(key, len(places))
        series = list(self._series(points))
        top, centre = 0.3 if len(series) > 1 else 0.05, 1 if unit == "gap" else 0
        height = len(places) * (0.17 + 0.04 * (len(series) - 1)) + 0.5 + top
        with self._figure(name, height) as figure:
            axes = figure.add_axes((0.31, 0.45 / height, 0.66, 1 - (0.45 + top) / height))
            if threshold:
                axes.axvspan(centre - threshold, centre + threshold, color=PALE, lw=0)
            axes.axvline(centre, color=GREY, lw=0.7)
            for offset, own, style in series:
                value, low, high = _arrays(own)
                rows = np.array([places[p.get("heading"), p["label"]] for p in own]) + offset
                axes.hlines(rows, low, high, color=style["color"], lw=1.2)
                axes.plot(value, rows, ls="", **style)
            for (heading, label), row in places.items():
                look: Any = (
                    {"x": -0.015, "ha": "right"} if label is not None else {"x": -0.46, "weight": "bold"}
                )
                text = _short(heading if label is None else label)
                axes.text(y=row, s=text, va="center", transform=axes.get_yaxis_transform(), **look)
            axes.set(ylim=(len(places) - 0.4, -0.6), yticks=[], xlabel=axis)
            axes.spines["left"].set_visible(False)
            self._scale(axes.xaxis, unit)
            if len(series) > 1:
                axes.legend(
                    loc="lower left", bbox_to_anchor=(-0.1, 1), ncols=3, borderaxespad=0, columnspacing=1
                )
        return f"figures/{name}.svg"

    def trend(self, name: str, points: Sequence[Point], across: str, axis: str, unit: str) -> str:
        """Estimates and their intervals along ordered labels."""
        labels = list(dict.fromkeys(point["label"] for point in points))
        with self._figure(name, 2.35) as figure:
            axes = figure.add_axes((0.11, 0.19, 0.87, 0.69))
            axes.axhline(1 if unit == "gap" else 0, color=GREY, lw=0.7)
            for offset, own, style in self._series(points):
                value, low, high = _arrays(own)
                columns = np.array([labels.index(point["label"]) for point in own]) + offset / 3
                axes.vlines(columns, low, high, color=style["color"], lw=1.2)
                axes.plot(columns, value, lw=0.6, **style)
            axes.set_xticks(range(len(labels)), [_short(label, 20) for label in labels])
            axes.set(xlabel=_short(across, 90), ylabel=axis, xlim=(-0.5, len(labels) - 0.5))
            self._scale(axes.yaxis, unit)
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
        return f"figures/{name}.svg"

    def stacked(self, name: str, parts: Sequence[Point], legend: Mapping[str, str], unit: str) -> str:
        """A bar for each label, in parts by series. `legend` names each series, in the order of its fill."""
        labels = list(dict.fromkeys(part["label"] for part in parts))
        fills: list[Any] = [(self.colour, ""), (self.accent, "////"), ("white", "...."), (PALE, "")]
        height, ends = 0.27 * len(labels) + 0.55, np.zeros(len(labels))
        with self._figure(name, height) as figure:
            axes = figure.add_axes((0.2, 0.22 / height, 0.77, 1 - 0.5 / height))
            for (series, text), (fill, hatch) in zip(legend.items(), fills, strict=False):
                if own := [part for part in parts if part["series"] == series]:
                    rows, sizes = [labels.index(p["label"]) for p in own], [p["value"] for p in own]
                    axes.barh(
                        rows, sizes, 0.6, ends[rows], color=fill, hatch=hatch, ec=GREY, lw=0.5, label=text
                    )
                    ends[rows] += sizes
            axes.set(ylim=(len(labels) - 0.5, -0.5), xlim=(0, max(ends.max() * 1.05, 1)))
            axes.set_yticks(range(len(labels)), [_short(label, 26) for label in labels])
            self._scale(axes.xaxis, unit, 4)
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
        return f"figures/{name}.svg"

    def waterfall(self, name: str, steps: Sequence[Point], total: str, axis: str) -> str:
        """A bar for each step, from where the last one ended; then a bar for their sum."""
        sizes = np.array([step["value"] or 0.0 for step in steps])
        starts, sizes = np.r_[sizes.cumsum() - sizes, 0], np.r_[sizes, sizes.sum()]
        ends, rows, height = starts + sizes, np.arange(len(sizes)), 0.24 * len(sizes) + 0.55
        with self._figure(name, height) as figure:
            axes = figure.add_axes((0.31, 0.45 / height, 0.66, 1 - 0.5 / height))
            axes.axvline(0, color=GREY, lw=0.7)
            fill = [*("white" if size < 0 else self.accent for size in sizes[:-1]), self.colour]
            edge = [self.accent] * len(steps) + [self.colour]
            axes.barh(rows, sizes, 0.6, starts, color=fill, edgecolor=edge, lw=0.8)
            axes.vlines(ends[:-1], rows[:-1] + 0.3, rows[1:] - 0.3, color=GREY, lw=0.5)
            for row, size, right in zip(rows, sizes, np.maximum(starts, ends), strict=True):
                text = formats.money(size, self.currency, signed=True)
                axes.annotate(text, (right, row), (4, 0), textcoords="offset points", va="center")
            low, high = min(ends.min(), 0), max(ends.max(), 0)
            span = max(high - low, 1)
            axes.set(xlim=(low - 0.03 * span, high + 0.14 * span), ylim=(len(rows) - 0.4, -0.6), xlabel=axis)
            axes.set_yticks(rows, [*(_short(step["label"]) for step in steps), total])
            axes.spines["left"].set_visible(False)
            self._scale(axes.xaxis, "money")
        return f"figures/{name}.svg"

    def ladder(
        self, name: str, rungs: Sequence[Any], names: Sequence[str], across: str, costs: Mapping[str, str]
    ) -> str:
        """A panel for each of `costs`, which are shares, against the gap that is left."""
        named = dict(zip(dict.fromkeys(row.attribute for row in rungs), names, strict=True))
        points = [{"series": _short(named[row.attribute]), "row": row} for row in rungs]
        with self._figure(name, 2.1) as figure:
            for k, (column, label) in enumerate(costs.items()):
                axes = figure.add_axes((0.09 + k * 0.5, 0.2, 0.39, 0.66))
                for _, own, style in self._series(points):
                    rows = [point["row"] for point in own]
                    gaps = [rows[0].gap_before, *(row.gap for row in rows)]
                    axes.plot(
                        gaps, [0, *(getattr(row, column) for row in rows)], lw=0.9, clip_on=False, **style
                    )
                axes.set(xlabel=across, ylabel=label, ylim=(0, max(axes.get_ylim()[1], 0.001)))
                axes.invert_xaxis()
                self._scale(axes.xaxis, "percent")
                self._scale(axes.yaxis, "percent", 4)
            figure.legend(handles=axes.get_lines(), loc="upper left", ncols=4, borderaxespad=0)
        return f"figures/{name}.svg"

    def bars(self, name: str, points: Sequence[Point], labels: Sequence[str], axis: str) -> str:
        """Shares along `labels`, with a bar for each series."""
        series = list(self._series(points))
        with self._figure(name, 2.2) as figure:
            axes, width = figure.add_axes((0.08, 0.18, 0.91, 0.69)), 0.8 / max(len(series), 1)
            for k, (_, own, style) in enumerate(series):
                places = np.array([labels.index(p["label"]) for p in own]) + (k + 0.5) * width - 0.4
                look = {
                    "fc": style["mfc"],
                    "ec": style["color"],
                    "lw": 0.8,
                    "label": _short(style["label"], 28),
                }
                axes.bar(places, [point["value"] for point in own], 0.88 * width, **look)
            axes.set_xticks(range(len(labels)), [label.replace(" ", "\n", 1) for label in labels])
            axes.set(ylabel=axis, xlim=(-0.5, len(labels) - 0.5))
            self._scale(axes.yaxis, "percent", 4)
            figure.legend(loc="upper left", ncols=4, borderaxespad=0, columnspacing=1.2)
        return f"figures/{name}.svg"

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
        lines = [row for title, levels in factors for row in (title, *sorted(levels, key=lambda r: -r.old))]
        places, rows = zip(
            *((k, row) for k, row in enumerate(lines) if not isinstance(row, str)), strict=True
        )
        was, now = [row.old for row in rows], [row.new for row in rows]
        height = 0.155 * len(lines) + 0.65
        with self._figure(name, height) as figure:
            width, upright = 0.75 - 0.16 * len(mixes), (0.4 / height, 1 - 0.65 / height)
            axes = figure.add_axes((0.23, upright[0], width, upright[1]))
            axes.hlines(places, was, now, color=GREY, lw=0.8)
            axes.plot(was, places, "o", color=self.accent, mfc="white", ms=4.5, label=old)
            axes.plot(now, places, "s", color=self.colour, ms=4, label=new)
            for k, row in enumerate(lines):
                heading = isinstance(row, str)
                look: Any = {"x": -0.22 / width, "weight": "bold"} if heading else {"x": -0.01, "ha": "right"}
                text = _short(row if heading else row.level, 26)
                axes.text(y=k, s=text, va="center", transform=axes.get_yaxis_transform(), **look)
            axes.set(ylim=(len(lines) - 0.4, -0.6), yticks=[], xlabel=axis)
            axes.spines["left"].set_visible(False)
            self._scale(axes.xaxis, "number")
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
            for k, (column, label) in enumerate(mixes.items()):
                side = figure.add_axes((0.26 + width + 0.16 * k, upright[0], 0.13, upright[1]))
                shares = [getattr(row, column) for row in rows]
                drawn = side.barh(places, [share or 0 for share in shares], 0.6, color="#aab3bd")
                side.bar_label(drawn, [formats.percent(share, 0) for share in shares], padding=2, size=7)
                side.set(xlim=(0, 1.35), ylim=axes.get_ylim())
                side.set_title(_short(label, 20), size=8, loc="left")
                side.set_axis_off()
        return f"figures/{name}.svg"

    def front(
        self,
        name: str,
        front: Sequence[Any],
        marked: Sequence[Point],
        axes_names: Mapping[str, str],
        blends: str,
    ) -> str:
        """The objectives in pairs. Each of `marked` has a label, a row and a role: current, pure or pick."""
        legend = 0.19 * np.ceil((len(marked) + 1) / 3) + 0.12
        height = 2.25 + legend
        with self._figure(name, height) as figure:
            for k, (up, across) in enumerate(combinations(axes_names, 2)):
                axes = figure.add_axes((0.085 + k * 0.333, (legend + 0.42) / height, 0.23, 1.75 / height))
                cloud = [[getattr(row, column) for row in front] for column in (across, up)]
                axes.plot(*cloud, ".", color="#aab3bd", ms=3.5, label=blends)
                self._mark(axes, marked, across, up)
                axes.margins(0.1)
                axes.set(xlabel=axes_names[across], ylabel=axes_names[up])
                for axis, column in ((axes.xaxis, across), (axes.yaxis, up)):
                    if not any(getattr(row, column) for row in (*front, *(p["row"] for p in marked))):
                        axes.set(**{f"{axis.axis_name}lim": (-0.004, 0.05)})
                    self._scale(axis, "number" if column == "gini" else "percent", 4)
            figure.legend(
                handles=axes.get_lines(), loc="lower left", ncols=3, columnspacing=1.2, handletextpad=0.3
            )
        return f"figures/{name}.svg"

    def _mark(self, axes: Axes, marked: Sequence[Point], across: str, up: str) -> None:
        pure = iter(MARKERS[2:-1] + "dH8")
        for point in marked:
            styles: dict[str, Any] = {
                "current": {"marker": "s", "color": self.colour, "ms": 6},
                "pick": {"marker": "*", "color": self.accent, "mec": "black", "mew": 0.5, "ms": 11},
            }
            style = styles.get(point["role"]) or {
                "marker": next(pure),
                "color": self.colour,
                "mfc": "none",
                "ms": 5,
            }
            where = getattr(point["row"], across), getattr(point["row"], up)
            # A legend hides any label that starts with an underscore.
            axes.plot(
                *where,
                ls="",
                label="\N{WORD JOINER}" * str(point["label"]).startswith("_") + _short(point["label"], 30),
                **style,
            )
