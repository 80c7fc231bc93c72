"""Layer-wise relevance propagation: an output's score is handed back, layer by layer, to the input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from xai_widgets.deep.adapters.perceptron import Perceptron
from xai_widgets.deep.graph.network import (
    Network,
    as_array,
    as_tensor,
    output_positions,
    precision_of,
    untensored,
)
from xai_widgets.deep.graph.operations import (
    NoRuleError,
    before_reshaping,
    ending,
    kind_of,
    remedy_for,
    scale_and_shift,
    spoken,
)
from xai_widgets.deep.graph.tape import Node, Tape
from xai_widgets.deep.relevance.layers import Folded, before_layers, folded_layers, read_rules
from xai_widgets.deep.relevance.rules import Bounded, Rule, divided, shared
from xai_widgets.methods.result import Result
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import require_memory, spans, tracked

_PASSES = 3
_FIRST_BATCH_NUMBERS = 2**17
_WITH_CONSTANTS = ("overlay", "cat", "stack", "constant_pad_nd", "copy", "fill", "masked_fill")
_GATES = ("sigmoid", "hardsigmoid")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Relevance(Result):
    values: Floats
    """Shaped like the inputs."""
    prediction: Floats
    """Per input, the score that was handed back: the sum of its values and of what was absorbed."""
    _absorbed: Floats
    _totals: Floats
    _rules: Sequence[tuple[str, str]]

    @property
    def absorbed(self) -> Any:
        """Per input, what stayed with the `biases` and with the `stabilisers`."""
        return _labelled(self._absorbed, ["biases", "stabilisers"])

    @property
    def layers(self) -> Any:
        """Inputs × places from the output to the input: the relevance still under way after each layer."""
        return _labelled(self._totals, _numbered(["output", *(name for name, _ in self._rules), "input"]))

    @property
    def rules(self) -> pd.Series:
        """Each layer's rule, from the input to the output."""
        return pd.Series(dict(reversed(self._rules)), dtype=object)

    def first(self, **changes: Any) -> "Relevance":
        """The first input's part, without the axis of inputs."""
        names = ("values", "prediction", "_absorbed", "_totals")
        return replace(self, **{name: getattr(self, name)[0] for name in names}, **changes)

    def _details(self) -> list[str]:
        return [f"LRP ({', '.join(dict.fromkeys(self.rules)) or 'no layers'})"]


def _labelled(values: Floats, names: list[str]) -> Any:
    return pd.DataFrame(values.copy(), columns=names) if values.ndim == 2 else pd.Series(values.copy(), names)


