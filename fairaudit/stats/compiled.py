"""The one decorator for numba's kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit`, cached wherever there is a folder to write to.

    With a read-only install and no home folder, `njit(cache=True)` raises at import. The kernel is then
    compiled in each run: a shared temporary folder would let another user plant the code that it loads.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            kernel.enable_caching()
        return kernel

    return decorate
