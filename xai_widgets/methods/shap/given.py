"""SHAP values that were computed elsewhere, read from a ``shap.Explanation``."""

from collections.abc import Container, Hashable
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context, Options
from xai_widgets.data.table import Table
from xai_widgets.methods.shap.routes import Solution
from xai_widgets.models.outputs import Link, Outputs
from xai_widgets.runtime.arrays import Floats, Ints


class GivenValues(Context):
    """A context with no model, whose SHAP values are looked up."""

    def __init__(
        self, table: Table, outputs: Outputs, options: Options, values: Floats, bases: Floats
    ) -> None:
        """`values` are rows × features × outputs, and `bases` has one per output."""
        super().__init__(table, outputs, options)
        self._values = values
        self._bases = bases

    def predictions(self, output: int) -> Floats:
        return np.asarray(self._bases[output] + self._values[:, :, output].sum(axis=1))

    def used_names(self, rows: Ints | None = None) -> list[Hashable]:
        return list(self.table.names[self._values.any(axis=(0, 2))])

    def excerpt(self, rows: Ints, names: Container[Hashable], index: pd.Index) -> Context:
        is_named = [name in names for name in self.table.names]
        table = self.table.excerpt(rows, names, index)
        values = self._values[rows][:, is_named]
        return GivenValues(table, self.outputs, self._excerpt_options(names), values, self._bases)

    def look_up(self, rows: Ints, output: int) -> Solution:
        values = self._values[rows, :, output]
        base = float(self._bases[output])
        return Solution("given", values, base, base + values.sum(axis=1))


def read_explanation(explanation: Any, X: Any, *, output: Hashable, units: str, keep: Any) -> GivenValues:
    if not hasattr(explanation, "base_values"):
        raise TypeError(
            "from_shap takes a shap.Explanation: call explainer(X), not explainer.shap_values(X)."
        )
    candidates = (X, explanation.display_data, explanation.data)
    data = next((each for each in candidates if each is not None), None)
    if data is None or explanation.base_values is None:
        raise ValueError(
            "The Explanation lacks its data or base_values. Set base_values, and pass the rows as X."
        )
    values = np.array(explanation.values, dtype=float)
    if np.ndim(data) == 1:  # a single row
        values = values[None]
        data = np.asarray(data)[None]
    if not isinstance(data, pd.DataFrame) and X is None:
        data = pd.DataFrame(data, columns=explanation.feature_names).infer_objects()
    table = Table(data, names=explanation.feature_names)
    values = _in_table_order(values, explanation.feature_names, table)
    count = values.shape[2]
    bases = np.array(explanation.base_values, dtype=float).reshape(-1, count)
    if not np.allclose(bases, bases[0], rtol=1e-5, atol=1e-5 * np.abs(values).max()):
        raise ValueError(
            "The rows have different base values. Show each model's rows with a call of its own."
        )
    outputs = Outputs(output_labels(explanation.output_names, count), False, units, Link("identity"))
    if output is None and count == 2:
        output = outputs.labels[1]
    options = Options(output=output, keep=list(table.names[table.feature_positions(keep)]))
    return GivenValues(table, outputs, options, values, bases[0])


def _in_table_order(values: Floats, feature_names: Any, table: Table) -> Floats:
    """Rows × features × outputs."""
    if values.ndim not in (2, 3) or values.shape[:2] != table.frame.shape or not np.isfinite(values).all():
        raise ValueError(
            f"The values have shape {values.shape} and the data {table.frame.shape}. from_shap needs a finite "
            "number per row and column, or one per row, column and output."
        )
    names = [str(name) for name in table.names]
    given = names if feature_names is None else [str(name) for name in feature_names]
    if sorted(given) == sorted(names):
        values = values[:, pd.Index(given).get_indexer(names)]
    return values.reshape(*values.shape[:2], -1)


def output_labels(names: Any, count: int) -> tuple[Hashable, ...]:
    is_placeholder = names is None or np.size(names) != count or np.ravel(names)[0] == "Output 0"
    if is_placeholder:
        return ("prediction",) if count == 1 else tuple(range(count))
    return tuple(np.atleast_1d(names).tolist())
