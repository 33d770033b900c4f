"""Findings that repeat another: two shares that go closely together show one gap twice."""

from itertools import combinations

import polars as pl

from fairaudit.results.codes import FLAGGED, Status


def deciding_groups(findings: pl.DataFrame, price: str) -> dict[str, str]:
    """For each attribute with a flagged gap in that price, the group that decides it. Widest first."""
    gaps = findings.filter(pl.col("status").is_in(FLAGGED), check="price_gap", subject=price)
    gaps = gaps.sort(pl.col("value").log().abs().round(9), descending=True, maintain_order=True)
    return dict(gaps.select("attribute", "group").rows())


def _leaders(findings: pl.DataFrame, overlaps: pl.DataFrame, price: str) -> dict[str, str]:
    """A share follows one with a wider gap if, with that one held equal, most of its own gap goes."""
    follows: dict[str, str] = {}
    gap, left = (pl.col(name).log().abs() for name in ("price_ratio", "value"))
    widest = overlaps.filter(gap == gap.max().over("attribute", "other"), left < gap / 2)
    explained = set(widest.select("attribute", "other").rows())
    for wider, name in combinations(deciding_groups(findings, price), 2):
        if (name, wider) in explained and wider not in follows:
            follows.setdefault(name, wider)
    return follows


def mark_repeats(findings: pl.DataFrame, overlaps: pl.DataFrame | None, price: str) -> pl.DataFrame:
    """Adds `follows`: the share that has the same flag, or a worse one. The status itself is still true."""
    follows = {} if overlaps is None else _leaders(findings, overlaps, price)
    rank = {status: k for k, status in enumerate(Status)}
    flags = findings.filter(pl.col("status").is_in(FLAGGED)).select("attribute", "check", "subject", "status")
    worst = {tuple(row[:3]): rank[row[3]] for row in flags.rows()}

    def leader(attribute: str, check: str, subject: str) -> str | None:
        own, other = (worst.get((name, check, subject)) for name in (attribute, follows.get(attribute, "")))
        return follows[attribute] if own is not None and other is not None and other <= own else None

    leaders = [leader(*row) for row in findings.select("attribute", "check", "subject").rows()]
    return findings.with_columns(pl.Series("follows", leaders, pl.String))
