"""Charts, measured with a real font's own widths."""

import shutil
import subprocess
from itertools import combinations
from types import SimpleNamespace as Row
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import ImageFont

from fairaudit.render.charts import Charts
from fairaudit.render.drawing.lettering import distinct

CENSUS = [f"Asian, Asian British or Asian Welsh: {end}" for end in ("Bangladeshi", "Chinese", "Indian")]
LABELS = [*CENSUS, "main_driver_occupation_group_at_inception_v2", "W" * 300, "M", "<&>", "Q5 (33% to 77%)"]
OBJECTIVES = {"gini": "Accuracy (Gini)", "group": "Group unfairness", "flip": "Counterfactual unfairness"}


def texts(svg):
    return [node for node in ElementTree.fromstring(svg) if node.tag.endswith("text")]


def every_chart(seed):
    rng, charts = np.random.default_rng(seed), Charts("#16385c", "#c8641e", "GBP")
    labels = rng.permutation(LABELS)[: rng.integers(1, len(LABELS) + 1)].tolist()
    size = [0, 1e-4, 0.3, 5, 4e4][seed % 5]

    def draw():
        return float(size * rng.normal())

    def points(names, series):
        values = [(name, each, draw()) for name in names for each in series]
        return [dict(label=n, series=s, value=v, low=v - size, high=v + size) for n, s, v in values]

    charts.intervals(
        "a", [p | {"heading": labels[0]} for p in points(labels, labels[:2])], "Gap", "gap", 0.05
    )
    charts.trend("b", points(labels, labels), labels[0], "Gap to the reference", "money")
    charts.trend("c", points(range(1990, 2050), [None]), "Year", "Gap", "number")
    shares = [point | {"value": abs(point["value"])} for point in points(labels, "xyz")]
    charts.stacked("d", shares, dict(x="Borne out by claims", y="Not borne out", z="Not known"), "money")
    charts.waterfall("e", points([*labels, labels[0]], [None]), "Charged premium", "Gap")
    charts.bars("f", shares, labels, "Share of exposure")
    rungs = [
        Row(attribute=n, gap_before=size, gap=size * k / 4, cost=abs(draw())) for n in labels for k in (1, 2)
    ]
    charts.ladder("g", rungs, labels, "Gap left", {"cost": "Divergence", "gap": "Book moved by over 10%"})
    levels = [Row(level=name, old=1 + draw(), new=1 + draw(), a=1.0, b=None, c=0.3) for name in labels]
    charts.relativities(
        "h", [(labels[0], levels)], "Relativity", "Old", "New", dict(zip("abc", labels, strict=False))
    )
    levels = [Row(level=name, relativity=1 + draw(), mix=0.3 if k else None) for k, name in enumerate(labels)]
    charts.profile("j", levels, "Relativity", labels[0])
    front = [Row(gini=0.2 + draw(), group=abs(draw()), flip=0.0) for _ in LABELS]
    marked = [dict(label=name, row=row, role="pure") for name, row in zip(labels, front, strict=False)]
    charts.front("i", front, marked, OBJECTIVES, "Best blends")
    return charts


@pytest.fixture(scope="module", params=["Liberation Sans", "DejaVu Sans"])
def fonts(request):
    if not shutil.which("fc-match"):
        pytest.skip("fc-match is not on PATH")
    find = ["fc-match", "--format=%{file}"]
    return {
        weight: ImageFont.truetype(subprocess.check_output([*find, f"{request.param}:{weight or ''}"]), 100)
        for weight in (None, "bold")
    }


def box(node, fonts):
    size, x, y = (float(node.get(key)) for key in ("font-size", "x", "y"))
    wide = fonts[node.get("font-weight")].getlength(node.text or "") * size / 100
    left = x - wide * {"start": 0, "middle": 0.5, "end": 1}[node.get("text-anchor")]
    return left, y - 0.75 * size, left + wide, y + 0.2 * size


@pytest.mark.parametrize("seed", range(15))
def test_no_text_meets_another_or_leaves_the_chart(fonts, seed):
    for name, svg in every_chart(seed).files.items():
        *_, wide, high = map(float, ElementTree.fromstring(svg).get("viewBox").split())
        boxes = [(node.text, *box(node, fonts)) for node in texts(svg)]
        assert [b for b in boxes if min(b[1:3]) < -1 or b[3] > wide + 1 or b[4] > high] == [], name
        met = [
            (a, b)
            for a, b in combinations(boxes, 2)
            if a[1] < b[3] and b[1] < a[3] and a[2] < b[4] and b[2] < a[4]
        ]
        assert met == [], name


def test_long_labels_wrap_whole():
    charts = Charts("#000000", "#000000", "GBP")
    file = charts.intervals(
        "a", [dict(label=name, value=1.1, low=1, high=1.2) for name in CENSUS], "Gap", "gap"
    )
    assert " ".join(CENSUS) in " ".join(node.text for node in texts(charts.files[file]))
    assert f"{CENSUS[2]}: +10.0% (0.0% to +20.0%)" in charts.descriptions[file]


def test_labels_too_long_to_show_whole_stay_distinct():
    labels = ["a" * 100 + middle + "z" * 100 for middle in "123"] + ["b c", "b  c"]
    assert len(set(distinct(labels).values())) == 5


def test_a_bar_is_as_long_as_its_value_and_ends_in_its_total():
    charts = Charts("#111111", "#222222", "GBP")
    parts = [dict(label=n, series=s, value=v) for n, s, v in [("A", "x", 30), ("A", "y", 10), ("B", "x", 60)]]
    svg = charts.files[charts.stacked("a", parts, dict(x="X", y="Y", z="Unused"), "money")]
    outlines = [n.get("d") for n in ElementTree.fromstring(svg) if n.get("fill") in ("#111111", "#222222")]
    corners = [outline[1:].split() for outline in outlines[:3]]
    lengths = np.array([float(each[2]) - float(each[0]) for each in corners])
    assert lengths / lengths[0] == pytest.approx([1, 1 / 3, 2], abs=0.01)
    assert {node.text for node in texts(svg)} == {"A", "B", "£40", "£60", "X", "Y"}


def test_series_differ_without_their_colours():
    charts = Charts("#000000", "#000000", "GBP")
    assert len({(look.shape, look.fill == "#fff") for look in charts._marks(range(12)).values()}) == 12
    assert len({(look.fill, look.hatched) for look in charts._fills(range(4)).values()}) == 4


def test_the_front_shows_each_pair_of_objectives():
    shown = [node.text for node in texts(every_chart(2).files["figures/i.svg"])]
    assert [shown.count(name) for name in OBJECTIVES.values()] == [2, 2, 2]


def test_a_notebooks_style_neither_reaches_a_chart_nor_is_changed():
    matplotlib = pytest.importorskip("matplotlib")
    plain = every_chart(2).files
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert every_chart(2).files == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)
