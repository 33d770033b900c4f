"""What each correction costs, beside the least change that leaves gaps no wider."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from fairlearn.preprocessing import CorrelationRemover
from sklearn.linear_model import PoissonRegressor

from fairaudit.audit import Audit, run_audit
from fairaudit.checks.book import AuditedBook, load_book
from fairaudit.clock import Clock
from fairaudit.corrections.correct import basis_for
from fairaudit.corrections.least_change import least_change
from fairaudit.corrections.rating_basis import Adjustments, RatingBasis, Tabled
from fairaudit.experience.groups import policy_blocks
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.corrections import LEAST_CHANGE, LOADING
from fairaudit.spec.loader import load_spec
from fairaudit.stats.arrays import Floats, totals
from fairaudit.stats.estimate import BLOCKS, jackknife
from fairaudit.stats.ranks import lift_scores
from sample_data.motor import motor_book

MOTOR = Path("configs/motor.yaml")
FRESH, FRESH_SEED = 200_000, 2027
ROUNDS, SAME_GAP = 6, 0.0005  # of matching the gaps, and the difference that is lost in rounding
CREDIBLE_CLAIMS = 30  # at which a level's own relativity has half the weight, in the outside refit
HEADER = ["Price", "Gaps", "Gini lost", "Divergence"]
HEADER += ["Least change: gaps", "Gini lost", "Divergence", "Gini lost, price less least change"]


def gini_lead(
    portfolio: Portfolio, claims: Floats, first: Floats, second: Floats
) -> tuple[float, float, float]:
    """The first price's Gini less the second's, and its interval."""
    claimed = np.flatnonzero(claims)
    ahead = np.subtract(*(lift_scores(price, portfolio.exposure, claimed) for price in (first, second)))
    blocks = policy_blocks(portfolio)[claimed]
    found = jackknife(np.divide, *(totals(blocks, claims[claimed] * each, BLOCKS) for each in (ahead, 1)))
    return found.value[0], found.low[0], found.high[0]


@dataclass(frozen=True)
class Yardstick:
    """A book on which prices are scored, and the claims that they should rank."""

    book: AuditedBook
    claims: Floats

    def gaps(self, price: Floats) -> dict[str, float]:
        """Each attribute's widest gap from its reference group."""
        return {
            g.name: float(abs(g.ratio(price)[1].value[g.compared] - 1).max()) for g in self.book.corrected
        }

    def lead(self, first: Floats, second: Floats) -> tuple[float, float, float]:
        return gini_lead(self.book.portfolio, self.claims, first, second)

    def lost(self, price: Floats) -> tuple[float, float]:
        """The Gini lost, and the divergence."""
        audited, exposure = self.book.audited.values, self.book.portfolio.exposure
        shares = [exposure * each / (exposure @ each) for each in (audited, price)]
        return self.lead(audited, price)[0], float(2 * shares[0] @ np.log(shares[0] / shares[1]))

    def cells(self, price: Floats) -> list[str]:
        gini, divergence = self.lost(price)
        return [
            ", ".join(f"{gap:.1%}" for gap in self.gaps(price).values()),
            f"{gini:.4f}",
            f"{divergence:.2%}",
        ]

    def row(self, name: str, price: Floats, least: Floats) -> list[str]:
        lead = "{:+.4f} ({:+.4f} to {:+.4f})".format(*self.lead(least, price))
        return [name, *self.cells(price), *self.cells(least), lead]


def matched(book: AuditedBook, audit: Audit, gaps: Mapping[str, float]) -> Tabled:
    """The least change whose targets are these gaps."""
    remedy = book.spec.remedy.model_copy(update={"targets": dict(gaps)})
    aimed = replace(book, spec=book.spec.model_copy(update={"remedy": remedy}))
    return least_change(aimed, basis_for(book, book.audited.values), audit.result.findings).tabled


def _blind(audit: Audit) -> list[str]:
    assert audit.tariff
    return [name for name in audit.tariff.methods if name not in (LEAST_CHANGE, LOADING)]


