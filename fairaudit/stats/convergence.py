"""How a solver says that it stopped short of its tolerance."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class ConvergenceWarning(RuntimeWarning):
    """A fit ran out of iterations. Its last estimate is used."""


def not_converged(fit: str, iterations: int) -> None:
    warnings.warn(f"{fit} did not converge in {iterations} iterations.", ConvergenceWarning, stacklevel=3)


@contextmanager
def failures_to_converge() -> Iterator[list[str]]:
    """Collects those warnings' messages, once each, in place of showing them. Other warnings pass."""
    found: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield found
    found += sorted({str(each.message) for each in caught if each.category is ConvergenceWarning})
    for each in caught:
        if each.category is not ConvergenceWarning:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
