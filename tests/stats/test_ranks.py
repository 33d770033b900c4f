import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.metrics import auc, mean_poisson_deviance

from fairaudit.stats import ranks


def test_weights_count_as_copies() -> None:
    rng = np.random.default_rng(0)
    values, copies = rng.integers(30, size=200) * 1.0, rng.integers(1, 4, 200)
    whole, levels = values.repeat(copies), np.array([0.1, 0.5, 0.93])
    found = ranks.mid_ranks(values, copies * 1.0).repeat(copies)
    assert found == pytest.approx((rankdata(whole) - 0.5) / len(whole))
    expected = np.quantile(whole, levels, method="inverted_cdf")
    assert ranks.quantiles(values, copies * 1.0, levels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "sizes"), [(range(100), [25] * 4), ([1] * 60 + [2] * 40, [60, 40]), ([7] * 100, [100])]
)
def test_bands_are_even_and_keep_ties_together(values: list[int], sizes: list[int]) -> None:
    numbers = np.array(values, float)
    assert np.bincount(ranks.band(numbers, ranks.band_edges(numbers, np.ones(100), 4))).tolist() == sizes


@pytest.mark.parametrize(
    ("spread", "digits", "rate"), [(0.5, 9, 0.2), (0.5, 0, 0.2), (4, 9, 2), (0.5, 1, 0.002)]
)
def test_gini_is_from_the_area_under_the_lorenz_curve(spread: float, digits: int, rate: float) -> None:
    rng = np.random.default_rng(1)
    price, weight = rng.lognormal(3, spread, 2000).round(digits), rng.uniform(0.1, 1, 2000)
    actual = rng.poisson(rate, 2000) * price
    level = np.unique(price, return_inverse=True)[1]
    x, y = (np.r_[0, np.bincount(level, v).cumsum()] / v.sum() for v in (weight, actual))
    assert ranks.gini(price, weight, actual) == pytest.approx(1 - 2 * auc(x, y))


def test_gini_with_no_claims_is_undefined() -> None:
    assert np.isnan(ranks.gini(np.array([1.0, 2.0]), np.ones(2), np.zeros(2)))


def test_deviance_matches_sklearn_once_balanced() -> None:
    rng = np.random.default_rng(2)
    due = rng.uniform(0.1, 2, 500)
    actual = rng.poisson(due) * 1.0
    expected = 500 * mean_poisson_deviance(actual, due * actual.sum() / due.sum())
    assert ranks.poisson_deviance(actual, 7 * due) == pytest.approx(expected)


def test_theil_lies_all_between_or_all_within_groups() -> None:
    price, index = np.array([1.0, 1, 3, 3]), 0.25 * np.log(0.5) + 0.75 * np.log(1.5)
    assert ranks.theil(price, np.ones(4), np.array([0, 0, 1, 1])) == pytest.approx((index, index))
    assert ranks.theil(price, np.ones(4), np.array([0, 1, 0, 1])) == pytest.approx((index, 0))


@pytest.mark.parametrize("spread", [0.001, 0.4, 1.0])
def test_a_large_book_has_the_gini_of_its_exact_ranks(spread: float) -> None:
    rng, rows = np.random.default_rng(4), ranks.SORTED_ROWS + 1
    price = rng.lognormal(5, spread, rows)
    actual = rng.poisson(0.06 * price / price.mean()) * rng.lognormal(7, 1.1, rows)
    exact = actual @ (2 * (rankdata(price) - 0.5) / rows - 1) / actual.sum()
    found = ranks.gini(price, np.ones(rows), actual)
    assert found == pytest.approx(exact, abs=1e-5)
    assert ranks.gini(1.37 * price, np.ones(rows), actual) == pytest.approx(found, abs=1e-12)


def test_last_bits_do_not_rank_a_large_book_at_one_price() -> None:
    rng, rows = np.random.default_rng(5), ranks.SORTED_ROWS + 1
    price = 256 * (1 + np.finfo(float).eps * rng.integers(-9, 10, rows))
    assert ranks.gini(price, np.ones(rows), 1.0 * (price > 256)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_quantiles_are_numpys_whatever_the_ties_outliers_and_nil_weights(seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows, levels = int(10 ** rng.uniform(0, 4)), np.r_[rng.random(9), 1]
    values = rng.standard_cauchy(rows).round(seed % 4) * 10.0 ** rng.integers(-12, 12)
    weight = rng.random(rows) * np.r_[True, rng.random(rows - 1) < 0.7]
    expected = np.quantile(values, levels * (1 - 1e-9), weights=weight, method="inverted_cdf")
    assert ranks.quantiles(values, weight, levels).tolist() == expected.tolist()