def lrp(net: Any, inputs: Any, output: Any = None, *, rule: Any = "auto") -> Relevance:
    """The relevance of each number of each input for one output, before any final softmax or sigmoid.

    ``net`` is a torch module, or a scikit-learn MLP, alone or in a Pipeline. ``output`` is one for all inputs, or one
    per input; by default each input's highest. ``rule`` is a name, a rule such as ``Gamma(0.1)``, or a mapping to
    those from layer names and from "first", "convolution" and "dense".
    """
    rules = read_rules(rule)
    perceptron = None if isinstance(net, nn.Module | Network) else Perceptron(net, inputs)
    if perceptron is not None:
        net = perceptron.module
        inputs = perceptron.inputs
        output = perceptron.positions(output)
    network = Network.of(net)
    inputs = as_tensor(inputs, "inputs")
    output = untensored(output)
    if np.ndim(output) and len(output) != len(inputs):
        raise ValueError(
            f"output lists {len(output):,} outputs for {len(inputs):,} inputs. Give one, or one each."
        )
    require_memory(inputs.numel(), "This relevance", "Pass fewer inputs.")
    values = np.empty(inputs.shape)
    parts = []

    def explain(span: slice) -> None:
        tape = network.record(network.batch(inputs[span]))
        wanted = np.asarray(output)[span] if np.ndim(output) else output
        books = _propagate(tape, network, rules, wanted)
        if books is None:  # a layer does not keep the inputs along its first axis, so they go one by one
            for i in range(span.start, span.stop):
                explain(slice(i, i + 1))
        else:
            values[span] = books.values
            parts.append(books._replace(values=np.empty(0)))

    with torch.no_grad():
        done = min(len(inputs), max(1, _FIRST_BATCH_NUMBERS // inputs[0].numel()))
        explain(slice(0, done))  # which also tells how much memory an input takes
        if done < len(inputs):
            rest = spans(len(inputs) - done, network.batch_rows(inputs, _PASSES))
            for span in tracked(rest, len(rest), "LRP"):
                explain(slice(done + span.start, done + span.stop))
    totals = np.concatenate([part.totals for part in parts])
    chosen = np.concatenate([part.outputs for part in parts])
    units = "logit" if parts[0].is_logit or (perceptron and perceptron.classes) else "network output"
    labels = chosen.tolist() if perceptron is None else perceptron.labels(chosen)
    return Relevance(
        values=values if perceptron is None else perceptron.by_column(values),
        prediction=totals[:, 0],
        _absorbed=np.concatenate([part.absorbed for part in parts]),
        _totals=totals,
        _rules=parts[0].rules,
        output=labels[0] if len(set(labels)) == 1 else tuple(labels),
        units=units,
        scale="raw",
        quantity=f"{units} {labels[0]}" if len(set(labels)) == 1 else f"each input's own {units}",
        method="lrp",
    )


class _Books(NamedTuple):
    values: Floats
    outputs: Ints
    absorbed: Floats
    totals: Floats
    rules: list[tuple[str, str]]
    is_logit: bool


def _propagate(tape: Tape, network: Network, rules: dict[str, Rule], output: Any) -> _Books | None:
    returned, last = ending(tape)
    nodes = tape.nodes[: tape.nodes.index(last) + 1]
    count = len(tape.nodes[0].value)
    if any(node.value.numel() % count for node in nodes):
        return None
    scores = last.value.reshape(count, -1)
    chosen = scores.argmax(dim=1).tolist() if output is None else output_positions(output, scores.shape[1])
    outputs = np.broadcast_to(chosen, count)
    place = torch.tensor(outputs, device=scores.device)[:, None]
    start = torch.zeros_like(scores).scatter_(1, place, scores.gather(1, place))
    layers = folded_layers(nodes, network.module, rules)
    by_end = {layer.nodes[-1]: layer for layer in layers}
    # The bounded rule credits an input of zero too, so normalising must not share that credit out again.
    untouched = before_layers(nodes) if any(isinstance(layer.rule, Bounded) for layer in layers) else {}

    def total(relevance: Tensor) -> Tensor:
        return relevance.reshape(count, -1).sum(dim=1)

    under_way = {last: start.reshape(last.value.shape)}
    totals = [left := total(start)]
    named = []
    biases = torch.zeros_like(left)
    for node in reversed(nodes[1:]):
        if node not in under_way:
            continue
        relevance = under_way.pop(node)
        layer = by_end.get(node)
        if layer is None:
            passed, with_bias = _through(node, relevance, node in untouched, tape)
        else:
            passed, with_bias = _through_layer(layer, relevance)
        for operand, share in passed:
            under_way[operand] = under_way[operand] + share if operand in under_way else share
        if with_bias is not None:
            lost = total(relevance)
            for _, share in passed:
                lost -= total(share)
            left = left - lost
            biases += lost if with_bias is relevance else total(with_bias)
        if layer is not None:
            totals.append(left)
            named.append((layer.name, str(layer.rule)))
    values = under_way[nodes[0]]
    books = as_array(torch.stack([biases, left, total(values.abs()), *totals, total(values)], dim=1))
    (absorbed, expected, size, score) = books.T[:4]
    arrived = books[:, -1]
    slack = precision_of(start) ** 0.5 * (size + np.abs(score) + np.abs(absorbed))
    if not (np.abs(arrived - expected) <= slack).all():
        if count > 1:
            return None
        raise NoRuleError("The relevance overflowed", "Use a steadier rule, such as rule=Epsilon(0.01).")
    both = np.column_stack([absorbed, score - arrived - absorbed])
    return _Books(as_array(values), outputs, both, books[:, 3:], named, bool(returned))


Passed = tuple[list[tuple[Node, Tensor]], Tensor | None]
"""Each operand's share, and the biases' share: None if nothing is absorbed, or the relevance itself for all that is."""


def _through_layer(found: Folded, relevance: Tensor) -> Passed:
    x = found.nodes[0].operands[0]
    shape = found.nodes[0].value.shape
    passed, absorbed = shared(
        found.rule, found.layer, x.value, found.nodes[-1].value.reshape(shape), relevance.reshape(shape)
    )
    return [(x, passed)], absorbed


def _through(node: Node, relevance: Tensor, is_untouched: bool, tape: Tape) -> Passed:
    kind = kind_of(node)
    operands = node.operands
    values = [operand.value for operand in operands]
    is_activation = kind == "pointwise" and len(operands) == 1 and values[0].shape == node.value.shape
    if is_activation or (is_untouched and scale_and_shift(node)):
        return [(operands[0], relevance)], None
    if node.name == "max_pool2d_with_indices":  # as below, without pooling again
        places = node.results[1].flatten(-2)
        spread = (
            values[0].new_zeros(values[0].shape).flatten(-2).scatter_add_(-1, places, relevance.flatten(-2))
        )
        return [(operands[0], spread.view(values[0].shape))], None
    if kind in ("move", "extreme"):  # a maximum's relevance goes to the winner
        passed = list(zip(operands, node.transposed(values)(relevance), strict=True))
        return passed, relevance if node.name in _WITH_CONSTANTS else None
    if kind == "linear":  # sums, such as a residual one, are split by contribution
        ratio = divided(relevance, node.value)
        backs = node.transposed(values)(ratio)
        passed = [(each, each.value * back) for each, back in zip(operands, backs, strict=True)]
        if node.name == "add" and len(operands) == 2:
            return passed, relevance.new_zeros(()).expand(relevance.shape)
        return passed, ratio * node.run(*map(torch.zeros_like, values))
    signals = [operand for operand in operands if not _is_gate(operand)]
    if node.name == "mul" and len(signals) == 1:  # a gate only lets a signal through
        return [(signals[0], relevance.sum_to_size(signals[0].value.shape))], None
    if node.name in ("where", "masked_fill"):  # to the branch that was taken
        return [
            (each, (relevance * _taken(node, each)).sum_to_size(each.value.shape))
            for each in operands
            if each.value.is_floating_point()
        ], relevance
    what = (
        f"a product of two activations ({spoken(node)})"
        if kind == "bilinear"
        else f"the operation {spoken(node)}"
    )
    raise NoRuleError(f"LRP has no rule for {what}", remedy_for(tape, has_deep_shap=True))


def _taken(node: Node, branch: Node) -> Tensor:
    """1 where a choice takes this branch."""

    def filled(level: int) -> Tensor:
        return node.run(
            *(torch.full_like(each.value, level) if each is branch else each.value for each in node.operands)
        )

    return filled(1) - filled(0)


def _is_gate(node: Node) -> bool:
    while (node := before_reshaping(node)).name == "expand":
        node = node.operands[0]
    return node.name in (*_GATES, "_to_copy") or not node.value.is_floating_point()


def _numbered(names: list[str]) -> list[str]:
    """A layer that is used twice appears twice."""
    return [
        name if name not in names[:i] else f"{name} ({names[:i].count(name) + 1})"
        for i, name in enumerate(names)
    ]
