"""The results of statsmodels' fits, which know their columns' names but take them by position."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from xai_widgets.errors import ModelError
from xai_widgets.models.adapters.base import Adapter, Predict, comes_from
from xai_widgets.models.outputs import Task

_MODELS_WITH_LINKS = ("GLM", "Logit", "Poisson", "NegativeBinomial")


class StatsmodelsAdapter(Adapter):
    package = "statsmodels"

    def is_fitted(self) -> bool:
        if comes_from(self.estimator, self.package, "Model"):
            raise TypeError("This statsmodels model holds no parameters. Pass what its fit() returns.")
        return True

    def column_names(self) -> Sequence[Hashable] | None:
        model = self.estimator.model
        # A formula picks its columns by name already.
        if getattr(model, "formula", None) is not None or not comes_from(
            model.data, self.package, "PandasData"
        ):
            return None
        if model.data.orig_exog is None:  # after remove_data()
            return list(model.exog_names)
        return list(pd.DataFrame(model.data.orig_exog).columns)

    def raw_score(self) -> Predict | None:
        has_link = any(comes_from(self.estimator.model, self.package, name) for name in _MODELS_WITH_LINKS)
        return partial(self.estimator.predict, which="linear") if has_link else None

    def score_that_an_offset_replaces(self, data: Any) -> float:
        if self.raw_score() is None and self.task() is None:
            raise ModelError(
                "This model's linear predictor cannot be read. Pass a function that applies the offset."
            )
        return 0.0

    def task(self) -> Task | None:
        return "regression" if comes_from(self.estimator.model, self.package, "RegressionModel") else None
