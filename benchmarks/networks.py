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

from tests.networks import Custom, mnist
from xai_widgets.deep import deep_shap, lrp

from .measure import THREADS, Line, agree, race, timed

# zennit imports torchvision for helpers that are not used here, and PyPI's does not load beside the CPU build of torch.
sys.modules.update(
    dict.fromkeys(("torchvision", "torchvision.models", "torchvision.models.resnet"), MagicMock())
)

from zennit.attribution import Gradient
from zennit.composites import EpsilonGammaBox, LayerMapComposite
from zennit.rules import Epsilon, Pass


def by_zennit(net: nn.Module, composite: Any, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    with Gradient(net, composite) as attribute:
        return attribute(images, lambda scores: scores * torch.eye(10)[labels])[1]


def run() -> Iterator[Line]:
    torch.set_num_threads(THREADS)
    net, images, labels = mnist()
    inputs, background = images[:10], images[-124:]
    ours, result = timed(lambda: deep_shap(net, inputs, background))
    by_shap, values = timed(lambda: shap.DeepExplainer(deepcopy(net), background).shap_values(inputs))
    agree("shap", result.values, np.moveaxis(values, -1, 1), 0.005)
    by_captum, values = timed(lambda: [DeepLiftShap(net).attribute(inputs, background, k) for k in range(10)])
    gap = np.abs(torch.stack(values, dim=1).detach().numpy() - result.values).max()
    peers = {"shap": by_shap, f"Captum (differs by {gap:.2f})" if gap > 0.005 else "Captum": by_captum}
    yield race("Deep SHAP on MNIST: 10 digits × 10 classes, background of 124", ours, peers, 2)

    # Captum has no rule for a Flatten module.
    flat = Custom(lambda own, x: own.dense(own.early(x).flatten(1)), early=net[:7], dense=net[8:])
    plain = LayerMapComposite([(nn.ReLU, Pass()), ((nn.Conv2d, nn.Linear), Epsilon())])
    for count in (1, 10, 1_000):
        some, own, repeats = images[:count].clone(), labels[:count], 10 if count > 10 else 100
        ours, result = timed(lambda: lrp(net, some, own, rule="epsilon"), repeats)  # noqa: B023
        peers = {}
        for name, call in (
            ("Captum", lambda: LRP(flat).attribute(some, own)),  # noqa: B023
            ("zennit", lambda: by_zennit(net, plain, some, own)),  # noqa: B023
        ):
            peers[name], values = timed(call, repeats)
            agree(
                name, np.median(np.abs(result.values - values.detach().numpy()).max(axis=(1, 2, 3))), 0, 0.001
            )
        digits = f"{count:,} digit{'s' * (count > 1)}"
        yield race(f"LRP, epsilon rule, {digits}", ours, peers, 1)
        ours = timed(lambda: lrp(net, some, own), repeats)[0]  # noqa: B023
        theirs = timed(lambda: by_zennit(net, EpsilonGammaBox(0.0, 1.0), some, own), repeats)[0]  # noqa: B023
        yield race(f"LRP, bounded, gamma and epsilon rules, {digits}", ours, {"zennit": theirs}, 1)
