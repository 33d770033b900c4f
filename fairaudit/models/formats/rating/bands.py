"""Bands as people type them, and the edges that they mean beside their neighbours."""

import math
import re
from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

NUMBER = r"(-?(?:inf|(?:\d{1,3}(?:[, ]\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?k?))"
UNITS = r"[£$€]|\+(?=inf)|(?<=[\d+k])\s*(?:years?|yrs?|months?|days?|miles|km|cc|kw|b?hp|kg)\b(?: old)?"
# Each form, and whether it includes its low and its high end. None leaves that to the next band.
FORMS = {
    "N": (True, True),
    "(?:from |between )?N ?(?:-|to|and) ?N": (None, None),
    "N ?(?:-|to) ?(?:<|under |less than ) ?N": (True, False),
    "(?:>|over ) ?N ?(?:-|to|up to|(?:and|&|,) ?<=) ?N": (False, True),
    ">= ?N ?(?:and|&|,) ?< ?N|N ?<= ?[a-z_]+ ?< ?N": (True, False),
    ">= ?N ?(?:and|&|,) ?<= ?N|N ?<= ?[a-z_]+ ?<= ?N": (True, True),
    "N ?< ?[a-z_]+ ?<= ?N": (False, True),
    "(?:<|under|below|less than|fewer than) ?N": (..., False),
    "(?:<=|up ?to(?: and including)?|at most) ?N|N (?:and|or|&) (?:under|below|less|fewer|younger)": (
        ...,
        True,
    ),
    "(?:>|over|above|more than|greater than) ?N": (False, ...),
    r"(?:>=|at least|from) ?N|N ?(?:\+|plus|(?:and|or|&) (?:over|above|more|older|up))": (True, ...),
}
PATTERNS = {re.compile(form.replace("N", NUMBER)): ends for form, ends in FORMS.items()}
SYMBOLS = str.maketrans({"\u2013": "-", "\u2014": "-", "\u2212": "-", "≤": "<=", "≥": ">="})
MOST_PLACES = 6
DOT_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?!\d)")


class Band(NamedTuple):
    low: Decimal
    high: Decimal
    has_low: bool | None
    has_high: bool | None

    @property
    def point(self) -> bool:
        return self.low == self.high


def _number(text: str) -> Decimal:
    value = Decimal(re.sub("[, k]", "", text))
    return Decimal(f"{(value * 1000).normalize():f}") if text.endswith("k") else value


def _interval(text: str, decimal: str | None) -> Band | None:
    """As mathematics, R and pandas write one: `[25, 30)`."""
    inner = text[1:-1].strip()
    splits = (inner.split(mark) for mark in (";", ", ", ",", " to "))
    ends = [_with_point(end.strip(), decimal) for end in next((two for two in splits if len(two) == 2), ())]
    if not ends or not all(re.fullmatch(NUMBER, end) for end in ends):
        return None
    return Band(_number(ends[0]), _number(ends[1]), text[0] == "[", text[-1] == "]")


def _with_point(text: str, decimal: str | None) -> str:
    return text.translate(str.maketrans(".,", ",.")) if decimal == "," else text


def parse_band(level: str, decimal: str | None = None) -> Band | None:
    """A band, or a single number, or None for any other level.

    >>> [str(end) for end in parse_band("Up to £5,000")]
    ['-Infinity', '5000', 'True', 'True']
    """
    text = re.sub(UNITS, "", level.casefold().translate(SYMBOLS).replace("∞", "inf")).strip()
    if re.fullmatch(r"[\[(].*[\])]", text):
        return _interval(text, decimal)
    text = _with_point(text, decimal)
    for pattern, (has_low, has_high) in PATTERNS.items():
        if match := pattern.fullmatch(text):
            typed = [group for group in match.groups() if group]
            low, high = _number(typed[0]), _number(typed[-1])
            if typed[-1].endswith("k") and not typed[0].endswith("k") and low * 1000 < high:
                low *= 1000  # 5-10k
            if has_low is ...:
                return Band(Decimal("-inf"), high, True, bool(has_high))
            return (
                Band(low, Decimal("inf"), has_low, True)
                if has_high is ...
                else Band(low, high, has_low, has_high)
            )
    return None


def _unit(*ends: Decimal) -> Decimal:
    """One in the last place that was typed, and at most 1."""
    return Decimal(10) ** min(0, *(int(end.as_tuple().exponent) for end in ends if end.is_finite()), 0)


def _above(end: Decimal) -> float:
    return math.nextafter(float(end), math.inf)


def _lower_holds(below: Band, above: Band) -> bool | None:
    """Whether the lower of two bands holds the end that they share; None unless they say, and agree."""
    claims = {below.has_high, None if above.has_low is None else not above.has_low} - {None}
    return claims.pop() if len(claims) == 1 else None


def _shared_ends(bands: Collection[Band]) -> dict[Decimal, bool | None]:
    """For each end that two bands share, whether the lower holds it."""
    starts = {band.low: band for band in bands if not band.point}
    pairs = [(band, starts[band.high]) for band in bands if band.high in starts and not band.point]
    holders = {below.high: _lower_holds(below, above) for below, above in pairs}
    # `Under 25`, `25-30`, `30-40`: the ends that are stated show the custom for the rest.
    customs = set(holders.values()) - {None}
    custom = customs.pop() if len(customs) == 1 else None
    return {end: custom if holder is None else holder for end, holder in holders.items()}


def _stated(band: Band, shared: dict[Decimal, bool | None], points: set[Decimal]) -> Band:
    """With each end either held or not. One that is in doubt goes to the upper band."""
    has_low, has_high = band.has_low, band.has_high
    if has_low is None:
        has_low = band.low not in points and not shared.get(band.low)
    if has_high is None or (band.high in shared and not band.point):
        has_high = has_high is not False and band.high not in points and bool(shared.get(band.high, True))
    return band._replace(has_low=has_low, has_high=has_high)


def _following(end: Decimal, starts: dict[Decimal, Decimal]) -> Decimal | None:
    """The start that is one on from an end, in the last place of either: 25 after 24, 5.01 after 5."""
    found = (starts.get(end + Decimal(10) ** -places) for places in range(MOST_PLACES, -1, -1))
    return next((start for start in found if start is not None and start - end == _unit(end, start)), None)


def settle_bands(bands: Collection[Band]) -> tuple[dict[Band, tuple[float, float]], set[float]]:
    """Each band as low <= value < high, and the shared ends that could belong to either side.

    >>> young, older = parse_band("17-24"), parse_band("25+")
    >>> settle_bands([young, older])[0][young]
    (17.0, 25.0)
    """
    shared, points = _shared_ends(bands), {band.low for band in bands if band.point}
    stated = {band: _stated(band, shared, points) for band in bands}
    lows = {band.low for band in bands if not band.point}
    starts = {band.low: band.low for band in stated.values() if band.has_low}
    follow_on = {
        band: start
        for band, each in stated.items()
        if each.has_high and band.high.is_finite() and band.high not in lows
        if (start := _following(band.high, starts)) is not None
    }
    edges = {}
    for band, each in stated.items():
        low = float(band.low) if each.has_low or band.low.is_infinite() else _above(band.low)
        high = _above(band.high) if each.has_high and band.high.is_finite() else float(band.high)
        if band in follow_on:
            high = float(follow_on[band])
        elif band.has_high is None and each.has_high and band.high not in lows and (follow_on or not shared):
            high = float(band.high + _unit(band.high))  # `65-74` holds 74.5, as `17-24` holds 24.5
        edges[band] = low, high
    return edges, {float(end) for end, holder in shared.items() if holder is None}
