"""Matching the names in a model file to the book's columns."""

import unicodedata
from collections.abc import Sequence

from fairaudit.errors import InputError, Problem
from fairaudit.spec.suggest import nearest


def _loosely(name: str) -> str:
    # LightGBM writes underscores for spaces.
    return "_".join(unicodedata.normalize("NFC", name).casefold().split())


def matching(name: str, columns: Sequence[str]) -> list[str]:
    """The column of that name, or else those that differ from it only in case and spaces."""
    return [name] if name in columns else [each for each in columns if _loosely(each) == _loosely(name)]


def resolve(names: Sequence[str], columns: Sequence[str], place: str) -> tuple[str, ...]:
    """The book's column for each of a model's inputs."""
    found, problems = [], []
    for name in names:
        matches = matching(name, columns)
        if len(matches) == 1:
            found += matches
        elif matches:
            cause = f"The model reads '{name}', which could be any of the columns {matches}."
            problems.append(Problem(place, cause, "Drop or rename all but one of them."))
        else:
            near = nearest(name, columns)
            hint = f"Did you mean '{near}'? " if near else ""
            cause = f"The model reads '{name}', which is not a column of the book."
            problems.append(Problem(place, cause, f"{hint}Give the book a column of that name."))
    if problems:
        raise InputError(*problems)
    return tuple(found)


def unnamed(place: str) -> InputError:
    cause = "The model has no feature names, so its inputs cannot be matched to the book's columns."
    return InputError(Problem(place, cause, "Train it on a data frame, or give its scores as a `column`."))
