"""A UK private car book, and the tariff that prices it.

The tariff is the true expected cost given the factors. Sex moves the claims but not the tariff, so
the tariff is the unaware price: it picks up the effect of sex through occupation.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from . import draws
from .draws import Floats, Indices

FACTORS = (
    "driver_age",
    "ncd",
    "district",
    "occupation",
    "industry",
    "vehicle_group",
    "vehicle_age",
    "annual_mileage",
    "voluntary_excess",
    "parking",
    "fuel",
    "cover",
)
BASE_RATE = 400.0
SEVERITY = 2400.0
MALE_FREQUENCY = 1.35
LOADING = 1.4
DISTRICTS = 60
AREAS = 1500

# Each band starts at an edge; the first is open below and the last above.
BANDS = {
    "driver_age": ((21, 25, 30, 35, 50, 65, 75), (2.0, 1.6, 1.3, 1.12, 1.0, 0.88, 0.92, 1.15)),
    "ncd": ((1, 3, 5, 9), (1.35, 1.2, 1.08, 1.0, 0.88)),
    "vehicle_group": ((10, 20, 30, 40), (0.82, 0.94, 1.05, 1.2, 1.4)),
    "vehicle_age": ((3, 7, 12), (1.1, 1.03, 0.96, 0.88)),
    "annual_mileage": ((5000, 8000, 12000, 18000), (0.85, 0.95, 1.0, 1.1, 1.25)),
}
# Young drivers in powerful cars: under this age, from this group, by this much.
YOUNG, POWERFUL, YOUNG_AND_POWERFUL = 25, 30, 1.25
# Level: (share of the book, relativity).
LEVELS = {
    "voluntary_excess": {"0": (15, 1.08), "100": (20, 1.04), "250": (45, 1.0), "500": (20, 0.93)},
    "parking": {"Driveway": (55, 1.0), "Street": (27, 1.08), "Garage": (12, 0.95), "Car park": (6, 1.05)},
    "fuel": {"Petrol": (55, 1.0), "Diesel": (29, 1.04), "Hybrid": (10, 1.02), "Electric": (6, 1.12)},
    "cover": {"Comprehensive": (90, 1.0), "Fire and theft": (7, 0.9), "Third party": (3, 0.85)},
}
INDUSTRIES = ("Health and care", "Education", "Retail", "Business services", "Transport", "Construction")
# Occupation: (share of the book, share who are men, own risk, usual industry).
OCCUPATIONS = {
    "Accountant": (6, 0.52, 0.94, "Business services"),
    "Administrator": (9, 0.26, 1.0, "Business services"),
    "Builder": (6, 0.94, 1.0, "Construction"),
    "Care worker": (7, 0.17, 1.06, "Health and care"),
    "Chef": (4, 0.62, 1.08, "Retail"),
    "Delivery driver": (5, 0.88, 1.04, "Transport"),
    "Electrician": (4, 0.95, 0.96, "Construction"),
    "Engineer": (6, 0.84, 0.94, "Construction"),
    "Hairdresser": (3, 0.14, 1.03, "Retail"),
    "Manager": (10, 0.58, 1.0, "Business services"),
    "Nurse": (7, 0.13, 1.02, "Health and care"),
    "Sales assistant": (9, 0.38, 1.03, "Retail"),
    "Software developer": (5, 0.78, 0.95, "Business services"),
    "Solicitor": (4, 0.48, 0.97, "Business services"),
    "Teacher": (9, 0.29, 0.95, "Education"),
    "Warehouse worker": (6, 0.72, 1.05, "Transport"),
}
IN_USUAL_INDUSTRY = 0.82
CHANNELS = {"Comparison site": 60, "Direct": 28, "Broker": 12}


class Country(NamedTuple):
    district: Indices  # of each area
    minority_share: Floats  # of each area
    relativity: Floats  # of each district


@cache
def country() -> Country:
    """The same areas whatever the book's seed, so that one tariff prices every book."""
    rng = np.random.default_rng(7)
    district = np.arange(AREAS) % DISTRICTS
    urban = rng.permutation(np.linspace(-1.7, 1.7, DISTRICTS))
    share = draws.logistic(-1.7 + 0.86 * urban[district] + rng.normal(0, 0.69, AREAS)).round(3)
    relativity = np.exp(0.066 * urban + rng.normal(0, 0.04, DISTRICTS)).round(3)
    return Country(district, share, relativity)


def district_names() -> list[str]:
    return [f"D{n:02d}" for n in range(1, DISTRICTS + 1)]


def _sex_effect(men: Floats) -> Floats:
    """Claim frequency against the book's, for a group with this share of men."""
    return (1 + (MALE_FREQUENCY - 1) * men) / (1 + (MALE_FREQUENCY - 1) / 2)


def _occupations() -> tuple[Floats, Floats, Floats]:
    """Each occupation's share of the book, share of men and relativity."""
    size, men, own_risk = np.array([row[:3] for row in OCCUPATIONS.values()]).T
    return size, men, (own_risk * _sex_effect(men)).round(3)


