"""A price seen as rating tables: each factor's levels and present effect, and the price after a change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from fairaudit.experience.groups import count_policies
from fairaudit.fitting.design import Design
from fairaudit.models.compose import Composite
from fairaudit.models.formats.rating_table import Axis, RatingTable, Term
from fairaudit.models.interface import Model
from fairaudit.portfolio.book import Factor, Portfolio
from fairaudit.portfolio.encode import band_labels
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.additive import fit_additive
from fairaudit.stats.arrays import Codes, Flags, Floats, divide, totals

SPECIAL = ("(other)", "(missing)")  # the last two slots of every axis
NO_EFFECT = 1e-6  # a fitted log relativity below this is rounding


@dataclass(frozen=True)
class Adjustments:
    """A rating table of multipliers, on the axes of the price's own tables."""

    base: float = 1.0
    terms: tuple[Term, ...] = ()

    def applied_to(self, table: RatingTable) -> RatingTable:
        by_axes = {columns_of(term): term.relativities for term in self.terms}
        terms = [replace(t, relativities=t.relativities * by_axes.get(columns_of(t), 1)) for t in table.terms]
        return replace(table, base=table.base * self.base, terms=terms)


@dataclass(frozen=True)
class Tabled:
    """A price that a rating engine can run: the basis's price times the adjustments."""

    price: Floats
    adjustments: Adjustments


@dataclass(frozen=True)
class Levels:
    """The book on one factor's axis."""

    axis: Axis
    slots: Codes  # of each row
    exposure: Floats
    policies: Codes

    @property
    def rare(self) -> Flags:
        """A change worked out for such a level alone could give away its policies' groups."""
        return self.policies < SMALLEST_CELL

    @cached_property
    def labels(self) -> list[str]:
        edges = np.array(self.axis.edges, float)
        own = band_labels(edges, whole=False) if len(edges) else self.axis.levels
        return [theirs or ours for theirs, ours in zip_longest(self.axis.labels, (*own, *SPECIAL))]


def columns_of(term: Term) -> tuple[str, ...]:
    return tuple(axis.column for axis in term.axes)


def _slots(book: Portfolio, axis: Axis) -> Codes:
    kind, factor = np.min_scalar_type(axis.size), book.factors.get(axis.column)
    if axis.edges and factor and factor.coding.edges == tuple(axis.edges):  # the book is banded so already
        return factor.codes.astype(kind) + (factor.codes == axis.other)
    return axis.slots(book.frame, axis.column).astype(kind)


def _one_way(terms: Sequence[Term]) -> dict[str, Floats]:
    return {term.axes[0].column: term.relativities for term in terms if len(term.axes) == 1}


