"""Compares the corrections on three real books, and writes docs/validation-corrections.md.

python -m benchmarks.corrections [FOLDER]

FOLDER holds the CASdatasets books named below, as Parquet. The default is ../shared/data/books beside the
repository.
"""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairaudit.audit import Audit, run_audit
from fairaudit.spec.loader import parse_spec
from fairaudit.stats.arrays import totals
from fairaudit.stats.estimate import BLOCKS, jackknife
from fairaudit.stats.ranks import lift_scores

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT.parent / "shared" / "data" / "books"
SEEDS = (42, 1, 2)
PRINCIPLES = {"mean": {"measure": "mean"}, "ES 0.95": {"measure": "es", "alpha": 0.95}}
DISTORTED = ("marginal", "kl_cell", "kl_book")  # the corrections that depend on the principle
RIVALS = ("kl_book", "reweighted")
VERDICTS = {
    "kl_book": "KL beats reweighting",
    "reweighted": "Reweighting beats KL",
    None: "The difference could be noise",
}
BOOKS: dict[str, dict[str, Any]] = {
    "beMTPL97": {
        "portfolio": {
            "path": "beMTPL97.parquet",
            "id": "id",
            "exposure": "expo",
            "claim_count": "nclaims",
            "claim_amount": "amount",
            "factors": ["coverage", "ageph", "bm", "power", "agec", "fuel", "use", "fleet", "postcode"],
            "categorical": ["postcode"],
        },
        "protected": {"sex": {}},
    },
    "ausprivauto0405": {
        "portfolio": {
            "path": "ausprivauto0405.parquet",
            "exposure": "Exposure",
            "claim_count": "ClaimNb",
            "claim_amount": "ClaimAmount",
            "factors": ["VehValue", "VehAge", "VehBody", "DrivAge"],
        },
        "protected": {"Gender": {}},
    },
    "freMTPL2": {
        "portfolio": {
            "path": "freMTPL2freq_2017.parquet",
            "id": "IDpol",
            "exposure": "Exposure",
            "claims": {"path": "freMTPL2sev_2017.parquet", "amount": "ClaimAmount"},
            "factors": [
                "VehPower",
                "VehAge",
                "BonusMalus",
                "VehBrand",
                "VehGas",
                "Area",
                "Density",
                "Region",
            ],
        },
        "protected": {"DrivAge": {"bands": [25, 35, 50, 65]}},
    },
}

INTRODUCTION = """\
# The corrections on three real books

`python -m benchmarks.corrections [FOLDER]` writes this page. The books are from CASdatasets (C. Dutang and
A. Charpentier, GPL 2 or later), as Parquet files in FOLDER (default `../shared/data/books`). They are not
in this repository.

The books have no prices, so the audited price, `reference`, is `fit: gbm` on claim cost, scored out of
fold. Intervals are 95%. Money is a year's premium in the book's currency.

| Figure | Meaning |
|---|---|
| Gini | On uncapped claim amounts; higher is more accurate |
| Gap | 1 - the lowest group's mean price over the highest's |
| Proxy effect | What the price still passes on, in the most affected group, over that group's price |
| Mean move | The mean absolute change from `reference` |
| Seed noise | The mean absolute change in that move when only the seed, and so the folds, change |

Two things favour the KL prices here. The proxy effect is measured with the fitted cost on which they are
built, while `reweighted` never sees that fit. And they rescale `reference`, while `reweighted` is a new
fit, so part of its move and of its lost accuracy is refitting noise. Seed noise shows how much. ES changes
only `marginal` and the KL prices: the reweighted price is a mean under either principle. Under ES the KL
prices remove the sensitivity of the shortfall, which is not the proxy effect on mean cost shown here.
"""


