"""The models and rating factors that go into a price."""

from collections.abc import Iterable, Mapping

from fairaudit.corrections.tariff import Tariff
from fairaudit.spec.schema import ModelSpec


def with_parts(names: Iterable[str], entries: Mapping[str, ModelSpec]) -> list[str]:
    """The models, each after those that it is built from."""
    return list(dict.fromkeys(n for name in names for n in (*with_parts(entries[name].parts, entries), name)))


def factors_for(tariff: Tariff, method: str) -> list[str]:
    """The factors that the tariff's own learners read."""
    if method == "selected":
        return [factor for part in tariff.blend for factor in factors_for(tariff, part)]
    if method in tariff.refits:
        return list(tariff.refits[method].factors)
    if tariff.cell_map and method in tariff.cell_rules:
        propensities = [factor for each in tariff.cell_map.propensities for factor in each.factors]
        return [*propensities, *(tariff.base.factors if tariff.base else ())]
    return []
