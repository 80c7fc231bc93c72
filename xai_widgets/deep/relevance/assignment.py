"""Finds the layers of a recorded pass, names them, and assigns an LRP rule to each.

A batch norm or other constant scaling that follows a layer is folded into its weights, so that a rule sees the layer's
true contributions. The default rules follow the composite of Montavon and others, "Layer-wise relevance propagation: an
overview" (2019): the bounded rule for pixels, gamma for convolutions, and epsilon for dense layers.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from xai_widgets.deep.graph.layers import Layer, layer_of
from xai_widgets.deep.graph.operations import (
    MATRIX_PRODUCTS,
    RESHAPES,
    along_axis,
    as_affine,
    has_attention,
    kind_of,
)
from xai_widgets.deep.graph.tape import Node
from xai_widgets.deep.relevance.rules import AlphaBeta, Bounded, Epsilon, Gamma, Rule, Zero, ZPlus
from xai_widgets.errors import UnknownNameError, check_choice

_RULES_BY_NAME = {rule.name: rule for rule in (Zero(), Epsilon(), Gamma(), AlphaBeta(), ZPlus(), Bounded())}
_LAYER_GROUPS = ("first", "convolution", "dense")
_BOUND_TOLERANCE = 1e-5


@dataclass
class AssignedLayer:
    name: str
    rule: Rule
    layer: Layer
    """With the scalings and shifts that follow it folded in."""
    first_node: Node
    """The layer's own operation."""
    last_node: Node
    """The last operation that is folded in."""
    is_default: bool
    """Whether the rule was left to us."""


def read_rules(rule: Any) -> dict[str, Rule]:
    """Turns the `rule` argument of `lrp` into rules by layer name or group. What is left out takes the default."""
    if isinstance(rule, Mapping):
        return {key: _as_rule(value) for key, value in rule.items()}
    if rule == "auto":
        return {}
    if not isinstance(rule, Rule):
        check_choice("rule", rule, ("auto", *_RULES_BY_NAME))
    rule = _as_rule(rule)
    # Only a first layer's inputs are bounded. Deep Taylor decomposition pairs that rule with z-plus.
    later_rule = ZPlus() if isinstance(rule, Bounded) else rule
    return {"first": rule, "convolution": later_rule, "dense": later_rule}


def _as_rule(rule: Any) -> Rule:
    if isinstance(rule, Rule):
        return rule
    check_choice("rule", rule, _RULES_BY_NAME)
    return _RULES_BY_NAME[rule]


def assign_rules(nodes: list[Node], module: nn.Module, rules: dict[str, Rule]) -> list[AssignedLayer]:
    """The layers among the nodes, in order. A rule goes by the layer's name, then "first", then the layer's kind."""
    names_by_address = {
        _address(parameter): name.removesuffix(".weight") for name, parameter in module.named_parameters()
    }
    consumers: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for operand in node.operands:
            consumers[operand].append(node)
    preprocessing = preprocessing_nodes(nodes)
    in_vision_transformer = set()
    if any(node.name == "convolution" and node.value.ndim >= 4 for node in nodes) and has_attention(nodes):
        head = [node for node in nodes if node.name in MATRIX_PRODUCTS][-1]
        in_vision_transformer = set(nodes) - {head} - _attention_projections(nodes, consumers)
    assigned = []
    counts = Counter[str]()
    for node in nodes:
        layer = layer_of(node)
        if layer is None:
            continue
        counts[layer.kind] += 1
        name = names_by_address.get(_address(layer.weight), f"{layer.kind} {counts[layer.kind]}")
        is_first = node.operands[0] in preprocessing
        keys = (name, "first", layer.kind) if is_first else (name, layer.kind)
        given = [rules[key] for key in keys if key in rules]
        rule = given[0] if given else _default_rule(layer, node, is_first, node in in_vision_transformer)
        if isinstance(rule, Bounded):
            if not is_first:
                raise ValueError(f"The bounded rule is for a first layer, and {name!r} is not one.")
            rule = _bounds_at(node.operands[0], preprocessing, rule)
        layer, last_node = _fold(layer, node, consumers)
        assigned.append(
            AssignedLayer(name, rule, layer, first_node=node, last_node=last_node, is_default=not given)
        )
    known = [*_LAYER_GROUPS, *(each.name for each in assigned)]
    for key in rules:
        if key not in known:
            raise UnknownNameError("layer", key, known)
    return assigned


