"""The kinds of book in the study. Each module here is a family, and lists its kinds in `TRIALS`."""

import pkgutil
from importlib import import_module

from benchmarks.validation.trials import Trial


def families() -> dict[str, list[Trial]]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return {name: list(import_module(f"{__name__}.{name}").TRIALS) for name in names}
