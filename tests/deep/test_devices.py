"""A GPU gives what the CPU gives. These run only where there is one."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from tests.support.networks import Custom, normal, resnet18, seeded
from xai_widgets.deep import deep_shap, expected_gradients, lrp

DEVICE = torch.accelerator.current_accelerator(check_available=True)
pytestmark = pytest.mark.skipif(DEVICE is None, reason="needs a GPU")


def attending():
    def body(net, x):
        heads = (part(net.norm(x)).view(len(x), -1, 2, 16).transpose(1, 2) for part in net.parts)
        mixed = F.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(x.shape)
        return net.head(net.rms(x + mixed)[:, 0])

    parts = nn.ModuleList(nn.Linear(32, 32) for _ in range(3))
    return Custom(body, parts=parts, norm=nn.LayerNorm(32), rms=nn.RMSNorm(32), head=nn.Linear(32, 2))


def gap(values, on_cpu):
    return np.linalg.norm(values - on_cpu) / np.linalg.norm(on_cpu)


@pytest.mark.parametrize("name", ["attention", "resnet"])
def test_every_method_gives_what_it_gives_on_the_cpu(name):
    net = (seeded(attending) if name == "attention" else resnet18()).float()
    x = normal(2, 8, 32) if name == "attention" else normal(2, 3, 64, 64)
    moved = deepcopy(net).to(DEVICE)
    assert gap(lrp(moved, x, 1).values, lrp(net, x, 1).values) < 0.05
    for explain in (deep_shap, expected_gradients):
        assert (
            gap(explain(moved, x, 0 * x[:1], outputs=1).values, explain(net, x, 0 * x[:1], outputs=1).values)
            < 0.05
        )


@pytest.mark.skipif(DEVICE is None or DEVICE.type != "cuda", reason="needs CUDA")
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION", "MATH"])
def test_every_attention_kernel_is_followed_in_half_precision(backend):
    net = seeded(attending)
    x = normal(2, 8, 32)
    on_cpu = lrp(net, x, 1).values
    with sdpa_kernel(getattr(SDPBackend, backend)):
        assert gap(lrp(deepcopy(net).to(DEVICE, torch.float16), x, 1).values, on_cpu) < 0.05
