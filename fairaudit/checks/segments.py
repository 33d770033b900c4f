"""The parts of the book in which a group is loaded, though the loadings may cancel over the whole of it.

Segments are searched for on one half of the policies and tested on the other, so a test's p-value owes
nothing to the search.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.direct_use import FOLLOWS
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.fitting.blind import Shift
from fairaudit.fitting.equal_factors import Alike, Sample, hold_equal, membership
from fairaudit.portfolio.columns import added_columns
from fairaudit.portfolio.encode import make_factor
from fairaudit.portfolio.row_filter import passes_filter
from fairaudit.portfolio.rules import Searchable, all_of, price_bands, searchable
from fairaudit.results.records import SMALLEST_CELL, Evidence, Measurement, gather, table
from fairaudit.stats.arrays import Flags, Floats, count_units, divide
from fairaudit.stats.estimate import SIGNIFICANCE, Estimate
from fairaudit.stats.segment_search import SIZEABLE, Search, Segment, measure, products

EQUAL_FACTORS, EQUAL_COST = "equal_factors", "equal_cost"
SAME_SEGMENT = 0.5  # one that has this share of its policies in another, of the same sign, repeats it


@dataclass(frozen=True)
class Tested:
    """A segment that the search proposed, as the other half of the book measures it."""

    price: Price
    basis: str
    group: int
    segment: Segment
    columns: Sequence[Searchable]
    inside: Flags  # on the sample
    gap: Estimate  # as ratios
    excess: Estimate  # how far the gap goes beyond nil and beyond the rest of the book's; `p` is one-sided


@dataclass(frozen=True)
class Segments:
    evidence: Evidence = field(default_factory=Evidence)
    loadings: Sequence[tuple[str, float, Shift]] = ()  # at equal factors: the price, the p-value and the gap

    def followed(self, book: AuditedBook, price: str) -> list[Shift]:
        """Where `price` clearly and materially differs by group, at equal factors."""
        clear = [shift for name, p, shift in self.loadings if name == price and p < FOLLOWS]
        return [s for s in clear if abs(np.expm1(s.gaps)).max() >= book.spec.thresholds.segment_gap.amber]


def find_segments(book: AuditedBook, sample: Sample, alike: Alike | None) -> Segments:
    """`alike` has the prices at equal factors. Each that has an expected cost is searched at that too."""
    columns, bands = _columns(book, sample), _price_bands(book, sample)
    at_cost = _at_equal_cost(book, sample)
    parts: list[Segments] = []
    for groups in book.attributes:
        others = [column for column in columns if column.name != groups.name]
        tested: list[Tested] = []
        if alike and groups.attribute.corrected:
            tested += _search(book, groups, alike, EQUAL_FACTORS, others + bands)
        # A band of a noisy cost would select on the noise, and so make a gap of its own.
        if at_cost:
            tested += _search(book, groups, at_cost, EQUAL_COST, others)
        for price in book.prices:
            searched = (
                alike and groups.attribute.corrected and price.name in alike.prices
            ) or price.cost is not None
            if searched and others + bands:
                parts.append(_report(book, groups, price, [each for each in tested if each.price is price]))
    return Segments(
        gather(part.evidence for part in parts), [each for part in parts for each in part.loadings]
    )


def _columns(book: AuditedBook, sample: Sample) -> list[Searchable]:
    """A filter sees only the book's own columns, and not those that geography adds."""
    portfolio, added = book.portfolio, added_columns(book.spec)
    names = dict.fromkeys([*portfolio.factors, *book.spec.segments, *portfolio.attributes])
    return [c for name in names if name not in added for c in searchable(portfolio, name, sample.rows)]


def _price_bands(book: AuditedBook, sample: Sample) -> list[Searchable]:
    """Of the price column that is furthest from any loading."""
    roles, model = book.spec.portfolio, book.spec.models[book.audited.name]
    cost = None if roles.expected_cost in book.spec.models else roles.expected_cost
    name = cost or model.check_column or model.column or roles.premium
    if name is None or name in book.portfolio.factors:
        return []
    return price_bands(name, book.portfolio.frame[name].gather(sample.rows).to_numpy())


def _margin(price: Price, sample: Sample) -> Floats:
    assert price.cost is not None
    return np.asarray(np.log(price.values[sample.rows] / price.cost[sample.rows]))


def _at_equal_cost(book: AuditedBook, sample: Sample) -> Alike | None:
    costed = [price for price in book.prices if price.cost is not None]
    if not costed or not book.attributes or costed[0].cost is None:
        return None
    cost, period = make_factor(pl.Series(costed[0].cost[sample.rows])), book.portfolio.period
    held = [(cost.codes, cost.coding.size)] + (
        [(period.codes[sample.rows], period.coding.size)] if period else []
    )
    return hold_equal(sample, held, book.attributes, {p.name: _margin(p, sample) for p in costed})


def _contrasts(groups: Groups) -> Iterator[tuple[int, np.ndarray]]:
    """Each group to search for, and the groups whose policies bear on it. A share is searched as a whole."""
    compared, every = np.flatnonzero(groups.compared), np.arange(groups.size)
    if groups.attribute.kind == "share":
        furthest = compared[np.argsort(abs(compared - groups.attribute.reference), kind="stable")[-1:]]
        yield from ((int(g), every != groups.attribute.unknown) for g in furthest)
    else:
        yield from ((int(g), np.isin(every, [g, groups.attribute.reference])) for g in compared)


