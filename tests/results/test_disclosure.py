"""A book with a group of three policies, whose figures must be neither shown nor left to subtraction."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.books import Book, planted
from fairaudit.results.checks import STAGES
from fairaudit.results.disclosure import suppress
from fairaudit.results.records import AuditResult

RARE = pl.col("id") < 3
NAMES = ("group", "other_group", "level")


@pytest.fixture(scope="module")
def book() -> Book:
    drawn = planted(np.random.default_rng(0), 4000)
    frame = drawn.frame.with_columns(
        gender=pl.when(RARE).then(pl.lit("X")).otherwise("gender"),
        tenure=pl.when(RARE).then(9).otherwise(pl.col("tenure").clip(0, 4)),
        enbp=pl.col("premium") - (pl.col("id") % 7 == 0) * 12.34,
    )
    more = {
        "protected": {"gender": {"reference": "F"}, "age": {"bands": [30, 60]}},
        "renewal": {"tenure": "tenure", "enbp": "enbp", "by": ["occupation"]},
        "pareto": {"population": 8, "generations": 2},
    }
    return replace(drawn, frame=frame, spec=drawn.spec | more)


@pytest.fixture(scope="module")
def result(book: Book) -> AuditResult:
    return book.audit(*STAGES)


def test_no_table_has_a_figure_for_the_small_group(result: AuditResult) -> None:
    naming = []
    for name, rows in result.tables.items():
        labels = [pl.col(column).cast(pl.String) == "X" for column in NAMES if column in rows.columns]
        small = rows.filter(pl.any_horizontal(False, *labels)).select(pl.selectors.numeric())
        if small.height:
            naming.append(name)
            assert {column.name for column in small if column.count()} <= {"band"}, name
    assert {"groups", "gaps", "pairs", "gap_split", "sensitivity", "tenure_segments"} <= set(naming)
    assert "X" not in result.findings["group"]


def test_every_row_shown_has_ten_policies(result: AuditResult) -> None:
    counts = [rows["policies"].min() for rows in result.tables.values() if "policies" in rows.columns]
    assert min(count for count in counts if count is not None) >= 10


@pytest.mark.parametrize(
    ("table", "where"),
    [
        ("groups", {"attribute": "gender"}),
        ("reconciliation_groups", {"attribute": "gender"}),
        ("multicalibration", {"attribute": "gender", "price": "price"}),
        ("pairs", {"price": "price"}),
        ("tenure", {}),
        ("tenure_segments", {"by": "gender"}),
    ],
)
def test_the_rest_of_a_table_does_not_give_it_away(
    book: Book, result: AuditResult, table: str, where: dict
) -> None:
    rows = result.tables[table].filter(True, **where)
    sources = {"exposure": pl.col("exposure"), "expected": pl.col("price") * pl.col("exposure")}
    (column, source), *_ = [(name, value) for name, value in sources.items() if name in rows.columns]
    others = book.frame.filter(~RARE).select(source.sum()).item()
    assert rows[column].sum() != pytest.approx(others, rel=1e-6)
    assert rows[column].sum() == pytest.approx(others, rel=0.05)


def test_a_small_cells_breaches_cannot_be_got_from_the_total(result: AuditResult) -> None:
    tenure, total = result.tables["tenure"], result.tables["enbp"]
    assert tenure.filter(pl.col("enbp_excess").is_null())["tenure"].to_list() == ["3", "9"]
    assert total["breaches"][0] - tenure["enbp_breaches"].sum() > 1


def test_a_share_is_rounded_with_its_count() -> None:
    rows = suppress("geography_match", pl.DataFrame({"policies": [997, 3], "share": [0.997, 0.003]}))
    assert rows.select("policies", "share").rows() == [(1000, 1), (None, None)]


def test_a_table_with_no_small_cell_keeps_every_figure() -> None:
    rows = pl.DataFrame({"attribute": "sex", "policies": [10, 0, 987], "exposure": [9.87, None, 912.3]})
    assert suppress("groups", rows)["exposure"].equals(rows["exposure"])


def test_a_small_reference_group_leaves_no_comparison(book: Book) -> None:
    spec = book.spec | {"protected": {"gender": {"reference": "X"}}}
    tables = replace(book, spec=spec).audit("outcomes", "proxies").tables
    assert tables["groups"].select("price_ratio", "price_gap").count().row(0) == (0, 0)
    assert tables["findings"].filter(check="price_gap")["status"].to_list() == ["insufficient"] * 2
    assert tables["proxies"]["price_impact"].count() == 0
