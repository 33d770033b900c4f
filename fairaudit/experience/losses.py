"""The claims against which a price is measured."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.experience.groups import Groups, count_policies
from fairaudit.portfolio.book import Attribute, Portfolio
from fairaudit.results.records import SMALLEST_CELL, Measurement
from fairaudit.spec.schema import Predicts
from fairaudit.stats.arrays import Codes, Floats, cross, divide, totals
from fairaudit.stats.claims import CAP_QUANTILE, Experience, claim_scales, experience, over_stratum
from fairaudit.stats.estimate import Estimate


@dataclass(frozen=True)
class Losses:
    actual: Floats
    capped: Floats  # what the tests use; counts are not capped
    volume: Floats  # a rate times this is what is expected: exposure, or the claim count for a severity
    cap: float | None
    scale: Floats | None = None  # each row's claim size against the book's, and so its multiple of the cap

    def by_group(
        self, price: Floats, groups: Groups, capped: bool, strata: Codes | None = None
    ) -> Experience:
        cell, count = groups.codes, 1
        if strata is not None:
            cell, count = cross(strata, cell, groups.size), int(strata.max()) + 1
        claims = self.capped if capped else self.actual
        expected = price * self.volume
        sums = experience(claims, expected, cell, (count, groups.size), groups.unit, self.cap is None)
        if self.scale is None:
            return sums
        scaled = totals(cell, expected * self.scale, sums.expected.size).reshape(count, -1)
        return replace(sums, scale=divide(scaled, sums.expected, 1))

    def held_out(self, portfolio: Portfolio) -> "Losses":
        """The claims on which accuracy is measured: the holdout's, where the spec marks one."""
        if portfolio.holdout is None:
            return self
        keep = portfolio.holdout
        return replace(self, actual=self.actual * keep, capped=self.capped * keep, volume=self.volume * keep)


def _scale(attributes: Iterable[Attribute], rows: Codes, claims: Floats) -> Floats | None:
    """The product of each row's groups' scales, from the `claims` at `rows`; None where no group has one."""
    scale = None
    for attribute in attributes:
        scales = claim_scales(claims, attribute.codes[rows], attribute.size)
        if (scales != 1).any():
            claims = claims / scales.take(attribute.codes[rows])
            scale = scales.take(attribute.codes) * (1 if scale is None else scale)
    return scale


def losses_for(
    portfolio: Portfolio, predicts: Predicts, attributes: Iterable[Attribute] = ()
) -> Losses | None:
    """None where the book has no claims of the kind that the price predicts.

    One cap for all would take more from a group with larger claims, and so make a right price look wrong.
    The cap follows the typical claim of each group of `attributes`.
    """
    count, amount, volume = portfolio.claim_count, portfolio.claim_amount, portfolio.exposure
    if predicts == "frequency":
        return Losses(count, count, volume, None) if count is not None and count.sum() > 0 else None
    if predicts == "severity":
        if count is None or amount is None:
            return None
        amount, volume = np.where(count > 0, amount, 0), np.maximum(count, 0)
    if amount is None or not amount.sum() > 0:
        return None
    whole = amount if portfolio.policy is None else totals(portfolio.policy, amount)
    claimed = np.flatnonzero(whole > 0)
    rows = claimed if portfolio.policy is None else np.searchsorted(portfolio.policy, claimed)
    scale = _scale(attributes, rows, whole[claimed])
    # Rounded, so that the cap is no one policy's amount.
    cap = float(f"{np.quantile(whole[claimed] / (1 if scale is None else scale[rows]), CAP_QUANTILE):.2g}")
    whole = whole if portfolio.policy is None else whole[portfolio.policy]
    kept = np.minimum(divide(cap if scale is None else cap * scale, abs(whole), 1), 1)
    return Losses(amount, amount * kept, volume, cap, scale)


@dataclass(frozen=True)
class Calibration:
    """Actual over expected against that of the stratum, flat over strata and then groups."""

    estimate: Estimate  # on capped claims
    uncapped: Floats
    actual: Floats
    capped: Experience
    policies: Codes
    groups: Groups

    def columns(self) -> dict[str, Floats | Codes]:
        sums: dict[str, Floats | Codes] = {
            "policies": self.policies,
            "actual": self.actual,
            "expected": self.capped.expected.ravel(),
        }
        return {**sums, **self.estimate.columns("relative_ae"), "relative_ae_uncapped": self.uncapped}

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

    With no `strata` the stratum is the book. With price bands it is a test of multicalibration
    (Hébert-Johnson and others, 2018).
    """
    sums = losses.by_group(price, groups, True, strata)
    cell = groups.codes if strata is None else cross(strata, groups.codes, groups.size)
    actual = totals(cell, losses.actual, sums.actual.size).reshape(sums.actual.shape)
    level = divide(actual.sum(axis=1), sums.expected.sum(axis=1))[:, None]
    policies = groups.policies if strata is None else count_policies(portfolio, cell, actual.size)
    estimate = over_stratum(sums)
    flat = Estimate(*(a.ravel() for a in (estimate.value, estimate.low, estimate.high, estimate.p)))
    uncapped = divide(actual, sums.expected * level).ravel()
    return Calibration(flat, uncapped, actual.ravel(), sums, policies, groups)
