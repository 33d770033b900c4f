"""Errors that the user can put right, as distinct from bugs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Problem(NamedTuple):
    place: str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause} {self.remedy}"


class InputError(Exception):
    """A bad spec, book, model or usage. Carries every problem found, not only the first."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Problems(list[Problem]):
    """Gathers the problems of several steps, so that a user can put them all right at once."""

    @contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def refuse(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


class MachineError(Exception):
    """Something the machine lacks, such as a system library. The message names the fix."""
