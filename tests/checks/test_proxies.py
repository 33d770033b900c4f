from dataclasses import replace

import numpy as np
import pytest

from benchmarks.validation import books
from benchmarks.validation.books import Book
from fairaudit.results.records import AuditResult


def factors(result: AuditResult, column: str) -> dict[str, object]:
    return dict(result.tables["proxies"].select("factor", column).rows())


@pytest.mark.parametrize("tree", [False, True])
def test_the_split_sums_to_the_whole_gap(tree: bool) -> None:
    rng = np.random.default_rng(0)
    book = books.tree_model(rng, 30_000) if tree else books.planted(rng, 5000)
    tables = book.audit("outcomes", "proxies").tables
    split, men = tables["gap_split"].filter(group="M"), tables["groups"].row(1, named=True)
    assert split["value"].sum() == pytest.approx(np.log(men["price_ratio"]))
    assert split["money"].sum() == pytest.approx(men["price_gap"])
    assert abs(split.filter(part="remainder")["value"].item()) < 0.02


def test_impact_is_the_gap_in_the_tariffs_own_relativities() -> None:
    rng = np.random.default_rng(1)
    male, job = books.occupations(rng, 5000)
    effect = books.OCCUPATION[job]
    book = Book(*books.by_gender(rng, male, {"job": books.named("O", job)}, effect=effect))
    men, women = (
        np.average(np.exp(effect), weights=book.frame["exposure"].to_numpy() * side) for side in (male, ~male)
    )
    assert factors(book.audit("proxies"), "price_impact")["job"] == pytest.approx(
        np.log(men / women), abs=2e-3
    )


def test_a_price_that_uses_the_attribute_is_not_blamed_on_its_proxy() -> None:
    rng = np.random.default_rng(2)
    male, job = books.occupations(rng, 10_000)
    result = Book(*books.by_gender(rng, male, {"job": books.named("O", job)}, effect=0.2 * male)).audit(
        "proxies"
    )
    assert result.facts["explanation"]["direct"] == ["gender"]
    assert factors(result, "price_impact")["job"] == pytest.approx(0, abs=1e-3)
    assert result.tables["gap_split"].filter(part="own", group="M")["value"].item() == pytest.approx(
        0.2, abs=1e-3
    )


def test_a_pair_that_tells_the_attribute_only_together_is_found() -> None:
    rng = np.random.default_rng(4)
    a, b = rng.integers(2, size=(2, 5000))
    male = (a != b) ^ (rng.random(5000) < 0.1)
    tables = Book(*books.by_gender(rng, male, {"a": a, "b": b})).audit("proxies").tables
    assert tables["proxies"]["r2"].max() < 0.01
    assert tables["proxy_pairs"].select("factor", "other_factor", "r2").row(0) == (
        "a",
        "b",
        pytest.approx(0.64, abs=0.04),
    )
    assert tables["joint_proxies"]["r2"].item() == pytest.approx(0.64, abs=0.04)


def test_an_integer_postcode_is_audited_as_if_declared_categorical() -> None:
    book = books.postcode_proxy(np.random.default_rng(5), 20_000)
    declared = book.spec | {"portfolio": book.spec["portfolio"] | {"categorical": ["proxy"]}}
    found, expected = book.audit("proxies"), replace(book, spec=declared).audit("proxies")
    assert (found.facts["read_as_labels"], expected.facts["read_as_labels"]) == (["proxy"], [])
    assert factors(found, "price_impact") == pytest.approx(factors(expected, "price_impact"))
    assert factors(found, "price_impact")["proxy"] == pytest.approx(np.log(1.05), abs=0.01)


def test_an_integer_postcode_too_sparse_to_detect_is_still_not_green() -> None:
    result = books.postcode_proxy(np.random.default_rng(6), 5000).audit("proxies")
    assert result.facts["read_as_labels"] == []
    assert factors(result, "status")["proxy"] == "insufficient"


def test_a_whole_number_that_is_a_quantity_stays_one() -> None:
    rng = np.random.default_rng(7)
    value = rng.lognormal(6, 0.7, 20_000).round() + 1
    male = rng.random(20_000) < value / (value + 400)
    effect = 0.5 * np.log(value / 400) + 0.3 * (value > 700)
    assert (
        Book(*books.by_gender(rng, male, {"value": value}, effect=effect)).audit().facts["read_as_labels"]
        == []
    )


def test_claims_within_a_flagged_factors_levels_show_the_direct_effect() -> None:
    result = books.planted(np.random.default_rng(8), 60_000, counts=True).audit("proxies")
    women, men = result.tables["within_factor"].filter(factor="occupation")["relative_ae"]
    assert men / women == pytest.approx(books.DIRECT, abs=0.08)
    assert result.tables["factor_levels"]["policies"].sum() == 60_000


def test_a_factor_is_not_its_own_proxy() -> None:
    book = books.planted(np.random.default_rng(9), 2000)
    result = replace(book, spec=book.spec | {"protected": {"age": {"bands": [30]}}}).audit("proxies")
    assert set(factors(result, "status")) == {"vehicle", "occupation"}
