"""Figures as a reader sees them. All rounding is here."""

import math
from collections.abc import Iterable
from datetime import date

BLANK = "\N{EN DASH}"
SYMBOLS = {"GBP": "£", "EUR": "€", "USD": "$"}


def _figure(value: float | None, places: int, signed: bool, before: str = "", after: str = "") -> str:
    if value is None or not math.isfinite(value):
        return BLANK
    digits = f"{abs(value):,.{places}f}"
    sign = "" if not digits.strip("0.,") else "\N{MINUS SIGN}" if value < 0 else "+" if signed else ""
    return f"{sign}{before}{digits}{after}"


def number(value: float | None, places: int = 0, signed: bool = False) -> str:
    return _figure(value, places, signed)


def percent(share: float | None, places: int = 1, signed: bool = False) -> str:
    return _figure(None if share is None else 100 * share, places, signed, after="%")


def change(share: float | None, places: int = 1) -> str:
    return percent(share, places, signed=True)


def gap(ratio: float | None, places: int = 1) -> str:
    """A ratio as the percentage by which it differs from 1."""
    return change(None if ratio is None else ratio - 1, places)


def money(amount: float | None, currency: str, signed: bool = False, places: int | None = None) -> str:
    symbol, size = SYMBOLS.get(currency, f"{currency}\N{NO-BREAK SPACE}"), abs(amount or 0)
    if amount is not None and places is None and size >= 1e6:
        return _figure(amount / 1e6, 1, signed, symbol, "m")
    return _figure(amount, (2 if size < 9.995 else 0) if places is None else places, signed, symbol)


def roughly(value: float | None) -> float | None:
    """To two significant figures."""
    return None if value is None else float(f"{value:.2g}")


def tiny(value: float | None) -> str:
    return BLANK if value is None else f"{value:.0e}"


def day(when: date | str | None) -> str:
    when = date.fromisoformat(when) if isinstance(when, str) else when
    return f"{when.day} {when:%B %Y}" if when else BLANK


def month(when: str) -> str:
    """From `2026-01`."""
    return f"{date.fromisoformat(f'{when}-01'):%B %Y}"


def listing(names: Iterable[object], most: int = 8) -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
