"""Deep SHAP and expected gradients."""

from itertools import permutations

import numpy as np
import pytest
import shap
import torch
from captum.attr import DeepLiftShap, IntegratedGradients
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from tests.support.networks import SPELLINGS, Custom, mnist, normal, resnet18, seeded, spelled
from xai_widgets.deep import NoRuleError, deep_shap, expected_gradients
from xai_widgets.deep.graph import network

pytestmark = pytest.mark.filterwarnings("ignore:Setting forward")


def assert_adds_up(result, net, inputs, background, tolerance=1e-9):
    @torch.no_grad()
    def predict(batch):
        return net(batch.clone()).reshape(len(batch), -1)[:, result.outputs].numpy()

    prediction = predict(inputs)
    base_value = predict(background).mean(axis=0)
    totals = result.values.reshape(*prediction.shape, -1).sum(axis=2)
    np.testing.assert_allclose(totals, prediction - base_value, atol=tolerance)
    np.testing.assert_allclose(result.prediction, prediction, atol=tolerance)
    np.testing.assert_allclose(result.base_value, base_value, atol=tolerance)


def by_captum(net, inputs, background, outputs):
    return np.stack([DeepLiftShap(net).attribute(inputs, background, k).detach() for k in outputs], axis=1)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_how_a_relu_is_written_changes_nothing(spelling):
    inputs = normal(5, 4)
    background = normal(7, 4, seed=1)
    result = deep_shap(spelled(spelling), inputs, background)
    np.testing.assert_allclose(
        result.values, by_captum(spelled("modules"), inputs, background, range(3)), atol=1e-9
    )
    assert_adds_up(result, spelled(spelling), inputs, background)


ACTIVATIONS = [
    *(
        nn.ELU(),
        nn.GELU(),
        nn.SiLU(),
        nn.Tanh(),
        nn.Sigmoid(),
        nn.Softplus(),
        nn.Mish(),
        nn.Hardswish(),
        nn.PReLU(),
    ),
    *(nn.LogSigmoid(), nn.RReLU(), nn.ReLU6(inplace=True), nn.SiLU(inplace=True), nn.LeakyReLU(inplace=True)),
    nn.SELU(inplace=True),
    Custom(lambda _, x: x * x.sigmoid()),
    Custom(lambda _, x: torch.where(x > 0, x, 0.1 * x.exp())),
    Custom(lambda _, x: torch.maximum(x, -x / 2)),
]


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=lambda each: type(each).__name__)
def test_an_activation_follows_the_rescale_rule(activation):
    net = seeded(lambda: nn.Sequential(nn.Linear(4, 6), activation, nn.Linear(6, 2)))
    x = normal(1, 4)
    reference = normal(1, 4, seed=1)
    with torch.no_grad():
        slopes = (net[:2](x) - net[:2](reference)) / (net[0](x) - net[0](reference))
        expected = (net[2].weight * slopes) @ net[0].weight * (x - reference)
    np.testing.assert_allclose(deep_shap(net, x, reference).values[0], expected, atol=1e-10)


@pytest.mark.parametrize("activation", [torch.relu, torch.tanh])
def test_changes_that_cancel_keep_their_credit(activation):
    net = Custom(lambda _, x: activation(x[:, 0] - x[:, 1] + 0.5))
    slope = 1 if activation is torch.relu else 1 - np.tanh(0.5) ** 2
    values = deep_shap(net, torch.tensor([[1.0, 1.0], [1.0, 1.0000002]]), torch.zeros(1, 2)).values
    np.testing.assert_allclose(values[:, 0], [[slope, -slope]] * 2, rtol=1e-5)


@pytest.mark.parametrize("combine", [torch.mul, torch.div, torch.maximum, torch.atan2])
def test_two_operands_get_their_shapley_values(combine):
    net = Custom(lambda _, x: combine(x[:, 0], x[:, 1]))
    x, reference = normal(2, 1, 2)
    expected = np.zeros(2)
    for order in permutations(range(2)):
        mixed = reference.clone()
        for j in order:
            before = float(net(mixed))
            mixed[0, j] = x[0, j]
            expected[j] += (float(net(mixed)) - before) / 2
    np.testing.assert_allclose(deep_shap(net, x, reference).values[0, 0], expected)


def test_softmax_of_two_is_the_sigmoid_and_ignores_a_shift():
    inputs = 20 * normal(6, 3)
    background = normal(4, 3, seed=1)
    sigmoid = Custom(lambda _, x: (x[:, 1] - x[:, 0]).sigmoid())
    shifted = Custom(lambda _, x: (x[:, :2] + x[:, 2:]).softmax(1)[:, 1])
    np.testing.assert_allclose(
        *(deep_shap(net, inputs, background).values for net in (sigmoid, shifted)), atol=1e-12
    )


def _filled(net, x):
    out = torch.zeros(len(x), 3, dtype=x.dtype)
    out[:, :2] = net.conv(x).amax(dim=(2, 3))[:, :2]
    out[:, 2] += x.mul_(2).flatten(1).min(dim=1).values
    return out


def _recurrent(net, x):
    return net.gru(x.flatten(1, 2).transpose(0, 1))[1][0]


def _attending(net, x):
    x = x.flatten(1, 2)
    return ((x @ x.mT).softmax(-1) @ x).mean(1)


