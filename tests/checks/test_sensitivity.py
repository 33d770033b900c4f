"""The sensitivity stage on planted books: what it measures, and what it declines to."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests.priced_books import audit, figure, in_order, plant, row

BOOK = plant(rows=12_000)


def finding(found, check, attribute="sex"):
    return row(found, "findings", stage="sensitivity", check=check, attribute=attribute)


def test_the_smoker_table_from_its_policies():
    """A hundred copies of each policy, so that the fits have nothing to shrink."""
    cells = [("yes", "F", 32, 133), ("yes", "M", 4, 24), ("no", "F", 28, 131), ("no", "M", 48, 301)]
    rows = [(smoker, sex, int(k < claims)) for smoker, sex, claims, size in cells for k in range(size)] * 100
    book = pl.DataFrame(rows, ["smoker", "sex", "count"], orient="row")
    book = book.with_columns(price=pl.col("count").mean().over("smoker"))
    roles = {"id": None, "exposure": None, "claim_amount": None, "factors": ["smoker"]}
    found = audit(book, {"column": "price", "predicts": "frequency"}, ["correction"], portfolio=roles)
    smokes = in_order(book, found)["smoker"] == "yes"
    assert figure(found, "uf")["value"] == approx(0.233842, abs=5e-7)
    # The table's effect of sex differs a little by smoking, and the fit takes one effect for both.
    for name, prices in {
        "kl_cell": (0.229299, 0.175926),
        "discrimination_free": (0.202027, 0.185837),
        "kl_book": (0.201989, 0.185851),
    }.items():
        assert (found.columns[name][smokes].mean(), found.columns[name][~smokes].mean()) == approx(
            prices, abs=0.003
        )


def test_proxying_is_flagged_and_traced_to_its_factor():
    book = plant(sex=2.0)
    unaware, fair = audit(book), audit(book, "fair")
    assert finding(unaware, "proxy_effect")["status"] == "red"
    assert finding(fair, "proxy_effect")["status"] not in ("amber", "red")
    pd = figure(unaware, "pd")["value"]
    assert figure(fair, "pd")["value"] < pd / 10
    shares = dict(unaware.result.tables["pd_attribution"].select("factor", "pd").rows())
    assert shares.pop("trade") > 0.7 * pd > 0.1 * pd > max(shares.values())


def test_segments_summarise_each_policys_sensitivity():
    found = audit(BOOK, sensitivity={"segments": ["trade"]})
    book, money = in_order(BOOK, found), found.columns["sensitivity_sex"]
    for trade in "de":
        own, segment = (
            book["trade"] == trade,
            row(found, "sensitivity_segments", segment="trade", level=trade),
        )
        assert segment["mean"] == approx(np.average(money[own], weights=book["exposure"][own]))
        assert segment["mean"] == approx((book["unaware"] - book["fair"])[own].mean(), rel=0.3)


def test_an_attribute_that_the_factors_fix_is_not_identified_and_the_other_is_still_corrected():
    book = BOOK.with_columns(
        origin=pl.when(pl.col("district") < "O").then(pl.lit("home")).otherwise(pl.lit("abroad"))
    )
    found = audit(book, only=["correction"], attributes=["sex", "origin"])
    assert finding(found, "proxy_effect", "origin")["reason"] == "not_identified"
    assert "sensitivity_origin" not in found.columns
    assert found.columns["discrimination_free"] == approx(
        audit(book, only=["correction"]).columns["discrimination_free"], rel=1e-4
    )


def test_a_permitted_attribute_is_measured_and_not_corrected():
    book = plant(rows=12_000, origin=1.6)
    protected = {"sex": {"reference": "F"}, "origin": {"reference": "home", "permitted": "Allowed by law."}}
    found, alone = audit(book, only=["correction"], protected=protected), audit(book, only=["correction"])
    assert figure(found, "direct_effect", "origin", group="abroad")["low"] > 1.3
    for method in ("discrimination_free", "kl_book", "reweighted", "orthogonal", "transport"):
        assert found.columns[method] == approx(alone.columns[method], rel=0.003)


def test_the_flip_test_counts_moves_that_cancel():
    """Men pay more for small cars and less for big ones; in the middle the move is inside the tolerance."""
    move = pl.col("car").replace_strict({0: 0.2, 1: 0.01, 2: 0.0, 3: -0.01, 4: -0.2})
    male = pl.col("sex") == "M"
    book = BOOK.with_columns(
        price=pl.col("fair") * (move * male).exp(), flipped=pl.col("fair") * (move * ~male).exp()
    )
    found = audit(book, {"column": "price", "flipped": {"sex": "flipped"}})
    for measure, cars in (("flip_share", [0, 4]), ("flip_any_share", [0, 1, 3, 4])):
        assert figure(found, measure)["value"] == approx(
            np.average(book["car"].is_in(cars), weights=book["exposure"])
        )
    assert finding(found, "flip")["status"] == "red"


def test_a_blind_price_is_not_passed_by_the_flip_test():
    assert finding(audit(BOOK, {"fit": "glm"}), "flip")["status"] == "not_tested"


def test_lipschitz_is_the_slope_of_the_log_price_over_gower_distance():
    book = BOOK.with_columns(price=400 * (0.1 * pl.col("bonus")).exp())
    slopes = audit(book, "price", portfolio={"factors": ["bonus"]}).result.tables["lipschitz"]
    assert slopes.select("median", "p95", "maximum").row(0) == approx([0.9] * 3)


def test_a_book_without_claims_gets_the_corrections_that_need_none():
    found = audit(BOOK, only=["pareto"], portfolio={"claim_count": None, "claim_amount": None})
    assert finding(found, "proxy_effect")["reason"] == "no_claims"
    assert row(found, "findings", stage="pareto")["reason"] == "no_claims"
    assert set(found.columns) == {
        "current",
        "least_change",
        "reweighted",
        "without_proxies",
        "orthogonal",
        "transport",
    }
    assert found.result.tables["corrections"]["gini"].is_null().all()


@pytest.mark.parametrize("only", ["sensitivity", "correction", "pareto"])
def test_skipping_a_stage_moves_no_other(only):
    settings = {"pareto": {"population": 12, "generations": 5}}
    whole, part = (
        audit(BOOK, only=stages, **settings).result.tables for stages in (["renewal", "pareto"], [only])
    )
    assert ("groups" in part, "pareto" in part) == (only != "sensitivity", only == "pareto")
    for name in part.keys() - {"findings", "conclusions", "actions"}:
        made = (
            pl.col("method").is_in(part[name]["method"].implode()) if "method" in part[name].columns else True
        )
        assert part[name].equals(whole[name].filter(made)), name
