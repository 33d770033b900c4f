"""The schema's objections, in an analyst's words."""

from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fairaudit.spec.schema import Key, Spec
from fairaudit.spec.suggest import did_you_mean, listing, nearest


class Fault(NamedTuple):
    key: Key
    cause: str
    remedy: str


EXPECTED = {
    "float": ("a number", "Write plain digits, such as 0.05 for 5%."),
    "finite": ("a number", "Write plain digits, such as 0.05 for 5%."),
    "int": ("a whole number", "Write plain digits, such as 100."),
    "bool": ("true or false", "Write true or false."),
    "date": ("a date", "Write year-month-day, such as 2026-12-31."),
    "list": ("a list", "Put the items in square brackets, such as [a, b]."),
    "dict": ("a set of keys", "Write it as {key: value}, or as indented lines of key: value."),
    "model": ("a set of keys", "Write it as {key: value}, or as indented lines of key: value."),
    "string": ("one piece of text", "Give a single value, in quotes if it holds ':', '#' or a bracket."),
    "path": ("a path", "Give one file's path, relative to the spec."),
}
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def validate(data: dict[str, Any]) -> tuple[Spec | None, list[Fault]]:
    """The spec and its faults. With faults, the spec is what is left without the faulty keys, if anything.

    That remnant lets the checks across keys run too, so that the analyst sees every problem at once.
    It mends `data` in place.
    """
    faults: list[Fault] = []
    dropped: set[Key] = set()
    while True:
        try:
            return Spec.model_validate(data), faults
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        # A key that is missing because it was misspelt is one problem, not two.
        known = dropped | {_meant(error["loc"]) for error in errors if error["type"] == "extra_forbidden"}
        faults += [_explain(error) for error in errors if not _echo(error, known)]
        # Last first, so that taking an item from a list moves none of those still to go.
        if not all([_mend(data, error, dropped) for error in reversed(errors)]):
            return None, faults


def _mend(data: dict[str, Any], error: ErrorDetails, dropped: set[Key]) -> bool:
    key = error["loc"]
    if error["type"] == "missing" and key == ("portfolio", "factors"):
        data["portfolio"] = data["portfolio"] or {}
        data["portfolio"].setdefault("factors", ["..."])
        return True
    if error["type"] == "missing":
        # A misspelt key is put right in this same pass, and may be the missing one.
        if key not in dropped:
            dropped.add(key)
            return True
        key = key[:-1]
    if not key:
        return False
    holder: Any = data
    try:
        for part in key[:-1]:
            holder = holder[part]
        value = holder.pop(key[-1])
    except (KeyError, IndexError, TypeError, AttributeError):
        return False
    dropped.add(key)
    if error["type"] == "extra_forbidden" and (meant := _meant(key)):
        holder.setdefault(meant[-1], value)
    return True


def _echo(error: ErrorDetails, known: set[Key | None]) -> bool:
    """Whether an error only follows from a fault already found."""
    if error["type"] == "too_short":
        return any(key and key[:-1] == error["loc"] for key in known)
    return error["type"] == "missing" and error["loc"] in known


def _meant(key: Key) -> Key | None:
    name = nearest(str(key[-1]), _fields(key[:-1]))
    return (*key[:-1], name) if name else None


def _explain(error: ErrorDetails) -> Fault:
    key, kind, value, context = error["loc"], error["type"], error["input"], error.get("ctx", {})
    shown = "A blank" if value is None or value == "" else listing([value])
    if kind == "extra_forbidden":
        return Fault(key, f"'{key[-1]}' is not a key here.", _home(key))
    if kind == "missing":
        return Fault(
            key, f"'{key[-1]}' is missing.", f"Add it. {_fields(key[:-1])[str(key[-1])].description}"
        )
    if kind == "literal_error":
        return Fault(
            key,
            f"{shown} is not a choice here.",
            did_you_mean(str(value), context["expected"].split("'")[1::2]),
        )
    if key in (("report", "colour"), ("report", "accent")):
        return Fault(key, f"{shown} is not a hex colour.", "Write it in quotes, such as '#16385c'.")
    if kind.startswith(("greater_than", "less_than")):
        bound, limit = next(iter(context.items()))
        percent = " Shares are fractions: 5% is 0.05." if limit == 1 and bound in ("lt", "le") else ""
        return Fault(
            key, f"{shown} is out of range.", f"Give a number {BOUNDS[bound]} {limit:,.10g}.{percent}"
        )
    if kind.endswith("too_long"):
        return Fault(key, f"Its length is past the limit of {context['max_length']:,}.", "Shorten it.")
    if kind.endswith("too_short"):
        return Fault(key, "It is empty or too short.", f"Give at least {context['min_length']}.")
    expected, remedy = EXPECTED.get(kind.split("_")[0], ("valid here", f"{error['msg']}."))
    if kind == "model_type" and (fields := _fields(key)):
        remedy += f" Its keys are {listing(fields)}."
    return Fault(key, f"{shown} is not {expected}.", remedy)


def _home(key: Key) -> str:
    """Where an unknown key belongs: a wrong indent is as common as a wrong spelling."""
    name, beside = str(key[-1]), _fields(key[:-1])
    if not nearest(name, beside):
        if name in Spec.model_fields:
            return "It belongs at the top level: remove its indent."
        homes = [section for section in beside if name in _fields((*key[:-1], section))]
        if len(homes) == 1:
            return f"It belongs under '{homes[0]}': indent it there."
    return did_you_mean(name, beside)


def _fields(key: Key) -> dict[str, Any]:
    """The fields of the section at a key; none if no section is there."""
    kind: Any = Spec
    for part in key:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
        elif _is_section(kind) and part in kind.model_fields:
            kind = kind.model_fields[part].annotation
            kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        else:
            return {}
    return kind.model_fields if _is_section(kind) else {}


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)
