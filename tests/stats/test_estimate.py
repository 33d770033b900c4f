import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from fairaudit.stats.estimate import BLOCKS, holm, jackknife, normal


def test_normal_interval_and_p_match_scipy() -> None:
    found = normal(np.array([0.3, 1e-9]), np.array([0.2, 0.0]))
    assert (found.low[0], found.high[0]) == pytest.approx(stats.norm.interval(0.95, 0.3, 0.2))
    assert found.p == pytest.approx([2 * stats.norm.sf(1.5), 1])


def test_jackknife_of_a_mean_is_the_t_test() -> None:
    # Blocks that all lie equally far from the mean leave the t law all its freedom.
    values = 0.2 + np.resize([-1.0, 1.0], (BLOCKS, 1))
    found, test = jackknife(np.divide, values, np.ones_like(values)), stats.ttest_1samp(values[:, 0], 0)
    assert (found.low[0], found.high[0]) == pytest.approx(tuple(test.confidence_interval()))
    assert found.p[0] == pytest.approx(test.pvalue)


def test_jackknife_widens_when_one_block_dominates() -> None:
    values = np.r_[100.0, np.zeros(BLOCKS - 1)][:, None]
    found = jackknife(np.divide, values, np.ones_like(values))
    assert (found.high[0] - found.value[0]) / stats.sem(values[:, 0]) > stats.t.ppf(0.975, 3)


def test_one_block_gives_no_interval() -> None:
    values = np.arange(BLOCKS, dtype=float)[:, None]
    found = jackknife(np.divide, values, np.ones_like(values), blocks=np.array([1]))
    assert found.value[0] == pytest.approx(49.5)
    assert np.isnan([found.low, found.high, found.p]).all()


@pytest.mark.parametrize("p", [[0.01, 0.016, 0.03, 0.04], [0.04, 0.001, 0.02], [0.5, 0.03], [0.049]])
def test_holm_rejects_what_statsmodels_does(p: list[float]) -> None:
    assert list(np.array(p) < holm(np.array(p))) == list(multipletests(p, method="holm")[0])


def test_weighted_holm_spends_its_level_in_proportion_and_no_more() -> None:
    weights, p = np.array([6.0, 1, 1, 1, 1]), np.random.default_rng(1).random((20_000, 5))
    p[:, 4] = 0  # a true effect, whose weight passes to the rest
    rejected = np.array([each < weights * holm(each, weights) for each in p])[:, :4]
    assert rejected.any(axis=1).mean() == pytest.approx(0.05, abs=0.005)
    assert rejected[:, 0].mean() == pytest.approx(0.05 * 6 / 9, abs=0.004)


def test_one_odd_block_does_not_hide_what_the_rest_agree_on() -> None:
    loading = np.r_[np.full(24, 0.3), 0][:, None]
    assert jackknife(np.divide, loading, np.ones((25, 1))).p[0] < 0.05 / 100
