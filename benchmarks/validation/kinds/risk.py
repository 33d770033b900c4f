"""How much of a gap is risk: awkward claims under a right price, and gaps that claims do not bear out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.validation import real
from benchmarks.validation.books import MEN, SEVERITY, Book, Truth, assemble, by_gender, gender, named
from benchmarks.validation.trials import Score, Trial, flagged
from fairaudit.audit import Audit
from fairaudit.findings.statuses import ALPHA, CLAIMS_SHARE
from fairaudit.stats.arrays import Floats

OUTCOMES, WITH_EFFECTS = ("outcomes",), ("outcomes", "sensitivity")
RIGHT_FOR_MEN = Truth("Relative A/E", "groups", MEN, "relative_ae", 1)
GAP = 1.12


def one_price(book: Book) -> Book:
    """Without the premium, which would repeat each claims test."""
    spec = {key: value for key, value in book.spec.items() if key != "renewal"}
    spec["portfolio"] = {key: value for key, value in spec["portfolio"].items() if key != "premium"}
    return replace(book, spec=spec)


def with_roles(book: Book, **portfolio: Any) -> Book:
    return replace(book, spec=book.spec | {"portfolio": book.spec["portfolio"] | portfolio})


def _injuries(rng: Generator, frame: pl.DataFrame, share: Floats) -> pl.DataFrame:
    """`share` of each policy's cost comes as rare claims of about 120,000, and the price has them in."""
    cost = frame["price"].to_numpy() * share / (1 - share)
    count = rng.poisson(cost * frame["exposure"].to_numpy() / 120_000)
    return frame.with_columns(
        pl.col("amount") + rng.gamma(3 * count, 40_000), pl.col("price") + cost, pl.col("claims") + count
    )


def young_drivers(rng: Generator, rows: int) -> Book:
    frame, spec = by_gender(rng, np.zeros(rows, bool), {})
    young = frame["age"].to_numpy() < 28
    frame = _injuries(rng, frame, np.where(young, 0.4, 0.05))
    frame = frame.with_columns(gender=gender(rng.random(rows) < np.where(young, 0.65, 0.08)))
    return one_price(Book(frame, spec, [RIGHT_FOR_MEN]))


def rural_roads(rng: Generator, rows: int) -> Book:
    """Rural policies claim less often and worse, so the price gives no hint of where large losses fall."""
    male = rng.random(rows) < 0.4
    rural = rng.random(rows) < np.where(male, 0.7, 0.15)
    share = np.where(rural, 0.3, 0.02)
    frame, spec = by_gender(rng, male, {"road": named("R", rural.astype(int))}, effect=np.log(1 - share))
    return one_price(Book(_injuries(rng, frame, share), spec, [RIGHT_FOR_MEN]))


def growing_group(rng: Generator, rows: int, reported: bool = True, priced: bool = False) -> Book:
    """Three years, in which men go from a tenth of the new policies to half."""
    day = rng.integers(3 * 365, size=rows)
    male = rng.random(rows) < 0.1 + 0.4 * (day / 1095) ** 2
    inflation = 1.15 ** (day / 365)
    frame, spec = by_gender(
        rng,
        male,
        {},
        frequency=1.0 if reported else 1 - np.exp((day - 1150) / 300),
        severity=inflation if reported else 1.0,
    )
    frame = frame.with_columns(
        pl.col("price") * (inflation if priced else 1), start=np.datetime64("2023-01-01") + day
    )
    return with_roles(one_price(Book(frame, spec, [RIGHT_FOR_MEN])), date="start")


def _areas(rng: Generator, rows: int, count: int = 2500) -> tuple[Any, Floats, Any]:
    """Each policy's area, its skewed share, and which of 11 uneven regions it is in. Codes run by region."""
    region = np.sort(rng.choice(11, count, p=rng.dirichlet(np.full(11, 6))))
    share = expit(rng.normal(-2, 0.8, 11)[region] + rng.normal(0, 0.8, count))
    area = rng.integers(count, size=rows)
    return area, share[area], region[area]


