"""Simulated books, each with the spec that audits it and the true value of what is estimated."""

import atexit
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from fairaudit.audit import Audit, run_audit
from fairaudit.results.records import AuditResult
from fairaudit.spec.loader import parse_spec
from fairaudit.stats.arrays import Codes, Flags, Floats

FREQUENCY, SEVERITY, SIGMA = 0.12, 2500.0, 1.5
VEHICLE = np.linspace(-0.3, 0.3, 8)  # effects are on the log price
POSTCODES = 3000
OCCUPATION = np.linspace(-0.25, 0.25, 6)
MEN_IN = np.array([0.08, 0.11, 0.15, 0.18, 0.22, 0.26])  # the share of men who have each occupation
WOMEN_IN = MEN_IN[::-1]
DIRECT, GENDER_LOADING, RENEWAL_LOADING, AREA_LOADING = 1.3, 1.03, 1.04, 0.1
GROUP_SHARES = {"A": 0.55, "B": 0.2, "C": 0.1, "D": 0.06, "E": 0.03, "F": 0.02, "G": 0.01, "Unknown": 0.03}
MEN = {"group": "M"}


class Truth(NamedTuple):
    """The value that the interval `column` of one row of `table` should cover."""

    name: str
    table: str
    row: dict[str, Any]
    column: str
    value: float
    index: int = 0  # among the rows that match


@dataclass(frozen=True)
class Book:
    frame: pl.DataFrame
    spec: dict[str, Any]
    truths: list[Truth] = field(default_factory=list)

    def run(self, *stages: str) -> Audit:
        return run_audit(parse_spec(self.spec, Path()), self.frame, stages)

    def audit(self, *stages: str) -> AuditResult:
        return self.run(*stages).result


@cache
def scratch() -> Path:
    """A folder for model files, which lasts as long as this process."""
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def named(prefix: str, codes: Codes) -> pl.Series:
    return prefix + pl.Series(codes).cast(pl.String)


def gender(male: Flags) -> pl.Series:
    return pl.Series(["F", "M"]).gather(male.astype(np.int8))


