"""The recommended price against the true fair one, and the pick on books that need no remedy."""

from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.validation import books
from benchmarks.validation.books import Book, named
from benchmarks.validation.kinds import best_estimate as proxied
from benchmarks.validation.trials import Score, Trial, flagged
from fairaudit.audit import Audit
from fairaudit.results.corrections import LEAST_CHANGE, SELECTED

PROXIED = [*(make for make, _ in proxied.COVERED.values()), proxied.skewed_share]
RIVALS = ("discrimination_free", "marginal", "kl_book", "reweighted", LEAST_CHANGE)


def any_proxy(rng: Generator, rows: int) -> Book:
    """One of the books on which the proxy effect is tested. Its intervals are counted there."""
    book = PROXIED[rng.integers(len(PROXIED))](rng, rows)
    return Book(book.frame, book.spec)


def strong_proxy(rng: Generator, rows: int) -> Book:
    """Large enough to be flagged in most books. The effect may rise with the risk."""
    level, cover = rng.integers(6, size=rows), rng.integers(5, size=rows)
    risk = rng.uniform(-1, 1) * books.OCCUPATION[level] + 0.25 * (cover - 2)
    direct = rng.uniform(1.7, 2.3) * np.exp(rng.uniform(0, 0.4) * risk)
    factors, propensity = {"occupation": named("O", level), "cover": cover}, np.linspace(0.05, 0.95, 6)[level]
    book = proxied.proxied("strong", rng, factors, propensity, direct, risk, rng.uniform(0.7, 1))
    return Book(book.frame, book.spec)


def error_left(book: Book, audit: Audit, method: str | None = None) -> float | None:
    """A price's mean distance from the true fair one, over the audited price's. By default, the recommended.

    It is None where no proxy effect is flagged.
    """
    if flagged(audit.result, check="proxy_effect").is_empty():
        return None
    fair, audited = book.frame["fair"].to_numpy()[audit.portfolio.source_row], audit.columns["price"]
    price = audit.columns.get(method or audit.result.facts["recommendation"]["method"], audited)
    exposure = audit.portfolio.exposure
    return float(exposure @ abs(price - fair) / (exposure @ abs(audited - fair)))


def nearer(book: Book, audit: Audit) -> bool | None:
    left = error_left(book, audit)
    return None if left is None else left < 1


def nothing_to_remedy(rng: Generator, rows: int) -> Book:
    """The price leaves out a real risk that a rival model has, so some blend is always more accurate."""
    male, cover = rng.random(rows) < 0.5, rng.integers(4, size=rows)
    missed = np.exp(0.2 * (cover - 1.5))
    frame, spec = books.by_gender(rng, male, {"cover": named("C", cover)}, frequency=missed)
    models = spec["models"] | {"rival": {"column": "rival"}}
    return Book(frame.with_columns(rival=frame["price"] * missed), spec | {"models": models})


def repriced(_: Book, audit: Audit) -> bool | None:
    """None where the book has a flag."""
    if not flagged(audit.result).is_empty():
        return None
    moved = any((audit.columns[name] != audit.columns["price"]).any() for name in (SELECTED, LEAST_CHANGE))
    return moved or audit.result.facts["recommendation"]["method"] != "none"


ACCURACY = [
    Score(
        "Where a proxy effect is flagged, the recommended price is nearer the fair one", nearer, at_least=0.95
    ),
    *(Score(f"Error that `{name}` leaves", partial(error_left, method=name)) for name in RIVALS),
]
TRIALS = [
    Trial(
        "Removing a proxy effect", any_proxy, 60_000, 40, ("correction",), scores=ACCURACY,
        about="One of six kinds of proxy, at random. Few are flagged",
    ),
    Trial(
        "Removing a strong proxy effect", strong_proxy, 40_000, 60, ("correction",), scores=ACCURACY,
        about="Men cost about twice as much, and the price passes on most of it",
    ),
    Trial(
        "Nothing to remedy", nothing_to_remedy, 10_000, 30, ("pareto",),
        scores=[Score("With no flag, a price is moved or a correction advised", repriced, at_most=0)],
        about="A fair price, beside a more accurate rival",
    ),
]  # fmt: skip
