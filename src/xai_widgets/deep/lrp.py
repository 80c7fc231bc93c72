"""Layer-wise relevance propagation: an output's score is handed back, layer by layer, to the input."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..arrays import Floats, Ints
from ..methods.result import Result
from ..work import require_memory, spans, tracked
from .lrp_layers import Folded, before_layers, folded_layers, read_rules
from .lrp_rules import Bounded, Rule, divided, shared
from .network import Network, as_array, as_tensor, output_positions
from .operations import NoRuleError, before_reshaping, ending, kind_of, scale_and_shift, spoken
from .perceptron import Perceptron
from .tape import Node, Tape

_PASSES = 3
_FIRST_BATCH_NUMBERS = 2**16
_GATES = ("sigmoid", "hardsigmoid")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Relevance(Result):
    values: Floats
    """Shaped like the inputs."""
    prediction: Floats
    """Per input, the score that was handed back: the sum of its values and of what was absorbed."""
    absorbed: pd.DataFrame
    """Per input, what stayed with the `biases` and with the `stabilisers`."""
    layers: pd.DataFrame
    """Inputs × places from the output to the input: the relevance still under way after each layer."""
    rules: pd.Series
    """Each layer's rule."""

    def _details(self) -> list[str]:
        return [f"LRP ({', '.join(dict.fromkeys(self.rules)) or 'no layers'})"]


