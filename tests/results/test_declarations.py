"""Slips that once passed in silence, and what a new check needs."""

import polars as pl
import pytest
from jinja2 import UndefinedError

import fairaudit
from fairaudit.checks import measure
from fairaudit.errors import InputError
from fairaudit.render.documents import render_text
from fairaudit.results.checks import CHECKS, Check
from fairaudit.results.corrections import CORRECTIONS, Method
from fairaudit.results.declared import Undeclared
from fairaudit.results.disclosure import protect
from fairaudit.results.records import Evidence, Measurement, NotTested, table
from fairaudit.results.view import Tables
from fairaudit.spec.schema import ReportSpec
from tests.runs import small_book, small_spec


@pytest.fixture(scope="module")
def run():
    return fairaudit.run(small_spec(), small_book(), only=["outcomes"])


def rendered(run, folder, text, name="own.md.j2"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    spec = run.spec.model_copy(update={"report": ReportSpec(templates=folder)})
    return render_text("own.md.j2" if name == "own.md.j2" else "sections/actions.md.j2", run.result, spec)


def test_a_misspelt_check_raises_in_python_and_in_a_template(run, tmp_path):
    with pytest.raises(Undeclared, match="price_gaps"):
        Measurement("price_gaps", "sex", "price", [], None)
    with pytest.raises(InputError, match=r"own.md.j2:1.*'price_gaps' is not a check"):
        rendered(run, tmp_path, '{{ t.findings.where(check="price_gaps")|length }}')


def test_a_misspelt_reason_or_status_raises(run):
    with pytest.raises(ValueError, match="no_claim"):
        NotTested("calibration", "no_claim")
    with pytest.raises(Undeclared, match="Red"):
        Tables(run.tables).findings.where(status="Red")


def test_a_correction_without_words_raises(run, monkeypatch):
    monkeypatch.setitem(CORRECTIONS, "smoothed", Method("smoothed", "refit"))
    with pytest.raises(Undeclared, match="nothing for smoothed"):
        render_text("terminal/run.md.j2", run.result, run.spec)


def test_a_renamed_table_raises_where_it_is_made_and_where_it_is_read(run, tmp_path):
    with pytest.raises(Undeclared, match="by_group"):
        Evidence({"by_group": run.tables["groups"]})
    with pytest.raises(InputError, match="by_group") as raised:
        rendered(run, tmp_path, "{% if t.by_group %}A section{% endif %}")
    assert isinstance(raised.value.__cause__, UndefinedError)
    assert rendered(run, tmp_path, "{{ t.pareto|length }}") == "0\n"


@pytest.mark.parametrize("columns", [{"n": 3}, {"policies": 3, "total_premium": 1_200.0}])
def test_an_undeclared_count_or_total_raises(columns):
    rows = table(attribute="sex", group="X", **columns)
    for publish in (lambda: Evidence({"groups": rows}), lambda: protect({"groups": rows})):
        with pytest.raises(Undeclared, match=[*columns][-1]):
            publish()


def test_a_new_check_needs_its_stage_its_declaration_its_threshold_and_its_words(monkeypatch, tmp_path):
    def stage(book, fits):
        groups = book.attributes[0]
        ratio = groups.ratio(book.audited.values**2)[1]
        return [Evidence(checks=(groups.measurement("squared_gap", "current", groups.compared, ratio),))]

    monkeypatch.setitem(measure.MEASURING, "renewal", stage)
    monkeypatch.setitem(CHECKS, "squared_gap", Check("squared_gap", "renewal", "price_gap"))
    (tmp_path / "own").mkdir()
    (tmp_path / "own/words.md.j2").write_text('{% set checks = {"squared_gap": "Gap in squares"} %}')
    spec = small_spec(report={"templates": str(tmp_path / "own")})
    run = fairaudit.run(spec, small_book(), tmp_path / "pack", only=["renewal"], pdf=False)
    assert run.findings.filter(pl.col("check") == "squared_gap")["status"].to_list() == ["red"]
    for name in ("conclusions", "actions"):
        assert "squared_gap" in run.tables[name]["check"]
    assert (run.pack / "evidence.md").read_text(encoding="utf-8").count("Gap in squares") >= 3


def test_a_firms_words_need_hold_only_what_they_change(run, tmp_path):
    text = "{% macro adopt_thresholds(row) %}Take the limits to the board.{% endmacro %}"
    page = rendered(run, tmp_path, text, "words/actions.md.j2")
    assert "Take the limits to the board." in page
    assert "State the firm's legal basis" in page
