"""LightGBM's text format."""

import json
import re

import lightgbm
import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.models.explain import Link, log_contributions, mean_leaf_depth, tree_shap_rows, unknown_scale
from fairaudit.models.formats import Request
from fairaudit.models.formats.features import Feature, encode, in_chunks, matrix, other_codes, unseen_levels
from fairaudit.models.formats.lightgbm_levels import known_codes, pair_levels
from fairaudit.models.formats.names import resolve, unnamed
from fairaudit.models.interface import Readings
from fairaudit.stats.arrays import Floats

LINKS: dict[str, Link] = {
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"),
    **dict.fromkeys(("regression sqrt", "regression_l1 sqrt"), "sqrt"),
}
# The file omits a category's rarest codes, so a few unlisted rows are counted, and not refused.
RARE_CODE_SHARE, RARE_CODE_ROWS = 0.05, 20
SAVE_AGAIN = "Save it again with `booster.save_model(path)`."


def _lines(key: str, text: str) -> list[str]:
    return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)


class LightGBMModel:
    def __init__(self, request: Request) -> None:
        path, columns, place = request.path, request.columns, request.place
        # LightGBM aborts the interpreter on CRLF, on a short file, and on tree sizes that don't add up.
        # Reading as text mends the first, and without the sizes it parses in turn and raises instead.
        text = re.sub(r"(?m)^tree_sizes=.*\n", "", path.read_text("utf-8-sig"))
        if "\nend of trees" not in text or "\nend of parameters" not in text:
            raise InputError(Problem(place, f"{path.name} is not a whole LightGBM text model.", SAVE_AGAIN))
        saved = next(iter(_lines("version", text)), "").strip().removeprefix("v")
        if saved.isdigit() and int(saved) > int(lightgbm.__version__.partition(".")[0]):
            cause = f"The file is from LightGBM {saved}, newer than the installed {lightgbm.__version__}."
            raise InputError(Problem(place, cause, f"Run `pip install 'lightgbm>={saved}'`."))
        try:
            self._booster = lightgbm.Booster(model_str=text)
        except (lightgbm.basic.LightGBMError, json.JSONDecodeError) as error:
            raise InputError(
                Problem(place, f"LightGBM cannot read {path.name}: {error}.", SAVE_AGAIN)
            ) from error
        objective = next(iter(_lines("objective", text)), "custom").strip()
        if objective not in LINKS:
            raise unknown_scale(objective, place)
        names = self._booster.feature_name()
        if names[0] == "Column_0" and names[0] not in columns:
            raise unnamed(place)
        self.inputs = resolve(names, columns, place)
        self._place, self._link = place, LINKS[objective]
        self._ranges = _lines("feature_infos", text)[0].split()
        self._features: list[Feature] | None = None
        # A random forest averages its trees' scores, but LightGBM adds their SHAP values.
        self._averaged_over = self._booster.num_trees() if "\naverage_output\n" in text else 1
        lefts, rights = (
            [list(map(int, line.split())) for line in _lines(key, text)]
            for key in ("left_child", "right_child")
        )
        depths = list(map(mean_leaf_depth, lefts, rights))
        leaves = list(map(int, _lines("num_leaves", text)))
        # LightGBM has no SHAP for linear trees.
        self.explain_rows = 0 if "1" in _lines("is_linear", text) else tree_shap_rows(leaves, depths)

    def _encode(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self._features is None:
            lists = self._booster.pandas_categorical or []
            self._features = pair_levels(frame, self.inputs, self._ranges, lists, self._place)
        return encode(frame, self._features, self._place)

    def readings(self, frame: pl.DataFrame) -> Readings:
        encoded, doubts, unlisted = self._encode(frame), [], {}
        for feature, seen, values in zip(self._features or (), self._ranges, encoded, strict=True):
            if codes := known_codes(seen):
                unseen = other_codes(values, codes).rename(feature.column)
                unlisted[feature.column] = len(unseen)
                if feature.levels is None and len(unseen) > max(
                    RARE_CODE_ROWS, RARE_CODE_SHARE * len(values)
                ):
                    doubts.append(unseen_levels(unseen, self._place))
        return Readings([self], doubts, unlisted)

    def predict(self, frame: pl.DataFrame) -> Floats:
        return in_chunks(self._encode(frame), lambda rows: np.asarray(self._booster.predict(matrix(rows))))

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        shap = np.asarray(self._booster.predict(matrix(self._encode(frame)), pred_contrib=True))
        return log_contributions(shap / self._averaged_over, self._link, self.inputs, self._place)
