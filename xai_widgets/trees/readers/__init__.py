"""A reader per library. None imports its library unless the user's model came from it."""

from collections.abc import Callable
from typing import Any

from xai_widgets.models.heads import comes_from
from xai_widgets.trees.forest import Reading
from xai_widgets.trees.readers.catboost import read_catboost
from xai_widgets.trees.readers.lightgbm import read_lightgbm
from xai_widgets.trees.readers.sklearn import read_gradient_boosting, read_histogram_boosting, read_trees
from xai_widgets.trees.readers.xgboost import read_xgboost

_READERS: dict[tuple[str, str], Callable[[Any], Reading]] = {
    ("sklearn", "BaseDecisionTree"): read_trees,
    ("sklearn", "ForestClassifier"): read_trees,
    ("sklearn", "ForestRegressor"): read_trees,
    ("sklearn", "BaseGradientBoosting"): read_gradient_boosting,
    ("sklearn", "BaseHistGradientBoosting"): read_histogram_boosting,
    ("xgboost", ""): read_xgboost,
    ("lightgbm", ""): read_lightgbm,
    ("catboost", ""): read_catboost,
}


def reader_for(final: Any) -> Callable[[Any], Reading] | None:
    return next((reader for family, reader in _READERS.items() if comes_from(final, *family)), None)