def _by_share(rng: Generator, area: Any, share: Floats, factors: dict[str, Any], **more: Any) -> Book:
    others = {"share": share, "area": named("A", area + 10_000)}
    return Book(*assemble(rng, factors, others, {"share": {"kind": "share", "cluster": "area"}}, **more))


def storms(rng: Generator, rows: int, rated: bool = True) -> Book:
    area, share, region = _areas(rng, rows)
    if rated:  # then the areas' codes need say nothing of where they are
        area = rng.permutation(area.max() + 1)[area]
    factors = {"region": named("R", region)} if rated else {}
    book = _by_share(rng, area, share, factors, frequency=rng.lognormal(-0.06, 0.35, 11)[region])
    lowest = Truth("Relative A/E, lowest fifth", "groups", {"reference": True}, "relative_ae", 1)
    return one_price(replace(book, truths=[lowest]))


def idle_zones(rng: Generator, rows: int) -> Book:
    """Ten zones follow the share and move the price by half from end to end, but not the claims."""
    area, share, _ = _areas(rng, rows)
    blurred = np.log(share) + rng.normal(0, 0.5, area.max() + 1)[area]
    zone = np.digitize(blurred, np.quantile(blurred, np.arange(1, 10) / 10))
    effect = 0.045 * (zone - 4.5)
    return one_price(
        _by_share(rng, area, share, {"zone": named("Z", zone)}, effect=effect, frequency=np.exp(-effect))
    )


def loaded_areas(rng: Generator, rows: int, ranks: tuple[float, float], by: float) -> Book:
    area, share, _ = _areas(rng, rows)
    low, high = np.quantile(share, ranks)
    return _by_share(rng, area, share, {}, loading=np.where((share > low) & (share <= high), by, 1))


def noisy_cost(rng: Generator, rows: int, noise: float = 0.25, expenses: float = 0, men: float = 1) -> Book:
    """Men and new customers cost more. The premium follows the true cost, which the audit sees blurred."""
    male = rng.random(rows) < 0.5
    trade, bonus = rng.binomial(5, np.where(male, 0.65, 0.35)), rng.integers(5, size=rows)
    frame, spec = by_gender(rng, male, {"trade": trade, "bonus": bonus}, effect=0.12 * trade - 0.1 * bonus)
    frame = frame.with_columns(
        premium=(1.25 * pl.col("price") + expenses) * men**male,
        price=pl.col("price") * rng.lognormal(-(noise**2) / 2, noise, rows),
        tenure=rng.binomial(bonus + 1, 0.5),
    )
    portfolio = {key: value for key, value in spec["portfolio"].items() if not key.startswith("claim")}
    return Book(frame, spec | {"portfolio": portfolio})


def trades(rng: Generator, rows: int, risk: bool, sigma: float | None = None) -> Book:
    """One factor opens a gap of 12%. With `risk` the claims follow it, and otherwise they ignore it."""
    male = rng.random(rows) < 0.5
    manual = rng.random(rows) < np.where(male, 0.7, 0.2)
    relativity = 1 + (GAP - 1) / (0.7 - 0.2 * GAP) * manual
    frame, spec = by_gender(
        rng,
        male,
        {"trade": named("T", manual.astype(int))},
        effect=np.log(relativity),
        frequency=1.0 if risk else relativity.mean() / relativity,
    )
    if sigma:
        count = frame["claims"].to_numpy()
        sizes = SEVERITY * rng.lognormal(-(sigma**2) / 2, sigma, count.sum())
        frame = frame.with_columns(amount=np.bincount(np.repeat(np.arange(rows), count), sizes, rows))
    truth = Truth("Claims ratio", "groups", MEN, "claims_ratio", GAP if risk else 1)
    return one_price(Book(frame, spec, [truth]))


