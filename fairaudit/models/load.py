"""From the spec's entries to models that can score the book."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fairaudit.errors import InputError, Problem, Problems
from fairaudit.models.formats import FORMATS, Request, require
from fairaudit.models.formats.column import ColumnModel
from fairaudit.models.formats.names import resolve
from fairaudit.models.interface import Model
from fairaudit.portfolio.book import Portfolio
from fairaudit.portfolio.load import book_columns, load_portfolio, open_book
from fairaudit.spec.schema import ModelSpec, Spec


def model_file(model: ModelSpec) -> Path | None:
    return next((path for each in FORMATS if (path := getattr(model, each.key))), None)


def _read(request: Request) -> Model:
    chosen = next(each for each in FORMATS if getattr(request.entry, each.key))
    if chosen.package:
        require(chosen.package, request.place)
    model: Model = resolve_name(f"fairaudit.models.formats.{chosen.reader}")(request)
    return model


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
        return _read(Request(path, model_spec, columns, place, allow_pickle))
    except (PermissionError, UnicodeDecodeError) as error:
        remedy = "Check that it is readable, and in the format that the spec names."
        raise InputError(Problem(place, f"{path.name} cannot be read: {error}.", remedy)) from error


def load_models(spec: Spec, columns: Sequence[str], allow_pickle: bool = False) -> dict[str, Model]:
    """Every model of the spec that is a column or a file."""
    models = {}
    problems = Problems()
    for name, model in spec.models.items():
        if model.column is not None or model_file(model):
            with problems.gathered():
                models[name] = load_model(model, columns, spec.where("models", name), allow_pickle)
    problems.refuse()
    return models


def load_with_book(spec: Spec, frame: Any, allow_pickle: bool) -> tuple[dict[str, Model], Portfolio]:
    """The models come first, since they say which further columns to read."""
    book = open_book(spec, frame)
    models = load_models(spec, book_columns(spec, book), allow_pickle)
    return models, load_portfolio(spec, {name: model.inputs for name, model in models.items()}, book)
