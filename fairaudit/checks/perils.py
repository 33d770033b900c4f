"""Each peril's part of a group's gap, and whether that peril's claims bear it out."""

from collections.abc import Iterator

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.differences import money_gap
from fairaudit.experience.losses import calibration
from fairaudit.experience.perils import peril_amounts, peril_losses, unpriced_perils
from fairaudit.results.records import Evidence, gather
from fairaudit.stats.arrays import totals

UNCLAIMED = ("actual", "expected", "relative_ae", "relative_ae_low", "relative_ae_high")


def perils(book: AuditedBook) -> Evidence:
    priced = book.scored[book.audited.name].perils
    return gather([*_priced(book), *_unpriced(book)]) if len(priced) > 1 else Evidence()


def _priced(book: AuditedBook) -> Iterator[Evidence]:
    portfolio = book.portfolio
    for peril, price in book.scored[book.audited.name].perils.items():
        losses = peril_losses(portfolio, peril, price) if book.audited.predicts == "cost" else None
        for groups in book.attributes:
            claims = dict.fromkeys(UNCLAIMED, np.full(groups.size, np.nan))
            if losses:
                claims = calibration(portfolio, losses, price / (1 + book.audited.tax), groups).columns()
                del claims["policies"]
            money = money_gap(groups, price).columns("money")
            yield Evidence(
                {"perils": groups.table(peril=peril, mean_price=groups.means(price), **money, **claims)}
            )


def _unpriced(book: AuditedBook) -> Iterator[Evidence]:
    """Claims that no peril of the price answers for, so that the perils' claims sum to the book's."""
    for peril in unpriced_perils(book.portfolio, book.scored[book.audited.name].perils):
        if (amounts := peril_amounts(book.portfolio, peril)) is not None:
            for groups in book.attributes:
                actual = totals(groups.codes, amounts, groups.size)
                yield Evidence({"perils": groups.table(peril=peril, actual=actual)})
