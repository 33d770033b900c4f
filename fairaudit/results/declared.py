"""A plain tuple of declarations, looked up by name."""

from collections.abc import Iterable
from typing import Protocol, TypeVar


class Undeclared(LookupError):
    """A slip in the code or a template: a name that no declaration has."""


class Named(Protocol):
    @property
    def name(self) -> str: ...


Declaration = TypeVar("Declaration", bound=Named)


class ByName(dict[str, Declaration]):
    def __init__(self, kind: str, declarations: Iterable[Declaration]) -> None:
        super().__init__((each.name, each) for each in declarations)
        self.kind = kind

    def __missing__(self, name: str) -> Declaration:
        raise Undeclared(f"no {self.kind} is declared as '{name}'")
