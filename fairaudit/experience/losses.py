"""The claims against which a price is measured, and each group's actual over expected."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairaudit.experience.groups import Groups, count_policies
from fairaudit.experience.regions import Regions
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.results.records import SMALLEST_CELL, Measurement
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.claims import Doubt, Experience, doubt_variance, experience, over_reference, over_stratum
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.shocks import Levels, period_levels, regional_spread

ERROR_ROWS = 200_000  # the load's error is averaged over this many rows, which are a random sample


@dataclass(frozen=True)
class Losses:
    """The expected value of `capped` is in proportion to a right price times `volume`."""

    actual: Floats
    limited: Floats  # after the cap, with nothing put back; counts are not capped
    volume: Floats  # a rate times this is what is expected: exposure, or the claim count for a severity
    cap: float | None
    size: Floats | None = None  # each row's claim size against the book's, and so its multiple of the cap
    load: Floats | None = None  # its expected claims over those expected after the cap, against the book's
    load_errors: Floats | None = None  # errors x the first rows: what each adds to the log of the load
    # By attribute: each group's further load, and its error. No fit at equal factors uses it, since the cause
    # may be any factor that goes with the group.
    group_loads: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    period: Codes | None = None
    levels: Floats | None = None  # each period's claims over its price, against the book's

    @cached_property
    def claimed(self) -> Codes:
        """The few rows with a claim, over which alone `actual` and `limited` need be summed."""
        return np.flatnonzero((self.actual != 0) | (self.limited != 0))

    @property
    def capped(self) -> Floats:
        """Capped claims, loaded for large losses and brought to a common level for the periods."""
        return self._grossed_up(self.limited)

    @property
    def scale(self) -> Floats | None:
        """The dispersion of each row's `capped`, against the book's."""
        if self.load is None and self.levels is None:
            return self.size
        return self._grossed_up(np.ones(len(self.actual)) if self.size is None else self.size)

    def _grossed_up(self, values: Floats) -> Floats:
        if self.load is not None:
            values = values * self.load
        return values if self.levels is None or self.period is None else values / self.levels[self.period]

    def after_cap(self, price: Floats) -> Floats:
        """What each row is expected to add to `limited`, in an average period."""
        return price * self.volume if self.load is None else price * self.volume / self.load

    def group_load(self, groups: Groups) -> tuple[Floats, Floats]:
        """With errors x groups. A tail or a pair, which refines the attribute's own groups, has none."""
        load, errors = self.group_loads.get(groups.name, (np.ones(0), np.zeros(0)))
        if len(load) == groups.size:
            return load, np.diag(errors)
        return np.ones(groups.size), np.zeros((0, groups.size))

    def by_period(self, expected: Floats, attribute: Attribute) -> Levels:
        assert self.period is not None
        cell, size = cross(self.period, attribute.codes, attribute.size), attribute.size
        actual, due = (_by_level(cell, values, size) for values in (self.limited, expected))
        return period_levels(actual, due, float(self.limited @ self.limited / abs(self.limited).sum()))

    def levelled(self, price: Floats, attributes: Iterable[Attribute]) -> "Losses":
        """With the periods' levels for this price, fitted beside each attribute in turn."""
        if self.period is None:
            return self
        expected, levels = self.after_cap(price), None
        for attribute in attributes:
            period, group, _ = self.by_period(expected, attribute)
            levels = period / np.average(period, weights=totals(self.period, expected))
            expected *= np.where(group > 0, group, 1).take(attribute.codes)
        return replace(self, levels=levels)

    def by_group(self, price: Floats, groups: Groups, capped: bool) -> Experience:
        """Claims against the price as they stand: `calibration` is the test that allows for everything."""
        claims, scale = (self.capped, self.scale) if capped else (self.actual, self.size)
        return self.sums(claims, price * self.volume, scale, groups, groups.codes, 1)

    def sums(
        self, claims: Floats, expected: Floats, scale: Floats | None, groups: Groups, cell: Codes, strata: int
    ) -> Experience:
        found = experience(claims, expected, cell, (strata, groups.size), groups.unit, self.cap is None)
        if scale is None:
            return found
        scaled = totals(cell, expected * scale, found.expected.size).reshape(strata, -1)
        return replace(found, scale=divide(scaled, found.expected, 1))

    def held_out(self, portfolio: Portfolio) -> "Losses":
        """The claims on which accuracy is measured: the holdout's, where the spec marks one."""
        if portfolio.holdout is None:
            return self
        keep = portfolio.holdout
        return replace(
            self, actual=self.actual * keep, limited=self.limited * keep, volume=self.volume * keep
        )


