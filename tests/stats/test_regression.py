import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm

from fairaudit.stats.estimate import BLOCKS
from fairaudit.stats.regression import Term, contrasts, spline

ROWS = 5000
BLOCK, GAP = np.arange(ROWS) % BLOCKS, np.array([[-1.0, 1.0]])


def test_contrast_matches_clustered_least_squares() -> None:
    rng = np.random.default_rng(0)
    group, level, weight = BLOCK % 2, rng.integers(4, size=ROWS), rng.uniform(0.2, 1, ROWS)
    y = 0.1 * group + level + rng.normal(size=BLOCKS)[BLOCK] + rng.normal(size=ROWS)
    found = contrasts(y, weight, BLOCK, [Term(group, 2), Term(level, 4)], GAP)
    fit = sm.WLS(y, np.c_[group, np.eye(4)[level]], weight).fit(
        cov_type="cluster", cov_kwds={"groups": BLOCK}, use_t=True
    )
    assert found.value[0] == pytest.approx(fit.params[0], abs=1e-7)
    assert found.high[0] - found.low[0] == pytest.approx(np.ptp(fit.conf_int()[0]), rel=0.03)


def test_spline_takes_out_a_curve_that_goes_with_the_group() -> None:
    group, weight = np.arange(ROWS) // 7 % 2, np.ones(ROWS)
    x = np.random.default_rng(1).uniform(0, 2, ROWS) + 0.5 * group
    found = contrasts(np.sin(2 * x) + 0.05 * group, weight, BLOCK, [Term(group, 2), spline(x, weight)], GAP)
    assert found.value[0] == pytest.approx(0.05, abs=0.002)


def test_wide_controls_match_clustered_least_squares() -> None:
    rng = np.random.default_rng(2)
    first, second, x = rng.integers(150, size=ROWS), rng.integers(150, size=ROWS), rng.random(ROWS)
    group, weight = (rng.random(ROWS) < 0.2 + first / 250).astype(int), rng.uniform(0.2, 1, ROWS)
    y = 0.1 * group + first / 50 + np.sin(second) + x + rng.normal(size=ROWS)
    found = contrasts(
        y, weight, BLOCK, [Term(group, 2), Term(first, 150), Term(second, 151), Term(x, 2)], GAP
    )
    columns = np.c_[group, x, np.eye(150)[first], np.eye(150)[second, 1:]]
    fit = sm.WLS(y, columns, weight).fit(cov_type="cluster", cov_kwds={"groups": BLOCK}, use_t=True)
    assert found.value[0] == pytest.approx(fit.params[0], abs=1e-7)
    assert found.high[0] - found.low[0] == pytest.approx(np.ptp(fit.conf_int()[0]), rel=0.03)


def test_many_contrasts_at_once_are_each_the_same_as_alone() -> None:
    rng = np.random.default_rng(4)
    group, level = rng.integers(30, size=ROWS), rng.integers(200, size=ROWS)
    y, against = group / 100 + np.sin(level) + rng.normal(size=ROWS), np.eye(31)[1:] - np.eye(31)[0]
    together, alone = (
        contrasts(y, np.ones(ROWS), BLOCK, [Term(group, 31), Term(level, 200)], wanted)
        for wanted in (against, against[:2])
    )
    assert np.r_[together.value[:2], together.low[:2]] == pytest.approx(
        np.r_[alone.value, alone.low], abs=1e-6
    )
    assert np.isnan(together.value).tolist() == [False] * 29 + [True]  # no row is in the last group


def test_memory_does_not_grow_with_the_product_of_the_levels() -> None:
    rng = np.random.default_rng(3)
    group, levels = rng.integers(2, size=ROWS), rng.integers(500, size=(5, ROWS))
    terms = [Term(group, 2), *(Term(codes, 500) for codes in levels)]
    tracemalloc.start()
    found = contrasts(0.05 * group + np.sin(levels).sum(axis=0), np.ones(ROWS), BLOCK, terms, GAP)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.value[0] == pytest.approx(0.05, abs=1e-6)
    assert peak < 8 * 2500**2 / 2  # half of one dense matrix of the columns


@pytest.mark.parametrize("levels", [4, 400])
def test_a_control_that_fixes_the_group_leaves_no_estimate(levels: int) -> None:
    level = np.arange(ROWS) // 7 % levels
    terms = [Term(level % 2, 2), Term(level, levels)]
    assert np.isnan(contrasts(level * 1.0, np.ones(ROWS), BLOCK, terms, GAP).value[0])
