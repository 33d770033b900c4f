"""Writes docs/spec.md from the schema. From the project's root: python docs/make_spec.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairaudit import limits
from fairaudit.spec.loader import spec_schema

INTRODUCTION = f"""# The spec

<!-- Written by docs/make_spec.py from fairaudit/spec/schema.py. Edit those, not this page. -->

A spec is a YAML file that names the book, the protected attributes and the prices to audit. This is the
shortest:

```yaml
portfolio: {{path: book.parquet, factors: [driver_age, district]}}
protected: {{gender: {{}}}}
models: {{current: {{column: price}}}}
```

- Paths are relative to the spec. Shares are fractions, so 5% is `0.05`.
- Unknown and repeated keys are refused. Problems are reported together, each with its line.
- A spec needs a price, from `models` or `portfolio.premium`. With only the premium, the audited model is
  named `premium`.
- It also needs something to audit: `protected`, `geography` or `renewal`. `geography` adds the attribute
  `minority_share` and, given an index, the marker `deprivation`. List either under `protected` to change
  its settings.
- The id, exposure, claims, holdout flag and prices cannot be factors or attributes.
- A spec may have {limits.SPEC_BYTES:,} bytes and, with its aliases expanded, {limits.SPEC_VALUES:,} values.

`fairaudit schema` prints these keys as JSON Schema, for completion in an editor.
[Books](books.md) says how the columns are read.
"""
TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}
BOUNDS = {
    "exclusiveMinimum": "above {}",
    "minimum": "from {}",
    "exclusiveMaximum": "below {}",
    "maximum": "up to {}",
    "maxItems": "at most {}",
    "maxProperties": "at most {}",
}


def page() -> str:
    schema = spec_schema()
    return "\n".join([INTRODUCTION, *_tables(schema, "", schema["$defs"], set())])


def _tables(section: dict[str, Any], path: str, known: dict[str, Any], seen: set[str]) -> Iterator[str]:
    yield f"## `{path}`\n" if path else "## Top level\n"
    yield "| Key | Takes | Default | Meaning |\n|---|---|---|---|"
    below = []
    for key, field in section["properties"].items():
        kind = field.get("anyOf", [field])[0]
        default = "required" if key in section.get("required", ()) else _default(field.get("default"))
        yield f"| `{key}` | {_takes(kind)} | {default} | {field['description']} |"
        inner = kind.get("additionalProperties", kind)
        if (name := inner.get("$ref", "").rpartition("/")[2]) and name not in seen:
            seen.add(name)
            step = "<check>" if name == "Threshold" else key if inner is kind else f"{key}.<name>"
            below.append((known[name], f"{path}.{step}".lstrip(".")))
    yield ""
    for inner, inner_path in below:
        yield from _tables(inner, inner_path, known, seen)


def _takes(kind: dict[str, Any]) -> str:
    if "$ref" in kind:
        return "section"
    if "enum" in kind:
        return " or ".join(f"`{choice}`" for choice in kind["enum"])
    if kind["type"] == "array":
        items = {"string": "text", "array": "lists"}.get(kind["items"]["type"], "numbers")
        what = f"list of {items}"
    elif kind["type"] == "object":
        what = f"name: {_takes(kind['additionalProperties'])}"
    else:
        what = kind.get("format", TYPES.get(kind["type"], kind["type"]))
    bounds = [words.format(f"{kind[bound]:,.10g}") for bound, words in BOUNDS.items() if bound in kind]
    return ", ".join([what, *bounds])


def _default(value: Any) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, dict):
        return ", ".join(f"{key} `{item}`" for key, item in value.items())
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


if __name__ == "__main__":
    Path(__file__).with_name("spec.md").write_text(page(), encoding="utf-8", newline="\n")
