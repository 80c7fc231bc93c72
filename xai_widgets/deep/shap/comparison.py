"""What Deep SHAP and expected gradients share: their checked arguments, and their result."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.deep.drawing import draw_values
from xai_widgets.deep.graph.inputs import JoinedInputs
from xai_widgets.deep.graph.network import Network, as_tensor, output_positions, precision_of
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result, counted
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.free_memory import require_memory


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DeepShap(Result):
    """The result of `deep_shap` and of `expected_gradients`.

    For one picture of `explain_images`, `values`, `prediction` and `stderr` lack the axis of inputs.

    Attributes
    ----------
    values : ndarray of shape (n_inputs, n_outputs, ...)
        How much each number of each input moved each output. The last axes have the shape of one input.
    base_value : ndarray of shape (n_outputs,)
        Each output's mean over the background.
    prediction : ndarray of shape (n_inputs, n_outputs)
        The network's outputs. Each is `base_value` plus the sum of its `values`; for expected gradients, within
        their error.
    outputs : tuple
        The outputs that were explained, in the order of their axis.
    stderr : ndarray or None
        For expected gradients, the standard errors of `values`. ±1.96 of them is a 95% interval.
    background_size : int
        The number of background inputs.
    method : {"deep_shap", "expected_gradients"}
        The function that computed the values.
    output : tuple
        The same as `outputs`, under the name that all results share.
    units : str
        ``"network output"``. For a picture, also ``"logit"``, ``"probability"`` or ``"log probability"``.
    scale : {"raw"}
        No link function is applied to the numbers.
    quantity : str
        What was explained, in words.
    note : str
        For a picture: what stood in for a missing background, or why Deep SHAP could not be used.
    caption : str
        What the numbers are, in one line.

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import deep_shap
    >>> result = deep_shap(torch.nn.ReLU(), inputs=[[3.0]], background=[[-1.0], [1.0]])
    >>> result.base_value, result.values, result.prediction
    (array([0.5]), array([[[2.5]]]), array([[3.]]))
    >>> result.caption
    "the network's own outputs · Deep SHAP · 2 background inputs"
    """

    values: Floats
    base_value: Floats
    prediction: Floats
    outputs: tuple[Hashable, ...]
    stderr: Floats | None = None
    background_size: int
    _colours: Array | None = None
    _choices = ("row",)

    def _draw(self, ax: Axes, choice: Choice) -> str:
        """For the highest of the explained outputs."""
        row: Any = None if self.prediction.ndim == 1 else choice.row or 0
        output = int(np.argmax(self.prediction if row is None else self.prediction[row]))
        draw_values(
            ax,
            self.values,
            row,
            output=output,
            colours=self._colours,
            quantity="SHAP value",
            most=choice.most,
        )
        return f"For and against {self.outputs[output]}" + ("" if row is None else f", input {row}")

    def _details(self) -> list[str]:
        method = "Deep SHAP" if self.stderr is None else "expected gradients, estimated"
        return [method, counted(self.background_size, "background input")]


class Comparison:
    """Inputs and a background, checked against each other and against the network."""

    def __init__(self, net: Any, inputs: Any, background: Any, outputs: Any) -> None:
        self.network = Network.of(net)
        if isinstance(inputs, pd.DataFrame) and isinstance(background, pd.DataFrame):
            if set(inputs.columns) != set(background.columns):
                raise ValueError("inputs and background have different columns. Give both the same.")
            background = background[inputs.columns]
        self._joined = JoinedInputs.of(self.network, inputs)
        read = as_tensor if self._joined is None else self._joined.join
        self.network = self.network if self._joined is None else self._joined.network
        self.inputs = read(inputs, "inputs")
        self.background = read(background, "background")
        self.input_shape = tuple(self.inputs.shape[1:])
        if self.background.shape[1:] != self.input_shape:
            raise ValueError(
                f"inputs has shape {tuple(self.inputs.shape)} and background {tuple(self.background.shape)}. Both must "
                "be batches of the same kind of input: for a single x, pass x[None]."
            )
        self.probe, output_count = self.network.probe(self.background)
        self.outputs = output_positions(outputs, output_count)
        self.precision = precision_of(self.probe.output.value)
        require_memory(
            2 * self.inputs.numel() * len(self.outputs),
            "These values",
            "Pass fewer inputs, or a list as outputs=.",
        )

    def zeros(self) -> Floats:
        """An array with the shape of the result's values."""
        return np.zeros((len(self.inputs), len(self.outputs), *self.input_shape))

    def result(
        self,
        *,
        method: str,
        values: Floats,
        base_value: Floats,
        prediction: Floats,
        stderr: Floats | None = None,
    ) -> DeepShap:
        if self._joined is not None:  # a token's errors are added, which is the most that they can come to
            values = self._joined.part(values)
            stderr = None if stderr is None else self._joined.part(stderr)
        return DeepShap(
            values=values,
            base_value=base_value,
            prediction=prediction,
            stderr=stderr,
            method=method,
            outputs=tuple(self.outputs),
            output=tuple(self.outputs),
            units="network output",
            scale="raw",
            quantity="the network's own outputs",
            background_size=len(self.background),
        )
