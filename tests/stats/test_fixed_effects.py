import numpy as np
import pytest
import statsmodels.api as sm

from fairaudit.stats import fixed_effects
from fairaudit.stats.fixed_effects import FixedEffects, block_moments, coefficients, slopes


@pytest.mark.parametrize("dense", [1_500, 10, 5])
def test_the_slope_is_that_of_least_squares_with_every_dummy(monkeypatch, dense):
    monkeypatch.setattr(fixed_effects, "DENSE_LEVELS", dense)
    rng = np.random.default_rng(0)
    postcode, car, weight = rng.integers(90, size=800), rng.integers(4, size=800), rng.uniform(0.1, 1, 800)
    codes, sizes = [postcode, postcode // 30, car], [95, 3, 4]  # nested, and with empty levels
    x = rng.normal(postcode / 50, 1)
    y = 0.3 * x + np.sin(postcode) + 0.2 * car + rng.normal(size=800)
    effects = FixedEffects(codes, sizes, weight)
    fitted = sm.WLS(y, np.column_stack([x, np.eye(90)[postcode], np.eye(4)[car][:, 1:]]), weight).fit()

    moments = block_moments(np.array([effects.within(x), effects.within(y)]), weight, np.arange(800) % 100)
    assert slopes(coefficients(moments, [0], [1], weight.sum())).value[0] == pytest.approx(
        fitted.params[0], rel=1e-6
    )
    taken = sum(table[column] for table, column in zip(effects.effects(y), codes, strict=True))
    assert np.ptp(y - taken - effects.within(y)) < 1e-6


def test_intervals_cover_when_each_level_has_two_rows():
    """The effects then absorb half of the noise, and an interval that ignored it would cover 83%."""
    rng, level, weight = np.random.default_rng(1), np.arange(1000) // 2, np.ones(1000)
    effects, covered = FixedEffects([level], [500], weight), []
    for _ in range(300):
        columns = np.array([effects.within(rng.normal(size=1000)) for _ in range(2)])
        found = slopes(
            coefficients(block_moments(columns, weight, np.arange(1000) % 100), [0], [1], 1000), 0.5
        )
        covered.append(found.low[0] <= 0 <= found.high[0])
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_regressor_that_the_factors_fix_has_no_slope():
    level, weight = np.arange(400) % 8, np.ones(400)
    effects = FixedEffects([level], [8], weight)
    columns = np.array([effects.within(1.0 * (level < 3)), effects.within(np.sin(np.arange(400)))])
    moments = block_moments(columns, weight, np.arange(400) // 4)
    assert np.isnan(slopes(coefficients(moments, [0], [1], 400)).value).all()
