"""A reader per library. None imports its library unless the user's model came from it."""

from collections.abc import Callable
from typing import Any

from xai_widgets.models.adapters.base import TreeFormat
from xai_widgets.trees.forest import Reading
from xai_widgets.trees.readers.catboost import read_catboost
from xai_widgets.trees.readers.lightgbm import read_lightgbm
from xai_widgets.trees.readers.sklearn import (
    read_adaboost,
    read_gradient_boosting,
    read_histogram_boosting,
    read_isolation_forest,
    read_trees,
)
from xai_widgets.trees.readers.xgboost import read_xgboost

READERS: dict[TreeFormat, Callable[[Any], Reading]] = {
    "forest": read_trees,
    "gradient boosting": read_gradient_boosting,
    "histogram boosting": read_histogram_boosting,
    "adaboost": read_adaboost,
    "isolation forest": read_isolation_forest,
    "xgboost": read_xgboost,
    "lightgbm": read_lightgbm,
    "catboost": read_catboost,
}
