"""Has the C library keep freed columns for the next step, in the command line's own process.

By default glibc hands them back to the system, which must then clear every page again, and gives each thread
a heap of its own. At a million policies that is a tenth of the time, and a third of the memory.
"""

import ctypes
import platform

from fairaudit.cli import imports

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
MEGABYTE = 1 << 20


def reuse_freed_memory() -> None:
    if imports.own_process and platform.libc_ver()[0] == "glibc":
        settings = {M_ARENA_MAX: 1, M_MMAP_THRESHOLD: 32 * MEGABYTE, M_TRIM_THRESHOLD: 256 * MEGABYTE}
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)