BODIES = {
    "residual": lambda net, x: (x + net.norm(net.conv(x)).relu()).mean((2, 3)),
    "overlapping pools": lambda net, x: F.max_pool2d(net.conv(x), 3, 2, 1).flatten(1).log_softmax(1),
    "other pools": lambda net, x: F.max_pool1d(F.adaptive_max_pool2d(net.conv(x), 3).flatten(2), 2).sum(1),
    "resizing": lambda net, x: F.avg_pool2d(
        F.interpolate(F.pad(x, (1, 1, 1, 1), "reflect"), 9, mode="bilinear"), 4
    ),
    "gating": lambda net, x: (x * net.conv(x).mean((2, 3), keepdim=True).sigmoid()).sum((2, 3)),
    "branches": lambda net, x: torch.cat([part.tanh().sum((1, 2)) for part in net.conv(x).chunk(3, 1)], 1),
    "filled in place": _filled,
    "time-major GRU": _recurrent,
    "attention": _attending,
}


@pytest.mark.parametrize("body", BODIES)
@given(seed=st.integers(0, 1_000), size=st.sampled_from([1e-6, 1, 30]))
def test_values_add_up(body, seed, size):
    def build():
        return Custom(
            BODIES[body], conv=nn.Conv2d(3, 3, 3, padding=1), norm=nn.BatchNorm2d(3), gru=nn.GRU(4, 2)
        )

    net = seeded(build, seed)
    inputs = size * normal(2, 3, 2, 4, seed=seed)
    background = size * normal(3, 3, 2, 4, seed=seed + 1)
    result = deep_shap(net, inputs, background, outputs=[0, 1])
    assert_adds_up(result, net, inputs, background, 1e-9 * max(1, size))


def test_batches_are_bounded_and_change_nothing(monkeypatch):
    sizes = []
    net = spelled("modules")
    net.register_forward_pre_hook(lambda _, args: sizes.append(len(args[0])))
    inputs = normal(9, 4)
    background = normal(101, 4, seed=1)
    whole = deep_shap(net, inputs, background)
    monkeypatch.setattr(network, "WORKING_BYTES", 30_000)
    sizes.clear()
    np.testing.assert_allclose(deep_shap(net, inputs, background).values, whole.values, atol=1e-12)
    assert max(sizes) < 30
    assert_adds_up(whole, net, inputs, background)


def test_mnist_agrees_with_shap_for_all_ten_classes():
    """Captum is no peer here: behind max pooling its values do not add up."""
    net, images, labels = mnist()
    assert (net(images).argmax(1) == labels).float().mean() > 0.93
    inputs = images[:2]
    background = images[-124:]
    result = deep_shap(net, inputs, background)
    assert result.values.shape == (2, 10, 1, 28, 28)
    assert_adds_up(result, net, inputs, background, 1e-4)
    by_shap = np.moveaxis(
        shap.DeepExplainer(net, background).shap_values(inputs, check_additivity=False), -1, 1
    )
    np.testing.assert_allclose(result.values, by_shap, atol=2e-3)
    assert np.abs(result.values).max() > 0.2


def test_a_resnet_18_adds_up():
    inputs = normal(1, 3, 224, 224).float()
    background = normal(2, 3, 224, 224, seed=1).float()
    result = deep_shap(resnet18(), inputs, background, outputs=[7, 281])
    assert_adds_up(result, resnet18(), inputs, background, 1e-4)
    assert np.abs(result.prediction - result.base_value).min() > 1e-2


NO_RULE = {
    "cumprod": lambda net, x: net.last(x.cumprod(1)),
    "logcumsumexp": lambda net, x: net.last(x.logcumsumexp(1)),
}


@pytest.mark.parametrize("name", NO_RULE)
def test_no_rule_is_an_error_whose_remedy_works(name):
    net = seeded(lambda: Custom(NO_RULE[name], last=nn.Linear(4, 2)))
    inputs = normal(2, 4)
    background = normal(3, 4, seed=1)
    with pytest.raises(NoRuleError, match=f"operation {name}.*expected_gradients"):
        deep_shap(net, inputs, background)
    result = expected_gradients(net, inputs, background)
    paths = [
        [IntegratedGradients(net).attribute(inputs, b[None], k, n_steps=200) for k in (0, 1)]
        for b in background
    ]
    exact = np.mean([np.stack(path, axis=1) for path in paths], axis=0)
    assert (np.abs(result.values - exact) < 4 * result.stderr + 1e-7).all()
    assert result.stderr.max() < 0.02 * np.abs(exact).max()


def test_standard_errors_cover_the_truth():
    net = seeded(lambda: nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)))
    x = 3 * normal(1, 4)
    background = normal(20, 4, seed=1)
    exact = np.mean([IntegratedGradients(net).attribute(x, b[None], 0) for b in background], axis=0)
    runs = [expected_gradients(net, x, background, n_samples=80, seed=seed) for seed in range(150)]
    assert 0.91 < np.mean([np.abs(run.values - exact) < 1.96 * run.stderr for run in runs]) < 0.98


@pytest.mark.parametrize("explain", [deep_shap, expected_gradients])
@pytest.mark.parametrize(
    "body",
    [
        lambda net, x: x.sum(1) + torch.from_numpy(x.detach().numpy() ** 2).sum(1),
        lambda net, x: x.sum(1) + 0.001 * net.table(x[:, 0].long().abs())[:, 0],
        lambda net, x: x.sum(1) if x[0, 0] > 0 else 3 + x.tanh().sum(1),
    ],
    ids=["numpy", "embedding", "branching"],
)
def test_what_cannot_be_followed_is_refused(explain, body):
    net = seeded(lambda: Custom(body, table=nn.Embedding(9, 1)))
    with pytest.raises(NoRuleError, match=r"only calls the network|torch function of its own"):
        explain(net, normal(1, 4).abs() + 1, -normal(1, 4, seed=1).abs())


def test_a_network_that_mixes_its_batch_is_refused():
    with pytest.raises(NoRuleError, match="across the inputs"):
        deep_shap(Custom(lambda _, x: x - x.mean(0)), normal(3, 2), normal(4, 2, seed=1))
