"""The user's network is left as it was, and bad input is refused."""

import threading
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tests.support.networks import Custom, normal, seeded, spelled
from xai_widgets.deep import deep_shap, expected_gradients, lrp

METHODS = {
    "deep_shap": lambda net, x: deep_shap(net, x, x[1:] + 1),
    "expected_gradients": lambda net, x: expected_gradients(net, x, x[1:] + 1),
    "lrp": lambda net, x: lrp(net, x, 0),
}
each_method = pytest.mark.parametrize("explain", METHODS.values(), ids=METHODS)


class Untidy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.ReLU())
        self.head = nn.utils.parametrizations.weight_norm(nn.Linear(5, 2))
        self.features = lambda x: self.body(x.relu_())
        self.lock = threading.Lock()
        self.fails = False

    def forward(self, x):
        self.kept = self.features(x)
        assert not self.fails, "on purpose"
        return self.head(self.kept)


@each_method
@pytest.mark.parametrize("fails", [False, True])
def test_the_network_and_the_inputs_are_left_as_they_were(explain, fails):
    net = seeded(Untidy).train()
    x = normal(3, 4)
    net.head.eval()
    net.body[0].register_forward_hook(lambda *_: None)
    net(x.clone()).sum().backward()
    net.body[0].bias.requires_grad_(False)

    def state():
        return (
            [
                (m.training, len(m._forward_hooks), len(m._backward_hooks), len(vars(m)))
                for m in net.modules()
            ],
            [(p.requires_grad, p.grad.tolist()) for p in net.parameters()],
            [value.tolist() for value in (*net.state_dict().values(), x, net.kept, torch.get_rng_state())],
        )

    before = state()
    net.fails = fails
    if fails:
        with pytest.raises(ValueError, match="raised AssertionError: on purpose"):
            explain(net, x)
        assert state() == before
    else:
        result = explain(net, x)
        assert state() == before
        np.testing.assert_allclose(
            result.prediction.reshape(3, -1)[:, 0], net.eval()(x.clone())[:, 0].detach()
        )


@each_method
@pytest.mark.filterwarnings("ignore:.*torch.jit.*")
def test_dtypes_containers_and_grad_modes_change_nothing(explain):
    net = spelled("modules")
    x = normal(3, 4)
    expected = explain(net, x).values
    for other, data, tolerance in (
        (net, x.numpy()[:, ::-1].copy()[:, ::-1], 1e-12),
        (net, pd.DataFrame(x.numpy()), 1e-12),
        (torch.jit.trace(net, x), x, 1e-12),
        (torch.jit.script(nn.Sequential(net.a, net.first, net.b, net.first, nn.Dropout(), net.c)), x, 1e-12),
        (deepcopy(net).float(), x, 1e-5),
        (deepcopy(net).bfloat16(), x, 0.02),
    ):
        np.testing.assert_allclose(explain(other, data).values, expected, atol=tolerance)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            np.testing.assert_allclose(explain(net, x.clone()).values, expected)


@each_method
@pytest.mark.parametrize(
    ("body", "x", "message"),
    [
        (lambda _, x: F.dropout(x), normal(3, 4), "training=self.training"),
        (lambda _, x: {"scores": x}, normal(3, 4), "as 'logits'"),
        (lambda _, x: x.log(), -9 * normal(3, 4).abs(), "returned NaN"),
        (lambda _, x: x, normal(4), r"x\[None\]"),
        (lambda _, x: x, normal(3, 4).log(), "holds NaN"),
    ],
)
def test_bad_input_is_named(explain, body, x, message):
    with pytest.raises(ValueError, match=message):
        explain(Custom(body), x)


def test_outputs_that_do_not_exist_or_fit_are_refused():
    net = spelled("modules")
    x = normal(3, 4)
    for call in (lambda: lrp(net, x, 3), lambda: deep_shap(net, x, x, outputs=[0, -1])):
        with pytest.raises(ValueError, match=r"There is no output .* Choose from 0, 1, 2"):
            call()
    with pytest.raises(MemoryError, match="outputs="):
        deep_shap(Custom(lambda _, x: x), normal(2, 300_000), normal(1, 300_000))
