from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.books import Book, by_gender
from fairaudit.errors import InputError


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    return Book(*by_gender(rng, rng.random(3000) < 0.5, {}))


def with_drivers(book, second):
    first = book.frame.with_columns(driver=1)
    return replace(book, frame=pl.concat([first, second.with_columns(driver=2)]))


def test_rows_that_a_join_repeated_stop_the_run_until_they_are_filtered_out(book):
    joined = with_drivers(book, book.frame.head(600))
    first = book.frame["amount"].gt(0).arg_max() + 1
    with pytest.raises(InputError, match=f"such as data row {first}, have a copy"):
        joined.run("renewal")
    spec = book.spec | {"portfolio": book.spec["portfolio"] | {"filter": "driver = 1"}}
    assert replace(joined, spec=spec).run("renewal").portfolio.rows == 3000


def test_like_cars_on_one_policy_are_not_copies(book):
    fleet = with_drivers(book, book.frame.with_columns(pl.col("amount").shuffle(1)))
    assert fleet.run("renewal").portfolio.rows == 6000
