"""A small book, and ways to put it through the command line."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from typer.testing import CliRunner

from fairaudit.cli import app

RARE = "Lion tamer"  # the job of three policies
TARIFF = "factor,level,from,to,relativity\nbase,,,,300\njob,builder,,,1.5\n"
TARIFF += f"job,clerk,,,1\njob,nurse,,,0.9\njob,{RARE},,,2\nage,,,30,1.4\nage,,30,,1\n"


def small_book(rows=2_000, seed=1):
    """Job stands in for gender and zone for origin, and both attributes move the claims."""
    rng = np.random.default_rng(seed)
    male, minority = rng.random(rows) < 0.5, rng.random(rows) < 0.3
    job = np.where(
        rng.random(rows) < np.where(male, 0.65, 0.15), "builder", rng.choice(["clerk", "nurse"], rows)
    )
    zone = np.where(
        rng.random(rows) < np.where(minority, 0.6, 0.2), "city", rng.choice(["town", "farm"], rows)
    )
    job = job.astype(object)
    job[:3] = RARE
    age, tenure = rng.integers(18, 80, rows), rng.integers(0, 5, rows)
    cost = 300 * np.where(job == "builder", 1.5, 1) * np.where(zone == "city", 1.3, 1) * (1.6 - age / 80)
    exposure = rng.uniform(0.5, 1, rows).round(2)
    count = rng.poisson(exposure * cost / 1_000 * np.where(male, 1.3, 0.7) * np.where(minority, 1.2, 0.9))
    premium = (cost * 1.3 * rng.uniform(0.97, 1.03, rows)).round(2)
    return pl.DataFrame(
        {
            "policy": [f"POL{number:06}" for number in rng.permutation(rows)],
            "gender": np.where(male, "M", "F"),
            "origin": np.where(minority, "B", "A"),
            "job": job.tolist(),
            "zone": zone,
            "age": age,
            "exposure": exposure,
            "count": count,
            "amount": rng.gamma(count * 4, 250).round(2),
            "price": cost.round(2),
            "premium": premium,
            "tenure": tenure,
            "enbp": np.where(np.arange(rows) % 100 == 0, premium - 5, premium + 1),
        }
    )


def small_spec(portfolio=None, **keys):
    book = {"path": "book.parquet", "id": "policy", "exposure": "exposure", "factors": ["job", "zone", "age"]}
    book |= {"claim_count": "count", "claim_amount": "amount", **(portfolio or {})}
    return {
        "as_of": "2026-06-30",
        "portfolio": {key: value for key, value in book.items() if value is not None},
        "protected": {"gender": {"reference": "F"}},
        "models": {"current": {"column": "price"}},
        "pareto": {"population": 12, "generations": 4},
        **keys,
    }


def write_audit(folder, book=None, portfolio=None, **keys):
    """Saves a book and its spec, and gives the spec's path. JSON is YAML."""
    folder.mkdir(parents=True, exist_ok=True)
    (small_book() if book is None else book).write_parquet(folder / "book.parquet")
    (folder / "tariff.csv").write_text(TARIFF)
    (folder / "audit.yaml").write_text(json.dumps(small_spec(portfolio, **keys), indent=1))
    return folder / "audit.yaml"


def cli(*arguments, status=0):
    """Runs a command in this process. `status` is the exit status that it must give, or a tuple of them."""
    done = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert done.exit_code in np.atleast_1d(status), done.output
    assert status == 1 or "Traceback" not in done.output
    return done


def snapshot(folder: Path):
    return {f.relative_to(folder).as_posix(): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
