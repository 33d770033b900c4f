"""Spares the command line's own process the imports that its run has no use for."""

import sys
from importlib import import_module
from pathlib import Path

# LightGBM imports these for its own wrappers, if they are installed. That takes two seconds.
OPTIONAL = ("sklearn", "pandas")
own_process = False  # a caller's process may want those wrappers later


def import_bare_lightgbm(spec: Path) -> None:
    """Unless the spec has a scikit-learn pipeline, which may hold one of the wrappers."""
    from fairaudit.spec.loader import load_spec

    if not own_process or any(model.sklearn for model in load_spec(spec).models.values()):
        return
    hidden = [name for name in OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]
