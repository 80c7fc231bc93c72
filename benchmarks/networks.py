"""Deep SHAP beside shap and Captum, and LRP beside Captum and zennit."""

import sys
from collections.abc import Iterator
from copy import deepcopy
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import shap
import torch
from captum.attr import LRP, DeepLiftShap
from torch import nn

from tests.support.networks import Custom, mnist
from xai_widgets.deep import deep_shap, lrp
from xai_widgets.methods.result import counted

from .measure import THREADS, Line, agree, race, timed, timed_in_turns


def by_zennit(
    zennit: Any, net: nn.Module, composite: Any, images: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    with zennit.attribution.Gradient(net, composite) as attribute:
        return attribute(images, lambda scores: scores * torch.eye(10)[labels])[1]


def run() -> Iterator[Line]:
    # zennit imports torchvision for helpers that are not used here, and PyPI's does not load beside the CPU torch.
    sys.modules.update({f"torchvision{part}": MagicMock() for part in ("", ".models", ".models.resnet")})
    import zennit

    torch.set_num_threads(THREADS)
    net, images, labels = mnist()
    inputs = images[:10]
    background = images[-124:]
    our_time, result = timed(lambda: deep_shap(net, inputs, background))
    shap_time, values = timed(lambda: shap.DeepExplainer(deepcopy(net), background).shap_values(inputs))
    agree("shap", result.values, np.moveaxis(values, -1, 1), 0.005)
    captum_time, values = timed(
        lambda: [DeepLiftShap(net).attribute(inputs, background, k) for k in range(10)]
    )
    gap = np.abs(torch.stack(values, dim=1).detach().numpy() - result.values).max()
    captum_label = f"Captum (differs by {gap:.2f})" if gap > 0.005 else "Captum"
    peers = {"shap": shap_time, captum_label: captum_time}
    yield race("Deep SHAP on MNIST: 10 digits × 10 classes, background of 124", our_time, peers, 2)

    for count in (1, 10, 100, 1_000):
        yield from compare_lrp(zennit, net, images[:count].clone(), labels[:count])


def compare_lrp(
    zennit: Any, net: nn.Sequential, images: torch.Tensor, labels: torch.Tensor
) -> Iterator[Line]:
    # Captum has no rule for a Flatten module.
    flat = Custom(lambda wrapper, x: wrapper.dense(wrapper.early(x).flatten(1)), early=net[:7], dense=net[8:])
    rules = [(nn.ReLU, zennit.rules.Pass()), ((nn.Conv2d, nn.Linear), zennit.rules.Epsilon())]
    plain = zennit.composites.LayerMapComposite(rules)
    mixed = zennit.composites.EpsilonGammaBox(0.0, 1.0)
    calls = {
        "epsilon": lambda: lrp(net, images, labels, rule="epsilon").values,
        "Captum": lambda: LRP(flat).attribute(images, labels).detach().numpy(),
        "zennit": lambda: by_zennit(zennit, net, plain, images, labels).detach().numpy(),
        "auto": lambda: lrp(net, images, labels),
        "mixed": lambda: by_zennit(zennit, net, mixed, images, labels),
    }
    for peer in ("Captum", "zennit"):  # a unit whose sum is nearly zero makes a few digits differ
        gap_per_digit = np.abs(calls["epsilon"]() - calls[peer]()).max(axis=(1, 2, 3))
        agree(peer, np.median(gap_per_digit), 0, 0.001)
    best = dict(zip(calls, timed_in_turns(list(calls.values()), 10), strict=True))
    digits = counted(len(images), "digit")
    peers = {"Captum": best["Captum"], "zennit": best["zennit"]}
    yield race(f"LRP, epsilon rule, {digits}", best["epsilon"], peers, 1)
    yield race(f"LRP, default rules, {digits}", best["auto"], {"zennit's EpsilonGammaBox": best["mixed"]}, 1)
