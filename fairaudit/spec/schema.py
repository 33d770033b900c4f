"""The spec: every key, its default and what it means."""

from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

Predicts = Literal["cost", "frequency", "severity"]
CORRECTIONS = (
    "discrimination_free",
    "reweighted",
    "marginal",
    "kl_cell",
    "kl_book",
    "kl_barycentre",
    "without_proxies",
    "orthogonal",
    "multicalibrated",
    "transport",
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class ClaimsSpec(Section):
    path: Path
    id: str | None = None
    amount: str | None = None


class PortfolioSpec(Section):
    path: Path | None = None
    id: str | None = None
    exposure: str | None = None
    exposure_unit: Literal["years", "months", "days"] = "years"
    claim_count: str | None = None
    claim_amount: str | None = None
    claims: ClaimsSpec | None = None
    premium: str | None = None
    expected_cost: str | None = None
    holdout: str | None = None
    date: str | None = None
    factors: list[str]
    categorical: list[str] = []
    filter: str | None = None
    lawful_basis: str | None = None


class AttributeSpec(Section):
    characteristic: str | None = None
    kind: Literal["category", "share"] = "category"
    reference: str | None = None
    bands: list[float] | None = None
    cluster: str | None = None
    controls: list[str] = []
    permitted: str | None = None
    marker: bool = False


class ModelSpec(Section):
    column: str | None = None
    lightgbm: Path | None = None
    xgboost: Path | None = None
    catboost: Path | None = None
    sklearn: Path | None = None
    rating_table: Path | None = None
    fit: Literal["gbm", "glm"] | None = None
    product: list[str] | None = None
    blend: dict[str, float] | None = None
    predicts: Predicts = "cost"
    check_column: str | None = None
    flipped: dict[str, str] = {}


class Threshold(Section):
    amber: float
    red: float


class Thresholds(Section):
    price_gap: Threshold = Threshold(amber=0.05, red=0.10)
    adjusted_gap: Threshold = Threshold(amber=0.02, red=0.05)
    renewal_gap: Threshold = Threshold(amber=0.02, red=0.05)
    calibration: Threshold = Threshold(amber=0.10, red=0.20)
    price_impact: Threshold = Threshold(amber=0.02, red=0.05)
    joint_impact: Threshold = Threshold(amber=0.05, red=0.10)
    proxy_effect: Threshold = Threshold(amber=0.01, red=0.03)
    r2: float = 0.10
    mutual_information: float = 0.05
    shap_score: float = 0.5
    flip_share: float = 0.0
    enbp_share: float = 0.0
    reason: str | None = None
    owner: str | None = None


class Principle(Section):
    measure: Literal["mean", "es", "distortion"] = "mean"
    alpha: float = 0.95
    loading: float = 1.0
    breaks: list[float] = []
    weights: list[float] = []


class SensitivitySpec(Section):
    principle: Principle = Principle()
    segments: list[str] = []


class CorrectionSpec(Section):
    rebalance: Literal["proportional", "additive", "kl"] = "proportional"
    priorities: dict[str, float] = {}
    reason: str | None = None
    owner: str | None = None


class Weights(Section):
    accuracy: float = 0.0
    group: float = 0.0
    counterfactual: float = 0.0
    lipschitz: float | None = None


class ParetoSpec(Section):
    candidates: list[str] | None = None
    weights: Weights | None = None
    reason: str | None = None
    owner: str | None = None
    tolerance: float = 0.05
    population: int = 100
    generations: int = 200


class RenewalSpec(Section):
    tenure: str
    new_business_tenure: int | None = 0
    enbp: str | None = None
    by: list[str] = []
    period: Literal["month", "quarter", "year"] = "quarter"


class GeographySpec(Section):
    postcode: str | None = None
    lsoa: str | None = None
    lookup: Path | None = None
    census: Path
    bridge: Path | None = None
    deprivation: Path | None = None
    controls: list[str] = []


class Justification(Section):
    reason: str | None = None
    causal_path: str | None = None
    action: str | None = None
    owner: str | None = None
    review_by: date | None = None


class ReportSpec(Section):
    logo: Path | None = None
    colour: str = "#16385c"
    accent: str = "#c8641e"
    templates: Path | None = None


class Spec(Section):
    title: str = "Pricing fairness audit"
    firm: str | None = None
    as_of: date = Field(default_factory=date.today)
    currency: str = "GBP"
    seed: int = 42
    portfolio: PortfolioSpec
    protected: dict[str, AttributeSpec] = {}
    models: dict[str, ModelSpec] = {}
    thresholds: Thresholds = Thresholds()
    sensitivity: SensitivitySpec = SensitivitySpec()
    correction: CorrectionSpec = CorrectionSpec()
    pareto: ParetoSpec = ParetoSpec()
    renewal: RenewalSpec | None = None
    geography: GeographySpec | None = None
    justifications: dict[str, Justification] = {}
    report: ReportSpec = ReportSpec()
    previous: Path | None = None

    _source: str = PrivateAttr("spec")
    _lines: dict[tuple[str | int, ...], int] = PrivateAttr(default_factory=dict)

    def where(self, *key: str | int) -> str:
        """The place of a key, for an error message: `motor.yaml:12 (portfolio.factors)`."""
        known = next((key[:n] for n in range(len(key), 0, -1) if key[:n] in self._lines), None)
        line = f":{self._lines[known]}" if known else ""
        return f"{self._source}{line} ({'.'.join(k for k in key if isinstance(k, str))})"