def _search(
    book: AuditedBook, groups: Groups, alike: Alike, basis: str, columns: Sequence[Searchable]
) -> Iterator[Tested]:
    sample, prices = alike.sample, [price for price in book.prices if price.name in alike.prices]
    unit, codes, block = sample.units(groups), groups.codes[sample.rows], groups.block[sample.rows]
    held_out = sample.half(unit)
    seen, coded = ~held_out, [each.column for each in columns]
    if not columns or not prices or not seen.any():
        return
    search = Search([column._replace(codes=column.codes[seen]) for column in coded])
    for g, bearing in _contrasts(groups):
        weight, (x, outcomes) = sample.weight * bearing[codes], alike.isolated(groups, g)
        retained, tested = float(alike.retained(unit, x)), held_out & (weight > 0)
        for price in prices:
            y = outcomes[price.name]
            views = [(products(y, x, weight)[tested], retained)]
            if basis == EQUAL_COST:
                # Noise in the cost biases a gap at equal cost, and fixed expenses bias a gap in margin.
                views.append(
                    (products(_margin(price, sample), membership(groups, sample, g), weight)[tested], 1.0)
                )
            for segment in search.segments(y[seen], x[seen], weight[seen], unit[seen]):
                inside = segment.holds(coded)
                policies = (
                    count_units(sample.policy[inside & tested], codes[inside & tested], groups.size)
                    if (inside & tested).any()
                    else np.zeros(groups.size)
                )
                if policies[[g, groups.attribute.reference]].min() >= SMALLEST_CELL:
                    found = [
                        measure(terms, inside[tested], block[tested], segment.sign, kept)
                        for terms, kept in views
                    ]
                    yield Tested(price, basis, g, segment, columns, inside, *_agreed(found, segment.sign))


def _agreed(views: Sequence[Estimate], sign: int) -> tuple[Estimate, Estimate]:
    """The first view's gap, and the least excess that any view shows, with the weakest evidence for it."""
    excess = min((view[1] for view in views), key=lambda each: abs(each.value[0]))
    p = np.max([np.where(sign * view.value[1] > 0, view.p[1] / 2, 1) for view in views], keepdims=True)
    return views[0][0].through(np.exp), replace(excess.through(np.exp), p=np.nan_to_num(p, nan=1))


def _report(book: AuditedBook, groups: Groups, price: Price, tested: Sequence[Tested]) -> Segments:
    """The finding rests on the segments that are confirmed, and those that a green would have to clear.

    A small segment that neither half of the book bears out is what a search makes of noise. It is left
    out, but every p-value still allows for it.
    """
    confirmed = [each for each in tested if each.excess.p[0] * len(tested) < SIGNIFICANCE]
    shown: list[Tested] = []
    # The best of each search is first. A gap at equal factors says more than the same gap at equal cost.
    for each in sorted(confirmed, key=lambda each: (each.basis != EQUAL_FACTORS, -each.segment.score)):
        if not any(_repeats(each, other) for other in shown):
            shown.append(each)
    open_ = [
        each
        for each in tested
        if each.excess.p[0] * len(tested) >= SIGNIFICANCE
        and (each.segment.share >= SIZEABLE or each.segment.score > 0)
    ]
    judged, parts, loadings = shown + open_, [], []
    money = np.full(len(judged), np.nan)
    for k, each in enumerate(shown):
        row, rows = _row(book, groups, each, min(float(each.excess.p[0]) * len(tested), 1))
        money[k] = row["excess_money"][0]
        parts.append(Evidence({"segments": row}))
        if each.basis == EQUAL_FACTORS:
            gaps = np.log(each.excess.value) * (np.arange(groups.size) == each.group)
            loadings.append((price.name, row["p"][0], Shift(groups.name, gaps, rows)))
    value, low, high, p = np.array([list(vars(each.excess).values()) for each in judged]).reshape(-1, 4).T
    estimate = Estimate(value, low, high, np.minimum(p * len(tested) / max(len(judged), 1), 1))
    labels = [groups.attribute.labels[each.group] for each in judged]
    parts.append(
        Evidence(checks=(Measurement("segment_gap", groups.name, price.name, labels, estimate, money),))
    )
    return Segments(gather(parts), loadings)


def _repeats(one: Tested, other: Tested) -> bool:
    smaller = min(np.count_nonzero(one.inside), np.count_nonzero(other.inside))
    alike = (one.group, one.segment.sign) == (other.group, other.segment.sign)
    return alike and np.count_nonzero(one.inside & other.inside) >= SAME_SEGMENT * smaller


def _row(book: AuditedBook, groups: Groups, tested: Tested, p: float) -> tuple[pl.DataFrame, Flags]:
    """Policies and money are counted on the whole book, by the filter's own reading of the rule."""
    portfolio, spec = book.portfolio, book.spec
    ordered = sorted(tested.segment.conditions)
    conditions = [tested.columns[c.column].condition(c.levels, portfolio) for c in ordered]
    where = all_of(conditions)
    roles = spec.portfolio.model_copy(update={"filter": where})
    rows = passes_filter(portfolio.frame, spec.model_copy(update={"portfolio": roles}))
    own = np.flatnonzero(rows & (groups.codes == tested.group))
    exposure = portfolio.exposure[own]
    mean = exposure @ tested.price.values[own] / exposure.sum()
    money, excess_money = (mean - divide(mean, ratio.value) for ratio in (tested.gap, tested.excess))
    row = table(
        attribute=groups.name,
        group=groups.attribute.labels[tested.group],
        price=tested.price.name,
        basis=tested.basis,
        rule=all_of([f"({spec.portfolio.filter})", *conditions]) if spec.portfolio.filter else where,
        conditions=where,
        policies=len(own) if portfolio.policy is None else len(np.unique(portfolio.policy[own])),
        book_share=portfolio.exposure @ rows / portfolio.exposure.sum(),
        **tested.gap.columns(),
        **tested.excess.columns("excess"),
        money=money,
        excess_money=excess_money,
        total=money * exposure.sum() / portfolio.years,
        p=p,
    )
    return row, rows
