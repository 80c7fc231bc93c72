"""Linear models, whose raw output is a sum of one term per feature."""

import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.table import Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.lineage import Lineage, as_pandas, numeric_columns
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Floats


class LinearTerms:
    def __init__(self, model: Model, table: Table) -> None:
        adapter = adapter_for(model.final)
        if not adapter.is_linear():
            raise UnsupportedError(f"{type(model.final).__name__} is not a linear model")
        weights, intercepts = adapter.linear_weights()
        self._single_precision = weights.dtype == np.float32
        if len(weights) == 1 and len(model.outputs.labels) == 2:
            weights = np.vstack([-weights, weights])
            intercepts = np.hstack([-intercepts, intercepts])
        self._model = model
        self.intercepts = intercepts.astype(float)
        self._columns = np.flatnonzero(weights.any(axis=0))
        features = Lineage(model, table).features_of(self._columns)
        self.features: list[int] = np.unique(features).tolist()
        """Those with a weight."""
        cells = (features, np.arange(len(features)))
        shape = (len(table.features), len(features))
        self._weights = [sparse.csr_array((row[self._columns], cells), shape, dtype=float) for row in weights]

    def terms(self, frame: pd.DataFrame, output: int) -> Floats:
        """Features × rows."""
        data = as_pandas(self._model.transform(frame))
        if sparse.issparse(data):
            return np.asarray((self._weights[output] @ sparse.csr_array(data)[:, self._columns].T).toarray())
        return np.asarray(self._weights[output] @ numeric_columns(data, self._columns, np.float64))

    def tolerance(self, terms: Floats, output: int) -> Floats:
        precision = 1e-5 if self._single_precision or self._model.single_precision else 1e-9
        size = np.abs(terms).sum(axis=0)
        return np.asarray(precision * (size + size.mean() + abs(self.intercepts[output])))
