from itertools import combinations

import numpy as np
import pytest

from fairaudit.stats.segment_search import Column, Search, measure

ROWS = 6_000


def drawn(seed):
    rng = np.random.default_rng(seed)
    shapes = [(30, True), (6, False), (8, True), (3, False)]
    columns = [Column(rng.integers(size, size=ROWS), size + 1, ordered) for size, ordered in shapes]
    return rng, columns, rng.integers(2, size=ROWS) - 0.5, rng.uniform(0.1, 1, ROWS)


@pytest.mark.parametrize("seed", range(5))
def test_a_range_and_a_set_are_recovered_exactly(seed):
    rng, columns, x, weight = drawn(seed)
    start, levels = rng.integers(20), rng.choice(6, 2, replace=False)
    planted = (abs(columns[0].codes - start - 4) <= 4) & np.isin(columns[1].codes, levels)
    found = Search(columns).segments(-0.1 * x * planted + rng.normal(0, 0.02, ROWS), x, weight)[0]
    assert np.array_equal(found.holds(columns), planted)
    assert found.sign == -1


def test_the_best_set_of_levels_is_that_of_a_full_enumeration():
    rng, columns, x, weight = drawn(0)
    codes = columns[1].codes
    y = x * np.array([0.1, 0.0, 0.08, 0.01, 0.03, 0.09])[codes] + rng.normal(0, 0.01, ROWS)

    def squares(levels):
        inside = np.isin(codes, levels)
        design = np.column_stack([inside, ~inside, x * inside, x * ~inside]) * np.sqrt(weight)[:, None]
        return np.linalg.lstsq(design, y * np.sqrt(weight))[1][0]

    best = min((c for size in range(1, 6) for c in combinations(range(6), size) if 0 in c), key=squares)
    assert Search(columns[1:2]).segments(y, x, weight)[0].conditions[0].levels == best


def test_exposure_decides_between_two_segments():
    _, columns, x, _ = drawn(1)
    codes, search = columns[1].codes, Search(columns[1:2], sets=False)
    y = 0.1 * x * (codes < 2)
    for heavy in (0, 1):
        found = search.segments(y, x, np.where(codes == 1 - heavy, 0.2, 1.0))[0]
        assert found.conditions[0].levels == (heavy,)


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_corner_does_not_outscore_a_real_gap(seed):
    rng, columns, x, weight = drawn(seed)
    planted, noise = columns[1].codes == 2, np.where(columns[0].codes > 27, 0.5, 0.02)
    found = Search(columns).segments(0.06 * x * planted + noise * rng.normal(size=ROWS), x, weight)[0]
    assert (1, (2,)) in [condition[:2] for condition in found.conditions]


def test_a_price_that_is_higher_for_everyone_in_a_lopsided_cell_is_no_gap():
    rng, columns, _, weight = drawn(2)
    cell = columns[3].codes == 0
    x = 1.0 * (rng.random(ROWS) < np.where(cell, 0.9, 0.3))
    assert measure(0.3 * cell, x, weight, cell, np.arange(ROWS) % 100, 1).value == pytest.approx(0, abs=1e-9)


def test_what_is_found_in_noise_passes_its_test_at_the_stated_rate():
    rng, columns, x, weight = drawn(3)
    seen = np.arange(ROWS) < 2_000
    search, passed = Search([column._replace(codes=column.codes[seen]) for column in columns]), []
    for _ in range(100):
        y = rng.standard_t(3, ROWS)
        found = search.segments(y[seen], x[seen], weight[seen])[0]
        rest = y[~seen], x[~seen], weight[~seen], found.holds(columns)[~seen]
        passed.append(measure(*rest, np.arange(4_000) % 100, found.sign).p[0] < 0.1)
    assert 0.03 <= np.mean(passed) <= 0.17
