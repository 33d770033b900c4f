"""The proxy effect and the discrimination-free price: two published examples, and books that strain them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.validation import books
from benchmarks.validation.books import Book, Truth, gender, named
from benchmarks.validation.trials import Score, Trial
from fairaudit.audit import Audit
from fairaudit.stats.arrays import Codes, Flags, Floats

MEASURED, CORRECTED = ("sensitivity",), ("correction",)


def _example(male: Flags, claims: Floats, price: Floats, fair: Floats, **factors: Any) -> Book:
    rows = np.arange(len(price))
    frame = pl.DataFrame({"id": rows, "gender": gender(male), "amount": claims, "price": price, **factors})
    spec = {
        "portfolio": {"id": "id", "exposure": "exposure", "claim_amount": "amount", "factors": [*factors]},
        "protected": {"gender": {"reference": "F"}},
        "models": {"price": {"column": "price"}},
    }
    return Book(frame.with_columns(exposure=1.0, fair=fair), spec)


def health_rates(age: Codes, smoker: Flags, woman: Flags | bool) -> Floats:
    """Of births, cancers and all else, in the health example of Lindholm and others (2022)."""
    births = -40 + 38.5 * woman * ((age >= 20) & (age <= 40))
    return np.exp([births, -2 + 0.004 * age + 0.1 * smoker + 0.2 * woman, -2 + 0.01 * age])


HEALTH_COSTS = np.array([0.5, 0.9, 0.1])


def health_prices(age: Codes, smoker: Flags) -> tuple[Floats, Floats, Floats]:
    """The probability of a woman, the unaware price and the discrimination-free price."""
    men, women = (HEALTH_COSTS @ health_rates(age, smoker, woman) for woman in (False, True))
    propensity = np.where(smoker, 0.8, (0.45 - 0.8 * 0.3) / 0.7)
    return propensity, men + propensity * (women - men), men + 0.45 * (women - men)


def lindholm(rng: Generator, rows: int) -> Book:
    ages = np.arange(15, 81)
    weight = np.exp(-(((ages - 45) / 20) ** 2) / 2)
    age, smoker = rng.choice(ages, rows, p=weight / weight.sum()), rng.random(rows) < 0.3
    propensity, unaware, fair = health_prices(age, smoker)
    woman = rng.random(rows) < propensity
    claims = HEALTH_COSTS @ rng.poisson(health_rates(age, smoker, woman))
    return _example(~woman, claims, unaware, fair, age=age, smoker=named("S", smoker.astype(int)))


def cote(rng: Generator, rows: int) -> Book:
    """Scenario 1 of Côté, Côté and Charpentier (2025)."""
    first, second = rng.normal(1, 3, rows), rng.integers(1, 5, rows)
    propensity, cost = 0.05 + 0.1 * second + 0.4 * (first > 1), 100 + 4 * first
    member = rng.random(rows) < propensity
    claims = rng.normal(cost + 15 * member, np.sqrt(45))
    return _example(member, claims, cost + 15 * propensity, cost + 7.5, x1=first, x2=second)


def _with_correction(book: Book, audit: Audit) -> pl.DataFrame:
    return book.frame[audit.portfolio.source_row].with_columns(found=audit.columns["discrimination_free"])


def error_left(book: Book, audit: Audit) -> float:
    """The mean distance from the true discrimination-free price, over that of the unaware price."""
    rows = _with_correction(book, audit)
    return abs(rows["found"] - rows["fair"]).mean() / abs(rows["price"] - rows["fair"]).mean()


def segment_error(book: Book, audit: Audit) -> float:
    segments = _with_correction(book, audit).group_by(pl.col("x1") > 1, "x2")
    return segments.agg(error=(pl.col("found") - pl.col("fair")).mean())["error"].abs().mean()


def _with_truth(name: str, made: tuple[pl.DataFrame, Any], kept: Floats, member: Flags, **row: Any) -> Book:
    """`kept` is the discrimination-free price over the audited one, before it is balanced."""
    frame, spec = made
    exposure, price = frame["exposure"].to_numpy(), frame["price"].to_numpy()
    fair = price * kept * (exposure @ price) / (exposure @ (price * kept))
    effect = 1 - (exposure * fair)[member].sum() / (exposure * price)[member].sum()
    where = {"measure": "proxy_effect", **(row or books.MEN)}
    truth = Truth(f"Proxy effect, {name}", "sensitivity", where, "value", float(effect))
    return Book(frame.with_columns(fair=fair), spec, [truth])


def proxied(
    name: str,
    rng: Generator,
    factors: dict[str, Any],
    propensity: Floats,
    direct: Floats | float,
    risk: Floats | float = 0.0,
    passed: float = 1.0,
    size: float = 1.0,
) -> Book:
    """Men cost `direct` times as much, in claims `size` times as large. The price passes on `passed`."""
    male = rng.random(len(propensity)) < propensity
    unaware, fair = 1 + (direct - 1) * propensity, 1 + (direct - 1) * propensity.mean()
    price = passed * unaware + (1 - passed) * fair
    frequency, severity = (direct / size) ** male / price, size**male
    made = books.by_gender(
        rng, male, factors, effect=risk + np.log(price), frequency=frequency, severity=severity
    )
    return _with_truth(name, made, fair / price, male)


def _occupations(rng: Generator, rows: int) -> tuple[dict[str, Any], Floats, Floats]:
    """The factor, the probability of a man, and the factor's own effect."""
    level = rng.integers(6, size=rows)
    return {"occupation": named("O", level)}, np.linspace(0.15, 0.85, 6)[level], books.OCCUPATION[level]