@dataclass(frozen=True)
class Comparison:
    """One book under one principle."""

    tables: dict[str, pl.DataFrame]  # at the first seed
    lead: tuple[float, float, float]  # the Gini of kl_book less that of reweighted, and its interval
    leads: list[float]  # the same at each seed
    left: dict[str, list[float]]  # each rival's proxy effect at each seed
    noise: dict[str, float]

    def row(self, name: str, method: str) -> dict[str, Any]:
        return self.tables[name].filter(method=method).row(0, named=True)


def gini_lead(audit: Audit) -> tuple[float, float, float]:
    amount, exposure = audit.portfolio.claim_amount, audit.portfolio.exposure
    assert amount is not None
    claimed = np.flatnonzero(amount)
    first, second = (lift_scores(audit.columns[method], exposure, claimed) for method in RIVALS)
    sums = (totals(claimed % BLOCKS, amount[claimed] * scores, BLOCKS) for scores in (first - second, 1))
    lead = jackknife(np.divide, *sums)
    return lead.value[0], lead.low[0], lead.high[0]


def compare(book: str, principle: str, folder: Path) -> Comparison:
    tables, leads, moves = [], [], []
    for seed in SEEDS:
        settings = {
            "models": {"reference": {"fit": "gbm"}},
            "sensitivity": {"principle": PRINCIPLES[principle]},
        }
        audit = run_audit(parse_spec(BOOKS[book] | settings | {"seed": seed}, folder), only=["correction"])
        order = np.argsort(audit.portfolio.source_row)
        tables.append(dict(audit.result.tables))
        leads.append(gini_lead(audit))
        moves.append({m: (audit.columns[m] - audit.columns["reference"])[order] for m in RIVALS})
    exposure = audit.portfolio.exposure[order]
    left = {m: [t["corrections"].filter(method=m)["proxy_effect"][0] for t in tables] for m in RIVALS}
    noise = {
        m: float(np.mean([np.average(abs(other[m] - moves[0][m]), weights=exposure) for other in moves[1:]]))
        for m in RIVALS
    }
    return Comparison(tables[0], leads[0], [lead[0] for lead in leads], left, noise)


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def interval(value: float, low: float, high: float, form: str = "+.4f") -> str:
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def winners(found: Comparison) -> dict[str, str | None]:
    """On each count, the rival that is better at every seed (and for Gini, beyond the interval)."""

    def by_sign(leads: Iterable[float]) -> str | None:
        signs = set(np.sign(list(leads)))
        return RIVALS[0] if signs == {1} else RIVALS[1] if signs == {-1} else None

    return {
        "accuracy": by_sign([*found.lead, *found.leads]),
        "proxy effect left": by_sign(np.subtract(found.left["reweighted"], found.left["kl_book"])),
        "seed noise": by_sign([found.noise["reweighted"] - found.noise["kl_book"]]),
    }


def verdict(results: dict[tuple[str, str], Comparison]) -> str:
    won = {f"{book} ({principle})": winners(found) for (book, principle), found in results.items()}
    lines = []
    for count in next(iter(won.values())):
        sentences = []
        for side, words in VERDICTS.items():
            if cases := [case for case, sides in won.items() if sides[count] == side]:
                where = "throughout" if len(cases) == len(won) else f"on {', '.join(cases)}"
                sentences.append(f"{words} {where}.")
        lines.append(f"- **{count.capitalize()}.** {' '.join(sentences)}\n")
    noise = [
        f.noise["reweighted"] / f.row("corrections", "reweighted")["mean_move"] for f in results.values()
    ]
    if min(noise) > 0.75:
        lines.append(
            f"- **Refitting.** The seed noise of `reweighted` is {min(noise):.0%} to {max(noise):.0%} of its "
            "mean move, so much of that move is chance.\n"
        )
    for (book, principle), found in results.items():
        before, after = (found.row("corrections", m)["proxy_effect"] for m in ("reference", "kl_book"))
        if after > before + 1e-3:
            lines.append(
                f"- **{book} ({principle}).** KL raises the proxy effect, from {before:.2%} to {after:.2%}: "
                "it starts from the unaware cost, which proxies more than `reference` does.\n"
            )
    header = ["Book", "Principle", "Gini, KL less reweighted", "Over seeds", "Proxy effect, KL"]
    header += ["Proxy effect, reweighted", "Mean move (seed noise), KL", "Mean move (seed noise), reweighted"]
    rows = [
        [
            *case,
            interval(*found.lead),
            f"{min(found.leads):+.4f} to {max(found.leads):+.4f}",
            *(f"{min(found.left[m]):.2%} to {max(found.left[m]):.2%}" for m in RIVALS),
            *(f"{found.row('corrections', m)['mean_move']:.2f} ({found.noise[m]:.2f})" for m in RIVALS),
        ]
        for case, found in results.items()
    ]
    return (
        "## Where KL beats reweighting\n\n"
        "KL here is `kl_book`, since under the mean `kl_cell` returns the unaware price. On accuracy and on\n"
        f"the proxy effect, one beats the other only if it does so at all {len(SEEDS)} seeds; on accuracy\n"
        "the interval must also exclude zero. Ranges are over the seeds, which redraw the folds and not the\n"
        "claims, so they understate the sampling error. Other figures are at the first seed.\n\n"
        f"{''.join(lines)}\n{markdown(header, rows)}"
    )


