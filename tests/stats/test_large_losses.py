import numpy as np
import pytest

from fairaudit.stats.large_losses import large_loss_load

SHAPES = [(7, False), (60, True), (5000, False)]


def claims(rng, count, young):
    """Claims of 1, the cap, and some of 21. Their chance is 1%, or `young` for the first twelve ages."""
    columns = [rng.integers(size, size=count) for size, _ in SHAPES]
    chance = np.where(columns[1] < 12, young, 0.01)
    return 1 + 20.0 * (rng.random(count) < chance), columns, 1 + 20 * chance


def test_the_load_finds_the_factor_on_which_large_losses_fall():
    amounts, columns, truth = claims(np.random.default_rng(0), 60_000, 0.08)
    load = large_loss_load(amounts, 1, np.zeros(60_000), columns, SHAPES)
    assert list(load.tables) == [1]
    assert load.factor(np.zeros(60_000), columns) == pytest.approx(truth, rel=0.06)


def test_even_large_losses_seldom_choose_a_factor():
    rng, chosen = np.random.default_rng(1), 0
    for _ in range(200):
        amounts, columns, _ = claims(rng, 5000, 0.01)
        chosen += bool(large_loss_load(amounts, 1, np.zeros(5000), columns, SHAPES).tables)
    assert chosen <= 18  # 5% of 200, and chance


def test_one_vast_loss_chooses_no_factor():
    amounts, columns, _ = claims(np.random.default_rng(2), 5000, 0.01)
    amounts[0] = 5000
    assert not large_loss_load(amounts, 1, np.zeros(5000), columns, SHAPES).tables


def test_a_few_large_losses_leave_the_load_flat():
    assert large_loss_load(np.r_[np.ones(300), 9, 9, 9], 1, np.zeros(303), [], []) is None
