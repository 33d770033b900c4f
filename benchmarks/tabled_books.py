"""Books priced by a rating table in which `job` tracks sex and `area` tracks origin."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairaudit.audit import run_audit
from fairaudit.spec.loader import parse_spec

AGES = {(None, 25): 1.6, (25, 50): 1.0, (50, None): 0.9}
HEADING = "factor,level,from,to,factor_2,level_2,from_2,to_2,relativity\n"


@dataclass
class Market:
    """Fixed by its seed, so that each draw is another year's policies on the same tariff."""

    seed: int = 0
    jobs: int = 6
    areas: int = 8

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        self.men, urban = np.linspace(0.1, 0.9, self.jobs), rng.permutation(np.linspace(-2, 2, self.areas))
        self.minority, self.size = 1 / (1 + np.exp(1 - urban)), rng.lognormal(0, 0.5, self.areas)
        self.job = np.exp(0.35 * (self.men - 0.5) + rng.normal(0, 0.03, self.jobs))
        self.area = np.exp(0.1 * urban + rng.normal(0, 0.05, self.areas))

    def draw(self, rows=12_000, seed=1):
        rng = np.random.default_rng([self.seed, seed])
        job, area = (
            rng.integers(self.jobs, size=rows),
            rng.choice(self.areas, rows, p=self.size / self.size.sum()),
        )
        age = rng.integers(18, 80, rows)
        by_age = np.array(list(AGES.values()))[np.searchsorted([25, 50], age, "right")]
        return pl.DataFrame(
            {
                "job": "J" + pl.Series(job).cast(pl.String),
                "area": "A" + pl.Series(area).cast(pl.String),
                "age": age,
                "sex": np.where(rng.random(rows) < self.men[job], "M", "F"),
                "origin": np.where(rng.random(rows) < self.minority[area], "B", "A"),
                "exposure": rng.uniform(0.5, 1, rows),
                "price": 300 * self.job[job] * self.area[area] * by_age,
            }
        )

    def table(self, more=""):
        rows = [f"job,J{k},,,,,,,{value}" for k, value in enumerate(self.job)]
        rows += [f"area,A{k},,,,,,,{value}" for k, value in enumerate(self.area)]
        rows += [f"age,,{low or ''},{high or ''},,,,,{value}" for (low, high), value in AGES.items()]
        return HEADING + "\n".join(["base,,,,,,,,300", *rows, more])

    def spec(self, folder, more="", portfolio=None, **keys):
        (folder / "tariff.csv").write_text(self.table(more))
        return {
            "portfolio": {"exposure": "exposure", "factors": ["job", "area", "age"], **(portfolio or {})},
            "protected": {"sex": {"reference": "F"}, "origin": {"reference": "A"}},
            "models": {"current": {"rating_table": str(folder / "tariff.csv")}},
            **keys,
        }


def corrected(spec, book, folder):
    """The audit, and its prices in the book's own order."""
    audit = run_audit(parse_spec(spec, folder), book, ["correction"])
    order = np.argsort(audit.portfolio.source_row)
    return audit, {name: values[order] for name, values in audit.columns.items()}


def gap(book, price, attribute):
    member, exposure = book[attribute].is_in(["M", "B"]).to_numpy(), book["exposure"].to_numpy()
    means = [np.average(np.asarray(price)[side], weights=exposure[side]) for side in (member, ~member)]
    return means[0] / means[1] - 1
