"""DeepLIFT's rules. Each turns the multipliers of an operation's result into those of its operands.

A rule must keep Σ multiplier × (value − reference value) the same on both sides. Then the inputs' shares add up.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import comb

import torch
from torch import Tensor

from xai_widgets.deep.graph.operations import NoRuleError, kind_of, layer_of, remedy_for, spoken
from xai_widgets.deep.graph.tape import Node, Tape

Backward = Callable[[Tensor], Sequence[Tensor]]


def backward_of(node: Node, reference: Node, tape: Tape) -> Backward:
    kind = kind_of(node)
    pairs = [(own.value, other.value) for own, other in zip(node.operands, reference.operands, strict=True)]
    if layer := layer_of(node):
        return lambda back: [layer.backward(back, layer.weight)]
    if kind in ("move", "linear"):
        return node.transposed([own for own, _ in pairs])
    if (
        kind == "bilinear"
    ):  # the gradient halfway is exact for a product, and gives each factor its Shapley value
        return node.transposed([(own + other) / 2 for own, other in pairs])
    if kind == "pointwise":
        slopes = _slopes(node, reference, pairs)
        return lambda back: [
            (back * slope).sum_to_size(own.shape) for slope, (own, _) in zip(slopes, pairs, strict=True)
        ]
    if kind == "extreme":
        return _extreme(node, reference, *pairs[0])
    if kind == "softmax":
        return _softmax(node, *pairs[0])
    raise NoRuleError(f"Deep SHAP has no rule for the operation {spoken(node)}", remedy_for(tape))


def _slopes(node: Node, reference: Node, pairs: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
    """The rescale rule: rise over run. Several operands share the rise by their Shapley values."""
    if node.name == "relu":
        run = pairs[0][0] - pairs[0][1]
        return [torch.where(run == 0, node.value > 0, (node.value - reference.value) / run)]
    floats = [value.dtype for value in (node.value, *(own for own, _ in pairs)) if value.is_floating_point()]
    dtype = floats[0] if floats else torch.float32
    count = len(pairs)
    corners = {
        corner: [pair[side] for pair, side in zip(pairs, corner, strict=True)]
        for corner in product((0, 1), repeat=count)
    }
    results = {corner: node.run(*operands).to(dtype) for corner, operands in corners.items()}
    slopes = [torch.zeros_like(node.value, dtype=dtype) for _ in pairs]
    for corner, i in product(corners, range(count)):
        if corner[i] == 0:
            own = results[corner]
            other = results[(*corner[:i], 1, *corner[i + 1 :])]
            rise = own - other
            run = pairs[i][0].to(dtype) - pairs[i][1].to(dtype)
            tangent = _derivative(node, corners[corner], i).to(dtype)
            # Over a short run the quotient is mostly rounding, so the derivative is taken wherever it is as exact.
            rounding = 2 * torch.finfo(dtype).eps * torch.maximum(own.abs(), other.abs())
            slope = torch.where((run == 0) | ((tangent * run - rise).abs() <= rounding), tangent, rise / run)
            slopes[i] += slope / (count * comb(count - 1, sum(corner)))
    return slopes


def _derivative(node: Node, operands: list[Tensor], i: int) -> Tensor:
    if not (node.value.is_floating_point() and operands[i].is_floating_point()):
        return node.value.new_zeros(())
    with torch.enable_grad():
        leaf = operands[i].expand(node.value.shape).clone().requires_grad_()
        result = node.run(*operands[:i], leaf, *operands[i + 1 :])
        return torch.autograd.grad(result, leaf, torch.ones_like(result))[0].nan_to_num(0, 0, 0)


def _extreme(node: Node, reference: Node, own: Tensor, other: Tensor) -> Backward:
    """A window's change goes to the place that holds its greatest value in either pass.

    That place changed at least as much as the maximum did, so the multiplier lies between 0 and 1.
    """
    if "pool" in node.name:
        axes = list(range(own.ndim - int(node.name.split("pool")[1][0]), own.ndim))
    else:
        named = node.args[1] if isinstance(node.args[1], list) else [node.args[1]]
        axes = sorted(axis % own.ndim for axis in named)
    last = list(range(own.ndim - len(axes), own.ndim))
    arranged = own.movedim(axes, last).shape
    sign = -1 if "min" in node.name else 1
    own, other = (values.movedim(axes, last).flatten(last[0]) for values in (own, other))
    if "pool" in node.name:
        places = [each.results[1].flatten(last[0]) for each in (node, reference)]
    else:
        places = [(sign * values).argmax(-1, keepdim=True) for values in (own, other)]
    rise = (node.value - reference.value).reshape(places[0].shape)
    place = torch.where(sign * rise >= 0, places[0], places[1])
    run = own.gather(-1, place) - other.gather(-1, place)
    slope = torch.where(run == 0, 1, rise / run)
    return lambda back: [
        own.new_zeros(own.shape)
        .scatter_add_(-1, place, back.reshape(place.shape) * slope)
        .view(arranged)
        .movedim(last, axes)
    ]


def _softmax(node: Node, own: Tensor, other: Tensor) -> Backward:
    """Softmax's own Jacobian, at the logarithmic means L of the two passes' probabilities.

    Δp = L Δlog p, and the Δp sum to zero, so Δlog p = Δz − Σ L Δz / Σ L exactly.
    """
    axis = node.args[1]
    first = own.log_softmax(axis)
    second = other.log_softmax(axis)
    gap = (first - second).abs().nan_to_num(0)
    log_means = torch.maximum(first, second) + torch.where(gap == 0, 1, -torch.expm1(-gap) / gap).log()
    means = 1 if node.name == "_log_softmax" else log_means.exp()
    shares = log_means.softmax(axis)
    return lambda back: [back * means - shares * (back * means).sum(axis, keepdim=True)]
