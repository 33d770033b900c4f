"""Fairness audit of insurance prices, with an evidence pack for governance."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairaudit.commands.run import run
    from fairaudit.errors import InputError, MachineError

__version__ = "0.1.0"
__all__ = ["InputError", "MachineError", "run"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line's help answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'fairaudit' has no attribute '{name}'")
    from fairaudit.commands import run as api

    return getattr(api, name)
