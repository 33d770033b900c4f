"""Books to time on. They are unlike the samples, so that nothing is tuned to them."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from ruamel.yaml import YAML

LEVELS = (4, 25, 8, 60, 3, 12)
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "sex": {},
    "area_share": {"kind": "share", "cluster": "area"},
    "disability": {},
    "religion": {},
    "age": {"bands": [30, 45, 60]},
}
CANDIDATES = ("current", "milder", "blind")
FACTORS = [f"f{j}" for j in range(12)]
POSTCODES = 1_500
PART = 2_000_000  # policies; a larger book is made and saved in parts


def make_book(
    policies: int, factors: int = 12, widest: int = 0, prices: int = 3, seed: int = 1, first: int = 0
) -> pl.DataFrame:
    """Half the factors are labels and half numbers. The first two go with sex and the area share.

    Parts of one book share a `seed`, and differ in their `first` id.
    """
    rng, market = np.random.default_rng([seed, first]), np.random.default_rng([seed, 1, 1])
    male, area = rng.random(policies) < 0.55, rng.integers(0, 5000, policies)
    share = market.beta(1.2, 5, 5000)[area]
    book = {
        "id": pl.Series(first + rng.permutation(policies)),
        "sex": _labels(["F", "M"], male),
        "area": pl.Series(area),
        "area_share": pl.Series(share.round(4)),
        "disability": _labels(["no", "yes"], rng.random(policies) < 0.06),
        "religion": _labels(list("ABCDE"), rng.choice(5, policies, p=[0.5, 0.3, 0.1, 0.07, 0.03])),
        "age": pl.Series(rng.integers(18, 85, policies)),
    }
    proxying, rest = np.zeros(policies), np.zeros(policies)
    for j in range(factors):
        latent = rng.standard_normal(policies) + {0: 1.2 * male, 1: 6 * share}.get(j, 0)
        size = widest if widest and j == 1 else LEVELS[j // 2 % len(LEVELS)] if j % 2 else 40 + 30 * j
        code = np.minimum((size / (1 + np.exp(-1.5 * (latent - latent.mean())))).astype(int), size - 1)
        effect = np.linspace(-1, 1, size) * (0.2 if j < 2 else 0.9 / np.sqrt(factors))
        effect += market.normal(0, 0.03, size) * (j % 2)
        part = proxying if j < 2 else rest
        part += effect[code]
        book[f"f{j}"] = _labels([f"L{k}" for k in range(size)], code) if j % 2 else pl.Series(code)
    exposure = rng.uniform(0.3, 1, policies).round(3)
    count = rng.poisson(0.08 * exposure * np.exp(rest + proxying + 0.2 * (male - 0.55)))
    claimed = np.flatnonzero(count)
    amount = np.zeros(policies)
    amount[claimed] = (count[claimed] * rng.lognormal(7.5, 1.1, len(claimed))).round(2)
    book |= {"exposure": pl.Series(exposure), "count": pl.Series(count), "amount": pl.Series(amount)}
    for name, kept in zip(price_names(prices), np.linspace(1.2, 0, prices), strict=True):
        noise = 0 if name == "current" else rng.normal(0, 0.08, policies)
        book[name] = pl.Series((265 * np.exp(rest + kept * proxying + noise)).round(2))
    book["premium"] = ((1.3 * book["current"] + 40) * rng.lognormal(0, 0.05, policies)).round(2)
    return pl.DataFrame(book)


def saved_book(folder: Path, policies: int, **shape: int) -> Path:
    path = folder / f"book{policies}{''.join(f'_{key}{value}' for key, value in shape.items())}.parquet"
    if policies > PART and not path.exists():
        path.mkdir()
        for first in range(0, policies, PART):
            make_book(min(PART, policies - first), first=first, **shape).write_parquet(
                path / f"{first}.parquet"
            )
    elif not path.exists():
        make_book(policies, **shape).write_parquet(path)
    return path


def _labels(names: list[str], codes: Any) -> pl.Series:
    return pl.Series(names, dtype=pl.Categorical).gather(codes.astype(np.int64))


def price_names(count: int) -> list[str]:
    return [*CANDIDATES, *(f"rival{k}" for k in range(count - len(CANDIDATES)))]


def write_spec(
    book: Path, name: str = "", factors: int = 12, attributes: int = 1, prices: int = 3, **more: Any
) -> Path:
    """A spec beside the book. Its candidates are the stored prices, unless `more` says otherwise."""
    portfolio = {
        "path": book.name,
        "id": "id",
        "exposure": "exposure",
        "claim_count": "count",
        "claim_amount": "amount",
    }
    spec = {
        "as_of": "2026-12-31",
        "portfolio": portfolio | {"factors": [f"f{j}" for j in range(factors)]},
        "protected": dict(list(ATTRIBUTES.items())[:attributes]),
        "models": {price: {"column": price} for price in price_names(prices)},
        "pareto": {"candidates": price_names(prices)},
    }
    path = book.with_name(f"{book.stem}{name}{book.suffix}.yaml")
    YAML().dump(spec | more, path)
    return path


def full_book(folder: Path, policies: int) -> Path:
    return saved_book(folder, policies, widest=POSTCODES)


def full_spec(book: Path, name: str = "", roles: dict[str, Any] | None = None, **more: Any) -> Path:
    """Sex and an area share, a charged premium, and every default stage and candidate."""
    columns = {"id": "id", "exposure": "exposure", "claim_count": "count", "claim_amount": "amount"}
    portfolio = {"path": book.name, **columns, "premium": "premium", "factors": FACTORS} | (roles or {})
    return write_spec(book, f"_full{name}", **{"attributes": 2, "portfolio": portfolio, "pareto": {}} | more)


def write_stack(folder: Path, rows: int) -> Path:
    """The spec of a book like `saved_book`, kept as three years and three perils, with a CSV of claims."""
    rng, policies = np.random.default_rng(2), make_book(-(-rows // 3))
    day = rng.integers(0, 365, len(policies))
    book = pl.concat(
        policies.with_columns(start=np.datetime64(f"{year}-01-01") + day) for year in (2023, 2024, 2025)
    )
    price, injury = pl.col("current"), 0.2 + pl.col("f0") / 200
    book = book.head(rows).with_columns(AD=price * (0.9 - injury), TPI=price * injury, WS=price / 10)
    claims = []
    for peril, severity in {"AD": 3000, "TPI": 9000, "WS": 1000}.items():
        counts = rng.poisson(book[peril] * book["exposure"] / severity)
        hit = book[np.repeat(np.arange(rows), counts)]
        days = (rng.random(len(hit)) * hit["exposure"].to_numpy() * 365).astype("timedelta64[D]")
        amount = (severity * rng.lognormal(-0.6, 1.1, len(hit))).round(2)
        claims.append(
            hit.select("id", date=hit["start"].to_numpy() + days, amount=amount, peril=pl.lit(peril))
        )
    pl.concat(claims).write_csv(listed := folder / f"claims{rows}.csv")
    book.drop("count", "amount", "current").write_parquet(path := folder / f"stack{rows}.parquet")
    named = {"path": listed.name, "amount": "amount", "date": "date", "peril": "peril"}
    roles = {"path": path.name, "id": "id", "exposure": "exposure", "date": "start", "claims": named}
    perils = {peril: {"column": peril, "peril": peril} for peril in ("AD", "TPI", "WS")}
    models = {"current": {"sum": list(perils)}} | {name: {"column": name} for name in CANDIDATES[1:]}
    return write_spec(path, portfolio=roles | {"factors": FACTORS}, models=models | perils)
