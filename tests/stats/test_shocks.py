import numpy as np
import pytest
import statsmodels.api as sm

from fairaudit.stats.claims import Doubt, Experience, over_reference
from fairaudit.stats.shocks import period_levels, regional_spread


def test_periods_give_a_group_the_estimate_and_error_of_the_poisson_glm():
    rng = np.random.default_rng(0)
    expected = np.array([[4000.0, 300], [2500, 1200], [900, 3000]])
    actual = rng.poisson(expected * np.outer([1, 0.8, 0.4], [1, 1.2])).astype(float)
    columns = np.c_[np.tile([0, 1], 3), np.eye(3).repeat(2, axis=0)]
    fit = sm.GLM(actual.ravel(), columns, sm.families.Poisson(), exposure=expected.ravel()).fit()
    levels = period_levels(actual, expected, 1.0)
    due = expected * levels.period[:, None]
    claims, doubt = actual.sum(axis=0)[None], Doubt((levels.root @ (due / due.sum(axis=0)))[:, None])
    sums = Experience(claims, due.sum(axis=0)[None], claims, claims, 1e9, True, doubts=(doubt,))
    found = over_reference(sums, 0)[1]
    assert np.log(found.value) == pytest.approx(fit.params[0], abs=1e-3)
    assert np.log(found.high / found.low) == pytest.approx(np.ptp(fit.conf_int()[0]), rel=0.03)


def test_a_period_with_no_claims_or_no_price_stays_finite():
    expected = np.array([[500.0, 500], [50, 50], [0, 0]])
    levels = period_levels(np.array([[480.0, 520], [0, 0], [400, 0]]), expected, 1.0)
    assert np.isfinite(levels.root).all() and 0 < levels.period[1] < levels.period[0] / 10


@pytest.mark.parametrize("spread", [0.1, 0.3])
def test_the_regional_variance_is_unbiased_beside_a_groups_own_effect(spread):
    rng, found = np.random.default_rng(1), []
    expected = rng.gamma(1, 200, (12, 3))
    for _ in range(400):
        shocks = rng.gamma(spread**-2, spread**2, (12, 1))
        actual = rng.poisson(expected * shocks * [0.8, 1, 1.3]).astype(float)
        found.append(regional_spread(actual, expected, rng.normal(size=12), 1.0)[0] ** 2)
    assert np.mean(found) == pytest.approx(spread**2, rel=0.12)


def test_a_tariff_that_is_too_steep_is_not_weather():
    trend = np.linspace(-0.3, 0.3, 10)
    expected = 1e4 * np.exp(trend)[:, None]
    flat = np.full((10, 1), 1e4)
    assert regional_spread(flat, expected, trend, 1.0)[0] < 0.02
    assert regional_spread(flat, expected, np.zeros(10), 1.0)[0] > 0.15
