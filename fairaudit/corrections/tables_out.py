"""Puts every blind price into rating tables, and says how near they come and what they change."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from fairaudit.checks.book import AuditedBook
from fairaudit.corrections.correct import Corrected
from fairaudit.corrections.dislocation import dislocation
from fairaudit.corrections.rating_basis import RatingBasis
from fairaudit.corrections.relativities import relativities, widest_group
from fairaudit.corrections.second_audit import Alternative
from fairaudit.corrections.table_fit import distance, fit_adjustments
from fairaudit.corrections.tariff import REFIT, TablesOut, Tariff, without_small_levels
from fairaudit.experience.prices import CHARGED
from fairaudit.fitting.learner import Learner
from fairaudit.fitting.reference_models import FittedModel
from fairaudit.models.compose import Composite
from fairaudit.models.interface import Model
from fairaudit.results.corrections import LOADING
from fairaudit.results.records import Evidence, gather, table
from fairaudit.spec.parts import built_from
from fairaudit.stats.arrays import Floats

DISTANCE_ROWS = 10_000
# The mean distance past which a refit cannot stand in for a price: the default target for a whole gap.
REFIT_TOLERANCE = 0.02


def _quoted(book: AuditedBook, basis: RatingBasis, refit: Learner | None) -> Floats:
    """The basis as an export gives it: a fitted model is the mean of its folds, and knows no rare level."""
    portfolio, rows, models = book.portfolio, slice(DISTANCE_ROWS), book.spec.models
    names = {book.audited.name, *built_from(models, [book.audited.name])}
    if not (refit or any(models[name].fit for name in names)):
        return basis.price[rows]
    codes = {n: without_small_levels(portfolio, f).take(f.codes[rows]) for n, f in portfolio.factors.items()}

    def quoted(model: Model) -> Floats:
        if isinstance(model, Composite):
            return model.combine([quoted(part) for part in model.parts])
        if isinstance(model, FittedModel):
            return model.learner.predict(codes)
        return model.predict(portfolio.frame[rows])

    return refit.predict(codes) if refit else quoted(book.scored[book.audited.name].model)


def tariff_for(
    book: AuditedBook, corrected: Corrected, refit: Learner | None, alternatives: Mapping[str, Alternative]
) -> tuple[Tariff, Evidence]:
    """`refit` is the blind refit of the audited model, which a rating table does without."""
    direct = [name for name, each in alternatives.items() if each.needs_protected]
    if (basis := corrected.basis) is None:
        return Tariff({}, direct), Evidence()
    refit = None if basis.table else refit
    methods, far, parts, quoted = {}, [], [], _quoted(book, basis, refit)
    for name, each in alternatives.items():
        if name not in direct:
            adjustments = each.adjustments or fit_adjustments(basis, each.price)
            methods[name] = TablesOut(basis, adjustments, REFIT if refit else book.audited.name)
            exported = quoted * basis.multipliers(adjustments, slice(DISTANCE_ROWS))
            off = distance(exported, each.price[:DISTANCE_ROWS])
            parts.append(Evidence({"export_distance": table(method=name, mean=off.mean, p95=off.p95)}))
            if refit and off.mean > REFIT_TOLERANCE:
                far.append(name)
    if loading := corrected.loading:
        charged = book.audited.name if book.paid is book.audited else CHARGED
        methods[LOADING] = TablesOut(loading.basis, loading.tabled.adjustments, charged)
    return Tariff(methods, direct, refit, tuple(far)), gather(parts)


def whole_book_prices(book: AuditedBook, tariff: Tariff, blind: Floats) -> dict[str, Floats]:
    """Each method's tables, made on a sample, put on every policy. `blind` is the price with no attribute."""
    starts, prices = {book.audited.name: book.audited.values, CHARGED: book.paid.values, REFIT: blind}, {}
    for name, out in tariff.methods.items():
        basis = replace(out.basis, portfolio=book.portfolio, _levels={})
        prices[name] = starts[out.multiplies] * basis.multipliers(out.basis.from_audited(out.adjustments))
    return prices


def changes(
    book: AuditedBook, tariff: Tariff, prices: Mapping[str, Floats], shown: Collection[str]
) -> Evidence:
    """The dislocation and the new relativities of the methods that a committee will choose among."""
    methods = {name: tariff.methods[name] for name in shown if name in tariff.methods}
    before = {name: (book.paid if name == LOADING else book.audited).values for name in methods}
    mixed = [
        (groups, widest_group(groups, book.audited.values))
        for groups in book.corrected
        if groups.compared.any()
    ]
    named = {g.name: None if g.attribute.kind == "share" else g.attribute.labels[group] for g, group in mixed}
    moves = (
        dislocation(book, {name: (before[name], prices[name]) for name in methods}) if methods else Evidence()
    )
    return gather([moves, relativities(methods, mixed), Evidence(facts={"mix_groups": named})])