def _by_level(crossed: Codes, values: Floats, cells: int) -> Floats:
    """Levels x cells: the sums of `values`, where `crossed` is a level crossed with a cell."""
    return totals(crossed, values, (int(crossed.max()) // cells + 1) * cells).reshape(-1, cells)


@dataclass(frozen=True)
class Calibration:
    """Actual over expected against that of the stratum, flat over strata and then groups."""

    estimate: Estimate  # on capped claims
    uncapped: Floats
    actual: Floats
    expected: Floats  # the price's own total, with no allowance
    capped: Experience
    policies: Codes
    groups: Groups

    def columns(self) -> dict[str, Floats | Codes]:
        sums: dict[str, Floats | Codes] = {
            "policies": self.policies,
            "actual": self.actual,
            "expected": self.expected,
        }
        return {**sums, **self.estimate.columns("relative_ae"), "relative_ae_uncapped": self.uncapped}

    @cached_property
    def against_reference(self) -> Estimate:
        """Each group's A/E over the reference group's, where the stratum is the book."""
        reference = self.groups.attribute.reference
        found = over_reference(self.capped, reference)
        return found if self.groups.shown[reference] else Estimate(*np.full((4, self.groups.size), np.nan))

    def claims_ratio(self, losses: Losses) -> Estimate:
        """Each group's claims for a unit of volume, over the reference group's, on the same allowances."""
        rate = divide(self.expected, totals(self.groups.codes, losses.volume, self.groups.size))
        return self.against_reference.through(
            lambda ae: ae * divide(rate, rate[self.groups.attribute.reference])
        )

    def measurement(self, check: str, subject: str) -> Measurement:
        strata = len(self.actual) // self.groups.size
        chosen = np.tile(self.groups.judged, strata) & (self.policies >= SMALLEST_CELL)
        labels = [str(label) for label in np.tile(self.groups.attribute.labels, strata)[chosen]]
        estimate, uncapped = self.estimate[chosen], self.uncapped[chosen]
        return Measurement(check, self.groups.name, subject, labels, estimate, uncapped=uncapped)


def calibration(
    portfolio: Portfolio, losses: Losses, price: Floats, groups: Groups, strata: Codes | None = None
) -> Calibration:
    """Each group's A/E over its stratum's, by `over_stratum`, which has the formula and an example.

    Capped claims are set against the capped cost expected in their period. The interval allows for the
    error in the periods' levels and in the large-loss load, and for weather. With no `strata` the stratum
    is the book. With price bands it is a test of multicalibration (Hébert-Johnson and others, 2018).
    """
    return _calibration(portfolio, losses, groups, _due(losses, price, groups, strata))


def calibrations(
    portfolio: Portfolio, losses: Losses, price: Floats, groups: Groups, strata: Codes
) -> tuple[Calibration, Calibration]:
    """`calibration` over the book and within the `strata`, from one set of sums."""
    due = _due(losses, price, groups, strata)
    pooled = {name: each.sum(axis=-2, keepdims=True) for name, each in due.sums.items()}
    whole = due._replace(cell=groups.codes, sums=pooled)
    return _calibration(portfolio, losses, groups, whole), _calibration(portfolio, losses, groups, due)


class _Due(NamedTuple):
    """What a price leads one to expect."""

    expected: Floats  # each row's capped claims, in its own period
    cell: Codes
    levels: Levels | None
    sums: Mapping[str | int, Floats]  # each ends in strata x groups; a number is a place among the regions


def _due(losses: Losses, price: Floats, groups: Groups, strata: Codes | None) -> _Due:
    cell, count = groups.codes, 1
    if strata is not None:
        count = int(strata.max()) + 1
        kind = np.min_scalar_type(count * groups.size)  # each of the many passes is quicker on narrow codes
        cell = strata.astype(kind) * kind.type(groups.size) + cell.astype(kind)
    size, expected, levels = count * groups.size, losses.after_cap(price), None
    sums: dict[str | int, Floats] = {"priced": totals(cell, price * losses.volume, size)}
    if losses.period is not None:
        levels = losses.by_period(expected, groups.attribute)
        expected *= levels.period.take(losses.period)
        sums["periods"] = _by_level(cross(losses.period, cell, size), expected, size)
        sums["levelled"] = totals(cell, expected if losses.load is None else expected * losses.load, size)
    if losses.size is not None:
        sums["scaled"] = totals(cell, expected * losses.size, size)
    if losses.load_errors is not None:
        first, weight = cell[:ERROR_ROWS], expected[:ERROR_ROWS]
        sums["load"] = np.array([totals(first, weight * each, size) for each in (1, *losses.load_errors)])
    for k, regions in enumerate(groups.regions):
        sums[k] = _by_level(cross(regions.codes, cell, size), expected, size)
    shaped = {name: each.reshape(*each.shape[:-1], count, groups.size) for name, each in sums.items()}
    return _Due(expected, cell, levels, shaped)


def _calibration(portfolio: Portfolio, losses: Losses, groups: Groups, due: _Due) -> Calibration:
    cell, priced, doubts = due.cell, due.sums["priced"], []
    sums = losses.sums(losses.limited, due.expected, None, groups, cell, len(priced))
    if losses.size is not None:
        sums = replace(sums, scale=divide(due.sums["scaled"], sums.expected, 1))
    if due.levels is not None:
        periods = due.sums["periods"]
        doubts.append(Doubt(np.tensordot(due.levels.root, divide(periods, periods.sum(axis=0), 0), 1)))
    if losses.load_errors is not None:
        doubts.append(Doubt(-divide(due.sums["load"][1:], due.sums["load"][0], 0)))
    further, errors = losses.group_load(groups)
    doubts.append(Doubt(np.broadcast_to(errors[:, None], (len(errors), *priced.shape))))
    if weather := [
        _weather(each, losses, due.sums[k], groups, sums) for k, each in enumerate(groups.regions)
    ]:
        doubts.append(max(weather, key=lambda d: (sums.expected * doubt_variance(sums.expected, d)).sum()))
    sums = replace(sums, expected=sums.expected / further, doubts=tuple(doubts))

    actual = totals(cell[losses.claimed], losses.actual[losses.claimed], priced.size).reshape(priced.shape)
    whole = due.sums.get("levelled", priced)
    uncapped = divide(actual, whole * divide(actual.sum(axis=1), whole.sum(axis=1))[:, None])
    policies = groups.policies if len(priced) == 1 else count_policies(portfolio, cell, priced.size)
    flat = Estimate(*(a.ravel() for a in vars(over_stratum(sums)).values()))
    return Calibration(flat, uncapped.ravel(), actual.ravel(), priced.ravel(), sums, policies, groups)


def _weather(regions: Regions, losses: Losses, due: Floats, groups: Groups, sums: Experience) -> Doubt:
    """A shock to each region, as large as the regions' claims show that such shocks are."""
    region = regions.codes
    hit = cross(region[losses.claimed], groups.codes[losses.claimed], groups.size)
    actual = totals(hit, losses.limited[losses.claimed], len(due) * groups.size).reshape(len(due), -1)
    rate = divide(due.sum(axis=(1, 2)), totals(region, losses.volume), 1)
    spread, freedom = regional_spread(
        actual, due.sum(axis=1), np.log(np.where(rate > 0, rate, 1)), sums.dispersion
    )
    return Doubt(spread / regions.seen * divide(due, sums.expected, 0), freedom)
