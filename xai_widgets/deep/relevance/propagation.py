"""LRP's backward pass over one recorded batch, with an account of the relevance that is absorbed on the way."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from xai_widgets.deep.graph.network import as_array, output_positions, precision_of
from xai_widgets.deep.graph.operations import NoRuleError, ending
from xai_widgets.deep.graph.tape import Tape
from xai_widgets.deep.relevance.assignment import assign_rules, preprocessing_nodes
from xai_widgets.deep.relevance.rules import Bounded, Rule
from xai_widgets.deep.relevance.steps import Step, through_layer, through_operation
from xai_widgets.runtime.arrays import Floats, Ints


class BatchAccount(NamedTuple):
    """What became of the scores of a batch. The arrays have a row per input."""

    outputs: Ints
    """The position of the output that was explained."""
    absorbed: Floats
    """By the biases, and by the stabilisers."""
    totals: Floats
    """The relevance at the output, after each layer, and at the input."""
    rules: list[tuple[str, str]]
    """Each layer's name and rule, from the output to the input."""
    is_logit: bool
    """Whether a final softmax or sigmoid was left off."""


class _Ledger:
    """Per input, the relevance that is still on its way back, and that which biases have absorbed."""

    def __init__(self, start: Tensor) -> None:
        self._input_count = len(start)
        self.remaining = self.per_input(start)
        self.biases = torch.zeros_like(self.remaining)

    def per_input(self, relevance: Tensor) -> Tensor:
        return relevance.reshape(self._input_count, -1).sum(dim=1)

    def enter(self, relevance: Tensor, step: Step) -> None:
        if step.conserves:
            return
        lost = self.per_input(relevance)
        for _, share in step.shares:
            lost -= self.per_input(share)
        self.remaining = self.remaining - lost
        self.biases += lost if step.bias_share is None else self.per_input(step.bias_share)


def propagate(
    tape: Tape, module: nn.Module, rules: dict[str, Rule], output: Any
) -> tuple[Floats, BatchAccount] | None:
    """The relevance of each number of each input, and the account of the rest.

    Returns None if the account cannot be kept per input, because some operation does not have the inputs along its
    first axis. A batch of one input always works.
    """
    returns, score_node = ending(tape)
    nodes = tape.nodes[: tape.nodes.index(score_node) + 1]
    input_count = len(tape.input.value)
    if any(node.value.numel() % input_count != 0 for node in nodes):
        return None
    outputs, start = _initial_relevance(score_node.value.reshape(input_count, -1), output)
    layers = {layer.last_node: layer for layer in assign_rules(nodes, module, rules)}
    # The bounded rule credits an input of zero too, so normalising must not share that credit out again.
    has_bounded_rule = any(isinstance(layer.rule, Bounded) for layer in layers.values())
    skipped = set(preprocessing_nodes(nodes)) if has_bounded_rule else set()

    ledger = _Ledger(start)
    totals = [ledger.remaining]
    applied_rules = []
    relevance_of = {score_node: start.reshape(score_node.value.shape)}
    for node in reversed(nodes[1:]):
        if node not in relevance_of:  # it is a gate, or is folded into a layer
            continue
        relevance = relevance_of.pop(node)
        layer = layers.get(node)
        if layer is None:
            step = through_operation(node, relevance, tape, skips_scaling=node in skipped)
        else:
            step = through_layer(layer, relevance)
        for operand, share in step.shares:
            relevance_of[operand] = relevance_of[operand] + share if operand in relevance_of else share
        ledger.enter(relevance, step)
        if layer is not None:
            totals.append(ledger.remaining)
            applied_rules.append((layer.name, str(layer.rule)))
    values = relevance_of[tape.input]
    totals.append(ledger.per_input(values))

    # One transfer from the device serves all these.
    sums = as_array(torch.stack([ledger.biases, ledger.remaining, ledger.per_input(values.abs()), *totals]))
    biases, expected, magnitude = sums[:3]
    layer_totals = sums[3:]
    score = layer_totals[0]
    arrived = layer_totals[-1]
    by_dtype = {node.value.dtype: node.value for node in nodes if node.value.is_floating_point()}
    tolerance = max(map(precision_of, by_dtype.values())) ** 0.5 * (
        magnitude + np.abs(score) + np.abs(biases)
    )
    if not (np.abs(arrived - expected) <= tolerance).all():
        if input_count > 1:
            return None
        raise NoRuleError("The relevance overflowed", "Use a steadier rule, such as rule=Epsilon(0.01).")
    stabilisers = score - arrived - biases
    account = BatchAccount(
        outputs=outputs,
        absorbed=np.column_stack([biases, stabilisers]),
        totals=layer_totals.T,
        rules=applied_rules,
        is_logit=returns != "",
    )
    return as_array(values), account


def _initial_relevance(scores: Tensor, output: Any) -> tuple[Ints, Tensor]:
    """Each input's explained output, and the scores with all other outputs set to zero."""
    input_count, output_count = scores.shape
    chosen = scores.argmax(dim=1).tolist() if output is None else output_positions(output, output_count)
    outputs = np.broadcast_to(chosen, input_count)
    index = torch.tensor(outputs, device=scores.device)[:, None]
    return outputs, torch.zeros_like(scores).scatter_(1, index, scores.gather(1, index))
