"""Which feature each column that reaches a model, or each of its members, comes from.

This is the short cut for steps that are known, by their exact class, to treat each column on its own. The outputs of
any other step are marked MIXED, and `columns` probes them.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion

from xai_widgets.data.table import Table
from xai_widgets.models.adapters import sklearn_internals as internals
from xai_widgets.models.adapters import unwrap
from xai_widgets.models.adapters.base import TakeColumns
from xai_widgets.models.members import Term, after_each_terms_steps
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.locks import calling_model

MIXED = -1

_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


class _Traced(NamedTuple):
    data: Any
    sources: Ints


class Lineage:
    def __init__(self, model: Model, table: Table, terms: Sequence[Term], sources: Ints) -> None:
        """`sources` has the feature behind each column that the model is given."""
        self._unknown_steps: list[str] = []
        start = _Traced(model.inputs(table.take(slice(4))), sources)
        with calling_model():
            outer = reduce(self._after, model.steps, start)
            traced = after_each_terms_steps(terms, outer, lambda step, before: self._after(before, step))
            self.sources = [each.sources for each in traced]
            """By member, for each column of its input: its feature's position, or MIXED."""

    @property
    def doubt(self) -> str:
        """Why some columns are MIXED."""
        return f"the step {', '.join(dict.fromkeys(self._unknown_steps))} may mix several columns"

    def _chain(self, steps: list[Any], data: Any, sources: Ints) -> Ints:
        return reduce(self._after, steps, _Traced(data, sources)).sources

    def _after(self, before: _Traced, step: Any) -> _Traced:
        result = step.transform(before.data)
        width = np.shape(result)[1] if len(np.shape(result)) > 1 else 1
        sources = self._through(step, before.data, before.sources, width)
        if sources is None or len(sources) != width:
            sources = np.full(width, self._merged(step, before.sources))
        return _Traced(result, sources)

    def _merged(self, step: Any, sources: Ints) -> int:
        if (sources == sources[0]).all():
            return int(sources[0])
        self._unknown_steps.append(type(step).__name__)
        return MIXED

    def _through(self, step: Any, data: Any, sources: Ints, width: int) -> Ints | None:
        kind = type(step)
        if kind in _ONE_TO_ONE or (kind is preprocessing.FunctionTransformer and _elementwise(step.func)):
            return sources
        if kind is ColumnTransformer:
            return self._column_transformer(step, data, sources, width)
        if kind is FeatureUnion:
            branches = [branch for _, branch in step.transformer_list if branch != "drop"]
            return np.concatenate([self._chain(_steps(branch), data, sources) for branch in branches])
        if kind is preprocessing.PolynomialFeatures:
            terms = [sources[powers > 0] if powers.any() else sources[:1] for powers in step.powers_]
            return np.array([self._merged(step, term) for term in terms])
        inputs = _input_of_each_output(step, len(sources), width)
        return None if inputs is None else sources[inputs]

    def _column_transformer(self, step: Any, data: Any, sources: Ints, width: int) -> Ints:
        traced = np.full(width, MIXED)
        by_name = hasattr(step, "feature_names_in_") and hasattr(data, "columns")
        for name, branch, selector in step.transformers_:
            outputs = step.output_indices_[name]
            if outputs.start == outputs.stop:
                continue
            inputs = internals.branch_inputs(step, name)
            if by_name:
                inputs = pd.Index(data.columns).get_indexer(step.feature_names_in_[inputs]).tolist()
            part = internals.take_columns(data, inputs[0] if np.isscalar(selector) else inputs)
            traced[outputs] = self._chain(_steps(branch), part, sources[inputs])
        return traced


def _steps(branch: Any) -> list[Any]:
    return [] if isinstance(branch, str) else unwrap(branch)


def _elementwise(function: Any) -> bool:
    return function is None or (isinstance(function, np.ufunc) and function.nin == function.nout == 1)


def _input_of_each_output(step: Any, inputs: int, outputs: int) -> Array | None:
    kind = type(step)
    every = np.arange(inputs)
    if kind is TakeColumns:
        return np.asarray(step.columns)
    if kind is preprocessing.OneHotEncoder:
        return np.repeat(every, internals.dummy_counts(step))
    if kind is preprocessing.KBinsDiscretizer:
        return every if step.encode == "ordinal" else np.repeat(every, step.n_bins_)
    if kind in (preprocessing.TargetEncoder, preprocessing.SplineTransformer):
        return np.repeat(every, outputs // inputs)
    if kind is MissingIndicator:
        return np.asarray(step.features_)
    if kind is SimpleImputer:
        imputed = every if step.keep_empty_features else np.flatnonzero(pd.notna(step.statistics_))
        return np.concatenate([imputed, step.indicator_.features_]) if step.add_indicator else imputed
    if isinstance(step, SelectorMixin) and kind.transform.__module__.startswith("sklearn"):
        return np.asarray(step.get_support(indices=True))
    return None


def as_pandas(data: Any) -> Any:
    """Frames of other libraries as pandas; arrays and sparse matrices as they are."""
    if isinstance(data, pd.DataFrame | np.ndarray) or sparse.issparse(data):
        return data
    return nw.from_native(data, eager_only=True).to_pandas()


def numeric_columns(data: Any, columns: Array, dtype: Any, absent: float = 0.0) -> Floats:
    """Columns × rows, rounded to the dtype that the model computes in. `absent` fills sparse gaps."""
    if sparse.issparse(data):
        stored = sparse.csc_array(data)[:, columns].tocoo()
        values = np.full((len(columns), data.shape[0]), absent)
        values[stored.col, stored.row] = stored.data.astype(dtype)
        return values
    if isinstance(data, pd.DataFrame):
        picked = data.iloc[:, columns].to_numpy(dtype=dtype, na_value=np.nan)
    else:
        picked = data[:, columns].astype(dtype, copy=False)
    return np.array(picked.T, dtype=np.float64, order="C")
