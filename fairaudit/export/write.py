"""Fills an export's folder: each method's rating tables, and the models that they multiply."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from fairaudit.corrections.tariff import REFIT, Tariff, without_small_levels
from fairaudit.errors import InputError, Problem
from fairaudit.experience.prices import CHARGED
from fairaudit.export.format_2 import TabledTariff
from fairaudit.export.rating_files import write_rating_files
from fairaudit.export.record import Export, dump_export, with_parts
from fairaudit.export.stored_models import StoredModel
from fairaudit.export.storing import Merges, stored_fit, stored_levels, stored_table
from fairaudit.fitting.reference_models import FittedModel
from fairaudit.models.interface import Scored
from fairaudit.models.load import model_file
from fairaudit.portfolio.book import Portfolio
from fairaudit.spec.paths import map_paths
from fairaudit.spec.schema import ModelSpec, Spec


def check_export(spec: Spec, stages: Collection[str]) -> None:
    """Whatever rules out an export, before the long work."""
    if "correction" not in stages:
        cause = "These stages give no price to export."
        raise InputError(Problem("--export", cause, "Add correction or pareto to --only."))
    for name in with_parts([next(iter(spec.models))], spec.models):
        if (file := spec.models[name].sklearn) and file.suffix.lower() != ".skops":
            cause = f"{file.name} is a pickle, which an export would need and never holds."
            remedy = "Save the model with skops, give its scores as a `column`, or leave out --export."
            raise InputError(Problem(spec.where("models", name), cause, remedy))


def _model(entry: ModelSpec, scored: Scored, copy: Path, folder: Path, merges: Merges) -> StoredModel:
    if file := model_file(entry):
        copy = copy.with_name(f"{copy.name}-{file.name}")
        (folder / copy.parent).mkdir(exist_ok=True)
        shutil.copyfile(file, folder / copy)
    # The export has no check column to settle this again.
    entry = entry.model_copy(update={"offset": getattr(scored.model, "offset", None)})
    keys = map_paths(entry, lambda _: copy).model_dump(
        mode="json", exclude_defaults=True, exclude={"check_column", "flipped"}
    )
    learner = stored_fit(scored.model.learner, merges) if isinstance(scored.model, FittedModel) else None
    return StoredModel(keys, () if entry.parts else scored.model.inputs, learner)


def _models(
    spec: Spec,
    scored: Mapping[str, Scored],
    tariff: Tariff,
    needed: Collection[str],
    folder: Path,
    merges: Merges,
) -> dict[str, StoredModel]:
    audited, models = next(iter(spec.models)), {}
    if CHARGED in needed and spec.portfolio.premium:
        models[CHARGED] = StoredModel({"column": spec.portfolio.premium}, (spec.portfolio.premium,))
    if REFIT in needed and tariff.refit:
        models[REFIT] = StoredModel({"fit": "gbm"}, tariff.refit.factors, stored_fit(tariff.refit, merges))
    for number, name in enumerate(with_parts([audited] if audited in needed else [], spec.models), start=1):
        models[name] = _model(spec.models[name], scored[name], Path("models", str(number)), folder, merges)
    return models


def write_export(
    spec: Spec, portfolio: Portfolio, scored: Mapping[str, Scored], tariff: Tariff, folder: Path
) -> Export:
    for method, each in tariff.methods.items():
        write_rating_files(each.basis, each.adjustments, folder / "tables" / method, spec.as_of)
    tables = {
        m: stored_table(each) for m, each in tariff.methods.items() if m not in tariff.needs_blind_price
    }
    merges = {name: without_small_levels(portfolio, factor) for name, factor in portfolio.factors.items()}
    models = _models(spec, scored, tariff, {t.model for t in tables.values() if t.model}, folder, merges)
    factors = {name for model in models.values() if model.learner for name in model.inputs}
    read = {name for model in models.values() for name in model.inputs}.union(
        *(t.inputs for t in tables.values())
    )
    export = Export(
        id=spec.portfolio.id,
        methods=list(tables),
        needs_protected=tariff.needs_protected,
        needs_blind_price=tariff.needs_blind_price,
        numeric=sorted(name for name in read if portfolio.frame[name].dtype.is_numeric()),
        factors={n: stored_levels(f.coding, merges[n]) for n, f in portfolio.factors.items() if n in factors},
        models=models,
        tariff=TabledTariff(tables),
    )
    dump_export(export, folder)
    return export
