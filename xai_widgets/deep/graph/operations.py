"""Sorts recorded operations into kinds. Deep SHAP and LRP have a rule per kind, and refuse what has none.

To support another linear or elementwise operation, add its ATen name to one of the sets here.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch

from xai_widgets.deep.graph.tape import Node, Tape, constant
from xai_widgets.errors import UnsupportedError

Kind = Literal[
    "move",  # rearranges or copies numbers
    "linear",
    "bilinear",  # a product of two operands that both depend on the input
    "pointwise",
    "extremum",  # a maximum or minimum over windows or axes
    "softmax",
    "unknown",
]

USE_MODEL_AGNOSTIC = (
    "Use a method that only calls the network: LIME, or for a table xw.explain(net, X).shap()."
)

RESHAPES = {"view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze", "clone", "_to_copy"}
MATRIX_PRODUCTS = {"addmm", "mm", "bmm", "baddbmm", "mv", "addmv"}
_PRODUCTS = MATRIX_PRODUCTS | {"convolution", "dot", "mul"}
_MOVES = RESHAPES | {
    "as_strided", "cat", "channel_shuffle", "constant_pad_nd", "copy", "diagonal", "expand", "fill", "flip",
    "gather", "im2col", "index", "index_select", "masked_fill", "overlay", "permute", "pixel_shuffle",
    "pixel_unshuffle", "repeat", "roll", "select", "slice", "split", "split_with_sizes", "stack", "t", "transpose",
    "tril", "triu", "unbind", "unfold", "unsafe_split", "zero",
}  # fmt: skip
_MOVE_PREFIXES = ("reflection_pad", "replication_pad", "upsample_nearest")
_SUMS = {"add", "sub", "rsub", "neg", "sum", "mean", "cumsum", "col2im", "index_put"}
_EXTREMA = {"max", "min", "amax", "amin"}
_SOFTMAXES = {"_softmax", "_log_softmax", "_safe_softmax"}
_BATCH_NORMS = {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"}
# torch tags most pointwise operations as such, but not these, or not in all its releases.
_UNTAGGED_POINTWISE = {
    "_prelu_kernel", "_to_copy", "celu", "elu", "gelu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "leaky_relu", "log_sigmoid_forward", "mish", "rrelu_with_noise", "softplus", "softshrink", "threshold", "where",
}  # fmt: skip
_STEP_FUNCTIONS = {"floor", "ceil", "round", "trunc", "sign", "bucketize", "searchsorted", "floor_divide"}
_FAMILIAR_NAMES = {"mkldnn_rnn_layer": "lstm"}
# What a network returns, by the operations that follow its logits.
_ENDINGS = {
    ("sigmoid",): "probability",
    ("_softmax",): "probability",
    ("_log_softmax", "exp"): "probability",
    ("_log_softmax",): "log probability",
    ("_softmax", "log"): "log probability",
}


class NoRuleError(UnsupportedError):
    """The network holds an operation that the method cannot explain.

    It is a `ValueError`. Its message names the operation, and a method that does work for this network.

    Parameters
    ----------
    reason : str
        What could not be explained.
    remedy : str, default=""
        What to do instead.

    Attributes
    ----------
    reason : str
        The message without the remedy.

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import NoRuleError, lrp
    >>> try:
    ...     lrp(torch.nn.InstanceNorm1d(1), [[[1.0, 3.0]]])
    ... except NoRuleError as error:
    ...     print(error.reason)
    LRP has no rule for the operation batch_norm without running statistics (or instance_norm)
    """

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason}. {remedy}".strip())
        self.reason = reason
        self._remedy = remedy

    def __reduce__(self) -> tuple[Any, ...]:
        # By default the whole message would be passed as the reason, and gain a full stop.
        return type(self), (self.reason, self._remedy), vars(self)


class Affine(NamedTuple):
    """The map ``scale * x + shift``. Each is a number or a tensor."""

    scale: Any
    shift: Any


class Ending(NamedTuple):
    """How a network ends."""

    returns: str
    """Either "probability" or "log probability"; empty if the output is neither."""
    scores: Node
    """The logits behind a probability, and otherwise the output."""


def kind_of(node: Node) -> Kind:
    name = node.name
    if node.value.is_floating_point() and all(operand.value.is_floating_point() for operand in node.operands):
        if name in _MOVES or name.startswith(_MOVE_PREFIXES):
            return "move"
        if name in _SUMS or "avg_pool" in name or name.startswith("upsample_") or as_affine(node):
            return "linear"
        if name in _PRODUCTS:
            return "linear" if len(node.operands) == 1 else "bilinear"
        names_axes = len(node.args) > 1
        if "max_pool" in name or (name in _EXTREMA and names_axes):
            return "extremum"
        if name in _SOFTMAXES:
            return "softmax"
    if torch.Tag.pointwise in getattr(node.op, "tags", ()) or name in _UNTAGGED_POINTWISE:
        return "pointwise"
    return "unknown"


def has_attention(nodes: Sequence[Node]) -> bool:
    """Whether a softmax comes before a product of two activations."""
    kinds = [kind_of(node) for node in nodes if node.name in _SOFTMAXES | MATRIX_PRODUCTS]
    return "softmax" in kinds and "bilinear" in kinds[kinds.index("softmax") :]


def first_step_function(tape: Tape) -> str | None:
    """The name of an operation that no gradient passes through, if there is one."""
    for node in tape.nodes:
        if node.name == "_to_copy" and not node.value.is_floating_point():
            return "a cast to whole numbers"
        if node.name in _STEP_FUNCTIONS:
            return node.name
    return None


def remedy_for(tape: Tape, consider_deep_shap: bool = False) -> str:
    """Names a method that does work for this network."""
    if consider_deep_shap and all(kind_of(node) != "unknown" for node in tape.nodes[1:]):
        return "Use xai_widgets.deep.deep_shap."
    if first_step_function(tape):
        return USE_MODEL_AGNOSTIC
    return "Use xai_widgets.deep.expected_gradients, which needs no rules."


def display_name(node: Node) -> str:
    """The operation's name as its user would know it."""
    if node.name in _BATCH_NORMS:
        return "batch_norm without running statistics (or instance_norm)"
    name = node.name.strip("_").removeprefix("native_").removesuffix("_for_cpu")
    return _FAMILIAR_NAMES.get(name, name)


