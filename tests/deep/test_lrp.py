"""LRP, against its formulas written out with a contribution per input and unit."""

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import LRP
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

import xai_widgets as xw
from tests.support.networks import SPELLINGS, Custom, mnist, normal, resnet18, seeded, spelled
from xai_widgets.deep import AlphaBeta, Bounded, Epsilon, Gamma, NoRuleError, Zero, ZPlus, lrp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RULES = [Zero(), Epsilon(0.1), Gamma(0.5), AlphaBeta(2), ZPlus(), Bounded(-9, 8)]


def shares(rule, x, weight, bias, is_first):
    """(Inputs + the bias) × units."""
    z = np.vstack([x[:, None] * weight, bias])
    up = z.clip(min=0)
    down = z.clip(max=0)

    def normalised(z, extra=0):
        return np.divide(z, z.sum(0) + extra, out=np.zeros_like(z), where=z.sum(0) != 0)

    match rule:
        case Zero():
            return normalised(z)
        case Epsilon(epsilon):
            return normalised(z, epsilon * np.sign(z.sum(0)))
        case Gamma(gamma):
            return normalised(z + gamma * np.where(z.sum(0) > 0, up, down))
        case AlphaBeta(alpha):
            return alpha * normalised(up) - (alpha - 1) * normalised(down)
        case Bounded(low, high) if is_first:
            return normalised(
                np.vstack([z[:-1] - low * weight.clip(min=0) - high * weight.clip(max=0), 0 * bias])
            )
    return normalised(up)


def by_formula(net, x, output, rule):
    """Every layer but an activation is unrolled into a matrix."""
    inputs = [x[None]]
    for layer in net:
        inputs.append(layer(inputs[-1]).detach())
    scores = inputs[-1][0].numpy()
    relevance = np.where(np.arange(len(scores)) == output, scores, 0)
    biases = 0
    for i, layer in reversed(list(enumerate(net))):
        if hasattr(layer, "weight"):
            x = inputs[i]
            bias = layer(0 * x).flatten().detach().numpy()
            weight = torch.autograd.functional.jacobian(layer, x).reshape(len(bias), -1).T.numpy()
            *relevance, absorbed = shares(rule, x.flatten().numpy(), weight, bias, i == 0) @ relevance
            biases += absorbed
    return np.reshape(relevance, inputs[0].shape[1:]), biases


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, 2, 1, groups=2), nn.Tanh(), nn.ConvTranspose2d(4, 2, 2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(18, 6), nn.ELU(), nn.Linear(6, 3)),
    )


@pytest.mark.parametrize("rule", RULES, ids=repr)
@given(seed=st.integers(0, 1_000), output=st.integers(0, 2))
def test_each_rule_is_its_matrix_formula(rule, seed, output):
    net = seeded(convolutional, seed)
    inputs = normal(2, 2, 4, 4, seed=seed)
    result = lrp(net, inputs, output, rule=rule)
    values, biases = by_formula(net, inputs[1], output, rule)
    np.testing.assert_allclose(result.values[1], values, atol=1e-9)
    score = net(inputs)[1, output].item()
    assert result.prediction[1] == pytest.approx(score)
    assert result.absorbed.iloc[1].tolist() == pytest.approx(
        [biases, score - values.sum() - biases], abs=1e-9
    )
    assert result.layers.columns.tolist() == ["output", "7", "5", "2", "0", "input"]
    assert result.layers.iloc[1, -2:].tolist() == pytest.approx([values.sum()] * 2)


