"""The spec: every key, its default and what it means."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from fairaudit import limits

Predicts = Literal["cost", "frequency", "severity"]
Key = tuple[str | int, ...]
Name = Annotated[str, Field(min_length=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
COMPOSITES = ("product", "sum", "blend")
SOURCES = ("column", "lightgbm", "xgboost", "catboost", "sklearn", "rating_table", "fit", *COMPOSITES)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_empty(cls, data: Any) -> Any:
        """In YAML a key with nothing under it is null, where its writer meant an empty section or list."""
        if not isinstance(data, dict):
            return {} if data is None else data
        lists = {name for name, field in cls.model_fields.items() if field.default in ([], {})}
        return {key: value for key, value in data.items() if value is not None or key not in lists}

    @field_validator("*")
    @classmethod
    def _either_slash(cls, value: Any) -> Any:
        """A spec, pack or export saved on Windows has backslashes in its paths."""
        if isinstance(value, list):
            return [cls._either_slash(item) for item in value]
        return Path(str(value).replace("\\", "/")) if isinstance(value, Path) else value


class ClaimsSpec(Section):
    path: Path = Field(description="A table with one row a claim, in any format that the book may have.")
    id: Name | None = Field(default=None, description="Its policy id column. Default: `portfolio.id`.")
    amount: Name | None = Field(
        default=None, description="Its claim amount column. Without one, the claims are only counted."
    )
    date: Name | None = Field(
        default=None,
        description="Its accident date column, which puts each claim on the row that covered it.",
    )
    peril: Name | None = Field(default=None, description="Its column of perils, as the models name them.")


class PortfolioSpec(Section):
    path: Path | None = Field(
        default=None,
        description="The book: a Parquet, CSV or xlsx file, a folder of parts, a Delta table or a glob. "
        "Only the Python API, given a frame, does without it.",
    )
    sheet: Name | None = Field(default=None, description="The sheet to read, in a workbook with several.")
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark of numbers held as text. Default: the one the book shows."
    )
    id: Name | None = Field(default=None, description="Policy id column. Rows that share one are one policy.")
    exposure: Name | None = Field(default=None, description="Exposure column. Default: one year a row.")
    exposure_unit: Literal["years", "months", "days"] = Field(
        default="years", description="The unit of `exposure`. A year is 365.25 days."
    )
    max_exposure: float = Field(
        default=5.0, gt=0, le=1e9, description="The most years that one row can cover."
    )
    claim_count: Name | None = Field(default=None, description="Column of claim counts over the exposure.")
    claim_amount: Name | None = Field(default=None, description="Column of claim totals over the exposure.")
    claims: ClaimsSpec | None = Field(default=None, description="Claims held in a file of their own.")
    development: dict[Annotated[int, Field(ge=1900, le=2200)], Annotated[float, Field(gt=0, le=100)]] = Field(
        default={},
        description="Factors that take claims to ultimate, by accident year, or else by the row's year. "
        "A year that is not listed has 1.",
    )
    premium: Name | None = Field(
        default=None, description="Column of annual premiums charged. With no `models`, it is audited."
    )
    price_steps: list[Name] = Field(
        default=[],
        max_length=limits.MODELS,
        description="Columns of annual prices, in order, between the audited model and the premium.",
    )
    premium_tax: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="The rate of tax that the premium, the ENBP and the price steps include, such as 0.12. "
        "It is taken out of margins and loss ratios.",
    )
    expected_cost: Name | None = Field(
        default=None,
        description="The model or column of annual expected cost. Default: the first cost model.",
    )
    holdout: Name | None = Field(
        default=None, description="Column that is true for rows that the firm's models were not trained on."
    )
    date: Name | None = Field(
        default=None,
        description="Column of the dates on which each row's cover starts. It runs for its exposure.",
    )
    date_format: Name | None = Field(
        default=None, description="How dates are written, such as `%d/%m/%Y`, where the values leave it open."
    )
    factors: list[Name] = Field(min_length=1, max_length=limits.FACTORS, description="The rating factors.")
    categorical: list[Name] = Field(default=[], description="Numeric columns whose values are labels.")
    numeric: list[Name] = Field(default=[], description="Columns that are quantities, and never labels.")
    filter: Name | None = Field(
        default=None,
        max_length=limits.FILTER_CHARACTERS,
        description="A SQL condition that a row must meet, such as `product = 'Motor' AND year >= 2025`.",
    )
    lawful_basis: str | None = Field(
        default=None, description="The firm's lawful basis for using the protected data, for the pack."
    )

    @property
    def has_counts(self) -> bool:
        return self.claim_count is not None or self.claims is not None

    @property
    def has_amounts(self) -> bool:
        return self.claim_amount is not None or (self.claims is not None and self.claims.amount is not None)


class AttributeSpec(Section):
    characteristic: str | None = Field(
        default=None, description="The protected characteristic that the column stands for, such as `sex`."
    )
    kind: Literal["category", "share", "probability"] = Field(
        default="category",
        description="A `share` is an area's fraction, and a `probability` a customer's of being in a group. "
        "Each runs from 0 to 1, and is banded by quintile.",
    )
    reference: Name | None = Field(
        default=None,
        description="The group that others are compared with; for bands, its label or a number in it. "
        "Default: the group with most exposure, or a share's lowest quintile.",
    )
    bands: list[float] | None = Field(
        default=None,
        min_length=1,
        max_length=limits.GROUPS - 1,
        description="Rising cut points for a number such as age. Each starts a band.",
    )
    cluster: Name | None = Field(default=None, description="Column of areas by which to cluster intervals.")
    controls: list[Name] = Field(default=[], description="Columns to hold equal when measuring its gap.")
    permitted: Name | None = Field(
        default=None,
        description="Why the firm may rate on it. That excuses its raw gap, and never a gap beyond cost or "
        "claims. Refused for sex and race.",
    )
    marker: bool = Field(
        default=False,
        description="A marker such as payment method or deprivation, not a protected attribute. It is never "
        "corrected. Unless it is a share, it is judged at equal expected cost, where there is one.",
    )

    label: Name | None = Field(default=None, description="Its name in the pack, such as `Sex`.")
    group_labels: dict[str, Name] = Field(
        default={},
        description="Each group's name in a sentence, such as `F: women`. A share's fifths are `Q1` to `Q5`.",
    )

    @field_validator("group_labels", mode="before")
    @classmethod
    def _keys_as_text(cls, value: Any) -> Any:
        return {cls._as_text(k): v for k, v in value.items()} if isinstance(value, dict) else value

    @field_validator("reference", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, bool | int | float) else value


class ModelSpec(Section):
    column: Name | None = Field(default=None, description="A column of the book that holds its annual rates.")
    lightgbm: Path | None = Field(default=None, description="A LightGBM model, saved as text.")
    xgboost: Path | None = Field(default=None, description="An XGBoost model, saved as JSON or UBJSON.")
    catboost: Path | None = Field(default=None, description="A CatBoost model, in its native format.")
    sklearn: Path | None = Field(default=None, description="A scikit-learn pipeline, saved with skops.")
    rating_table: Path | None = Field(default=None, description="A rating table, as CSV or xlsx.")
    fit: Literal["gbm", "glm"] | None = Field(
        default=None, description="Fit it to the claims, without protected columns, and score it out of fold."
    )
    product: list[Name] | None = Field(
        default=None, min_length=2, description="Models to multiply: a frequency and a severity."
    )
    sum: list[Name] | None = Field(
        default=None, min_length=2, description="Models to add up, such as one for each peril."
    )
    blend: dict[str, Weight] | None = Field(
        default=None, min_length=1, description="Models to average, with weights that sum to 1."
    )
    predicts: Predicts = Field(
        default="cost",
        description="What its output is. A sum or blend follows its parts, and a fitted model predicts "
        "frequency where the book has claim counts and no amounts.",
    )
    peril: Name | None = Field(default=None, description="The peril that it prices, as the claims name it.")
    offset: bool | None = Field(
        default=None,
        description="Whether an XGBoost model was trained with log exposure as its `base_margin`. "
        "Default: whichever matches `check_column`.",
    )
    check_column: Name | None = Field(
        default=None, description="Column of the firm's own scores. The run stops unless ours match."
    )
    flipped: dict[str, Name] = Field(
        default={},
        description="By attribute, a column of the same model's rates with that attribute changed.",
    )

    @field_validator("peril", mode="before")
    @classmethod
    def _code_as_text(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @property
    def parts(self) -> list[str]:
        """The models that it is built from."""
        return [*(self.product or ()), *(self.sum or ()), *(self.blend or ())]


class Threshold(Section):
    amber: float = Field(gt=0, le=1, description="The size, as a fraction, from which a finding is amber.")
    red: float = Field(gt=0, le=1, description="The size from which it is red.")


def _threshold(amber: float, red: float, description: str) -> Any:
    # model_construct spares start-up a validator of its own for this class.
    return Field(default=Threshold.model_construct(amber=amber, red=red), description=description)


class Thresholds(Section):
    price_gap: Threshold = _threshold(0.05, 0.10, "A group's mean price against the reference group's.")
    adjusted_gap: Threshold = _threshold(0.02, 0.05, "The same gap at equal expected cost.")
    direct_use: Threshold = _threshold(0.005, 0.01, "The same gap between policies alike on every factor.")
    segment_gap: Threshold = _threshold(0.02, 0.05, "A gap in one part of the book, beyond that in the rest.")
    gap_beyond_claims: Threshold = _threshold(0.05, 0.10, "The price gap over the gap in claims.")
    renewal_gap: Threshold = _threshold(0.02, 0.05, "Renewals against new business, at equal expected cost.")
    calibration: Threshold = _threshold(0.10, 0.20, "A group's actual over expected, against the book's.")
    price_impact: Threshold = _threshold(0.02, 0.05, "The price gap that one factor carries.")
    joint_impact: Threshold = _threshold(0.05, 0.10, "The price gap that all factors carry together.")
    proxy_effect: Threshold = _threshold(
        0.01, 0.03, "The proxy effect, over the most affected group's price."
    )
    r2: float = Field(default=0.10, gt=0, le=1, description="Proxy R² from which a factor is associated.")
    mutual_information: float = Field(default=0.05, gt=0, description="Likewise mutual information, in nats.")
    shap_score: float = Field(default=0.5, gt=0, le=1, description="Likewise the SHAP score.")
    flip_share: float = Field(
        default=0.0, ge=0, le=1, description="The share of exposure that may move in the flip test."
    )
    enbp_share: float = Field(
        default=0.0, ge=0, le=1, description="The share of renewals that may be priced above their ENBP."
    )
    reason: str | None = Field(default=None, description="Why the firm chose these thresholds.")
    owner: str | None = Field(default=None, description="Who chose them.")

    @field_validator("*", mode="before")
    @classmethod
    def _keep_other_default(cls, value: Any, info: Any) -> Any:
        default = cls.model_fields[info.field_name].default
        return (
            {**dict(default), **value}
            if isinstance(default, Threshold) and isinstance(value, dict)
            else value
        )


class Principle(Section):
    measure: Literal["mean", "es", "distortion"] = Field(
        default="mean", description="The mean, expected shortfall, or a step distortion of the loss's ranks."
    )
    alpha: float = Field(default=0.95, gt=0, lt=1, description="The level of expected shortfall.")
    loading: float = Field(
        default=1.0, ge=0, le=1, description="The weight on expected shortfall; the rest is on the mean."
    )
    breaks: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        default=[],
        max_length=limits.DISTORTION_STEPS - 1,
        description="Rising ranks where a distortion steps.",
    )
    weights: list[Weight] = Field(default=[], description="The height of each step: one more than `breaks`.")


class SensitivitySpec(Section):
    principle: Principle = Field(default_factory=Principle, description="The premium principle.")
    segments: list[Name] = Field(default=[], description="Columns by which to break down the sensitivity.")


class CorrectionSpec(Section):
    rebalance: Literal["proportional", "additive", "kl"] = Field(
        default="proportional", description="How the discrimination-free price returns to the book's total."
    )
    priorities: dict[str, Weight] = Field(
        default={}, description="Each attribute's weight in the KL barycentre. Default: equal."
    )
    reason: str | None = Field(default=None, description="Why the firm chose these priorities.")
    owner: str | None = Field(default=None, description="Who chose them.")


class RemedySpec(Section):
    targets: dict[str, Annotated[float, Field(ge=0, lt=1)]] = Field(
        default={},
        description="By attribute, the widest gap in mean price to leave. Default: for a flagged gap, "
        "nine tenths of its amber threshold.",
    )
    factors: list[Name] | None = Field(
        default=None, min_length=1, description="The tables that may change. Default: the flagged factors'."
    )
    max_move: float | None = Field(
        default=None, gt=0, lt=1, description="The most by which any policy's price may rise or fall."
    )
    reason: str | None = Field(default=None, description="Why the firm chose these.")
    owner: str | None = Field(default=None, description="Who chose them.")


class ScenarioSpec(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a level may be a number

    drop: list[Name] = Field(default=[], description="Factors to stop rating on.")
    cap: dict[str, Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=2, max_length=2)]] = Field(
        default={}, description="By factor, the lowest and highest relativity, against the factor's mean."
    )
    shrink: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        default={}, description="By factor, the share of its log relativities to keep."
    )
    merge: dict[str, Annotated[list[Annotated[list[Name], Field(min_length=2)]], Field(min_length=1)]] = (
        Field(default={}, description="By factor, lists of levels that are each to share one relativity.")
    )


class Weights(Section):
    accuracy: Weight = Field(default=0.0, description="The weight on the Gini coefficient.")
    group: Weight = Field(default=0.0, description="The weight on group unfairness.")
    counterfactual: Weight = Field(default=0.0, description="The weight on counterfactual unfairness.")
    lipschitz: Weight | None = Field(default=None, description="Adds individual fairness, with this weight.")


class ParetoSpec(Section):
    candidates: list[Name] | None = Field(
        default=None,
        min_length=1,
        max_length=limits.CANDIDATES,
        description="Models and corrections to blend. Default: those that predict the same thing as the "
        "audited price and need no protected attribute.",
    )
    weights: Weights | None = Field(
        default=None,
        description="The firm's TOPSIS weights. Without them the pack labels its own as defaults.",
    )
    reason: str | None = Field(default=None, description="Why the firm chose these weights.")
    owner: str | None = Field(default=None, description="Who chose them.")
    tolerance: float = Field(
        default=0.05, ge=0, lt=1, description="The move in log price that counts as counterfactually unfair."
    )
    population: int = Field(default=100, ge=4, le=2_000, description="NSGA-II's population.")
    generations: int = Field(default=200, ge=1, le=10_000, description="NSGA-II's generations.")


class RenewalSpec(Section):
    tenure: Name = Field(description="Column of years with the firm.")
    new_business_tenure: int | None = Field(
        default=0, ge=0, le=9, description="The tenure of new business; `null` for a book of renewals only."
    )
    reference_tenure: int | None = Field(
        default=None,
        ge=0,
        le=9,
        description="The tenure with which later renewals are compared, such as 1 for the first renewal. "
        "Default: new business.",
    )
    enbp: Name | None = Field(default=None, description="Column of equivalent new business prices.")
    by: list[Name] = Field(default=[], description="Columns to break down by, such as channel and product.")
    period: Literal["month", "quarter", "year"] = Field(
        default="quarter", description="The periods into which `portfolio.date` is grouped."
    )


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Files = Annotated[list[Path], BeforeValidator(_listed), Field(max_length=limits.AREA_FILES)]


class ShareSpec(Section):
    table: Files = Field(
        min_length=1,
        description="A table of counts by area with a total, or several that cover different areas.",
    )
    groups: list[Name] = Field(
        min_length=1, description="The headings to count. Each table gives those it has."
    )
    characteristic: str | None = Field(default=None, description="The characteristic, such as `religion`.")
    controls: list[Name] = Field(
        default=[], description="Columns to hold equal, beside `geography.controls`."
    )


class GeographySpec(Section):
    postcode: Name | None = Field(default=None, description="Column of full postcodes. Needs `lookup`.")
    lsoa: Name | None = Field(default=None, description="Column of LSOA codes, in place of `postcode`.")
    lsoa_year: int | None = Field(
        default=None, description="2011 or 2021: the edition of `lsoa`, where its name and codes don't tell."
    )
    lookup: Path | None = Field(default=None, description="ONS's lookup from postcode to LSOA.")
    census: Files = Field(
        default=[],
        description="Ethnic group: TS021 by LSOA or MSOA, Scotland's UV201 by data zone, or a list of both.",
    )
    shares: dict[str, ShareSpec] = Field(
        default={},
        max_length=limits.ATTRIBUTES,
        description="Further shares of an area's residents. Each adds a column and attribute of its name.",
    )
    groups: list[Name] | None = Field(
        default=None,
        min_length=1,
        description="The ethnic groups in `minority_share`, such as `Black` or `Pakistani`. "
        "Default: every group but White.",
    )
    bridge: Path | None = Field(
        default=None, description="ONS's lookup from 2011 to 2021 LSOAs, for any input on 2011 codes."
    )
    deprivation: Path | None = Field(default=None, description="The Index of Multiple Deprivation, by LSOA.")
    deprivation_sheet: Name | None = Field(default=None, description="Its sheet, in a workbook with several.")
    deprivation_lsoa: Name | None = Field(
        default=None, description="Its column of LSOA codes. Default: the first that holds them."
    )
    deprivation_column: Name | None = Field(
        default=None, description="Its column to use. Default: the overall index's rank, score or decile."
    )
    deprivation_measure: Literal["rank", "score", "decile"] | None = Field(
        default=None, description="What that column holds. Default: what its name says."
    )
    controls: list[Name] = Field(default=[], description="Columns to hold equal when measuring area gaps.")

    @property
    def figures(self) -> list[str]:
        """The attributes that it adds."""
        return [
            *["minority_share"] * bool(self.census),
            *self.shares,
            *["deprivation"] * bool(self.deprivation),
        ]

    @field_validator("lsoa_year")
    @classmethod
    def _is_census_year(cls, year: int | None) -> int | None:
        if year not in (None, 2011, 2021):
            raise ValueError("write 2011 or 2021")
        return year


class Justification(Section):
    reason: str | None = Field(default=None, description="Why the factor is rated on.")
    causal_path: str | None = Field(default=None, description="How it comes to track a protected attribute.")
    action: str | None = Field(default=None, description="What the firm will do about it.")
    owner: str | None = Field(default=None, description="Who answers for it.")
    review_by: datetime.date | None = Field(default=None, description="When it is next reviewed.")


HEX_COLOUR = r"^#([0-9a-fA-F]{3}){1,2}$"


class ReportSpec(Section):
    logo: Path | None = Field(default=None, description="An image for the cover.")
    colour: str = Field(default="#16385c", pattern=HEX_COLOUR, description="The main colour, in quoted hex.")
    accent: str = Field(default="#c8641e", pattern=HEX_COLOUR, description="The second colour, likewise.")
    templates: Path | None = Field(
        default=None, description="A folder of templates that replace ours by name."
    )


class Spec(Section):
    title: Name = Field(default="Pricing fairness audit", description="The pack's title.")
    firm: str | None = Field(default=None, description="The firm's name.")
    as_of: datetime.date = Field(
        default_factory=datetime.date.today, description="The date of the audit. Default: today."
    )
    currency: Name = Field(default="GBP", max_length=8, description="The currency of prices and claims.")
    seed: int = Field(default=42, ge=0, lt=2**32, description="Seeds every fold, sample and search.")
    portfolio: PortfolioSpec = Field(description="The book, and the role of each column.")
    protected: dict[str, AttributeSpec] = Field(
        default={}, max_length=limits.ATTRIBUTES, description="The protected attributes, keyed by column."
    )
    models: dict[str, ModelSpec] = Field(
        default={},
        max_length=limits.MODELS,
        description="The models, keyed by name, each with one source. The first is audited. "
        "All give annual rates.",
    )
    segments: list[Name] = Field(
        default=[],
        max_length=limits.FACTORS,
        description="Columns to search for loadings and to break figures down by, beside the factors.",
    )
    thresholds: Thresholds = Field(
        default_factory=Thresholds, description="Where findings turn amber and red."
    )
    sensitivity: SensitivitySpec = Field(
        default_factory=SensitivitySpec, description="The sensitivity stage."
    )
    correction: CorrectionSpec = Field(default_factory=CorrectionSpec, description="The corrected prices.")
    remedy: RemedySpec = Field(default_factory=RemedySpec, description="The least-change tariff.")
    scenarios: dict[str, ScenarioSpec] = Field(
        default={},
        max_length=limits.SCENARIOS,
        description="Changes to the rating tables to price and audit, keyed by name.",
    )
    pareto: ParetoSpec = Field(
        default_factory=ParetoSpec, description="The search over blends, and the pick."
    )
    renewal: RenewalSpec | None = Field(default=None, description="Turns on the renewal pricing checks.")
    geography: GeographySpec | None = Field(
        default=None,
        description="Adds `lsoa`, `minority_share`, each share and `deprivation`, and audits them.",
    )
    justifications: dict[str, Justification] = Field(
        default={}, description="The firm's record for each rating factor, keyed by column."
    )
    labels: dict[str, Name] = Field(
        default={}, description="The pack's name for a factor, model, price step or other column."
    )
    report: ReportSpec = Field(default_factory=ReportSpec, description="The pack's look.")
    previous: Path | None = Field(default=None, description="An earlier pack to compare this one with.")

    _source: str = PrivateAttr("spec")
    _lines: dict[Key, int] = PrivateAttr(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        """Two specs that say the same are equal, wherever they were written."""
        return isinstance(other, Spec) and dict(self) == dict(other)

    def where(self, *key: str | int) -> str:
        """The place of a key, for an error message: `motor.yaml:12 (portfolio.factors)`."""
        return place(self._source, self._lines, key)

    def price_columns(self) -> Iterator[tuple[Key, str]]:
        """Each column that must hold a positive annual price, with the key that names it."""
        if self.portfolio.premium:
            yield ("portfolio", "premium"), self.portfolio.premium
        for n, step in enumerate(self.portfolio.price_steps):
            yield ("portfolio", "price_steps", n), step
        if self.portfolio.expected_cost and self.portfolio.expected_cost not in self.models:
            yield ("portfolio", "expected_cost"), self.portfolio.expected_cost
        # A term of a sum is nil for a policy without that cover.
        terms = {part for model in self.models.values() for part in model.sum or ()}
        for name, model in self.models.items():
            if model.column and name not in terms:
                yield ("models", name, "column"), model.column
            for attribute, column in model.flipped.items():
                yield ("models", name, "flipped", attribute), column


def place(source: str, lines: dict[Key, int], key: Key) -> str:
    known = next((key[:n] for n in range(len(key), 0, -1) if key[:n] in lines), None)
    line = f":{lines[known]}" if known else ""
    dotted = ".".join(part for part in key if isinstance(part, str))
    return f"{source}{line} ({dotted})" if dotted else source