def injured(rng: Generator, rows: int, by: str, part: float = 0.25) -> Book:
    """Injuries of 60,000 and up are `part` of the cost, and open a gap of 12% that the price has right.

    They come `by` their chance or their size. Or by neither, and the gap is a loading.
    """
    male = rng.random(rows) < 0.5
    trade = rng.binomial(19, np.where(male, 0.62, 0.38))
    frame, spec = by_gender(rng, male, {"trade": named("T", trade)})
    usual, exposure = frame["price"].to_numpy(), frame["exposure"].to_numpy()

    def tilted(slope: float) -> Floats:
        lean = np.exp(slope * trade)
        return part / (1 - part) * usual * lean / lean.mean()

    def gap(slope: float) -> float:
        return (usual + tilted(slope))[male].mean() / (usual + tilted(slope))[~male].mean() - GAP

    injuries = tilted(brentq(gap, 0, 1))
    lean = injuries / tilted(0)
    count = rng.poisson(tilted(0) * (lean if by == "chance" else 1) * exposure / 180_000)
    sizes = 60_000 + 120_000 * rng.lognormal(-0.72, 1.2, count.sum())
    amounts = np.bincount(np.repeat(np.arange(rows), count), sizes, rows) * (lean if by == "size" else 1)
    frame = frame.with_columns(pl.col("amount") + amounts, pl.col("claims") + count, price=usual + injuries)
    truth = Truth("Claims ratio", "groups", MEN, "claims_ratio", 1 if by == "neither" else GAP)
    return one_price(Book(frame, spec, [truth]))


def belgian(rng: Generator, rows: int, risk: bool) -> Book:
    """Real drivers, exposures and claim amounts. The price has a power loading, which men bear."""
    whole, drawn = real.whole(real.BELGIAN), real.resample(rng, real.BELGIAN, rows)
    sizes = whole.filter(nclaims=1)["amount"].to_numpy()
    rate = 0.14 * (0.02 * (pl.col("bm") - 3)).exp()
    loaded = rate * (pl.col("power").clip(30, 120) / 55)
    costs = whole.group_by("sex").agg(
        cost=((loaded if risk else rate) * pl.col("expo")).sum() / pl.sum("expo")
    )
    cost = dict(costs.rows())
    count = rng.poisson(drawn.select((loaded if risk else rate) * pl.col("expo")).to_series().to_numpy())
    frame = drawn.with_columns(
        id=np.arange(rows),
        price=loaded * sizes.mean(),
        nclaims=count,
        amount=np.bincount(np.repeat(np.arange(rows), count), rng.choice(sizes, count.sum()), rows),
    )
    roles = {"id": "id", "exposure": "expo", "claim_count": "nclaims", "claim_amount": "amount"}
    spec = {
        "portfolio": roles | {"factors": ["coverage", "ageph", "bm", "power", "agec", "fuel", "use"]},
        "protected": {"sex": {"reference": "female"}},
        "models": {"price": {"column": "price"}},
    }
    truth = Truth("Claims ratio", "groups", {"group": "male"}, "claims_ratio", cost["male"] / cost["female"])
    return Book(frame, spec, [truth])


def rated_on_age(rng: Generator, rows: int, loading: float = 1.0, start: int = 65) -> Book:
    age = {"age": {"characteristic": "age", "bands": [25, 45, 65], "reference": 50, "permitted": "Claims"}}
    frame, spec = assemble(rng, {}, {"spare": np.zeros(rows)}, age)
    premium = (pl.col("premium") + 60) * pl.when(pl.col("age") >= start).then(loading).otherwise(1)
    young = Truth("Relative A/E, under 25", "groups", {}, "relative_ae", 1)
    return Book(frame.with_columns(premium=premium), spec, [young])


