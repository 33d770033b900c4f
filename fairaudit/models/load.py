"""From the spec's entries to models that can score the book."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fairaudit.errors import InputError, Problem
from fairaudit.models.formats.column import ColumnModel
from fairaudit.models.formats.names import resolve
from fairaudit.models.interface import Model
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.load import book_columns, load_portfolio, open_book
from fairaudit.spec.schema import ModelSpec, Spec

FILE_FORMATS = ("rating_table", "lightgbm", "xgboost", "catboost", "sklearn")


def model_file(model: ModelSpec) -> Path | None:
    return next((path for key in FILE_FORMATS if (path := getattr(model, key))), None)


def _require(package: str, place: str) -> None:
    if find_spec(package) is None:
        cause = f"This model needs the package {package}, which is not installed."
        raise InputError(Problem(place, cause, f"Run `pip install {package}`."))


def _read(model: ModelSpec, path: Path, columns: Sequence[str], place: str, allow_pickle: bool) -> Model:
    # Each library takes up to seconds to import, so only the format in use is.
    if model.rating_table:
        from fairaudit.models.formats.rating_layout import read_rating_table

        return read_rating_table(path, columns, place)
    if model.lightgbm:
        from fairaudit.models.formats.lightgbm_model import LightGBMModel

        return LightGBMModel(path, columns, place)
    if model.xgboost:
        _require("xgboost", place)
        from fairaudit.models.formats.xgboost_model import XGBoostModel

        return XGBoostModel(path, columns, place)
    if model.catboost:
        _require("catboost", place)
        from fairaudit.models.formats.catboost_model import CatBoostModel

        return CatBoostModel(path, columns, place)
    from fairaudit.models.formats.sklearn_file import read_pickle, read_skops
    from fairaudit.models.formats.sklearn_model import SklearnModel

    if path.suffix.lower() == ".skops":
        _require("skops", place)
        return SklearnModel(read_skops(path, place), columns, place)
    return SklearnModel(read_pickle(path, place, allow_pickle), columns, place)


def load_model(
    model_spec: ModelSpec, columns: Sequence[str], place: str, allow_pickle: bool = False
) -> Model:
    """A model that is a column or a file, with its inputs named as in `columns`, the book's header."""
    if model_spec.column is not None:
        return ColumnModel(resolve([model_spec.column], columns, place)[0], place)
    path = model_file(model_spec)
    if path is None:
        raise ValueError("Only a column or a file can be loaded.")
    if not path.is_file():
        raise InputError(
            Problem(place, f"There is no file at {path}.", "Give its path from the spec's folder.")
        )
    try:
        return _read(model_spec, path, columns, place, allow_pickle)
    except (PermissionError, UnicodeDecodeError) as error:
        remedy = "Check that it is readable, and in the format that the spec names."
        raise InputError(Problem(place, f"{path.name} cannot be read: {error}.", remedy)) from error


def load_models(spec: Spec, columns: Sequence[str], allow_pickle: bool = False) -> dict[str, Model]:
    """Every model of the spec that is a column or a file."""
    models = {}
    problems: list[Problem] = []
    for name, model in spec.models.items():
        if model.column is not None or model_file(model):
            try:
                models[name] = load_model(model, columns, spec.where("models", name), allow_pickle)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return models


def load_with_book(spec: Spec, frame: Any, allow_pickle: bool) -> tuple[dict[str, Model], Portfolio]:
    """The models come first, since they say which further columns to read."""
    book = open_book(spec, frame)
    models = load_models(spec, book_columns(spec, book), allow_pickle)
    return models, load_portfolio(spec, {name: model.inputs for name, model in models.items()}, book)