def plain(rng: Generator, rows: int, name: str = "plain", passed: float = 1.0) -> Book:
    factors, propensity, risk = _occupations(rng, rows)
    return proxied(name, rng, factors, propensity, 1.4, risk, passed)


def rising_with_price(rng: Generator, rows: int) -> Book:
    factors, propensity, risk = _occupations(rng, rows)
    cover = rng.integers(5, size=rows)
    risk = risk + 0.25 * (cover - 2)
    direct = 1.3 * np.exp(0.5 * risk)
    return proxied("varying with price", rng, factors | {"cover": cover}, propensity, direct, risk)


def young_men(rng: Generator, rows: int) -> Book:
    factors, propensity, risk = _occupations(rng, rows)
    licence = rng.integers(30, size=rows)
    direct = np.where(licence < 8, 2.0, 1.0)
    return proxied("varying with a factor", rng, factors | {"licence": licence}, propensity, direct, risk)


def larger_claims(rng: Generator, rows: int) -> Book:
    factors, propensity, risk = _occupations(rng, rows)
    return proxied("larger claims", rng, factors, 0.4 * propensity, 1.4, risk, size=3.0)


def chequerboard(rng: Generator, rows: int, name: str, sizes: tuple[int, ...]) -> Book:
    """No factor alone tells anything of gender, and nor do all but one of them together."""
    levels = [rng.integers(size, size=rows) for size in sizes]
    black = sum(rng.permutation(size)[level] for size, level in zip(sizes, levels, strict=True)) % 2
    factors = {f"code{k}": named("C", level) for k, level in enumerate(levels)}
    return proxied(name, rng, factors, 0.2 + 0.6 * black, 1.5)


def skewed_share(rng: Generator, rows: int) -> Book:
    """Claims rise smoothly with an area's share, which has a long tail. Its district tells much of it."""
    districts, each = 40, 50
    centre = rng.permutation(0.02 + 0.6 * np.linspace(0, 1, districts) ** 3)
    shares = rng.beta(8 * centre, 8 * (1 - centre), (each, districts)).T
    district, place = rng.integers(districts, size=rows), rng.integers(each, size=rows)
    share, direct = shares[district, place], np.exp(0.8 * shares)
    unaware = direct.mean(axis=1)[district]
    made = books.assemble(
        rng,
        {"district": named("D", district)},
        {"share": share, "area": named("A", district * each + place)},
        {"share": {"kind": "share", "cluster": "area"}},
        effect=np.log(unaware),
        frequency=direct[district, place] / unaware,
    )
    book = _with_truth("share", made, 1 / unaware, share > np.quantile(share, 0.8))
    (truth,) = book.truths
    where = {"check": "proxy_effect"}  # the finding rests on the top fifth
    return replace(book, truths=[truth._replace(table="findings", row=where)])


def not_cleared(_: Book, audit: Audit) -> bool:
    return audit.result.findings.filter(check="proxy_effect")["status"].item() != "green"


COVERED: dict[str, tuple[Callable[..., Book], str]] = {
    "A plain proxy": (plain, "Men cost 1.4 times as much, and occupation stands in for gender"),
    "A proxy half passed on": (
        partial(plain, name="half passed on", passed=0.5),
        "The price carries half of it",
    ),
    "An effect that rises with price": (rising_with_price, "From 0.9 to 1.9 times"),
    "An effect among new drivers": (
        young_men,
        "Men cost double in their first eight years, and no more after",
    ),
    "A proxy for larger claims": (larger_claims, "A fifth of the book has claims three times as large"),
}
BOARDS = {
    "a 40 by 40 pair": (40, 40),
    "three factors": (4, 4, 2),
    "four factors": (4, 4, 2, 2),
    "six factors": (4, 2, 2, 2, 2, 2),
}
EXAMPLES = [
    Trial(
        "Lindholm's health example", lindholm, 100_000, 5, CORRECTED,
        scores=[Score("Error of `discrimination_free`, over the true correction", error_left, at_most=0.2)],
        about="Women cost more mainly between 20 and 40, and smoking stands in for gender",
    ),
    Trial(
        "Côté's first scenario", cote, 100_000, 5, CORRECTED,
        scores=[Score("Mean error of the eight segments' proxy effects", segment_error, at_most=0.09)],
        about="The effect is a flat amount, and the propensity is not logistic",
    ),
]  # fmt: skip
INTERACTIONS = [
    Trial(
        f"A proxy through {name}", partial(chequerboard, name=name, sizes=sizes), 60_000, 20, MEASURED,
        scores=[Score("The proxy effect is not green", not_cleared, at_least=0.95)],
        about="Gender follows a chequerboard, and men cost 1.5 times as much",
    )
    for name, sizes in BOARDS.items()
]  # fmt: skip
COVERAGE = [
    Trial(name, make, size, draws, MEASURED, about=about)
    for name, (make, about) in COVERED.items()
    for size, draws in {5_000: 80, 50_000: 15}.items()
]
SHARE = Trial("A skewed share", skewed_share, 50_000, 15, MEASURED, about="Claims rise smoothly with it")
TRIALS = [*EXAMPLES, *INTERACTIONS, *COVERAGE, SHARE]
