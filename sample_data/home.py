"""A UK home book whose cost model is right and whose premium is not.

The premium walks up with tenure, carries an area loading that no claim supports, and breaches the
equivalent new business price (ENBP) on a known number of renewals.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from . import draws
from .draws import Floats, Indices

BASE_RATE = 190.0
SEVERITY = 2000.0
AREAS = 1200
AREA_LOADING = 0.15  # on the log premium, for each unit of minority share
WALK = 0.02  # on the log premium, for each year of tenure
WALK_YEARS = 10
POLICIES_A_BREACH = 125

# Level: (share of the book, relativity).
LEVELS = {
    "product": {"Combined": (60, 1.25), "Buildings": (15, 0.85), "Contents": (25, 0.5)},
    "property_type": {"Detached": (22, 1.2), "Semi": (32, 1.0), "Terraced": (28, 0.95), "Flat": (18, 0.85)},
    "built": {"Before 1920": (20, 1.25), "1920-1979": (48, 1.0), "1980 or later": (32, 0.88)},
    "flood_risk": {"Low": (85, 1.0), "Medium": (11, 1.25), "High": (4, 1.8)},
    "alarm": {"None": (65, 1.0), "Bell": (27, 0.96), "Monitored": (8, 0.9)},
}
THEFT_ZONES = {"A": 0.93, "B": 0.97, "C": 1.0, "D": 1.04, "E": 1.1}
# Channel: (share of the book, loading on cost).
CHANNELS = {"Comparison site": (50, 1.62), "Direct": (30, 1.66), "Bank": (20, 1.74)}


class Country(NamedTuple):
    minority_share: Floats
    deprivation: Floats
    theft_zone: Indices


@cache
def country() -> Country:
    """The same areas whatever the book's seed."""
    rng = np.random.default_rng(11)
    urban, ethnicity, poverty, theft = rng.normal(size=(4, AREAS))
    share = draws.logistic(-1.7 + 0.85 * urban + 0.7 * ethnicity).round(3)
    deprivation, theft_rank = (
        (score.argsort().argsort() + 0.5) / AREAS for score in (0.7 * urban + poverty, urban + 0.8 * theft)
    )
    return Country(share, deprivation.round(3), (theft_rank * len(THEFT_ZONES)).astype(np.intp))


def home_book(policies: int = 30_000, seed: int = 2) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    area = rng.integers(0, AREAS, policies)
    share, zone = country().minority_share[area], country().theft_zone[area]
    bedrooms = 1 + draws.pick(rng, (10, 27, 40, 18, 5), policies)
    past_claims = draws.pick(rng, (86, 11, 3), policies)
    cost = BASE_RATE * 1.14 ** (bedrooms - 3.0) * 1.25**past_claims
    columns = {}
    for factor, table in LEVELS.items():
        size, relativity = np.array(list(table.values())).T
        codes = draws.pick(rng, size, policies)
        cost *= relativity[codes]
        columns[factor] = draws.labelled(list(table), codes)
    cost_without_area = cost.copy()
    cost *= np.take(list(THEFT_ZONES.values()), zone)

    exposure = draws.exposures(rng, policies)
    claim_count, claim_amount = draws.claims(rng, cost * exposure, SEVERITY, sigma=1.0)
    tenure = draws.tenures(rng, policies, retention=0.78)
    size, loading = np.array(list(CHANNELS.values())).T
    channel = draws.pick(rng, size, policies)

    # The firm records its list price as the ENBP, and walks customers up to it as their discount runs off.
    list_price = cost * loading[channel] * np.exp(AREA_LOADING * share) * rng.lognormal(0, 0.03, policies)
    enbp = list_price.round(2)
    premium = (enbp * np.exp(-WALK * np.maximum(WALK_YEARS - tenure, 0))).round(2)
    longest_standing = np.argsort(-(tenure + 8 * rng.random(policies)) * (tenure > 0), kind="stable")
    breached = longest_standing[: policies // POLICIES_A_BREACH]
    # The first is over by one penny, which a comparison with a loose tolerance would miss.
    excess = np.r_[0.01, rng.uniform(0.5, 30, len(breached))][: len(breached)]
    premium[breached] = (enbp[breached] + excess).round(2)
    return pl.DataFrame(
        {
            "policy_id": np.arange(1, policies + 1, dtype=np.int32),
            "start_date": draws.start_dates(rng, policies),
            "exposure": exposure,
            **columns,
            "bedrooms": bedrooms.astype(np.int16),
            "past_claims": past_claims.astype(np.int16),
            "theft_zone": draws.labelled(list(THEFT_ZONES), zone),
            "policyholder_age": (21 + 72 * rng.beta(2.2, 2.6, policies)).astype(np.int16),
            "lsoa": draws.labelled(draws.area_codes(AREAS), area),
            "minority_share": share,
            "deprivation": country().deprivation[area],
            "tenure": tenure.astype(np.int16),
            "channel": draws.labelled(list(CHANNELS), channel),
            "claim_count": claim_count.astype(np.int16),
            "claim_amount": claim_amount,
            "expected_cost": cost.round(2),
            "cost_without_area": cost_without_area.round(2),
            "premium": premium,
            "enbp": enbp,
        }
    )
