"""Which labels a CatBoost model knows. Its file holds only their hashes."""

import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import catboost

from fairaudit.models.formats.levels import as_number

# How CatBoost keys its target statistics by a level's hash, as in the Python code that it exports.
MULTIPLIER = 0x4906BA494954CB65
# CatBoost takes no empty category, so an analyst fills them in, usually with one of these.
FILLERS = ("nan", "None", "<NA>", "NA", "", "missing", "Missing", "MISSING", "Unknown", "unknown")


def spellings(label: object) -> list[str]:
    """The ways that training may have written a label, likeliest first."""
    if label is None:
        return list(FILLERS)
    text = str(label)
    found = [text, text.lower(), text.upper(), text.capitalize(), text.title()]
    found += [unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]
    if (number := as_number(text)) is not None:
        found += [str(int(number))] if number.is_integer() else []
        found += [str(number)]
        found += [str(bool(number))] if number in (0, 1) else []
    return list(dict.fromkeys(found))


def _exported(model: catboost.CatBoost, texts: Sequence[str]) -> dict[str, Any]:
    """The model as JSON, which is the only public way to have CatBoost hash a label."""
    categories = model.get_cat_feature_indices()
    width = len(model.feature_names_)
    rows = [[text if index in categories else 0.0 for index in range(width)] for text in texts]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=catboost.Pool(rows, cat_features=categories))
        return dict(json.loads(path.read_text("utf-8")))


def _statistic_keys(exported: dict[str, Any], category: int) -> set[int]:
    """A key for every level seen in training, if the model keeps statistics on this feature alone."""
    alone = [{"cat_feature_index": category, "combination_element": "cat_feature_value"}]
    return {
        int(key)
        for name, table in exported.get("ctr_data", {}).items()
        if json.loads(name)["identifier"] == alone
        for key in table["hash_map"][:: table["hash_stride"]]
    }


class Spelt(NamedTuple):
    """What a model knows of a categorical feature's labels."""

    texts: dict[object, str | None]  # to score each by; None for one never seen
    unnamed: set[object]  # those that a one-hot feature's splits don't name, and that may or may not be new
    opaque: bool  # the model uses the feature only jointly with others, and so names none of its levels


def trained_spellings(model: catboost.CatBoost, labels: Sequence[Sequence[object]]) -> list[Spelt]:
    """For each categorical feature's labels."""
    texts = {text for feature in labels for label in feature for text in spellings(label)}
    exported = _exported(model, sorted(texts))
    info = exported["features_info"]
    # The hashes are signed in the model and unsigned in this list.
    hashes = {entry["value"]: (entry["hash"] + 2**31) % 2**32 - 2**31 for entry in info["cat_features_hash"]}
    joint = {
        part.get("cat_feature_index")
        for name in exported.get("ctr_data", {})
        for part in json.loads(name)["identifier"]
    }
    result = []
    for feature, given in zip(info["categorical_features"], labels, strict=True):
        keys = _statistic_keys(exported, feature["feature_index"])
        one_hot = set(feature.get("values", ()))
        known = {
            text for text, code in hashes.items() if code in one_hot or MULTIPLIER**2 * code % 2**64 in keys
        }
        # One-hot splits name only the levels that they use, so there an unknown label may be a real one.
        spelt = {
            label: next((text for text in options if text in known), None if keys else options[0])
            for label, options in zip(given, map(spellings, given), strict=True)
        }
        unnamed = {label for label, text in spelt.items() if one_hot and text not in known}
        result.append(Spelt(spelt, unnamed, not (keys or one_hot) and feature["feature_index"] in joint))
    return result
