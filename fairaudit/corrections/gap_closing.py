"""Sets a book's gaps and tables before the least-change solver, and reads its answer back as a price."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairaudit.corrections.rating_basis import RatingBasis, Tabled
from fairaudit.experience.groups import Groups
from fairaudit.results.records import SMALLEST_CELL
from fairaudit.stats.arrays import Codes, Flags, Floats, cross, divide, totals
from fairaudit.stats.least_change import (
    DEAREST,
    TOLERANCE,
    LeastChange,
    Limits,
    TariffCells,
    least_change,
    with_noise,
)

MOST_CELLS = 1 << 18  # combinations of levels; past this the search is on a sample, set right by the book
PASSES = 8  # of that setting right
MARGIN = 10 * TOLERANCE  # the search aims this far inside each limit, so that its own error passes none
# On new policies a gap may be expected to pass its target by this much. It is well under a gap's sampling
# error, and leaves a tariff whose levels are all large at the plain optimum.
ALLOWANCE = 0.001
# The last of what the tables can close is bought by flattening levels that barely bear on the gap. So a
# target that is out of reach gives way to the nearest gap plus this.
SHORT_OF_NEAREST = 0.0025


@dataclass(frozen=True)
class Closed:
    tabled: Tabled
    gaps: Floats  # each ratio, less 1
    expected: Floats  # the same, on new policies
    nearest: Floats  # where a target is out of reach, the least gap that the tables can leave; else NaN
    binds: list[str | None]  # and why: `max_move`, `other_gap` or `tables`
    solution: LeastChange | None  # None where nothing had to change, or nothing could


@dataclass(frozen=True)
class GapProblem:
    """The gap of each compared group of `attributes`, in order, and the tables that may change."""

    basis: RatingBasis
    attributes: Sequence[Groups]
    factors: Sequence[str]

    @cached_property
    def attribute(self) -> Codes:
        """Of each gap."""
        return np.repeat(
            np.arange(len(self.attributes)), np.array([g.compared.sum() for g in self.attributes], int)
        )

    @cached_property
    def names(self) -> NDArray[np.str_]:
        """Of each gap's attribute. A share's tail is a second entry in `attributes`, under the same name."""
        return np.array([name for name, _ in self.labels], str)

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Each gap's attribute and group."""
        return [
            (groups.name, label) for groups in self.attributes for label in groups.labels(groups.compared)
        ]

    def contrast(self, values: Floats, log: bool = True) -> Floats:
        """For each gap, the group's mean against the reference group's."""
        means = [np.log(g.means(values)) if log else g.means(values) for g in self.attributes]
        found = (g.against_reference(m)[g.compared] for g, m in zip(self.attributes, means, strict=True))
        return np.concatenate([np.zeros(0), *found])

    @cached_property
    def _in_cost(self) -> Floats | float:
        return 0.0 if self.basis.cost is None else self.contrast(self.basis.cost)

    def log_gaps(self, price: Floats) -> Floats:
        """Of the price, or of its loading where the basis has a cost."""
        return self.contrast(price) - self._in_cost

    @cached_property
    def before(self) -> Floats:
        return self.log_gaps(self.basis.price)

    def carried(self, factor: str) -> Floats:
        """About how far flattening that factor's table would narrow each gap."""
        effect = self.basis.effect(factor).take(self.basis.levels(factor).slots)
        return self.contrast(effect, log=False) * np.sign(self.before)

    @cached_property
    def _sampled(self) -> bool:
        many = prod(self.basis.axes[name].size for name in self.factors) > MOST_CELLS
        return many and self.basis.rows < self.basis.portfolio.rows

    @cached_property
    def _starts(self) -> Codes:
        return np.cumsum([0, *(self.basis.axes[name].size for name in self.factors)])

    def _unknowns(self, name: str) -> tuple[Floats, Codes]:
        """Each level's way to the mean, and its unknown. The rare levels on each side move together."""
        levels, to_mean = self.basis.levels(name), -self.basis.effect(name)
        unknown = np.arange(len(to_mean))
        for pooled in (levels.rare & (to_mean > 0), levels.rare & (to_mean < 0)):
            unknown[pooled] = pooled.argmax()
            to_mean[pooled] *= levels.policies[pooled].sum() >= SMALLEST_CELL
        return to_mean, unknown

    def _combinations(self, slots: Sequence[Codes]) -> tuple[Codes, sparse.csr_array]:
        """Each row's cell, and cells x levels."""
        cell: Codes = np.zeros(len(slots[0]), np.intp)
        for codes, size in zip(slots, np.diff(self._starts), strict=True):
            cell = cross(cell, codes, size)
            if cell.max() < 4 * MOST_CELLS:
                cell = ((np.bincount(cell) > 0).cumsum() - 1).take(cell)
            else:
                cell = np.unique(cell, return_inverse=True)[1]
        held = np.empty((cell.max() + 1, len(slots)), np.int32)
        for j, codes in enumerate(slots):
            held[cell, j] = codes
        held += self._starts[:-1].astype(np.int32)
        parts = np.ones(held.size), held.ravel(), np.arange(0, held.size + 1, len(slots), dtype=np.int32)
        return cell, sparse.csr_array(parts, (len(held), self._starts[-1]))

    @cached_property
    def cells(self) -> TariffCells:
        book, rows = self.basis.portfolio, slice(self.basis.rows if self._sampled else None)
        slots = [self.basis.levels(name).slots[rows] for name in self.factors]
        cell, levels = self._combinations(slots)
        share = book.exposure[rows] * self.basis.price[rows]
        share /= share.sum()
        sums, pairs = [totals(cell, share)], []
        for groups in self.attributes:
            reference = len(sums)
            for group in (groups.attribute.reference, *np.flatnonzero(groups.compared)):
                sums.append(totals(cell, share * (groups.codes[rows] == group)))
            pairs += [(row, reference) for row in range(reference + 1, len(sums))]
        inverse, unit = divide(1, np.sum(sums, axis=1), 0), np.eye(len(sums))
        contrasts = np.array([unit[group] - unit[reference] for group, reference in pairs])
        to_mean, unknown = map(np.concatenate, zip(*map(self._unknowns, self.factors), strict=True))
        table = np.repeat(np.arange(len(self.factors)), np.diff(self._starts))
        unknown = np.unique(unknown + self._starts.take(table), return_inverse=True)[1]
        premium = sparse.csr_array(np.array(sums) * inverse[:, None])
        cells = TariffCells(levels, premium, contrasts, table, to_mean, unknown, np.zeros(0))
        # A policy's rows are one draw of its groups, however many they are.
        whole = share if book.policy is None else totals(book.policy[rows], share).take(book.policy[rows])
        return with_noise(cells, totals(cell, share * whole) @ levels, abs(contrasts) @ inverse)

    def _search(
        self, widest: Floats, firm: Flags, max_move: float | None, start: LeastChange | None
    ) -> tuple[LeastChange, Tabled, Floats]:
        """Gives the solution, its price, and its log gaps over the whole book."""
        # A firm limit may be the gap as it stands, which no change at all must satisfy.
        inside = np.where(firm, widest, np.maximum(widest - MARGIN, 0))
        low, high = np.log1p(-np.minimum(inside, 1 - MARGIN)) - self.before, np.log1p(inside) - self.before
        move = None if max_move is None else np.log1p(np.array([-1, 1]) * max_move) * (1 - 1e-3)
        limits = Limits(low, high, firm, ALLOWANCE, move)
        for _ in range(PASSES):
            start = least_change(self.cells, limits, start)
            changes = np.split(start.change, self._starts[1:-1])
            tabled = self.basis.changed(dict(zip(self.factors, changes, strict=True)))
            gaps = self.log_gaps(tabled.price)
            drift = gaps - self.before - start.gaps
            if abs(drift - limits.drift).max() < MARGIN / 2:
                break
            shift = np.log(tabled.adjustments.base) - start.base
            limits = replace(limits, drift=drift, move=None if move is None else move - shift)
        assert start
        return start, tabled, gaps

    def close(
        self, widest: Floats, firm: Flags, max_move: float | None = None, start: LeastChange | None = None
    ) -> Closed:
        """The least change that leaves no gap wider than `widest`. A `firm` limit holds already."""
        gaps = np.expm1(self.before)
        missed = abs(gaps) > widest + MARGIN
        if not (missed.any() and self.factors):
            binds = ["tables" if each else None for each in missed]
            return Closed(
                self.basis.changed({}), gaps, gaps, np.where(missed, abs(gaps), np.nan), binds, None
            )
        found, tabled, logs = self._search(widest, firm, max_move, start)
        credible = self.before + found.credible_gaps
        credible -= credible.clip(-ALLOWANCE, ALLOWANCE)  # in logs, as the search allows it
        reached = np.maximum(abs(np.expm1(logs)), abs(np.expm1(credible)))
        missed = reached > widest + 10 * MARGIN
        binds = [self._binds(found, k, widest[k]) if each else None for k, each in enumerate(missed)]
        if missed.any():
            eased = np.where(missed, np.minimum(reached + SHORT_OF_NEAREST, abs(gaps) + ALLOWANCE), widest)
            found, tabled, logs = self._search(eased, eased >= abs(gaps), max_move, None)
        nearest = np.where(missed, np.minimum(reached, np.maximum(abs(np.expm1(logs)), widest)), np.nan)
        return Closed(
            tabled, np.expm1(logs), np.expm1(self.before + found.credible_gaps), nearest, binds, found
        )

    def _binds(self, found: LeastChange, gap: int, widest: float) -> str:
        """The tables, if they alone fall short; else a limit that costs a hundredth of the target's price."""
        narrowing = -np.sign(self.before[gap]) * self.cells.slopes[gap] * self.cells.to_mean
        if np.maximum(narrowing, 0).sum() < abs(self.before[gap]) - widest:
            return "tables"
        on_gaps, on_moves = np.split(abs(found.multipliers), [2 * len(self.before)])
        if on_moves.sum() > DEAREST / 100:
            return "max_move"
        others = np.tile(self.names != self.names[gap], 2)
        return "other_gap" if on_gaps[others].sum() > DEAREST / 100 else "tables"
