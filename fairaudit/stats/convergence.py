"""How a solver says that it stopped short of its tolerance."""

import warnings


class ConvergenceWarning(RuntimeWarning):
    """A fit ran out of iterations. Its last estimate is used."""


def not_converged(fit: str, iterations: int) -> None:
    warnings.warn(f"{fit} did not converge in {iterations} iterations.", ConvergenceWarning, stacklevel=3)