def as_affine(node: Node) -> Affine | None:
    """The operation as an elementwise scale and shift by constants, if it is one."""
    if len(node.operands) != 1 or node.operands[0].value.shape != node.value.shape:
        return None
    x_is_first = node.args[0] is node.operands[0]
    if node.name in _BATCH_NORMS and x_is_first:
        return _batch_norm_as_affine(node)
    if node.name not in ("add", "sub", "mul", "div") or node.kwargs or len(node.args) != 2:
        return None
    other = constant(node.args[1] if x_is_first else node.args[0])
    if node.name == "add":
        return Affine(1, other)
    if node.name == "sub":
        return Affine(1, -other) if x_is_first else Affine(-1, other)
    if node.name == "mul":
        return Affine(other, 0)
    return Affine(1 / other, 0) if x_is_first else None


def _batch_norm_as_affine(node: Node) -> Affine | None:
    weight, bias, mean, variance, uses_batch_statistics, _, epsilon = map(constant, node.args[1:8])
    if uses_batch_statistics:
        return None
    scale = (variance + epsilon).rsqrt()
    if weight is not None:
        scale = weight * scale
    shift = -mean * scale
    if bias is not None:
        shift = bias + shift
    ndim = node.value.ndim
    return Affine(along_axis(scale, 1, ndim), along_axis(shift, 1, ndim))


def along_axis(vector: torch.Tensor, axis: int, ndim: int) -> torch.Tensor:
    """Shapes a vector to broadcast along one axis of a tensor with `ndim` axes."""
    later_axes = ndim - 1 - axis % ndim
    return vector.reshape([-1] + [1] * later_axes)


def before_reshaping(node: Node) -> Node:
    """Follows reshapes back to the node that computed the numbers."""
    while node.name in RESHAPES and node.operands[0].value.is_floating_point():
        node = node.operands[0]
    return node


def ending(tape: Tape) -> Ending:
    """Recognises a final softmax or sigmoid."""
    node = before_reshaping(tape.output)
    names: tuple[str, ...] = (node.name,)
    if node.name in ("log", "exp"):
        node = before_reshaping(node.operands[0])
        names = (node.name, *names)
    if names in _ENDINGS:
        return Ending(_ENDINGS[names], node.operands[0])
    return Ending("", tape.output)
