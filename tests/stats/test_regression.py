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


def test_a_control_that_fixes_the_group_leaves_no_estimate() -> None:
    level = np.arange(ROWS) // 7 % 4
    terms = [Term(level // 2, 2), Term(level, 4)]
    assert np.isnan(contrasts(level * 1.0, np.ones(ROWS), BLOCK, terms, GAP).value[0])
