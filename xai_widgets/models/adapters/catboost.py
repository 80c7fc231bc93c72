"""CatBoost's classifiers, regressors, rankers and bare models."""

import json
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from xai_widgets.models.adapters.base import (
    Adapter,
    Head,
    Predict,
    Threshold,
    TreeFormat,
    after_steps,
    comes_from,
)
from xai_widgets.models.adapters.sklearn import unless_placeholders
from xai_widgets.models.outputs import Task

_RANKING_LOSSES = ("YetiRank", "PairLogit", "Query", "LambdaMart", "Stochastic", "GroupQuantile", "Cox")


class CatBoostAdapter(Adapter):
    package = "catboost"

    def is_fitted(self) -> bool:
        return bool(self.estimator.is_fitted())

    def version(self) -> Hashable:
        return str(self.estimator.get_metadata().get("model_guid"))

    def column_names(self) -> Sequence[Hashable] | None:
        return unless_placeholders(self.estimator.feature_names_, "{}")

    def tree_format(self) -> TreeFormat:
        return "catboost"

    def combines_categories(self) -> bool:
        model = self.estimator
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            return False  # it has no JSON form
        return bool(model.get_cat_feature_indices()) and _has_combinations(model)

    def task(self) -> Task | None:
        loss = str(self.estimator.get_all_params().get("loss_function"))
        if loss.startswith(_RANKING_LOSSES) or comes_from(self.estimator, self.package, "CatBoostRanker"):
            return "ranking"
        return "regression" if comes_from(self.estimator, self.package, "CatBoostRegressor") else None

    def classes(self) -> Any:
        classes = self.estimator.classes_
        return classes if len(classes) > 0 and self.task() is None else None

    def threshold(self) -> Threshold | None:
        stored = self.estimator.get_metadata().get("binclass_probability_threshold")
        return None if stored is None else Threshold(float(stored))

    def raw_score(self) -> Predict:
        return partial(_predict, self.estimator, "RawFormulaVal")

    def head(self, whole: Any, steps: Sequence[Any]) -> Head:
        classes = self.classes()
        if classes is None or hasattr(whole, "predict_proba"):
            return super().head(whole, steps)
        probabilities = after_steps(steps, partial(_predict, self.estimator, "Probability"))
        decide = after_steps(steps, partial(_predict, self.estimator, "Class"))
        return Head(probabilities, self.raw_score(), classes, probabilities=True, decide=decide)


def stored_form(model: Any, **options: Any) -> Any:
    """The model's JSON form."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", **options)
        return json.loads(path.read_text(encoding="utf-8"))


@cached(LRUCache(64), lambda model: (id(model), CatBoostAdapter(model).version(), model.tree_count_), Lock())
def _has_combinations(model: Any) -> bool:
    counters = stored_form(model)["features_info"].get("ctrs", [])
    return any(len(counter["elements"]) > 1 for counter in counters)


def _predict(model: Any, prediction_type: str, data: Any) -> Any:
    """Calls the base class, since a ranker's own `predict` takes no prediction type."""
    from catboost import CatBoost

    return CatBoost.predict(model, data, prediction_type=prediction_type)
