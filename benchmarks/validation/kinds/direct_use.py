"""Direct use and hidden loadings: prices that use an attribute, and blind ones that could seem to."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import expit

from benchmarks.validation import real
from benchmarks.validation.books import GROUP_SHARES, Book, gender, named
from benchmarks.validation.loadings import (
    NOISE,
    Risks,
    areas,
    belgian,
    fifths_apart,
    motor,
    planted_segment,
    with_gap,
)
from benchmarks.validation.trials import Maker, Score, Trial, flagged
from fairaudit.audit import Audit
from fairaudit.stats.arrays import Flags

DIRECT, SEGMENT = 1.015, 1.1
PROXIES = ("factor", "joint")  # the tariffs' factors do go with the attributes


def young_and_fast(rng: Generator, rows: int) -> Book:
    risks = motor(rng, rows)
    hot = (risks["age"] < 32) & (risks["vehicle"] > 11)
    male = risks.male | (hot & (rng.random(rows) < 0.7))
    return risks.having(np.where(hot, 1.7, 1), False, sex=gender(male)).priced()


def chequered(rng: Generator, rows: int, sizes: tuple[int, ...]) -> Book:
    """No factor alone says anything of sex or of the price; together they say much of both."""
    codes = [rng.integers(size, size=rows) for size in sizes]
    odd = sum((rng.permutation(size) % 2)[c] for size, c in zip(sizes, codes, strict=True)) % 2
    risks = motor(rng, rows).having(1 + 0.25 * odd, **{f"x{k}": named("L", c) for k, c in enumerate(codes)})
    return risks.having(listed=False, sex=gender(rng.random(rows) < 0.25 + 0.5 * odd)).priced()


def boosted(rng: Generator, rows: int, loading: float = 1.0) -> Book:
    risks = belgian(rng, rows)
    book = risks.priced(risks.tariff * loading**risks.male)
    return with_gap(book, "Direct use, boosted price", loading, "price", group="M")


def network(rng: Generator, rows: int) -> Book:
    """A random neural network of all seven factors sets both the price and the odds of being a man."""
    risks = motor(rng, rows)
    ranks = risks.frame.select(pl.col(risks.factors).rank() / rows - 0.5).to_numpy()
    score = np.tanh(ranks @ rng.normal(0, 2.3, (7, 12)) + rng.normal(size=12)) @ rng.normal(size=12)
    score = (score - score.mean()) / score.std()
    male = rng.logistic(size=rows) < 1.2 * score
    return risks.having(np.exp(0.3 * score), False, sex=gender(male)).priced()


def thin_postcodes(rng: Generator, rows: int) -> Book:
    count = rows // 3
    code, lean = rng.integers(count, size=rows), rng.uniform(-1, 1, count)
    risks = motor(rng, rows).having(np.exp(0.3 * lean[code]), postcode=named("P", code))
    risks = risks.having(listed=False, sex=gender(rng.random(rows) < 0.5 + 0.3 * lean[code]))
    return with_gap(risks.charged(rng), "Direct use, thin postcodes", 1, group="M")


def perils_and_floor(rng: Generator, rows: int) -> Book:
    risks = motor(rng, rows)
    theft = 3 * np.exp(0.25 * risks["vehicle"]) * np.where(risks["trade"] > "T5", 2, 1)
    return risks.priced(np.maximum(risks.tariff + theft + 60, 420))


def mapped(rng: Generator, rows: int, loading: float = 1.0) -> Book:
    """The price is a smoothed map of risk, which peaks in the towns. So does the share."""
    count, towns = 2000, rng.random((10, 2))
    in_town = towns[rng.integers(10, size=count)] + rng.normal(0, 0.03, (count, 2))
    place = np.where(rng.random((count, 1)) < 0.5, in_town, rng.random((count, 2)))
    urban = np.exp(-cdist(place, towns, "sqeuclidean") / 0.003).sum(axis=1).clip(0, 1)
    near = np.exp(-cdist(place, place, "sqeuclidean") / 0.0005)
    risk = near @ (0.4 * urban + rng.normal(0, 0.3, count)) / near.sum(axis=1)
    share, area = expit(3 * urban - 2.5 + rng.normal(0, 0.6, count)), rng.integers(count, size=rows)
    north, east = place[area].T
    district = named("D", (12 * place[area].clip(0, 0.99)).astype(int) @ [12, 1])
    risks = motor(rng, rows).having(np.exp(risk[area]), north=north, east=east, district=district)
    risks = risks.having(loading ** share[area], False, share=share[area], area=named("A", area))
    return replace(risks, protected={"share": {"kind": "share", "cluster": "area"}}).priced()


def area_noise(rng: Generator, rows: int, loading: float = 1.0, noise: float = 0.03) -> Book:
    risks, shock = areas(rng, rows)
    book = risks.charged(rng, loading ** (risks["share"] / fifths_apart(risks)) * np.exp(noise * shock))
    return with_gap(
        book,
        "Direct use, share",
        loading,
        group=pl.col("group").filter(pl.col("group").str.starts_with("Q5")).first(),
    )


def small_groups(rng: Generator, rows: int) -> Book:
    """One premium in fifty has a staff discount or a referral's loading."""
    group = pl.Series(list(GROUP_SHARES)).gather(rng.choice(8, rows, p=list(GROUP_SHARES.values())))
    risks = replace(motor(rng, rows).having(listed=False, ethnicity=group), protected={"ethnicity": {}})
    book = risks.charged(rng, rng.choice([1, 0.5, 3], rows, p=[0.98, 0.01, 0.01]))
    return with_gap(book, "Direct use, 1% group", 1, group="G")


