"""The examples in the package's docstrings."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import fairaudit

ROOT = Path(fairaudit.__file__).parents[1]
MODULES = sorted(
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in (ROOT / "fairaudit").rglob("*.py")
    if ">>> " in file.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_give_what_they_show(module):
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted and not failed
