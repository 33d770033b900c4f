"""Compares the corrections, and rewrites the figures in docs/validation-corrections.md.

python -m benchmarks.corrections [FOLDER] [--only PART] [--earlier CHECKOUT]
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import earlier_pick
from benchmarks.equal_gaps import HEADER, Yardstick, gini_lead, motor_rows, real_rows
from benchmarks.page import rewrite
from fairaudit.audit import run_audit
from fairaudit.checks.book import load_book
from fairaudit.clock import Clock
from fairaudit.spec.loader import parse_spec

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT.parent / "shared" / "data" / "books"
PAGE = ROOT / "docs" / "validation-corrections.md"
REFERENCE = {"models": {"reference": {"fit": "gbm"}}}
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


def compare(book: str, principle: str, folder: Path) -> Comparison:
    tables, leads, moves = [], [], []
    for seed in SEEDS:
        settings = REFERENCE | {"sensitivity": {"principle": PRINCIPLES[principle]}, "seed": seed}
        audit = run_audit(parse_spec(BOOKS[book] | settings, folder), only=["correction"])
        order = np.argsort(audit.portfolio.source_row)
        tables.append(dict(audit.result.tables))
        claims = audit.portfolio.claim_amount
        assert claims is not None
        leads.append(gini_lead(audit.portfolio, claims, *(audit.columns[m] for m in RIVALS)))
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
        f"### {book}\n\nFactors: {', '.join(BOOKS[book]['portfolio']['factors'])}.\n\n"
        f"The direct effect of `{effects['attribute'][0]}` on cost, against the largest group: "
        f"{listed}.{caution} Reweighting keeps {kept:.0%} of the effective sample.\n\n{prices}\n{solved}"
    )


def kl_against_reweighting(folder: Path) -> str:
    results = {
        (book, principle): compare(book, principle, folder) for book in BOOKS for principle in PRINCIPLES
    }
    sections = [section(book, *(results[book, principle] for principle in PRINCIPLES)) for book in BOOKS]
    return "\n".join([verdict(results), *sections]).rstrip()


def at_equal_gaps(folder: Path) -> str:
    sections = []
    for name, settings in BOOKS.items():
        spec = parse_spec(settings | REFERENCE, folder)
        book, audit = load_book(spec, None, False, Clock()), run_audit(spec, only=["pareto"])
        (gap,) = Yardstick(book, book.audited.values).gaps(book.audited.values).values()
        table = markdown(HEADER, real_rows(book, audit))
        sections.append(f"**{name}.** The audited gap by `{book.corrected[0].name}` is {gap:.1%}.\n\n{table}")
    return "\n".join(sections).rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=FOLDER, help="of the books, as Parquet")
    parser.add_argument("--only", choices=["motor", "earlier", "real", "kl"], help="measure one part alone")
    parser.add_argument("--earlier", type=Path, help="a checkout of release 0.1, whose pick is then compared")
    options = parser.parse_args()
    parts = {
        "motor": lambda: markdown(HEADER, motor_rows(ROOT)).rstrip(),
        "real": lambda: at_equal_gaps(options.folder),
        "kl": lambda: kl_against_reweighting(options.folder),
    }
    if options.earlier:
        parts["earlier"] = lambda: markdown(
            earlier_pick.HEADER, earlier_pick.earlier_rows(ROOT, options.earlier)
        ).rstrip()
    elif options.only == "earlier":
        parser.error("--only earlier needs --earlier CHECKOUT")
    for name in [options.only] if options.only else parts:
        block = parts[name]()
        PAGE.write_text(rewrite(PAGE.read_text("utf-8"), {name: block}), "utf-8")


if __name__ == "__main__":
    main()
