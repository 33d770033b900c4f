"""The prices that a blend may draw on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fairaudit import limits
from fairaudit.corrections.tariff import Correction
from fairaudit.errors import InputError, Problem
from fairaudit.models.interface import Scored
from fairaudit.results.corrections import LEAST_CHANGE
from fairaudit.spec.parts import built_from, same_cover
from fairaudit.spec.schema import Spec
from fairaudit.stats.arrays import Floats

DUPLICATE = 1e-4  # the largest spread of log ratios between two prices that are one


@dataclass(frozen=True)
class Candidate:
    price: Floats
    needs_protected: bool = False
    flips: tuple[Floats, Floats] | None = None  # each row's lowest and highest price over the attributes


def as_candidate(model: Scored) -> Candidate:
    if not model.flips:
        return Candidate(model.price)
    lows, highs = zip(*model.flips.values(), strict=True)
    return Candidate(model.price, True, (np.min(lows, axis=0), np.max(highs, axis=0)))


def candidates_for(
    spec: Spec, scored: Mapping[str, Scored], corrections: Mapping[str, Correction]
) -> tuple[dict[str, Candidate], dict[str, str]]:
    """The candidates, and for each price left out a code for the reason."""
    audited = next(iter(scored.values()))
    every = {
        name: as_candidate(model)
        for name, model in scored.items()
        if model.predicts == audited.predicts and same_cover(spec.models, name, audited.name)
    }
    for name, correction in corrections.items():
        flips = correction.flips() if correction.flips and name in (spec.pareto.candidates or ()) else None
        every[name] = Candidate(correction.price, correction.needs_protected, flips)
    if named := spec.pareto.candidates:
        if wrong := [name for name in named if name in scored and name not in every]:
            cause = f"'{wrong[0]}' does not predict {audited.predicts}, as the audited price does."
            raise InputError(Problem(spec.where("pareto", "candidates"), cause, "Take it out of the list."))
        return {n: every[n] for n in named if n in every}, {n: "unavailable" for n in named if n not in every}
    return _by_default(spec, every)


def _by_default(spec: Spec, every: Mapping[str, Candidate]) -> tuple[dict[str, Candidate], dict[str, str]]:
    chosen: dict[str, Candidate] = {}
    left_out = {}
    # Nothing shows that a blend's parts each price the whole cover.
    parts = built_from(spec.models, [next(iter(spec.models))])
    # The least change comes straight after the audited price, so that no number of models crowds it out.
    for name in sorted(every, key=lambda name: name not in (next(iter(every)), LEAST_CHANGE)):
        candidate = every[name]
        if name in parts:
            left_out[name] = "part"
        elif candidate.needs_protected:
            left_out[name] = "needs_protected"
        elif name in spec.scenarios:  # asking what if must not change the pick
            left_out[name] = "scenario"
        elif name == "kl_cell" and spec.sensitivity.principle.measure == "mean":
            left_out[name] = "unaware"  # balance in each cell holds it there
        elif any(
            np.log(candidate.price[:20_000] / c.price[:20_000]).std() < DUPLICATE for c in chosen.values()
        ):
            left_out[name] = "duplicate"
        elif len(chosen) == limits.CANDIDATES:
            left_out[name] = "limit"
        else:
            chosen[name] = candidate
    return chosen, left_out
