"""Opens a saved scikit-learn pipeline without running code that the user has not agreed to."""

import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats import Request, require

TRUSTED = ("sklearn.", "numpy.", "scipy.")
# What a damaged file, or one from another version of a library, raises as it is rebuilt.
UNREADABLE = (AttributeError, EOFError, ImportError, IndexError, KeyError, TypeError, ValueError)
SAVE_AGAIN = "Save it with `skops.io.dump(pipeline, 'model.skops')`, under this version of scikit-learn."


def read_skops(path: Path, place: str) -> Any:
    import skops.io

    try:
        types = skops.io.get_untrusted_types(file=path)
        if foreign := [name for name in types if not name.startswith(TRUSTED)]:
            cause = f"{path.name} uses code from outside scikit-learn, NumPy and SciPy: {', '.join(foreign)}."
            remedy = "Give its scores as a `column`, or save it with joblib and pass --allow-pickle."
            raise InputError(Problem(place, cause, remedy))
        return skops.io.load(path, trusted=types)
    except (zipfile.BadZipFile, *UNREADABLE) as error:
        raise InputError(Problem(place, f"skops cannot read {path.name}: {error}.", SAVE_AGAIN)) from error


def read_pickle(path: Path, place: str, allowed: bool) -> Any:
    if not allowed:
        cause = f"{path.name} is not a .skops file, and opening a pickle runs whatever code it holds."
        raise InputError(
            Problem(place, cause, f"If you trust it, pass --allow-pickle. Otherwise: {SAVE_AGAIN}")
        )
    import joblib

    try:
        return joblib.load(path)
    except ModuleNotFoundError as error:
        cause = f"{path.name} needs the module {error.name}, which is not installed."
        raise InputError(Problem(place, cause, "Install it, or give the scores as a `column`.")) from error
    except (pickle.UnpicklingError, *UNREADABLE) as error:
        raise InputError(
            Problem(place, f"{path.name} cannot be unpickled: {error!r}.", SAVE_AGAIN)
        ) from error


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def read_estimator(request: Request) -> tuple[Any, Problem | None]:
    """With a doubt if a newer scikit-learn saved it: this one would ignore whatever that has added."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InconsistentVersionWarning)
        if request.path.suffix.lower() == ".skops":
            require("skops", request.place)
            estimator = read_skops(request.path, request.place)
        else:
            estimator = read_pickle(request.path, request.place, request.allow_pickle)
    for warning in (each.message for each in caught):
        saved = getattr(warning, "original_sklearn_version", "")
        if _release(saved) > _release(sklearn.__version__):
            cause = f"The file is from scikit-learn {saved}, newer than the installed {sklearn.__version__}."
            return estimator, Problem(request.place, cause, f"Run `pip install 'scikit-learn>={saved}'`.")
    if caught:
        warnings.warn(caught[0].message, stacklevel=1)
    return estimator, None
