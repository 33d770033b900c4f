import polars as pl
import pytest

from fairaudit.findings.diagnosis import diagnose, new_disparities
from fairaudit.findings.doubts import doubt_unexplained


def impact(value, half_width):
    return {
        "price_impact": value,
        "price_impact_low": value - half_width,
        "price_impact_high": value + half_width,
    }


@pytest.mark.parametrize(
    ("signals", "value", "half_width", "passed_on"),
    [
        ("r2", 0, 0.001, "nil"),
        ("r2", -0.01, 0.005, "little"),
        ("r2", -0.01, 0.02, "unsettled"),
        ("price_impact", 0.1, 0, None),
    ],
)
def test_what_an_associated_factor_passes_on(signals, value, half_width, passed_on):
    proxies = pl.DataFrame(
        [{"attribute": "sex", "factor": "job", "group_share": 0.5, **impact(value, half_width)}]
    )
    finding = {"check": "factor", "attribute": "sex", "subject": "job", "status": "amber", "signals": signals}
    assert diagnose(proxies, pl.DataFrame([finding]), 0.02)["passed_on"][0] == passed_on


@pytest.mark.parametrize(
    ("signals", "share", "pattern"),
    [
        ("price_impact r2", 0.02, "all_agree"),
        ("price_impact", 0.02, "small_group"),
        ("price_impact", 0.5, "priced_weak_association"),
        ("r2 mutual_information", 0.5, "associated_not_priced"),
        ("mutual_information", 0.5, "dependence_only"),
        (None, None, None),
    ],
)
def test_patterns(signals: str, share: float, pattern: str) -> None:
    proxies = pl.DataFrame(
        [{"attribute": "sex", "factor": "job", "group_share": share, **impact(0.01, 0.005)}]
    )
    finding = {"check": "factor", "attribute": "sex", "subject": "job", "status": "amber", "signals": signals}
    assert diagnose(proxies, pl.DataFrame([finding]), 0.02)["pattern"][0] == pattern


@pytest.mark.parametrize(
    ("fidelity", "low", "status"), [(0.6, 0.01, "insufficient"), (0.6, -0.01, "green"), (0.99, 0.01, "green")]
)
def test_a_poor_surrogate_cannot_clear_a_factor(fidelity: float, low: float, status: str) -> None:
    findings = pl.DataFrame({"check": "factor", "attribute": ["sex", "age"], "status": "green", "reason": ""})
    split = pl.DataFrame([{"attribute": "sex", "part": "remainder", "value": 0.04, "low": low, "high": 0.08}])
    assert doubt_unexplained(findings, split, fidelity, (), 0.02)["status"].to_list() == [status, "green"]


def test_a_disparity_is_new_only_if_worse_than_the_audited_prices() -> None:
    same = {"check": "calibration", "attribute": "sex", "group": "M", "value": 1, "low": 1, "high": 1}
    second = pl.DataFrame(
        {"subject": ["now", "a", "b", "c"], "status": ["amber", "red", "amber", "green"], **same}
    )
    moved = pl.DataFrame({"method": list("abc"), "winners": 0.3, "losers": 0.3})
    assert new_disparities(second, "now", ["sex"], moved)["new"].to_list() == [False, True, False, False]
    assert not new_disparities(second, "now", ["sex"], moved.with_columns(winners=0.01, losers=0.01))[
        "new"
    ].any()
