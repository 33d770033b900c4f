"""The decorators for numba's kernels.

The first run after install waits for them to compile. So a kernel allocates nothing, since each kind of
allocation costs as much to compile as a short kernel does, and is always called with the same types.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.extending import register_jitable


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


def subroutine(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that only kernels call, and so needs no compiled entry from Python."""
    decorate: Callable[[Callable[..., Any]], Any] = register_jitable(nogil=True, **options)
    return decorate
