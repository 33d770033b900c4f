"""The direct effect's regression, the rebalancings, UF and PD."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.optimize import minimize

from fairaudit.stats.direct_effect import (
    demographic_unfairness,
    joint_propensity,
    kl_shares,
    pass_through,
    poisson_fit,
    proxy_discrimination,
    rebalanced,
)

# Smokers and non-smokers, by women and men.
CLAIMS, EXPOSURE = np.array([[32, 4], [28, 48]]), np.array([[133.0, 24], [131, 301]])
COST, CELLS, SHARES = CLAIMS / EXPOSURE, EXPOSURE.sum(axis=1), EXPOSURE.sum(axis=0) / EXPOSURE.sum()
UNAWARE = CLAIMS.sum(axis=1) / CELLS


@pytest.mark.parametrize(
    ("method", "prices"),
    [
        ("additive", [0.201896, 0.185885]),
        ("proportional", [0.202027, 0.185837]),
        ("kl", [0.202403, 0.185701]),
    ],
)
def test_the_smoker_table_rebalanced(method, prices):
    relativity, flat = rebalanced(COST / UNAWARE[:, None], SHARES, CELLS * UNAWARE, 589, 112, method)
    assert UNAWARE * relativity + flat == approx(prices, abs=5e-7)


def test_the_smoker_tables_shares_uf_and_pd():
    assert kl_shares(SHARES, CELLS @ COST, 112)[0] == approx(0.483349, abs=5e-7)
    uf = demographic_unfairness(UNAWARE.repeat(2), EXPOSURE.ravel(), np.array([0, 1, 0, 1]))
    assert uf == approx(0.233842, abs=5e-7)
    assert proxy_discrimination(np.cov([*COST.T, UNAWARE], aweights=CELLS))[0] == approx(0.246744, abs=5e-7)


def test_shares_stay_put_where_none_reach_the_total():
    assert kl_shares(SHARES, np.array([100.0, 110.0]), 120) == approx(SHARES)


@pytest.mark.parametrize(("level", "slope", "pd"), [(0.5, 2, 1 / 4), (1, 1, 0), (0, 3, 4 / 9)])
def test_pd_and_uf_on_a_uniform_factor(level, slope, pd):
    x = (np.arange(2000) + 0.5) / 2000
    price = level + slope * x
    assert proxy_discrimination(np.cov([0.5 + x, 1.5 + x, price]))[0] == approx(pd, abs=1e-8)
    uf = demographic_unfairness(np.tile(price, 2), np.r_[1 - x, x], np.repeat([0, 1], len(x)))
    assert uf == approx(1 / 3, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_pd_agrees_with_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    cost = rng.normal(size=(3, 200)) + rng.normal(size=200)
    price = rng.uniform(-0.3, 0.9, 3) @ cost + 0.3 * rng.normal(size=200)
    general = minimize(
        lambda v: np.var(price - v @ cost) / np.var(price),
        np.full(3, 0.2),
        bounds=[(0, 1)] * 3,
        constraints={"type": "ineq", "fun": lambda v: 1 - v.sum()},
        tol=1e-12,
    )
    assert proxy_discrimination(np.cov([*cost, price]))[0] == approx(general.fun, abs=1e-7)


def test_a_flat_price_has_no_uf_or_pd():
    assert demographic_unfairness(np.full(4, 0.1), EXPOSURE.ravel(), np.array([0, 1, 0, 1])) == 0
    assert proxy_discrimination(np.diag([1.0, 1, 0]))[0] == 0


@pytest.mark.parametrize("t", [0, 0.3, 1])
def test_pass_through_finds_the_mix_of_unaware_and_fair(t):
    fair = COST @ SHARES * 112 / (CELLS @ COST @ SHARES)
    price = t * UNAWARE + (1 - t) * fair
    sums = CELLS * UNAWARE
    assert pass_through(sums * price, np.ones(2), fair / UNAWARE, sums / 112, sums * UNAWARE) == approx(t)


def test_the_poisson_fit_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    x, expected = np.c_[np.ones(500), rng.normal(size=(500, 2))], rng.uniform(1, 5, 500)
    actual = rng.poisson(expected * np.exp(x @ [0.1, 0.8, -0.4]))
    peer = sm.GLM(actual, x, sm.families.Poisson(), exposure=expected).fit(scale=3.0)
    beta, covariance = poisson_fit(x, actual, expected, 3.0, np.zeros(3))
    assert beta == approx(peer.params)
    assert covariance == approx(peer.cov_params(), rel=1e-4)


def test_the_joint_propensity_recovers_a_common_odds_ratio():
    rng = np.random.default_rng(0)
    levels, exposure = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]), rng.uniform(1, 2, 50)
    truth = np.exp(rng.normal(size=(50, 2)) @ levels + 1.2 * levels.prod(axis=0))
    truth /= truth.sum(axis=1, keepdims=True)
    marginals = [truth @ np.eye(2)[level] for level in levels]
    assert joint_propensity(marginals, levels, exposure @ truth / exposure.sum(), exposure) == approx(
        truth, abs=1e-4
    )
