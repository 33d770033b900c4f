"""Prices new policies from an export."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.export.format_1 import BlendedTariff
from fairaudit.export.format_1_offset import as_audited
from fairaudit.export.record import Export, read_export, with_parts
from fairaudit.models.compose import Composite, part_weights
from fairaudit.models.interface import ModelFile
from fairaudit.models.load import load_model
from fairaudit.portfolio.encode import is_named
from fairaudit.portfolio.load import load_policies
from fairaudit.spec.parts import partial
from fairaudit.spec.paths import map_paths
from fairaudit.spec.schema import ModelSpec
from fairaudit.spec.suggest import did_you_mean, listing
from fairaudit.stats.arrays import Codes, Floats


@dataclass(frozen=True)
class Quotes:
    prices: pl.DataFrame  # the id, if the policies have it, and `selected`
    unseen: dict[str, int]  # by factor, the policies whose level the audit's learners do not know
    unseen_policies: int
    unlisted: dict[str, int]  # by column, the policies whose level one of the firm's models does not name


def refusal(export: Export, method: str) -> Problem | None:
    """Why the export cannot give that price, if it cannot."""
    others = f"Pass --method with one of {listing(export.methods)}." if export.methods else "See the pack."
    if method in export.methods:
        return None
    if method in export.needs_protected:
        cause = f"'{method}' needs a protected attribute to price a policy, so it is not exported."
        return Problem("--method", cause, others)
    if method in export.needs_blind_price:
        cause = (
            f"The audited price follows a protected attribute, and the tables of '{method}' multiply that"
            " price with the attribute taken out, which cannot be rebuilt from the rating factors."
        )
        return Problem("--method", cause, "Take the attribute out of the firm's price, and audit that.")
    if method == "selected":
        return Problem("--method", "The audit selected no blend.", others)
    remedy = did_you_mean(method, export.methods) if export.methods else others
    return Problem("--method", f"The export has no price '{method}'.", remedy)


def _positive(price: Floats, subject: str, place: str) -> Floats:
    if len(bad := np.flatnonzero(~(np.isfinite(price) & (price > 0)))):
        cause = f"{subject} gives no positive price for {len(bad):,} rows, such as data row {bad[0] + 1:,}."
        raise InputError(Problem(place, cause, "Correct those rows, or leave them out."))
    return price


def _model_prices(
    export: Export,
    entries: Mapping[str, ModelSpec],
    folder: Path,
    policies: pl.DataFrame,
    codes: Mapping[str, Codes],
    place: str,
) -> tuple[dict[str, Floats], dict[str, int]]:
    prices: dict[str, Floats] = {}
    unlisted: Counter[str] = Counter()
    perils = partial(entries)
    for name, entry in entries.items():
        model = export.models[name]
        if model.learner:
            price = model.learner.predict(codes)
        elif parts := entry.parts:
            price = Composite([], part_weights(entry)).combine([prices[part] for part in parts])
        else:
            at = f"{place} (model {name})"
            loaded = load_model(as_audited(map_paths(entry, folder.joinpath), at), model.inputs, at)
            price = loaded.predict(policies)
            unlisted |= Counter(loaded.readings(policies).unlisted if isinstance(loaded, ModelFile) else ())
        prices[name] = price if name in perils else _positive(price, f"The model '{name}'", place)
    return prices, dict(unlisted)


def apply_export(folder: Path, path: Path, method: str = "selected") -> Quotes:
    export = read_export(folder)
    if problem := refusal(export, method):
        raise InputError(problem)
    entries = {name: ModelSpec.model_validate(model.entry) for name, model in export.models.items()}
    names = with_parts(export.tariff.models_for(method), entries)
    models = [export.models[name] for name in names]
    tariff, place = export.tariff, str(path)
    own = tariff.factors_for(method) if isinstance(tariff, BlendedTariff) else tariff.tables[method].inputs
    learnt = own.union(*(model.inputs for model in models if model.learner))
    columns = sorted(learnt.union(*(model.inputs for model in models)))
    numeric = [name for name in columns if name in export.numeric]
    labels = [name for name in columns if name not in numeric]
    policies = load_policies(path, numeric, labels, [export.id] if export.id else [])

    factors = {name: levels for name, levels in export.factors.items() if name in learnt}
    codes = {name: each.encode(policies[name]) for name, each in factors.items()}
    unseen = {
        name: (codes[name] == each.codes[-1]) & is_named(policies[name])
        for name, each in factors.items()
        if each.coding.edges is None
    }
    needed = {name: entries[name] for name in names}
    scored, unlisted = _model_prices(export, needed, folder, policies, codes, place)
    if isinstance(tariff, BlendedTariff):
        price = tariff.price(method, codes, scored)
    else:
        price = tariff.tables[method].price(policies, scored, place)
        unlisted |= tariff.tables[method].unlisted(policies, place)
    price = _positive(price, f"'{method}'", place)
    ids = [policies[export.id]] if export.id and export.id in policies.columns else []
    return Quotes(
        pl.DataFrame([*ids, pl.Series("selected", price)]),
        {name: int(rows.sum()) for name, rows in unseen.items() if rows.any()},
        int(np.any(list(unseen.values()), axis=0).sum()),
        unlisted,
    )
