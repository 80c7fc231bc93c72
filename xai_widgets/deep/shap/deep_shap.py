"""Deep SHAP: DeepLIFT's attributions against each background input, averaged."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from xai_widgets.deep.graph.network import Network, as_array, as_tensor, output_positions, precision_of
from xai_widgets.deep.graph.operations import BY_CALLS, NoRuleError
from xai_widgets.deep.graph.tape import Node, Tape
from xai_widgets.deep.shap.multipliers import backward_of
from xai_widgets.methods.result import Result, counted
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.work import checkpoint, require_memory, spans, tracked

_PASSES = 5  # two recorded passes, the slopes, and the multipliers in flight


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DeepShap(Result):
    values: Floats
    """Inputs × outputs × one input's shape."""
    base_value: Floats
    """Per output, its mean over the background."""
    prediction: Floats
    """Inputs × outputs: `base_value` plus the sum of the values."""
    outputs: tuple[Hashable, ...]
    stderr: Floats | None = None
    """Shaped like `values`, for expected gradients."""
    background_size: int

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
        self.inputs = as_tensor(inputs, "inputs")
        self.background = as_tensor(background, "background")
        self.shape = tuple(self.inputs.shape[1:])
        if self.background.shape[1:] != self.shape:
            raise ValueError(
                f"inputs has shape {tuple(self.inputs.shape)} and background {tuple(self.background.shape)}. Both must "
                "be batches of the same kind of input: for a single x, pass x[None]."
            )
        self.probe, count = self.network.probe(self.background)
        self.outputs = output_positions(outputs, count)
        self.precision = precision_of(self.probe.nodes[-1].value)
        require_memory(
            2 * self.inputs.numel() * len(self.outputs),
            "These values",
            "Pass fewer inputs, or a list as outputs=.",
        )

    def blank(self) -> Floats:
        return np.zeros((len(self.inputs), len(self.outputs), *self.shape))

    def fields(self) -> dict[str, Any]:
        return {
            "outputs": tuple(self.outputs),
            "output": tuple(self.outputs),
            "units": "network output",
            "scale": "raw",
            "quantity": "the network's own outputs",
            "background_size": len(self.background),
        }


def deep_shap(net: Any, inputs: Any, background: Any, *, outputs: Any = None) -> DeepShap:
    """How much each number of each input moved each output away from the background's mean.

    ``outputs`` lists the positions of the outputs to explain; by default all. The background is used whole.
    """
    job = Comparison(net, inputs, background, outputs)
    network = job.network
    inputs = job.inputs
    background = job.background
    values = job.blank()
    prediction = np.empty((len(inputs), len(job.outputs)))
    usual = np.empty((len(background), len(job.outputs)))
    most = network.batch_rows(background, _PASSES)
    references = spans(len(background), most)
    groups = spans(len(inputs), most // max(span.stop - span.start for span in references))
    kept: tuple[Any, Tape] | None = None
    with torch.no_grad():
        for others, own in tracked(product(references, groups), len(references) * len(groups), "Deep SHAP"):
            # Both passes hold a row per pair, so their tensors match wherever a network puts its batch axis.
            size = own.stop - own.start
            count = others.stop - others.start
            if kept is None or kept[0] != (others, size):
                kept = (others, size), network.record(torch.cat([network.batch(background[others])] * size))
            tape = network.record(network.batch(inputs[own]).repeat_interleave(count, dim=0))
            ends = [as_array(each.nodes[-1].value).reshape(size, count, -1) for each in (tape, kept[1])]
            prediction[own] = ends[0][:, 0, job.outputs]
            usual[others] = ends[1][0][:, job.outputs]
            walk = _Walk(tape, kept[1])
            for k, output in enumerate(job.outputs):
                shares = walk.shares(output).reshape(size, count, -1)
                _check_sums(shares, ends, output, job.precision)
                values[own, k] += as_array(shares.sum(dim=1)).reshape(size, *job.shape)
    values /= len(background)
    return DeepShap(
        values=values,
        base_value=usual.mean(axis=0),
        prediction=prediction,
        method="deep_shap",
        **job.fields(),
    )


class _Walk:
    """The way back from the output. It is laid out once, and taken once per output."""

    def __init__(self, tape: Tape, reference: Tape) -> None:
        def outline(each: Tape) -> list[Any]:
            return [(node.name, node.value.shape) for node in each.nodes]

        if outline(tape) != outline(reference):
            raise NoRuleError(
                "The network runs other operations for the background than for the inputs", BY_CALLS
            )
        self._first = tape.nodes[0]
        self._last = tape.nodes[-1]
        self._change = self._first.value - reference.nodes[0].value
        pairs = zip(tape.nodes[1:], reference.nodes[1:], strict=True)
        self._steps = [(node, backward_of(node, other, tape)) for node, other in pairs][::-1]

    def shares(self, output: int) -> Tensor:
        checkpoint()
        start = self._last.value.new_zeros(self._last.value.shape)
        start.view(len(self._change), -1)[:, output] = 1
        multipliers: dict[Node, Tensor] = {self._last: start}
        for node, backward in self._steps:
            for operand, back in zip(node.operands, backward(multipliers.pop(node)), strict=True):
                multipliers[operand] = multipliers[operand] + back if operand in multipliers else back
        return multipliers[self._first] * self._change


def _check_sums(shares: Tensor, ends: list[Floats], output: int, precision: float) -> None:
    """For every pair of an input and a background input, since errors could cancel in their mean."""
    gaps = np.abs(as_array(shares.sum(dim=-1)) - (ends[0] - ends[1])[..., output])
    levels = np.maximum(*(np.abs(end).max(axis=-1) for end in ends))
    allowed = 4 * precision**0.6 * as_array(shares.abs().sum(dim=-1)) + 16 * precision * (
        levels + levels.mean()
    )
    if not (gaps <= allowed).all():
        raise NoRuleError(
            f"Deep SHAP's values miss the network's output by {np.nanmax(gaps, initial=0):.3g}, so part of it is "
            "computed outside torch, or across the inputs of a batch",
            "Make each output a torch function of its own input alone.",
        )
