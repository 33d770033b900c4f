"""The propensity, on books where the probability of each group is known."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.validation.kinds import best_estimate as kinds
from benchmarks.validation.trials import covers
from fairaudit.checks.book import load_book
from fairaudit.clock import Clock
from fairaudit.fitting.propensity import fit_propensity, unexplained_gap, with_price
from fairaudit.spec.loader import parse_spec


def board(sizes, rows=20_000):
    return kinds.chequerboard(np.random.default_rng(0), rows, "board", sizes)


def loaded(book, tmp_path):
    found = load_book(parse_spec(book.spec, tmp_path), book.frame, False, Clock())
    return found.design, found.attributes[0], found.audited.values


@pytest.mark.parametrize("sizes", [(20, 20), (4, 4, 2)])
def test_a_proxy_through_an_interaction_is_seen(sizes, tmp_path):
    design, groups, price = loaded(board(sizes), tmp_path)
    found = fit_propensity(design, groups)
    assert found.r2.value[0] == approx(0.36, abs=0.04)
    assert unexplained_gap(design, groups, found.propensity, price).value == approx(0, abs=0.01)


def test_a_blind_price_shows_an_interaction_that_the_screen_cannot(tmp_path):
    book = board((10, 10, 10, 10))
    design, groups, price = loaded(book, tmp_path)
    first = fit_propensity(design, groups).propensity
    assert unexplained_gap(design, groups, first, price).value[1] == approx(book.truths[0].value, rel=0.15)
    men = with_price(design, groups, first, price).predict(slice(None), design.fold)[1]
    assert abs(men - 0.5).mean() == approx(0.3, abs=0.02)


def test_a_price_that_gives_the_attribute_away_is_not_used(tmp_path):
    design, groups, price = loaded(kinds.plain(np.random.default_rng(0), 20_000), tmp_path)
    first = fit_propensity(design, groups).propensity
    assert with_price(design, groups, first, price * 1.05**groups.codes) is first


def test_a_proxy_that_is_missed_is_not_cleared():
    book = board((10, 10, 10, 10))
    result = book.audit("sensitivity")
    found = result.findings.filter(check="proxy_effect").row(0, named=True)
    assert found["status"] != "green"
    assert covers(result, book.truths[0]) or found["reason"] == "price_predicts_group"


def test_a_price_with_no_proxy_in_it_is_cleared():
    book = board((4, 4))
    book.frame.replace_column(book.frame.columns.index("price"), book.frame["fair"].alias("price"))
    shuffled = book.frame.with_columns(pl.col("gender").shuffle(0))
    result = kinds.Book(shuffled, book.spec).audit("sensitivity")
    assert result.findings.filter(check="proxy_effect")["status"].item() == "green"
