"""Fused operations, spelled out in the elementary ones that have rules. The recorder runs these in their place.

They run below torch's own decomposing, so they use only operations that are elementary themselves.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
Expansion = Callable[..., Tensor]
"""Takes the operation's arguments by name, and returns its first result."""


def expansion_of(name: str) -> Expansion | None:
    # Each device has attention kernels of its own.
    return _attention if name.startswith("_scaled_dot_product") else _EXPANSIONS.get(name)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    attn_bias: Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    **_: Any,
) -> Tensor:
    *stacks, length, depth = query.shape
    products = aten.bmm(_stacked(query, stacks), aten.transpose(_stacked(key, stacks), 1, 2))
    scores = products.view(*stacks, length, -1) * (depth**-0.5 if scale is None else scale)
    mask = attn_bias if attn_mask is None else attn_mask
    if is_causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if mask is not None:
        if mask.dtype == torch.bool:
            mask = scores.new_zeros(mask.shape).masked_fill(~mask, -torch.inf)
        scores = scores + mask
    weights = aten._safe_softmax(scores, -1)
    mixed: Tensor = aten.bmm(weights.view(prod(stacks), length, -1), _stacked(value, stacks))
    return mixed.view(*stacks, length, -1)


def _stacked(heads: Tensor, stacks: list[int]) -> Tensor:
    """As a stack of matrices, one for each of the query's heads. Several of those may share a key's."""
    if list(heads.shape[:-2]) != stacks:
        heads = heads.unsqueeze(-3).expand(
            *stacks[:-1], heads.shape[-3], stacks[-1] // heads.shape[-3], -1, -1
        )
    return _viewed(heads, prod(stacks), *heads.shape[-2:])


def _viewed(tensor: Tensor, *shape: int) -> Tensor:
    if not tensor.is_contiguous():
        tensor = tensor.clone(memory_format=torch.contiguous_format)
    return tensor.view(shape)


def _normalised(x: Tensor, axes: list[int], eps: float, *, centres: bool = True) -> Tensor:
    """In at least single precision, since squares overflow in half precision."""
    precise = aten._to_copy(x, dtype=torch.float32) if x.element_size() < 4 else x
    if centres:
        precise = precise - precise.mean(axes, keepdim=True)
    result: Tensor = precise * ((precise * precise).mean(axes, keepdim=True) + eps).rsqrt()
    return result if result.dtype == x.dtype else aten._to_copy(result, dtype=x.dtype)


def _scaled(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _layer_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    return _scaled(_normalised(input, list(range(-len(normalized_shape), 0)), eps), weight, bias)


def _rms_norm(input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None) -> Tensor:
    eps = torch.finfo(input.dtype).eps if eps is None else eps
    return _scaled(
        _normalised(input, list(range(-len(normalized_shape), 0)), eps, centres=False), weight, None
    )


def _group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, group: int, eps: float, **_: Any
) -> Tensor:
    by_channel = _normalised(_viewed(input, len(input), group, -1), [-1], eps).view(*input.shape[:2], -1)
    weight, bias = (None if each is None else each.unsqueeze(-1) for each in (weight, bias))
    return _scaled(by_channel, weight, bias).view(input.shape)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = _viewed(input, -1, input.shape[-1])
    product: Tensor = aten.mm(rows, weight.t()) if bias is None else aten.addmm(bias, rows, weight.t())
    return product.view(*input.shape[:-1], -1)


def _max_pool(self: Tensor, **settings: Any) -> Tensor:
    pooled: Tensor = aten.max_pool2d_with_indices(self, **settings)[0]
    return pooled


_EXPANSIONS: dict[str, Expansion] = {
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "_fused_rms_norm": _rms_norm,
    # These two arrive whole on Apple's GPUs.
    "linear": _linear,
    "max_pool2d": _max_pool,
}
