import numpy as np
import pytest

from fairaudit.stats import additive, direct_effect
from fairaudit.stats.convergence import ConvergenceWarning

CODES = np.tile([[0, 0, 1, 1], [0, 1, 1, 1]], 500).astype(np.int32)
LEVELS, ODDS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]), np.array([[0.9, 0.1], [0.1, 0.9]])


@pytest.mark.parametrize(
    ("module", "limit", "fit"),
    [
        (
            additive,
            "SWEEPS",
            lambda: additive.fit_additive(CODES, [(2, False)] * 2, 1.0 + CODES[1], np.ones(2000), "poisson"),
        ),
        (
            direct_effect,
            "ITERATIONS",
            lambda: direct_effect.poisson_fit(np.ones((1, 1)), np.array([9.0]), np.ones(1), 1, np.zeros(1)),
        ),
        (
            direct_effect,
            "SWEEPS",
            lambda: direct_effect.joint_propensity(
                [ODDS, ODDS], LEVELS, np.array([0.45, 0.05, 0.05, 0.45]), np.ones(2)
            ),
        ),
    ],
)
def test_a_solver_that_runs_out_says_so(module, limit, fit, monkeypatch):
    fit()  # any warning is an error
    monkeypatch.setattr(module, limit, 1)
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 "):
        fit()
