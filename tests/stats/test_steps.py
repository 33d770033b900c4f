from itertools import product

import numpy as np
import pytest

from fairaudit.stats.steps import STEP_COST, steps, varying_effect

SHAPES, ROWS = [(61, True), (21, True), (8, False)], 5000


@pytest.mark.parametrize("seed", range(4))
def test_the_steps_are_the_best_of_every_partition(seed):
    rng = np.random.default_rng(seed)
    information = rng.uniform(20, 60, 8)
    score = information * rng.normal(0, 0.6, 8)

    def gain(cuts):
        run = np.cumsum([0, *cuts])
        return (np.bincount(run, score) ** 2 / np.bincount(run, information)).sum() - STEP_COST * sum(cuts)

    assert steps(information, score)[1] == pytest.approx(
        max(map(gain, product([0, 1], repeat=7))) - gain([0] * 7)
    )


def found(seed, effect):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(size - ordered, size=ROWS) for size, ordered in SHAPES]
    return varying_effect(codes, SHAPES, np.ones(ROWS), effect(*codes) + rng.normal(size=ROWS), codes[1] / 20)


def test_noise_is_seldom_taken_for_an_effect():
    assert sum(bool(found(seed, lambda *_: 0.3)) for seed in range(60)) <= 3


def test_a_step_and_a_label_are_found_and_the_trend_is_left_to_the_caller():
    tables = found(0, lambda age, price, trade: 0.6 * (age < 20) + 0.05 * price + 0.5 * (trade == 3))
    assert sorted(tables) == [0, 2]
    assert tables[0][:19].mean() - tables[0][21:60].mean() == pytest.approx(0.6, abs=0.08)
    assert tables[2][3] - np.median(tables[2]) == pytest.approx(0.5, abs=0.12)
