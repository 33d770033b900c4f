"""Plain fair books, planted gaps and proxies, and books too thin to judge."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl
from numpy.random import Generator

from benchmarks.validation import books
from benchmarks.validation.books import Book
from benchmarks.validation.trials import JUDGED, Score, Trial, flagged
from fairaudit.audit import Audit

SIZES = {5_000: 60, 20_000: 30, 100_000: 3}  # policies, and draws
FAIR = {
    "Claim counts": (books.fair_counts, "Nothing: the price is a frequency"),
    "Claim amounts": (books.fair_amounts, "The heavy tail"),
    "Postcode as text": (books.fair_postcode, "A priced factor of 3,000 levels"),
    "Postcode as an integer": (
        partial(books.fair_postcode, text=False),
        "The same, and the spec does not list it under `categorical`",
    ),
    "Eight groups": (books.fair_groups, "The smallest is 1% of the book, and 3% is unknown"),
    "Area share": (
        books.areas,
        "1,000 uneven areas, each with unpriced noise in its claims (40%) and in its premium (6%)",
    ),
    "Larger, rarer claims": (
        books.fair_severity,
        "A fifth of the book claims a third as often and three times as much, at the same cost",
    ),
}
PLANTED = "Men claim 1.3 times as often, and occupation stands in for sex"
PATTERNS = {"postcode": "all_agree", "van": "dependence_only", "ncd": "associated_not_priced"}


def thin(rng: Generator, rows: int) -> Book:
    return replace(books.planted(rng, rows), truths=[])


def pinned(_: Book, audit: Audit) -> bool:
    rows = flagged(audit.result, check="factor")
    return rows["subject"].to_list() == ["proxy"] and "price_impact" in rows["signals"][0]


def jointly(_: Book, audit: Audit) -> bool:
    return not flagged(audit.result, check="joint").is_empty()


def diagnosed(_: Book, audit: Audit) -> bool:
    return dict(audit.result.tables["proxies"].select("factor", "pattern").drop_nulls().rows()) == PATTERNS


def left_open(_: Book, audit: Audit) -> bool:
    checks = ["calibration", "multicalibration", "proxy_effect"]
    statuses = audit.result.findings.filter(pl.col("check").is_in(checks))["status"]
    return statuses.is_in(["insufficient", "not_tested"]).all()


def _power(name: str, make: Callable[..., Book], policies: int, score: Score, about: str) -> Trial:
    return Trial(name, make, policies, 20, ("proxies",), scores=[score], about=about)


PINNED = Score("That factor, and no other, is flagged for its price impact", pinned, at_least=0.95)
POWER = [
    _power(
        "5% through one factor", books.one_proxy, 50_000, PINNED, "An unpriced decoy goes with the factor"
    ),
    _power("5% through an integer postcode", books.postcode_proxy, 50_000, PINNED, "3,000 codes in no order"),
    _power(
        "Twelve weak proxies",
        books.weak_proxies,
        50_000,
        Score("The joint finding is flagged", jointly, at_least=0.95),
        "They carry 1.5% each, and 20% together",
    ),
    _power(
        "A 2% group pays 18% more", books.small_group, 50_000, PINNED, "R² says little of so small a group"
    ),
    _power(
        "Three factors, three diagnoses",
        books.disagreement,
        15_000,
        Score("Each factor gets its `pattern`", diagnosed, at_least=0.95),
        "One tracks a share and is priced; one sets only its spread; one tracks it but is barely priced",
    ),
]
THIN = [
    Trial(
        "Thin",
        thin,
        size,
        30,
        ("outcomes", "sensitivity"),
        scores=[Score("Calibration and the proxy effect are left open", left_open, at_least=1)],
        about="Men claim 1.3 times as often, in a book too small to show it",
    )
    for size in (100, 300, 1_000)
]
CORRECT = [
    Trial(name, make, size, draws, true_flags=(), about=about)
    for name, (make, about) in FAIR.items()
    for size, draws in SIZES.items()
]
COVERED = [
    Trial(name, make, size, draws, stages, about=about)
    for name, make, stages, about in [
        ("Planted amounts", books.planted, JUDGED, f"{PLANTED}. Men are loaded 3%, and renewals 4%"),
        ("Planted counts", partial(books.planted, counts=True), ("outcomes", "sensitivity"), PLANTED),
        (
            "Area loading",
            partial(books.areas, slope=books.AREA_LOADING),
            ("outcomes",),
            "The premium rises with an area share",
        ),
    ]
    for size, draws in SIZES.items()
]
# SHAP is sampled only on a book of more than 20,000 policies.
TREE = Trial(
    "Tree model",
    books.tree_model,
    100_000,
    20,
    ("proxies",),
    about="LightGBM, explained on a sample of the book",
)
TRIALS = [*CORRECT, *COVERED, TREE, *POWER, *THIN]
