"""DeepLIFT's rules. Each turns the multipliers of an operation's result into those of its operands.

A rule must keep Σ multiplier × (value − reference value) the same on both sides. Then the attributions add up.

The linear rule and the rescale rule are those of Shrikumar, Greenside and Kundaje, "Learning important features through
propagating activation differences" (2017). Giving an operation's operands their Shapley values is the idea of Lundberg
and Lee, "A unified approach to interpreting model predictions" (2017). For maxima, shap's DeepExplainer also credits
the winner of either pass. The rule for softmax is derived here.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import comb

import torch
from torch import Tensor

from xai_widgets.deep.graph.layers import layer_of
from xai_widgets.deep.graph.operations import NoRuleError, display_name, kind_of, remedy_for
from xai_widgets.deep.graph.tape import Node, Tape

BackwardRule = Callable[[Tensor], Sequence[Tensor]]
"""Takes the multipliers of an operation's result, and returns those of each operand."""


def backward_rule(node: Node, reference: Node, tape: Tape) -> BackwardRule:
    """The rule for one operation, given its node in the inputs' pass and in the references' pass."""
    layer = layer_of(node)
    if layer is not None:
        return lambda multipliers: [layer.backward(multipliers, layer.weight)]
    kind = kind_of(node)
    if kind in ("move", "linear"):
        return node.vjp([operand.value for operand in node.operands])
    if kind == "bilinear":
        # The gradient halfway is exact for a product, and gives each factor its Shapley value.
        pairs = zip(node.operands, reference.operands, strict=True)
        return node.vjp([(operand.value + other.value) / 2 for operand, other in pairs])
    if kind == "pointwise":
        return _rescale_rule(node, reference)
    if kind == "extremum":
        return _extremum_rule(node, reference)
    if kind == "softmax":
        return _softmax_rule(node, reference)
    raise NoRuleError(f"Deep SHAP has no rule for the operation {display_name(node)}", remedy_for(tape))


def _rescale_rule(node: Node, reference: Node) -> BackwardRule:
    """Multiplies by the slope of the secant: the result's rise over the operand's run."""
    slopes = [_relu_slope(node, reference)] if node.name == "relu" else _shapley_slopes(node, reference)

    def rule(multipliers: Tensor) -> list[Tensor]:
        return [
            (multipliers * slope).sum_to_size(operand.value.shape)
            for slope, operand in zip(slopes, node.operands, strict=True)
        ]

    return rule


def _relu_slope(node: Node, reference: Node) -> Tensor:
    """A short cut for the commonest activation, whose secant suffers no rounding."""
    rise = node.value - reference.value
    run = node.operands[0].value - reference.operands[0].value
    derivative = node.value > 0  # `torch.where` converts it to 0 or 1
    return torch.where(run == 0, derivative, rise / run)


def _shapley_slopes(node: Node, reference: Node) -> list[Tensor]:
    """Per operand, its Shapley value of the rise, over its run. For one operand this is the plain secant."""
    values = [operand.value for operand in node.operands]
    reference_values = [operand.value for operand in reference.operands]
    float_types = [tensor.dtype for tensor in (node.value, *values) if tensor.is_floating_point()]
    dtype = float_types[0] if float_types else torch.float32
    count = len(values)
    # A coalition says which operands take the input's value. The others take the reference's.
    coalitions = list(product((True, False), repeat=count))
    operands_of = {
        coalition: [values[i] if coalition[i] else reference_values[i] for i in range(count)]
        for coalition in coalitions
    }
    results = {coalition: node.run(*operands_of[coalition]).to(dtype) for coalition in coalitions}
    slopes = [torch.zeros_like(node.value, dtype=dtype) for _ in values]
    for coalition, i in product(coalitions, range(count)):
        if not coalition[i]:
            continue
        with_operand = results[coalition]
        without_operand = results[(*coalition[:i], False, *coalition[i + 1 :])]
        rise = with_operand - without_operand
        run = values[i].to(dtype) - reference_values[i].to(dtype)
        # Over a short run the quotient is mostly rounding, so the derivative is taken wherever it is as exact.
        derivative = _derivative(node, operands_of[coalition], i).to(dtype)
        rounding = 2 * torch.finfo(dtype).eps * torch.maximum(with_operand.abs(), without_operand.abs())
        derivative_fits = (run == 0) | ((derivative * run - rise).abs() <= rounding)
        slope = torch.where(derivative_fits, derivative, rise / run)
        slopes[i] += slope / (count * comb(count - 1, coalition.count(False)))
    return slopes