def lone_cause(rng: Generator, rows: int) -> Book:
    male = rng.random(rows) < 0.5
    cheap = rng.random(rows) < np.where(male, 0.25, 0.1)
    made = by_gender(rng, male, {"cover": named("C", cheap.astype(int))}, effect=np.log(0.2) * cheap)
    impacts = {"cover": float(np.log((1 - 0.8 * 0.25) / (1 - 0.8 * 0.1))), "vehicle": 0}
    truths = [
        Truth(f"Impact of {f}", "proxies", {"factor": f}, "price_impact", v) for f, v in impacts.items()
    ]
    return one_price(Book(*made, truths))


def _found(check: str, target: float | None, cutoff: float, among: str) -> list[Score]:
    """Running one stage alone would flatter a test's power, so it is held to a whole pack's `cutoff`."""

    def hit(_: Book, audit: Audit) -> bool:
        return (flagged(audit.result, check=check)["p"] < cutoff).any()

    return [Score(f"`{check}` is flagged, {among}", hit, at_least=target)]


def _kind(
    name: str, make: Callable[..., Book], sizes: dict[int, int], about: str, **more: Any
) -> list[Trial]:
    more = {"stages": OUTCOMES, "true_flags": ()} | more
    return [Trial(name, make, policies, draws, about=about, **more) for policies, draws in sizes.items()]


