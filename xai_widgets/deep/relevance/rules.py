"""LRP's rules: how a dense or convolutional layer shares each unit's relevance among its inputs.

Each rule is Rⱼ = Σₖ zⱼₖ / (Σⱼ zⱼₖ + bₖ) · Rₖ, with its own definition of input j's contribution zⱼₖ to unit k and of
the bias bₖ. `apply_rule` computes this with a forward and a backward pass of the layer under modified weights, as in
Montavon and others, "Layer-wise relevance propagation: an overview" (2019).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import isfinite
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from xai_widgets.deep.graph.layers import Layer


class Term(NamedTuple):
    """An input and a weight, whose products are contributions."""

    x: Tensor
    weight: Tensor
    factor: Tensor | float | None = None
    """Multiplies the contributions to each unit. The allocation must then give their total."""


class Allocation(NamedTuple):
    """Relevance that is to be shared in proportion to the contributions of some terms, and a bias."""

    relevance: Tensor
    terms: Sequence[Term]
    bias: Tensor | float
    total: Tensor | None = None
    """The sum of the contributions and the bias, where the forward pass has computed it already."""
    epsilon: float = 0.0


class Rule:
    """The base of the rules."""

    name: ClassVar[str]

    def __str__(self) -> str:
        numbers = [f"{value:g}" for value in vars(self).values() if isinstance(value, int | float)]
        return " ".join([self.name, *numbers])

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        """Takes the layer's input `x`, its output `z`, and the output's relevance."""
        raise NotImplementedError


@dataclass(frozen=True)
class Zero(Rule):
    """LRP-0: shares relevance by the contributions as they are, input × weight.

    In a ReLU network the result is gradient × input. The rule's name in `lrp` is ``"zero"``.

    References
    ----------
    Bach and others (2015), "On pixel-wise explanations for non-linear classifier decisions by layer-wise relevance
    propagation".

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import Zero, lrp
    >>> net = torch.nn.Linear(2, 1, bias=False)
    >>> net.weight.data = torch.tensor([[3.0, -1.0]])
    >>> lrp(net, [[1.0, 1.0]], rule=Zero()).values
    array([[ 3., -1.]])
    """

    name = "zero"

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        yield Allocation(relevance, [Term(x, layer.weight)], layer.bias, total=z)


@dataclass(frozen=True)
class Epsilon(Rule):
    """LRP-ε: like `Zero`, but damps units whose contributions nearly cancel.

    This is the default for dense layers. The rule's name in `lrp` is ``"epsilon"``.

    Parameters
    ----------
    epsilon : float, default=1e-6
        Added to the magnitude of each unit's sum; at least 0. The relevance that it takes counts under
        ``stabilisers`` in `Relevance.absorbed`.

    References
    ----------
    Bach and others (2015), "On pixel-wise explanations for non-linear classifier decisions by layer-wise relevance
    propagation".

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import Epsilon, lrp
    >>> net = torch.nn.Linear(2, 1, bias=False)
    >>> net.weight.data = torch.tensor([[3.0, -1.0]])
    >>> lrp(net, [[1.0, 1.0]], rule=Epsilon(2.0)).values
    array([[ 1.5, -0.5]])
    """

    name = "epsilon"

    epsilon: float = 1e-6

    def __post_init__(self) -> None:
        _check_at_least("epsilon", self.epsilon, 0)

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        yield Allocation(relevance, [Term(x, layer.weight)], layer.bias, total=z, epsilon=self.epsilon)


@dataclass(frozen=True)
class Gamma(Rule):
    """LRP-γ: favours the contributions that have the sign of their unit's sum.

    This is the default for convolutions. The rule's name in `lrp` is ``"gamma"``.

    Parameters
    ----------
    gamma : float, default=0.25
        The favoured contributions count ``1 + gamma`` times; at least 0.

    References
    ----------
    Montavon and others (2019), "Layer-wise relevance propagation: an overview". There, inputs and sums are positive.
    Here both may have either sign.

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import Gamma, lrp
    >>> net = torch.nn.Linear(2, 1, bias=False)
    >>> net.weight.data = torch.tensor([[3.0, -1.0]])
    >>> lrp(net, [[1.0, 1.0]], rule=Gamma(2.0)).values
    array([[ 2.25, -0.25]])
    """

    name = "gamma"

    gamma: float = 0.25

    def __post_init__(self) -> None:
        _check_at_least("gamma", self.gamma, 0)

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        def favour(values: Tensor, sign: int) -> Tensor:
            return values + self.gamma * _signed_part(values, sign)

        if x.min() >= 0:
            for z_sign, relevance_part in _split_by_sign(relevance, z):
                terms = [Term(x, favour(layer.weight, z_sign))]
                yield Allocation(relevance_part, terms, favour(layer.bias, z_sign))
            return
        # The part of c that has the sign s is (c + s|c|) / 2, which takes three passes in place of eight.
        plain = 1 + self.gamma / 2
        by_size = z.new_tensor(self.gamma / 2).copysign(z)
        sizes = Term(x.abs(), layer.weight.abs(), by_size)
        total = layer.forward(sizes.x, sizes.weight).add_(layer.bias.abs()).mul_(by_size).add_(z, alpha=plain)
        bias = plain * layer.bias + by_size * layer.bias.abs()
        yield Allocation(relevance, [Term(x, layer.weight, plain), sizes], bias, total)


@dataclass(frozen=True)
class AlphaBeta(Rule):
    """LRP-αβ: shares relevance among the positive and the negative contributions separately.

    The rule's name in `lrp` is ``"alpha_beta"``.

    Parameters
    ----------
    alpha : float, default=2.0
        The positive contributions share `alpha` times a unit's relevance, and the negative ones ``1 - alpha`` times;
        at least 1.

    References
    ----------
    Bach and others (2015), "On pixel-wise explanations for non-linear classifier decisions by layer-wise relevance
    propagation".

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import AlphaBeta, lrp
    >>> net = torch.nn.Linear(2, 1, bias=False)
    >>> net.weight.data = torch.tensor([[4.0, -1.0]])
    >>> lrp(net, [[1.0, 1.0]], rule=AlphaBeta(2.0)).values
    array([[ 6., -3.]])
    """

    name = "alpha_beta"

    alpha: float = 2.0

    def __post_init__(self) -> None:
        _check_at_least("alpha", self.alpha, 1)

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        x_parts = _split_by_sign(x, x)
        for sign, factor in ((1, self.alpha), (-1, 1 - self.alpha)):
            if factor != 0:
                terms = [
                    Term(x_part, _signed_part(layer.weight, sign * x_sign)) for x_sign, x_part in x_parts
                ]
                yield Allocation(factor * relevance, terms, _signed_part(layer.bias, sign))


@dataclass(frozen=True)
class ZPlus(Rule):
    """The z⁺ rule: shares relevance among the positive contributions only.

    It equals ``AlphaBeta(1)``. The rule's name in `lrp` is ``"z_plus"``.

    References
    ----------
    Montavon and others (2017), "Explaining nonlinear classification decisions with deep Taylor decomposition".

    Examples
    --------
    >>> import torch
    >>> from xai_widgets.deep import ZPlus, lrp
    >>> net = torch.nn.Linear(2, 1, bias=False)
    >>> net.weight.data = torch.tensor([[4.0, -1.0]])
    >>> lrp(net, [[1.0, 1.0]], rule=ZPlus()).values
    array([[3., 0.]])
    """

    name = "z_plus"

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        return AlphaBeta(1)._allocations(layer, x, z, relevance)


@dataclass(frozen=True)
class Bounded(Rule):
    """The zᴮ rule, for a first layer whose inputs lie between bounds, as pixels do.

    An input contributes ``(x - low) * weight`` where its weight is positive, and ``(x - high) * weight`` where it is
    negative. The bias takes no share. This is the default for a first convolution on pictures. If it is given as the
    only rule, later layers take `ZPlus`. The rule's name in `lrp` is ``"bounded"``.

    Parameters
    ----------
    low, high : float, array-like or None, default=None
        The bounds, in the units of the inputs that `lrp` is given. An array must broadcast to the inputs' shape.
        None takes each input's own least, or greatest, value.

    References
    ----------
    Montavon and others (2017), "Explaining nonlinear classification decisions with deep Taylor decomposition".

    Examples
    --------
    The second input is 0 and still gets relevance, because a higher value would have lowered the score.

    >>> import torch
    >>> from xai_widgets.deep import Bounded, lrp
    >>> net = torch.nn.Linear(2, 1, bias=False)
    >>> net.weight.data = torch.tensor([[3.0, -1.0]])
    >>> lrp(net, [[1.0, 0.0]], rule=Bounded(low=0, high=1)).values
    array([[2.25, 0.75]])
    """

    name = "bounded"

    low: Any = None
    high: Any = None

    def _allocations(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Allocation]:
        terms = [
            Term(x - self.low, _signed_part(layer.weight, 1)),
            Term(x - self.high, _signed_part(layer.weight, -1)),
        ]
        yield Allocation(relevance, terms, bias=0.0)


def apply_rule(rule: Rule, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> tuple[Tensor, Tensor]:
    """Shares the relevance of a layer's output `z`. Returns that of its input `x`, and that of each unit's bias."""
    to_input = []
    to_bias = []
    for allocation in rule._allocations(layer, x, z, relevance):
        total = allocation.total
        if total is None:
            first, *others = allocation.terms
            total = layer.forward(first.x, first.weight).add_(allocation.bias)
            for term in others:
                total = total + layer.forward(term.x, term.weight)
        ratio = safe_divide(allocation.relevance, total, allocation.epsilon)
        for term in allocation.terms:
            gradient = layer.backward(ratio if term.factor is None else ratio * term.factor, term.weight)
            gradient = gradient.sum_to_size(x.shape)
            to_input.append(gradient.mul_(term.x))
        to_bias.append(ratio.mul_(allocation.bias))
    return reduce(Tensor.add_, to_input), reduce(Tensor.add_, to_bias)


def safe_divide(relevance: Tensor, total: Tensor, epsilon: float = 0.0) -> Tensor:
    """Relevance per unit of `total`, whose magnitude is raised by `epsilon`. A total of zero passes nothing on."""
    if epsilon:
        total = total.add(total.sign(), alpha=epsilon)
    return (relevance / total).nan_to_num_(nan=0, posinf=0, neginf=0)


def _signed_part(values: Tensor, sign: int) -> Tensor:
    """The values of that sign, and zero elsewhere."""
    return values.clamp(min=0) if sign > 0 else values.clamp(max=0)


def _split_by_sign(values: Tensor, signs: Tensor) -> list[tuple[int, Tensor]]:
    """The values where `signs` is not negative, and those where it is, each with that sign.

    The second part is left out if it is all zero, as it is behind a ReLU. That saves passes through the layer.
    """
    if signs is values and values.min() >= 0:
        return [(1, values)]
    minus_one_where_negative = signs.clamp(max=0).sign_()  # arithmetic is faster here than `torch.where`
    where_negative = minus_one_where_negative.mul_(values).neg_()
    low, high = where_negative.aminmax()
    if not (low or high):
        return [(1, values)]
    return [(1, values - where_negative), (-1, where_negative)]


def _check_at_least(name: str, value: float, least: int) -> None:
    if not (isfinite(value) and value >= least):
        raise ValueError(f"{name} must be a number of at least {least}, not {value!r}.")
