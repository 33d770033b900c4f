"""The book by group: the one routine under every disparity."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fairaudit.experience.regions import Regions, regions_for
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.results.records import SMALLEST_CELL, Measurement, table
from fairaudit.stats.arrays import Codes, Flags, Floats, count_units, cross, divide, totals
from fairaudit.stats.estimate import BLOCKS, Estimate, jackknife

# Of exposure. A smaller group does not set a lowest-over-highest ratio, which picks out extremes: at
# 50,000 policies it has under 250, and a mean price with a standard error of 3% or more.
SMALLEST_SHARE = 0.005


def policy_blocks(portfolio: Portfolio) -> Codes:
    """Jackknife blocks. Policies are in random order, so dealing them out in turn is a random split."""
    if portfolio.policy is None:
        return np.resize(np.arange(BLOCKS, dtype=np.uint8), portfolio.rows)
    return (portfolio.policy % BLOCKS).astype(np.uint8)


def count_policies(portfolio: Portfolio, codes: Codes, size: int) -> Codes:
    return count_units(portfolio.policy, codes, size)


@dataclass(frozen=True)
class Groups:
    attribute: Attribute
    weight: Floats  # each row's exposure
    unit: Codes | None  # rows that share one are not independent: an area, or else a policy
    block: Codes
    cell: Codes  # block and group in one code
    exposure: Floats  # blocks x groups
    policies: Codes
    regions: tuple[
        Regions, ...
    ] = ()  # coarser than the areas, and so each a level at which weather may strike

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def codes(self) -> Codes:
        return self.attribute.codes

    @property
    def size(self) -> int:
        return self.attribute.size

    @property
    def shares(self) -> Floats:
        return self.exposure.sum(axis=0) / self.exposure.sum()

    @property
    def shown(self) -> Flags:
        """The known groups that are big enough to show."""
        return (self.policies >= SMALLEST_CELL) & (np.arange(self.size) != self.attribute.unknown)

    @property
    def sizeable(self) -> Flags:
        return self.shown & (self.shares >= SMALLEST_SHARE)

    @property
    def judged(self) -> Flags:
        """The groups on which a finding rests."""
        return self.shown

    @property
    def compared(self) -> Flags:
        return self.judged & (np.arange(self.size) != self.attribute.reference)

    @property
    def blocks(self) -> Codes:
        """How many blocks bear on each group's comparison with the reference."""
        occupied = np.count_nonzero(self.exposure, axis=0)
        return np.asarray(np.minimum(occupied, occupied[self.attribute.reference]))

    def sums(self, values: Floats, rows: Any = slice(None)) -> Floats:
        """Blocks x groups: the sums of `values`, which stand for `rows`."""
        return totals(self.cell[rows], values, BLOCKS * self.size).reshape(BLOCKS, self.size)

    def means(self, values: Floats) -> Floats:
        return divide(totals(self.codes, self.weight * values, self.size), self.exposure.sum(axis=0))

    def against_reference(self, figures: Floats) -> Floats:
        """Each group's figure, on the last axis, less the reference group's."""
        reference = self.attribute.reference
        shown = self.policies[reference] >= SMALLEST_CELL
        return figures - figures[..., [reference]] * (1 if shown else np.nan)

    def ratio(self, price: Floats) -> tuple[Floats, Estimate]:
        """Each group's mean price Σ exposure x price / Σ exposure, and its ratio to the reference group's.

        A ratio other than 1 is a departure from demographic parity (Dwork and others, 2012). Its interval
        is the block jackknife's, on the log scale.

        >>> from types import SimpleNamespace
        >>> sex = Attribute("sex", "category", ("F", "M"), np.repeat([0, 1], 200), reference=0)
        >>> groups = group_by(SimpleNamespace(rows=400, exposure=np.ones(400), policy=None), sex)
        >>> means, ratio = groups.ratio(np.repeat([400.0, 440], 200))
        >>> print(means, ratio.value.round(3))
        [400. 440.] [1.  1.1]
        """
        sums = self.sums(self.weight * price)
        gap = jackknife(
            lambda s, w: self.against_reference(np.log(s / w)), sums, self.exposure, blocks=self.blocks
        )
        return divide(sums.sum(axis=0), self.exposure.sum(axis=0)), gap.through(np.exp)

    def labels(self, chosen: Flags) -> list[str]:
        return [label for label, keep in zip(self.attribute.labels, chosen, strict=True) if keep]

    def table(self, **columns: Any) -> pl.DataFrame:
        return table(attribute=self.name, group=self.attribute.labels, policies=self.policies, **columns)

    def measurement(
        self, check: str, subject: str, chosen: Flags, estimate: Estimate, **more: Any
    ) -> Measurement:
        more = {k: v[chosen] if isinstance(v, np.ndarray) else v for k, v in more.items()}
        return Measurement(check, self.name, subject, self.labels(chosen), estimate[chosen], **more)


def group_by(portfolio: Portfolio, attribute: Attribute) -> Groups:
    clustered = attribute.cluster is not None
    unit = attribute.cluster if clustered else portfolio.policy
    block = (unit % BLOCKS).astype(np.uint8) if unit is not None else policy_blocks(portfolio)
    cell = cross(block, attribute.codes, attribute.size).astype(np.min_scalar_type(BLOCKS * attribute.size))
    exposure = totals(cell, portfolio.exposure, BLOCKS * attribute.size).reshape(BLOCKS, -1)
    policies = count_policies(portfolio, attribute.codes, attribute.size)
    return Groups(
        attribute,
        portfolio.exposure,
        unit,
        block,
        cell,
        exposure,
        policies,
        regions_for(portfolio, attribute),
    )


def crossed(first: Attribute, second: Attribute) -> Attribute:
    """Every pair of groups, the empty ones too."""
    return replace(
        first,
        kind="category",
        labels=tuple(a for a in first.labels for _ in second.labels),
        codes=cross(first.codes, second.codes, second.size).astype(np.uint16),
        reference=first.reference * second.size + second.reference,
        unknown=None,
        values=None,
        cluster=second.cluster if first.cluster is None else first.cluster,
    )


def joint_levels(attributes: list[Attribute]) -> tuple[Codes, Codes]:
    """Each row's combination of groups, among those that occur; and attributes x combinations."""
    joint, levels = np.zeros(len(attributes[0].codes), np.intp), np.zeros((0, 1), np.intp)
    for attribute in attributes:
        pair = cross(joint, attribute.codes, attribute.size)
        occurs = np.bincount(pair) > 0
        earlier, group = np.divmod(np.flatnonzero(occurs), attribute.size)
        joint, levels = (occurs.cumsum() - 1).take(pair), np.vstack([levels[:, earlier], group])
    return joint.astype(np.min_scalar_type(levels.shape[1])), levels
