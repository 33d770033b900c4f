"""The KL solver, against worked examples, a general optimiser and a linear programme."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog, minimize
from scipy.special import rel_entr

from fairaudit.stats.distortion import Atoms, Distortion, kl_barycentre, kl_cell
from fairaudit.stats.tilting import tilt


def normals(means, points):
    """Gauss-Hermite atoms for independent unit normals: their chances, and a row for each variable."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    index = np.indices([points] * len(means)).reshape(len(means), -1)
    return (weights / weights.sum())[index].prod(axis=0), nodes[index] + np.array(means)[:, None]


def test_four_atoms():
    d, e = np.array([1, 1, -1, -1]), np.array([2, -2, 2, -2])
    found = tilt(np.array([[0.35, 0.35, 0.15, 0.15]]), np.array([[d, d + e - 0.4]]))
    assert found.measure[0] == approx([0.3, 0.2, 0.3, 0.2], abs=1e-9)
    assert found.eta[0] == approx([0.525015, -0.101366], abs=5e-7)
    assert found.divergence[0] == approx(0.107312, abs=5e-7)


def test_one_normal_attribute():
    p, (d, e) = normals([1, 0], 24)
    found = tilt(p[None], np.array([[d, d + e - 1]]))
    assert found.eta[0] == approx([2, -1], abs=1e-7)
    assert found.divergence[0] == approx(1, abs=1e-7)


def test_two_normal_attributes_jointly_and_by_barycentre():
    p, (first, second, e) = normals([1, 2, 0], 40)
    loss, shifts = 10 + first + 2 * second + e, np.array([first, 2 * second])
    found = tilt(p[None], np.array([[*shifts, loss - 15]]))
    assert found.eta[0] == approx([6, 6, -5], abs=1e-6)
    assert found.divergence[0] == approx(15, abs=1e-6)

    atoms = Atoms(p[None], loss[None], shifts[None], np.ones(len(p)), np.ones((1, len(p))), Distortion.mean())
    assert atoms.sensitivity()[0] == approx([1, 4])
    assert kl_cell(atoms).divergence[0] == approx(15, abs=1e-6)
    middle = kl_barycentre(atoms, np.array([0.5, 0.5]), np.ones(1))  # a book of one cell
    assert middle.sensitivity[0] == approx([1.5, 2.4], abs=1e-6)
    assert middle.premium[0] == approx(15)
    assert kl_barycentre(atoms, np.array([0.0, 1.0]), np.ones(1)).sensitivity[0] == approx([3, 0], abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_a_general_constrained_optimiser(seed):
    rng = np.random.default_rng(seed)
    atoms, size = rng.integers(5, 12), rng.integers(1, 4)
    p, feasible = rng.dirichlet(np.full(atoms, 4.0), 2)
    t = rng.normal(size=(size, atoms))
    t -= (t @ feasible)[:, None]
    rows = np.vstack([t, np.ones(atoms)])
    general = minimize(
        lambda q: (rel_entr(q, p).sum(), np.log(q / p) + 1),
        feasible,
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, 1)] * atoms,
        constraints={"type": "eq", "fun": lambda q: rows @ q - np.eye(size + 1)[-1], "jac": lambda q: rows},
        options={"ftol": 1e-14, "maxiter": 500},
    )
    found = tilt(p[None], t[None])
    assert found.measure[0] == approx(general.x, abs=2e-6)
    assert found.divergence[0] == approx(general.fun, abs=1e-9)


def clearance(t):
    """The most that the lightest atom can weigh under the constraints; -1 if they cannot be met."""
    size, atoms = t.shape
    equal = np.block([[t, np.zeros((size, 1))], [np.ones(atoms), 0]])
    below = np.c_[-np.eye(atoms), np.ones(atoms)]
    found = linprog(-np.eye(atoms + 1)[-1], below, np.zeros(atoms), equal, np.eye(size + 1)[-1])
    return -found.fun if found.success else -1


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_cell_is_solved_just_when_zero_is_inside_the_hull(size):
    """Small whole numbers put many cells exactly on the boundary."""
    rng = np.random.default_rng(size)
    p, t = rng.dirichlet(np.ones(size + 3), 300), rng.integers(-2, 3, (300, size, size + 3)).astype(float)
    room = np.array([clearance(cell) for cell in t])
    assert min((room > 1e-9).sum(), (abs(room) < 1e-9).sum(), (room == -1).sum()) > 5
    found = tilt(p, t)
    np.testing.assert_array_equal(found.solved, room > 1e-9)
    np.testing.assert_array_equal(found.measure[~found.solved], p[~found.solved])
    assert np.isnan(found.eta[~found.solved]).all()


def test_rare_atoms_and_wild_scales_are_solved():
    rng = np.random.default_rng(0)
    cells = 775
    p = 10 ** rng.uniform(-7, 0, (cells, 12))
    p /= p.sum(axis=1, keepdims=True)
    t = rng.normal(size=(cells, 3, 12))
    t -= np.einsum("cia,ca->ci", t, rng.dirichlet(np.ones(12), cells))[..., None]
    found = tilt(p, t * 10 ** rng.uniform(-8, 8, (cells, 3, 1)))
    assert found.solved.all()
    assert abs(np.einsum("cia,ca->ci", t, found.measure)).max() < 1e-8
    assert found.divergence == approx(rel_entr(found.measure, p).sum(axis=1), abs=1e-6)


@pytest.mark.parametrize("rare", [1e-3, 1e-6, 1e-9])
def test_half_the_weight_can_be_moved_to_a_rare_atom(rare):
    found = tilt(np.array([[1 - rare, rare]]), np.array([[[1, -1]]]))
    assert found.measure[0] == approx([0.5, 0.5])
    assert found.divergence[0] == approx(-np.log(4 * rare * (1 - rare)) / 2)


def test_repeated_and_empty_constraints_change_nothing():
    p, t = np.array([[0.5, 0.3, 0.2, 0.0]]), np.array([1.0, -1.0, 2.0, 1e9])
    alone, repeated = tilt(p[:, :3], t[None, None, :3]), tilt(p, np.array([[0 * t, t, -3 * t]]))
    assert repeated.solved[0]
    assert repeated.measure[0] == approx([*alone.measure[0], 0])
