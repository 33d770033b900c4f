"""Keeps users' text from being run as a formula when a spreadsheet opens a CSV."""

import re

# What a spreadsheet would run. A plain signed number is harmless.
FORMULA = re.compile(r"(?![-+]\d+([.,]\d+)?([eE][-+]?\d+)?\Z)\s*[-+=@\t\r]")


def guarded(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def without_guard(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text[1:]) else text
