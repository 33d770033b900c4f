import numpy as np
import pytest
import statsmodels.api as sm

from fairaudit.stats.additive import Family, fit_additive, shrink

FAMILIES = {"normal": sm.families.Gaussian, "poisson": sm.families.Poisson, "binomial": sm.families.Binomial}


@pytest.mark.parametrize("family", FAMILIES)
def test_with_ample_data_the_fit_is_the_glm(family: Family) -> None:
    rng, distribution = np.random.default_rng(0), FAMILIES[family]()
    codes = rng.integers(3, size=(2, 30_000), dtype=np.int32)
    codes[1, :10_000] = codes[0, :10_000]
    mean = distribution.link.inverse(0.5 * codes[0] - 0.8 * (codes[1] == 1))
    draw = {"normal": rng.normal, "poisson": rng.poisson, "binomial": lambda p: rng.random(len(p)) < p}
    y, weight = draw[family](mean) * 1.0, rng.uniform(0.5, 1, 30_000)
    dummies = np.c_[np.eye(3)[codes[0]], np.eye(3)[codes[1], 1:]]
    glm = sm.GLM(y, dummies, distribution, var_weights=weight).fit()
    fit, freedom = fit_additive(codes, [(3, False)] * 2, y, weight, family)
    assert fit.predict(codes) == pytest.approx(dummies @ glm.params, abs=0.01)
    assert 4 <= freedom <= 6


def test_shrinkage_is_buhlmann_credibility() -> None:
    rng = np.random.default_rng(1)
    means = rng.normal(0, 0.5, 2000) + rng.normal(0, 0.5, 2000)
    effects, freedom = shrink(np.full(2000, 4.0), 4 * means, ordered=False)
    assert effects == pytest.approx(means / 2)
    assert freedom == pytest.approx(1000)


def test_ordered_levels_borrow_from_their_neighbours() -> None:
    truth = np.r_[np.linspace(-1, 1, 100), 0]
    means = truth + np.random.default_rng(2).normal(size=101)
    curve, apart = (np.std(shrink(np.ones(101), means, ordered)[0] - truth) for ordered in (True, False))
    assert curve < apart / 2


def test_an_unrelated_postcode_gets_next_to_no_effect() -> None:
    rng = np.random.default_rng(3)
    codes = rng.integers(3000, size=(1, 20_000), dtype=np.int32)
    fit, _ = fit_additive(codes, [(3000, False)], rng.normal(size=20_000), np.ones(20_000), "normal")
    assert fit.effects[0].std() < 0.03  # the raw means have 0.42