def _attention_projections(nodes: list[Node], consumers: dict[Node, list[Node]]) -> set[Node]:
    """The nodes from which only moves and scalings lead to a product of activations: queries, keys and values."""
    found = set()
    for node in reversed(nodes):
        for consumer in consumers[node]:
            is_product = consumer.name in MATRIX_PRODUCTS and len(consumer.operands) > 1
            if is_product or (consumer in found and (kind_of(consumer) == "move" or as_affine(consumer))):
                found.add(node)
    return found


def _address(tensor: Tensor) -> int:
    """The same for a parameter and its views, such as its transpose."""
    return tensor.untyped_storage().data_ptr()


def preprocessing_nodes(nodes: list[Node]) -> list[Node]:
    """The input, and the nodes that only rearrange or rescale it, in order."""
    found = {nodes[0]}
    for node in nodes[1:]:
        reads_only_those = all(operand in found for operand in node.operands)
        if reads_only_those and (kind_of(node) == "move" or as_affine(node)):
            found.add(node)
    return [node for node in nodes if node in found]


def _default_rule(layer: Layer, node: Node, is_first: bool, is_in_vision_transformer: bool) -> Rule:
    if layer.kind == "dense":  # under epsilon, a vision transformer's map is a few stray patches
        return Gamma() if is_in_vision_transformer else Epsilon()
    takes_pictures = is_first and node.value.ndim >= 4
    return Bounded() if takes_pictures else Gamma()


def _bounds_at(target: Node, preprocessing: list[Node], rule: Bounded) -> Bounded:
    """The rule with the bounds of `target`: those of the input, after any normalising that the network does itself."""
    x = preprocessing[0].value
    least, greatest = x.flatten(1).aminmax(dim=1)
    low = along_axis(least, 0, x.ndim)
    high = along_axis(greatest, 0, x.ndim)
    if rule.low is not None:
        low = torch.as_tensor(rule.low, dtype=x.dtype, device=x.device)
        _check_bound(x < low - _BOUND_TOLERANCE * low.abs())
    if rule.high is not None:
        high = torch.as_tensor(rule.high, dtype=x.dtype, device=x.device)
        _check_bound(x > high + _BOUND_TOLERANCE * high.abs())
    from_low = _preprocess(low.expand(x.shape).contiguous(), preprocessing, target)
    from_high = _preprocess(high.expand(x.shape).contiguous(), preprocessing, target)
    # A negative scale swaps the two.
    return Bounded(torch.minimum(from_low, from_high), torch.maximum(from_low, from_high))


def _check_bound(is_outside: Tensor) -> None:
    if is_outside.any():
        raise ValueError(
            "The inputs lie outside the bounded rule's low and high. Give bounds in their own units."
        )


def _preprocess(x: Tensor, preprocessing: list[Node], target: Node) -> Tensor:
    """The value that `target` would have for the input `x`."""
    values = {preprocessing[0]: x}
    for node in preprocessing[1:]:
        if target in values:
            break
        values[node] = node.run(*(values[operand] for operand in node.operands))
        if node.name == "overlay":  # it is replayed without the constants that lie between its parts
            constants = node.value - node.run(*(operand.value for operand in node.operands))
            values[node] = values[node] + constants
    return values[target]


def _fold(layer: Layer, first_node: Node, consumers: dict[Node, list[Node]]) -> tuple[Layer, Node]:
    """Folds the scalings and shifts per unit that follow a layer into it. Also returns the last node folded in."""
    last_node = first_node
    axes = layer.unit_axes
    if axes is None:
        return layer, last_node
    output = first_node.value
    unit_count = output.shape[axes.output]
    node = first_node
    while len(consumers[node]) == 1:
        node = consumers[node][0]
        keeps_units_last = axes.output == -1 and node.value.shape[-1:] == (unit_count,)
        if node.name in RESHAPES and keeps_units_last:
            continue
        affine = as_affine(node)
        if affine is None:
            break
        scale = _per_unit(affine.scale, node.value, axes.output)
        shift = _per_unit(affine.shift, node.value, axes.output)
        if scale is None or shift is None:
            break
        weight = layer.weight * along_axis(scale, axes.weight, layer.weight.ndim)
        scaled_bias = layer.bias * along_axis(scale, axes.output, output.ndim)
        bias = scaled_bias + along_axis(shift, axes.output, output.ndim)
        layer = replace(layer, weight=weight, bias=bias)
        last_node = node
    return layer, last_node


def _per_unit(value: Any, output: Tensor, axis: int) -> Tensor | None:
    """A constant as a vector over the units, or None if it varies along another axis of the output."""
    values = torch.as_tensor(value, dtype=output.dtype, device=output.device)
    shape = (1,) * (output.ndim - values.ndim) + tuple(values.shape)
    return values.reshape(-1) if values.numel() == shape[axis] else None