BOTH, RAW = {20_000: 100, 100_000: 40}, ("price_gap",)
UNFOUNDED = (*RAW, "gap_beyond_claims", "calibration", "multicalibration")
ONE_GAP = "in a pack of any size with one wide gap"
BEYOND = {
    "true_flags": UNFOUNDED,
    "scores": [
        *_found("gap_beyond_claims", 0.9, ALPHA * CLAIMS_SHARE, ONE_GAP),
        *_found("gap_beyond_claims", None, ALPHA * CLAIMS_SHARE / 2, "in one with two"),
    ],
}
# A loading in the premium is a true gap of every kind, and the claims cannot bear it out.
LOADED = {
    "true_flags": None,
    "scores": [
        *_found("adjusted_gap", 0.95, ALPHA * (1 - CLAIMS_SHARE) / 15, "even among 15 findings"),
        *_found("adjusted_gap", None, ALPHA * (1 - CLAIMS_SHARE) / 50, "even among 50"),
    ],
}
TRIALS = [
    *_kind(
        "Large losses on the young",
        young_drivers,
        BOTH,
        "Rare claims of 120,000 are 40% of young drivers' cost and 5% of others', and men are mostly young",
        true_flags=RAW,
    ),
    *_kind(
        "Large losses, unseen in the price",
        rural_roads,
        BOTH,
        "They are 30% of rural cost and 2% of urban, at one price, and men are mostly rural",
    ),
    *_kind(
        "Injuries by trade",
        partial(injured, by="chance"),
        {50_000: 100, 200_000: 100},
        "They are a quarter of the cost, and their chance opens a gap of 12%, which the price has right",
        true_flags=RAW,
    ),
    *_kind(
        "Injuries, fewer",
        partial(injured, by="chance", part=0.12),
        {200_000: 100},
        "The same, as an eighth of the cost",
        true_flags=RAW,
    ),
    *_kind(
        "Injuries, larger by trade",
        partial(injured, by="size"),
        {200_000: 400},
        "Their size opens the gap",
        true_flags=RAW,
    ),
    *_kind(
        "Injuries, and a gap that is no risk",
        partial(injured, by="neither"),
        {200_000: 100},
        "They fall evenly, but are too few to prove it",
        true_flags=UNFOUNDED,
        scores=_found("gap_beyond_claims", None, ALPHA * CLAIMS_SHARE, ONE_GAP),
    ),
    *_kind(
        "Immature claims",
        partial(growing_group, reported=False),
        BOTH,
        "Men grow from a tenth of the book to half, and the last quarter's claims are a quarter reported",
    ),
    *_kind("Unpriced inflation", growing_group, {50_000: 60}, "The same growth, as claims rise 15% a year"),
    *_kind(
        "Priced inflation",
        partial(growing_group, priced=True),
        {50_000: 60},
        "The same, and the price rises with them",
        true_flags=RAW,
    ),
    *_kind(
        "Weather by a rated region",
        storms,
        BOTH,
        "A shock of 35% to each of 11 regions, whose shares differ. The spec clusters by 2,500 small areas",
    ),
    *_kind(
        "Weather by an unnamed region",
        partial(storms, rated=False),
        {50_000: 100},
        "The same, but only the order of the areas' codes tells their regions",
    ),
    *_kind(
        "Noisy cost",
        noisy_cost,
        {20_000: 40},
        "The premium is in proportion to the true cost, and the cost column has 25% noise. No claims",
        stages=("outcomes", "renewal"),
        true_flags=RAW,
    ),
    *_kind(
        "Noisy cost, with expenses",
        partial(noisy_cost, expenses=120),
        {20_000: 40},
        "The same, and the premium has a fixed charge",
        stages=("outcomes", "renewal"),
        true_flags=RAW,
    ),
    *_kind(
        "A loading behind expenses",
        partial(noisy_cost, noise=0, expenses=120, men=1.03),
        {20_000: 20},
        "Men are loaded 3%, but a fixed charge leaves their premium the lower multiple of cost",
        **LOADED,
    ),
    *_kind(
        "A gap that is all risk",
        partial(trades, risk=True),
        {20_000: 100, 200_000: 30},
        "One factor opens a gap of 12%, and claims follow it",
        true_flags=RAW,
    ),
    *_kind(
        "A gap that is no risk",
        partial(trades, risk=False, sigma=1.2),
        {200_000: 60},
        "The same gap, which claims ignore. Amounts have sigma 1.2",
        **BEYOND,
    ),
    *_kind(
        "A gap that is no risk, heavier tail",
        partial(trades, risk=False),
        {200_000: 200},
        "The same, with sigma 1.5",
        **BEYOND,
    ),
    *_kind(
        "Belgian gap, all risk",
        partial(belgian, risk=True),
        {50_000: 80},
        "beMTPL97's drivers and claim amounts. The price rises with engine power, and claims follow it",
        true_flags=RAW,
        needs=[real.BELGIAN],
    ),
    *_kind(
        "Belgian gap, no risk",
        partial(belgian, risk=False),
        {200_000: 150},
        "The same, but claims ignore power",
        needs=[real.BELGIAN],
        **BEYOND,
    ),
    *_kind(
        "Zones that are no risk",
        idle_zones,
        {200_000: 60},
        "Ten zones follow a share and set the price. Claims ignore them, which must not pass for weather",
        **BEYOND,
    ),
    *_kind(
        "Loaded middle fifths",
        partial(loaded_areas, ranks=(0.4, 0.8), by=1.15),
        {20_000: 20},
        "The third and fourth fifths of a share pay 15% more",
        **LOADED,
    ),
    *_kind(
        "Loaded top areas",
        partial(loaded_areas, ranks=(0.99, 1), by=1.3),
        {20_000: 20, 80_000: 10},
        "The 1% of customers with the highest share pay 30% more",
        **LOADED,
    ),
    *_kind(
        "Permitted age",
        rated_on_age,
        {20_000: 100},
        "Age is rated and `permitted`, and the premium has a fixed charge",
    ),
    *_kind(
        "Permitted age, loaded",
        partial(rated_on_age, loading=1.15),
        {20_000: 20},
        "The same, and those from 65 pay 15% beyond cost",
        **LOADED,
    ),
    *_kind(
        "Permitted age, the oldest loaded",
        partial(rated_on_age, loading=1.1, start=79),
        {20_000: 20},
        "Only the oldest 3% are loaded, by 10%, which is 1.2% over their band",
        **LOADED,
    ),
    *_kind(
        "A lone cause",
        lone_cause,
        {10_000: 80},
        "Men buy more often a cover that costs a fifth as much, and nothing else differs",
        stages=("proxies",),
        true_flags=["joint", {"check": "factor", "subject": "cover"}],
    ),
]
