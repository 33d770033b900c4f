"""The very top of a share or a banded number, such as the oldest, whose loading would be lost in its band."""

from dataclasses import replace

import numpy as np

from fairaudit.checks.beyond_claims import beyond_claims
from fairaudit.checks.book import AuditedBook
from fairaudit.checks.gaps import at_equal_cost
from fairaudit.experience.controls import cost_terms
from fairaudit.experience.groups import Groups, group_by
from fairaudit.experience.losses import calibration
from fairaudit.experience.prices import Price
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import Evidence, gather
from fairaudit.stats.ranks import EDGE_ROWS, quantiles

TAILS = (0.01, 0.02, 0.05, 0.1)  # of exposure; the narrowest that holds enough is judged
# With log prices that have a deviation of 0.4, the mean of 500 is known to 3.5%, inside the amber threshold
# for a price gap. Ten blocks of areas leave Student's t within 15% of the normal.
FEWEST_POLICIES, FEWEST_BLOCKS = 500, 10


def tails(book: AuditedBook) -> Evidence:
    """Each measurement here joins that of the same check on the attribute's own groups."""
    found = (with_tail(book.portfolio, g) for g in book.attributes)
    return gather(_tail(book.portfolio, groups, price) for groups in found if groups for price in book.prices)


def with_tail(portfolio: Portfolio, bands: Groups) -> Groups | None:
    """The bands or fifths, with the tail taken out of the highest and put last. None if none holds enough."""
    attribute = bands.attribute
    if attribute.values is None:
        return None
    values, top = attribute.values, attribute.size - 1 - (attribute.unknown is not None)
    known = np.flatnonzero(attribute.codes != attribute.unknown)[:EDGE_ROWS]
    edges = quantiles(values[known], bands.weight[known], 1 - np.array(TAILS))
    if attribute.kind == "bands":  # the edge is published, and must be no one policy's value
        edges = np.array([float(f"{edge:.3g}") for edge in edges])
    for tail, edge in zip(TAILS, edges, strict=True):
        inside = (values > edge) & (attribute.codes == top)
        if not FEWEST_POLICIES <= inside.sum() <= np.count_nonzero(attribute.codes == top) - FEWEST_POLICIES:
            continue
        codes = np.where(inside, attribute.size, attribute.codes).astype(attribute.codes.dtype)
        label = f"Top {tail:.0%}" if attribute.kind == "share" else f"over {edge:g}"
        labels = (*attribute.labels, label)
        groups = group_by(portfolio, replace(attribute, labels=labels, codes=codes))
        if groups.policies[-1] >= FEWEST_POLICIES and groups.blocks[-1] >= FEWEST_BLOCKS:
            return groups
    return None


def _tail(portfolio: Portfolio, groups: Groups, price: Price) -> Evidence:
    last, (means, ratio) = np.arange(groups.size) == groups.size - 1, groups.ratio(price.values)
    money = groups.against_reference(means)
    checks = [groups.measurement("price_gap", price.name, last, ratio, money=money)]
    columns = {"mean_price": means, **ratio.columns("price_ratio"), "price_gap": money}
    if price.cost is not None:
        adjusted, check = at_equal_cost(groups, price, means, last, cost_terms(portfolio, price.cost))
        checks.append(check)
        columns |= adjusted.columns("adjusted_gap")
    if price.losses:
        found = calibration(portfolio, price.losses, price.net, groups)
        checks.append(beyond_claims(found, price.name, last, means, ratio))
        columns |= found.claims_ratio(price.losses).columns("claims_ratio")
    return Evidence({"tails": groups.table(price=price.name, **columns).tail(1)}, checks=tuple(checks))
