import numpy as np
import pytest

from fairaudit.stats.interactions import find_interactions

ROWS = 30_000
SHAPES = [(60, True), (40, False), (40, False), (4, False), (6, False), (2, False), (2, False), (4, False)]


def draw(seed):
    rng = np.random.default_rng(seed)
    return rng, [rng.integers(size, size=ROWS) for size, _ in SHAPES], rng.uniform(0.1, 1, ROWS)


@pytest.mark.parametrize("factors", [(3, 4), (1, 2), (3, 4, 5), (3, 4, 5, 6), (3, 4, 5, 6, 7)])
def test_a_chequerboard_is_found_and_nothing_else(factors):
    rng, codes, weight = draw(0)
    black = sum(codes[j] for j in factors) % 2
    member = rng.random(ROWS) < 0.2 + 0.6 * black
    found, _ = find_interactions(codes, SHAPES, 1.0 * member[None], weight)
    assert [each.factors for each in found] == [factors]

    assert found[0].gain == pytest.approx(0.36, abs=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_additive_effects_and_noise_show_none(seed):
    rng, codes, weight = draw(seed)
    target = codes[0] / 60 + codes[1] % 3 + rng.normal(size=ROWS)
    found, gains = find_interactions(codes, SHAPES, target[None], weight)
    assert not found and not gains.any()
