"""A YAML file as plain data, with the line of each key.

Scalars stay text, for the schema to type: YAML's own guesses would turn the level `01` into 1.
"""

from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from fairaudit import limits
from fairaudit.errors import InputError, Problem
from fairaudit.spec.schema import Key, place

SYNTAX = "Indent with spaces, close each bracket and quote, and put quotes round text that holds ':' or '#'."


def read_document(path: Path) -> tuple[Any, dict[Key, int], list[Problem]]:
    """The data, the line of each key, and any keys given twice."""
    lines: dict[Key, int] = {}
    repeats: list[Problem] = []
    visited = count(1)

    def plain(node: Node, key: Key) -> Any:
        if next(visited) > limits.SPEC_VALUES or len(key) > limits.SPEC_DEPTH:
            raise _too_large(path)
        if isinstance(node, ScalarNode):
            return None if str(node.tag).endswith(":null") else node.value
        if not isinstance(node, MappingNode):
            lines.update({(*key, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
            return [plain(item, (*key, n)) for n, item in enumerate(node.value)]
        own: dict[str, Any] = {}
        for name_node, value in node.value:
            name = name_node.value if isinstance(name_node, ScalarNode) else "?"
            first, lines[*key, name] = lines.get((*key, name)), name_node.start_mark.line + 1
            if name in own:
                cause = f"'{name}' is given twice, here and on line {first}."
                repeats.append(Problem(place(str(path), lines, (*key, name)), cause, "Keep one."))
            own[name] = plain(value, (*key, name))
        return {**own.pop("<<"), **own} if isinstance(own.get("<<"), dict) else own

    root = _compose(path)
    return (None if root is None else plain(root, ())), lines, repeats


def _compose(path: Path) -> Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        cause = f"The spec cannot be read: {error.strerror}."
        raise InputError(Problem(str(path), cause, "Give the path of a YAML file.")) from error
    if len(content) > limits.SPEC_BYTES:
        raise _too_large(path)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = limits.SPEC_DEPTH
    yaml.composer.warn_double_anchors = False
    try:
        return yaml.compose(content)
    except MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        start = f" {error.context} from line {error.context_mark.line + 1}," if error.context_mark else ""
        cause = f"This is not valid YAML:{start} {error.problem}."
        raise InputError(Problem(f"{path}{line}", cause, SYNTAX)) from error
    except YAMLError as error:
        cause = f"This is not UTF-8 text: {str(error).splitlines()[0]}."
        raise InputError(Problem(str(path), cause, "Give the YAML spec, saved as UTF-8.")) from error


def _too_large(path: Path) -> InputError:
    cause = (
        f"The spec is past the limit of {limits.SPEC_BYTES:,} bytes, or of {limits.SPEC_VALUES:,} values "
        f"and {limits.SPEC_DEPTH} levels once its aliases are expanded."
    )
    return InputError(Problem(str(path), cause, "Give the YAML spec, and keep data in files of its own."))
