"""Spares the command line's own process the imports that it has no use for."""

import sys
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairaudit.spec.schema import Spec

# LightGBM imports these for its own wrappers, if they are installed. That doubles the time to start.
OPTIONAL = ("sklearn", "pandas")
UNUSED_NUMPY = ("f2py", "testing")  # SciPy imports them, by reading every name in NumPy
own_process = False  # a caller's process may want those wrappers later


def import_lean(spec: "Spec") -> None:
    if own_process:
        _defer_numpy()
        if not any(model.sklearn for model in spec.models.values()):  # a pipeline may hold a wrapper
            _import_bare_lightgbm()


def _defer_numpy() -> None:
    """Each is still there, and loads when it is first used."""
    numpy = import_module("numpy")
    for name in UNUSED_NUMPY:
        if f"numpy.{name}" not in sys.modules and (found := find_spec(f"numpy.{name}")) and found.loader:
            found.loader = LazyLoader(found.loader)
            sys.modules[found.name] = module = module_from_spec(found)
            found.loader.exec_module(module)
            setattr(numpy, name, module)


def _import_bare_lightgbm() -> None:
    hidden = [name for name in OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]