def section(book: str, mean: Comparison, tail: Comparison) -> str:
    effects = mean.tables["sensitivity"].filter(pl.col("low") < pl.col("high"), measure="direct_effect")
    listed = "; ".join(
        f"{e['group']}, {interval(e['value'], e['low'], e['high'], '.3f')}" for e in effects.to_dicts()
    )
    clear = ((effects["low"] > 1) | (effects["high"] < 1)).any()
    caution = "" if clear else " No interval excludes 1, so the evidence supports no correction on this book."
    shown = [(row["method"], row) for row in mean.tables["corrections"].to_dicts()]
    shown += [(f"{method}, ES", tail.row("corrections", method)) for method in DISTORTED]
    prices = markdown(
        ["Price", "Gini", "Change in Gini", "Gap", "Proxy effect", "Mean move", "Needs the attribute"],
        (
            [
                name,
                f"{row['gini']:.4f}",
                interval(row["gini_change"], row["gini_change_low"], row["gini_change_high"]),
                f"{row['group_unfairness']:.1%}",
                f"{row['proxy_effect']:.2%}",
                f"{row['mean_move']:.2f}",
                "yes" if row["needs_protected"] else "no",
            ]
            for name, row in shown
        ),
    )
    solved = markdown(
        ["KL problem", "Exposure solved", "Mean KL", "Certified"],
        (
            [
                f"{row['method']}, {principle}",
                f"{row['solved_share']:.1%}",
                f"{row['mean_kl']:.4f}",
                "yes" if row["certified"] else "no",
            ]
            for principle, found in zip(PRINCIPLES, (mean, tail), strict=True)
            for row in found.tables["kl_certificates"].to_dicts()
        ),
    )
    kept = mean.tables["reweighting"]["effective_share"][0]
    return (
        f"## {book}\n\nFactors: {', '.join(BOOKS[book]['portfolio']['factors'])}.\n\n"
        f"The direct effect of `{effects['attribute'][0]}` on cost, against the largest group: "
        f"{listed}.{caution} Reweighting keeps {kept:.0%} of the effective sample.\n\n{prices}\n{solved}"
    )


def page(folder: Path) -> str:
    results = {
        (book, principle): compare(book, principle, folder) for book in BOOKS for principle in PRINCIPLES
    }
    sections = [section(book, *(results[book, principle] for principle in PRINCIPLES)) for book in BOOKS]
    return "\n".join([INTRODUCTION, verdict(results), *sections])


if __name__ == "__main__":
    (ROOT / "docs" / "validation-corrections.md").write_text(
        page(Path(sys.argv[1]) if sys.argv[1:] else FOLDER), "utf-8"
    )
