"""Runs the stages that measure the firm's prices, and keeps the fits that the corrections build on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from fairaudit.ahead import Ahead
from fairaudit.checks.areas import areas
from fairaudit.checks.book import AuditedBook
from fairaudit.checks.direct_use import DirectUse, direct_use, fit_direct_use, is_open
from fairaudit.checks.gaps import gaps
from fairaudit.checks.outcomes import outcomes
from fairaudit.checks.perils import perils
from fairaudit.checks.proxies import proxies
from fairaudit.checks.renewal import renewal
from fairaudit.checks.scope import scope
from fairaudit.checks.segments import Segments, find_segments
from fairaudit.checks.sensitivity import Sensitivity, flip_test, individual_fairness, sensitivity
from fairaudit.checks.street import premium_splits, price_steps
from fairaudit.checks.tails import tails
from fairaudit.checks.years import years
from fairaudit.clock import Clock
from fairaudit.fitting.attribution import Explanation, explain_price
from fairaudit.fitting.blind import Base, Shift, blind_base, with_inferred_flips
from fairaudit.fitting.neighbours import near_neighbours
from fairaudit.fitting.propensity import Predictability, fit_propensity
from fairaudit.fitting.sample import Sample, sample_for
from fairaudit.models.interface import Scored
from fairaudit.results.checks import STAGES
from fairaudit.results.codes import Reason
from fairaudit.results.records import Evidence, NotTested, extended, gather, untested
from fairaudit.stats.arrays import Codes, Floats
from fairaudit.stats.summing import use_compiled_totals

Part = Evidence | Callable[[], Evidence]  # the second kind is still being worked out
Stage = Callable[[AuditedBook, "Fits"], Sequence[Part]]


@dataclass
class Fits:
    """The fits that several stages share. Each is made once, by the first stage to ask for it."""

    book: AuditedBook
    ahead: Ahead = field(default_factory=Ahead)

    def begin(self, stages: Collection[str]) -> None:
        """Sets off the fits that rest on no other."""
        if "proxies" in stages:
            _ = self._propensities
        if "sensitivity" in stages:
            _ = self._neighbours

    @cached_property
    def _propensities(self) -> dict[str, Callable[[], Predictability | None]]:
        book = self.book
        return {g.name: self.ahead.begin(partial(fit_propensity, book.design, g)) for g in book.attributes}

    @cached_property
    def _neighbours(self) -> Callable[[], tuple[Codes, Codes, Floats] | None]:
        return self.ahead.begin(partial(near_neighbours, self.book.portfolio, tuple(self.book.design.codes)))

    @cached_property
    def sample(self) -> Sample:
        return sample_for(self.book.portfolio, self.book.attributes)

    @cached_property
    def direct(self) -> DirectUse:
        return fit_direct_use(self.book, self.sample)

    @cached_property
    def segments(self) -> Segments:
        return find_segments(self.book, self.sample, self.direct)

    @cached_property
    def explanation(self) -> Explanation:
        book, model = self.book, self.book.scored[self.book.audited.name]
        followed = [*self.direct.followed(book, model.name), *model.flips]
        return explain_price(book.portfolio, book.design, book.attributes, model, followed)

    @cached_property
    def predictability(self) -> dict[str, Predictability]:
        return {name: found for name, fit in self._propensities.items() if (found := fit())}

    @cached_property
    def _shifts(self) -> list[Shift]:
        """Where the audited price, if it cannot be opened, follows an attribute that it may not."""
        book, price = self.book, self.book.audited.name
        if is_open(book.spec, price):
            return []
        shifts = [Shift(name, gaps) for name, gaps in self.direct.followed(book, price).items()]
        shifts += self.segments.followed(book, price)
        return [shift for shift in shifts if book.portfolio.attributes[shift.attribute].corrected]

    @cached_property
    def audited(self) -> Scored:
        """The audited model, with the flips that its gaps at equal factors imply."""
        return with_inferred_flips(
            self.book.scored[self.book.audited.name], self._shifts, self.book.portfolio
        )

    @cached_property
    def base(self) -> Base:
        book, alike = self.book, self.direct.alike if self._shifts else None
        return blind_base(book.scored[book.audited.name], self._shifts, alike, book.portfolio, book.design)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return sensitivity(self.book, self.base, self.predictability)

    @property
    def neighbours(self) -> tuple[Codes, Codes, Floats] | None:
        return self._neighbours()


# Direct use, segments and sensitivity each wait for the one before. All else is left to the second thread.
def _outcomes(book: AuditedBook, fits: Fits) -> list[Part]:
    def work() -> Evidence:
        gapped = extended(gather([outcomes(book), gaps(book), areas(book)]), tails(book))
        return gather([gapped, years(book), perils(book), price_steps(book)])

    return [fits.ahead.begin(work)]


def _proxies(book: AuditedBook, fits: Fits) -> list[Part]:
    splits = fits.ahead.begin(partial(premium_splits, book, list(fits.direct.followed(book, book.paid.name))))
    segments, predictability = fits.segments.evidence, fits.predictability
    factors = fits.ahead.begin(lambda: proxies(book, fits.explanation, predictability))
    return [direct_use(book, fits.direct), segments, factors, splits]


def _sensitivity(book: AuditedBook, fits: Fits) -> list[Evidence]:
    return [
        fits.sensitivity.evidence,
        flip_test(book, fits.audited),
        individual_fairness(book.audited, fits.neighbours),
        Evidence(facts={"base_refitted": bool(fits.base.learner)}),
    ]


def _renewal(book: AuditedBook, fits: Fits) -> list[Part]:
    return [fits.ahead.begin(partial(renewal, book))]


MEASURING: dict[str, Stage] = {
    "outcomes": _outcomes,
    "proxies": _proxies,
    "sensitivity": _sensitivity,
    "renewal": _renewal,
}


def measure(book: AuditedBook, fits: Fits, stages: Collection[str], clock: Clock) -> Evidence:
    use_compiled_totals()
    fits.begin(stages)
    parts = [scope(book.portfolio, book.design, book.attributes, book.scored, book.prices)]
    parts.append(untested(*(NotTested(stage, Reason.not_run) for stage in STAGES if stage not in stages)))
    begun = {}
    for stage, run in MEASURING.items():
        if stage in stages:
            with clock.step(stage):
                begun[stage] = [part if fits.ahead.thread else _finished(part) for part in run(book, fits)]
    done: list[Evidence] = []
    for stage, some in reversed(begun.items()):  # the second thread is working from the first
        with clock.timed(stage):
            done = [*map(_finished, some), *done]
    return gather([*parts, *done])


def _finished(part: Part) -> Evidence:
    return part if isinstance(part, Evidence) else part()
