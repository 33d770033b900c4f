"""Whether a price differs by group between policies that are alike on every listed factor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fairaudit.checks.book import AuditedBook
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price, steps_for
from fairaudit.fitting.alike import Alike
from fairaudit.fitting.equal_factors import equal_factors
from fairaudit.fitting.sample import Sample
from fairaudit.portfolio.book import Factor
from fairaudit.portfolio.encode import make_factor
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, Measurement, NotTested, gather, untested
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats, divide
from fairaudit.stats.estimate import Estimate

# Later fits take a price to follow an attribute at this p-value, before any finding is judged. It is Holm's
# first cutoff among five findings, and every pack has more.
FOLLOWS = 0.01


@dataclass(frozen=True)
class DirectUse:
    alike: Alike | None = None
    ratios: Mapping[tuple[str, str], Estimate] = field(default_factory=dict)  # by price and attribute

    def followed(self, book: AuditedBook, price: str) -> dict[str, Floats]:
        """The attributes by which `price` clearly and materially differs, with each group's log gap."""
        found = {}
        for groups in book.attributes:
            if (ratio := self.ratios.get((price, groups.name))) is not None:
                material = abs(ratio.value - 1) >= book.spec.thresholds.direct_use.amber
                if (groups.compared & material & (ratio.p * groups.compared.sum() < FOLLOWS)).any():
                    found[groups.name] = np.nan_to_num(np.log(ratio.value)) * groups.shown
        return found


def is_open(spec: Spec, model: str) -> bool:
    """Whether every input of the model can be seen: no part of it came as a column."""
    entry = spec.models[model]
    return entry.column is None and all(is_open(spec, part) for part in entry.parts)


def closed_prices(book: AuditedBook) -> list[Price]:
    """The prices whose inputs cannot be seen, in the order in which they are made."""
    audited = [] if is_open(book.spec, book.audited.name) else [book.audited]
    return [*audited, *steps_for(book.spec, book.portfolio, book.prices), *book.prices[1:]]


def _blind_prices(book: AuditedBook) -> list[Floats]:
    model = book.scored[book.audited.name]
    return [model.price] if is_open(book.spec, model.name) and not model.flips else []


def why_not(book: AuditedBook) -> Iterator[NotTested]:
    if not book.design.blind and not _blind_prices(book):
        for price in closed_prices(book):
            yield from (
                NotTested("direct_use", Reason.no_factors, g.name, price.name) for g in book.corrected
            )


def held_with_factors(book: AuditedBook) -> list[Factor]:
    """Rates change over time and with tenure, and so does the mix of groups."""
    portfolio, renewal = book.portfolio, book.spec.renewal
    held = [portfolio.period] if portfolio.period else []
    if renewal and renewal.tenure not in portfolio.attributes:
        held.append(make_factor(portfolio.frame[renewal.tenure]))
    return held


def fit_direct_use(book: AuditedBook, sample: Sample) -> DirectUse:
    portfolio, prices = book.portfolio, {price.name: price.values for price in closed_prices(book)}
    attributes = [groups for groups in book.attributes if groups.name not in book.design.blind]
    if not prices or not attributes or any(why_not(book)):
        return DirectUse()
    held = [portfolio.factors[name] for name in book.design.blind] + held_with_factors(book)
    alike = equal_factors(sample, held, attributes, prices, _blind_prices(book))
    ratios = {(name, g.name): gap.through(np.exp) for g in attributes for name, gap in alike.gaps(g).items()}
    return DirectUse(alike, ratios)


def direct_use(book: AuditedBook, fit: DirectUse) -> Evidence:
    model, opened = book.scored[book.audited.name], is_open(book.spec, book.audited.name)
    parts = [untested(*why_not(book)), Evidence(facts={"model_opened": opened})]
    for groups in book.corrected:
        # A model that does read the attribute answers to the flip test.
        if opened and groups.name not in model.flips:
            exact = Estimate(*np.ones((4, 1)))
            parts.append(Evidence(checks=(Measurement("direct_use", groups.name, model.name, [""], exact),)))
        parts += [_gap(groups, p, fit.ratios[p.name, groups.name]) for p in closed_prices(book) if fit.ratios]
    return gather(parts)


def _gap(groups: Groups, price: Price, ratio: Estimate) -> Evidence:
    if groups.compared.any() and np.isnan(ratio.value[groups.compared]).all():
        return untested(NotTested("direct_use", Reason.not_identified, groups.name, price.name))
    means = groups.means(price.values)
    money = means - divide(means, ratio.value)
    rows = groups.table(price=price.name, **ratio.columns(), money=money)
    check = groups.measurement("direct_use", price.name, groups.compared, ratio, money=money)
    return Evidence({"direct_use": rows}, checks=(check,))
