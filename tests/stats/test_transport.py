"""The Wasserstein barycentre, on prices whose barycentre is known."""

import numpy as np
from pytest import approx

from fairaudit.stats.transport import barycentre_prices, barycentre_range


def test_groups_that_differ_by_a_scale_meet_at_their_weighted_mean():
    base, group = np.tile(np.linspace(100, 300, 500), 2), np.repeat([0, 1], 500)
    price = base * (1 + group)
    moved = barycentre_prices(price, 1.0 + 2 * group, group)
    assert moved == approx(1.75 * base)
    low, high = barycentre_range(price, moved, group)
    # In the other group, the same price would have stood at another rank.
    assert low == approx(1.75 * np.clip(price / 2, 100, 300), rel=1e-6)
    assert high == approx(1.75 * np.clip(price, 100, 300), rel=1e-6)


def test_tied_prices_stay_tied_and_every_group_gets_the_same_mean():
    rng = np.random.default_rng(0)
    group, weight = rng.integers(3, size=3000), rng.uniform(0.1, 1, 3000)
    price = 100.0 * (1 + rng.binomial(4, 0.2 + 0.2 * group))
    moved = barycentre_prices(price, weight, group)
    for own in (group == g for g in range(3)):
        assert np.average(moved[own], weights=weight[own]) == approx(np.average(price, weights=weight))
        np.testing.assert_array_equal(*(np.unique(p[own], return_inverse=True)[1] for p in (moved, price)))
