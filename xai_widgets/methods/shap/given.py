"""SHAP values that were computed elsewhere, read from a ``shap.Explanation``."""

from collections.abc import Container, Hashable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.table import Table
from xai_widgets.methods.shap.routes import Solution
from xai_widgets.models.outputs import Link, Outputs
from xai_widgets.runtime.arrays import Floats, Ints


class GivenValues(Context):
    """A context with no model, whose SHAP values are looked up."""

    def __init__(self, explanation: Any, X: Any, output: Hashable, units: str) -> None:
        if not hasattr(explanation, "base_values"):
            raise TypeError(
                "from_shap takes a shap.Explanation: call explainer(X), not explainer.shap_values(X)."
            )
        values = np.array(explanation.values, dtype=float)
        data = explanation.display_data
        data = X if X is not None else explanation.data if data is None else data
        if data is None or explanation.base_values is None:
            raise ValueError(
                "The Explanation lacks its data or base_values. Set base_values, and pass the rows as X."
            )
        bases = np.array(explanation.base_values, dtype=float)
        if np.ndim(data) == 1:
            values = values[None]
            data = np.asarray(data)[None]
            bases = bases[None]
        if not isinstance(data, pd.DataFrame) and X is None:
            data = pd.DataFrame(data, columns=explanation.feature_names).infer_objects()
        table = Table(data, names=explanation.feature_names)
        names = [str(name) for name in table.names]
        given = (
            [str(name) for name in explanation.feature_names]
            if explanation.feature_names is not None
            else names
        )
        if (
            values.ndim not in (2, 3)
            or values.shape[:2] != table.frame.shape
            or not np.isfinite(values).all()
        ):
            raise ValueError(
                f"The values have shape {values.shape} and the data {table.frame.shape}. from_shap needs a finite "
                "number per row and column, or one per row, column and output."
            )
        if sorted(given) == sorted(names):
            values = values[:, pd.Index(given).get_indexer(names)]
        self._values = values.reshape(*values.shape[:2], -1)
        count = self._values.shape[2]
        bases = bases.reshape(-1, count)
        if not np.allclose(bases, bases[0], rtol=1e-5, atol=1e-5 * np.abs(values).max()):
            raise ValueError(
                "The rows have different base values. Show each model's rows with a call of its own."
            )
        self._bases = bases[0]
        labels = explanation.output_names
        if (
            labels is None or np.size(labels) != count or np.ravel(labels)[0] == "Output 0"
        ):  # shap's placeholder
            labels = ["prediction"] if count == 1 else range(count)
        outputs = Outputs(tuple(np.atleast_1d(labels).tolist()), False, units, Link("identity"))
        super().__init__(
            table, outputs, output=outputs.labels[-1] if output is None and count == 2 else output
        )

    def predictions(self, output: int) -> Floats:
        return np.asarray(self._bases[output] + self._values[:, :, output].sum(axis=1))

    def excerpt(self, rows: Ints, names: Container[Hashable], index: pd.Index) -> Context:
        other = copy(self)
        vars(other).pop("shuffled", None)
        table = self.table.excerpt(rows, names, index)
        output = self.outputs.labels[self.output_position()]
        Context.__init__(other, table, self.outputs, output=output)
        other._values = self._values[rows]
        return other

    def look_up(self, rows: Ints, output: int) -> Solution:
        values = self._values[rows, :, output]
        base = float(self._bases[output])
        return Solution("given", values, base, base + values.sum(axis=1))
