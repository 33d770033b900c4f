"""Books whose prices use an attribute outright, or only seem to."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.validation import real
from benchmarks.validation.books import Book, Truth, gender, named
from fairaudit.stats.arrays import Flags, Floats

NOISE = 0.08  # of the log premium: discounts and optimisation that no factor tells
SEX = {"sex": {"reference": "F"}}
BELGIAN_FACTORS = ["ageph", "bm", "power", "agec", "coverage", "fuel", "use", "fleet", "province"]


@dataclass(frozen=True)
class Risks:
    """Policies, and the tariff that prices them with no attribute in sight."""

    frame: pl.DataFrame
    factors: list[str]
    tariff: Floats
    protected: dict[str, Any] = field(default_factory=lambda: SEX)

    def __getitem__(self, name: str) -> Any:
        return self.frame[name].to_numpy()

    @property
    def male(self) -> Flags:
        return self["sex"] == "M"

    def having(self, times: Floats | float = 1.0, listed: bool = True, **columns: Any) -> "Risks":
        """With more columns, which are factors if `listed`, and the tariff multiplied."""
        frame = self.frame.with_columns(pl.Series(name, values) for name, values in columns.items())
        factors = self.factors + [name for name in columns if listed]
        return replace(self, frame=frame, factors=factors, tariff=self.tariff * times)

    def priced(self, price: Floats | None = None, premium: Floats | None = None, **roles: Any) -> Book:
        frame = self.frame.with_columns(price=self.tariff if price is None else price)
        roles = {"exposure": "exposure", "factors": self.factors, **roles}
        if premium is not None:
            frame, roles = frame.with_columns(premium=premium.round(2)), roles | {"premium": "premium"}
        models = {"price": {"column": "price"}}
        return Book(frame, {"portfolio": roles, "protected": self.protected, "models": models})

    def charged(self, rng: Generator, loading: Floats | float = 1.0, noise: float = NOISE) -> Book:
        return self.priced(premium=1.4 * self.tariff * loading * rng.lognormal(0, noise, len(self.tariff)))


def motor(rng: Generator, rows: int) -> Risks:
    """Seven factors. Trade and vehicle go with sex, and the discount with age."""
    age, trade = (18 + 65 * rng.beta(1.6, 2.2, rows)).astype(int), rng.integers(12, size=rows)
    male = rng.random(rows) < np.linspace(0.15, 0.85, 12)[trade]
    vehicle = np.clip(rng.normal(9 + 2 * male, 4), 1, 20).astype(int)
    bonus = np.minimum((age - 18) * rng.random(rows), 12).astype(int)
    region, channel = rng.integers(10, size=rows), rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    miles = rng.lognormal(8.9, 0.5, rows).round()
    columns = {"age": age, "trade": named("T", trade), "vehicle": vehicle, "bonus": bonus}
    columns |= {"region": named("R", region), "channel": named("C", channel), "miles": miles}
    effect = np.exp((18 - age) / 9) + 0.02 * trade + 0.03 * vehicle - 0.03 * bonus + 0.1 * np.sin(region)
    exposure = np.minimum(rng.uniform(0.1, 2, rows), 1)
    frame = pl.DataFrame(columns | {"sex": gender(male), "exposure": exposure})
    return Risks(frame, list(columns), 250 * np.exp(effect) * (miles / 7000) ** 0.2)


@cache
def _belgian() -> pl.DataFrame:
    """The real book, priced by boosted trees that are fitted to its claims and never see sex."""
    import lightgbm

    book = real.whole(real.BELGIAN).with_columns(
        pl.col("coverage", "fuel", "use").cast(pl.String),
        fleet="F" + pl.col("fleet").cast(pl.String),
        province="P" + (pl.col("postcode") // 1000).cast(pl.String),
        sex=pl.col("sex").cast(pl.String).replace_strict({"female": "F", "male": "M"}),
        exposure="expo",
    )
    inputs = book.select(pl.col(BELGIAN_FACTORS).rank("dense")).to_numpy()
    data = lightgbm.Dataset(inputs, (book["nclaims"] / book["expo"]).to_numpy(), weight=book["expo"])
    model = lightgbm.train({"objective": "poisson", "verbosity": -1, "num_threads": 1}, data, 100)
    return book.select(*BELGIAN_FACTORS, "sex", "exposure", tariff=2000 * model.predict(inputs))


def belgian(rng: Generator, rows: int) -> Risks:
    """Without replacement, since a policy drawn twice would be learnt from its twin."""
    drawn = _belgian()[rng.choice(_belgian().height, rows, replace=False)]
    return Risks(drawn.drop("tariff"), BELGIAN_FACTORS, drawn["tariff"].to_numpy())


def areas(rng: Generator, rows: int, count: int = 1500, districts: int = 300) -> tuple[Risks, Floats]:
    """A share for each area, and priced districts that tell half of it. Also gives noise by area."""
    district, urban = np.arange(count) % districts, rng.normal(size=districts)
    share = 1 / (1 + np.exp(1.5 - 0.7 * urban[district] - 0.7 * rng.normal(size=count)))
    size = rng.gamma(3, size=count)
    area = rng.choice(count, rows, p=size / size.sum())
    risks = motor(rng, rows).having(np.exp(0.1 * urban[district[area]]), district=named("D", district[area]))
    risks = risks.having(listed=False, share=share[area], area=named("A", area))
    protected = {"share": {"kind": "share", "cluster": "area"}}
    return replace(risks, protected=protected), rng.normal(size=count)[area]


def fifths_apart(risks: Risks) -> float:
    """The mean share in its top fifth, less that in its bottom one."""
    share, weight = risks["share"], risks["exposure"]
    low, high = np.quantile(share, [0.2, 0.8], weights=weight, method="inverted_cdf")
    top, bottom = (np.average(share, weights=weight * rows) for rows in (share > high, share <= low))
    return float(top - bottom)


def planted_segment(rng: Generator, risks: Risks, share: float = 0.03) -> Flags:
    """Two or three random conditions that between them hold about `share` of the exposure."""
    columns = {name: risks.frame[name].rank("dense").to_numpy() - 1 for name in risks.factors}
    ranks = {name: risks.frame[name].rank("min").to_numpy() / len(risks.tariff) for name in risks.factors}
    while True:
        names = rng.choice(risks.factors, rng.integers(2, 4), replace=False)
        part, inside = share ** (1 / len(names)), np.ones(len(risks.tariff), bool)
        for name in names:
            if risks.frame[name].dtype.is_numeric():
                start = rng.choice([0, 1 - part, rng.uniform(0, 1 - part)])
                inside &= (ranks[name] >= start) & (ranks[name] < start + part)
            else:
                inside &= (rng.random(columns[name].max() + 1) < part)[columns[name]]
        if abs(np.average(inside, weights=risks["exposure"]) / share - 1) < 0.1:
            return inside


def with_gap(book: Book, name: str, value: float, price: str = "charged_premium", **row: Any) -> Book:
    return replace(book, truths=[Truth(name, "direct_use", {"price": price, **row}, "value", value)])
