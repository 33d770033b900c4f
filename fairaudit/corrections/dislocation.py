"""Who a new price moves and how far: by band of change, at the extremes, by group and by rating factor."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.factor_levels import strata
from fairaudit.corrections.impact import LARGE_MOVE, UNMOVED
from fairaudit.experience.groups import count_policies
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import SMALLEST_CELL, Evidence, gather, table
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.ranks import band

SIZES = np.array([UNMOVED, 0.05, LARGE_MOVE, 0.20])
EDGES = np.r_[-SIZES[::-1], SIZES]
_SPANS = [
    *(f"{a * 100:g} to {b:.0%}" for a, b in itertools.pairwise(SIZES)),
    f"over {SIZES[-1]:.0%}",
]
BANDS = [
    *(f"down {span}" for span in _SPANS[::-1]),
    f"within {UNMOVED:.0%}",
    *(f"up {span}" for span in _SPANS),
]
RARE = "(a rare level)"  # whose name could point to its policies


def _by_band(method: str, book: AuditedBook, bands: Codes) -> Iterator[pl.DataFrame]:
    """The whole book, and then each group."""
    portfolio, size = book.portfolio, len(BANDS)
    parts: list[tuple[str | None, Codes, tuple[str | None, ...]]] = [(None, np.zeros_like(bands), (None,))]
    parts += [(groups.name, groups.codes, groups.attribute.labels) for groups in book.attributes]
    for attribute, codes, labels in parts:
        cell, cells = cross(codes, bands, size), size * len(labels)
        exposure = totals(cell, portfolio.exposure, cells).reshape(-1, size)
        yield (
            table(
                method=method,
                attribute=[attribute] * cells,
                group=[label for label in labels for _ in BANDS],
                band=BANDS * len(labels),
                low=np.tile(np.r_[np.nan, EDGES], len(labels)),
                high=np.tile(np.r_[EDGES, np.nan], len(labels)),
                policies=count_policies(portfolio, cell, cells),
                share=divide(exposure, exposure.sum(axis=1, keepdims=True)).ravel(),
            )
            .filter(pl.col("policies") > 0)
            .cast({"attribute": pl.String, "group": pl.String})
        )


def _extreme(portfolio: Portfolio, moves: Floats) -> float:
    """The move that ten policies reach, since any larger one is a few customers' own figure."""
    if portfolio.policy is not None:
        moves = np.maximum.reduceat(moves, np.flatnonzero(np.diff(portfolio.policy, prepend=-1)))
    if len(moves) < SMALLEST_CELL:
        return np.nan
    return max(float(np.partition(moves, -SMALLEST_CELL)[-SMALLEST_CELL]), 0.0)


def _extremes(method: str, portfolio: Portfolio, before: Floats, after: Floats) -> pl.DataFrame:
    money, exposure = after - before, portfolio.exposure
    change = money / before
    return table(
        method=method,
        mean_size=exposure @ abs(change) / exposure.sum(),
        large_moves=exposure @ (abs(change) > LARGE_MOVE) / exposure.sum(),
        rise=_extreme(portfolio, change),
        fall=_extreme(portfolio, -change),
        rise_money=_extreme(portfolio, money),
        fall_money=_extreme(portfolio, -money),
    )


def _by_factor(book: AuditedBook, prices: Mapping[str, tuple[Floats, Floats]]) -> Iterator[pl.DataFrame]:
    portfolio, exposure = book.portfolio, book.portfolio.exposure
    cut = {name: strata(factor, exposure, book.audited.values) for name, factor in portfolio.factors.items()}

    def by_level(values: Floats) -> list[Floats]:
        return [totals(codes, values, len(labels)) for codes, labels in cut.values()]

    def moves(before: Floats, after: Floats) -> list[list[Floats]]:
        before, after = before * exposure, after * exposure
        rises, falls = after > (1 + LARGE_MOVE) * before, after < (1 - LARGE_MOVE) * before
        return [by_level(each) for each in (before, after, exposure * rises, exposure * falls)]

    years, moved = by_level(exposure), {method: moves(*pair) for method, pair in prices.items()}
    for j, (name, (codes, labels)) in enumerate(cut.items()):
        policies = count_policies(portfolio, codes, len(labels))
        shown = [label if n >= SMALLEST_CELL else RARE for label, n in zip(labels, policies, strict=True)]
        for method, (was, now, up, down) in moved.items():
            yield table(
                method=method,
                factor=name,
                level=shown,
                policies=policies,
                change=divide(now[j], was[j]) - 1,
                large_rises=divide(up[j], years[j]),
                large_falls=divide(down[j], years[j]),
            ).filter(pl.col("policies") > 0)


def dislocation(book: AuditedBook, prices: Mapping[str, tuple[Floats, Floats]]) -> Evidence:
    """`prices` holds, by method, the price before and after."""
    parts = [Evidence({"dislocation_factors": rows}) for rows in _by_factor(book, prices)]
    for method, (before, after) in prices.items():
        parts += [
            Evidence({"dislocation": rows})
            for rows in _by_band(method, book, band(after / before - 1, EDGES))
        ]
        parts.append(Evidence({"dislocation_extremes": _extremes(method, book.portfolio, before, after)}))
    return gather(parts)