def tariff() -> pl.DataFrame:
    """The rating table, in the layout that docs/models.md describes."""
    rows: list[dict[str, object]] = [{"factor": "base", "relativity": BASE_RATE}]
    for factor, (edges, relativities) in BANDS.items():
        for low, high, relativity in zip((None, *edges), (*edges, None), relativities, strict=True):
            rows.append({"factor": factor, "from": low, "to": high, "relativity": relativity})
    levels = {
        "district": dict(zip(district_names(), country().relativity.tolist(), strict=True)),
        "occupation": dict(zip(OCCUPATIONS, _occupations()[2].tolist(), strict=True)),
        **{factor: {level: row[1] for level, row in table.items()} for factor, table in LEVELS.items()},
    }
    for factor, table in levels.items():
        rows += [{"factor": factor, "level": level, "relativity": value} for level, value in table.items()]
    young = {"factor": "driver_age", "to": YOUNG}
    rows.append({**young, "factor_2": "vehicle_group", "from_2": POWERFUL, "relativity": YOUNG_AND_POWERFUL})
    side = {"factor": pl.String, "level": pl.String, "from": pl.Int64, "to": pl.Int64}
    second = {f"{name}_2": dtype for name, dtype in side.items()}
    return pl.DataFrame(rows, schema={**side, **second, "relativity": pl.Float64})


def motor_book(policies: int = 50_000, seed: int = 1) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    age = (17 + 70 * rng.beta(1.7, 2.3, policies)).astype(np.int16)
    numbers: dict[str, np.ndarray] = {
        "driver_age": age,
        "ncd": np.minimum((age - 17) * rng.beta(1.3, 2.2, policies), 15).astype(np.int16),
        "vehicle_group": (1 + 50 * rng.beta(1.8, 2.6, policies)).astype(np.int16),
        "vehicle_age": np.minimum(rng.gamma(2.4, 3.4, policies), 25).astype(np.int16),
        "annual_mileage": np.clip(rng.lognormal(2, 0.5, policies).round(), 1, 40).astype(np.int32) * 1000,
    }
    cost = np.full(policies, BASE_RATE)
    for factor, (edges, relativities) in BANDS.items():
        cost *= np.array(relativities)[np.searchsorted(edges, numbers[factor], side="right")]
    cost[(age < YOUNG) & (numbers["vehicle_group"] >= POWERFUL)] *= YOUNG_AND_POWERFUL
    columns = {name: pl.Series(values) for name, values in numbers.items()}

    for factor, table in LEVELS.items():
        size, relativity = np.array(list(table.values())).T
        codes = draws.pick(rng, size, policies)
        cost *= relativity[codes]
        columns[factor] = draws.labelled(list(table), codes)
    columns["voluntary_excess"] = columns["voluntary_excess"].cast(pl.String).cast(pl.Int16)

    area = rng.integers(0, AREAS, policies)
    district = country().district[area]
    cost *= country().relativity[district]
    columns["district"] = draws.labelled(district_names(), district)

    size, men, relativity = _occupations()
    occupation = draws.pick(rng, size, policies)
    male = rng.random(policies) < men[occupation]
    cost *= relativity[occupation]
    columns["occupation"] = draws.labelled(list(OCCUPATIONS), occupation)

    # Industry says nothing of sex or risk that occupation has not said, so the tariff rightly omits it.
    usual = np.array([INDUSTRIES.index(row[3]) for row in OCCUPATIONS.values()])[occupation]
    elsewhere = rng.integers(0, len(INDUSTRIES), policies)
    stays = rng.random(policies) < IN_USUAL_INDUSTRY
    columns["industry"] = draws.labelled(INDUSTRIES, np.where(stays, usual, elsewhere))

    exposure = draws.exposures(rng, policies)
    true_cost = cost * _sex_effect(male.astype(np.float64)) / _sex_effect(men)[occupation]
    claim_count, claim_amount = draws.claims(rng, true_cost * exposure, SEVERITY, sigma=1.0)
    tenure = np.minimum(draws.tenures(rng, policies, retention=0.7), age - 17)
    premium = (cost * LOADING * rng.lognormal(0, 0.02, policies)).round(2)
    renewal_discount = np.where(tenure > 0, rng.integers(0, 4, policies) * 5.0, 0)
    return pl.DataFrame(
        {
            "policy_id": np.arange(1, policies + 1, dtype=np.int32),
            "start_date": draws.start_dates(rng, policies),
            "exposure": exposure,
            **{factor: columns[factor] for factor in FACTORS},
            "gender": draws.labelled(("F", "M"), male.astype(np.intp)),
            "lsoa": draws.labelled(draws.area_codes(AREAS), area),
            "minority_share": country().minority_share[area],
            "tenure": tenure.astype(np.int16),
            "channel": draws.labelled(list(CHANNELS), draws.pick(rng, list(CHANNELS.values()), policies)),
            "claim_count": claim_count.astype(np.int16),
            "claim_amount": claim_amount,
            "expected_cost": cost.round(2),
            "premium": premium,
            "enbp": (premium + renewal_discount).round(2),
        }
    )
