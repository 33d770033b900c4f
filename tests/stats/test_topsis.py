"""TOPSIS, against Hwang and Yoon's published example."""

import numpy as np
from pytest import approx

from fairaudit.stats.topsis import topsis

SCORES = np.array(
    [
        [2.0, 1500, 20000, 5.5, 5, 9],
        [2.5, 2700, 18000, 6.5, 3, 5],
        [1.8, 2000, 21000, 4.5, 7, 7],
        [2.2, 1800, 20000, 5.0, 5, 5],
    ]
)
WEIGHTS, BENEFIT = np.array([0.2, 0.1, 0.1, 0.1, 0.2, 0.3]), np.arange(6) != 3


def test_hwang_and_yoon():
    ranking = topsis(SCORES, WEIGHTS, BENEFIT)
    assert ranking.closeness == approx([0.643, 0.268, 0.613, 0.312], abs=1e-3)
    assert ranking.closeness[2] == approx(0.613542, abs=5e-7)
    assert ranking.pick == 0


def test_only_min_max_scaling_ignores_an_objectives_zero_point():
    moved = SCORES + np.array([0, 0, 0, 0, 0, 100])
    assert topsis(moved, WEIGHTS, BENEFIT).pick == 2
    before, after = (topsis(scores, WEIGHTS, BENEFIT, np.ptp(scores, axis=0)) for scores in (SCORES, moved))
    assert after.closeness == approx(before.closeness)


def test_a_lone_option_is_the_ideal():
    assert topsis(np.array([[0.3, 0.0]]), np.ones(2), np.array([True, False])).closeness == approx([1])
