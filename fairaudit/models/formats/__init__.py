"""One reader a format, listed in one table."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from fairaudit.errors import InputError, Problem
from fairaudit.spec.schema import ModelSpec


class Request(NamedTuple):
    """What every reader is given."""

    path: Path
    entry: ModelSpec
    columns: Sequence[str]  # the book's header
    place: str
    allow_pickle: bool = False


class Format(NamedTuple):
    key: str  # in a model's entry in the spec
    reader: str  # module:name of what turns a Request into a Model; a library takes seconds to import
    package: str | None = None  # that it needs, and that fairaudit does not install


FORMATS = (
    Format("rating_table", "rating.read:read_requested"),
    Format("lightgbm", "lightgbm_model:LightGBMModel"),
    Format("xgboost", "xgboost_model:XGBoostModel", "xgboost"),
    Format("catboost", "catboost_model:CatBoostModel", "catboost"),
    Format("sklearn", "sklearn_model:SklearnModel"),
)


def require(package: str, place: str) -> None:
    if find_spec(package) is None:
        cause = f"This model needs the package {package}, which is not installed."
        raise InputError(Problem(place, cause, f"Run `pip install {package}`."))
