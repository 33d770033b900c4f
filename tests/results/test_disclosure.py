import polars as pl
import pytest

from fairaudit.results.disclosure import protect, protect_facts
from fairaudit.results.tables import TABLES
from fairaudit.results.tables.table import Table, with_intervals


def safe(name, **columns):
    return protect({name: pl.DataFrame(columns)})[name]


@pytest.mark.parametrize("declared", TABLES.values(), ids=lambda declared: declared.name)
def test_the_rules_name_only_declared_columns(declared):
    ruled = [declared.means, declared.ratios, declared.exact, declared.percentiles, declared.tally]
    declared.require(with_intervals(" ".join([*ruled, declared.within])))
    assert len(set(declared.labels.split()) - set(declared.within.split())) >= 2 * declared.crossed


def test_a_new_table_is_protected_by_its_count_alone(monkeypatch):
    new = Table(name="new", row="", labels="area", count="n", additive="paid", figures="mean")
    monkeypatch.setitem(TABLES, "new", new)
    rows = safe(
        "new", area=[*"abc"], n=[3, 204, 900], paid=[999.0, 61_234.5, 27e4], mean=[333.0, 300.17, 300]
    )
    assert rows.select("n", "paid", "mean").rows() == [(None,) * 3, (200, 60_000, None), (900, 27e4, 300)]
    assert rows.select("suppressed", "rounded").rows() == [(True, False), (False, True), (False, False)]


def test_the_files_totals_cover_for_a_row_set_aside_and_its_claim():
    totals = {
        "premium": [1_259_209.68, 1_234.56, 1_257_975.12],
        "claim_amount": [963_950.6, 8_765.43, 955_185.17],
    }
    rows = safe(
        "reconciliation", reason=["file", "bad_price", "audited"], policies=[3_001, 1, 3_000], **totals
    )
    assert rows.select("policies", *totals).rows() == [
        (3_001, 1_260_000, 950_000),
        (None, None, None),
        (3_000, 1_257_975.12, 955_185.17),
    ]


def test_every_level_of_a_factor_covers_since_a_correction_reweights_them():
    cells = {"level": [*"aabbcc"], "group": [*"FMFMFM"], "policies": [1, 200, 300, 400, 500, 600]}
    rows = safe("factor_levels", **cells, expected=[301.23 * count for count in cells["policies"]])
    assert rows["expected"].to_list() == [None, 60_000, 90_000, 120_000, 150_000, 180_000]


def test_a_share_is_rounded_with_its_count():
    rows = safe("geography_match", policies=[997, 3], share=[0.997, 0.003])
    assert rows.select("policies", "share").rows() == [(1000, 1), (None, None)]


def test_a_table_with_no_small_cell_keeps_every_figure():
    rows = safe("groups", policies=[10, 0, 987], exposure=[9.87, None, 912.3])
    assert rows["exposure"].to_list() == [9.87, None, 912.3]


def test_ratios_to_a_rounded_row_are_rounded_too():
    figures = {"mean_premium": [301.23, 333.33, 999.0], "raw_gap": [1.0, 333.33 / 301.23, 3.3]}
    rows = safe("tenure", tenure=[*"012"], policies=[500, 9_000, 1], **figures)
    assert rows.select(*figures).rows() == [(300, 1), (333.33, 1.1), (None, None)]


def test_a_finding_repeats_only_the_rounded_figure():
    cells = {"band": [1, 1, 2, 2], "group": [*"FMFM"], "policies": [1, 200, 300, 400]}
    tables = {
        "multicalibration": pl.DataFrame(cells | {"relative_ae": [9.0, 1.2345, 0.9, 1.1]}),
        "findings": pl.DataFrame({"value": [1.2345, 1.0789]}),
    }
    assert protect(tables)["findings"]["value"].to_list() == [1.2, 1.0789]


@pytest.mark.parametrize(
    ("policies", "shown"),
    [(10, (None, None)), (20, (None, 460)), (100, (120, 460)), (1_000, (123.45, 456.78))],
)
def test_a_percentile_needs_ten_policies_on_each_side(policies, shown):
    rows = safe("groups", policies=[policies], price_p10=[123.45], price_p50=[456.78])
    assert rows.select("price_p10", "price_p50").row(0) == shown


@pytest.mark.parametrize(
    ("breaches", "shown"),
    [
        ([0, 0, 1, 0], [None] * 4),
        ([0, 3, 12, 40], [None, None, None, 40]),
        ([0, 10, 12, 40], [0, 10, 12, 40]),
    ],
)
def test_breaches_are_cells_of_their_own(breaches, shown):
    rows = safe("tenure", tenure=[*"0123"], policies=[500] * 4, enbp_breaches=breaches, enbp_excess=breaches)
    assert rows["enbp_breaches"].to_list() == rows["enbp_excess"].to_list() == shown


def test_the_amount_of_a_few_claims_is_blank():
    facts = {"orphan_claims": 1, "orphan_amount": 876.5, "uncovered_claims": 10, "uncovered_amount": 5e3}
    assert protect_facts(facts) == facts | {"orphan_amount": None}
