"""Recognises dense and convolutional layers among the recorded operations, so that they can run with other weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from xai_widgets.deep.graph.operations import MATRIX_PRODUCTS, along_axis
from xai_widgets.deep.graph.tape import Node, constant


class UnitAxes(NamedTuple):
    """The axes along which a layer's units, or channels, lie."""

    output: int
    weight: int


@dataclass
class Layer:
    """A product of the input with a constant weight, plus a bias."""

    kind: Literal["dense", "convolution"]
    weight: Tensor
    bias: Tensor
    """Shaped to add to the output."""
    forward: Callable[[Tensor, Tensor], Tensor]
    """Takes an input and a weight, and adds no bias."""
    backward: Callable[[Tensor, Tensor], Tensor]
    """The transpose of `forward`: takes a gradient of the output and a weight."""
    unit_axes: UnitAxes | None = None
    """None where a unit's weights are not one slice of the weight."""


class _ConvolutionSettings(NamedTuple):
    """The arguments of ATen's convolution that follow the bias."""

    stride: list[int]
    padding: list[int]
    dilation: list[int]
    transposed: bool
    output_padding: list[int]
    groups: int


def layer_of(node: Node) -> Layer | None:
    """The operation as a layer, if it is one."""
    if len(node.operands) != 1 or node.kwargs:
        return None
    if node.name == "convolution":
        return _convolution(node)
    if node.name in MATRIX_PRODUCTS:
        return _dense(node)
    return None


def _dense(node: Node) -> Layer | None:
    x = node.operands[0]
    bias = constant(node.args[0]) if len(node.args) == 3 else node.value.new_zeros(())
    left, right = node.args[-2:]
    if left is x:
        weight = constant(right)
        if weight.ndim == 1:
            return Layer("dense", weight, bias, forward=torch.matmul, backward=torch.outer)
        return Layer(
            "dense",
            weight,
            bias,
            forward=torch.matmul,
            backward=lambda gradient, weight: gradient @ weight.mT,
            unit_axes=UnitAxes(output=-1, weight=-1),
        )
    if right is x:
        return Layer(
            "dense",
            constant(left),
            bias,
            forward=lambda x, weight: weight @ x,
            backward=lambda gradient, weight: weight.mT @ gradient,
        )
    return None


def _convolution(node: Node) -> Layer | None:
    x = node.operands[0]
    if node.args[0] is not x:
        return None
    bias = constant(node.args[2])
    settings = _ConvolutionSettings(*node.args[3:])
    unit_axes = None
    if not settings.transposed:
        unit_axes = UnitAxes(output=1, weight=0)
    elif settings.groups == 1:
        unit_axes = UnitAxes(output=1, weight=1)
    return Layer(
        "convolution",
        weight=constant(node.args[1]),
        bias=node.value.new_zeros(()) if bias is None else along_axis(bias, 1, node.value.ndim),
        forward=lambda x, weight: torch.ops.aten.convolution(x, weight, None, *settings),
        backward=partial(_convolution_backward, x.value, settings),
        unit_axes=unit_axes,
    )


def _convolution_backward(
    x: Tensor, settings: _ConvolutionSettings, gradient: Tensor, weight: Tensor
) -> Tensor:
    is_grey_picture = x.ndim == 4 and x.shape[1] == 1
    is_plain = not settings.transposed and {*settings.stride, *settings.dilation, settings.groups} == {1}
    if is_grey_picture and is_plain:
        # Onto one channel, a convolution with the mirrored kernel is up to twice as fast as torch's backward pass.
        height, width = weight.shape[2:]
        margins = [height - 1 - settings.padding[0], width - 1 - settings.padding[-1]]
        if min(margins) >= 0:
            return torch.conv2d(gradient, weight.flip(2, 3).transpose(0, 1), padding=margins)
    only_for_input = [True, False, False]  # of the gradients of the input, the weight and the bias
    gradients = torch.ops.aten.convolution_backward(gradient, x, weight, None, *settings, only_for_input)
    input_gradient: Tensor = gradients[0]
    return input_gradient
