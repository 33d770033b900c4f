from dataclasses import replace
from typing import Any

import numpy as np
import pytest

from fairaudit.findings.statuses import judge
from fairaudit.results.records import Evidence, Measurement, NotTested
from fairaudit.spec.schema import Thresholds
from fairaudit.stats.estimate import Estimate, normal


def around(centre: float, effects: list[float], error: float) -> Estimate:
    return normal(np.array(effects), np.full(len(effects), error)).through(lambda effect: effect + centre)


def gap(effects: list[float], error: float, check: str = "price_gap", **more: Any) -> Measurement:
    groups = list("ABCDEFGH"[: len(effects)])
    return Measurement(check, "age", "price", groups, around(1, effects, error), **more)


def statuses(*checks: Measurement | NotTested, permitted: tuple[str, ...] = (), **limits: Any) -> list[str]:
    return judge(Evidence(checks=checks), Thresholds(**limits), permitted)["status"].to_list()


@pytest.mark.parametrize(
    ("effect", "error", "status"),
    [
        (0.11, 0.01, "red"),
        (-0.11, 0.01, "red"),
        (0.06, 0.01, "amber"),
        (0.03, 0.001, "green"),
        (0.04, 0.01, "insufficient"),
        (0.2, 0.15, "insufficient"),
        (0, 0.1, "insufficient"),
        (0, np.nan, "insufficient"),
        (np.nan, np.nan, "insufficient"),
    ],
)
def test_status_follows_the_estimate_and_its_interval(effect: float, error: float, status: str) -> None:
    assert statuses(gap([effect], error)) == [status]


def test_what_cannot_be_measured_never_passes() -> None:
    assert statuses(NotTested("calibration", "no_claims"), gap([], 0)) == [
        "not_tested",
        "insufficient",
    ]


def test_holm_allows_for_the_other_findings_and_steps_down() -> None:
    marginal, clear, nothing = gap([0.063], 0.03), gap([0.2], 0.01), gap([0], 0.001)  # p is 0.036
    assert statuses(marginal, nothing) == ["insufficient", "green"]
    assert statuses(marginal, clear) == ["amber", "red"]
    assert statuses(gap([0.063, 0], 0.03)) == ["insufficient"]


def against_claims(price_gap: float) -> Measurement:
    """p is 0.012, which would not stand among five equal findings."""
    wide = around(1, [price_gap], 0.001)
    return replace(gap([0.125], 0.05, "gap_beyond_claims", uncapped=np.array([1.125])), part_of=wide)


@pytest.mark.parametrize("others", [1, 10, 200])
def test_more_findings_do_not_blunt_the_test_of_a_wide_gap_against_claims(others: int) -> None:
    assert statuses(against_claims(0.125), *[gap([0], 0.001)] * others)[0] == "red"


def test_only_a_wide_gap_takes_from_the_other_findings() -> None:
    marginal, rest = gap([0.0855], 0.03), [gap([0], 0.001)] * 9  # p is 0.0044, under 0.05 / 11
    unproven = [replace(against_claims(size), estimate=around(1, [0], 0.05)) for size in (0.01, 0.125)]
    assert [statuses(marginal, each, *rest)[0] for each in unproven] == ["amber", "insufficient"]


def test_a_finding_names_its_worst_group() -> None:
    row = judge(
        Evidence(checks=(gap([0.01, -0.12, 0.07], 0.01, money=np.array([1.0, -12, 7])),)), Thresholds(), ()
    ).row(0, named=True)
    assert (row["status"], row["group"], row["value"], row["money"]) == ("red", "B", pytest.approx(0.88), -12)


def test_the_firms_thresholds_apply() -> None:
    assert statuses(gap([0.03], 0.001), price_gap={"amber": 0.01, "red": 0.02}) == ["red"]


def test_green_needs_the_uncapped_estimate_inside_too() -> None:
    checks = [gap([0], 0.01, "calibration", uncapped=np.array([ratio])) for ratio in (1.05, 1.15)]
    assert statuses(*checks) == ["green", "insufficient"]


def test_a_permitted_attribute_is_judged_on_calibration_alone() -> None:
    assert statuses(gap([0.5], 0.01), gap([0.5], 0.01, "calibration"), permitted=("age",)) == [None, "red"]


def test_the_data_asked_for_would_just_settle_it() -> None:
    times = judge(Evidence(checks=(gap([0.01], 0.06),)), Thresholds(), ())["more_data"][0]
    assert [statuses(gap([0.01], 0.06 / (times * k) ** 0.5))[0] for k in (0.95, 1.05)] == [
        "insufficient",
        "green",
    ]


@pytest.mark.parametrize(
    ("impact", "r2", "status", "signals"),
    [
        (0.06, 0, "red", "price_impact"),
        (0.03, 0.2, "red", "price_impact r2"),
        (0.03, 0.05, "amber", "price_impact"),
        (0, 0.9, "amber", "r2"),
        (0.01, 0.05, "green", None),
        (0, 0.099, "insufficient", None),
    ],
)
def test_a_factor_is_judged_on_impact_and_association(
    impact: float, r2: float, status: str, signals: str
) -> None:
    others = {"r2": around(0, [r2], 0.001)}
    check = Measurement("factor", "sex", "job", ["M"], around(0, [impact], 0.001), association=others)
    assert judge(Evidence(checks=(check,)), Thresholds(), ()).select("status", "signals").row(0) == (
        status,
        signals,
    )
