"""The PDF as an archive takes it, and text that it cannot draw."""

import io
from datetime import date

import polars as pl
import pytest
from pypdf import PdfReader

import fairaudit
from fairaudit.errors import InputError
from fairaudit.render.html import to_page
from fairaudit.render.pdf import load_weasyprint, print_pdf
from fairaudit.render.worker import Worker
from tests.runs import small_book, small_spec, snapshot

NO_FONT_HAS = "\U0010fffd"  # the last letter for private use


def run(out, book=None, **keys):
    options = {"only": ["outcomes"], "overwrite": True} | keys.pop("options", {})
    return fairaudit.run(small_spec(**keys), small_book() if book is None else book, out, **options)


def elements(node):
    node = node.get_object()
    if isinstance(node, dict):
        yield node
        for child in node.get("/K", []):
            yield from elements(child)


def test_it_is_tagged_pdf_a_with_each_charts_figures_in_words_and_repeats(tmp_path):
    first, second = (run(tmp_path / name) for name in "ab")
    assert (first.pack / "evidence.pdf").read_bytes() == (second.pack / "evidence.pdf").read_bytes()
    root = PdfReader(first.pack / "evidence.pdf").root_object
    assert b'pdfaid:part="2"' in root["/Metadata"].get_data()
    assert b'pdfaid:conformance="A"' in root["/Metadata"].get_data()
    said = [node["/Alt"] for node in elements(root["/StructTreeRoot"]) if node.get("/S") == "/Figure"]
    assert len(said) == len(list((first.pack / "figures").iterdir())) > 1
    men = first.tables["groups"].row(by_predicate=pl.col("group") == "M", named=True)
    assert any(f"+{men['price_ratio'] - 1:.1%}" in text for text in said)


def test_a_group_that_no_font_draws_stops_the_run_before_the_audit(tmp_path):
    book, steps = small_book().with_columns(pl.col("gender").replace("M", f"Ŵ{NO_FONT_HAS}")), []
    with pytest.raises(InputError, match=r"protected\.gender.*U\+10FFFD in 'Ŵ.*group_labels.*--no-pdf"):
        run(tmp_path / "pack", book, options={"on_step": steps.append})
    assert "outcomes" not in steps and not (tmp_path / "pack").exists()


def test_text_found_only_in_print_names_its_key_and_leaves_the_earlier_pack(tmp_path):
    labels = {"current": f"Tariff {NO_FONT_HAS}"}
    pack = run(tmp_path / "pack", labels=labels, options={"pdf": False}).pack
    before = snapshot(pack)
    assert NO_FONT_HAS in before["evidence.html"].decode()
    with pytest.raises(InputError, match=r"labels\.current.*U\+10FFFD"):
        run(pack, labels=labels)
    assert snapshot(pack) == before


def test_each_page_is_deflated_and_reads_back():
    with Worker() as worker:
        printed = worker.submit(print_pdf, "<h1>One</h1><p style='break-before:page'>Two", date.min).result()
    pages = PdfReader(io.BytesIO(printed.pdf), strict=True).pages
    assert [page.extract_text() for page in pages] == ["One", "Two"]
    assert {page["/Contents"]["/Filter"] for page in pages} == {"/FlateDecode"}


def test_a_line_is_never_cut_short_before_a_bold_figure():
    line = to_page("The most deprived 2% of areas pay **£62** a year more.", {}, {}, True).body
    html = "".join(
        f'<div style="font:9pt sans-serif;width:{width}px">{line}</div>' for width in range(160, 260)
    )
    pages = PdfReader(io.BytesIO(load_weasyprint().HTML(string=html).write_pdf())).pages
    starts = [text for page in pages for text in page.extract_text().splitlines() if text.startswith("The")]
    assert len(starts) == 100 and all("deprived" in text for text in starts)
