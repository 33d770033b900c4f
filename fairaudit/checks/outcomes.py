"""Who pays how much more, and whether their claims bear it out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from fairaudit.checks.beyond_claims import beyond_claims
from fairaudit.checks.book import AuditedBook
from fairaudit.experience.differences import ratio_within
from fairaudit.experience.groups import SMALLEST_SHARE, Groups, count_policies, crossed, group_by
from fairaudit.experience.losses import Losses, calibration
from fairaudit.experience.prices import CHARGED, Price
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.portfolio.twins import aligned_within
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, gather, table, untested
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.claims import over_expected
from fairaudit.stats.estimate import jackknife
from fairaudit.stats.ranks import band, band_edges, disparate_impact, gini, quantiles, theil

SPREAD = {"price_p10": 0.1, "price_p25": 0.25, "price_p50": 0.5, "price_p75": 0.75, "price_p90": 0.9}
CLAIM_COLUMNS = ("actual", "expected", "ae", "ae_low", "ae_high")
THIN_PAIR = 100  # policies
MOST_PAIRS = round(1 / SMALLEST_SHARE)  # of two attributes' groups: no more could be large enough to read
THE_REST = "(the other groups)"


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    for price in book.prices:
        if not price.losses:
            for check, groups in product(("gap_beyond_claims", "calibration"), book.attributes):
                yield NotTested(check, Reason.no_claims, groups.name, price.name)


def outcomes(book: AuditedBook) -> Evidence:
    portfolio, attributes, prices = book.portfolio, book.attributes, book.prices
    parts = [untested(*why_not(book))]
    for price, deciles in zip(prices, _deciles(book), strict=True):
        for groups in attributes:
            parts += [_by_group(book, groups, price), _disparity(groups, price)]
            if price.losses:
                parts.append(_multicalibration(portfolio, groups, price, price.losses, deciles))
                parts.append(_equalised_odds(portfolio, groups, price, price.losses))
    parts += [_pair(portfolio, first, second, prices) for first, second in combinations(attributes, 2)]
    return gather(parts)


def _deciles(book: AuditedBook) -> list[Codes]:
    """Of each price. Where two prices' bands differ in only a few policies, those keep the first's."""
    portfolio, groupings = book.portfolio, [groups.codes for groups in book.attributes]
    first, *rest = (band(p.values, band_edges(p.values, portfolio.exposure, 10)) for p in book.prices)
    return [first, *(aligned_within(first, each, groupings, portfolio.policy) for each in rest)]


def _by_group(book: AuditedBook, groups: Groups, price: Price) -> Evidence:
    portfolio, (means, ratio) = book.portfolio, book.raw_gap(groups, price)
    money, losses = groups.against_reference(means), price.losses
    spread, lift = np.empty((groups.size, len(SPREAD))), np.full(groups.size, np.nan)
    for g in range(groups.size):
        members = np.flatnonzero(groups.codes == g)
        own = price.values[members]
        spread[g] = quantiles(own, portfolio.exposure[members], np.array(list(SPREAD.values())))
        if losses and losses.volume[members].any():
            lift[g] = gini(own, losses.volume[members], losses.actual[members])
    gap = groups.measurement("price_gap", price.name, groups.compared, ratio, money=money)
    claims = dict.fromkeys(CLAIM_COLUMNS, np.full(groups.size, np.nan))
    checks = Evidence(checks=(gap,))
    if losses:
        whole = losses.by_group(price.net, groups, capped=False)
        found = calibration(portfolio, losses, price.net, groups)
        claims = {
            "actual": found.actual,
            "expected": found.expected,
            **over_expected(whole)[0].columns("ae"),
        }
        claims |= {
            **found.estimate.columns("relative_ae"),
            "relative_ae_uncapped": found.uncapped,
            "gini": lift,
        }
        claims |= found.claims_ratio(losses).columns("claims_ratio")
        beyond = beyond_claims(found, price.name, groups.compared, means, ratio)
        checks = Evidence(checks=(gap, beyond, found.measurement("calibration", price.name)))
    rows = groups.table(
        exposure=groups.exposure.sum(axis=0),
        mean_price=means,
        **ratio.columns("price_ratio"),
        price_gap=money,
        **claims,
        **dict(zip(SPREAD, spread.T, strict=True)),
        reference=np.arange(groups.size) == groups.attribute.reference,
        judged=groups.judged,
    )
    if price.name != CHARGED:
        return gather([checks, Evidence({"groups": rows})])
    names = {
        "expected": "premium",
        "ae": "loss_ratio",
        "ae_low": "loss_ratio_low",
        "ae_high": "loss_ratio_high",
    }
    return gather([checks, Evidence({"premium_groups": rows.rename(names)})])


def _disparity(groups: Groups, price: Price) -> Evidence:
    kept = groups.sizeable if groups.sizeable.sum() > 1 else np.zeros(groups.size, bool)

    def lowest_over_highest(sums: Floats, exposure: Floats) -> Floats:
        return disparate_impact((sums / exposure)[:, kept])

    impact = jackknife(lowest_over_highest, groups.sums(groups.weight * price.values), groups.exposure)
    total, between = theil(price.values, groups.weight, groups.codes)
    columns = impact.through(lambda ratio: np.minimum(ratio, 1)).columns("disparate_impact")
    rows = table(attribute=groups.name, price=price.name, **columns, theil=total, theil_between=between)
    return Evidence({"disparity": rows})


def _multicalibration(
    portfolio: Portfolio, groups: Groups, price: Price, losses: Losses, deciles: Codes
) -> Evidence:
    found = calibration(portfolio, losses, price.net, groups, deciles)
    bands = len(found.actual) // groups.size
    rows = table(
        attribute=groups.name,
        price=price.name,
        band=np.repeat(np.arange(bands) + 1, groups.size),
        group=groups.attribute.labels * bands,
        **found.columns(),
    )
    return Evidence({"multicalibration": rows}, checks=(found.measurement("multicalibration", price.name),))


def _equalised_odds(portfolio: Portfolio, groups: Groups, price: Price, losses: Losses) -> Evidence:
    """The price gap among policies with no claim, with a smaller one and with a larger one."""
    claims = (
        losses.actual
        if portfolio.policy is None
        else totals(portfolio.policy, losses.actual)[portfolio.policy]
    )
    outcome = band(claims, np.array([0, np.median(claims[claims > 0])]))
    policies = count_policies(portfolio, cross(outcome, groups.codes, groups.size), 3 * groups.size)
    rows = table(
        attribute=groups.name,
        price=price.name,
        outcome=np.repeat(["no_claim", "smaller_claim", "larger_claim"], groups.size),
        group=groups.attribute.labels * 3,
        policies=policies,
        **ratio_within(groups, price.values, outcome, policies)[1].columns("price_ratio"),
    )
    return Evidence({"equalised_odds": rows})


def _largest(groups: Groups, count: int) -> Attribute:
    """In `count` groups: the largest, and then the rest as one."""
    if count == groups.size:
        return groups.attribute
    kept = np.sort(np.argsort(-groups.policies, kind="stable")[: count - 1])
    target = np.full(groups.size, count - 1, np.uint8)
    target[kept] = np.arange(count - 1)
    labels = (*(groups.attribute.labels[k] for k in kept), THE_REST)
    reference = int(target[groups.attribute.reference])
    return replace(groups.attribute, labels=labels, codes=target.take(groups.codes), reference=reference)


def _pair(portfolio: Portfolio, one: Groups, other: Groups, prices: list[Price]) -> Evidence:
    sizes = [one.size, other.size]
    while sizes[0] * sizes[1] > MOST_PAIRS:
        sizes[sizes.index(max(sizes))] -= 1
    first, second = _largest(one, sizes[0]), _largest(other, sizes[1])
    groups, parts = group_by(portfolio, crossed(first, second)), []
    thin = (groups.policies < THIN_PAIR) | (groups.shares < SMALLEST_SHARE)
    for price in prices:
        sums = groups.sums(groups.weight * price.values)

        def against_book(paid: Floats, exposure: Floats) -> Floats:
            return np.log(paid / exposure * divide(exposure.sum(axis=1), paid.sum(axis=1))[:, None])

        ratio = jackknife(
            against_book, sums, groups.exposure, blocks=np.count_nonzero(groups.exposure, axis=0)
        )
        claims = calibration(portfolio, price.losses, price.net, groups).columns() if price.losses else {}
        rows = table(
            attribute=first.name,
            other=second.name,
            price=price.name,
            group=groups.attribute.labels,
            other_group=second.labels * first.size,
            **{"policies": groups.policies} | claims,
            mean_price=divide(sums.sum(axis=0), groups.exposure.sum(axis=0)),
            **ratio.through(np.exp).columns("book_ratio"),
            status=["insufficient" if t else None for t in thin],
        )
        parts.append(Evidence({"pairs": rows}))
    return gather(parts)
