"""Measurements and thresholds in, statuses out.

Red and amber need an estimate past the threshold and evidence against "no effect" that stands after
Holm's allowance for all the findings. Green needs every interval wholly inside the amber threshold.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairaudit.findings.doubts import (
    doubt_borrowed,
    doubt_propensity,
    doubt_thin,
    doubt_unexplained,
    doubt_unseen,
)
from fairaudit.results.checks import CHECKS
from fairaudit.results.codes import Reason, Status
from fairaudit.results.records import Evidence, Measurement, NotTested
from fairaudit.spec.schema import Threshold, Thresholds
from fairaudit.stats.arrays import Flags, Floats, divide
from fairaudit.stats.estimate import Z95, Estimate, holm

ALPHA = 0.05  # the chance of any false flag in a pack
# The least part of that chance kept for testing wide gaps against claims. Those tests alone are held back by
# the claims' noise, and would otherwise lose power with each factor listed. The rest need 0.1 more errors.
CLAIMS_SHARE = 1 / 3
# The standard errors that a flag needs in a pack of fifty tests: the normal quantile at 1 - ALPHA / 2 / 50.
DECISIVE = 3.3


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
    furthest: Floats  # how far the interval goes
    amber: Floats
    red: Floats
    past: Floats  # the size that every estimate which must agree bears out
    evidence: Floats  # the largest of their p-values

    @property
    def p(self) -> Floats:
        """Bonferroni within the finding; 1 for an estimate that is not past its threshold."""
        past = (self.past >= self.amber) & (self.past > 0)
        return np.where(past, np.minimum(np.nan_to_num(self.evidence, nan=1) * len(self.size), 1), 1.0)


def _tests(measured: Measurement, thresholds: Thresholds) -> _Tests:
    limit = getattr(thresholds, str(CHECKS[measured.check].threshold))
    amber, red = (limit.amber, limit.red) if isinstance(limit, Threshold) else (limit, limit)
    count, others = len(measured.groups), measured.association
    joined = (
        np.concatenate([getattr(e, a) for e in (measured.estimate, *others.values())])
        for a in vars(measured.estimate)
    )
    estimate, centre = Estimate(*joined), np.r_[[measured.no_effect] * count, [0] * len(others)]
    furthest = np.maximum(abs(estimate.low - centre), abs(estimate.high - centre))
    if measured.uncapped is not None:
        furthest = np.maximum(furthest, abs(measured.uncapped - centre))
    ambers = np.r_[[amber] * count, [getattr(thresholds, name) for name in others]]
    reds = np.r_[[red] * count, [np.inf] * len(others)]
    size = abs(estimate.value - centre)
    tests = _Tests(
        ["price_impact"] * count + list(others), estimate, size, furthest, ambers, reds, size, estimate.p
    )
    if measured.undiluted:
        return _agreeing(tests, measured.undiluted)
    return _within_gap(tests, measured) if measured.part_of else tests


def _agreeing(tests: _Tests, other: Estimate) -> _Tests:
    """A flag needs this ratio too to be past the threshold, on the same side, and beyond chance."""
    along = np.sign(other.value - 1) * (tests.estimate.value - 1)
    past = np.clip(along, 0, abs(other.value - 1))
    return replace(tests, past=past, evidence=np.maximum(tests.evidence, other.p))


def _within_gap(tests: _Tests, measured: Measurement) -> _Tests:
    """No more than the whole of a gap can be beyond claims, and claims that exceed it are no fault of it."""
    assert measured.part_of and measured.uncapped is not None
    gap, beyond = measured.part_of, measured.estimate
    upward = np.minimum(np.maximum(beyond.high, measured.uncapped), gap.high) - 1
    downward = 1 - np.maximum(np.minimum(beyond.low, measured.uncapped), gap.low)
    tests = _agreeing(tests, gap)
    return replace(tests, size=tests.past, furthest=np.maximum(np.maximum(upward, downward), 0))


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
        return replace(finding, status=Status.insufficient if tests else None)
    sizes = np.nan_to_num(tests.size[:count] if tests else abs(measured.estimate.value - measured.no_effect))

    def deciding(earning: Flags) -> int:
        """The widest of the groups that earn the status. A tail decides only where no whole group does."""
        earning = earning[:count] if earning[:count].any() else np.ones(count, bool)
        whole = earning & (np.arange(count) < count - measured.tails)
        return int(np.where(whole if whole.any() else earning, sizes, -1).argmax())

    k = deciding(np.ones(count, bool))
    if tests:
        flagged = tests.p < cutoff
        open_ = ~((tests.furthest < tests.amber) | (tests.furthest == 0))
        if flagged.any():
            priced, associated = flagged[:count].any(), flagged[count:].any()
            past_red = flagged & (tests.past >= tests.red)
            k, red = (
                deciding(past_red if past_red.any() else flagged),
                past_red.any() or (priced and associated),
            )
            signals = " ".join(dict.fromkeys(m for m, f in zip(tests.measure, flagged, strict=True) if f))
            finding = replace(
                finding,
                status=Status.red if red else Status.amber,
                signals=signals if measured.association else None,
            )
        elif open_.any():
            k = deciding(open_)
            finding = replace(
                finding, status=Status.insufficient, more_data=float(_more_data(tests, open_).max())
            )
            if measured.undiluted and tests.past[k] < tests.amber[k] <= tests.size[k]:
                finding = replace(finding, more_data=None, reason=Reason.noisy_cost)
        else:
            finding = replace(finding, status=Status.green)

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


def _weights(checks: Sequence[Measurement | NotTested], tests: Sequence[_Tests | None]) -> Floats:
    """Each finding's weight in Holm's procedure. They rest on the prices alone, and so on no claim."""

    def on_wide_gap(check: Measurement | NotTested, test: _Tests | None) -> bool:
        gap = check.part_of if isinstance(check, Measurement) else None
        return bool(gap and test and (abs(gap.value - 1) >= test.amber).any())

    judged = np.array([test is not None for test in tests], bool)
    favoured = np.array([on_wide_gap(*each) for each in zip(checks, tests, strict=True)], bool)
    weight = divide(CLAIMS_SHARE * (judged & ~favoured).sum(), (1 - CLAIMS_SHARE) * favoured.sum(), 1)
    return np.where(favoured, max(float(weight), 1), judged)


def judge(evidence: Evidence, thresholds: Thresholds, permitted: Collection[str]) -> pl.DataFrame:
    """A row for each of the evidence's checks. Its tables and facts can withhold a green."""
    at_equal_cost = _judged_at_equal_cost(evidence)

    def tested(check: Measurement | NotTested) -> _Tests | None:
        if isinstance(check, NotTested) or not CHECKS[check.check].threshold:
            return None
        excused = check.attribute in permitted and not CHECKS[check.check].if_permitted
        excused |= check.attribute in at_equal_cost and CHECKS[check.check].raw
        return (
            None
            if excused or (check.check == "factor" and check.subject in permitted)
            else _tests(check, thresholds)
        )

    tests = [tested(check) for check in evidence.checks]
    weights = _weights(evidence.checks, tests)
    cutoffs = weights * holm(np.array([t.p.min(initial=1) for t in tests if t]), weights[weights > 0])
    findings = _table(
        _finding(c, test, cutoff)
        if isinstance(c, Measurement)
        else Finding(c.stage, c.check, c.attribute, c.subject, status=Status.not_tested, reason=c.reason)
        for c, test, cutoff in zip(evidence.checks, tests, cutoffs, strict=True)
    )
    if policies := evidence.facts.get("policies"):
        findings = doubt_thin(findings, policies, thresholds.proxy_effect.amber)
    if "sensitivity" in evidence.tables:
        findings = doubt_propensity(findings, evidence.tables["sensitivity"], thresholds.proxy_effect.amber)
    if (explained := evidence.facts.get("explanation")) and "gap_split" in evidence.tables:
        split, amber = evidence.tables["gap_split"], thresholds.price_impact.amber
        findings = doubt_unexplained(findings, split, explained["fidelity"], explained["direct"], amber)
        findings = doubt_borrowed(findings, explained["direct"], amber)
    return doubt_unseen(findings, evidence.facts.get("unseen", ()))


def _judged_at_equal_cost(evidence: Evidence) -> set[str | None]:
    """A marker such as payment method may go with risk. The question is whether it is loaded beyond that.

    An area share keeps every check, and so does a marker with no expected cost to be judged at.
    """
    markers = [
        a["name"] for a in evidence.facts.get("attributes", ()) if a["marker"] and a["kind"] != "share"
    ]
    measured = (c for c in evidence.checks if isinstance(c, Measurement) and c.check == "adjusted_gap")
    return {check.attribute for check in measured if check.attribute in markers}


def _table(findings: Iterable[Finding]) -> pl.DataFrame:
    schema = {
        name: pl.Float64 if "float" in str(kind) else pl.String
        for name, kind in Finding.__annotations__.items()
    }
    rows = [{k: str(v) if isinstance(v, str) else v for k, v in vars(f).items()} for f in findings]
    return pl.DataFrame(rows, schema).with_columns(beyond_chance=pl.col("p") < ALPHA)
