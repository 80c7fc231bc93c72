"""One step of LRP: hands the relevance of an operation's result to its operands.

Layers follow their assigned rule. As in Montavon and others, "Layer-wise relevance propagation: an overview" (2019), an
activation passes relevance on unchanged, a maximum gives it to the winner, and a sum shares it by contribution. A gate
gives all to the signal that it multiplies, as in Arras and others, "Explaining recurrent neural network predictions in
sentiment analysis" (2017).
"""

from typing import NamedTuple

import torch
from torch import Tensor

from xai_widgets.deep.graph.operations import (
    NoRuleError,
    as_affine,
    before_reshaping,
    display_name,
    kind_of,
    remedy_for,
)
from xai_widgets.deep.graph.tape import Node, Tape
from xai_widgets.deep.relevance.assignment import AssignedLayer
from xai_widgets.deep.relevance.rules import apply_rule, safe_divide

_MOVES_WITH_CONSTANTS = ("overlay", "cat", "stack", "constant_pad_nd", "copy", "fill", "masked_fill")
_GATES = ("sigmoid", "hardsigmoid", "_to_copy")  # the last is a mask that was cast to numbers


class Step(NamedTuple):
    """Where the relevance of an operation's result went."""

    shares: list[tuple[Node, Tensor]]
    """Each operand with its relevance."""
    conserves: bool = True
    """Whether the operands get all of the relevance."""
    bias_share: Tensor | None = None
    """If they do not, the part of the rest that biases took. None stands for all of it."""


def through_layer(assigned: AssignedLayer, relevance: Tensor) -> Step:
    operand = assigned.first_node.operands[0]
    shape = assigned.first_node.value.shape
    output = assigned.last_node.value.reshape(shape)
    share, bias_share = apply_rule(
        assigned.rule, assigned.layer, operand.value, output, relevance.reshape(shape)
    )
    return Step([(operand, share)], conserves=False, bias_share=bias_share)


def through_operation(node: Node, relevance: Tensor, tape: Tape, skips_scaling: bool) -> Step:
    """For any operation but a layer. With `skips_scaling`, a scale and shift passes relevance on unchanged."""
    kind = kind_of(node)
    operands = node.operands
    is_activation = kind == "pointwise" and len(operands) == 1 and operands[0].value.shape == node.value.shape
    if is_activation or (skips_scaling and as_affine(node)):
        return Step([(operands[0], relevance)])
    if node.name == "max_pool2d_with_indices":
        return _through_max_pool(node, relevance)
    if kind in ("move", "extremum"):  # the gradient leads each number back to where it came from
        shares = node.vjp([operand.value for operand in operands])(relevance)
        conserves = node.name not in _MOVES_WITH_CONSTANTS
        return Step(list(zip(operands, shares, strict=True)), conserves)
    if kind == "linear":
        return _through_sum(node, relevance)
    signals = [operand for operand in operands if not _is_gate(operand)]
    if node.name == "mul" and len(signals) == 1:
        return Step([(signals[0], relevance.sum_to_size(signals[0].value.shape))])
    if node.name in ("where", "masked_fill"):
        return _through_choice(node, relevance)
    if kind == "bilinear":
        reason = f"LRP has no rule for a product of two activations ({display_name(node)})"
    else:
        reason = f"LRP has no rule for the operation {display_name(node)}"
    raise NoRuleError(reason, remedy_for(tape, consider_deep_shap=True))


def _through_max_pool(node: Node, relevance: Tensor) -> Step:
    """Like any other maximum, but faster, since the forward pass has recorded the winners."""
    operand = node.operands[0]
    winners = node.results[1].flatten(-2)
    share = operand.value.new_zeros(operand.value.shape)
    share.flatten(-2).scatter_add_(-1, winners, relevance.flatten(-2))
    return Step([(operand, share)])


def _through_sum(node: Node, relevance: Tensor) -> Step:
    """The zero rule, for residual sums, average pooling and other linear operations without a rule of their own."""
    values = [operand.value for operand in node.operands]
    ratio = safe_divide(relevance, node.value)
    gradients = node.vjp(values)(ratio)
    shares = [
        (operand, operand.value * gradient)
        for operand, gradient in zip(node.operands, gradients, strict=True)
    ]
    if node.name == "add" and len(values) == 2:  # a residual sum has no bias, so none is computed
        bias_share = relevance.new_zeros(()).expand(relevance.shape)
    else:
        bias = node.run(*(torch.zeros_like(value) for value in values))
        bias_share = ratio * bias
    return Step(shares, conserves=False, bias_share=bias_share)


def _through_choice(node: Node, relevance: Tensor) -> Step:
    """Relevance goes to the branch that was taken. A constant branch absorbs it."""
    shares = []
    for branch in node.operands:
        if branch.value.is_floating_point():
            one_where_taken = _run_with(node, branch, 1) - _run_with(node, branch, 0)
            shares.append((branch, (relevance * one_where_taken).sum_to_size(branch.value.shape)))
    return Step(shares, conserves=False)


def _run_with(node: Node, replaced: Node, fill: int) -> Tensor:
    """Runs the operation with one operand filled with a number."""
    filled = torch.full_like(replaced.value, fill)
    return node.run(*(filled if operand is replaced else operand.value for operand in node.operands))


def _is_gate(node: Node) -> bool:
    """Whether a factor is a sigmoid or a mask, perhaps reshaped."""
    node = before_reshaping(node)
    while node.name == "expand":
        node = before_reshaping(node.operands[0])
    return node.name in _GATES or not node.value.is_floating_point()
