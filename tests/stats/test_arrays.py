import numpy as np
import pytest

from fairaudit.stats import arrays, summing
from fairaudit.stats.arrays import FEW_ROWS, totals


@pytest.fixture(params=[np.add.at, summing._add_at], autouse=True)
def adder(request, monkeypatch):
    monkeypatch.setattr(arrays, "add_at", request.param)


@pytest.mark.parametrize("kind", [np.uint8, np.int32, np.intp, bool])
@pytest.mark.parametrize("size", [0, 3, 500])
def test_totals_are_bincounts_to_the_bit(kind, size):
    rng = np.random.default_rng(0)
    codes, values = rng.integers(200, size=4 * FEW_ROWS).astype(kind), rng.normal(size=4 * FEW_ROWS)
    for each in (values, values > 0):
        for rows in (slice(None), slice(None, None, 2)):
            expected = np.bincount(codes[rows], each[rows], size)
            assert totals(codes[rows], each[rows], size).tolist() == expected.tolist()


def test_codes_that_do_not_match_the_values_are_refused():
    with pytest.raises(ValueError, match="same length"):
        totals(np.zeros(2 * FEW_ROWS, int), np.ones(FEW_ROWS))
    with pytest.raises(ValueError, match="negative"):
        totals(np.full(2 * FEW_ROWS, -1, np.int32), np.ones(2 * FEW_ROWS))


@pytest.mark.parametrize("most", [3, 2**40, 2**62])
def test_rows_are_ordered_as_by_a_stable_sort(most):
    codes = np.random.default_rng(1).integers(most, size=500).repeat(2)
    order, ordered = arrays.in_order(codes)
    assert order.tolist() == np.argsort(codes, kind="stable").tolist()
    assert ordered.tolist() == sorted(codes)
