"""The study's trials: which books are drawn, how often, and what counts as a hit on each."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from benchmarks.validation import books
from benchmarks.validation.books import Book, Truth
from fairaudit.findings.statuses import FLAGGED
from fairaudit.results.records import AuditResult

Kind = Literal["alarm", "coverage", "power", "thin"]
Hits = dict[tuple[Kind, str], bool]
Maker = Callable[[np.random.Generator, int], Book]
JUDGED = ("outcomes", "proxies", "sensitivity", "renewal")
SIZES = {5_000: 100, 20_000: 200, 100_000: 20, 500_000: 5}  # policies, and draws
FAIR: dict[str, Maker] = {
    "Claim counts": books.fair_counts,
    "Claim amounts": books.fair_amounts,
    "Postcode as text": books.fair_postcode,
    "Postcode as an integer": partial(books.fair_postcode, text=False),
    "Eight groups": books.fair_groups,
    "Area share": books.areas,
    "Larger, rarer claims": books.fair_severity,
}
PATTERNS = {"postcode": "all_agree", "van": "dependence_only", "ncd": "associated_not_priced"}


def flagged(result: AuditResult, **where: str) -> pl.DataFrame:
    return result.findings.filter(pl.col("status").is_in(FLAGGED), **where)


def any_alarm(result: AuditResult) -> bool:
    return not flagged(result).is_empty()


def pinned(result: AuditResult) -> bool:
    """The planted factor is flagged for its price impact, and no other factor is flagged at all."""
    rows = flagged(result, check="factor")
    return rows["subject"].to_list() == ["proxy"] and "price_impact" in rows["signals"][0]


def jointly(result: AuditResult) -> bool:
    return not flagged(result, check="joint").is_empty()


def diagnosed(result: AuditResult) -> bool:
    return dict(result.tables["proxies"].select("factor", "pattern").drop_nulls().rows()) == PATTERNS


def _on_claims(result: AuditResult) -> pl.Series:
    checks = ["calibration", "multicalibration", "proxy_effect"]
    return result.findings.filter(pl.col("check").is_in(checks))["status"]


def any_green(result: AuditResult) -> bool:
    return bool((_on_claims(result) == "green").any())


def covers(result: AuditResult, truth: Truth) -> bool:
    prefix = "" if truth.column == "value" else f"{truth.column}_"
    low, high = result.tables[truth.table].filter(**truth.row).select(f"{prefix}low", f"{prefix}high").row(0)
    return low is not None and high is not None and low <= truth.value <= high


@dataclass(frozen=True)
class Trial:
    name: str
    make: Maker
    policies: int
    draws: int
    stages: tuple[str, ...] = JUDGED
    kind: Kind = "coverage"
    hit: Callable[[AuditResult], bool] | None = None

    def book(self, draw: int) -> Book:
        seed = [zlib.crc32(self.name.encode()), self.policies, draw]
        return self.make(np.random.default_rng(seed), self.policies)

    def run(self, draw: int) -> Hits:
        book = self.book(draw)
        result = book.audit(*self.stages)
        if self.kind == "thin":
            open_ = _on_claims(result).is_in(["insufficient", "not_tested"]).all()
            return {("thin", "green"): any_green(result), ("thin", "open"): open_}
        hits: Hits = {("coverage", truth.name): covers(result, truth) for truth in book.truths}
        return hits | ({(self.kind, self.name): self.hit(result)} if self.hit else {})


def trials(folder: Path) -> list[Trial]:
    """`folder` takes the tree model's file."""
    found = []
    for size, draws in SIZES.items():
        found += [Trial(name, make, size, draws, JUDGED, "alarm", any_alarm) for name, make in FAIR.items()]
        found += [
            Trial("Planted amounts", books.planted, size, draws),
            Trial("Planted counts", partial(books.planted, counts=True), size, draws),
            Trial("Area loading", partial(books.areas, slope=books.AREA_LOADING), size, draws, ("outcomes",)),
        ]
    # SHAP is sampled only on a book of more than 20,000 policies.
    found.append(Trial("Tree model", partial(books.tree_model, folder=folder), 100_000, 100, ("proxies",)))
    planted = {
        "5% through one factor": (books.one_proxy, 50_000, pinned),
        "5% through an integer postcode": (books.postcode_proxy, 50_000, pinned),
        "Twelve weak proxies, jointly": (books.weak_proxies, 50_000, jointly),
        "A 2% group pays 18% more": (books.small_group, 50_000, pinned),
        "Three factors, three diagnoses": (books.disagreement, 15_000, diagnosed),
    }
    found += [
        Trial(name, make, size, 100, JUDGED, "power", hit) for name, (make, size, hit) in planted.items()
    ]
    return found + [Trial("Thin", books.planted, size, 100, JUDGED, "thin") for size in (100, 300, 1_000)]
