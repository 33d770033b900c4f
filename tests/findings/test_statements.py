"""Each code of `conclusions` and `actions`: the least evidence that earns it, and its sentence."""

from pathlib import Path

import polars as pl
import pytest

from fairaudit.findings.actions import actions
from fairaudit.findings.conclusions import conclusions
from fairaudit.render.documents import render_text
from fairaudit.results.checks import CHECKS
from fairaudit.results.records import AuditResult
from fairaudit.results.statements import Action, Conclusion
from fairaudit.results.tables import TABLES
from fairaudit.results.view import Tables
from fairaudit.spec.loader import parse_spec

MEN = {"attribute": "sex", "group": "M"}


def found(check, status="red", value=1.1, money=40.0, **more):
    figures = {"value": value, "low": value - 0.02, "high": value + 0.02, "money": money}
    return (
        {"stage": CHECKS[check].stage, "check": check, "subject": "paid", "status": status}
        | MEN
        | figures
        | more
    )


def book(check, status="red", **more):
    return found(check, status, **{"attribute": None, "group": "all"} | more)


def claims(ratio, low, high):
    figures = {"claims_ratio": ratio, "claims_ratio_low": low, "claims_ratio_high": high}
    return {"groups": [MEN | {"price_ratio": 1.1} | figures]}


def split(**parts):
    kinds = {"age": "permitted", "year": "period", "rest": "remainder"}
    return [
        MEN | {"factor": name, "part": kinds.get(name, "factor"), "money": x, "value": x, "low": x, "high": x}
        for name, x in parts.items()
    ]


def factor(signals="price_impact", status="red", **more):
    pattern = "all_agree" if "price_impact" in signals else "associated_not_priced"
    row = MEN | {"factor": "job", "status": status, "pattern": pattern, "price_impact": 0.1}
    return {"proxies": [row], "more": [found("factor", status, subject="job", signals=signals)]} | more


def advised(reason, method="none", **more):
    return {"facts": {"recommendation": {"reason": reason, "method": method, "attributes": ["sex"]}}} | more


def tariff(met=True, high=-0.001, method="least_change"):
    moves = {"method": "least_change", "moved_total": 812_345.0, "large_moves": 0.04, "gini": 0.297}
    return {
        "remedy": [{"method": method, "met": met, "tables": 1}],
        "corrections": [moves | {"gini_change": -0.003, "gini_change_high": high}],
        "dislocation_extremes": [{"method": method, "mean_size": 0.02}],
        "facts": {method: {"factors": ["job"]}},
    }


def pick(move, **keys):
    chosen = {"method": "selected", "mean_move": move, "moved_total": move * 1e4}
    return {"corrections": [chosen], "candidates": [{"name": "other", "candidate": True}], "spec": keys}


def unseen(reason, group=None):
    return {"facts": {"unseen": [{"reason": reason, "attribute": "sex", "group": group, "share": 0.2}]}}


def justified(**given):
    return factor(spec={"justifications": {"job": given}})


