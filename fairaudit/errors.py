"""Errors that the user can put right, as distinct from bugs."""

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


class MachineError(Exception):
    """Something the machine lacks, such as a system library. The message names the fix."""