def _derivative(node: Node, operands: list[Tensor], i: int) -> Tensor:
    """The elementwise derivative by operand i, or 0 where there is none."""
    if not (node.value.is_floating_point() and operands[i].is_floating_point()):
        return node.value.new_zeros(())
    with torch.enable_grad():
        leaf = operands[i].expand(node.value.shape).clone().requires_grad_()
        result = node.run(*operands[:i], leaf, *operands[i + 1 :])
        derivative = torch.autograd.grad(result, leaf, torch.ones_like(result))[0]
    return derivative.nan_to_num(nan=0, posinf=0, neginf=0)


def _extremum_rule(node: Node, reference: Node) -> BackwardRule:
    """Credits the change of a window's maximum to the position that holds the greater of the two passes' maxima.

    That position changed at least as much as the maximum did, so the slope lies between 0 and 1. A minimum is the
    same with the signs reversed.
    """
    operand = node.operands[0].value
    sign = -1 if "min" in node.name else 1
    # The axes that are reduced are moved to the end and flattened, so that one index names a position.
    axes = _reduced_axes(node)
    first_moved = operand.ndim - len(axes)
    last_axes = list(range(first_moved, operand.ndim))
    moved = operand.movedim(axes, last_axes)
    values = moved.flatten(first_moved)
    reference_values = reference.operands[0].value.movedim(axes, last_axes).flatten(first_moved)
    if "pool" in node.name:  # pooling returns its winners
        winners = node.results[1].flatten(first_moved)
        reference_winners = reference.results[1].flatten(first_moved)
    else:
        winners = (sign * values).argmax(-1, keepdim=True)
        reference_winners = (sign * reference_values).argmax(-1, keepdim=True)
    rise = (node.value - reference.value).reshape(winners.shape)
    credited = torch.where(sign * rise >= 0, winners, reference_winners)
    run = values.gather(-1, credited) - reference_values.gather(-1, credited)
    slope = torch.where(run == 0, 1, rise / run)

    def rule(multipliers: Tensor) -> list[Tensor]:
        flat = values.new_zeros(values.shape)
        flat.scatter_add_(-1, credited, multipliers.reshape(credited.shape) * slope)
        return [flat.view(moved.shape).movedim(last_axes, axes)]

    return rule


def _reduced_axes(node: Node) -> list[int]:
    """The operand's axes over which a maximum or minimum is taken."""
    ndim = node.operands[0].value.ndim
    if "pool" in node.name:
        pooled_count = int(node.name.partition("pool")[2][0])  # the 2 of "max_pool2d"
        return list(range(ndim - pooled_count, ndim))
    named = node.args[1] if isinstance(node.args[1], list) else [node.args[1]]
    return sorted(axis % ndim for axis in named)


def _softmax_rule(node: Node, reference: Node) -> BackwardRule:
    """Softmax's own Jacobian, taken at the logarithmic means L of the two passes' probabilities p.

    By definition Δp = L Δlog p. The Δp sum to zero, so for logits z, Δlog p = Δz − Σ L Δz / Σ L exactly.
    """
    axis = node.args[1]
    log_p = node.operands[0].value.log_softmax(axis)
    reference_log_p = reference.operands[0].value.log_softmax(axis)
    # L is the larger probability times (1 - exp(-gap)) / gap, a form that neither underflows nor cancels.
    gap = (log_p - reference_log_p).abs().nan_to_num(0)
    ratio_to_larger = torch.where(gap == 0, 1, -torch.expm1(-gap) / gap)
    log_of_means = torch.maximum(log_p, reference_log_p) + ratio_to_larger.log()
    slope_by_log_p = 1 if node.name == "_log_softmax" else log_of_means.exp()
    normalised_means = log_of_means.softmax(axis)

    def rule(multipliers: Tensor) -> list[Tensor]:
        by_log_p = multipliers * slope_by_log_p
        return [by_log_p - normalised_means * by_log_p.sum(axis, keepdim=True)]

    return rule
