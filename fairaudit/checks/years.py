"""Each group's price and claims year by year, so that a total over the years hides no trend."""

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.differences import ratio_within
from fairaudit.experience.groups import Groups, count_policies
from fairaudit.experience.losses import calibration
from fairaudit.portfolio.book import Factor
from fairaudit.results.records import Evidence, gather, table
from fairaudit.stats.arrays import cross, totals


def years(book: AuditedBook) -> Evidence:
    year = book.portfolio.year
    return gather(_by_year(book, groups, year) for groups in book.attributes) if year else Evidence()


def _by_year(book: AuditedBook, groups: Groups, year: Factor) -> Evidence:
    portfolio, audited = book.portfolio, book.audited
    count = int(year.codes.max()) + 1
    cell, size = cross(year.codes, groups.codes, groups.size), count * groups.size
    policies = count_policies(portfolio, cell, size)
    means, ratio = ratio_within(groups, audited.values, year.codes, policies)
    columns = {"mean_price": means, **ratio.columns("price_ratio")}
    if book.paid is not audited:
        means, ratio = ratio_within(groups, book.paid.values, year.codes, policies)
        columns |= {"mean_premium": means, **ratio.columns("premium_ratio")}
    claims = dict.fromkeys(("actual", "expected"), np.full(size, np.nan))
    if audited.losses:
        claims = calibration(portfolio, audited.losses, audited.net, groups, year.codes).columns()
    rows = table(
        attribute=groups.name,
        group=groups.attribute.labels * count,
        year=np.repeat(year.coding.labels[:count], groups.size),
        **{"policies": policies} | claims | columns,
        exposure=totals(cell, portfolio.exposure, size),
    )
    return Evidence({"years": rows.filter(policies > 0)})
