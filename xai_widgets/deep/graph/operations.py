"""What kind of thing each recorded operation is. Deep SHAP and LRP have a rule per kind."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from xai_widgets.deep.graph.tape import Held, Node, Tape
from xai_widgets.errors import UnsupportedError

Kind = Literal["move", "linear", "bilinear", "pointwise", "extreme", "softmax", "unknown"]

BY_CALLS = "Use a method that only calls the network: LIME, or for a table xw.explain(net, X).shap()."
RESHAPES = {"view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze", "clone", "_to_copy"}
_MOVES = RESHAPES | {
    "as_strided", "cat", "channel_shuffle", "constant_pad_nd", "copy", "diagonal", "expand", "fill", "flip",
    "gather", "im2col", "index", "index_select", "masked_fill", "overlay", "permute", "pixel_shuffle",
    "pixel_unshuffle", "repeat", "roll", "select", "slice", "split", "split_with_sizes", "stack", "t", "transpose",
    "tril", "triu", "unbind", "unfold", "unsafe_split", "zero",
}  # fmt: skip
_SUMS = {"add", "sub", "rsub", "neg", "sum", "mean", "cumsum", "col2im", "index_put"}
_PRODUCTS = {"convolution", "addmm", "mm", "bmm", "baddbmm", "mv", "addmv", "dot", "mul"}
_BATCH_NORMS = {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"}
_UNTAGGED_POINTWISE = {
    "hardswish",
    "_prelu_kernel",
    "log_sigmoid_forward",
    "rrelu_with_noise",
    "_to_copy",
    "where",
}
_STEPS = {"floor", "ceil", "round", "trunc", "sign", "bucketize", "searchsorted", "floor_divide"}


class NoRuleError(UnsupportedError):
    """The network holds an operation that the method cannot explain."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason}. {remedy}".strip())
        self.reason = reason


def kind_of(node: Node) -> Kind:
    name = node.name
    operands = node.operands
    if node.value.is_floating_point() and all(operand.value.is_floating_point() for operand in operands):
        if name in _MOVES or name.startswith(("reflection_pad", "replication_pad", "upsample_nearest")):
            return "move"
        if name in _SUMS or "avg_pool" in name or name.startswith("upsample_") or scale_and_shift(node):
            return "linear"
        if name in _PRODUCTS:
            return "linear" if len(operands) == 1 else "bilinear"
        if "max_pool" in name or (name in ("max", "min", "amax", "amin") and len(node.args) > 1):
            return "extreme"
        if name in ("_softmax", "_log_softmax", "_safe_softmax"):
            return "softmax"
    is_tagged = torch.Tag.pointwise in getattr(node.op, "tags", ())
    return "pointwise" if is_tagged or name in _UNTAGGED_POINTWISE else "unknown"


def first_step(tape: Tape) -> str | None:
    """The name of an operation that no gradient passes through, if there is one."""
    for node in tape.nodes:
        if node.name == "_to_copy" and not node.value.is_floating_point():
            return "a cast to whole numbers"
        if node.name in _STEPS:
            return node.name
    return None


def remedy_for(tape: Tape, has_deep_shap: bool = False) -> str:
    """Names a method that does work for this network."""
    if has_deep_shap and all(kind_of(node) != "unknown" for node in tape.nodes[1:]):
        return "Use xai_widgets.deep.deep_shap."
    return BY_CALLS if first_step(tape) else "Use xai_widgets.deep.expected_gradients, which needs no rules."


def spoken(node: Node) -> str:
    """The operation's name as its user would know it."""
    name = node.name.strip("_").removeprefix("native_").removesuffix("_for_cpu")
    if node.name in _BATCH_NORMS:
        return "batch_norm without running statistics (or instance_norm)"
    return {"mkldnn_rnn_layer": "lstm", "scaled_dot_product_flash_attention": "attention"}.get(name, name)


def constant(arg: Any) -> Any:
    return arg.value if isinstance(arg, Held) else arg


