"""What renewing customers pay: against new business, against their expected cost, and against the ENBP."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.enbp import Offers, enbp_excess, enbp_test, enbp_years, offers
from fairaudit.experience.controls import control_terms, cost_terms, dilution, less
from fairaudit.experience.groups import Groups, count_policies, group_by
from fairaudit.experience.prices import Price
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.results.codes import Reason
from fairaudit.results.records import SMALLEST_CELL, Evidence, NotTested, gather, table, untested
from fairaudit.spec.schema import RenewalSpec
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife
from fairaudit.stats.regression import Term, contrasts

TENURES = (*map(str, range(10)), "10+", "Unknown")
SIDES = np.array(["base", "later", "neither"])


@dataclass(frozen=True)
class Renewals:
    portfolio: Portfolio
    price: Price
    log_premium: Floats
    years: Floats  # tenure up to 10; nil where unknown
    tenure: Codes
    side: Codes  # 0 new business, or the reference tenure; 1 a later renewal; 2 neither
    offers: Offers | None


def _sides(tenure: Floats, settings: RenewalSpec) -> Codes:
    if settings.reference_tenure is None:
        return _kinds(tenure, settings)
    later = np.floor(tenure) - settings.reference_tenure
    return np.where(later >= 0, later > 0, 2).astype(np.uint8)


def _kinds(tenure: Floats, settings: RenewalSpec) -> Codes:
    """0 for new business, 1 for a renewal, and 2 where the tenure is unknown."""
    first = -1 if settings.new_business_tenure is None else settings.new_business_tenure
    return np.where(np.isnan(tenure), 2, np.floor(tenure) > first).astype(np.uint8)


def why_not(audited: AuditedBook) -> Iterator[NotTested]:
    portfolio, price, settings = audited.portfolio, audited.paid, audited.spec.renewal
    if settings is None or portfolio.tenure is None:
        yield NotTested("renewal", Reason.no_renewal)
        return
    if portfolio.offered is None:
        yield NotTested("enbp", Reason.no_enbp, None, price.name)
    if _sides(portfolio.tenure, settings).all():
        yield NotTested("renewal_gap", Reason.no_new_business, None, price.name)
    elif price.cost is None:
        yield NotTested("renewal_gap", Reason.no_distinct_cost, None, price.name)


def renewal(audited: AuditedBook) -> Evidence:
    portfolio, price = audited.portfolio, audited.paid
    settings, foreseen = audited.spec.renewal, untested(*why_not(audited))
    if settings is None or portfolio.tenure is None:
        return foreseen
    years = np.minimum(np.floor(np.nan_to_num(portfolio.tenure)), 10)
    tenure = np.where(np.isnan(portfolio.tenure), 11, years).astype(np.uint8)
    offered, tested = _against_enbp(audited, settings)
    side = _sides(portfolio.tenure, settings)
    book = Renewals(portfolio, price, np.log(price.values), years, tenure, side, offered)
    at_cost = cost_terms(portfolio, price.cost)
    controls = dict(zip(settings.by, control_terms(portfolio, settings.by), strict=True))
    held = [*at_cost, *controls.values()]
    everyone = group_by(portfolio, Attribute("book", "category", ("all",), np.zeros_like(side), 0))
    parts = [
        foreseen,
        _by_tenure(book, held, settings),
        tested,
        _gaps(book, everyone, held, None, price.name),
    ]
    segments = {name: portfolio.segments[name] for name in settings.by}
    for name, factor in (segments | ({"period": portfolio.period} if portfolio.period else {})).items():
        level = Attribute(name, "category", factor.coding.labels, factor.codes, 0, factor.coding.size - 1)
        groups = group_by(portfolio, level)
        # A column's own levels are in the comparison already.
        others = [*at_cost, *(term for other, term in controls.items() if other != name)]
        parts += [_by_level(book, groups), _gaps(book, groups, others, None, name)]
    for groups in audited.attributes:
        parts += [_by_level(book, groups), _gaps(book, groups, held, groups.name, price.name)]
    return gather(parts)


def _against_enbp(audited: AuditedBook, settings: RenewalSpec) -> tuple[Offers | None, Evidence]:
    rows = audited.portfolio.offered
    if rows is None:
        return None, Evidence()
    kind = _kinds(rows.tenure, settings)
    # In a book of renewals only, a row renews whether or not its tenure is known.
    renews = (kind == 1) | (settings.new_business_tenure is None)
    excess = enbp_excess(rows.enbp, np.r_[audited.paid.values, rows.aside_premium], renews)
    found = offers(excess, kind != 0, rows.term, rows.start, audited.portfolio.rows)
    parts = [enbp_test(found, audited.paid.name), Evidence(columns={"enbp_excess": excess})]
    parts += [enbp_years(found, rows.year, rows.policy)] if rows.year else []
    return found, gather(parts)


def _summary(book: Renewals, codes: Codes, size: int, **keys: object) -> pl.DataFrame:
    exposure, cost = book.portfolio.exposure, book.price.cost
    mass, paid = totals(codes, exposure, size), totals(codes, exposure * book.price.values, size)
    owed = np.full(size, np.nan) if cost is None else totals(codes, exposure * cost, size)
    breaches = book.offers.breaches(codes, size) if book.offers else {}
    policies = count_policies(book.portfolio, codes, size)
    side = np.zeros(size, np.uint8)
    side[codes] = book.side
    return table(
        **keys,
        side=SIDES.take(side),
        policies=policies,
        exposure=mass,
        mean_premium=divide(paid, mass),
        mean_cost=divide(owed, mass),
        margin=1 - divide(owed, paid / (1 + book.price.tax)),
        **{"enbp_breaches": None, "enbp_excess": np.nan} | breaches,
    ).filter(policies > 0)


def _by_level(book: Renewals, groups: Groups) -> Evidence:
    cell = cross(groups.codes, book.tenure, len(TENURES))
    labels = [label for label in groups.attribute.labels for _ in TENURES]
    rows = _summary(book, cell, len(labels), by=groups.name, level=labels, tenure=TENURES * groups.size)
    return Evidence({"tenure_segments": rows})


def _by_tenure(book: Renewals, held: list[Term], settings: RenewalSpec) -> Evidence:
    """Each tenure against the lowest that the book has enough of, from the reference tenure up."""
    rows = _summary(book, book.tenure, len(TENURES), tenure=TENURES)
    policies = count_policies(book.portfolio, book.tenure, len(TENURES))
    first = settings.reference_tenure or 0
    lowest = first + int((policies[first:] >= SMALLEST_CELL).argmax())
    groups = group_by(book.portfolio, Attribute("tenure", "bands", TENURES, book.tenure, lowest))
    columns = groups.ratio(book.price.values)[1].columns("raw_gap")
    if book.price.cost is not None:
        against, terms = (
            np.eye(groups.size) - np.eye(groups.size)[lowest],
            [Term(book.tenure, groups.size), *held],
        )
        adjusted = contrasts(book.log_premium, groups.weight, groups.block, terms, against, groups.blocks)
        sums = groups.sums(groups.weight * book.price.cost), groups.sums(groups.weight * book.price.net)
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
    """In each group: later renewals against the reference tenure, and the slope of margin on tenure."""
    size, exposure, premium = groups.size, groups.weight, book.price.values
    cell = cross(groups.cell, book.side, 3)
    paid, mass = (
        totals(cell, v, BLOCKS * size * 3).reshape(BLOCKS, size, 3) for v in (exposure * premium, exposure)
    )
    sides = cross(groups.codes, book.side, 3)
    counts = count_policies(book.portfolio, sides, 3 * size).reshape(size, 3)
    enough = np.where(counts[:, :2].min(axis=1) >= SMALLEST_CELL, 1, np.nan)
    blocks = np.count_nonzero(mass, axis=0)[:, :2].min(axis=1)
    raw = jackknife(
        lambda p, m: np.log(p[..., 1] / m[..., 1] * m[..., 0] / p[..., 0]) * enough, paid, mass, blocks=blocks
    )
    columns = raw.through(np.exp).columns("raw_gap")
    check = None
    if book.price.cost is not None:
        within, reference = np.kron(np.eye(size), [-1, 1, 0]).astype(float), groups.attribute.reference
        wanted, terms, both = within, [Term(sides, 3 * size), *held], blocks
        if attribute:
            wanted = np.vstack([within, within - within[reference]])
            both = np.r_[blocks, np.minimum(blocks, blocks[reference])]
        found = contrasts(book.log_premium, exposure, groups.block, terms, wanted, both)
        made = wanted @ dilution(premium, book.price.cost, exposure, sides, 3 * size)
        undiluted = less(found, made).through(np.exp)
        gap = found[:size].through(lambda log: np.exp(log) * enough)
        money = divide(paid.sum(axis=0), mass.sum(axis=0))[:, 1] * (1 - 1 / gap.value)
        columns |= {**gap.columns("adjusted_gap"), "money": money}
        columns |= _margin_slope(book, groups, book.price.cost).columns("margin_slope")
        check = groups.measurement("renewal_gap", subject, groups.judged & (enough == 1), gap, money=money)
        check = replace(check, attribute=None, undiluted=undiluted[:size][groups.judged & (enough == 1)])
        if attribute:
            # Walking that falls on everyone is one finding. An attribute's is whether it falls unevenly.
            uneven = found[size:].through(lambda log: np.exp(log) * enough * enough[reference])
            columns |= uneven.columns("disparity")
            check = groups.measurement("renewal_disparity", subject, groups.compared & (enough == 1), uneven)
            check = replace(check, undiluted=undiluted[size:][groups.compared & (enough == 1)])
    rows = table(by=groups.name, level=groups.attribute.labels, policies=groups.policies, **columns)
    checks = (check,) if check and counts[:, 0].any() else ()
    return Evidence({"renewal_gaps": rows.filter(groups.policies > 0)}, checks=checks)


def _margin_slope(book: Renewals, groups: Groups, cost: Floats) -> Estimate:
    """Points of margin for each year of tenure: least squares, weighted by premium."""
    weight = groups.weight * (book.side != 2)
    paid, years = weight * book.price.net, book.years
    kept = paid - weight * cost
    sums = [groups.sums(v) for v in (paid, paid * years, paid * years**2, kept, kept * years)]

    def slope(w: Floats, x: Floats, xx: Floats, y: Floats, xy: Floats) -> Floats:
        spread = w * xx - x**2
        return np.where(spread > 1e-9 * w**2, (w * xy - x * y) / spread, np.nan)

    return jackknife(slope, *sums, blocks=np.count_nonzero(groups.exposure, axis=0))
