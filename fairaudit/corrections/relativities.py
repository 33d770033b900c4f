"""Old against new relativities, beside the mix of groups in each level."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairaudit.corrections.rating_basis import Levels
from fairaudit.corrections.tariff import TablesOut
from fairaudit.experience.groups import Groups, count_policies
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import SMALLEST_CELL, Evidence, gather, table
from fairaudit.stats.arrays import Floats, cross, divide, totals

UNCHANGED = 5e-5  # under half of a fourth decimal place


def widest_group(groups: Groups, price: Floats) -> int:
    """The compared group whose mean price is furthest from the reference group's."""
    gaps = np.nan_to_num(abs(groups.against_reference(np.log(groups.means(price)))))
    return int(np.where(groups.compared, gaps, -1).argmax())


def level_mix(portfolio: Portfolio, levels: Levels, groups: Groups, group: int) -> Floats:
    """Each level's mean of an area share, or its exposure in that group.

    To a whole per cent, so that a blank level cannot be had by subtraction from the book's total.
    """
    size, values = levels.axis.size, groups.attribute.values
    if groups.attribute.kind == "share" and values is not None:
        known = portfolio.exposure * ~np.isnan(values)
        total, years = (totals(levels.slots, each, size) for each in (known * np.nan_to_num(values), known))
        return divide(total, years).round(2)
    member = groups.codes == group
    sides = count_policies(portfolio, cross(levels.slots, member, 2), 2 * size).reshape(-1, 2)
    share = divide(totals(levels.slots, portfolio.exposure * member, size), levels.exposure)
    return np.where(sides.min(axis=1) >= SMALLEST_CELL, share.round(2), np.nan)


def relativities(methods: Mapping[str, TablesOut], mixed: Sequence[tuple[Groups, int]]) -> Evidence:
    """`mixed` holds each attribute whose mix is shown, and its group. Rare levels are not listed."""
    parts, mixes = [], {}
    for method, tables in methods.items():
        basis = tables.basis
        for factor, (old, new) in basis.old_and_new(tables.adjustments).items():
            levels = basis.levels(factor)
            shown = np.flatnonzero((abs(divide(new, old) - 1) > UNCHANGED) & ~levels.rare)
            if not len(shown):
                continue
            if (key := (id(basis), factor)) not in mixes:
                mixes[key] = {
                    f"mix_{g.name}": level_mix(basis.portfolio, levels, g, group) for g, group in mixed
                }
            rows = table(
                method=method,
                factor=factor,
                level=[levels.labels[slot] for slot in shown],
                policies=levels.policies[shown],
                # Rounded, so that the rare levels' cannot be had by subtraction.
                exposure=levels.exposure[shown].round(-1 if levels.policies[levels.rare].any() else 6),
                old=old[shown],
                new=new[shown],
                change=new[shown] / old[shown] - 1,
                **{name: mix[shown] for name, mix in mixes[key].items()},
            )
            parts.append(Evidence({"relativities": rows}))
    return gather(parts)
