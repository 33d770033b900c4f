"""What an area share's gap means: for people, beside the other shares, and place by place."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.groups import Groups, count_policies
from fairaudit.experience.prices import Price
from fairaudit.portfolio.columns import AUTHORITY
from fairaudit.portfolio.encode import make_factor
from fairaudit.results.cover import is_small
from fairaudit.results.records import SMALLEST_CELL, Evidence, gather, table
from fairaudit.stats.arrays import Codes, Flags, Floats, divide, totals
from fairaudit.stats.ecological import person_gaps
from fairaudit.stats.regression import Term, contrasts, spline

CLOSE = 0.5  # the correlation from which one share accounts for a quarter of another's variance
KNOTS = 10
AUTHORITIES = 10  # named; the rest are pooled
FEWEST_POLICIES = 3 * SMALLEST_CELL  # for an authority to be named: below it, its mean is mostly noise
ELSEWHERE = "Elsewhere"


def _shares(book: AuditedBook) -> list[tuple[Groups, Floats]]:
    return [
        (g, g.attribute.values)
        for g in book.attributes
        if g.attribute.kind == "share" and g.attribute.values is not None
    ]


def areas(book: AuditedBook) -> Evidence:
    shares = _shares(book)
    # A marker such as deprivation is a rank, and no one's chance of being in a group.
    parts = [
        _people(g, share, price) for g, share in shares if not g.attribute.marker for price in book.prices
    ]
    return gather([*parts, *(_overlap(*one, *other, book.paid) for one, other in permutations(shares, 2))])


def _people(groups: Groups, share: Floats, price: Price) -> Evidence:
    weight, share = groups.weight * ~np.isnan(share), np.nan_to_num(share)
    ratio, money = person_gaps(share, price.values, weight, groups.block)
    row = table(
        attribute=groups.name,
        price=price.name,
        mean_share=weight @ share / weight.sum(),
        **ratio[0].columns("weighted"),
        **ratio[1].columns("linear"),
        **money[0].columns("weighted_money"),
        **money[1].columns("linear_money"),
        money_low=money.low.min(),
        money_high=money.high.max(),
    )
    return Evidence({"person_gaps": row})


def _overlap(groups: Groups, share: Floats, other: Groups, held: Floats, price: Price) -> Evidence:
    """A share's gaps among areas that are alike on another share, where the two go closely together."""
    both = ~np.isnan(share + held)
    with np.errstate(all="ignore"):
        correlation = np.corrcoef(share[both], held[both])[0, 1] if both.sum() > 1 else np.nan
    if not abs(correlation) >= CLOSE:
        return Evidence()
    curve = spline(np.where(both, held, held[both].mean()), groups.weight * both, KNOTS)
    against = np.eye(groups.size) - np.eye(groups.size)[groups.attribute.reference]
    terms = [Term(groups.codes, groups.size), curve]
    left = contrasts(np.log(price.values), groups.weight * both, groups.block, terms, against, groups.blocks)
    raw = np.where(
        groups.judged, np.exp(groups.against_reference(np.log(groups.means(price.values)))), np.nan
    )
    rows = groups.table(
        other=other.name, correlation=correlation, price_ratio=raw, **left.through(np.exp).columns()
    )
    return Evidence({"share_overlaps": rows})


def local_authorities(book: AuditedBook, flagged: Mapping[str, str]) -> Evidence:
    """Where each flagged share's gap arises. `flagged` gives the group that decides each attribute's finding.

    An authority's part is its share of the group's exposure, times the excess of the group's mean price
    there over the reference group's everywhere. The parts sum to the gap.
    """
    shares = [groups for groups, _ in _shares(book) if groups.name in flagged]
    if not shares or not book.spec.geography or AUTHORITY not in book.portfolio.frame.columns:
        return Evidence()
    places = make_factor(book.portfolio.frame[AUTHORITY])
    labels, parts, earlier = places.coding.labels, [], list[Flags]()

    def policies(chosen: Flags) -> Codes:
        return count_policies(book.portfolio, np.where(chosen, places.codes, len(labels)), len(labels) + 1)[
            :-1
        ]

    for groups in shares:
        fifths = groups.labels(np.arange(groups.size) != groups.attribute.unknown)
        group = flagged[groups.name] if flagged[groups.name] in fifths else fifths[-1]  # a tail is in the top
        member = groups.codes == fifths.index(group)
        weight = groups.weight * member
        excess = weight * (book.paid.values - groups.means(book.paid.values)[groups.attribute.reference])
        # Two shares' rows for one authority would give away a few policies that are in only one of them.
        exposing = np.any([is_small(policies(member ^ other)) for other in earlier], axis=0)
        named = _largest(totals(places.codes, excess, len(labels)), policies(member), ~exposing)
        earlier.append(member)
        slot = np.full(len(labels), len(named))
        slot[named] = np.arange(len(named))
        codes, size = np.where(member, slot[places.codes], len(named) + 1), len(named) + 1
        mass, money = (totals(codes, values, size + 1)[:size] for values in (weight, excess))
        rows = table(
            attribute=groups.name,
            group=group,
            authority=[*(labels[k] for k in named), ELSEWHERE],
            policies=count_policies(book.portfolio, codes, size + 1)[:size],
            share=mass / mass.sum(),
            price_gap=divide(money, mass),
            money=money / mass.sum(),
        )
        parts.append(Evidence({"local_authorities": rows.filter(mass > 0)}))
    return gather(parts)


def _largest(money: Floats, policies: Codes, safe: Flags) -> list[int]:
    """Those that add most to the gap, leaving none or enough to pool. The last code is for no authority."""
    order = np.argsort(-(money * np.sign(money.sum())).round(6), kind="stable")
    fit = safe & (policies >= FEWEST_POLICIES)
    named = [int(k) for k in order if fit[k] and k < len(money) - 1][:AUTHORITIES]
    while named and is_small(policies.sum() - policies[named].sum()):
        named.pop()
    return named
