"""One book, searched by fairaudit and put in the form that suits each peer."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from benchmarks.validation.loadings import Risks, motor, planted_segment
from fairaudit.checks.book import AuditedBook, load_book
from fairaudit.checks.direct_use import direct_use
from fairaudit.checks.measure import Fits
from fairaudit.clock import Clock
from fairaudit.findings.segments import flagged_segments
from fairaudit.findings.statuses import judge
from fairaudit.portfolio.rules import searchable
from fairaudit.results.records import gather
from fairaudit.spec.loader import parse_spec
from fairaudit.stats.arrays import Flags
from fairaudit.stats.segment_search import Search

SHARE, BLIND_LOADING = 0.03, 1.1
BANDS = {"bias_scan": 10, "DivExplorer": 5, "pysubgroup": 10}  # DivExplorer cannot join two bands
SETTINGS = {"restarts": 5, "penalty": 1.0}  # of bias_scan


def banded(risks: Risks, bands: int) -> pl.DataFrame:
    """Each factor as codes. A tenth never straddles two fifths."""

    def codes(column: pl.Series) -> pl.Series:
        if not column.dtype.is_numeric():
            return column.rank("dense").cast(pl.Int64) - 1
        return (column.rank("min").cast(pl.Int64) - 1) * bands // len(column)

    return pl.DataFrame([codes(risks.frame[name]) for name in risks.factors])


def planted_cell(rng: Generator, risks: Risks) -> Flags:
    """One level or fifth of each of two or three factors, which every peer can express exactly."""
    codes = banded(risks, 5)
    while True:
        names, row = (
            rng.choice(risks.factors, rng.integers(2, 4), replace=False),
            int(rng.integers(len(codes))),
        )
        inside = np.all([codes[name].to_numpy() == codes[name][row] for name in names], axis=0)
        if abs(np.average(inside, weights=risks["exposure"]) / SHARE - 1) < 1 / 3:
            return inside


SHAPES = {"cell": planted_cell, "ranges and sets": planted_segment}


def overlap(rows: Flags, planted: Flags) -> float:
    """The policies in both, over those in either."""
    return float((rows & planted).sum() / (rows | planted).sum())


@dataclass(frozen=True)
class Entry:
    """A tool's best segment on one book."""

    score: float
    overlap: float
    seconds: float


@dataclass(frozen=True)
class Contest:
    risks: Risks
    planted: Flags
    ours: Entry
    searched: Entry  # our search on the peers' terms: given the residuals, with every row and no test
    outcomes: dict[str, tuple[np.ndarray, Flags]]  # what a peer may search, and on which rows

    def job(self, peer: str, outcome: str, path: Path) -> dict[str, Any]:
        values, used = self.outcomes[outcome]
        banded(self.risks, BANDS[peer]).with_columns(outcome=values, used=used).write_csv(path)
        ordered = [name for name in self.risks.factors if self.risks.frame[name].dtype.is_numeric()]
        return {
            "peer": peer,
            "path": str(path),
            "factors": self.risks.factors,
            "ordered": ordered,
            **SETTINGS,
        }

    def entry(self, peer: str, answer: dict[str, Any]) -> Entry:
        codes, rows = banded(self.risks, BANDS[peer]), np.ones(len(self.planted), bool)
        for name, levels in answer["rule"].items():
            rows &= codes[name].is_in(levels).to_numpy()
        return Entry(answer["score"], overlap(rows, self.planted), answer["seconds"])


def _ours(book: AuditedBook, fits: Fits, frame: pl.DataFrame) -> Flags:
    """The rows of the segment that a pack would lead with."""
    found, limits = fits.segments.evidence, book.spec.thresholds
    if "segments" in found.tables:
        findings = judge(gather([direct_use(book, fits.direct), found]), limits, ())
        for rule in flagged_segments(found.tables["segments"], findings, limits.segment_gap)["rule"]:
            return frame.select(pl.sql_expr(rule)).to_series().to_numpy()
    return np.zeros(len(frame), bool)


def contest(rng: Generator, policies: int, shape: str, loading: float) -> Contest:
    """Men are loaded in one segment. Everyone is loaded in another, as by any interaction in a price."""
    risks = motor(rng, policies)
    planted, blind = SHAPES[shape](rng, risks), planted_segment(rng, risks)
    drawn = risks.charged(rng, loading ** (planted & risks.male) * BLIND_LOADING**blind)
    spec = parse_spec(drawn.spec | {"models": {"price": {"column": "premium"}}}, Path())
    book = load_book(spec, drawn.frame, False, Clock())
    fits, start = Fits(book), time.process_time()
    with threadpool_limits(1, "blas"):  # as in a run
        alike, fitted = fits.direct.alike, time.process_time()
        rows = _ours(book, fits, drawn.frame)
    ours = Entry(float(rows.any()), overlap(rows, planted), (ended := time.process_time()) - start)

    # A peer searches one outcome for a high mean. The book gives men's log margins over the true tariff.
    margin = np.log(drawn.frame["premium"].to_numpy() / risks.tariff)
    # Our own fit gives a product of residuals, whose mean in a segment is in proportion to its gap.
    assert alike
    x, prices = alike.isolated(book.attributes[0], 1)
    gap, places = np.full(policies, np.nan), book.portfolio.source_row[fits.sample.rows]
    gap[places] = prices["price"] * x
    outcomes = {"margin": (margin - margin[risks.male].mean(), risks.male), "gap": (gap, ~np.isnan(gap))}
    columns = [c.column for name in risks.factors for c in searchable(book.portfolio, name, fits.sample.rows)]
    best = Search(columns).segments(prices["price"], x, fits.sample.weight)[0]
    searched = Entry(best.score, overlap(best.holds(columns), planted[places]), ended - fitted)
    return Contest(risks, planted, ours, searched, outcomes)
