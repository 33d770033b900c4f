"""How the spec's models nest: what each is built from, and how much of the cover it prices."""

from collections.abc import Iterable, Mapping

from fairaudit.spec.schema import ModelSpec

Models = Mapping[str, ModelSpec]


def built_from(models: Models, names: Iterable[str]) -> set[str]:
    """The parts of those models, at any depth."""
    reached = {part for name in names for part in models[name].parts}
    for _ in models:
        reached |= {part for other in reached & models.keys() for part in models[other].parts}
    return reached


def partial(models: Models) -> set[str]:
    """The models that price only some of the cover: perils, the terms of a sum, and their own parts."""
    perils = {name for name, model in models.items() if model.peril}
    return perils | built_from(models, [name for name, model in models.items() if model.sum or model.peril])


def same_cover(models: Models, first: str, second: str) -> bool:
    """Whether one price could stand in for the other."""
    if first == second or not {first, second} & partial(models):
        return True
    perils = {(models[name].peril or "").casefold() for name in (first, second)}
    return len(perils) == 1 and "" not in perils
