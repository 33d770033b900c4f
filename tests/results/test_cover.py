from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fairaudit.results.cover import cover_grid, cover_list

CELL = st.one_of(st.integers(0, 9), st.integers(10, 500))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(2, 4).flatmap(
        lambda n: st.lists(st.lists(CELL, min_size=n, max_size=n), min_size=1, max_size=4)
    )
)
def test_no_sum_that_the_totals_give_rests_on_under_ten_policies(cells):
    counts = np.array([*cells, [300] * len(cells[0])])
    withheld = cover_grid(counts)
    assert withheld[(counts > 0) & (counts < 10)].all()
    # Lines that a list withholds have only their joint total published.
    lists = [cover_list(counts.sum(axis=1)), cover_list(counts.sum(axis=0))]
    for taken in product([False, True], repeat=sum(counts.shape)):
        rows, columns = np.split(np.array(taken), [len(counts)])
        if all(len(set(side[joint])) < 2 for side, joint in zip((rows, columns), lists, strict=True)):
            left = counts[withheld & (rows[:, None] != columns)].sum()
            assert left == 0 or left >= 10


def test_only_the_least_cycle_is_withheld():
    counts = np.array([[2, 40, 900], [30, 50, 800], [700, 600, 500]])
    assert np.argwhere(cover_grid(counts)).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert not cover_grid(counts + 10).any()
