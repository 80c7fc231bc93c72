"""Linear models and members, whose raw output is a sum of one term per feature."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.data.table import Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters import adapter_for
from xai_widgets.models.columns import MemberColumns, MemberInput
from xai_widgets.models.lineage import numeric_columns
from xai_widgets.models.members import WeightedSum
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Floats, Ints


class LinearTerms:
    def __init__(self, model: Model, table: Table, members: WeightedSum) -> None:
        """Reads the linear ones among the members."""
        self._model = model
        self._is_one_member = members.is_one_member
        self._single_precision = model.single_precision
        self._used: list[Ints] = []
        inputs = []
        blocks = []
        intercepts = []
        for term in members.of_kind("linear"):
            weights, own_intercepts = adapter_for(term.estimator).linear_weights()
            self._single_precision |= weights.dtype == np.float32
            shares = members.shares(term, len(weights))
            used = np.flatnonzero(weights.any(axis=0))
            self._used.append(used)
            inputs.append(MemberInput(term, used, partial(numeric_columns, dtype=np.float64)))
            blocks.append(shares.T @ weights[:, used])
            intercepts.append(own_intercepts @ shares)
        self.columns = MemberColumns(model, table, inputs)
        self.features = self.columns.features
        """Those with a weight."""
        self.intercepts = model.outputs.by_output(np.sum(intercepts, axis=0)) + members.constants(
            "linear", model.outputs
        )
        self.weights = model.outputs.by_output(np.hstack(blocks))
        """Outputs × columns."""
        self._feature_count = len(table.features)

    def terms(self, frame: pd.DataFrame, output: int) -> Floats:
        """Features × rows. Sparse inputs stay sparse."""
        self.columns.check_apart(frame)
        weights = by_feature(self.weights[output], self.columns.players, self._feature_count)
        terms = np.zeros((self._feature_count, len(frame)))
        start = 0
        for used, data in zip(self._used, self.columns.inputs(frame), strict=True):
            block = weights[:, start : start + len(used)]
            start += len(used)
            if sparse.issparse(data):
                terms += (block @ sparse.csr_array(data)[:, used].T).toarray()
            else:
                terms += block @ numeric_columns(data, used, np.float64)
        return terms

    def checked_terms(self, frame: pd.DataFrame, output: int) -> tuple[Floats, Floats]:
        """For a model with no other kind of member: the terms, and the raw predictions that they add up to."""
        terms = self.terms(frame, output)
        predictions = self._model.predict(frame, "raw")[:, output]
        gaps = np.abs(self.intercepts[output] + terms.sum(axis=0) - predictions)
        size = np.abs(terms).sum(axis=0)
        if not (gaps <= self.precision * (size + size.mean() + abs(self.intercepts[output]))).all():
            raise mismatch("weights", gaps.max(), self._is_one_member)
        return terms, predictions

    @property
    def precision(self) -> float:
        return 1e-5 if self._single_precision else 1e-9


def by_feature(weights: Floats, players: Ints, feature_count: int) -> sparse.csc_array:
    """Features × columns: the matrix that turns the columns into the features' terms."""
    return sparse.csc_array((weights, (players, np.arange(len(players)))), (feature_count, len(players)))


def mismatch(what: str, gap: float, is_one_member: bool) -> UnsupportedError:
    if not is_one_member:
        return UnsupportedError("its members' scores do not add up to its own")
    return UnsupportedError(f"the {what} as read miss the model's own predictions by up to {gap:.3g}")
