"""Rebuilds a scikit-learn MLP as a torch network for LRP, and traces its inputs back to the table's own columns."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch import nn

from xai_widgets.data.table import Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.adapters import adapter_for, unwrap
from xai_widgets.models.lineage import MIXED, Lineage
from xai_widgets.models.members import Term
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Floats, Ints

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "logistic": nn.Sigmoid, "identity": nn.Identity}


class Perceptron:
    """An MLP, alone or at the end of a Pipeline, as a torch `module` and the `inputs` that reach it."""

    def __init__(self, estimator: Any, inputs: Any) -> None:
        steps = unwrap(estimator)
        mlp = steps[-1]
        if not isinstance(mlp, MLPClassifier | MLPRegressor):
            raise TypeError(f"lrp takes a torch.nn.Module or a scikit-learn MLP, not a {type(mlp).__name__}.")
        table = Table(inputs, names=adapter_for(steps[0]).column_names())
        model = Model(estimator, table)
        self._input_to_column = _input_to_column(model, table)
        self._outputs = model.outputs
        transformed = model.transform(table.frame)
        self.inputs = (
            transformed.toarray() if sparse.issparse(transformed) else np.asarray(transformed, float)
        )
        self.is_classifier = isinstance(mlp, MLPClassifier)
        self.module = _as_module(mlp, len(self._outputs.labels))

    def positions(self, output: Any) -> Any:
        """The position of a label, or those of several. None stays None."""
        if output is None:
            return None
        if np.ndim(output) == 0:
            return self._outputs.position(output)
        return [self._outputs.position(label) for label in output]

    def labels(self, positions: Ints) -> list[Any]:
        return [self._outputs.labels[position] for position in positions]

    def sum_by_column(self, values: Floats) -> Floats:
        """Adds up the values of the MLP's inputs that come from the same column of the table."""
        return np.asarray(values @ self._input_to_column)


def _input_to_column(model: Model, table: Table) -> sparse.csr_array:
    """A matrix of the MLP's inputs × the table's columns, with a 1 where the input comes from the column."""
    lineage = Lineage(model, table, [Term(model.final)], model.inputs.features(table))
    [columns] = lineage.sources
    if (columns == MIXED).any():
        raise UnsupportedError(
            f"Relevance cannot be traced to the table's columns: {lineage.doubt}. "
            "Pass the MLP and the transformed rows."
        )
    inputs = np.arange(len(columns))
    ones = np.ones(len(inputs))
    return sparse.csr_array((ones, (inputs, columns)), shape=(len(inputs), len(table.features)))


def _as_module(mlp: Any, output_count: int) -> nn.Sequential:
    """The MLP without its final softmax or sigmoid, in double precision."""
    weights = list(mlp.coefs_)
    biases = list(mlp.intercepts_)
    if len(biases[-1]) < output_count:  # two classes share one logit, and the first gets its negative
        weights[-1] = np.hstack([-weights[-1], weights[-1]])
        biases[-1] = np.hstack([-biases[-1], biases[-1]])
    module = nn.Sequential()
    for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if i > 0:
            module.add_module(f"activation {i}", _ACTIVATIONS[mlp.activation]())
        layer = nn.Linear(len(weight), len(bias), device="meta")  # "meta" draws no random weights
        layer.weight = nn.Parameter(torch.tensor(weight.T).double())
        layer.bias = nn.Parameter(torch.tensor(bias).double())
        module.add_module(f"layer {i + 1}", layer)
    return module