@dataclass(frozen=True)
class Motor:
    """Prices are made on one motor book, and scored on fresh policies at their true cost."""

    audit: Audit
    sample: Yardstick
    fresh: Yardstick

    @classmethod
    def made_on(cls, root: Path, frame: pl.DataFrame, fresh: pl.DataFrame, *stages: str) -> "Motor":
        spec = load_spec(root / MOTOR)
        spec = spec.model_copy(update={"models": {"current": spec.models["current"]}})
        books = (load_book(spec, each, False, Clock()) for each in (frame, fresh))
        scored = (Yardstick(book, book.portfolio.exposure * book.audited.values) for book in books)
        return cls(run_audit(spec, frame, stages), *scored)

    @cached_property
    def basis(self) -> RatingBasis:
        return basis_for(self.fresh.book, self.fresh.book.audited.values)

    def quoted(self, tables: Adjustments) -> Floats:
        return self.basis.price * self.basis.multipliers(tables)

    def least_like(self, price: Floats) -> Floats:
        """A gap on the sample is not quite that on fresh policies, so the targets move until those agree."""
        targets = wanted = self.fresh.gaps(price)
        for _ in range(ROUNDS):
            least = self.quoted(matched(self.sample.book, self.audit, targets).adjustments)
            off = {attribute: gap - wanted[attribute] for attribute, gap in self.fresh.gaps(least).items()}
            if max(map(abs, off.values())) < SAME_GAP:
                break
            targets = {attribute: max(targets[attribute] - off[attribute], 0) for attribute in targets}
        return least


def motor_rows(root: Path) -> Iterator[list[str]]:
    motor = Motor.made_on(root, motor_book(), motor_book(FRESH, FRESH_SEED), "pareto")
    assert motor.audit.tariff
    for name in _blind(motor.audit):
        price = motor.quoted(motor.audit.tariff.methods[name].adjustments)
        yield motor.fresh.row(f"`{name}`", price, motor.least_like(price))


def fairlearn_refits(book: AuditedBook) -> tuple[Floats, Floats]:
    """A Poisson regression on each factor's one-way log relativity, out of fold: plain, then decorrelated."""
    portfolio, losses, (groups,) = book.portfolio, book.audited.losses, book.corrected
    assert losses and portfolio.claim_count is not None
    exposure, counts, prices = portfolio.exposure, portfolio.claim_count, np.empty((2, portfolio.rows))
    members, claims = np.eye(groups.size)[groups.codes][:, groups.compared], losses.capped
    for unseen in (book.design.fold == fold for fold in np.unique(book.design.fold)):
        seen, columns = ~unseen, []
        expected = exposure * seen * counts[seen].sum() / exposure[seen].sum()
        for codes in (book.design.codes[name] for name in book.design.blind):
            actual, due = (totals(codes, each) + CREDIBLE_CLAIMS for each in (counts * seen, expected))
            columns.append(np.log(actual / due)[codes])
        plain = np.column_stack(columns)
        both = np.hstack([members, plain])
        remover = CorrelationRemover(sensitive_feature_ids=list(range(members.shape[1]))).fit(both[seen])
        for price, features in zip(prices, (plain, remover.transform(both)), strict=True):
            model = PoissonRegressor(alpha=1e-8, solver="newton-cholesky")
            model.fit(features[seen], (claims / exposure)[seen], exposure[seen])
            rates = model.predict(features)
            price[unseen] = rates[unseen] / (exposure @ rates)
    return prices[0], prices[1]


def real_rows(book: AuditedBook, audit: Audit) -> Iterator[list[str]]:
    assert book.audited.losses
    yardstick, (plain, fair) = Yardstick(book, book.audited.losses.actual), fairlearn_refits(book)
    rivals = {f"`{name}`": audit.columns[name] for name in _blind(audit)}
    rivals |= {"fairlearn refit": fair, "fairlearn, as a change": book.audited.values * fair / plain}
    for name, price in rivals.items():
        yield yardstick.row(name, price, matched(book, audit, yardstick.gaps(price)).price)
