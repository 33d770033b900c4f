"""The draws that both books share: areas, policy terms and claims."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

YEAR_START = date(2025, 1, 1)


def pick(rng: np.random.Generator, weights: ArrayLike, size: int) -> Indices:
    chances = np.asarray(weights, dtype=np.float64)
    return rng.choice(len(chances), size, p=chances / chances.sum())


def labelled(labels: Sequence[str], codes: Indices) -> pl.Series:
    # An Enum keeps ten million rows small in memory; Parquet readers see strings.
    return pl.Series(labels, dtype=pl.Enum(labels)).gather(codes)


def area_codes(count: int) -> list[str]:
    """Shaped like LSOA codes, with a prefix that no real area has."""
    return [f"X01{n:06d}" for n in range(1, count + 1)]


def logistic(score: Floats) -> Floats:
    return 1 / (1 + np.exp(-score))


def start_dates(rng: np.random.Generator, size: int) -> pl.Series:
    return pl.Series(np.datetime64(YEAR_START) + rng.integers(0, 365, size))


def exposures(rng: np.random.Generator, size: int) -> Floats:
    """Most policies run their year; one in five is cancelled early."""
    return np.where(rng.random(size) < 0.8, 1.0, rng.uniform(0.05, 1, size).round(2))


def tenures(rng: np.random.Generator, size: int, retention: float) -> NDArray[np.int64]:
    return np.minimum(rng.geometric(1 - retention, size) - 1, 20)


def claims(
    rng: np.random.Generator, expected: Floats, severity: float, sigma: float
) -> tuple[NDArray[np.int64], Floats]:
    """Poisson counts and lognormal amounts, with `expected` as each row's mean total."""
    count = rng.poisson(expected / severity)
    amounts = severity * rng.lognormal(-(sigma**2) / 2, sigma, count.sum())
    total = np.bincount(np.repeat(np.arange(len(count)), count), amounts, len(count))
    return count, total.astype(np.float64).round(2)