GREEN, WEIGHTS = {"gap": found("price_gap", "green", 1.01, 4.0)}, {"pareto": {"weights": {"accuracy": 1}}}
STEPS = [
    MEN | {"step": name, "step_gap": x, "step_gap_low": x, "step_gap_high": x}
    for name, x in [("paid", 1), ("optimised", 1.1), ("charged_premium", 1)]
]
LOADING = {"more": [found("adjusted_gap", money=30.0)]}
SEGMENT = MEN | {
    "price": "paid",
    "conditions": "job = 'O''Neil' AND age >= 60",
    "status": "red",
    "money": 60.0,
}
SEGMENTED = GREEN | {"segments": [SEGMENT | {"book_share": 0.1}], "more": [found("segment_gap")]}
BREACHES = {"more": [book("enbp", value=0.01, money=1_800.0)], "enbp": [{"breaches": 150}]}
OUT_OF_LINE = GREEN | {"more": [found("calibration", value=0.8)]}
PERMITTED = {"gap": found("price_gap", None), "about": {"permitted": True}}
PROXYING = GREEN | {"more": [found("proxy_effect", value=0.04)]}
UNTAILORED = GREEN | {"more": [found("renewal_disparity")]}
MANY = [f"plan{k}" for k in range(6)] + ["sex"]
CROWDED = {
    "more": [found("price_gap", attribute=name) for name in MANY[:-1]],
    "facts": {"attributes": [{"name": name, "reference": "F", "permitted": False} for name in MANY]},
    "spec": {"protected": {name: {} for name in MANY}},
}
CONCLUSIONS = {
    "flags": (
        {"more": [book("enbp", "amber")], "enbp": [{"breaches": 3}]},
        "needed on Sex. Renewal pricing should be reviewed",
    ),
    "flags_follow_risk": (advised("follows_risk"), "Prices differ by Sex. The claims support that"),
    "too_thin": ({"gap": found("price_gap", "insufficient", 1.01)}, "too little data to judge Sex"),
    "no_flag": (GREEN, "No finding is red or amber."),
    "gap": ({"gap": found("price_gap", value=0.9, money=-40.0)}, "Women pay **£40** a year more than men."),
    "gap_like_for_like": (GREEN | LOADING, "Men pay **£30** a year more than women, like for like."),
    "gap_in_brief": (CROWDED, "| **£40** a year between groups. |"),
    "see_body": (CROWDED, "| See inside. |"),
    "gap_within": (GREEN, "No material gap on average."),
    "gap_near_limit": (
        {"gap": found("price_gap", "insufficient", 1.04)},
        "£40 a year more, close to the limit",
    ),
    "gap_unsettled": ({"gap": found("price_gap", "insufficient", 1.01)}, "Too few policies to say."),
    "gap_in_part_of_book": (
        {"gap": found("price_gap", "insufficient", reason="set_aside")},
        "where it could be",
    ),
    "groups_too_small": ({"gap": found("price_gap", "insufficient", money=None)}, "too small to compare"),
    "gap_not_tested": ({"gap": found("joint", "green")}, "| Not tested. |"),
    "claims_beyond_price": (claims(1.3, 1.2, 1.4), "| Yes, all of it. |"),
    "claims_in_line": (claims(1.09, 1.05, 1.15), "Probably all of it."),
    "claims_partly": (claims(1.06, 1.01, 1.11), "About £24, perhaps all."),
    "claims_short_of_price": (claims(1.03, 1.01, 1.05), "Only £12."),
    "claims_none": (claims(1.01, 0.97, 1.05), "| No. |"),
    "claims_uncertain": (claims(1.05, 0.9, 1.2), "Too few claims to say."),
    "beyond_rated_risk": (GREEN | LOADING, "an extra charge"),
    "risk_not_tested": ({}, "| Not tested. |"),
    "attribute_used": ({"more": [found("flip", money=None)]}, "The model rates on Sex directly."),
    "direct_use": (
        {"more": [found("direct_use", money=8.0)]},
        "£8 is a difference between otherwise identical",
    ),
    "direct_use_at_step": (
        {"more": [found("direct_use", subject="optimised")], "price_steps": STEPS},
        "“Optimised” uses Sex",
    ),
    "segment_loaded": (SEGMENTED, "mark-up where Job is “O'Neil” and Age is at least 60."),
    "loading": (
        LOADING | {"price_steps": STEPS},
        "£30 is a mark-up over expected cost, added at the step “Optimised”.",
    ),
    "factor_loading": (LOADING | {"loading_split": split(job=29, rest=1)}, "£30 is a mark-up by Job."),
    "factors_carry": (factor(gap_split=split(job=25, rest=15)), "Rating on Job (£25)."),
    "factors_carry_all": (factor(gap_split=split(job=41, rest=-1)), "Rating on Job."),
    "factors_carry_with_offset": (
        factor(gap_split=split(job=60, rest=-20)),
        "Job (£60), partly offset elsewhere.",
    ),
    "factors_carry_together": ({"more": [found("joint")]}, "Several rating factors together."),
    "factors_offset": (GREEN | factor(), "For men, Job adds £40."),
    "factor_tracks": (GREEN | factor("r2", "amber"), "Job tracks it closely"),
    "permitted": (PERMITTED, "which the firm records as permitted"),
    "permitted_factor_carries": (
        {"gap_split": split(age=30, rest=10)},
        "£30 is from Age, which is permitted.",
    ),
    "period_carries": ({"gap_split": split(year=30, rest=10)}, "£30 is from when the policies were sold."),
    "same_areas": ({"gap": found("price_gap", follows="age")}, "Largely the same gap as Age."),
    "not_traced": ({}, "Not traced to one cause."),
    "gap_beyond_claims": (
        GREEN | {"more": [found("gap_beyond_claims")]},
        "Men pay £40 more than claims bear out.",
    ),
    "proxy_effect": (PROXYING, "factors stand in for Sex."),
    "claims_out_of_line": (OUT_OF_LINE, "Men claim 20% less than their price allows for."),
    "flagged": (UNTAILORED, "Flagged: Renewal gap against the reference group's, for men."),
    "part_borne_out": (claims(1.03, 1.01, 1.05), "part_borne_out 12"),
    "part_not_borne_out": (claims(1.03, 1.01, 1.05), "part_not_borne_out 28"),
    "part_unknown": (claims(1.06, 1.01, 1.11), "part_unknown 16"),
    "not_costed": ({}, "No change to the price has been costed."),
    "renewal_gap": ({"more": [book("renewal_gap")]}, "pay **£40** a year more than new ones"),
    "renewal_gap_in_part": (
        {"more": [book("renewal_gap", subject="job", group="Web")]},
        "Where Job is “Web”, renewing",
    ),
    "renewals_alike": ({"more": [book("renewal_gap", "green")]}, "much the same as new ones"),
    "renewal_unsettled": ({"more": [book("renewal_gap", "insufficient")]}, "pay more is not settled"),
    "enbp_breaches": (BREACHES, "150 renewals are above their own new business price, by £1,800.00 in all."),
    "no_enbp_breach": ({"more": [book("enbp", "green", value=0.0)]}, "No renewal tested is above"),
    "no_change": (GREEN, "No price change is indicated."),
    "remove_direct_use": (advised("direct_use"), "Reprice without Sex"),
    "remove_proxy_effect": (advised("proxy_effect"), "the price that stands in for Sex."),
    "reprice_beyond_claims": (advised("beyond_claims"), "Reprice what the claims do not bear out."),
    "follows_risk": (advised("follows_risk"), "may keep it and record why"),
    "risk_unsettled": (advised("unsettled"), "cannot yet say whether to reprice"),
    "tariff_meets_limits": (tariff(), "Flatter rates for Job would bring each gap"),
    "tariff_narrows": (tariff(met=False), "would narrow the gap, but not enough"),
    "money_moves": (tariff(), "**£810,000** a year more in all, and others that much less. 4% of"),
    "premiums_move": (tariff(method="least_change_loading"), "rising or falling by 2.0%"),
    "accuracy_falls": (tariff(), "1.0% worse at telling"),
    "accuracy_holds": (tariff(high=0.001), "claims about as well"),
    "keep_price": (pick(0.01, **WEIGHTS), "keeps the present price"),
    "pick_moves": (pick(5.0, **WEIGHTS), "would move £50,000 a year"),
    "covers": ({}, "Covers 1,000 policies starting from January 2025 to June 2025."),
    "not_cleared": ({"gap": found("price_gap", "insufficient")}, "too little data for a pass"),
    "reference_model": ({"spec": {"models": {"paid": {"fit": "glm"}}}}, "not one that the firm charges"),
    "set_aside": (unseen("set_aside", "M"), "Of men, 20% had no usable price"),
    "unknown_attribute": (unseen("unknown_attribute"), "Sex is unknown for 20%"),
    "unknown_tenure": (unseen("unknown_tenure"), "Tenure is unknown for 20%"),
    "poor_surrogate": ({"facts": {"explanation": {"fidelity": 0.6}}}, "explain only 60% of the price"),
    "not_tested": (
        {"more": [found("calibration", "not_tested")]},
        "Not tested: claims, race, age, disability and religion.",
    ),
}
AGE = {"protected": {"sex": {"characteristic": "age"}}}
DRAFT = {"protected": {"sex": {"characteristic": "age", "permitted": "DRAFT"}}}
ACTIONS = {
    "remove_attribute": (
        {"more": [found("flip", value=0.5)]},
        "Take Sex out of the model. It changes the price of 50%",
    ),
    "remove_or_justify_attribute": ({"more": [found("flip")], "spec": AGE}, "or record why it may be used"),
    "trace_attribute": ({"more": [found("direct_use")]}, "or show what other input"),
    "trace_segment": (SEGMENTED, "the mark-up by Sex where Job is"),
    "review_breaches": (BREACHES, "Correct the 150 renewals"),
    "explain_renewal_gap": ({"more": [book("renewal_gap")]}, "why renewing and new customers"),
    "explain_renewal_disparity": (UNTAILORED, "new business differs by Sex"),
    "find_loading": (LOADING, "Find the mark-up by Sex"),
    "justify_loading": (LOADING | {"loading_split": split(job=29, rest=1)}, "the premium's mark-up by Job"),
    "justify_factor": (factor(), "Justify, change or remove the factor Job."),
    "record_factor": (factor("r2", "amber"), "Record why the factor Job stays"),
    "carry_out_factor_action": (
        justified(reason="Risk", action="Merge it.", owner="CRO"),
        "Job: Merge it. | CRO",
    ),
    "review_justification": (justified(reason="Risk", review_by="2020-01-31"), "31 January 2020 (overdue)"),
    "decide_proxy_effect": (PROXYING, "stop factors standing in for Sex"),
    "explain_claims": (OUT_OF_LINE, "claims are out of line with price by Sex"),
    "review_unfounded_gap": ({"more": [found("gap_beyond_claims")]}, "Remove the gap by Sex"),
    "justify_gap": ({}, "gap by Sex serves a legitimate aim"),
    "record_risk": (claims(1.3, 1.2, 1.4), "Record that claims bear out the gap by Sex"),
    "investigate": ({"more": [found("direct_effect")]}, "Find the cause of the finding"),
    "confirm_permitted": ({"spec": DRAFT}, "The one in the spec is a draft."),
    "fill_in_rows": (unseen("set_aside"), "Fill in the rows"),
    "gather_data": ({"gap": found("price_gap", "insufficient")}, "gather more data"),
    "set_weights": (pick(5.0), "Set the firm's own weights"),
    "adopt_thresholds": ({}, "Adopt or replace the thresholds"),
    "state_lawful_basis": ({}, "State the firm's legal basis"),
}


