"""Findings that repeat another, and so are said and counted once.

Two shares that go closely together show one gap twice. So do a model and a premium that is a multiple of it.
"""

from itertools import combinations
from typing import Any

import polars as pl

from fairaudit.results.codes import FLAGGED, RANK

SAME_FIGURE = 0.005  # two gaps this near print alike to the whole per cent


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


def _same_as(findings: pl.DataFrame, price: str) -> pl.Series:
    """`price`, where its own finding says the same: in an earlier price, or in a part of the book."""
    paid = {(row["check"], row["attribute"]): row for row in findings.filter(subject=price).to_dicts()}

    def repeats(row: dict[str, Any]) -> bool:
        other = paid.get((row["check"], row["attribute"]))
        if other is None or row["subject"] == price or row["check"] == "factor":
            return False
        if row["check"] == "renewal_gap" and {row["status"], other["status"]} <= set(FLAGGED):
            return RANK[other["status"]] <= RANK[row["status"]]
        near = abs((row["value"] or 0) - (other["value"] or 0)) < SAME_FIGURE
        return near and (row["status"], row["reason"]) == (other["status"], other["reason"])

    return pl.Series("same_as", [price if repeats(row) else None for row in findings.to_dicts()], pl.String)


def mark_repeats(findings: pl.DataFrame, overlaps: pl.DataFrame | None, price: str) -> pl.DataFrame:
    """Adds `same_as`, and `follows`: the share that has the same flag, or a worse one. Statuses stand."""
    follows = {} if overlaps is None else _leaders(findings, overlaps, price)
    flags = findings.filter(pl.col("status").is_in(FLAGGED)).select("attribute", "check", "subject", "status")
    worst = {tuple(row[:3]): RANK[row[3]] for row in flags.rows()}

    def leader(attribute: str, check: str, subject: str) -> str | None:
        own, other = (worst.get((name, check, subject)) for name in (attribute, follows.get(attribute, "")))
        return follows[attribute] if own is not None and other is not None and other <= own else None

    leaders = [leader(*row) for row in findings.select("attribute", "check", "subject").rows()]
    return findings.with_columns(pl.Series("follows", leaders, pl.String), _same_as(findings, price))
