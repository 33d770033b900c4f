"""Reads a spec, and writes it back as it was run. Imports nothing heavy, so a bad spec answers at once."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from fairaudit.errors import InputError, Problem
from fairaudit.spec.consistency import inconsistencies
from fairaudit.spec.defaults import fill_defaults
from fairaudit.spec.document import read_document
from fairaudit.spec.paths import delta_log, expand, input_paths, map_paths, relative
from fairaudit.spec.published import PUBLISHED
from fairaudit.spec.schema import Key, Spec, place
from fairaudit.spec.suggest import nearest
from fairaudit.spec.validation import Fault, validate


def load_spec(path: Path | str, *, need_files: bool = True) -> Spec:
    """The spec in a YAML file. `need_files=False` reads one whose inputs may have gone, as in an old pack."""
    path = Path(path)
    data, lines, problems = read_document(path)
    spec, faults = _build(data, path.parent, need_files)
    faults.sort(key=lambda fault: max(lines.get(fault.key[:n], 0) for n in range(len(fault.key) + 1)))
    problems += [Problem(place(str(path), lines, key), cause, remedy) for key, cause, remedy in faults]
    if spec is None or problems:
        raise InputError(*problems)
    spec._source, spec._lines = str(path), lines
    return spec


def parse_spec(data: Mapping[str, Any], base: Path) -> Spec:
    """The spec in a dictionary, with its paths relative to `base`. It may leave out `portfolio.path`."""
    spec, faults = _build(_copied(data), Path(base), need_files=False)
    if spec is None or faults:
        raise InputError(*(Problem(place("spec", {}, key), cause, remedy) for key, cause, remedy in faults))
    return spec


def dump_spec(spec: Spec, relative_to: Path) -> str:
    """YAML that loads to an equal spec when saved in the folder `relative_to`."""
    folder = relative_to.resolve()
    moved = map_paths(spec, lambda path: Path(relative(path, folder)))
    data = moved.model_dump(mode="json", exclude_none=True)
    # Null says something of its own where the default is not null.
    if spec.renewal:
        data["renewal"]["new_business_tenure"] = spec.renewal.new_business_tenure
    for name in spec.geography.figures if spec.geography else ():
        data["protected"][name] = spec.protected[name].model_dump(mode="json")
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()


def spec_schema() -> dict[str, Any]:
    """The JSON Schema, for editors. It takes the short forms that the loader does."""
    schema = Spec.model_json_schema()
    sections = schema["$defs"]
    sections["AttributeSpec"]["type"] = ["object", "null"]
    sections["AttributeSpec"]["properties"]["reference"]["anyOf"] += [{"type": "number"}, {"type": "boolean"}]
    for section, key in (("GeographySpec", "census"), ("ShareSpec", "table")):
        field = sections[section]["properties"][key]
        field["anyOf"] = [{"type": "string", "format": "path"}, {"type": field.pop("type")}]
    del sections["Threshold"]["required"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "fairaudit spec"}


def input_files(spec: Spec) -> list[Path]:
    """Every file that the run reads, once each, with folders and globs expanded."""
    paths = [path for _, path in input_paths(spec)]
    return list(dict.fromkeys(file for path in paths for file in (*expand(path), *delta_log(path))))


def _build(data: Any, base: Path, need_files: bool) -> tuple[Spec | None, list[Fault]]:
    if not isinstance(data, dict):
        return None, [Fault((), "This holds no spec.", "Write a draft with: fairaudit init BOOK")]
    spec, faults = validate(data)
    if spec is None:
        return None, faults
    folder = base.resolve()
    spec = map_paths(
        fill_defaults(spec), lambda path: Path(os.path.abspath(folder / os.path.expanduser(path)))
    )
    further = [*inconsistencies(spec), *(_absent_files(spec) if need_files else ())]
    return spec, faults + [fault for fault in further if not _follows(fault.key, faults)]


def _follows(key: Key, faults: list[Fault]) -> bool:
    """Whether a key may look wrong only because a faulty one, in it or around it, was left out."""
    for fault in faults:
        shared = min(len(key), len(fault.key))
        if key[:shared] == fault.key[:shared]:
            return True
        if key[0] == "justifications" and fault.key[:2] == ("portfolio", "factors"):
            return True
    return False


def _absent_files(spec: Spec) -> Iterator[Fault]:
    if spec.portfolio.path is None:
        yield Fault(("portfolio", "path"), "'path' is missing.", "Add the path of the book.")
    for key, path in input_paths(spec):
        if not expand(path):
            beside = os.listdir(path.parent) if os.path.isdir(path.parent) else []
            meant = nearest(path.name, set(beside) - {path.name})
            remedy = f"Did you mean '{meant}'?" if meant else "Paths are relative to the spec's folder."
            if key[0] == "geography":
                remedy += f" If you have yet to download it, it is {PUBLISHED[str(key[1])]}."
            yield Fault(key, f"No file is found at {path}.", remedy)


def _copied(value: Any) -> Any:
    """Validation mends its input as it goes, so it must not be given the caller's own."""
    if isinstance(value, Mapping):
        return {str(key): _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list | tuple) else value
