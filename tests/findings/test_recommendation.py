"""The recommendation, on findings made by hand."""

import polars as pl
import pytest

from fairaudit.findings.recommendation import recommend
from fairaudit.results.corrections import BLIND, CORRECTIONS, LEAST_CHANGE, LOADING
from fairaudit.results.view import Tables

MADE = [name for name in CORRECTIONS if name != BLIND]
PROXIES = pl.DataFrame(
    {
        "attribute": ["sex", "sex", "sex", "origin"],
        "factor": ["car", "job", "miles", "zone"],
        "pattern": ["all_agree", "all_agree", "associated_not_priced", "all_agree"],
        "price_impact": [0.02, 0.06, 0.001, 0.04],
    }
)


def advised(statuses, made=MADE, claims=(0.95, 1.25), distorted=False, basis="equal_factors"):
    """Men pay 10% more, and `claims` is the interval of their claims against women's."""
    whose = {"attribute": "sex", "group": "M"}
    findings = pl.DataFrame(
        {"check": list(statuses), "status": list(statuses.values()), "subject": "p", **whose}
    )
    ratios = {"claims_ratio": sum(claims) / 2, "claims_ratio_low": claims[0], "claims_ratio_high": claims[1]}
    groups = pl.DataFrame({"price_ratio": 1.1, **ratios, **whose})
    tables = {"findings": findings, "groups": groups, "proxies": PROXIES}
    segments = {"segments": pl.DataFrame({"basis": basis, **whose})} if "segment_gap" in statuses else {}
    return recommend(Tables(tables | segments), "p", made, distorted)


@pytest.mark.parametrize(
    ("statuses", "more", "reason", "method"),
    [
        ({"price_gap": "insufficient", "proxy_effect": "insufficient"}, {}, "no_flag", "none"),
        ({"price_gap": "green", "renewal_gap": "red"}, {}, "no_flag", "none"),
        ({"price_gap": "red"}, {}, "unsettled", "none"),
        ({"price_gap": "red"}, {"claims": (1.07, 1.15)}, "follows_risk", "none"),
        ({"price_gap": "red", "gap_beyond_claims": "amber"}, {}, "beyond_claims", LEAST_CHANGE),
        ({"gap_beyond_claims": "red", "proxy_effect": "amber"}, {}, "proxy_effect", "discrimination_free"),
        ({"proxy_effect": "red"}, {"distorted": True}, "proxy_effect", "marginal"),
        ({"proxy_effect": "red", "adjusted_gap": "amber"}, {}, "loading", LOADING),
        ({"adjusted_gap": "amber"}, {"made": [LEAST_CHANGE]}, "loading", "none"),
        ({"direct_use": "red", "adjusted_gap": "red"}, {}, "direct_use", "none"),
        ({"segment_gap": "red"}, {"basis": "equal_cost", "made": []}, "loading", "none"),
        ({"segment_gap": "red"}, {"made": [LEAST_CHANGE]}, "direct_use", "none"),
        ({"flip": "red", "price_gap": "red"}, {"made": CORRECTIONS}, "direct_use", BLIND),
        ({"flip": "red", "proxy_effect": "red"}, {"made": CORRECTIONS}, "direct_use", "discrimination_free"),
    ],
)
def test_the_gravest_ground_decides(statuses, more, reason, method):
    found = advised(statuses, **more)
    assert (found.reason, found.method) == (reason, method)
    assert (found.attributes, found.factors) == (
        ([], []) if reason == "no_flag" else (["sex"], ["job", "car"])
    )
