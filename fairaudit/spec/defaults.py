"""Defaults that depend on other keys."""

from typing import Any

from fairaudit.spec.schema import AttributeSpec, ModelSpec, Predicts, Spec


def fill_defaults(spec: Spec) -> Spec:
    return spec.model_copy(update={"models": _models(spec), "protected": _protected(spec)})


def _models(spec: Spec) -> dict[str, ModelSpec]:
    book = spec.portfolio
    if not spec.models and book.premium:
        return {"premium": ModelSpec.model_construct(column=book.premium)}
    predicts: dict[str, Predicts] = {name: model.predicts for name, model in spec.models.items()}
    unstated = {
        name: model for name, model in spec.models.items() if "predicts" not in model.model_fields_set
    }
    for _ in unstated:  # enough passes for blends of blends, in any order
        for name, model in unstated.items():
            if model.fit and book.has_counts and not book.has_amounts:
                predicts[name] = "frequency"
            elif model.blend or model.sum:
                predicts[name] = predicts.get(model.parts[0], "cost")
    return {
        name: model.model_copy(update={"predicts": predicts[name]}) for name, model in spec.models.items()
    }


def _protected(spec: Spec) -> dict[str, AttributeSpec]:
    if spec.geography is None:
        return spec.protected
    area: dict[str, Any] = {"kind": "share", "cluster": "lsoa", "controls": spec.geography.controls}
    own: dict[str, dict[str, Any]] = {
        "minority_share": {"characteristic": "race"},
        "deprivation": {"marker": True},
    }
    for name, share in spec.geography.shares.items():
        controls = list(dict.fromkeys([*area["controls"], *share.controls]))
        own[name] = {"characteristic": share.characteristic, "controls": controls}
    added = {name: area | own[name] for name in spec.geography.figures}
    for name, defaults in added.items():  # a share may be a control for the others, and never for itself
        defaults["controls"] = [control for control in defaults["controls"] if control != name]
    protected = dict(spec.protected)
    for name, defaults in added.items():
        stated = protected[name].model_dump(exclude_unset=True) if name in protected else {}
        protected[name] = AttributeSpec.model_construct(**{**defaults, **stated})
    return protected
