"""Cells of near-equal points."""

import numpy as np
from pytest import approx

from fairaudit.stats.partition import partition, representatives


def test_a_uniform_square_is_cut_into_a_grid_that_new_points_can_find():
    points = np.random.default_rng(0).random((2, 20_000))
    tree, cell = partition(points, np.ones(20_000), 6)
    np.testing.assert_array_equal(tree.leaves(points[:, ::-1]), cell[::-1])
    assert [np.ptp(points[:, cell == c], axis=1) for c in range(64)] == approx(
        np.full((64, 2), 1 / 8), abs=0.03
    )


def test_identical_points_are_never_parted():
    kind = np.random.default_rng(0).integers(5, size=1000)
    _, cell = partition(np.array([0.1 * kind]), np.full(1000, 0.3), 8)
    np.testing.assert_array_equal(np.unique(cell, return_inverse=True)[1], kind)


def test_representatives_carry_the_whole_weight_and_its_mean():
    rng = np.random.default_rng(0)
    points, weight = rng.normal(size=(1, 5000)), rng.random(5000)
    rows, mass = representatives(points, weight, 7)
    assert len(rows) <= 128
    assert mass.sum() == approx(weight.sum())
    assert np.average(points[0, rows], weights=mass) == approx(
        np.average(points[0], weights=weight), abs=0.01
    )
