"""The parts of the book in which a group is loaded, though the loadings may cancel over the whole of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fairaudit.checks.book import AuditedBook
from fairaudit.checks.direct_use import FOLLOWS, DirectUse, held_with_factors
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.fitting.alike import Alike, hold_equal
from fairaudit.fitting.blind import Shift
from fairaudit.fitting.sample import Sample
from fairaudit.fitting.segments import SAME_SEGMENT, Tested, search_and_test
from fairaudit.portfolio.columns import added_columns
from fairaudit.portfolio.encode import make_factor
from fairaudit.portfolio.row_filter import passes_filter
from fairaudit.portfolio.rules import Searchable, all_of, periods, searchable
from fairaudit.results.records import Evidence, Measurement, gather, table
from fairaudit.stats.arrays import Flags, divide
from fairaudit.stats.estimate import SIGNIFICANCE, Estimate
from fairaudit.stats.segment_search import SIZEABLE
from fairaudit.stats.ties import rounded

HINT = 0.1  # a held-out p-value at which a small segment, though not confirmed, withholds a green
SURE = 1e-4  # a p-value that stands in a pack of 300 findings


@dataclass(frozen=True)
class Segments:
    evidence: Evidence = field(default_factory=Evidence)
    loadings: Sequence[tuple[str, float, Shift]] = ()  # at equal factors: the price, the p-value and the gap

    def followed(self, book: AuditedBook, price: str) -> list[Shift]:
        """Where `price` clearly and materially differs by group, at equal factors."""
        clear = [shift for name, p, shift in self.loadings if name == price and p < FOLLOWS]
        return [s for s in clear if abs(np.expm1(s.gaps)).max() >= book.spec.thresholds.segment_gap.amber]


def find_segments(book: AuditedBook, sample: Sample, direct: DirectUse) -> Segments:
    """`direct` has the prices at equal factors. Each that has an expected cost is searched at that too."""
    rows, alike, parts = sample.rows, direct.alike, list[Segments]()
    margins = {p.name: np.log(p.values[rows] / p.cost[rows]) for p in book.prices if p.cost is not None}
    closed = [price.name for price in book.prices if alike and price.name in alike.prices]
    if not book.attributes or not (margins or closed):
        return Segments()
    (columns, bands), at_cost = _columns(book, sample), _at_equal_cost(book, sample, margins)
    for groups in book.attributes:
        others, tested = [column for column in columns if column.name != groups.name], list[Tested]()
        searched = closed if groups.attribute.corrected and others + bands else []
        if searched:
            tested += _at_equal_factors(book, direct, groups, closed, others + bands)
        # A band of a noisy cost would select on the noise, and so make a gap of its own.
        if at_cost and others:
            tested += search_and_test(at_cost, groups, list(margins), others, margins)
            searched = [*searched, *margins]
        for price in (price for price in book.prices if price.name in searched):
            parts.append(_report(book, groups, price, [each for each in tested if each.price == price.name]))
    loadings = [each for part in parts for each in part.loadings]
    return Segments(gather(part.evidence for part in parts), loadings)


def _at_equal_factors(
    book: AuditedBook, direct: DirectUse, groups: Groups, prices: Sequence[str], columns: Sequence[Searchable]
) -> Iterator[Tested]:
    """An audited price column that shows no sign of the attribute is held equal for the later prices.

    Whatever the trees have not learnt of it would otherwise be noise in each of them. They inherit its
    segments, so that none is cleared where it is not.
    """
    alike, audited = direct.alike, book.audited.name
    later = [name for name in prices if name != audited]
    assert alike
    own = list(search_and_test(alike, groups, [audited], columns)) if audited in prices else []
    loaded = [each for each in own if each.excess.p[0] < FOLLOWS]
    yield from own
    if audited in prices and not loaded and groups.name not in direct.followed(book, audited):
        alike = replace(alike, controls=[alike.prices[audited], *alike.controls])
        yield from (replace(each, price=name) for name in later for each in own)
    if later:
        yield from search_and_test(alike, groups, later, columns, earlier=loaded)


def _columns(book: AuditedBook, sample: Sample) -> tuple[list[Searchable], list[Searchable]]:
    """Those to search; and the price column that is furthest from any loading.

    A filter sees only the book's own columns, and not those that geography adds.
    """
    portfolio, roles, model = book.portfolio, book.spec.portfolio, book.spec.models[book.audited.name]
    names = dict.fromkeys([*portfolio.factors, *book.spec.segments, *portfolio.attributes])
    own = [name for name in names if name not in added_columns(book.spec)]
    cost = None if roles.expected_cost in book.spec.models else roles.expected_cost
    price = cost or model.check_column or model.column or roles.premium
    bands = searchable(portfolio, price, sample.rows) if price and price not in names else []
    columns = [column for name in own for column in searchable(portfolio, name, sample.rows)]
    return columns + periods(portfolio, sample.rows), bands


def _at_equal_cost(book: AuditedBook, sample: Sample, margins: dict[str, np.ndarray]) -> Alike | None:
    cost = next((price.cost for price in book.prices if price.cost is not None), None)
    if cost is None:
        return None
    percentiles = make_factor(pl.Series(rounded(cost[sample.rows])))
    held = [(factor.codes[sample.rows], factor.coding.size) for factor in held_with_factors(book)]
    return hold_equal(sample, [(percentiles.codes, percentiles.coding.size), *held], book.attributes, margins)


def _report(book: AuditedBook, groups: Groups, price: Price, tested: Sequence[Tested]) -> Segments:
    """The finding rests on the segments that are confirmed, and on those that a green would have to clear.

    A small segment of which the rows held out give no hint is what a search makes of noise. It is left
    out, but every p-value still allows for it.
    """
    shown, uncleared = list[Tested](), list[Tested]()

    def precedence(each: Tested) -> tuple[float, bool, float]:
        """A gap at equal factors says more than the same gap at equal cost, if it is as sure to stand."""
        return max(each.excess.p[0] * len(tested), SURE), each.at_cost, -each.segment.score

    for each in sorted(tested, key=precedence):
        if each.excess.p[0] * len(tested) >= SIGNIFICANCE:
            hinted = each.segment.score > 0 and each.gap.p[0] < HINT
            uncleared += [each] * bool(hinted or each.segment.share >= SIZEABLE)
        elif not any(_repeats(each, other) for other in shown):
            shown.append(each)
    judged, parts, loadings = shown + uncleared, [], []
    money = np.full(len(judged), np.nan)
    for k, each in enumerate(shown):
        row, rows = _row(book, groups, price, each, float(each.excess.p[0]) * len(tested))
        money[k] = row["excess_money"][0]
        parts.append(Evidence({"segments": row}))
        if not each.at_cost:
            gaps = np.log(each.excess.value) * (np.arange(groups.size) == each.group)
            loadings.append((price.name, row["p"][0], Shift(groups.name, gaps, rows)))
    value, low, high, p = np.array([list(vars(each.excess).values()) for each in judged]).reshape(-1, 4).T
    # A finding allows for its own entries, so this makes up the rest of those tested.
    estimate = Estimate(value, low, high, np.minimum(p * len(tested) / max(len(judged), 1), 1))
    labels = [groups.attribute.labels[each.group] for each in judged]
    check = Measurement("segment_gap", groups.name, price.name, labels, estimate, money)
    return Segments(gather([*parts, Evidence(checks=(check,))]), loadings)


def _repeats(one: Tested, other: Tested) -> bool:
    smaller = min(np.count_nonzero(one.inside), np.count_nonzero(other.inside))
    alike = (one.group, one.segment.sign) == (other.group, other.segment.sign)
    return alike and bool(np.count_nonzero(one.inside & other.inside) >= SAME_SEGMENT * smaller)


def _row(
    book: AuditedBook, groups: Groups, price: Price, tested: Tested, p: float
) -> tuple[pl.DataFrame, Flags]:
    """Policies and money are counted on the whole book, by the filter's own reading of the rule."""
    portfolio, spec = book.portfolio, book.spec
    ordered = sorted(tested.segment.conditions)
    conditions = [tested.columns[c.column].condition(c.levels, portfolio) for c in ordered]
    roles = spec.portfolio.model_copy(update={"filter": all_of(conditions)})
    rows = passes_filter(portfolio.frame, spec.model_copy(update={"portfolio": roles}))
    own = np.flatnonzero(rows & (groups.codes == tested.group))
    exposure = portfolio.exposure[own]
    mean = exposure @ price.values[own] / exposure.sum()
    money, excess_money = (mean - divide(mean, ratio.value) for ratio in (tested.gap, tested.excess))
    row = table(
        attribute=groups.name,
        group=groups.attribute.labels[tested.group],
        price=price.name,
        basis="equal_cost" if tested.at_cost else "equal_factors",
        rule=all_of([f"({spec.portfolio.filter})", *conditions] if spec.portfolio.filter else conditions),
        conditions=all_of(conditions),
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
