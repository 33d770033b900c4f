"""The committee's what-ifs on the rating tables, and what dropping each flagged factor would do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fairaudit.corrections.impact import Impact
from fairaudit.corrections.rating_basis import Levels, RatingBasis, Tabled
from fairaudit.errors import InputError, Problem, Problems
from fairaudit.experience.groups import Groups
from fairaudit.experience.prices import Price
from fairaudit.models.formats.levels import as_number, match_levels
from fairaudit.results.records import SMALLEST_CELL, Evidence, gather, table
from fairaudit.spec.schema import ScenarioSpec, Spec
from fairaudit.spec.suggest import did_you_mean
from fairaudit.stats.arrays import Floats, totals


def _slots(basis: RatingBasis, factor: str, names: Sequence[str], place: str) -> list[int]:
    """A band is named by its label, or by any number in it."""
    levels, problems = basis.levels(factor), Problems()
    slots = match_levels(names, levels.labels)
    for k, name in enumerate(names):
        if slots[k] is None and levels.axis.edges and (number := as_number(name)) is not None:
            slots[k] = int(np.searchsorted(levels.axis.edges, number, side="right"))
        if slots[k] is None or not basis.rates(factor)[slots[k]]:
            held = "" if basis.table else f" with {SMALLEST_CELL} or more policies"
            known = [label for label, rated in zip(levels.labels, basis.rates(factor), strict=True) if rated]
            problems.append(
                Problem(place, f"'{factor}' has no level '{name}'{held}.", did_you_mean(name, known))
            )
        elif slots[k] in slots[:k]:
            cause = f"The level '{levels.labels[slots[k] or 0]}' is listed twice."
            problems.append(Problem(place, cause, "Merge each level once."))
    problems.refuse()
    return [slot for slot in slots if slot is not None]


def _merged(levels: Levels, price: Floats, effect: Floats, sets: Iterable[list[int]]) -> Floats:
    """Each set takes the one relativity at which it brings in the same premium."""
    premium, merged = totals(levels.slots, price, len(effect)), effect.copy()
    for slots in sets:
        weights = premium[slots] if premium[slots].any() else None
        merged[slots] = -np.log(np.average(np.exp(-effect[slots]), weights=weights))
    return merged


def _scenario(basis: RatingBasis, spec: Spec, name: str, asked: ScenarioSpec) -> Tabled:
    """Merges come first, then shrinking, then caps."""
    portfolio = basis.portfolio
    for change, factors in asked:
        # A corrected attribute has no effect in the basis, so it is dropped already.
        for factor in (
            f for f in factors if f not in basis.factors and not (change == "drop" and f in spec.protected)
        ):
            cause = f"The price does not rate on '{factor}', so there is no table to change."
            if factor in spec.protected and not spec.protected[factor].permitted:
                cause = f"'{factor}' is protected, so every scenario drops it."
            raise InputError(Problem(spec.where("scenarios", name, change), cause, "Take it out."))
    kept = {**asked.shrink, **{factor: 0.0 for factor in asked.drop if factor in basis.factors}}
    changes, pairs = basis.weakened(kept)
    for factor, sets in asked.merge.items():
        place = spec.where("scenarios", name, "merge", factor)
        slots = iter(_slots(basis, factor, [level for each in sets for level in each], place))
        effect, premium = basis.effect(factor), portfolio.exposure * basis.price
        merged = _merged(
            basis.levels(factor), premium, effect, ([next(slots) for _ in each] for each in sets)
        )
        changes[factor] = changes.get(factor, 0) + kept.get(factor, 1) * (merged - effect)
    for factor, (low, high) in asked.cap.items():
        effect = basis.effect(factor)
        logs = effect + changes.get(factor, 0)
        changes[factor] = logs.clip(np.log(low) if low else None, np.log(high)) - effect
    return basis.changed(changes, pairs)


def scenarios(basis: RatingBasis, spec: Spec) -> dict[str, Tabled]:
    priced, problems = {}, Problems()
    for name, asked in spec.scenarios.items():
        with problems.gathered():
            priced[name] = _scenario(basis, spec, name, asked)
    problems.refuse()
    return priced


def factor_drops(
    basis: RatingBasis, attributes: Mapping[str, Groups], flagged: Sequence[tuple[str, str]], audited: Price
) -> Evidence:
    """`flagged` holds pairs of attribute and factor. Nothing is refitted to make up for the factor."""
    # From the basis, so that taking out an attribute is not put down to the factor.
    parts, impact = [], Impact(basis.portfolio, replace(audited, values=basis.price))
    for factor in dict.fromkeys(factor for _, factor in flagged):
        dropped = basis.changed(*basis.weakened({factor: 0.0} if factor in basis.factors else {}))
        cost = impact.of(dropped.price)
        for groups in (attributes[attribute] for attribute, name in flagged if name == factor):
            if not groups.compared.any():
                continue
            before, after = (groups.ratio(price)[1].value for price in (impact.before.values, dropped.price))
            group = int(np.where(groups.compared, abs(before - 1), -1).argmax())
            row = table(
                factor=factor,
                attribute=groups.name,
                group=groups.attribute.labels[group],
                rated=bool(dropped.adjustments.terms),
                price_ratio_before=before[group],
                price_ratio=after[group],
                **cost,
            )
            parts.append(Evidence({"factor_drops": row}))
    return gather(parts)
