"""The columns that a spec needs from a book, and the role that types each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from fairaudit.portfolio.row_filter import filter_columns
from fairaudit.spec.schema import Key, Spec

# A column with several roles is typed by the one that comes first here.
Role = Literal["id", "number", "measure", "flag", "date", "label", "area", "content"]
ROLES = get_args(Role)
ENCODED = ("id", "exposure", "claim_count", "claim_amount", "cluster", "postcode")  # keys of the spec
AUTHORITY = "local_authority"  # a column that `geography` adds, where its files name them


class Need(NamedTuple):
    column: str | None
    role: Role
    key: Key


def needed_columns(spec: Spec, model_inputs: Mapping[str, Sequence[str]]) -> dict[str, Need]:
    """Each column once. A `number` must be one; a `measure` that is not sets its row aside."""
    needed: dict[str, Need] = {}
    for need in sorted(_needs(spec, model_inputs), key=lambda need: ROLES.index(need.role)):
        if need.column is not None:
            needed.setdefault(need.column, need)
    return dict(sorted(needed.items()))


def spent_columns(spec: Spec, model_inputs: Mapping[str, Sequence[str]]) -> set[str]:
    """Those that are held as arrays once the book is loaded, and that nothing reads by name again."""
    needs = [need for need in _needs(spec, model_inputs) if need.column]
    # The user names the attributes and models, so their keys can read like ours.
    ours = [
        need
        for need in needs
        if need.key[-1] in ENCODED and need.key[:-1] not in (("models",), ("protected",))
    ]
    return {str(need.column) for need in ours} - {need.column for need in needs if need not in ours}


def added_columns(spec: Spec) -> list[str]:
    """The columns that come from `geography`, and not from the book."""
    if spec.geography is None:
        return []
    return ["lsoa", *spec.geography.figures]


def segment_columns(spec: Spec) -> Iterator[tuple[Key, str]]:
    yield from ((("segments",), name) for name in spec.segments)
    if spec.renewal:
        yield from ((("renewal", "by"), name) for name in spec.renewal.by)
    yield from ((("sensitivity", "segments"), name) for name in spec.sensitivity.segments)
    for attribute, settings in spec.protected.items():
        yield from ((("protected", attribute, "controls"), name) for name in settings.controls)


def _needs(spec: Spec, model_inputs: Mapping[str, Sequence[str]]) -> Iterator[Need]:
    book = spec.portfolio
    roles: dict[str, Role] = {
        "id": "id",
        "exposure": "measure",
        "claim_count": "number",
        "claim_amount": "number",
        "holdout": "flag",
        "date": "date",
    }
    yield from (Need(getattr(book, key), role, ("portfolio", key)) for key, role in roles.items())
    yield from (Need(name, "measure", key) for key, name in spec.price_columns())
    yield from (Need(name, "content", ("portfolio", "factors", n)) for n, name in enumerate(book.factors))
    for name, attribute in spec.protected.items():
        banded = attribute.kind != "category" or attribute.bands
        yield Need(name, "number" if banded else "content", ("protected", name))
        yield Need(attribute.cluster, "content", ("protected", name, "cluster"))
    yield from (
        Need(name, "label", ("portfolio", "categorical", n)) for n, name in enumerate(book.categorical)
    )
    yield from (Need(name, "number", ("portfolio", "numeric", n)) for n, name in enumerate(book.numeric))
    for name, model in spec.models.items():
        yield Need(model.check_column, "measure", ("models", name, "check_column"))
        yield from (Need(column, "content", ("models", name)) for column in model_inputs.get(name, ()))
    yield from (Need(name, "content", key) for key, name in segment_columns(spec))
    yield from (Need(name, "content", ("portfolio", "filter")) for name in filter_columns(spec))
    if spec.renewal:
        yield Need(spec.renewal.tenure, "number", ("renewal", "tenure"))
        yield Need(spec.renewal.enbp, "number", ("renewal", "enbp"))
    if spec.geography:
        yield Need(spec.geography.postcode, "area", ("geography", "postcode"))
        yield Need(spec.geography.lsoa, "area", ("geography", "lsoa"))
