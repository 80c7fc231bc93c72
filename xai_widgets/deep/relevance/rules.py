"""LRP's rules: how one layer shares each unit's relevance among its inputs.

Each is Rⱼ = Σₖ zⱼₖ / (Σⱼ zⱼₖ + bₖ) · Rₖ, for its own idea of the contribution zⱼₖ and the bias bₖ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import isfinite
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from xai_widgets.deep.graph.operations import Layer

Term = tuple[Tensor, Tensor]
"""An input and a weight, whose products are contributions."""


class Part(NamedTuple):
    """Relevance to share in proportion to some contributions."""

    relevance: Tensor
    terms: Sequence[Term]
    bias: Tensor | float
    total: Tensor | None = None
    """Contributions plus bias, where the forward pass has them already."""
    epsilon: float = 0.0


class Rule:
    name: ClassVar[str]

    def __str__(self) -> str:
        return " ".join(
            [self.name, *(f"{value:g}" for value in vars(self).values() if isinstance(value, int | float))]
        )

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        raise NotImplementedError


@dataclass(frozen=True)
class Zero(Rule):
    """Contributions as they are. In a ReLU network this is gradient × input."""

    name = "zero"

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        yield Part(relevance, [(x, layer.weight)], layer.bias, z)


@dataclass(frozen=True)
class Epsilon(Rule):
    """Adds `epsilon` to the size of each sum, which damps units whose contributions nearly cancel."""

    name = "epsilon"

    epsilon: float = 1e-6

    def __post_init__(self) -> None:
        _check("epsilon", self.epsilon, 0)

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        yield Part(relevance, [(x, layer.weight)], layer.bias, z, self.epsilon)


@dataclass(frozen=True)
class Gamma(Rule):
    """Contributions with the sign of their sum count 1 + `gamma` times."""

    name = "gamma"

    gamma: float = 0.25

    def __post_init__(self) -> None:
        _check("gamma", self.gamma, 0)

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        def favoured(values: Tensor, sign: int) -> Tensor:
            return values + self.gamma * _side(values, sign)

        for sign, own in _signed(z, relevance):
            terms = [(side, favoured(layer.weight, sign * way)) for way, side in _signed(x, x)]
            yield Part(own, terms, favoured(layer.bias, sign))


@dataclass(frozen=True)
class AlphaBeta(Rule):
    """Positive contributions share `alpha` times the relevance, and negative ones 1 − `alpha` times."""

    name = "alpha_beta"

    alpha: float = 2.0

    def __post_init__(self) -> None:
        _check("alpha", self.alpha, 1)

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        for sign, weight in ((1, self.alpha), (-1, 1 - self.alpha)):
            if weight:
                terms = [(side, _side(layer.weight, sign * way)) for way, side in _signed(x, x)]
                yield Part(weight * relevance, terms, _side(layer.bias, sign))


@dataclass(frozen=True)
class ZPlus(Rule):
    """Positive contributions only: deep Taylor decomposition."""

    name = "z_plus"

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        return AlphaBeta(1).parts(layer, x, z, relevance)


@dataclass(frozen=True)
class Bounded(Rule):
    """For a first layer, whose inputs lie between `low` and `high`: by default each input's own extremes."""

    name = "bounded"

    low: Any = None
    high: Any = None

    def parts(self, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> Iterator[Part]:
        terms = [(x - self.low, _side(layer.weight, 1)), (x - self.high, _side(layer.weight, -1))]
        yield Part(relevance, terms, 0.0)


def shared(rule: Rule, layer: Layer, x: Tensor, z: Tensor, relevance: Tensor) -> tuple[Tensor, Tensor]:
    """The inputs' relevance, and what each unit's bias absorbed."""
    passed = []
    absorbed = []
    for own, terms, bias, total, epsilon in rule.parts(layer, x, z, relevance):
        if total is None:
            total = sum((layer.forward(*term) for term in terms[1:]), layer.forward(*terms[0]).add_(bias))
        ratio = divided(own, total, epsilon)
        passed += [layer.backward(ratio, weight).sum_to_size(x.shape).mul_(side) for side, weight in terms]
        absorbed.append(ratio.mul_(bias))
    return reduce(Tensor.add_, passed), reduce(Tensor.add_, absorbed)


def divided(relevance: Tensor, total: Tensor, epsilon: float = 0.0) -> Tensor:
    """A sum of exactly zero passes nothing on."""
    return (relevance / (total.add(total.sign(), alpha=epsilon) if epsilon else total)).nan_to_num_(0, 0, 0)


def _side(values: Tensor, sign: int) -> Tensor:
    return values.clamp(min=0) if sign > 0 else values.clamp(max=0)


def _signed(signs: Tensor, values: Tensor) -> list[tuple[int, Tensor]]:
    """The values where `signs` is positive, and where it is negative. Behind a ReLU the second is spared."""
    if signs is values and values.min() >= 0:
        return [(1, values)]
    negative = signs.clamp(max=0).sign_().mul_(values).neg_()
    if not any(negative.aminmax()):
        return [(1, values)]
    return [(1, values - negative), (-1, negative)]


def _check(name: str, value: float, least: int) -> None:
    if not (isfinite(value) and value >= least):
        raise ValueError(f"{name} must be a number of at least {least}, not {value!r}.")
