"""Two attributes of many groups make a table in proportion to what can be read."""

import numpy as np
import polars as pl
import pytest

import fairaudit


def test_many_groups_are_crossed_as_the_largest_and_the_rest():
    rng, rows = np.random.default_rng(3), 30_000
    sizes = 1 / np.arange(5, 55)
    a, b = (rng.choice(50, rows, p=sizes / sizes.sum()) for _ in range(2))
    book = pl.DataFrame({"a": a, "b": b, "job": rng.choice(["x", "y"], rows)}).with_columns(
        a=pl.format("A{}", "a"), b=pl.format("B{}", "b"), price=np.where((a == 0) & (b == 1), 390.0, 300.0)
    )
    spec = {"portfolio": {"factors": ["job"]}, "protected": {"a": {}, "b": {}}}
    run = fairaudit.run(spec | {"models": {"now": {"column": "price"}}}, book, only=["outcomes"])
    pairs = run.tables["pairs"]
    assert 150 < pairs.height <= 200
    assert pairs["policies"].sum() == pytest.approx(rows, rel=0.01)
    dearest = pairs.sort("mean_price", nulls_last=True, descending=True).row(0, named=True)
    assert (dearest["group"], dearest["other_group"], dearest["mean_price"]) == ("A0", "B1", 390)
    assert "(the other groups)" in pairs["group"]
