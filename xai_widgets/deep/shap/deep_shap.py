"""Deep SHAP: DeepLIFT's attributions against each background input, averaged.

For each pair of an input and a background input, its *reference*, both forward passes are recorded. Multipliers are
then carried back from an output like gradients, by the rules in `multipliers`. An attribution is the multiplier of a
number of the input, times that number's difference from the reference.
"""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xai_widgets.deep.graph.network import as_array
from xai_widgets.deep.graph.operations import USE_MODEL_AGNOSTIC, NoRuleError
from xai_widgets.deep.graph.tape import Node, Tape
from xai_widgets.deep.shap.comparison import Comparison, DeepShap
from xai_widgets.deep.shap.multipliers import backward_rule
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.work import checkpoint, spans, tracked

_MEMORY_IN_PASSES = 5  # two recorded passes, the slopes, and the multipliers in flight


def deep_shap(net: Any, inputs: Any, background: Any, *, outputs: Any = None) -> DeepShap:
    """Explain how each number of each input moves a network's outputs away from their mean over a background.

    The values are DeepLIFT's attributions against each background input, averaged. They approximate Shapley values,
    and add up to the output. The cost is one backward pass per input, background input and output.

    Parameters
    ----------
    net : torch.nn.Module
        It must return scores with a row per input: alone, first in a tuple, or as ``logits``. A copy of it is
        explained, in evaluation mode.
    inputs : tensor, array-like or DataFrame of shape (n_inputs, ...)
        A batch, as `net` takes it. For a single x, pass ``x[None]``. Several inputs go in a tuple or a dict.
    background : tensor, array-like or DataFrame of shape (n_background, ...)
        The inputs to compare with. All of them are used. If both are DataFrames, columns are matched by name.
    outputs : int, sequence of int or None, default=None
        The positions of the outputs to explain. None takes all.

    Returns
    -------
    DeepShap
        Its `values` have the shape (n_inputs, n_outputs, ...).

    Raises
    ------
    NoRuleError
        If the network holds an operation that has no rule, such as an LSTM, or the values do not add up.

    See Also
    --------
    expected_gradients : Estimates such values for any differentiable network.

    References
    ----------
    Shrikumar, Greenside and Kundaje (2017), "Learning important features through propagating activation differences".
    Lundberg and Lee (2017), "A unified approach to interpreting model predictions".

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import deep_shap
    >>> net = torch.nn.Linear(2, 1)
    >>> net.weight.data = torch.tensor([[3.0, -1.0]])
    >>> deep_shap(net, inputs=[[2.0, 5.0]], background=[[0.0, 0.0], [2.0, 2.0]]).values
    array([[[ 3., -4.]]])
    """
    comparison = Comparison(net, inputs, background, outputs)
    network = comparison.network
    inputs = comparison.inputs
    background = comparison.background
    outputs = comparison.outputs
    values = comparison.zeros()
    prediction = np.empty((len(inputs), len(outputs)))
    background_prediction = np.empty((len(background), len(outputs)))

    most_pairs = network.batch_rows(background, _MEMORY_IN_PASSES)
    reference_spans = spans(len(background), most_pairs)
    most_references = max(span.stop - span.start for span in reference_spans)
    input_spans = spans(len(inputs), most_pairs // most_references)
    batches = list(product(reference_spans, input_spans))
    recorded_for = None
    with torch.no_grad():
        for reference_span, input_span in tracked(batches, len(batches), "Deep SHAP"):
            input_count = input_span.stop - input_span.start
            reference_count = reference_span.stop - reference_span.start
            # Both passes hold a row per pair, so their tensors match wherever a network puts its batch axis.
            if recorded_for != (reference_span, input_count):
                references = network.batch(background[reference_span])
                reference_tape = network.record(torch.cat([references] * input_count))
                recorded_for = (reference_span, input_count)
            tape = network.record(network.batch(inputs[input_span]).repeat_interleave(reference_count, dim=0))

            by_pair = (input_count, reference_count, -1)
            scores = as_array(tape.output.value).reshape(by_pair)
            reference_scores = as_array(reference_tape.output.value).reshape(by_pair)
            prediction[input_span] = scores[:, 0, outputs]
            background_prediction[reference_span] = reference_scores[0][:, outputs]
            backward_pass = _BackwardPass(tape, reference_tape)
            for k, output in enumerate(outputs):
                attributions = backward_pass.attributions(output).reshape(by_pair)
                _check_sums(attributions, scores, reference_scores, output, comparison.precision)
                sums = as_array(attributions.sum(dim=1))
                values[input_span, k] += sums.reshape(input_count, *comparison.input_shape)
    values /= len(background)
    return comparison.result(
        method="deep_shap",
        values=values,
        base_value=background_prediction.mean(axis=0),
        prediction=prediction,
    )


class _BackwardPass:
    """The rules of all operations of a batch of pairs. They are prepared once, and run once per output."""

    def __init__(self, tape: Tape, reference_tape: Tape) -> None:
        if _structure(tape) != _structure(reference_tape):
            raise NoRuleError(
                "The network runs other operations for the background than for the inputs", USE_MODEL_AGNOSTIC
            )
        self._input = tape.input
        self._output = tape.output
        self._input_difference = tape.input.value - reference_tape.input.value
        self._rules = [
            (node, backward_rule(node, reference, tape))
            for node, reference in zip(tape.nodes[1:], reference_tape.nodes[1:], strict=True)
        ]

    def attributions(self, output: int) -> Tensor:
        """Pairs × one input's shape."""
        checkpoint()
        pair_count = len(self._input_difference)
        one_hot = self._output.value.new_zeros(self._output.value.shape)
        one_hot.view(pair_count, -1)[:, output] = 1
        multipliers: dict[Node, Tensor] = {self._output: one_hot}
        for node, rule in reversed(self._rules):
            for operand, part in zip(node.operands, rule(multipliers.pop(node)), strict=True):
                multipliers[operand] = multipliers[operand] + part if operand in multipliers else part
        return multipliers[self._input] * self._input_difference


def _structure(tape: Tape) -> list[tuple[str, torch.Size]]:
    return [(node.name, node.value.shape) for node in tape.nodes]


def _check_sums(
    attributions: Tensor, scores: Floats, reference_scores: Floats, output: int, precision: float
) -> None:
    """Checks that the attributions add up for every pair, since errors could cancel in the mean over the background."""
    differences = scores[..., output] - reference_scores[..., output]
    errors = np.abs(as_array(attributions.sum(dim=-1)) - differences)
    # Rounding builds up in the attributions, and the two scores have their own.
    attribution_rounding = 4 * precision**0.6 * as_array(attributions.abs().sum(dim=-1))
    score_sizes = np.maximum(np.abs(scores).max(axis=-1), np.abs(reference_scores).max(axis=-1))
    score_rounding = 16 * precision * (score_sizes + score_sizes.mean())
    if not (errors <= attribution_rounding + score_rounding).all():
        raise NoRuleError(
            f"Deep SHAP's values miss the network's output by {np.nanmax(errors, initial=0):.3g}, so part of it is "
            "computed outside torch, or across the inputs of a batch",
            "Make each output a torch function of its own input alone.",
        )
