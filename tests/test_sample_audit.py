"""The sample audits find what docs/samples.md says was planted, and nothing else."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks.validation.trials import JUDGED, flagged
from fairaudit.audit import run_audit
from fairaudit.results.records import AuditResult
from fairaudit.spec.loader import load_spec

CONFIGS = Path(__file__).resolve().parents[1] / "configs"


def audited(name: str) -> AuditResult:
    return run_audit(load_spec(CONFIGS / f"{name}.yaml"), only=JUDGED).result


def proxies(result: AuditResult) -> dict[tuple[str, str], tuple[float, float]]:
    rows = result.tables["proxies"].filter(pl.col("pattern").is_not_null())
    return {(r["attribute"], r["factor"]): (r["r2"], np.expm1(r["price_impact"])) for r in rows.to_dicts()}


def near(r2: float, impact: float) -> tuple[object, object]:
    return pytest.approx(r2, abs=0.02), pytest.approx(impact, abs=0.002)


def test_motor() -> None:
    result = audited("motor")
    assert proxies(result) == {
        ("minority_share", "district"): near(0.58, 0.136),
        ("gender", "occupation"): near(0.30, 0.08),
        ("gender", "industry"): near(0.15, 0),
    }
    both = {(check, a) for check in ("price_gap", "factor", "joint") for a in ("gender", "minority_share")}
    # Sex is mispriced in every price band, so multicalibration may see it too.
    found = set(flagged(result).select("check", "attribute").rows()) - {("multicalibration", "gender")}
    assert found == both | {("calibration", "gender"), ("proxy_effect", "gender")}
    direct = result.findings.filter(check="direct_effect", attribute="gender").row(0, named=True)
    assert 1.2 < direct["low"] < 1.35 < direct["high"]


def test_home() -> None:
    result = audited("home")
    assert proxies(result) == {
        ("minority_share", "theft_zone"): near(0.29, 0.093),
        ("deprivation", "theft_zone"): near(0.17, 0.07),
    }
    checks = ("price_gap", "adjusted_gap", "factor", "joint")
    found = flagged(result).filter(pl.col("stage") != "renewal").select("check", "attribute")
    both = {(check, a) for check in checks for a in ("minority_share", "deprivation")}
    assert set(found.rows()) == both | {("direct_use", "minority_share")}
    walking = set(result.findings.filter(stage="renewal").select("check", "status").rows())
    assert walking == {("enbp", "red"), ("renewal_gap", "red"), ("renewal_disparity", "green")}
    assert result.tables["enbp"].select("breaches", "excess").row(0) == (240, 3323.83)
    assert result.tables["tenure"]["adjusted_gap"].to_numpy() == pytest.approx(
        np.exp(0.02 * np.arange(11)), rel=0.01
    )
    slope = result.tables["share_slopes"].filter(
        attribute="minority_share", price="charged_premium", basis="controlled"
    )
    assert slope["low"].item() < np.exp(0.015) < slope["high"].item()


def test_street() -> None:
    result = audited("street")
    tables = result.tables
    assert set(flagged(result).select("check", "attribute", "subject").rows()) == {
        ("price_gap", "gender", "charged_premium"),
        ("adjusted_gap", "gender", "charged_premium"),
        ("factor", "gender", "bought"),
        ("enbp", None, "charged_premium"),
    }
    steps = tables["price_steps"].filter(group="M")[1:]
    assert dict(steps.select("step", "step_gap").rows()) == pytest.approx(
        dict.fromkeys(steps["step"], 1) | {"optimised": 1.18 ** (0.55 - 0.15)}, abs=0.005
    )
    assert tables["conclusions"]["step"].drop_nulls().to_list() == ["optimised"]
    assert tables["actions"].filter(code="justify_loading")["subject"].to_list() == ["bought"]
    breaches = tables["enbp_years"].select("year", "enbp_breaches", "enbp_excess").rows()
    assert breaches == [("2023", 0, 0), ("2024", 150, 1800), ("2025", 0, 0)]
    assert (result.facts["years"], result.facts["uncovered_claims"]) == (3, 0)
    # Undeveloped, the last year's claims would be a fifth short.
    years = tables["years"].filter(attribute="gender").group_by("year").agg(pl.sum("actual", "expected"))
    assert (years["actual"] / years["expected"]).to_numpy() == pytest.approx(1, abs=0.1)