@dataclass(frozen=True)
class RatingBasis:
    portfolio: Portfolio
    rows: int  # fits use the first so many
    price: Floats
    axes: Mapping[str, Axis]
    factors: tuple[str, ...]  # the rating factors among those
    table: RatingTable | None = None  # where the price is one rating table
    audited: RatingTable | None = None  # that table as the firm has it, with any corrected attribute
    cost: Floats | None = None  # where the effects are those of the price's loading over this
    _levels: dict[str, Levels] = field(default_factory=dict)

    def levels(self, name: str) -> Levels:
        if name not in self._levels:
            axis, book = self.axes[name], self.portfolio
            slots = _slots(book, axis)
            sizes = totals(slots, book.exposure, axis.size), count_policies(book, slots, axis.size)
            self._levels[name] = Levels(axis, slots, *sizes)
        return self._levels[name]

    @cached_property
    def relativities(self) -> dict[str, Floats]:
        """By factor and slot: the firm's own, or else the price's additive fit. NaN where none is rated."""
        if self.table:
            return _one_way(self.table.terms)
        sample, weight = slice(self.rows), self.portfolio.exposure[: self.rows]
        logs = np.log(self.price[sample] / (1 if self.cost is None else self.cost[sample]))
        slots = np.array([self.levels(name).slots[sample] for name in self.axes], np.int32)
        shapes = [(axis.size, bool(axis.edges)) for axis in self.axes.values()]
        effects = fit_additive(slots, shapes, logs, weight, "normal")[0].effects if shapes else ()
        fitted = {}
        for (name, axis), effect in zip(self.axes.items(), effects, strict=True):
            exposure = self.levels(name).exposure
            fitted[name] = np.exp(np.where(exposure > 0, effect - np.average(effect, weights=exposure), 0))
            if axis.edges:
                fitted[name][axis.other] = np.nan
        return fitted

    def effect(self, name: str) -> Floats:
        """Each level's log relativity, less the mean of those over the book's exposure."""
        logs = np.log(np.where(self.rates(name), self.relativities[name], np.nan))
        effect = np.nan_to_num(logs - np.average(np.nan_to_num(logs), weights=self.levels(name).exposure))
        return np.where(abs(effect) > NO_EFFECT, effect, 0)

    def rates(self, name: str) -> Flags:
        return self.relativities[name] > 0

    def multipliers(self, adjustments: Adjustments, rows: slice = slice(None)) -> Floats:
        frame = self.portfolio.frame[rows]
        product = np.full(frame.height, adjustments.base)
        for term in adjustments.terms:
            if len(term.axes) == 1:
                product *= term.relativities.take(self.levels(term.axes[0].column).slots[rows])
            else:
                product *= term.relativities[tuple(axis.slots(frame, axis.column) for axis in term.axes)]
        return product

    def adjustments(self, changes: Mapping[str, Floats], base: float = 1.0) -> Adjustments:
        """From changes in log relativity."""
        unrated = {name: 0 * self.relativities[name] for name, change in changes.items() if change.any()}
        return Adjustments(
            base, tuple(Term((self.axes[n],), np.exp(changes[n]) + unrated[n]) for n in unrated)
        )

    def balanced(self, terms: Sequence[Term]) -> Tabled:
        """The price with these multipliers, and the base that keeps its total."""
        if not terms:
            return Tabled(self.price, Adjustments())
        price = self.multipliers(Adjustments(1.0, tuple(terms)))
        price *= self.price
        base = float(self.portfolio.exposure @ self.price / (self.portfolio.exposure @ price))
        price *= base
        return Tabled(price, Adjustments(base, tuple(terms)))

    def changed(self, changes: Mapping[str, Floats], pairs: Sequence[Term] = ()) -> Tabled:
        return self.balanced([*self.adjustments(changes).terms, *pairs])

    def from_audited(self, adjustments: Adjustments) -> Adjustments:
        """The same price as a change to the firm's own table, which may rate a corrected attribute."""
        if not (self.table and self.audited):
            return adjustments
        new = adjustments.applied_to(self.table)
        pairs = zip(self.audited.terms, new.terms, strict=True)
        ratios = (Term(old.axes, divide(term.relativities, old.relativities, 1)) for old, term in pairs)
        return Adjustments(
            new.base / self.audited.base, tuple(t for t in ratios if (abs(t.relativities - 1) > 0).any())
        )

    def old_and_new(self, adjustments: Adjustments) -> dict[str, tuple[Floats, Floats]]:
        """The relativities of each factor whose own table changes."""
        moved = _one_way(self.from_audited(adjustments).terms)
        old = _one_way(self.audited.terms) if self.audited else self.relativities
        return {name: (old[name], old[name] * change) for name, change in moved.items()}

    def weakened(self, kept: Mapping[str, float]) -> tuple[dict[str, Floats], list[Term]]:
        """The changes that leave each factor a share of its log relativities, in its interactions too.

        What an interaction loses goes, as a mean, into the other factor's table, which so keeps its effect.
        """
        changes = {name: (share - 1) * self.effect(name) for name, share in kept.items()}
        pairs = []
        for term in self.table.terms if self.table else ():
            share = np.prod([kept.get(name, 1.0) for name in columns_of(term)])
            if len(term.axes) == 1 or share == 1:
                continue
            pairs.append(Term(term.axes, term.relativities ** (share - 1)))
            lost = -np.log(self.multipliers(Adjustments(1.0, (pairs[-1],)))) * self.portfolio.exposure
            for name in (name for name in columns_of(term) if name not in kept):
                levels = self.levels(name)
                mean = totals(levels.slots, lost, levels.axis.size) / np.where(
                    levels.rare, np.inf, levels.exposure
                )
                changes[name] = changes.get(name, 0) + mean
        return changes, pairs


def _leaves(model: Model) -> Iterator[Model]:
    if isinstance(model, Composite):
        for part in model.parts:
            yield from _leaves(part)
    else:
        yield model


def _axis(portfolio: Portfolio, factor: Factor, edges: Sequence[float]) -> Axis:
    """The book's own levels. A label that few policies hold could point to them, so is one of the others."""
    coding = factor.coding
    if edges or coding.edges is not None:
        return Axis(coding.name, edges=tuple(edges or coding.edges or ()))
    held = count_policies(portfolio, factor.codes, coding.size) >= SMALLEST_CELL
    return Axis(
        coding.name,
        tuple(
            label
            for label, kept in zip(coding.labels[:-1], held, strict=False)
            if kept and label.casefold() not in SPECIAL
        ),
    )


def book_basis(
    portfolio: Portfolio,
    design: Design,
    price: Floats,
    model: Model | None = None,
    cost: Floats | None = None,
) -> RatingBasis:
    """For a price that is not one table. Where its `model` is built from tables, the bands are theirs."""
    leaves = list(_leaves(model)) if model else []
    tables = [leaf for leaf in leaves if isinstance(leaf, RatingTable)]
    own = [
        axis for table in tables for term in table.terms for axis in term.axes if len(tables) == len(leaves)
    ]
    names = [name for name in design.blind if not own or any(axis.column == name for axis in own)]
    edges = {name: sorted({e for axis in own if axis.column == name for e in axis.edges}) for name in names}
    axes = {name: _axis(portfolio, portfolio.factors[name], edges[name]) for name in names}
    return RatingBasis(portfolio, design.rows, price, axes, tuple(names), cost=cost)


def rating_basis(
    portfolio: Portfolio, design: Design, model: Model, price: Floats, blind: Floats
) -> RatingBasis:
    """The basis of every tabled price, which reads no corrected attribute.

    A rating table has any such attribute flattened. Another model's `price` gives way to `blind`.
    """
    if not isinstance(model, RatingTable):
        return book_basis(portfolio, design, blind, model if blind is price else None)
    axes = {term.axes[0].column: term.axes[0] for term in model.terms if len(term.axes) == 1}
    basis = RatingBasis(
        portfolio, design.rows, price, axes, tuple(n for n in design.blind if n in axes), model
    )
    barred = [
        name for name, attribute in portfolio.attributes.items() if attribute.corrected and name in axes
    ]
    flat = basis.changed(*basis.weakened(dict.fromkeys(barred, 0.0)))
    return replace(basis, price=flat.price, table=flat.adjustments.applied_to(model), audited=model)
