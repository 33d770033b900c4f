"""CatBoost's native format."""

import catboost
import numpy as np
import polars as pl

from fairaudit.errors import InputError, Problem
from fairaudit.models.explain import Link, log_contributions, tree_shap_rows, unknown_scale
from fairaudit.models.formats import Request
from fairaudit.models.formats.catboost_levels import Spelt, trained_spellings
from fairaudit.models.formats.features import Feature, distinct, encode, in_chunks, unseen_levels
from fairaudit.models.formats.names import resolve, unnamed
from fairaudit.models.interface import Readings
from fairaudit.stats.arrays import Floats

LINKS: dict[str, Link] = {
    **dict.fromkeys(("Poisson", "Tweedie"), "log"),
    **dict.fromkeys(("RMSE", "MAE", "MAPE", "Huber", "Quantile", "Expectile", "Lq", "LogCosh"), "identity"),
}


def _among(values: pl.Series, labels: set[object]) -> pl.Series:
    return values.is_in([label for label in labels if label is not None]).fill_null(None in labels)


class CatBoostModel:
    def __init__(self, request: Request) -> None:
        path, columns, place = request.path, request.columns, request.place
        self._model = model = catboost.CatBoost()
        try:
            model.load_model(str(path))
            objective = model.get_all_params().get("loss_function", "custom").partition(":")[0]
        except catboost.CatBoostError as error:
            remedy = (
                "Save it again with `model.save_model('model.cbm')` or, if it is newer, upgrade CatBoost."
            )
            raise InputError(
                Problem(place, f"CatBoost {catboost.__version__} cannot read {path.name}.", remedy)
            ) from error
        if objective not in LINKS:
            raise unknown_scale(objective, place)
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            cause = "The model has text or embedding features."
            raise InputError(Problem(place, cause, "Give its scores as a `column`."))
        if model.feature_names_[0] in ("", "0") and "0" not in columns:
            raise unnamed(place)
        self.inputs = resolve(model.feature_names_, columns, place)
        self._place, self._link = place, LINKS[objective]
        self._categories: list[int] = model.get_cat_feature_indices()
        self._spellings: list[dict[object, str | None]] = [{} for _ in self._categories]
        self._latest: list[Spelt] = []
        leaves = model.get_tree_leaf_counts().tolist()
        # CatBoost works out each leaf's SHAP values once, so a row costs about what shallow trees would.
        self.explain_rows = tree_shap_rows(leaves, [2] * len(leaves))

    def _encode(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, pl.Series]]:
        """The features as numbers and codes, and for each category the text of each code."""
        columns = [frame[self.inputs[index]] for index in self._categories]
        labels = [[*distinct(values), None] for values in columns]
        if any(set(given) - known.keys() for given, known in zip(labels, self._spellings, strict=True)):
            self._latest = trained_spellings(self._model, labels)
            for known, found in zip(self._spellings, self._latest, strict=True):
                known.update(found.texts)
        features = [Feature(column) for column in self.inputs]
        texts = {}
        for index, values, given, known in zip(
            self._categories, columns, labels, self._spellings, strict=True
        ):
            seen = [label for label in given[:-1] if known[label] is not None]
            features[index] = Feature(values.name, seen, takes_missing=known[None] is not None)
            texts[index] = pl.Series([known[label] for label in (*seen, None)], dtype=pl.String)
        return encode(frame, features, self._place), texts

    def readings(self, frame: pl.DataFrame) -> Readings:
        self._spellings = [{} for _ in self._categories]
        self._encode(frame)
        most = self._model.get_all_params().get("one_hot_max_size", 2)
        doubts, unlisted = [], {}
        for index, spelt in zip(self._categories, self._latest, strict=True):
            values = frame[self.inputs[index]]
            rows = dict(values.rename("label").value_counts().rows())
            unnamed_rows = [count for label, count in rows.items() if label in spelt.unnamed]
            texts = {spelt.texts[label] for label in rows}
            if spelt.opaque:
                cause = (
                    f"The file does not record the levels of '{values.name}', so a new one would go unseen."
                )
                doubts.append(Problem(self._place, cause, ""))
            elif unnamed_rows and (len(texts) > most or len(unnamed_rows) == len(rows) > 1):
                doubts.append(unseen_levels(values.filter(_among(values, spelt.unnamed)), self._place))
            # Of two levels, a split needs to name only one.
            if len(texts) > 2 or len(unnamed_rows) > 1:
                unlisted[values.name] = sum(unnamed_rows)
        return Readings([self], doubts, unlisted)

    def _pool(self, encoded: pl.DataFrame, texts: dict[int, pl.Series]) -> catboost.Pool:
        columns = [
            texts[index].gather(values.fill_null(len(texts[index]) - 1)).cast(pl.Categorical)
            if index in texts
            else values.cast(pl.Float64)
            for index, values in enumerate(encoded)
        ]
        rows = pl.DataFrame(dict(zip(self._model.feature_names_, columns, strict=True)))
        return catboost.Pool(rows.to_pandas(), cat_features=self._categories)

    def predict(self, frame: pl.DataFrame) -> Floats:
        encoded, texts = self._encode(frame)
        # The default scale depends on the class that loaded the model, so name it.
        raw = in_chunks(
            encoded,
            lambda rows: self._model.predict(self._pool(rows, texts), prediction_type="RawFormulaVal"),
        )
        return np.exp(raw) if self._link == "log" else raw

    def contributions(self, frame: pl.DataFrame) -> dict[str, Floats]:
        shap = self._model.get_feature_importance(self._pool(*self._encode(frame)), type="ShapValues")
        return log_contributions(shap, self._link, self.inputs, self._place)
