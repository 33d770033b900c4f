"""Measurements and thresholds in, statuses out.

Red and amber need an estimate past the threshold and evidence against "no effect" that stands after
Holm's allowance for all the findings. Green needs every interval wholly inside the amber threshold.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from fairaudit.results.records import Measurement, NotTested
from fairaudit.spec.schema import Threshold, Thresholds
from fairaudit.stats.arrays import Flags, Floats, divide
from fairaudit.stats.estimate import Z95, Estimate, holm

SEVERITY = ("red", "amber", "insufficient", "green", "not_tested")
FLAGGED = ("red", "amber")
CALIBRATION = ("calibration", "multicalibration")
# The threshold that each check answers to. A check with none is shown without a status.
THRESHOLD = {
    "price_gap": "price_gap",
    "adjusted_gap": "adjusted_gap",
    "calibration": "calibration",
    "multicalibration": "calibration",
    "factor": "price_impact",
    "joint": "joint_impact",
    "proxy_effect": "proxy_effect",
    "renewal_gap": "renewal_gap",
    "renewal_disparity": "renewal_gap",
    "flip": "flip_share",
    "enbp": "enbp_share",
}
DECISIVE = 3.3  # about the standard errors that a flag needs in a pack of fifty tests


@dataclass(frozen=True)
class Finding:
    stage: str
    check: str
    attribute: str | None
    subject: str | None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    status: str | None = None
    group: str | None = None
    money: float | None = None
    uncapped: float | None = None
    p: float | None = None  # allowing for the finding's own groups, but not yet for the other findings
    more_data: float | None = None  # if insufficient: about how many times this book would settle it
    signals: str | None = None  # for a factor, the measures that passed their thresholds
    reason: str | None = None  # if not tested


@dataclass(frozen=True)
class _Tests:
    """One entry for each estimate behind a finding."""

    measure: list[str]
    estimate: Estimate
    size: Floats  # how far from no effect
    reach: Floats  # how far the interval goes
    amber: Floats
    red: Floats

    @property
    def p(self) -> Floats:
        """Bonferroni within the finding; 1 for an estimate that is not past its threshold."""
        past = (self.size >= self.amber) & (self.size > 0)
        return np.where(past, np.minimum(np.nan_to_num(self.estimate.p, nan=1) * len(self.size), 1), 1.0)


def _tests(measured: Measurement, thresholds: Thresholds) -> _Tests:
    limit = getattr(thresholds, THRESHOLD[measured.check])
    amber, red = (limit.amber, limit.red) if isinstance(limit, Threshold) else (limit, limit)
    count, others = len(measured.groups), measured.association
    joined = (
        np.concatenate([getattr(e, a) for e in (measured.estimate, *others.values())])
        for a in vars(measured.estimate)
    )
    estimate, centre = Estimate(*joined), np.r_[[measured.no_effect] * count, [0] * len(others)]
    reach = np.maximum(abs(estimate.low - centre), abs(estimate.high - centre))
    if measured.uncapped is not None:
        reach = np.maximum(reach, abs(measured.uncapped - centre))
    ambers = np.r_[[amber] * count, [getattr(thresholds, name) for name in others]]
    reds = np.r_[[red] * count, [np.inf] * len(others)]
    return _Tests(
        ["price_impact"] * count + list(others), estimate, abs(estimate.value - centre), reach, ambers, reds
    )


def _more_data(tests: _Tests, open_: Flags) -> Floats:
    """An interval narrows as the root of the book's size: to fit inside the threshold, or to clear nil."""
    error = (tests.estimate.high - tests.estimate.low) / 2 / Z95
    needed = np.where(
        tests.size < tests.amber,
        divide(Z95 * error, tests.amber - tests.size),
        divide(DECISIVE * error, tests.size),
    )
    return np.where(open_, np.clip(np.nan_to_num(needed, nan=1e3), 1.1, 1e3) ** 2, 0)


def _finding(measured: Measurement, tests: _Tests | None, cutoff: float) -> Finding:
    finding = Finding(measured.stage, measured.check, measured.attribute, measured.subject)
    count = len(measured.groups)
    if not count:
        return replace(finding, status="insufficient" if tests else None)
    sizes = np.nan_to_num(abs(measured.estimate.value - measured.no_effect))
    k = int(sizes.argmax())
    if tests:
        flagged = tests.p < cutoff
        open_ = ~((tests.reach < tests.amber) | (tests.reach == 0))
        if flagged.any():
            priced, associated = flagged[:count].any(), flagged[count:].any()
            k = int(np.where(flagged[:count], sizes, -1).argmax()) if priced else k
            red = (flagged & (tests.size >= tests.red)).any() or (priced and associated)
            signals = " ".join(dict.fromkeys(m for m, f in zip(tests.measure, flagged, strict=True) if f))
            finding = replace(
                finding, status="red" if red else "amber", signals=signals if measured.association else None
            )
        elif open_.any():
            k = int(np.where(open_[:count], sizes, -1).argmax()) if open_[:count].any() else k
            finding = replace(finding, status="insufficient", more_data=float(_more_data(tests, open_).max()))
        else:
            finding = replace(finding, status="green")

    def figure(values: Floats | None) -> float | None:
        return float(values[k]) if values is not None and np.isfinite(values[k]) else None

    estimate = measured.estimate
    return replace(
        finding,
        value=figure(estimate.value),
        low=figure(estimate.low),
        high=figure(estimate.high),
        group=measured.groups[k] or None,
        money=figure(measured.money),
        uncapped=figure(measured.uncapped),
        p=figure(np.minimum(estimate.p * count, 1)),
    )


def judge(
    checks: Sequence[Measurement | NotTested], thresholds: Thresholds, permitted: Collection[str]
) -> pl.DataFrame:
    """A row for each check. A permitted attribute is judged on calibration alone."""

    def judged(check: Measurement | NotTested) -> bool:
        return check.attribute not in permitted or check.check in CALIBRATION

    tests = [
        _tests(c, thresholds) if isinstance(c, Measurement) and c.check in THRESHOLD and judged(c) else None
        for c in checks
    ]
    cutoff = holm(np.array([t.p.min(initial=1) for t in tests if t]))
    findings = [
        _finding(check, test, cutoff)
        if isinstance(check, Measurement)
        else Finding(
            check.stage, check.check, check.attribute, check.subject, status="not_tested", reason=check.reason
        )
        for check, test in zip(checks, tests, strict=True)
    ]
    schema = {
        name: pl.Float64 if "float" in str(kind) else pl.String
        for name, kind in Finding.__annotations__.items()
    }
    return pl.DataFrame([asdict(finding) for finding in findings], schema)