@pytest.mark.parametrize("rule", ["zero", "gamma", "alpha_beta"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_how_a_relu_is_written_changes_nothing(spelling, rule):
    net = spelled(spelling)
    plain = spelled("modules")
    if spelling == "transposed":  # its bias is not folded into the layer
        net.a.bias.data.zero_()
        plain.a.bias.data.zero_()
    result, expected = (lrp(each, normal(5, 4), 1, rule=rule) for each in (net, plain))
    np.testing.assert_allclose(result.values, expected.values, atol=1e-12)
    np.testing.assert_allclose(result.absorbed, expected.absorbed, atol=1e-12)


@pytest.mark.parametrize("padding", [0, 1, (2, 0), 3, "same"])
def test_a_grey_pictures_first_layer_takes_any_padding(padding):
    net = seeded(lambda: nn.Sequential(nn.Conv2d(1, 2, (3, 2), padding=padding), nn.ReLU(), nn.Flatten()))
    x = normal(2, 1, 4, 5).requires_grad_()
    gradient = torch.autograd.grad(net(x).amax(1).sum(), x)[0]
    np.testing.assert_allclose(lrp(net, x, rule="zero").values, (gradient * x).detach(), atol=1e-12)


def test_a_residual_sum_is_split_by_contribution():
    net = seeded(lambda: Custom(lambda net, x: x + net.inner(x), inner=nn.Linear(4, 4, bias=False)))
    x = normal(3, 4)
    result = lrp(net, x, 2, rule="zero")
    np.testing.assert_allclose(result.values, (x * (torch.eye(4) + net.inner.weight)[2]).detach())
    np.testing.assert_allclose(result.layers, net(x)[:, [2, 2, 2]].detach())
    np.testing.assert_allclose(result.absorbed, 0, atol=1e-12)


@pytest.mark.parametrize("rule", [*RULES, "auto"], ids=repr)
def test_batch_norm_is_folded(rule):
    net = seeded(
        lambda: nn.Sequential(
            *(nn.Conv2d(2, 5, 3), nn.BatchNorm2d(5), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Linear(20, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 2)),
        )
    )
    fused = nn.Sequential(fuse_conv_bn_eval(*net[:2]), *net[2:5], fuse_linear_bn_eval(*net[5:7]), *net[7:])
    result, expected = (lrp(each, normal(3, 2, 6, 6), 0, rule=rule) for each in (net, fused))
    np.testing.assert_allclose(result.values, expected.values, atol=1e-10)
    np.testing.assert_allclose(result.absorbed, expected.absorbed, atol=1e-10)


def test_normalising_inside_the_network_changes_no_default_map():
    net = seeded(convolutional)
    x = normal(2, 2, 4, 4).clamp(min=0)
    wrapped = Custom(lambda wrapper, x: wrapper.net((x - 0.3) / 0.5).log_softmax(1), net=net)
    result = lrp(wrapped, x, 1)
    np.testing.assert_allclose(result.values, lrp(net, (x - 0.3) / 0.5, 1).values, atol=1e-12)
    assert result.units == "logit"


def test_zero_is_gradient_times_input_in_a_resnet_18():
    net = seeded(type(resnet18()))
    x = normal(1, 3, 64, 64).requires_grad_()
    gradient = torch.autograd.grad(net(x)[0, 281], x)[0]
    np.testing.assert_allclose(lrp(net, x, 281, rule="zero").values, (gradient * x).detach(), atol=1e-12)
    result = lrp(resnet18(), normal(2, 3, 224, 224))
    assert result.rules.value_counts().to_dict() == {
        "gamma 0.25": 19,
        "epsilon 1e-06": 1,
        "bounded": 1,
    }
    assert result.rules["conv1"] == "bounded"
    np.testing.assert_allclose(
        result.values.sum((1, 2, 3)) + result.absorbed.sum(axis=1), result.prediction, 1e-3
    )


def test_mnist_agrees_with_captum_and_does_not_depend_on_the_batch():
    net, images, labels = mnist()
    plain = nn.Sequential(*(layer for layer in net))
    by_captum = LRP(Custom(lambda n, x: n.b(n.a(x).flatten(1)), a=plain[:7], b=plain[8:])).attribute(
        images[:5], labels[:5]
    )
    np.testing.assert_allclose(
        lrp(net, images[:5], labels[:5], rule="zero").values, by_captum.detach(), atol=1e-4
    )
    np.testing.assert_allclose(
        lrp(net, images[:200]).values[150], lrp(net, images[150:151]).values[0], atol=1e-5
    )


def test_rules_go_by_layer_name_then_place_then_kind():
    net = seeded(convolutional)
    x = normal(1, 2, 4, 4)
    rules = lrp(net, x, rule={"7": "zero", "first": "z_plus", "dense": AlphaBeta(3)}).rules
    assert rules.to_dict() == {"0": "z_plus", "2": "gamma 0.25", "5": "alpha_beta 3", "7": "zero"}
    for rule, message in (
        ({"dence": "zero"}, "Did you mean 'dense'"),
        ("gama", "Did you mean 'gamma'"),
        ({"5": "bounded"}, "first layer"),
        (Bounded(0, 1), "outside"),
    ):
        with pytest.raises(ValueError, match=message):
            lrp(net, x, rule=rule)


def test_a_gate_passes_relevance_to_its_signal():
    nets = [
        seeded(lambda middle=middle: nn.Sequential(nn.Linear(4, 6), middle, nn.Linear(6, 2)))
        for middle in (nn.SiLU(), Custom(lambda _, x: x * x.sigmoid()))
    ]
    np.testing.assert_allclose(*(lrp(net, normal(3, 4), 0).values for net in nets))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda _, x: x.cumprod(1), r"cumprod.*expected_gradients"),
        (lambda _, x: 2 * x.log_softmax(1), r"log_softmax.*deep_shap"),
    ],
)
def test_no_rule_is_an_error(body, message):
    with pytest.raises(NoRuleError, match=message):
        lrp(Custom(body), normal(2, 4), 0)


@pytest.mark.parametrize("target", ["sex", "chest_pain", "age"])
def test_a_scikit_learn_pipeline_is_explained_in_its_own_columns(target):
    X = xw.datasets.heart_disease()[0].dropna()
    y = X.pop(target)
    numbers = X.select_dtypes("number").columns
    encode = make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder())
    estimator = MLPRegressor if target == "age" else MLPClassifier
    mlp = estimator(hidden_layer_sizes=(8, 4), max_iter=50, random_state=0)
    model = make_pipeline(encode, mlp).fit(X, y)
    output = None if target == "age" else min(y)
    result = lrp(model, X[:20], output, rule="zero")

    def logit(data):
        for i, (weight, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
            data = (data.clip(min=0) if i else data) @ weight + bias
        return data[:, 0] * (-1 if target == "sex" else 1)

    data = encode.transform(X[:20])
    names = pd.Series(encode.get_feature_names_out()).str.split("__").str[1]
    np.testing.assert_allclose(result.prediction, logit(data))
    for j, name in enumerate(X):
        from_column = (names == name) | names.str.startswith(f"{name}_")
        nudged = data * np.where(from_column, 1 + 1e-7, 1)
        np.testing.assert_allclose(result.values[:, j], (logit(nudged) - logit(data)) / 1e-7, atol=1e-5)
    with pytest.raises(ValueError, match="PCA"):
        lrp(make_pipeline(encode, PCA(3), mlp).fit(X, y), X, output)


def test_a_constant_that_is_written_in_absorbs_its_share():
    mask = torch.tensor([True, False, False])
    result = lrp(Custom(lambda _, x: x.masked_fill(mask, 5).sum(1)), torch.ones(1, 3), 0)
    assert result.values.tolist() == [[0, 1, 1]]
    assert result.absorbed.biases[0] == 5
