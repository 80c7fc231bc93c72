"""One step of LRP: hands the relevance of an operation's result to its operands.

Layers follow their assigned rule. As in Montavon and others, "Layer-wise relevance propagation: an overview" (2019), an
activation passes relevance on unchanged, a maximum gives it to the winner, and a sum shares it by contribution. A gate
gives all to the signal that it multiplies, as in Arras and others, "Explaining recurrent neural network predictions in
sentiment analysis" (2017). The rules for softmax, for other products and for normalising are those of Achtibat and
others, "AttnLRP: attention-aware layer-wise relevance propagation for transformers" (2024).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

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
# Besides sigmoids: the scale of a normalisation, and a mask that was cast to numbers.
_GATES = ("sigmoid", "hardsigmoid", "rsqrt", "_to_copy")
_SPREADS = ("sqrt", "std", "linalg_vector_norm")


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
    if (
        assigned.is_default
        and assigned.layer.kind == "convolution"
        and assigned.layer.weight.shape[2:] == (1, 1)
    ):
        stride, _, _, is_transposed = assigned.first_node.args[3:7]
        if max(stride) > 1 and not is_transposed:
            share = _spread_over_skipped(share, operand.value, stride[0], stride[-1])
    return Step([(operand, share)], conserves=False, bias_share=bias_share)


def _spread_over_skipped(relevance: Tensor, x: Tensor, down: int, across: int) -> Tensor:
    """A strided shortcut reads one position of each cell, which would draw a grid of dots.

    That position stands for its cell, so the cell shares the relevance by its activations, as under average pooling.
    """

    def cell_sums(values: Tensor) -> Tensor:
        return avg_pool2d(values, (down, across), ceil_mode=True, divisor_override=1)

    sizes = x.abs()
    ratio = safe_divide(cell_sums(relevance), cell_sums(sizes))
    return (
        sizes
        * ratio.repeat_interleave(down, -2).repeat_interleave(across, -1)[..., : x.shape[-2], : x.shape[-1]]
    )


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
        return _through_product(node, relevance)
    if kind == "softmax" and node.name != "_log_softmax":
        return _through_softmax(node, relevance)
    if node.name == "div" and len(operands) == 2 and _is_spread(operands[1]):
        return Step([(operands[0], relevance.sum_to_size(operands[0].value.shape))])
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
    affine = as_affine(node)
    if affine is not None and isinstance(affine.shift, int) and affine.shift == 0:
        return Step([(node.operands[0], relevance)])
    values = [operand.value for operand in node.operands]
    ratio = safe_divide(relevance, node.value)
    gradients = node.vjp(values)(ratio)
    shares = [
        (operand, operand.value * gradient)
        for operand, gradient in zip(node.operands, gradients, strict=True)
    ]
    if node.name in ("add", "sub") and len(values) == 2:  # a residual sum has no bias, so none is computed
        bias_share = relevance.new_zeros(()).expand(relevance.shape)
    else:
        bias = node.run(*(torch.zeros_like(value) for value in values))
        bias_share = (ratio * bias).nan_to_num_(nan=0)  # an attention mask is infinite, and takes nothing
    return Step(shares, conserves=False, bias_share=bias_share)


def _through_product(node: Node, relevance: Tensor) -> Step:
    """Each term of the result is a product, whose two factors get half of its relevance each."""
    gradients = node.vjp([operand.value for operand in node.operands])(safe_divide(relevance, node.value))
    shares = [
        (operand, operand.value * gradient / 2)
        for operand, gradient in zip(node.operands, gradients, strict=True)
    ]
    if len(shares) == 3:  # one operand is added, and is no factor
        added = 2 if node.name == "convolution" else 0
        shares[added] = (shares[added][0], 2 * shares[added][1])
    return Step(shares, conserves=False)


def _through_softmax(node: Node, relevance: Tensor) -> Step:
    """Rᵢ = xᵢ (Rᵢ − sᵢ Σⱼ Rⱼ), from a Taylor expansion at x. Its constant term takes the rest, like a bias."""
    operand = node.operands[0]
    scores = operand.value.nan_to_num(neginf=0)
    share = scores * (relevance - node.value * relevance.sum(node.args[1], keepdim=True))
    return Step([(operand, share.to(scores.dtype))], conserves=False)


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


def _is_spread(node: Node) -> bool:
    """Whether a divisor is a standard deviation or a length, perhaps kept away from zero."""
    node = _before_expanding(node)
    while len(node.operands) == 1 and node.name in ("add", "clamp", "clamp_min"):
        node = node.operands[0]
    return node.name in _SPREADS


def _before_expanding(node: Node) -> Node:
    node = before_reshaping(node)
    while node.name == "expand":
        node = before_reshaping(node.operands[0])
    return node


def _is_gate(node: Node) -> bool:
    """Whether a factor only scales or masks the other."""
    node = _before_expanding(node)
    return node.name in _GATES or not node.value.is_floating_point()
