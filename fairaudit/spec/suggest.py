"""The "did you mean" of error messages."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold()[:200], by_folded, n=1, cutoff=0.65)
    return by_folded[matches[0]] if matches else None


def listing(names: Iterable[object], most: int = 20) -> str:
    shown = [f"'{str(name)[:60]}'" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A remedy: the nearest known name, or failing that the choices."""
    choices = list(known)
    if match := nearest(word, choices):
        return f"Did you mean '{match}'?"
    return f"Choose from {listing(choices)}." if choices else "Remove it."