def scale_and_shift(node: Node) -> tuple[Any, Any] | None:
    """For an operation that is ``scale * x + shift`` with constants, such as batch norm in evaluation mode."""
    name = node.name
    args = node.args
    if len(node.operands) != 1 or node.operands[0].value.shape != node.value.shape:
        return None
    is_first = args[0] is node.operands[0]
    if name in _BATCH_NORMS and is_first and not args[5]:
        weight, bias, mean, variance = map(constant, args[1:5])
        scale = (1 if weight is None else weight) * (variance + args[7]).rsqrt()
        shape = (-1, *[1] * (node.value.ndim - 2))
        return scale.reshape(shape), ((0 if bias is None else bias) - mean * scale).reshape(shape)
    if name not in ("add", "sub", "mul", "div") or node.kwargs or len(args) != 2:
        return None
    other = constant(args[1 if is_first else 0])
    if name == "div":
        return (1 / other, 0) if is_first else None
    if name == "sub":
        return (1, -other) if is_first else (-1, other)
    return (other, 0) if name == "mul" else (1, other)


def before_reshaping(node: Node) -> Node:
    while node.name in RESHAPES and node.operands[0].value.is_floating_point():
        node = node.operands[0]
    return node


def ending(tape: Tape) -> tuple[str, Node]:
    """What the network returns ("probability", "log probability" or ""), and the logits that it makes it from."""
    last = tape.nodes[-1]
    node = before_reshaping(last)
    outer = ""
    if node.name in ("log", "exp"):
        node, outer = before_reshaping(node.operands[0]), node.name
    returned = {
        ("", "sigmoid"): "probability",
        ("", "_softmax"): "probability",
        ("exp", "_log_softmax"): "probability",
        ("", "_log_softmax"): "log probability",
        ("log", "_softmax"): "log probability",
    }.get((outer, node.name))
    return ("", last) if returned is None else (returned, node.operands[0])


@dataclass
class Layer:
    """A dense or convolutional layer, which can be run with other weights."""

    kind: Literal["dense", "convolution"]
    weight: Tensor
    bias: Tensor
    """Shaped to add to the output."""
    forward: Callable[[Tensor, Tensor], Tensor]
    """Takes the input and a weight, and adds no bias."""
    backward: Callable[[Tensor, Tensor], Tensor]
    units: tuple[int, int] | None
    """The axis of the output, and of the weight, along which the units lie."""


def layer_of(node: Node) -> Layer | None:
    if len(node.operands) != 1 or node.kwargs or node.name not in _PRODUCTS - {"mul", "dot"}:
        return None
    x = node.operands[0]
    args = list(node.args)
    none = node.value.new_zeros(())
    if node.name == "convolution":
        if args[0] is not x:
            return None
        bias = constant(args[2])
        settings = args[3:]
        aten = torch.ops.aten
        is_transposed = settings[3]
        groups = settings[5]
        return Layer(
            "convolution",
            constant(args[1]),
            none if bias is None else bias.reshape(-1, *[1] * (node.value.ndim - 2)),
            lambda x, w: aten.convolution(x, w, None, *settings),
            partial(_convolve_back, x.value, settings),
            (1, 0) if not is_transposed else (1, 1) if groups == 1 else None,
        )
    bias = constant(args[0]) if len(args) == 3 else none
    (left, right) = args[-2:]
    if left is x and constant(right).ndim == 1:
        return Layer("dense", constant(right), bias, torch.matmul, torch.outer, None)
    if left is x:
        return Layer("dense", constant(right), bias, torch.matmul, lambda back, w: back @ w.mT, (-1, -1))
    if right is x:
        return Layer("dense", constant(left), bias, lambda x, w: w @ x, lambda back, w: w.mT @ back, None)
    return None


def _convolve_back(x: Tensor, settings: list[Any], back: Tensor, weight: Tensor) -> Tensor:
    stride, padding, dilation, is_transposed, _, groups = settings
    if x.ndim == 4 and x.shape[1] == 1 and {*stride, *dilation, groups} == {1} and not is_transposed:
        margins = [size - 1 - pad for size, pad in zip(weight.shape[2:], (padding * 2)[:2], strict=True)]
        if min(margins) >= 0:  # onto a grey picture, the mirrored kernel is up to twice as fast
            return torch.conv2d(back, weight.flip(2, 3).transpose(0, 1), padding=margins)
    passed: Tensor = torch.ops.aten.convolution_backward(
        back, x, weight, None, *settings, [True, False, False]
    )[0]
    return passed
