"""A trial: which kind of book is drawn, how often, and what is counted on each draw."""

import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.validation.books import Book, Truth
from fairaudit.audit import Audit
from fairaudit.results.codes import FLAGGED
from fairaudit.results.records import AuditResult

Maker = Callable[[np.random.Generator, int], Book]
JUDGED = ("outcomes", "proxies", "sensitivity", "renewal")


def flagged(result: AuditResult, **where: str) -> pl.DataFrame:
    return result.findings.filter(pl.col("status").is_in(FLAGGED), **where)


def covers(result: AuditResult, truth: Truth) -> bool:
    prefix = "" if truth.column == "value" else f"{truth.column}_"
    rows = result.tables[truth.table].filter(True, **truth.row)
    low, high = rows.select(f"{prefix}low", f"{prefix}high").row(truth.index)
    return low is not None and high is not None and low <= truth.value <= high


@dataclass(frozen=True)
class Score:
    """A figure for each draw, such as a hit or an error. Its mean over the draws is held to the bounds."""

    name: str
    measure: Callable[[Book, Audit], float | bool | None]  # None leaves the draw out
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Draw:
    """What one audited book showed."""

    seconds: float  # of processor time
    false_flags: list[str] | None  # the checks at fault; None where the trial does not count them
    covered: dict[str, bool]
    scores: dict[str, float | bool | None]


@dataclass(frozen=True)
class Trial:
    """One kind of book at one size. The coverage of each of the book's `truths` is always counted."""

    name: str
    make: Maker
    policies: int
    draws: int
    stages: tuple[str, ...] = JUDGED
    # The findings that may rightly be flagged: each a check, or a match on columns of `findings`. Any other
    # flag is false. With None, false flags are not counted.
    true_flags: Sequence[str | Mapping[str, Any]] | None = None
    scores: Sequence[Score] = ()
    about: str = ""  # what makes the book hard, for the page
    needs: Sequence[Path] = field(default=())  # data without which the trial is left out

    @property
    def key(self) -> str:
        return f"{self.name} @ {self.policies}"

    @property
    def available(self) -> bool:
        return all(path.exists() for path in self.needs)

    def book(self, draw: int) -> Book:
        seed = [zlib.crc32(self.name.encode()), self.policies, draw]
        return self.make(np.random.default_rng(seed), self.policies)

    def false_flags(self, result: AuditResult) -> list[str] | None:
        if self.true_flags is None:
            return None
        true = [{"check": flag} if isinstance(flag, str) else flag for flag in self.true_flags]
        rows = flagged(result).to_dicts()
        return sorted({r["check"] for r in rows if not any(t.items() <= r.items() for t in true)})

    def run(self, draw: int) -> Draw:
        start, book = time.process_time(), self.book(draw)
        audit = book.run(*self.stages)
        covered = {truth.name: bool(covers(audit.result, truth)) for truth in book.truths}
        scores = {score.name: np.asarray(score.measure(book, audit)).item() for score in self.scores}
        return Draw(time.process_time() - start, self.false_flags(audit.result), covered, scores)
