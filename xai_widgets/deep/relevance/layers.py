"""The layers of a recorded pass as LRP sees them: named, with batch norm folded in, and each given a rule."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from xai_widgets.deep.graph.operations import RESHAPES, Layer, kind_of, layer_of, scale_and_shift
from xai_widgets.deep.graph.tape import Node
from xai_widgets.deep.relevance.rules import AlphaBeta, Bounded, Epsilon, Gamma, Rule, Zero, ZPlus
from xai_widgets.errors import UnknownNameError, check_choice

_NAMED = {rule.name: rule for rule in (Zero(), Epsilon(), Gamma(), AlphaBeta(), ZPlus(), Bounded())}
_PLACES = ("first", "convolution", "dense")


@dataclass
class Folded:
    """A layer together with the scalings and shifts that follow it."""

    name: str
    layer: Layer
    rule: Rule
    nodes: list[Node]


def read_rules(rule: Any) -> dict[str, Rule]:
    """By place or layer name. What is left out takes the default."""
    if isinstance(rule, Mapping):
        return {place: _one(each) for place, each in rule.items()}
    if rule == "auto":
        return {}
    rule = _one(rule, "auto")
    # Only a first layer's inputs are bounded. Deep Taylor decomposition pairs that rule with z-plus.
    return dict.fromkeys(_PLACES, ZPlus() if isinstance(rule, Bounded) else rule) | {"first": rule}


def _one(rule: Any, *others: str) -> Rule:
    if isinstance(rule, Rule):
        return rule
    check_choice("rule", rule, (*others, *_NAMED))
    return _NAMED[rule]


def folded_layers(nodes: list[Node], module: nn.Module, rules: dict[str, Rule]) -> list[Folded]:
    owners = {
        parameter.untyped_storage().data_ptr(): name.removesuffix(".weight")
        for name, parameter in module.named_parameters()
    }
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for operand in node.operands:
            readers[operand].append(node)
    early = before_layers(nodes)
    found = []
    counts = Counter[str]()
    for node in nodes:
        if layer := layer_of(node):
            counts[layer.kind] += 1
            name = owners.get(layer.weight.untyped_storage().data_ptr(), f"{layer.kind} {counts[layer.kind]}")
            is_first = node.operands[0] in early
            places = (name, "first", layer.kind) if is_first else (name, layer.kind)
            rule = next((rules[place] for place in places if place in rules), _default(layer, node, is_first))
            if isinstance(rule, Bounded):
                if not is_first:
                    raise ValueError(f"The bounded rule is for a first layer, and {name!r} is not one.")
                rule = _bounds_at(node.operands[0], early, rule)
            found.append(_folded(Folded(name, layer, rule, [node]), readers))
    for place in rules:
        if place not in (known := [*_PLACES, *(each.name for each in found)]):
            raise UnknownNameError("layer", place, known)
    return found


def before_layers(nodes: list[Node]) -> dict[Node, None]:
    """The input, and what only reshapes or rescales it, in order."""
    early = {nodes[0]: None}
    for node in nodes[1:]:
        if all(operand in early for operand in node.operands) and (
            kind_of(node) == "move" or scale_and_shift(node)
        ):
            early[node] = None
    return early


def _default(layer: Layer, node: Node, is_first: bool) -> Rule:
    if layer.kind == "dense":
        return Epsilon()
    return Bounded() if is_first and node.value.ndim >= 4 else Gamma()


def _bounds_at(target: Node, early: dict[Node, None], rule: Bounded) -> Bounded:
    """The input's bounds, carried through any normalising that the network does itself."""
    start, *rest = early
    x = start.value
    extremes = [each.reshape(-1, *[1] * (x.ndim - 1)) for each in x.flatten(1).aminmax(dim=1)]
    ends = []
    for given, own, sign in zip((rule.low, rule.high), extremes, (1, -1), strict=True):
        bound = own if given is None else torch.as_tensor(given, dtype=x.dtype, device=x.device)
        if (sign * (own if bound.ndim == 0 else x) < sign * bound - 1e-5 * bound.abs()).any():
            raise ValueError(
                "The inputs lie outside the bounded rule's low and high. Give bounds in their own units."
            )
        values = {start: bound.expand(x.shape).contiguous()}
        for node in rest:
            if target not in values:
                # An overlay is run without the constants that lie between its parts.
                is_overlay = node.name == "overlay"
                gap = node.value - node.run(*(each.value for each in node.operands)) if is_overlay else 0
                values[node] = node.run(*(values[operand] for operand in node.operands)) + gap
        ends.append(values[target])
    return Bounded(torch.minimum(*ends), torch.maximum(*ends))


def _folded(found: Folded, readers: dict[Node, list[Node]]) -> Folded:
    layer = found.layer
    chain = list(found.nodes)
    if layer.units is None:
        return found
    (axis, weight_axis) = layer.units
    output = chain[0].value
    count = output.shape[axis]
    while len(readers[chain[-1]]) == 1:
        node = readers[chain[-1]][0]
        chain.append(node)
        if node.name in RESHAPES and axis == -1 and node.value.shape[-1:] == (count,):
            continue
        vectors = [_per_unit(each, node.value, axis) for each in scale_and_shift(node) or [None]]
        scale = vectors[0]
        shift = vectors[-1]
        if scale is None or shift is None:
            break
        weight = layer.weight * _along(scale, layer.weight, weight_axis)
        bias = layer.bias * _along(scale, output, axis) + _along(shift, output, axis)
        layer = replace(layer, weight=weight, bias=bias)
        found = replace(found, layer=layer, nodes=list(chain))
    return found


def _per_unit(value: Any, output: Tensor, axis: int) -> Tensor | None:
    """As a vector, unless it varies along another axis than the units'."""
    if value is None:
        return None
    values = torch.as_tensor(value, dtype=output.dtype, device=output.device)
    shape = (1,) * (output.ndim - values.ndim) + tuple(values.shape)
    return values.reshape(-1) if values.numel() == shape[axis] else None


def _along(vector: Tensor, like: Tensor, axis: int) -> Tensor:
    return vector.reshape(-1, *[1] * (like.ndim - 1 - axis % like.ndim))