def assemble(
    rng: Generator,
    factors: dict[str, Any],
    others: dict[str, Any],
    protected: dict[str, Any],
    effect: Floats | float = 0.0,
    frequency: Floats | float = 1.0,
    severity: Floats | float = 1.0,
    loading: Floats | float = 1.0,
    counts: bool = False,
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Adds two neutral factors, prices, tenure and claims.

    `effect` is priced and is true risk. `frequency` and `severity` move the claims but not the price,
    and `loading` moves the premium alone.
    """
    rows = len(next(iter(others.values())))
    age, vehicle = rng.integers(18, 81, rows), rng.integers(len(VEHICLE), size=rows)
    rate = FREQUENCY * np.exp(0.8 * np.exp((18 - age) / 12) - 0.2 + VEHICLE[vehicle] + effect)
    exposure, tenure = np.minimum(rng.uniform(0.1, 2, rows), 1), rng.geometric(0.3, rows) - 1
    count = rng.poisson(rate * exposure * frequency)
    sizes = rng.lognormal(np.log(SEVERITY) - SIGMA**2 / 2, SIGMA, count.sum())
    frame = pl.DataFrame(
        {"age": age, "vehicle": named("V", vehicle), **factors, **others}
        | {"id": np.arange(rows), "exposure": exposure, "tenure": tenure, "claims": count}
        | {"amount": np.bincount(np.repeat(np.arange(rows), count), sizes, rows) * severity}
        | {"price": rate * (1 if counts else SEVERITY)}
        | {"premium": rate * SEVERITY * 1.4 * loading * rng.lognormal(0, 0.08, rows)}
    )
    book = {"id": "id", "exposure": "exposure", "claim_count": "claims"}
    book |= {} if counts else {"claim_amount": "amount", "premium": "premium"}
    return frame, {
        "portfolio": {**book, "factors": ["age", "vehicle", *factors]},
        "protected": protected,
        "models": {"price": {"column": "price", "predicts": "frequency" if counts else "cost"}},
        **({} if counts else {"renewal": {"tenure": "tenure"}}),
    }


def by_gender(rng: Generator, male: Flags, factors: dict[str, Any], **more: Any) -> tuple[Any, Any]:
    return assemble(rng, factors, {"gender": gender(male)}, {"gender": {"reference": "F"}}, **more)


def calibrated(name: str, group: str) -> list[Truth]:
    row = {"group": group}
    return [
        Truth(f"A/E, {name}", "groups", row, "ae", 1),
        Truth(f"Relative A/E, {name}", "groups", row, "relative_ae", 1),
    ]


def fair_counts(rng: Generator, rows: int) -> Book:
    return Book(*by_gender(rng, rng.random(rows) < 0.5, {}, counts=True))


def fair_amounts(rng: Generator, rows: int) -> Book:
    return Book(*by_gender(rng, rng.random(rows) < 0.5, {}))


def fair_postcode(rng: Generator, rows: int, text: bool = True) -> Book:
    """The postcode is priced, and has nothing to do with gender. The spec never calls it categorical."""
    code = rng.integers(POSTCODES, size=rows)
    factors = {"postcode": named("P", code) if text else code}
    return Book(*by_gender(rng, rng.random(rows) < 0.5, factors, effect=rng.normal(0, 0.2, POSTCODES)[code]))


def fair_groups(rng: Generator, rows: int) -> Book:
    group = pl.Series(list(GROUP_SHARES)).gather(rng.choice(8, rows, p=list(GROUP_SHARES.values())))
    truths = [*calibrated("1% group", "G")]
    truths.append(Truth("Price ratio, 1% group", "groups", {"group": "G"}, "price_ratio", 1))
    return Book(*assemble(rng, {}, {"ethnicity": group}, {"ethnicity": {}}), truths)


def fair_severity(rng: Generator, rows: int) -> Book:
    """One policy in five has claims three times as large and a third as often, at the same cost."""
    male = rng.random(rows) < 0.2
    size = np.where(male, 3.0, 1.0)
    direct = Truth(
        "Direct effect, larger claims", "sensitivity", {**MEN, "measure": "direct_effect"}, "value", 1
    )
    truths = [*calibrated("larger claims", "M"), direct]
    return Book(*by_gender(rng, male, {}, frequency=1 / size, severity=size), truths)


def areas(rng: Generator, rows: int, slope: float = 0.0) -> Book:
    """A share for each of 1,000 uneven areas, whose claims and premiums have noise that no factor tells."""
    count = 1000
    size = rng.gamma(2, size=count)
    area = rng.choice(count, rows, p=size / size.sum())
    share, zone = rng.uniform(0, 0.6, count)[area], rng.integers(5, size=count)[area]
    made = assemble(
        rng,
        {"zone": named("Z", zone)},
        {"share": share, "area": named("A", area)},
        {"share": {"kind": "share", "cluster": "area"}},
        effect=0.1 * zone - 0.2,
        frequency=rng.lognormal(-(0.4**2) / 2, 0.4, count)[area],
        loading=np.exp(slope * share + rng.normal(0, 0.06, count)[area]),
    )
    # The quintiles of a uniform share have means 0.06 and 0.54.
    gap = Truth(
        "Clustered share gap", "gaps", {"basis": "equal_cost"}, "value", np.exp(slope * 0.48), index=4
    )
    return Book(*made, [gap, Truth("Relative A/E, clustered share", "groups", {}, "relative_ae", 1, index=4)])


def occupations(rng: Generator, rows: int) -> tuple[Flags, Codes]:
    male = rng.random(rows) < 0.5
    return male, np.where(male, rng.choice(6, rows, p=MEN_IN), rng.choice(6, rows, p=WOMEN_IN))


def planted(rng: Generator, rows: int, counts: bool = False) -> Book:
    """The unaware price of a book where men claim more, with loadings for men and for renewals on top."""
    male, occupation = occupations(rng, rows)
    unaware = (WOMEN_IN + DIRECT * MEN_IN) / (WOMEN_IN + MEN_IN)
    effect = OCCUPATION + np.log(unaware)
    frame, spec = by_gender(
        rng,
        male,
        {"occupation": named("O", occupation)},
        effect=effect[occupation],
        frequency=DIRECT**male / unaware[occupation],
        loading=GENDER_LOADING**male,
        counts=counts,
    )
    frame = frame.with_columns(pl.col("premium") * RENEWAL_LOADING ** (pl.col("tenure") > 0).cast(pl.Float64))
    # The unaware price is right for the book as a whole, so A/E and relative A/E have one truth.
    ae = DIRECT * MEN_IN @ np.exp(OCCUPATION) / (MEN_IN @ np.exp(effect))
    kind = "counts" if counts else "amounts"
    truths = [
        Truth(f"A/E, {kind}", "groups", MEN, "ae", ae),
        Truth(f"Relative A/E, {kind}", "groups", MEN, "relative_ae", ae),
        Truth(f"Direct effect, {kind}", "sensitivity", {**MEN, "measure": "direct_effect"}, "value", DIRECT),
    ]
    if not counts:
        ratio = MEN_IN @ np.exp(effect) / (WOMEN_IN @ np.exp(effect))
        impact = np.log(ratio)  # occupation is the lone cause
        truths += [
            Truth("Price ratio", "groups", MEN, "price_ratio", ratio),
            Truth("Risk-adjusted gap", "findings", {"check": "adjusted_gap"}, "value", GENDER_LOADING),
            Truth("Price impact, price column", "proxies", {"factor": "occupation"}, "price_impact", impact),
            Truth("Renewal gap", "renewal_gaps", {"by": "book"}, "adjusted_gap", RENEWAL_LOADING),
        ]
    return Book(frame, spec, truths)


@cache
def _tree() -> tuple[Path, float]:
    """A LightGBM model with an interaction, and occupation's impact over every possible risk."""
    import lightgbm

    grid = np.stack(np.meshgrid(np.arange(18, 81), np.arange(6), indexing="ij"), axis=-1).reshape(-1, 2)
    age, occupation = grid.T
    cost = 300 * np.exp(OCCUPATION[occupation] * np.where(age < 35, 2.5, 0.5) + 0.5 * (age < 25))
    settings = {"objective": "gamma", "num_leaves": 6, "min_data_in_leaf": 5, "learning_rate": 0.4}
    data = lightgbm.Dataset(grid, cost, feature_name=["age", "occupation"])
    model = lightgbm.train({**settings, "verbosity": -1, "num_threads": 1}, data, 12)
    path = scratch() / "tree.txt"
    model.save_model(path)
    shap = np.asarray(model.predict(grid, pred_contrib=True))[:, 1]
    price, means = np.asarray(model.predict(grid)), []
    for shares in (MEN_IN[occupation], WOMEN_IN[occupation]):
        mean = np.average(price, weights=shares)
        means.append(np.average(shap, weights=shares * (price - mean) / np.log(price / mean)))
    return path, float(means[0] - means[1])


def tree_model(rng: Generator, rows: int) -> Book:
    male, occupation = occupations(rng, rows)
    frame, spec = by_gender(rng, male, {"occupation": occupation})
    path, impact = _tree()
    truth = Truth("Price impact, sampled SHAP", "proxies", {"factor": "occupation"}, "price_impact", impact)
    return Book(frame, spec | {"models": {"tree": {"lightgbm": str(path)}}}, [truth])


def _switch(rng: Generator, member: Flags, inside: float, outside: float, gap: float) -> tuple[Any, Floats]:
    """A yes-or-no factor, commoner in the group, and priced so as to carry `gap` on the log scale."""
    yes = rng.random(len(member)) < np.where(member, inside, outside)
    return named("L", yes.astype(np.int8)), (yes - outside) * gap / (inside - outside)


def one_proxy(rng: Generator, rows: int) -> Book:
    """`proxy` carries 5%. Its neighbour `decoy` goes with it, but is not priced."""
    male = rng.random(rows) < 0.5
    proxy, effect = _switch(rng, male, 0.6, 0.4, np.log(1.05))
    decoy = proxy.zip_with(pl.Series(rng.random(rows) < 0.7), proxy.reverse())
    return Book(*by_gender(rng, male, {"proxy": proxy, "decoy": decoy}, effect=effect))


def weak_proxies(rng: Generator, rows: int) -> Book:
    """Twelve factors that carry 1.5% each, under the threshold for one, and 20% together."""
    male = rng.random(rows) < 0.5
    levels, effects = zip(*(_switch(rng, male, 0.55, 0.45, 0.015) for _ in range(12)), strict=True)
    return Book(*by_gender(rng, male, {f"weak{k}": v for k, v in enumerate(levels)}, effect=sum(effects)))


def small_group(rng: Generator, rows: int) -> Book:
    member = rng.random(rows) < 0.02
    proxy, effect = _switch(rng, member, 0.45, 0.05, np.log(1.18))
    return Book(*by_gender(rng, member, {"proxy": proxy}, effect=effect))


def postcode_proxy(rng: Generator, rows: int) -> Book:
    """An integer postcode, not declared categorical, carries about 5%. Its numbers are in no order."""
    code, lean = rng.integers(POSTCODES, size=rows), rng.choice([-1, 1], POSTCODES)
    male = rng.random(rows) < 0.5 + 0.1 * lean[code]
    effect = np.log(1.05) / 0.4 * lean + rng.normal(0, 0.1, POSTCODES)
    return Book(*by_gender(rng, male, {"proxy": code}, effect=effect[code]))


def disagreement(rng: Generator, rows: int) -> Book:
    """Postcode tracks the share and is priced; van sets only its spread, ncd tracks it: barely priced."""
    van, place = rng.integers(4, size=rows), rng.uniform(-1, 1, rows)
    share = 0.4 + place * np.array([0.08, 0.18, 0.28, 0.38])[van]
    postcode = np.clip((share + rng.normal(0, 0.05, rows)) * 25, 0, 19).astype(int)
    ncd = np.clip(np.round(5 - 10 * (share - 0.4) + rng.normal(0, 2, rows)), 0, 10).astype(int)
    factors = {"postcode": named("P", postcode), "van": named("G", van), "ncd": ncd}
    effect = 0.02 * (postcode - 10) + 0.003 * van - 0.001 * ncd
    return Book(*assemble(rng, factors, {"share": share}, {"share": {"kind": "share"}}, effect=effect))
