from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from fairaudit.stats.claims import Experience, claim_scales, experience, over_expected, over_stratum


def counted(actual: list[float], expected: list[float]) -> Experience:
    """Poisson counts, whose dispersion is known to be 1."""
    seen = np.array([actual], float)
    return Experience(seen, np.array([expected], float), seen, seen, 1e9, counts=True)


def test_counts_get_jeffreys_poisson_interval() -> None:
    found = over_expected(counted([30, 0], [20, 4]))
    for g, (claims, expected) in enumerate([(30, 20), (0, 4)]):
        ends = np.array(stats.gamma.interval(0.95, claims + 0.5)) / expected
        assert (found.low[0, g], found.high[0, g]) == pytest.approx(ends, abs=1e-6)


def test_relative_counts_get_jeffreys_binomial_interval() -> None:
    found = over_stratum(counted([30, 70], [50, 200]))
    assert found.value[0] == pytest.approx([1.5, 0.875])
    ends = np.array(stats.beta.interval(0.95, 30.5, 70.5)) / 0.2
    assert (found.low[0, 0], found.high[0, 0]) == pytest.approx(ends)


def test_amounts_invert_the_gamma_distribution() -> None:
    sums = replace(
        counted([900], [1000]), claims=np.array([[200.0]]), squares=np.array([[9000.0]]), counts=False
    )
    found = over_expected(sums)
    probabilities = [stats.gamma.cdf(900, 100 * end[0, 0], scale=10) for end in (found.low, found.high)]
    assert probabilities == pytest.approx([0.975, 0.025], abs=1e-6)
    assert found.p[0, 0] == pytest.approx(2 * stats.gamma.cdf(900, 100, scale=10))


def test_a_small_group_with_no_claim_is_no_surprise() -> None:
    sums = replace(counted([1000, 0], [1000, 1]), counts=False)
    for found in (over_expected(sums), over_stratum(sums)):
        assert found.p[0, 1] == pytest.approx(np.exp(-1), rel=0.01)
        assert found.high[0, 1] > 2


def test_dispersion_is_the_quasi_poisson_scale() -> None:
    rng = np.random.default_rng(0)
    group, expected = rng.integers(2, size=20_000), np.full(20_000, 0.5)
    actual = rng.negative_binomial(1, 2 / 3, 20_000).astype(float)
    fit = sm.GLM(actual, np.eye(2)[group], sm.families.Poisson(), exposure=expected).fit(scale="X2")
    assert experience(actual, expected, group, (1, 2), None, True).dispersion == pytest.approx(
        fit.scale, rel=2e-3
    )


@pytest.mark.parametrize("groups", [1, 20])
def test_copies_of_a_row_in_one_unit_add_no_evidence(groups: int) -> None:
    rng = np.random.default_rng(1)
    actual, expected, cell = rng.poisson(1, 4000) * 1.0, np.ones(4000), np.arange(4000) % groups
    once = experience(actual, expected, cell, (1, groups), None, True)
    twice = experience(
        *(a.repeat(2) for a in (actual, expected, cell)), (1, groups), np.arange(8000) // 2, True
    )
    assert twice.dispersion == pytest.approx(2 * once.dispersion, rel=0.01)


def test_claim_scales_follow_only_a_clear_difference() -> None:
    rng = np.random.default_rng(2)
    group, amounts = np.arange(20_000) % 2, rng.lognormal(7, 1.5, 20_000)
    assert list(claim_scales(amounts, group, np.array([1.0, 1, 0]))) == pytest.approx([1, 1, 1])
    scales = claim_scales(amounts * 3.0**group, group, np.array([1.0, 3]))
    assert scales[1] / scales[0] == pytest.approx(3, rel=0.06)
