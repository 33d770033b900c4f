"""Distortion premiums, their sensitivities and the KL prices, against worked examples and definitions."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import rel_entr

from fairaudit.stats.distortion import (
    Atoms,
    Distortion,
    centred_shift,
    kl_book,
    kl_cell,
    marginal_premium,
    scaled_losses,
    step_shares,
)

PRINCIPLES = [
    Distortion.mean(),
    Distortion.shortfall(0.8),
    Distortion.shortfall(0.9, loading=0.1),
    Distortion.steps([0.3, 0.6, 0.85], [0.5, 1, 2, 5]),
]


def distribution(cost, propensity, shares, scales, probabilities, distortion):
    cost = np.array(cost, float)
    shift = centred_shift(cost, cost, np.array(shares), np.arange(cost.shape[1]))
    return scaled_losses(
        cost, np.array(propensity), shift[:, None], *np.array([scales, probabilities]), distortion
    )


def premium(loss, chance, distortion):
    """The integral of the quantile function against gamma."""
    order = np.argsort(loss)
    below = np.interp(
        distortion.edges, np.r_[0, chance[order].cumsum()], np.r_[0, (loss * chance)[order].cumsum()]
    )
    return np.diff(below) @ distortion.heights


def random_law(seed, distortion, cells=1):
    rng = np.random.default_rng(seed)
    cost, propensity = rng.uniform(90, 130, (cells, 3)), rng.dirichlet([12, 12, 12], cells)
    scales = rng.gamma(2, 0.5, 6)
    return distribution(
        cost, propensity, [0.3, 0.3, 0.4], scales / scales.mean(), np.full(6, 1 / 6), distortion
    )


def test_the_smoker_table():
    exposure = np.array([[133, 24], [131, 301]])
    cost, cells = np.array([[32, 4], [28, 48]]) / exposure, exposure.sum(axis=1)
    propensity, shares = exposure / cells[:, None], exposure.sum(axis=0) / exposure.sum()
    shift = np.tile(centred_shift(cost, cost, shares, np.arange(2)), 2)
    chance = np.hstack([propensity * cost, propensity * (1 - cost)])
    loss = np.tile([1.0, 1, 0, 0], (2, 1))
    atoms = Atoms(chance, loss, shift[:, None], np.ones(4), np.ones((1, 4)), Distortion.mean())
    each, book = kl_cell(atoms), kl_book(atoms, cells)
    assert atoms.premium() == approx([0.229299, 0.175926], abs=5e-7)
    assert atoms.sensitivity()[:, 0] == approx([0.029494, -0.007868], abs=5e-7)
    assert marginal_premium(atoms.premium(), atoms.sensitivity()) == approx([0.199806, 0.183794], abs=5e-7)
    assert each.premium == approx([0.229299, 0.175926], abs=5e-7)
    assert each.divergence == approx([0.425587, 0.046628], abs=5e-7)
    assert book.premium == approx([0.201989, 0.185851], abs=5e-7)
    assert np.average(book.divergence, weights=cells) == approx(0.146795, abs=5e-7)
    assert cells @ book.premium == approx(112)


@pytest.mark.parametrize(
    ("distortion", "figures", "nearest", "divergence"),
    [
        (Distortion.mean(), [140, 15, 15, 125], 140, 0.239679),
        (Distortion.shortfall(0.75), [280, 15, 30, 250], 250, 0.073803),
        (Distortion.shortfall(0.9), [300, 25, 50, 250], None, None),
    ],
)
def test_one_cell(distortion, figures, nearest, divergence):
    atoms = distribution([[100, 150]], [[0.2, 0.8]], [0.5, 0.5], [0.25, 0.75, 1, 2], [0.25] * 4, distortion)
    rho, scaled, solution = atoms.premium(), atoms.sensitivity(scaled=True), kl_cell(atoms)
    assert np.r_[rho, atoms.sensitivity()[0], scaled[0], marginal_premium(rho, scaled)] == approx(figures)
    assert solution.solved[0] == (nearest is not None)
    assert kl_book(atoms, np.ones(1)).solved[0] == (nearest is not None)
    if nearest:
        assert solution.premium[0] == approx(nearest)
        assert solution.divergence[0] == approx(divergence, abs=5e-7)
        assert max(solution.residual[0], solution.duality_gap[0], abs(solution.sensitivity[0, 0])) < 1e-7


@pytest.mark.parametrize("distortion", PRINCIPLES)
@pytest.mark.parametrize("seed", range(5))
def test_the_sensitivities_are_derivatives_of_the_premium(seed, distortion):
    atoms = random_law(seed, distortion)
    loss, chance, shift = atoms.loss[0], atoms.probability[0], atoms.shifts[0, 0]
    assert atoms.premium()[0] == approx(premium(loss, chance, distortion))
    for scaled, move in ((False, shift), (True, shift * atoms.scale)):
        up, down = (premium(loss + size * move, chance, distortion) for size in (1e-6, -1e-6))
        assert atoms.sensitivity(scaled=scaled)[0, 0] == approx((up - down) / 2e-6, abs=1e-5)


@pytest.mark.parametrize("distortion", PRINCIPLES)
def test_the_true_premium_and_sensitivity_under_the_nearest_measure(distortion):
    """A general optimiser finds Q, and the ranks are then worked out afresh under it."""
    atoms = random_law(3, distortion)
    p, loss, shift = atoms.probability[0], atoms.loss[0], atoms.shifts[0, 0]
    rows = np.vstack([shift * atoms.gamma / 10, loss / 100, atoms.step])
    target = np.r_[0, rows[1:] @ p]
    q = minimize(
        lambda q: (rel_entr(q, p).sum(), np.log(q / p) + 1),
        p,
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, 1)] * len(p),
        constraints={"type": "eq", "fun": lambda q: rows @ q - target, "jac": lambda q: rows},
        options={"ftol": 1e-14, "maxiter": 500},
    ).x
    solution = kl_cell(atoms)
    assert solution.divergence[0] == approx(rel_entr(q, p).sum(), abs=1e-8)
    assert solution.premium[0] == approx(premium(loss, q, distortion), rel=1e-6)
    assert premium(loss + 1e-4 * shift, q, distortion) == approx(premium(loss, q, distortion), abs=1e-8)


@pytest.mark.parametrize("distortion", PRINCIPLES)
def test_balance_over_the_book_needs_less_distortion_than_in_each_cell(distortion):
    atoms, exposure = random_law(0, distortion, 40), np.arange(1.0, 41)
    each, book = kl_cell(atoms), kl_book(atoms, exposure * kl_cell(atoms).solved)
    weight = exposure * each.solved
    assert each.solved.sum() > 20
    assert weight @ book.divergence < weight @ each.divergence
    assert abs(book.sensitivity[each.solved]).max() < 1e-6
    assert book.residual[each.solved].max() < 1e-7


def test_tied_losses_share_a_step_pro_rata():
    chance, loss = np.array([[0.1, 0.2, 0.6, 0.1]]), np.array([[9.0, 5, 5, 0]])
    shares = step_shares(chance, loss, Distortion.shortfall(0.7))
    assert shares[0] == approx(np.array([[0, 0.15, 0.45, 0.1], [0.1, 0.05, 0.15, 0]]))


def test_a_loading_mixes_the_mean_and_the_shortfall():
    mean, tail, mixed = (
        random_law(1, d)
        for d in (Distortion.mean(), Distortion.shortfall(0.9), Distortion.shortfall(0.9, 0.2))
    )
    assert mixed.premium() == approx(0.8 * mean.premium() + 0.2 * tail.premium())
    assert mixed.sensitivity() == approx(0.8 * mean.sensitivity() + 0.2 * tail.sensitivity())


def test_with_two_attributes_a_shift_averages_over_its_own_alone():
    first, second = np.array([[1.0, 2.0]]), np.array([[1.0, 10.0]])
    levels = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    cost = first[:, levels[0]] * second[:, levels[1]]
    assert centred_shift(cost, first, np.array([0.75, 0.25]), levels[0])[0] == approx(
        [-0.25, -2.5, 0.75, 7.5]
    )