class Chart:
    def stacked(self, name, bars, legend, unit):
        return " ".join(f"{bar['series']} {bar['value']:.0f}" for bar in bars)


def rendered(template, gap=None, more=(), about=None, facts=None, spec=None, **tables):
    portfolio = {"factors": ["job", "age"], "claim_amount": "amount"}
    keys = {"portfolio": portfolio, "protected": {"sex": {}}, "models": {"paid": {"column": "price"}}}
    settings = parse_spec(keys | {"renewal": {"tenure": "tenure"}} | (spec or {}), Path())
    tables["findings"] = [gap or found("price_gap"), *more]
    tables["reconciliation_groups"] = [{"attribute": "sex", "group": g, "reason": "audited"} for g in "FM"]
    frames = {
        name: pl.DataFrame([dict.fromkeys(TABLES[name].columns) | row for row in rows], strict=False)
        for name, rows in tables.items()
    }
    facts = {
        "policies": 1_000,
        "audited": "paid",
        "period": {"first_start": "2025-01", "last_start": "2025-06"},
        "prices": [{"name": "paid", "predicts": "cost", "mean": 400.0}],
        "attributes": [
            {"name": "sex", "kind": "category", "reference": "F", "permitted": False} | (about or {})
        ],
    } | (facts or {})
    for name, draw in (("conclusions", conclusions), ("actions", actions)):
        frames[name] = draw(Tables(frames), facts, settings)
    return frames, render_text(template, AuditResult(frames, facts), settings, chart=Chart())


def test_every_code_has_its_case():
    assert (set(CONCLUSIONS), set(ACTIONS)) == (set(Conclusion), set(Action))


@pytest.mark.parametrize("code", CONCLUSIONS)
def test_conclusion(code):
    evidence, sentence = CONCLUSIONS[code]
    tables, page = rendered("sections/summary.md.j2", **evidence)
    assert code in tables["conclusions"]["code"]
    assert sentence in page


@pytest.mark.parametrize("code", ACTIONS)
def test_action(code):
    evidence, sentence = ACTIONS[code]
    tables, page = rendered("sections/actions.md.j2", **evidence)
    assert code in tables["actions"]["code"]
    assert sentence in page


def test_a_row_has_its_attributes_worst_status_and_says_why():
    tables, page = rendered("sections/summary.md.j2", **GREEN | factor())
    assert tables["conclusions"].filter(topic="who")["status"].to_list() == ["red"]
    assert "Red** | No material gap on average. | \N{EN DASH} | Single factors still move prices." in page


def test_a_pick_under_default_weights_stays_off_page_one():
    assert "balance of accuracy" not in rendered("sections/summary.md.j2", **pick(5.0))[1]
