"""What a model's file does not record is settled by the firm's own scores, and never guessed."""

from collections.abc import Mapping, Sequence
from itertools import islice, product

import numpy as np

from fairaudit.errors import Problem, Problems
from fairaudit.models.compose import Composite, part_weights
from fairaudit.models.interface import Model, ModelFile, Readings
from fairaudit.portfolio.book import Portfolio
from fairaudit.spec.parts import built_from
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats

TRIAL_ROWS = 500  # enough to tell readings apart; the one chosen is then checked on every row
MOST_TRIALS = 4_096  # twelve files with two readings each, under one check column


def _unproved(doubt: Problem) -> Problem:
    advice = "Or give" if doubt.remedy else "Give"
    proof = f"{advice} the model a `check_column` of the firm's own scores."
    return doubt._replace(remedy=f"{doubt.remedy} {proof}".strip())


def _price(name: str, spec: Spec, leaves: Mapping[str, Floats]) -> Floats:
    entry = spec.models[name]
    if not entry.parts:
        return leaves[name]
    return Composite([], part_weights(entry)).combine([_price(part, spec, leaves) for part in entry.parts])


def _closest(
    name: str, spec: Spec, options: Mapping[str, Sequence[Model]], portfolio: Portfolio
) -> dict[str, Sequence[Model]]:
    """The reading of each of a model's files that comes closest to its check column."""
    theirs = portfolio.column(spec.models[name].check_column or "")
    rows = np.flatnonzero(np.isfinite(theirs))[:TRIAL_ROWS]
    if not len(rows):
        return {}
    frame = portfolio.frame[rows]
    prices = {leaf: [model.predict(frame) for model in models] for leaf, models in options.items()}

    def distance(choice: tuple[int, ...]) -> float:
        leaves = {leaf: prices[leaf][n] for leaf, n in zip(options, choice, strict=True)}
        return float(np.abs(_price(name, spec, leaves) - theirs[rows]).sum())

    best = min(islice(product(*(range(len(each)) for each in options.values())), MOST_TRIALS), key=distance)
    return {leaf: [options[leaf][n]] for leaf, n in zip(options, best, strict=True)}


def settle(
    spec: Spec, models: Mapping[str, Model], portfolio: Portfolio
) -> tuple[dict[str, Model], dict[str, dict[str, int]]]:
    """Each model as it is to be scored, and by input the rows whose level it does not name.

    A check column on a product, sum or blend speaks for its parts.
    """
    checked = {
        name: {name, *built_from(spec.models, [name])}
        for name, entry in spec.models.items()
        if entry.check_column
    }
    readings, problems = {}, Problems()
    for name, model in models.items():
        with problems.gathered():
            found = model.readings(portfolio.frame) if isinstance(model, ModelFile) else Readings([model])
            readings[name] = found
            if not any(name in covered for covered in checked.values()):
                problems += map(_unproved, found.doubts)
    problems.refuse()
    options = {name: found.models for name, found in readings.items()}
    for name in sorted(checked, key=lambda name: len(checked[name])):
        under = {leaf: each for leaf, each in options.items() if leaf in checked[name]}
        if any(len(each) > 1 for each in under.values()):
            options |= _closest(name, spec, under, portfolio)
    unlisted = {name: {key: n for key, n in found.unlisted.items() if n} for name, found in readings.items()}
    return {name: each[0] for name, each in options.items()}, unlisted