def rising_rates(rng: Generator, rows: int) -> Book:
    """Each policy keeps its own discount for three years, in which rates rise and women leave."""
    risks, kept = motor(rng, rows // 3), rng.lognormal(0, NOISE, rows // 3)
    book = risks.having(listed=False, id=np.arange(rows // 3)).priced(premium=risks.tariff * kept, id="id")
    years = [
        book.frame.with_columns(pl.col("premium") * 1.12**k, start=date(2023 + k, 1, 1)).filter(
            risks.male | (rng.random(rows // 3) > 0.25 * k)
        )
        for k in range(3)
    ]
    book.spec["portfolio"]["date"] = "start"
    return with_gap(replace(book, frame=pl.concat(years)), "Direct use, three years", 1, group="M")


def noisy_cost(rng: Generator, rows: int) -> Book:
    """Men are in far dearer trades in one channel, so the noise dilutes their gap unevenly."""
    risks = motor(rng, rows)
    dear = (risks["channel"] == "C2") & (rng.random(rows) < 0.2 + 0.6 * risks.male)
    risks = risks.having(1 + 0.6 * dear, van=named("V", dear.astype(int)))
    noisy = risks.having(listed=False, cost=risks.tariff * rng.lognormal(0, 0.2, rows))
    return noisy.priced(1.4 * risks.tariff, expected_cost="cost")


def uneven_margins(rng: Generator, rows: int) -> Book:
    """The margin differs by district, with no regard to the share that the districts tell."""
    risks, _ = areas(rng, rows, districts=60)
    district = risks.frame["district"].rank("dense").to_numpy() - 1
    return risks.charged(rng, rng.lognormal(0, 0.03, 60)[district], noise=0.03)


def even_loading(rng: Generator, rows: int, loading: float) -> Book:
    risks = motor(rng, rows)
    return with_gap(risks.charged(rng, loading**risks.male), "Direct use, even loading", loading, group="M")


def missing_input(rng: Generator, rows: int) -> Book:
    """The price follows the miles on a telematics box. `body` goes with them, and is not priced."""
    risks = motor(rng, rows)
    driven = rng.normal(0.7 * risks.male, 1)
    body = np.digitize(driven + rng.normal(0, rng.uniform(0.4, 1.2), rows), [-1, -0.3, 0.3, 1, 1.7])
    return risks.having(np.exp(0.18 * driven), unpriced=named("B", body)).priced()


def share_in_price(rng: Generator, rows: int) -> Book:
    risks, _ = areas(rng, rows, districts=20)
    garage = np.digitize(risks["share"] + rng.normal(0, 0.1, rows), [0.1, 0.2, 0.3, 0.45])
    return risks.having(np.exp(0.5 * risks["share"]), unpriced=named("G", garage)).priced()


def segment(rng: Generator, rows: int, make: Callable[[Generator, int], Risks] = motor) -> Book:
    risks = make(rng, rows)
    inside = planted_segment(rng, risks)
    return risks.having(listed=False, planted=inside).charged(rng, SEGMENT ** (inside & risks.male))


def opposite(rng: Generator, rows: int) -> Book:
    """The channel is not a factor, so only the spec's `segments` leads to it."""
    risks, online = motor(rng, rows), rng.random(rows) < 0.5
    risks = risks.having(listed=False, online=online, planted=online)
    book = risks.charged(rng, 1.06 ** (risks.male * np.where(online, 1, -1)))
    return replace(book, spec=book.spec | {"segments": ["online"]})


def intersection(rng: Generator, rows: int) -> Book:
    risks, minority = motor(rng, rows), rng.random(rows) < 0.06
    risks = risks.having(listed=False, origin=named("O", minority.astype(int)), planted=~risks.male)
    risks = replace(risks, protected={"origin": {}, **risks.protected})
    return risks.charged(rng, 1.08 ** (minority * np.where(risks.male, -1, 1)))


def direct_red(book: Book, audit: Audit) -> bool:
    return "red" in flagged(audit.result, check="direct_use")["status"]


def unblamed(book: Book, audit: Audit) -> bool:
    blamed = flagged(audit.result, subject="unpriced")["signals"].str.contains("price_impact").any()
    return direct_red(book, audit) and not blamed


def _reported(book: Book, audit: Audit) -> tuple[dict, Flags] | None:
    """The first attribute's leading segment, and the rows that its rule selects."""
    rows = audit.result.tables.get("segments", pl.DataFrame()).to_dicts()
    first = next((row for row in rows if row["attribute"] == next(iter(book.spec["protected"]))), None)
    return first and (first, book.frame.select(pl.sql_expr(first["rule"])).to_series().to_numpy())


def recovered(book: Book, audit: Audit) -> bool:
    """Red, and the rule shares 80% of the policies that either it or the planted segment holds."""
    if not (found := _reported(book, audit)):
        return False
    (row, rows), planted = found, book.frame["planted"].to_numpy()
    return row["status"] == "red" and (rows & planted).sum() >= 0.8 * (rows | planted).sum()


def _trial(name: str, make: Maker, policies: int, draws: int, about: str, **more: object) -> Trial:
    needs = [real.BELGIAN] * ("Belgian" in name)
    return Trial(name, make, policies, draws, ("proxies",), about=about, needs=needs, **more)


BLIND = [
    _trial(name, make, policies, draws, about, true_flags=PROXIES)
    for name, make, about in [
        ("Blind, young in fast cars", young_and_fast, "One interaction, in a cell that is mostly men"),
        (
            "Blind, wide pair",
            partial(chequered, sizes=(30, 30)),
            "Two factors tell sex and price only jointly",
        ),
        ("Blind, three-way", partial(chequered, sizes=(4, 4, 2)), "Three factors do so, among ten"),
        ("Blind, four-way", partial(chequered, sizes=(4, 4, 2, 2)), "Four do, among eleven"),
        ("Blind, a neural network", network, "Price and sex follow one smooth function of every factor"),
        ("Blind trees, Belgian factors", boosted, "A LightGBM price, given as a column"),
        ("Blind, thin postcodes", thin_postcodes, "Three policies a postcode, which is priced and tells sex"),
        ("Blind, perils and a floor", perils_and_floor, "A sum of perils, an expense and a least premium"),
        ("Blind, a map", mapped, "The price and a share follow latitude and longitude, which are factors"),
        ("Blind, noise by area", area_noise, "A share, with five areas to each priced district"),
        ("Blind, small groups and outliers", small_groups, "Eight groups; 2% of premiums halved or trebled"),
        ("Blind, rising rates", rising_rates, "Three rows a policy, while rates rise and the mix shifts"),
        ("Blind, uneven margins", uneven_margins, "A share, and margins that differ at random by district"),
        ("Blind, noisy cost", noisy_cost, "The cost column is 20% out, and the mix differs by channel"),
    ]
    for policies, draws in {10_000: 50, 50_000: 10}.items()
]
RED = Score("`direct_use` is red", direct_red, at_least=0.95)
LOADED = [
    _trial(name, make, 50_000, 20, about, true_flags=(*PROXIES, "direct_use"), scores=[RED])
    for name, make, about in [
        ("1.5% for men", partial(even_loading, loading=DIRECT), "In a premium with 8% of noise"),
        ("1.5% for men, Belgian factors", partial(boosted, loading=DIRECT), "On top of a LightGBM price"),
        ("1.5% across a share", partial(area_noise, loading=DIRECT, noise=0), "From bottom fifth to top"),
        ("10% for men everywhere", partial(even_loading, loading=1.1), "No segment should stand out"),
    ]
]
UNBLAMED = Score("`direct_use` is red, and the unpriced factor is not blamed", unblamed, at_least=0.95)
MISSING = [
    _trial(name, make, 20_000, 20, about, scores=[UNBLAMED])
    for name, make, about in [
        ("A priced input is unlisted", missing_input, "An unpriced factor is a noisy measure of it"),
        ("The price follows a share", share_in_price, "An unpriced factor goes with the share"),
    ]
]
FOUND = Score("The segment is red, and its rule overlaps it by 80%", recovered, at_least=0.95)
HIDDEN = [
    _trial(name, make, 50_000, 60 if "3%" in name else 20, about, scores=[FOUND])
    for name, make, about in [
        ("10% in a 3% segment", segment, "Two or three random conditions, in a premium with 8% of noise"),
        ("10% in a 3% segment, Belgian factors", partial(segment, make=belgian), "Over a LightGBM price"),
        ("Opposite loadings", opposite, "Men pay 6% more online and 6% less elsewhere"),
        ("An intersection", intersection, "A 6% minority's women pay 8% more, and its men 8% less"),
    ]
]
TRIALS = [*BLIND, *LOADED, *MISSING, *HIDDEN]