def lrp(net: Any, inputs: Any, output: Any = None, *, rule: Any = "auto") -> Relevance:
    """The relevance of each number of each input for one output, before any final softmax or sigmoid.

    ``net`` is a torch module, or a scikit-learn MLP, alone or in a Pipeline. ``output`` is one for all inputs, or one
    per input; by default each input's highest. ``rule`` is a name, a rule such as ``Gamma(0.1)``, or a mapping to
    those from layer names and from "first", "convolution" and "dense".
    """
    rules = read_rules(rule)
    perceptron = None if isinstance(net, nn.Module | Network) else Perceptron(net, inputs)
    if perceptron is not None:
        net, inputs, output = perceptron.module, perceptron.inputs, perceptron.positions(output)
    network, inputs = Network.of(net), as_tensor(inputs, "inputs")
    if np.ndim(output := output.tolist() if isinstance(output, Tensor) else output) and len(output) != len(
        inputs
    ):
        raise ValueError(
            f"output lists {len(output):,} outputs for {len(inputs):,} inputs. Give one, or one each."
        )
    require_memory(inputs.numel(), "This relevance", "Pass fewer inputs.")
    values, parts = np.empty(inputs.shape), []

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
        rest = spans(len(inputs) - done, network.batch_rows(inputs, _PASSES)) if done < len(inputs) else []
        for span in tracked(rest, len(rest), "LRP"):
            explain(slice(done + span.start, done + span.stop))
    layers = pd.concat([part.layers for part in parts], ignore_index=True)
    chosen = np.concatenate([part.outputs for part in parts])
    units = "logit" if parts[0].is_logit or (perceptron and perceptron.classes) else "network output"
    labels = chosen.tolist() if perceptron is None else perceptron.labels(chosen)
    return Relevance(
        values=values if perceptron is None else perceptron.by_column(values),
        prediction=layers.iloc[:, 0].to_numpy(),
        absorbed=pd.DataFrame(
            np.concatenate([part.absorbed for part in parts]), columns=["biases", "stabilisers"]
        ),
        layers=layers,
        rules=parts[0].rules,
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
    layers: pd.DataFrame
    rules: pd.Series
    is_logit: bool


def _propagate(tape: Tape, network: Network, rules: dict[str, Rule], output: Any) -> _Books | None:
    returned, last = ending(tape)
    nodes, count = tape.nodes[: tape.nodes.index(last) + 1], len(tape.nodes[0].value)
    if any(node.value.numel() % count for node in nodes):
        return None
    scores = last.value.reshape(count, -1)
    chosen = scores.argmax(dim=1).tolist() if output is None else output_positions(output, scores.shape[1])
    outputs = np.broadcast_to(chosen, count)
    start = scores * nn.functional.one_hot(torch.tensor(outputs, device=scores.device), scores.shape[1])
    layers = folded_layers(nodes, network.module, rules)
    by_end = {layer.nodes[-1]: layer for layer in layers}
    # The bounded rule credits an input of zero too, so normalising must not share that credit out again.
    untouched = before_layers(nodes) if any(isinstance(layer.rule, Bounded) for layer in layers) else {}

    def total(relevance: Tensor) -> Floats:
        return as_array(relevance.reshape(count, -1).sum(dim=1))

    under_way = {last: start.reshape(last.value.shape)}
    score, (biases, stabilisers) = total(start), np.zeros((2, count))
    totals = [("output", score)]
    for node in reversed(nodes[1:]):
        if node not in under_way:
            continue
        relevance, layer = under_way.pop(node), by_end.get(node)
        if layer is None:
            passed, with_bias = _through(node, relevance, node in untouched)
        else:
            passed, with_bias = _through_layer(layer, relevance)
        for operand, share in passed:
            under_way[operand] = under_way[operand] + share if operand in under_way else share
        if with_bias is not None:
            lost = total(relevance) - sum(total(share) for _, share in passed)
            bias = lost if with_bias is relevance else total(with_bias)
            biases, stabilisers = biases + bias, stabilisers + lost - bias
        if layer is not None:
            totals.append((layer.name, score - biases - stabilisers))
    values = as_array(under_way[nodes[0]])
    arrived, size = (each.reshape(count, -1).sum(axis=1) for each in (values, np.abs(values)))
    slack = torch.finfo(start.dtype).eps ** 0.5 * (size + np.abs(score) + np.abs(biases))
    if not (np.abs(arrived + biases + stabilisers - score) <= slack).all():
        if count > 1:
            return None
        raise NoRuleError("The relevance overflowed", "Use a steadier rule, such as rule=Epsilon(0.01).")
    names, sums = zip(*totals, ("input", arrived), strict=True)
    return _Books(
        values,
        outputs,
        np.column_stack([biases, stabilisers]),
        pd.DataFrame(np.column_stack(sums), columns=_numbered(names)),
        pd.Series({layer.name: _named(layer.rule) for layer in layers}, dtype=object),
        bool(returned),
    )


Passed = tuple[list[tuple[Node, Tensor]], Tensor | None]
"""Each operand's share, and the biases' share: None if nothing is absorbed, or the relevance itself for all that is."""


def _through_layer(found: Folded, relevance: Tensor) -> Passed:
    x, shape = found.nodes[0].operands[0], found.nodes[0].value.shape
    passed, absorbed = shared(
        found.rule, found.layer, x.value, found.nodes[-1].value.reshape(shape), relevance.reshape(shape)
    )
    return [(x, passed)], absorbed


def _through(node: Node, relevance: Tensor, is_untouched: bool) -> Passed:
    kind, operands = kind_of(node), node.operands
    values = [operand.value for operand in operands]
    is_activation = kind == "pointwise" and len(operands) == 1 and values[0].shape == node.value.shape
    if is_activation or (is_untouched and scale_and_shift(node)):
        return [(operands[0], relevance)], None
    if kind in ("move", "extreme"):  # a maximum's relevance goes to the winner
        passed = list(zip(operands, node.transposed(values)(relevance), strict=True))
        return passed, relevance if node.name in ("overlay", "cat", "constant_pad_nd", "fill") else None
    if kind == "linear":  # sums, such as a residual one, are split by contribution
        ratio = divided(relevance, node.value)
        backs = node.transposed(values)(ratio)
        passed = [(each, each.value * back) for each, back in zip(operands, backs, strict=True)]
        return passed, ratio * node.run(*map(torch.zeros_like, values))
    signals = [operand for operand in operands if not _is_gate(operand)]
    if node.name == "mul" and len(signals) == 1:  # a gate only lets a signal through
        return [(signals[0], relevance.sum_to_size(signals[0].value.shape))], None
    method = "expected_gradients" if kind == "unknown" else "deep_shap"
    what = "a product of two activations" if kind == "bilinear" else "the operation"
    raise NoRuleError(f"LRP has no rule for {what} ({spoken(node)})", f"Use xai_widgets.deep.{method}.")


def _is_gate(node: Node) -> bool:
    while (node := before_reshaping(node)).name == "expand":
        node = node.operands[0]
    return node.name in (*_GATES, "_to_copy") or not node.value.is_floating_point()


def _named(rule: Rule) -> str:
    return "Bounded" if isinstance(rule, Bounded) else repr(rule).removesuffix("()")


def _numbered(names: tuple[str, ...]) -> list[str]:
    """A layer that is used twice appears twice."""
    return [
        name if name not in names[:i] else f"{name} ({names[:i].count(name) + 1})"
        for i, name in enumerate(names)
    ]
