"""Score every model on the book, once."""

from collections.abc import Mapping
from dataclasses import replace

from fairaudit.errors import Problems
from fairaudit.models.checks import (
    check_against,
    check_annual,
    check_positive,
    check_scale,
    check_street_prices,
)
from fairaudit.models.compose import Composite, compose, peril_prices
from fairaudit.models.flips import flip_ranges
from fairaudit.models.interface import Model, Scored
from fairaudit.models.settle import settle
from fairaudit.portfolio.book import Portfolio
from fairaudit.spec.parts import partial
from fairaudit.spec.schema import Spec


def _score(name: str, model: Model, spec: Spec, portfolio: Portfolio, scored: Mapping[str, Scored]) -> Scored:
    entry, place = spec.models[name], spec.where("models", name)
    parts = [scored[part] for part in entry.parts]
    if isinstance(model, Composite):
        price = model.combine([part.price for part in parts])
    else:
        price = model.predict(portfolio.frame)
    peril = name in partial(spec.models)
    check_positive(price, portfolio, place, nil=peril and name != next(iter(spec.models)))
    error = None
    if entry.check_column:
        error = check_against(
            price, entry.check_column, portfolio, spec.where("models", name, "check_column")
        )
    if not parts:
        check_annual(price, portfolio, place)
    if entry.sum or not parts:
        check_scale(price, entry.predicts, portfolio, place, peril=peril)
    return Scored(
        name,
        model,
        entry.predicts,
        price,
        perils=peril_prices(entry, price, parts),
        out_of_fold=bool(parts) and all(part.out_of_fold for part in parts),
        check_error=error,
    )


def score_models(
    spec: Spec, models: Mapping[str, Model], portfolio: Portfolio, fitted: Mapping[str, Scored]
) -> dict[str, Scored]:
    """Every model of the spec, in its order. `fitted` holds the `fit:` models, already scored."""
    check_street_prices(spec, portfolio)
    models, unlisted = settle(
        spec, {**models, **{name: fit.model for name, fit in fitted.items()}}, portfolio
    )
    every = compose(spec.models, models)
    scored = dict(fitted)
    problems = Problems()
    for name, model in every.items():
        # A part that failed has been reported already.
        if name not in scored and all(part in scored for part in spec.models[name].parts):
            with problems.gathered():
                found = _score(name, model, spec, portfolio, scored)
                scored[name] = replace(found, unlisted=unlisted.get(name, {}))
    problems.refuse()
    prices = {name: model.price for name, model in scored.items()}
    for attribute in portfolio.attributes.values():
        if attribute.corrected:
            for name, extremes in flip_ranges(attribute, spec, every, prices, portfolio).items():
                scored[name] = replace(scored[name], flips={**scored[name].flips, attribute.name: extremes})
    return {name: scored[name] for name in spec.models if name in scored}
