"""Fills an export's folder: the tariff, and the firm's model files that it needs."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from fairaudit.corrections.tariff import Tariff, without_small_levels
from fairaudit.errors import InputError, Problem
from fairaudit.export.record import Export, dump_export, with_parts
from fairaudit.export.stored_models import StoredModel
from fairaudit.export.storing import Merges, stored_fit, stored_levels, stored_tariff
from fairaudit.fitting.reference_models import FittedModel
from fairaudit.models.interface import Scored
from fairaudit.models.load import model_file
from fairaudit.portfolio.book import Portfolio
from fairaudit.results.records import AuditResult
from fairaudit.spec.paths import map_paths
from fairaudit.spec.schema import ModelSpec, Spec


def check_export(spec: Spec, stages: Collection[str]) -> None:
    """Whatever rules out an export, before the long work."""
    if "correction" not in stages:
        cause = "These stages give no price to export."
        raise InputError(Problem("--export", cause, "Add correction or pareto to --only."))
    audited = next(iter(spec.models))
    alike = [name for name, model in spec.models.items() if model.predicts == spec.models[audited].predicts]
    candidates = [
        name for name in spec.pareto.candidates or alike if name in spec.models and "pareto" in stages
    ]
    for name in with_parts([audited, *candidates], spec.models):
        if (file := spec.models[name].sklearn) and file.suffix.lower() != ".skops":
            cause = f"{file.name} is a pickle, which an export may need and never holds."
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


def write_export(
    spec: Spec,
    result: AuditResult,
    portfolio: Portfolio,
    scored: Mapping[str, Scored],
    tariff: Tariff,
    folder: Path,
) -> Export:
    made = (
        result.tables["corrections"]["method", "needs_protected"].rows()
        if "corrections" in result.tables
        else []
    )
    methods = [method for method, needs in made if not needs and method != tariff.audited]
    merges = {name: without_small_levels(portfolio, factor) for name, factor in portfolio.factors.items()}
    stored = stored_tariff(tariff, merges)
    needed = with_parts((name for method in methods for name in stored.models_for(method)), spec.models)
    models = {
        name: _model(spec.models[name], scored[name], Path("models", str(number)), folder, merges)
        for number, name in enumerate(needed, start=1)
    }
    factors = {name for method in methods for name in stored.factors_for(method)}
    factors |= {name for model in models.values() if model.learner for name in model.inputs}
    read = factors | {name for model in models.values() for name in model.inputs}
    export = Export(
        id=spec.portfolio.id,
        methods=methods,
        needs_protected=[method for method, needs in made if needs and method != tariff.audited],
        numeric=sorted(name for name in read if portfolio.frame[name].dtype.is_numeric()),
        factors={n: stored_levels(f.coding, merges[n]) for n, f in portfolio.factors.items() if n in factors},
        models=models,
        tariff=stored,
    )
    dump_export(export, folder)
    return export
