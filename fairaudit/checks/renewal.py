"""What renewing customers pay: against new business, against their expected cost, and against the ENBP."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.controls import control_terms, cost_terms
from fairaudit.experience.groups import Groups, count_policies, group_by
from fairaudit.experience.prices import Price
from fairaudit.portfolio.book import Attribute, Factor, Portfolio
from fairaudit.results.codes import Reason
from fairaudit.results.records import SMALLEST_CELL, Evidence, Measurement, NotTested, gather, table, untested
from fairaudit.spec.schema import RenewalSpec
from fairaudit.stats.arrays import Codes, Flags, Floats, cross, divide, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.regression import Term, contrasts

TENURES = (*map(str, range(10)), "10+", "Unknown")
EXCESS_BANDS = np.array([0, 1, 5, 10, 25, 50, 100])


@dataclass(frozen=True)
class Renewals:
    portfolio: Portfolio
    price: Price
    log_premium: Floats
    years: Floats  # tenure up to 10; nil where unknown
    tenure: Codes
    kind: Codes  # 0 new business, 1 renewal, 2 tenure unknown
    excess: Floats | None  # over the ENBP; NaN where the row is not tested


def _kinds(tenure: Floats, settings: RenewalSpec) -> Codes:
    """0 for new business, 1 for a renewal, and 2 where the tenure is unknown."""
    first = -1 if settings.new_business_tenure is None else settings.new_business_tenure
    return np.where(np.isnan(tenure), 2, np.floor(tenure) > first).astype(np.uint8)


def _enbp_excess(enbp: Floats, premium: Floats, renews: Flags) -> Floats:
    """How far each renewal is priced above its ENBP, both taken to the penny."""
    # The nudge rounds a half-penny up however its float happens to fall.
    pennies = np.floor(premium * 100 + 0.5 + 1e-6) - np.floor(enbp * 100 + 0.5 + 1e-6)
    return np.where(renews, np.maximum(pennies, 0) / 100, np.nan)


def why_not(audited: AuditedBook) -> Iterator[NotTested]:
    portfolio, price, settings = audited.portfolio, audited.paid, audited.spec.renewal
    if settings is None or portfolio.tenure is None:
        yield NotTested("renewal", Reason.no_renewal)
        return
    if portfolio.enbp is None:
        yield NotTested("enbp", Reason.no_enbp, None, price.name)
    if _kinds(portfolio.tenure, settings).all():
        yield NotTested("renewal_gap", Reason.no_new_business, None, price.name)
    elif price.cost is None:
        yield NotTested("renewal_gap", Reason.no_distinct_cost, None, price.name)


def renewal(audited: AuditedBook) -> Evidence:
    portfolio, attributes, price = audited.portfolio, audited.attributes, audited.paid
    settings, foreseen = audited.spec.renewal, untested(*why_not(audited))
    if settings is None or portfolio.tenure is None:
        return foreseen
    known, whole = ~np.isnan(portfolio.tenure), np.floor(np.nan_to_num(portfolio.tenure))
    kind = _kinds(portfolio.tenure, settings)
    # In a book of renewals only, a row renews whether or not its tenure is known.
    renews = (kind == 1) | (settings.new_business_tenure is None)
    excess = None if portfolio.enbp is None else _enbp_excess(portfolio.enbp, price.values, renews)
    years = np.minimum(whole, 10)
    tenure = np.where(known, years, 11).astype(np.uint8)
    book = Renewals(portfolio, price, np.log(price.values), years, tenure, kind, excess)
    held = (
        cost_terms(portfolio, price.cost) + control_terms(portfolio, settings.by)
        if price.cost is not None
        else []
    )

    def grouping(name: str, factor: Factor) -> Groups:
        return group_by(
            portfolio,
            Attribute(name, "category", factor.coding.labels, factor.codes, 0, factor.coding.size - 1),
        )

    segments = [grouping(name, portfolio.segments[name]) for name in settings.by]
    segments += [grouping("period", portfolio.period)] if portfolio.period else []
    everyone = group_by(
        portfolio, Attribute("book", "category", ("all",), np.zeros(portfolio.rows, np.uint8), 0)
    )
    by_tenure = _summary(book, tenure, len(TENURES), tenure=TENURES)
    parts = [
        foreseen,
        _by_tenure(book, by_tenure, held),
        _enbp(book),
        _gaps(book, everyone, held, None, price.name),
    ]
    for groups in [*segments, *attributes]:
        cell = cross(groups.codes, tenure, len(TENURES))
        labels = [label for label in groups.attribute.labels for _ in TENURES]
        rows = _summary(book, cell, len(labels), by=groups.name, level=labels, tenure=TENURES * groups.size)
        protected = any(groups is attribute for attribute in attributes)
        gaps = _gaps(book, groups, held, *((groups.name, price.name) if protected else (None, groups.name)))
        parts += [Evidence({"tenure_segments": rows}), gaps]
    return gather(parts)


def _policies(book: Renewals, rows: Flags, codes: Codes, size: int) -> Codes:
    return count_policies(book.portfolio, np.where(rows, codes, size), size + 1)[:size]


def _worst_of_each_policy(book: Renewals, excess: Floats) -> Codes:
    """One row for each policy in breach, so that a policy on several rows counts once."""
    rows = np.flatnonzero(excess > 0)
    if book.portfolio.policy is None:
        return rows
    rows = rows[np.argsort(-excess[rows], kind="stable")]
    return rows[np.unique(book.portfolio.policy[rows], return_index=True)[1]]


def _summary(book: Renewals, codes: Codes, size: int, **keys: object) -> pl.DataFrame:
    exposure, cost = book.portfolio.exposure, book.price.cost
    mass, paid = totals(codes, exposure, size), totals(codes, exposure * book.price.values, size)
    owed = np.full(size, np.nan) if cost is None else totals(codes, exposure * cost, size)
    breaches: Codes | None = None
    over = np.full(size, np.nan)
    if book.excess is not None:
        rows = _worst_of_each_policy(book, book.excess)
        breaches, over = (
            np.bincount(codes[rows], minlength=size),
            totals(codes[rows], book.excess[rows], size).round(2),
        )
    policies = count_policies(book.portfolio, codes, size)
    return table(
        **keys,
        policies=policies,
        exposure=mass,
        mean_premium=divide(paid, mass),
        mean_cost=divide(owed, mass),
        margin=1 - divide(owed, paid),
        enbp_breaches=breaches,
        enbp_excess=over,
    ).filter(policies > 0)


def _by_tenure(book: Renewals, rows: pl.DataFrame, held: list[Term]) -> Evidence:
    """Each tenure against the lowest that the book has enough of."""
    policies = count_policies(book.portfolio, book.tenure, len(TENURES))
    lowest = int((policies >= SMALLEST_CELL).argmax())
    groups = group_by(book.portfolio, Attribute("tenure", "bands", TENURES, book.tenure, lowest))
    columns = groups.ratio(book.price.values)[1].columns("raw_gap")
    if held and book.price.cost is not None:
        against, terms = (
            np.eye(groups.size) - np.eye(groups.size)[lowest],
            [Term(book.tenure, groups.size), *held],
        )
        adjusted = contrasts(book.log_premium, groups.weight, groups.block, terms, against, groups.blocks)
        sums = groups.sums(groups.weight * book.price.cost), groups.sums(groups.weight * book.price.values)
        margin = jackknife(
            lambda owed, paid: 1 - owed / paid, *sums, blocks=np.count_nonzero(groups.exposure, axis=0)
        )
        columns |= {
            "margin_low": margin.low,
            "margin_high": margin.high,
            **adjusted.through(np.exp).columns("adjusted_gap"),
        }
    return Evidence({"tenure": rows.hstack(table(**columns).filter(policies > 0))})


def _gaps(book: Renewals, groups: Groups, held: list[Term], attribute: str | None, subject: str) -> Evidence:
    """In each group: renewals against new business, and the slope of margin on tenure."""
    size, exposure, premium = groups.size, groups.weight, book.price.values
    cell = cross(groups.cell, book.kind, 3)
    paid, mass = (
        totals(cell, v, BLOCKS * size * 3).reshape(BLOCKS, size, 3) for v in (exposure * premium, exposure)
    )
    sides = cross(groups.codes, book.kind, 3)
    counts = count_policies(book.portfolio, sides, 3 * size).reshape(size, 3)
    enough = np.where(counts[:, :2].min(axis=1) >= SMALLEST_CELL, 1, np.nan)
    blocks = np.count_nonzero(mass, axis=0)[:, :2].min(axis=1)
    raw = jackknife(
        lambda p, m: np.log(p[..., 1] / m[..., 1] * m[..., 0] / p[..., 0]) * enough, paid, mass, blocks=blocks
    )
    columns = raw.through(np.exp).columns("raw_gap")
    check = None
    if held and book.price.cost is not None:
        within, reference = np.kron(np.eye(size), [-1, 1, 0]).astype(float), groups.attribute.reference
        wanted, terms = np.vstack([within, within - within[reference]]), [Term(sides, 3 * size), *held]
        both = np.r_[blocks, np.minimum(blocks, blocks[reference])]
        found = contrasts(book.log_premium, exposure, groups.block, terms, wanted, both)
        gap = found[:size].through(lambda log: np.exp(log) * enough)
        money = divide(paid.sum(axis=0), mass.sum(axis=0))[:, 1] * (1 - 1 / gap.value)
        columns |= {**gap.columns("adjusted_gap"), "money": money}
        columns |= _margin_slope(book, groups, book.price.cost).columns("margin_slope")
        check = groups.measurement("renewal_gap", subject, groups.judged & (enough == 1), gap, money=money)
        check = replace(check, attribute=None)
        if attribute:
            # Walking that falls on everyone is one finding. An attribute's is whether it falls unevenly.
            uneven = found[size:].through(lambda log: np.exp(log) * enough * enough[reference])
            columns |= uneven.columns("disparity")
            check = groups.measurement("renewal_disparity", subject, groups.compared & (enough == 1), uneven)
    rows = table(by=groups.name, level=groups.attribute.labels, policies=groups.policies, **columns)
    checks = (check,) if check and counts[:, 0].any() else ()
    return Evidence({"renewal_gaps": rows.filter(groups.policies > 0)}, checks=checks)


def _margin_slope(book: Renewals, groups: Groups, cost: Floats) -> Estimate:
    """Points of margin for each year of tenure: least squares, weighted by premium."""
    weight = groups.weight * (book.kind != 2)
    paid, years = weight * book.price.values, book.years
    kept = paid - weight * cost
    sums = [groups.sums(v) for v in (paid, paid * years, paid * years**2, kept, kept * years)]

    def slope(w: Floats, x: Floats, xx: Floats, y: Floats, xy: Floats) -> Floats:
        spread = w * xx - x**2
        return np.where(spread > 1e-9 * w**2, (w * xy - x * y) / spread, np.nan)

    return jackknife(slope, *sums, blocks=np.count_nonzero(groups.exposure, axis=0))


def _enbp(book: Renewals) -> Evidence:
    if book.excess is None:
        return Evidence()
    nil = np.zeros(book.portfolio.rows, np.uint8)
    tested = int(_policies(book, ~np.isnan(book.excess), nil, 1)[0])
    untested = int(_policies(book, np.isnan(book.excess) & (book.kind != 0), nil, 1)[0])
    excess = book.excess[_worst_of_each_policy(book, book.excess)]
    share = len(excess) / tested if tested else np.nan
    total = round(float(excess.sum()), 2)
    summary = table(tested=tested, untested=untested, breaches=len(excess), share=share, excess=total)
    size = np.searchsorted(EXCESS_BANDS, excess) - 1
    spread = table(
        above=EXCESS_BANDS,
        up_to=np.r_[EXCESS_BANDS[1:], np.nan],
        breaches=np.bincount(size, minlength=len(EXCESS_BANDS)),
    )
    # A count, not an estimate; but a renewal with no ENBP may be a breach too.
    counted = Estimate(
        *np.array([[share], [share], [divide(len(excess) + untested, tested + untested)], [0.0]])
    )
    check = Measurement("enbp", None, book.price.name, [""], counted, np.array([total]))
    return Evidence(
        {"enbp": summary, "enbp_bands": spread}, checks=(check,), columns={"enbp_excess": book.excess}
    )
