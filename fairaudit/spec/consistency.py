"""Checks of one key against another."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from fairaudit import limits
from fairaudit.results.corrections import CORRECTIONS, SELECTED
from fairaudit.spec.characteristics import never_permitted
from fairaudit.spec.parts import built_from, partial, same_cover
from fairaudit.spec.published import PUBLISHED
from fairaudit.spec.schema import COMPOSITES, SOURCES, Key, ModelSpec, Spec, Threshold
from fairaudit.spec.suggest import did_you_mean, listing
from fairaudit.spec.validation import Fault

Faults = Iterator[Fault]


def inconsistencies(spec: Spec) -> Faults:
    yield from _portfolio(spec)
    yield from _terms(spec)
    yield from _street_price(spec)
    yield from _roles(spec)
    yield from _attributes(spec)
    yield from _models(spec)
    yield from _thresholds(spec)
    yield from _principle(spec)
    yield from _decisions(spec)
    yield from _remedy(spec)
    yield from _scenarios(spec)
    yield from _geography(spec)
    yield from _labels(spec)


def _portfolio(spec: Spec) -> Faults:
    book = spec.portfolio
    yield from _repeats(("portfolio", "factors"), book.factors)
    for n, name in enumerate(book.numeric):
        if name in book.categorical:
            yield Fault(("portfolio", "numeric", n), f"'{name}' is also categorical.", "Keep it in one list.")
    if book.exposure is None and book.exposure_unit != "years":
        cause = f"The unit is {book.exposure_unit}, but no exposure column is named."
        yield Fault(("portfolio", "exposure_unit"), cause, "Add portfolio.exposure.")
    if book.claims and book.id is None:
        yield Fault(("portfolio", "claims"), "Claims are joined by policy id.", "Add portfolio.id.")
    if book.claims and book.claims.amount and book.claim_amount:
        cause = "Claim amounts are given twice, in the book and in the claims file."
        yield Fault(("portfolio", "claims", "amount"), cause, "Remove this or portfolio.claim_amount.")
    cost = spec.models.get(book.expected_cost or "")
    if cost and cost.predicts != "cost":
        cause = f"'{book.expected_cost}' predicts {cost.predicts}, not cost."
        yield Fault(("portfolio", "expected_cost"), cause, "Name a cost model or a column.")


def _terms(spec: Spec) -> Faults:
    book, key = spec.portfolio, ("portfolio", "development")
    if book.development and not (book.has_counts or book.has_amounts):
        yield Fault(key, "There are no claims to develop.", "Name the claims, or remove development.")
    elif book.development and not (book.date or (book.claims and book.claims.date and not book.claim_amount)):
        yield Fault(key, "No date gives each claim its year.", "Add portfolio.date or portfolio.claims.date.")
    if (renewal := spec.renewal) and renewal.reference_tenure is not None:
        first = renewal.new_business_tenure
        if first is not None and renewal.reference_tenure < first:
            cause = f"It is below the tenure of new business, which is {first}."
            yield Fault(("renewal", "reference_tenure"), cause, f"The first renewal is {first + 1}.")


def _street_price(spec: Spec) -> Faults:
    book, key = spec.portfolio, ("portfolio", "price_steps")
    for name in ("price_steps", "premium_tax"):
        if getattr(book, name) and book.premium is None:
            yield Fault(("portfolio", name), "The premium is not named.", "Add portfolio.premium.")
    yield from _repeats(key, book.price_steps)
    audited = next(iter(spec.models.values()), None)
    if book.price_steps and audited and (audited.predicts != "cost" or audited.column == book.premium):
        cause = "The steps lead from a model of cost to the premium, and the first model is not one."
        yield Fault(key, cause, "List the risk premium first under models.")
    for n, step in enumerate(book.price_steps):
        if step == book.premium:
            yield Fault((*key, n), f"'{step}' is the premium, which ends the steps anyway.", "Take it out.")
        elif step in (*spec.models, "charged_premium"):
            remedy = "Rename the model or the column."
            yield Fault((*key, n), f"'{step}' already names a price in the pack.", remedy)


def _roles(spec: Spec) -> Faults:
    """An outcome or a price among the factors would explain everything, and hide every proxy."""
    book = spec.portfolio
    prices = [column for _, column in spec.price_columns()]
    prices += [name for model in spec.models.values() for name in (model.column, model.check_column) if name]
    prices += [spec.renewal.enbp] if spec.renewal and spec.renewal.enbp else []
    taken = dict.fromkeys(prices, "a price")
    roles = {
        ("portfolio", "id"): "the id",
        ("portfolio", "exposure"): "the exposure",
        ("portfolio", "claim_count"): "an outcome",
        ("portfolio", "claim_amount"): "an outcome",
        ("portfolio", "holdout"): "the holdout flag",
        ("portfolio", "date"): "the date",
        ("renewal", "tenure"): "the tenure",
        ("geography", "postcode"): "the area",
        ("geography", "lsoa"): "the area",
    }
    for (section, key), role in roles.items():
        column = getattr(getattr(spec, section), key, None)
        if column and taken.setdefault(column, role) != role:
            cause = f"'{column}' is also {taken[column]}."
            yield Fault((section, key), cause, "Give each role a column of its own.")
    for n, factor in enumerate(book.factors):
        if taken.get(factor) not in (None, "the date", "the tenure", "the area"):
            cause = f"'{factor}' is {taken[factor]}, so it cannot be a rating factor."
            yield Fault(("portfolio", "factors", n), cause, "Take it out of the factors.")
    for name in spec.protected:
        if taken.get(name) not in (None, "the tenure"):
            cause = f"'{name}' is {taken[name]}, so it cannot be an attribute."
            yield Fault(("protected", name), cause, "Name the column that holds the attribute.")


def _attributes(spec: Spec) -> Faults:
    if not spec.protected and spec.renewal is None:
        remedy = "Name a column, such as protected: {gender: {}}, or add geography or renewal."
        yield Fault(("protected",), "There is no attribute to audit.", remedy)
    if len(spec.protected) > limits.ATTRIBUTES:
        cause = f"With those that geography adds, the attributes are past the limit of {limits.ATTRIBUTES}."
        yield Fault(("protected",), cause, "Audit some in a second run.")
    for name, attribute in spec.protected.items():
        key = ("protected", name)
        if attribute.bands and attribute.kind != "category":
            yield Fault((*key, "bands"), "A share is banded by quintile.", "Remove bands, or kind: share.")
        yield from _rising((*key, "bands"), attribute.bands or [])
        if name in attribute.controls:
            yield Fault((*key, "controls"), f"'{name}' cannot control for itself.", "Take it out.")
        if attribute.permitted and (barred := never_permitted(name, attribute.characteristic)):
            cause = f"'{name}' stands for {barred}. The Equality Act has no exception for rating on that."
            remedy = "Remove `permitted`. If it stands for something else, give its `characteristic`."
            yield Fault((*key, "permitted"), cause, remedy)


def _models(spec: Spec) -> Faults:
    if not spec.models:
        remedy = "Add a model, such as models: {current: {column: price}}, or portfolio.premium."
        yield Fault(("models",), "There is no price to audit.", remedy)
    for name, model in spec.models.items():
        key = ("models", name)
        if name in (*CORRECTIONS, SELECTED, spec.portfolio.id):
            cause = f"'{name}' is taken by a correction, the selected price or the id."
            yield Fault(key, cause, "Rename the model.")
        elif not re.fullmatch(r"\w[\w .+()-]{0,63}", name):
            remedy = "Use up to 64 letters, digits, spaces, dots, hyphens and underscores."
            yield Fault(key, f"{listing([name])} cannot name a column or a file.", remedy)
        sources = [source for source in SOURCES if getattr(model, source) is not None]
        if not sources:
            yield Fault(key, "The model has no source.", f"Give one of {listing(SOURCES)}.")
        elif len(sources) > 1:
            yield Fault(key, f"The model has several sources: {listing(sources)}.", "Keep one.")
        elif model.parts:
            yield from _composite(spec, name, model)
        elif model.fit:
            yield from _fitted(spec, name, model)
        if model.offset is not None and not model.xgboost:
            cause = "Only XGBoost's scores depend on whether there was an offset in training."
            yield Fault((*key, "offset"), cause, "Remove it.")
        yield from _known((*key, "flipped"), model.flipped, spec.protected, "a protected attribute")


def _composite(spec: Spec, name: str, model: ModelSpec) -> Faults:
    key = ("models", name, next(kind for kind in COMPOSITES if getattr(model, kind)))
    yield from _known(key, model.parts, spec.models, "a model")
    yield from _repeats(key, model.sum or ())
    if name in built_from(spec.models, [name]):
        yield Fault(key, f"'{name}' is built from itself.", "Build it from other models.")
    elif all(part in spec.models for part in model.parts):
        kinds = sorted(spec.models[part].predicts for part in model.parts)
        parts = ", ".join(f"'{part}' predicts {spec.models[part].predicts}" for part in model.parts)
        if model.product and (kinds != ["frequency", "severity"] or model.predicts != "cost"):
            cause = f"A product is a cost, from one frequency and one severity, but {parts}."
            yield Fault(
                key, cause, "Set predicts: frequency on one part and predicts: severity on the other."
            )
        if model.blend and set(kinds) != {model.predicts}:
            cause = f"The blend predicts {model.predicts}, but {parts}."
            yield Fault(key, cause, "Blend models that predict the same thing.")
        if model.sum and (set(kinds) != {model.predicts} or model.predicts == "severity"):
            cause = f"A sum adds costs, or adds frequencies. It predicts {model.predicts}, and {parts}."
            yield Fault(key, cause, "Make each peril a product of its frequency and severity, and sum those.")
    if model.blend and abs(sum(model.blend.values()) - 1) > 1e-6:
        yield Fault(key, f"The weights sum to {sum(model.blend.values()):.7g}.", "Make them sum to 1.")


def _fitted(spec: Spec, name: str, model: ModelSpec) -> Faults:
    book = spec.portfolio
    lacking = ["portfolio.claim_count"] * (model.predicts != "cost" and not book.has_counts)
    lacking += ["portfolio.claim_amount"] * (model.predicts != "frequency" and not book.has_amounts)
    if lacking:
        cause = f"Fitting a {model.predicts} model needs claims that the spec does not name."
        yield Fault(("models", name, "fit"), cause, f"Add {' and '.join(lacking)}, or portfolio.claims.")
    if name in partial(spec.models):
        cause = "A model fitted here learns from all the claims, so it cannot price one peril."
        yield Fault(("models", name, "fit"), cause, "Give the firm's model, or fit one for the whole cover.")
    if model.check_column:
        cause = "A model fitted here has no scores of the firm's to match."
        yield Fault(("models", name, "check_column"), cause, "Remove check_column.")


def _thresholds(spec: Spec) -> Faults:
    for name, threshold in spec.thresholds:
        if isinstance(threshold, Threshold) and threshold.amber > threshold.red:
            cause = f"Amber ({threshold.amber:g}) is above red ({threshold.red:g})."
            yield Fault(("thresholds", name), cause, "Give both, with amber no higher than red.")


def _principle(spec: Spec) -> Faults:
    key, principle = ("sensitivity", "principle"), spec.sensitivity.principle
    if principle.measure != "distortion":
        if principle.breaks or principle.weights:
            cause = f"The measure is {principle.measure}, which has no breaks or weights."
            yield Fault(key, cause, "Remove them, or set measure: distortion.")
        return
    yield from _rising((*key, "breaks"), principle.breaks)
    if len(principle.weights) != len(principle.breaks) + 1:
        cause = f"{len(principle.breaks)} breaks need {len(principle.breaks) + 1} weights."
        yield Fault((*key, "weights"), cause, f"Give one weight a step, not {len(principle.weights)} in all.")
    else:
        yield from _some_weight((*key, "weights"), principle.weights)


def _decisions(spec: Spec) -> Faults:
    priorities, pareto = spec.correction.priorities, spec.pareto
    corrected = [name for name, each in spec.protected.items() if not (each.permitted or each.marker)]
    yield from _known(("correction", "priorities"), priorities, corrected, "an attribute that is corrected")
    if priorities:
        yield from _some_weight(("correction", "priorities"), priorities.values())
    if pareto.weights:
        yield from _some_weight(("pareto", "weights"), dict(pareto.weights).values())
    key, candidates = ("pareto", "candidates"), pareto.candidates or []
    yield from _known(
        key, candidates, [*spec.models, *CORRECTIONS, *spec.scenarios], "a model or a correction"
    )
    yield from _repeats(key, candidates)
    audited = next(iter(spec.models.values()), None)
    for name in candidates:
        if audited and name in spec.models and spec.models[name].predicts != audited.predicts:
            cause = (
                f"'{name}' predicts {spec.models[name].predicts}, and the audited price {audited.predicts}."
            )
            yield Fault(key, cause, "Take it out, or use it in a product.")
        elif name in spec.models and not same_cover(spec.models, name, next(iter(spec.models))):
            cause = f"'{name}' does not price the same perils as the audited price."
            yield Fault(key, cause, "Take it out, or use it in a sum.")
    yield from _known(("justifications",), spec.justifications, spec.portfolio.factors, "a rating factor")


def _remedy(spec: Spec) -> Faults:
    remedy, key = spec.remedy, ("remedy", "factors")
    yield from _known(("remedy", "targets"), remedy.targets, spec.protected, "a protected attribute")
    yield from _known(key, remedy.factors or (), spec.portfolio.factors, "a rating factor")
    yield from _repeats(key, remedy.factors or ())
    for name, attribute in spec.protected.items():
        if attribute.permitted and name in remedy.targets:
            cause = f"'{name}' is permitted, so its gap is not one to close."
            yield Fault(("remedy", "targets", name), cause, "Remove the target, or `permitted`.")
        if attribute.permitted and name in (remedy.factors or ()):
            cause = f"'{name}' is permitted, so the least-change tariff leaves its table alone."
            yield Fault(key, cause, "Take it out. A scenario can show a change to it.")


def _scenarios(spec: Spec) -> Faults:
    columns = (*(f"sensitivity_{name}" for name in spec.protected), "enbp_excess", "enbp_breach")
    prices = (*spec.models, *CORRECTIONS, SELECTED, "charged_premium", *spec.portfolio.price_steps)
    # Without case, since each names a folder.
    taken = {name.casefold() for name in (*prices, *columns, spec.portfolio.id or "")}
    for name, scenario in spec.scenarios.items():
        key = ("scenarios", name)
        if name.casefold() in taken:
            yield Fault(key, f"'{name}' already names a price or a column.", "Rename the scenario.")
        elif not re.fullmatch(r"\w([\w .+()-]{0,62}[\w+)-])?", name):
            remedy = "Use up to 64 letters, digits, spaces, hyphens and underscores."
            yield Fault(key, f"{listing([name])} cannot name a column or a folder.", remedy)
        taken.add(name.casefold())
        if not any(dict(scenario).values()):
            yield Fault(key, "The scenario changes nothing.", "Give drop, cap, shrink or merge.")
        for change, factors in scenario:
            yield from _known((*key, change), factors, spec.portfolio.factors, "a rating factor")
            for factor in (factor for factor in factors if change != "drop" and factor in scenario.drop):
                yield Fault((*key, change, factor), f"'{factor}' is also dropped.", "Keep one of the two.")
        for factor, (low, high) in scenario.cap.items():
            if not low <= 1 <= high:
                cause = f"From {low:g} to {high:g} leaves out the factor's mean, which is 1."
                yield Fault(
                    (*key, "cap", factor), cause, "Give the lowest and then the highest, as [0.85, 1.2]."
                )


def _geography(spec: Spec) -> Faults:
    if (geography := spec.geography) is None:
        return
    if (geography.postcode is None) == (geography.lsoa is None):
        cause = "Each policy's area comes from one column, of postcodes or of LSOA codes."
        yield Fault(("geography",), cause, "Give either postcode or lsoa.")
    elif geography.postcode and geography.lookup is None:
        cause = "Postcodes need a lookup to find their areas."
        yield Fault(("geography", "postcode"), cause, f"Add lookup: {PUBLISHED['lookup']}.")
    if not geography.figures:
        yield Fault(("geography",), "It names no table to audit.", f"Add census: {PUBLISHED['census']}.")
    if geography.groups and not geography.census:
        yield Fault(("geography", "groups"), "These are groups of `census`, which is missing.", "Add it.")
    taken = {
        "lsoa",
        "msoa",
        "local_authority",
        "minority_share",
        "deprivation",
        geography.postcode,
        geography.lsoa,
    }
    for name in taken.intersection(geography.shares):
        yield Fault(
            ("geography", "shares", str(name)), f"'{name}' is a column of geography's own.", "Rename it."
        )


def _labels(spec: Spec) -> Faults:
    book = spec.portfolio
    named = [*book.factors, *spec.protected, *spec.models, *spec.scenarios, *spec.segments, "charged_premium"]
    named += [column for _, column in spec.price_columns()] + [
        m.peril for m in spec.models.values() if m.peril
    ]
    named += [*spec.sensitivity.segments, *(spec.renewal.by if spec.renewal else ()), *book.price_steps]
    named += [control for attribute in spec.protected.values() for control in attribute.controls]
    yield from _known(("labels",), spec.labels, named, "a column, model or step of this spec")


def _known(key: Key, names: Iterable[str], known: Iterable[str], what: str) -> Faults:
    choices = list(known)
    for name in names:
        if name not in choices:
            yield Fault((*key, name), f"'{name}' is not {what}.", did_you_mean(name, choices))


def _repeats(key: Key, names: Sequence[str]) -> Faults:
    for n, name in enumerate(names):
        if name in names[:n]:
            yield Fault((*key, n), f"'{name}' is listed twice.", "Keep one.")


def _rising(key: Key, values: Sequence[float]) -> Faults:
    if any(low >= high for low, high in pairwise(values)):
        yield Fault(key, "The cut points do not rise.", "List each once, from low to high.")


def _some_weight(key: Key, weights: Iterable[float | None]) -> Faults:
    if not any(weights):
        yield Fault(key, "The weights are all zero.", "Give at least one a value above zero.")
