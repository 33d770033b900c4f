"""What an XGBoost file records of its training, and whether the installed library can score it."""

import json
import math
import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import xgboost

from fairaudit.errors import InputError, Problem

Learner = dict[str, Any]  # the file's own name for everything but its version

VERSION = re.compile(rb'"version"\s*:\s*\[\s*(\d+)\s*,\s*(\d+)|version\[#L\0{7}\x03i(.)i(.)', re.DOTALL)
SINGLE = 1.2e-7  # the relative rounding of the file's figures
LARGEST_CHANCE = 1e-3  # that a model trained on an offset has whole counts by luck
NO_STEP = 1e-4  # on the log scale: a first tree's root step that is only rounding


def read_booster(path: Path, place: str) -> tuple[xgboost.Booster, Learner, tuple[int, int]]:
    """The model, its contents, and the version that saved it."""
    content = path.read_bytes()
    remedy = "Save it again with `booster.save_model('model.json')`."
    if not content.lstrip().startswith(b"{"):
        raise InputError(Problem(place, f"{path.name} is not an XGBoost model in JSON or UBJSON.", remedy))
    found = VERSION.search(content)
    if found and found[1]:
        version = int(found[1]), int(found[2])
    else:
        version = (ord(found[3]), ord(found[4])) if found else (0, 0)
    newer = newer_than_library(version, place)
    try:
        with xgboost.config_context(verbosity=0):  # that a booster is deprecated is no matter for an audit
            booster = xgboost.Booster(model_file=bytearray(content))
            kept = bytes(booster.save_raw("json"))
    except (xgboost.core.XGBoostError, UnicodeDecodeError) as error:
        raise InputError(newer or Problem(place, f"XGBoost cannot read {path.name}.", remedy)) from error
    if b"weight_drop" in content and b"weight_drop" not in kept:
        cause = f"XGBoost {xgboost.__version__} would drop the tree weights of this newer DART model."
        raise InputError(Problem(place, cause, newer.remedy if newer else "Upgrade XGBoost."))
    return booster, json.loads(kept)["learner"], version


def newer_than_library(version: tuple[int, int], place: str) -> Problem | None:
    if version <= tuple(map(int, xgboost.__version__.split(".")[:2])):
        return None
    saved = f"{version[0]}.{version[1]}"
    cause = f"The file is from XGBoost {saved}, which is newer than the installed {xgboost.__version__}."
    return Problem(place, cause, f"Run `pip install 'xgboost>={saved}'`.")


def tree_model(learner: Learner) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return dict(booster.get("gbtree", booster)["model"])


def stated_offset(learner: Learner) -> bool | None:
    stated = learner["attributes"].get("offset")
    return None if stated is None else str(stated).casefold() in ("true", "yes", "1")


def first_step(learner: Learner) -> float | None:
    """How far the first tree moves the whole book, where the intercept was fitted to it."""
    trees = tree_model(learner).get("trees")
    fitted = learner["learner_model_param"].get("boost_from_average") == "1"
    return abs(trees[0]["base_weights"][0]) if trees and fitted else None


def _intercept(learner: Learner) -> float:
    return float(learner["learner_model_param"]["base_score"].strip("[]"))


def _row_counts(learner: Learner) -> list[tuple[float, float]]:
    """The rows in some nodes of the first tree if each started from the intercept, with their rounding.

    A row that starts at the rate m adds m e^d to a Poisson node's Hessian H, where d is `max_delta_step`.
    In a Tweedie node of power p and gradient G, it adds m^(2 - p) to H + (p - 1) G.
    """
    tree, objective = tree_model(learner)["trees"][0], learner["objective"]
    rate = _intercept(learner)
    # A right child follows from its parent and its sibling, so it is no further evidence.
    nodes = [0, *(child for child in tree["left_children"] if child > 0)]
    if objective["name"] == "count:poisson":
        each = rate * math.exp(float(objective["poisson_regression_param"]["max_delta_step"]))
        sums = [(tree["sum_hessian"][node],) * 2 for node in nodes]
    elif objective["name"] == "reg:tweedie":
        power = float(objective["tweedie_regression_param"]["tweedie_variance_power"])
        each = rate ** (2 - power)
        # A split's weight is -G / (H + 1) under the default penalty. A leaf's has been shrunk.
        splits = [
            (tree["sum_hessian"][n], tree["base_weights"][n]) for n in nodes if tree["left_children"][n] > 0
        ]
        sums = [(hessian - (power - 1) * weight * (hessian + 1), hessian) for hessian, weight in splits]
    else:
        return []
    return [(total / each, SINGLE * (4 * abs(total) + hessian) / each) for total, hessian in sums]


def shows_no_offset(learner: Learner) -> bool:
    """Whether the first tree's sums are whole numbers of rows that all started from the intercept.

    An offset or a row's weight breaks that, so False shows nothing.
    """
    counts = _row_counts(learner) if first_step(learner) is not None else []
    if not counts:
        return False
    sharp = [(count, error) for count, error in counts if error < 0.25]
    whole = all(abs(count - round(count)) <= error for count, error in sharp)
    # Round exposures over an intercept of k / n are whole one time in k.
    rate = _intercept(learner)
    fractions = (Fraction(rate).limit_denominator(10**digits) for digits in range(20))
    luck = 1 / next(each for each in fractions if math.isclose(each, rate, rel_tol=SINGLE)).numerator
    return whole and math.prod(max(2 * error, luck) for _, error in sharp) < LARGEST_CHANCE
