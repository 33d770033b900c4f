import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score, r2_score

from fairaudit.stats.association import mutual_information, r_squared, screen, shap_score
from fairaudit.stats.estimate import BLOCKS

ROWS = 20_000
UNIT, ONES = np.arange(ROWS), np.ones(ROWS)
BLOCK = UNIT % BLOCKS


def test_screen_gives_each_factors_share_of_the_variance() -> None:
    rng = np.random.default_rng(0)
    a, b, postcode = (rng.integers(size, size=ROWS) for size in (2, 2, 3000))
    echo = np.where(rng.random(ROWS) < 0.9, a, 1 - a)
    target = 2 * a + 4 * b + rng.normal(0, 5**0.5, ROWS)  # variances 1, 4 and 5
    shapes = [(2, False)] * 3 + [(3000, False)]
    r2, partial, together = screen([a, b, echo, postcode], shapes, target[None], ONES, UNIT, BLOCK)
    assert r2.value == pytest.approx([0.1, 0.4, 0.064, 0], abs=0.012)
    assert partial == pytest.approx([(0.36 / 5.36) ** 0.5, (4 / 9) ** 0.5, 0, 0], abs=0.02)
    assert (together[0, 1], together[0, 2]) == pytest.approx((0.5, 0.1), abs=0.012)


def test_r_squared_matches_sklearn() -> None:
    rng = np.random.default_rng(1)
    guess, weight = rng.normal(size=(3, ROWS)), rng.random(ROWS)
    target = guess * [[1], [2], [3]] + rng.normal(size=(3, ROWS))
    expected = r2_score(target.T, guess.T, sample_weight=weight, multioutput="variance_weighted")
    assert r_squared(target, guess, weight, BLOCK).value[0] == pytest.approx(expected)


def test_mutual_information_has_no_small_sample_bias() -> None:
    rng = np.random.default_rng(2)
    group, postcode = rng.integers(2, size=ROWS), rng.integers(3000, size=ROWS)
    proxy = group + rng.integers(3, size=ROWS)
    found = mutual_information([proxy, postcode], [4, 3000], group, ONES, UNIT, BLOCK)
    assert found.value[0] == pytest.approx(mutual_info_score(proxy, group), abs=1e-3)
    assert found.value[1] < 0.005 < 0.05 < mutual_info_score(postcode, group)


def test_shap_score_is_spearmans_and_ignores_scale_and_sign() -> None:
    rng = np.random.default_rng(4)
    share = rng.random(ROWS)
    values = (share + rng.normal(0, 0.4, ROWS)).round(1)
    found = shap_score(np.array([values, -1e-6 * values, ONES]), share, False, ONES, BLOCK)
    rho = stats.spearmanr(values, share).statistic
    assert found.value == pytest.approx([rho, rho, 0])
    assert found.low[1] == pytest.approx(found.low[0])


def test_shap_score_for_nominal_groups_is_the_correlation_ratio() -> None:
    rng = np.random.default_rng(5)
    group = rng.integers(3, size=ROWS)
    values = (group == 1) + rng.normal(size=ROWS)
    f = stats.f_oneway(*(values[group == g] for g in range(3))).statistic
    found = shap_score(np.array([values, 1e-6 * values]), group, True, ONES, BLOCK)
    assert found.value == pytest.approx([(2 * f / (2 * f + ROWS - 3)) ** 0.5] * 2)


def test_screen_takes_an_attribute_that_changes_within_every_policy() -> None:
    policy, older = UNIT // 2, UNIT % 2
    area = np.random.default_rng(6).integers(3, size=ROWS // 2)[policy]
    shapes = [(2, False), (3, False)]
    r2, _, together = screen([older, area], shapes, 24.0 + older[None], ONES, policy, policy % BLOCKS)
    assert r2.value == pytest.approx([1, 0], abs=1e-3)
    assert np.isfinite(together).all()
