"""A scikit-learn MLP as a torch network, with the way back to the table's own columns."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from xai_widgets.data.table import Table
from xai_widgets.errors import UnsupportedError
from xai_widgets.models.heads import comes_from, training_columns, unwrap
from xai_widgets.models.lineage import Lineage
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Floats, Ints

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "logistic": nn.Sigmoid, "identity": nn.Identity}


class Perceptron:
    def __init__(self, estimator: Any, inputs: Any) -> None:
        steps = unwrap(estimator)
        mlp = steps[-1]
        if not comes_from(mlp, "sklearn", "BaseMultilayerPerceptron"):
            raise TypeError(f"lrp takes a torch.nn.Module or a scikit-learn MLP, not a {type(mlp).__name__}.")
        table = Table(inputs, names=training_columns(steps[0]))
        model = Model(estimator, table)
        lineage = Lineage(model, table)
        try:
            columns = lineage.features_of(np.arange(len(lineage.sources)))
        except UnsupportedError as reason:
            raise UnsupportedError(
                f"Relevance cannot be traced to the table's columns: {reason}. Pass the MLP and the transformed rows."
            ) from reason
        self._to_columns = sparse.csr_array(
            (np.ones(len(columns)), (np.arange(len(columns)), columns)), (len(columns), len(table.features))
        )
        data = model.transform(table.frame)
        self.inputs = data.toarray() if sparse.issparse(data) else np.asarray(data, dtype=float)
        self._outputs = model.outputs
        self.classes = hasattr(mlp, "classes_")
        weights = list(mlp.coefs_)
        biases = list(mlp.intercepts_)
        if len(biases[-1]) < len(self._outputs.labels):  # two classes share one logit
            weights[-1], biases[-1] = (np.hstack([-last, last]) for last in (weights[-1], biases[-1]))
        self.module = nn.Sequential()
        for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            if i:
                self.module.add_module(f"activation {i}", _ACTIVATIONS[mlp.activation]())
            layer = nn.Linear(len(weight), len(bias), device="meta")
            layer.weight, layer.bias = (
                nn.Parameter(torch.tensor(each).double()) for each in (weight.T, bias)
            )
            self.module.add_module(f"layer {i + 1}", layer)

    def positions(self, output: Any) -> Any:
        if output is None:
            return None
        return (
            [self._outputs.position(each) for each in output]
            if np.ndim(output)
            else self._outputs.position(output)
        )

    def labels(self, positions: Ints) -> list[Any]:
        return [self._outputs.labels[position] for position in positions]

    def by_column(self, values: Floats) -> Floats:
        return np.asarray(values @ self._to_columns)
