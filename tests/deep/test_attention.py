"""The rules for attention and normalising, against their formulas and LXT, and networks of several inputs."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from tests.support.networks import Custom, normal, seeded
from tests.support.pretrained import apart
from xai_widgets.deep import Gamma, deep_shap, expected_gradients, lrp

TINY = {
    "vocab_size": 30,
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.5,
}
TOKENS = {
    "input_ids": torch.tensor([[2, 7, 9, 4, 3], [2, 8, 3, 1, 1]]),
    "attention_mask": torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]),
}


def tiny(kind, attention):
    if kind == "vit":
        config = transformers.ViTConfig(image_size=8, patch_size=4, intermediate_size=16, **TINY)
        auto = transformers.AutoModelForImageClassification
    else:
        sizes = {"hidden_dim": 16} if kind == "distilbert" else {"intermediate_size": 16}
        config = transformers.AutoConfig.for_model(kind, **sizes, **TINY)
        auto = transformers.AutoModelForSequenceClassification
    return seeded(lambda: auto.from_config(config, attn_implementation=attention)).double().eval()


@given(st.integers(0, 1_000))
def test_softmax_products_and_normalising_follow_their_formulas(seed):
    x = normal(1, 6, seed=seed).double()
    values = x[0].numpy()

    shares = np.exp(values) / np.exp(values).sum()
    at_output = 2 * shares * (np.arange(6) == 0)
    result = lrp(Custom(lambda _, x: 2 * x.softmax(1)), x, 0)
    assert result.values[0] == pytest.approx(values * (at_output - shares * at_output.sum()))
    assert result.absorbed.stabilisers[0] == pytest.approx(0, abs=1e-9)

    result = lrp(Custom(lambda _, x: (x[:, None, :3] @ x[:, 3:, None])[:, 0]), x)
    assert result.values[0] == pytest.approx(np.tile(values[:3] * values[3:] / 2, 2))

    by_formula = values * ((np.arange(6) == 0) - 1 / 6) / np.sqrt(values.var() + 1e-5)
    for body in (
        lambda _, x: F.layer_norm(x, (6,)),
        lambda _, x: F.group_norm(x, 1),
        lambda _, x: (x - x.mean(1, keepdim=True)) / (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt(),
    ):
        assert lrp(Custom(body), x, 0).values[0] == pytest.approx(by_formula)


def test_a_fused_block_gets_the_relevance_that_lxt_gives_it_when_spelled_out():
    rules = apart("lxt.explicit.functional")
    block = seeded(
        lambda: Custom(
            lambda net, x: net.head(
                net.norm(
                    x
                    + F.scaled_dot_product_attention(
                        *(part(x)[:, None] for part in net.parts), is_causal=True
                    )[:, 0]
                )[:, -1]
            ),
            parts=nn.ModuleList(nn.Linear(4, 4) for _ in range(3)),
            norm=nn.LayerNorm(4),
            head=nn.Linear(4, 2),
        )
    ).double()
    block.norm.bias.data += 0.3
    x = normal(1, 5, 4).double().requires_grad_()

    def dense(layer, x):
        return rules.linear_epsilon(x, layer.weight, layer.bias, 1e-12)

    query, key, value = (dense(part, x) for part in block.parts)
    scores = rules.mul2(rules.matmul(query, key.mT, False, 1e-12), 0.5)
    weights = rules.softmax(scores.masked_fill(torch.ones(5, 5).triu(1).bool(), -torch.inf), -1)
    mixed = rules.add2(x, rules.matmul(weights, value, False, 1e-12), False, 1e-12)
    logit = dense(block.head, rules.layer_norm(mixed, block.norm.weight, block.norm.bias, 1e-5)[:, -1])[0, 1]
    logit.backward(logit.detach())
    assert lrp(block, x, 1, rule="zero").values == pytest.approx(x.grad.numpy(), rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("kind", ["distilbert", "bert", "roberta", "vit"])
def test_fused_and_plain_attention_agree_and_add_up(kind):
    inputs = {"pixel_values": normal(2, 3, 8, 8).double()} if kind == "vit" else TOKENS
    name = next(iter(inputs))
    logits = tiny(kind, "eager")(**inputs).logits.detach().numpy()
    fused, plain = (lrp(tiny(kind, attention), inputs, 1) for attention in ("sdpa", "eager"))
    assert fused.values[name].shape == inputs[name].shape
    assert fused.values[name] == pytest.approx(plain.values[name], rel=1e-3, abs=1e-5)
    assert fused.values[name].reshape(2, -1).sum(axis=1) + fused.absorbed.sum(
        axis=1
    ).to_numpy() == pytest.approx(logits[:, 1], abs=1e-5)
    if kind != "vit":
        assert np.abs(fused.absorbed.stabilisers).max() < 0.01
        assert not fused.values[name][1, 3:].any() and not fused.values["attention_mask"].any()

    first = {key: value[:1] for key, value in inputs.items()}
    result = deep_shap(tiny(kind, "sdpa"), first, first | {name: first[name].flip(-1)})
    assert result.values[name][0].reshape(2, -1).sum(axis=1) + result.base_value == pytest.approx(
        logits[0], abs=1e-5
    )


def test_torchs_own_encoder_is_explained():
    layer = seeded(lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True))
    net = Custom(lambda net, x: net.layer(x)[:, 0], layer=layer).double().eval()
    x = normal(3, 5, 4).double()
    result = lrp(net, x, 2)
    assert result.prediction == pytest.approx(net(x)[:, 2].detach().numpy())
    assert result.values[1:2] == pytest.approx(lrp(net, x[1:2], 2).values)


def test_gamma_on_signed_inputs_favours_contributions_with_the_sign_of_their_sum():
    net = seeded(lambda: nn.Linear(6, 3)).double()
    x = normal(1, 6).double()
    for output, z in enumerate(net(x)[0].tolist()):
        parts = torch.cat([x[0] * net.weight[output], net.bias[output, None]]).detach().numpy()
        favoured = parts * np.where(parts * z > 0, 1.5, 1)
        assert lrp(net, x, output, rule=Gamma(0.5)).values[0] == pytest.approx(
            z * favoured[:6] / favoured.sum()
        )


class TwoInputs(nn.Module):
    def __init__(self, answer):
        super().__init__()
        self.left = nn.Linear(3, 2, bias=False)
        self.table = nn.Embedding(5, 2)
        self.answer = answer

    def forward(self, numbers, tokens):
        return self.answer(self.left(numbers) + self.table(tokens).sum(1))


@pytest.mark.parametrize("answer", [lambda z: (z, z.sum()), lambda z: (z.sum(), z), lambda z: {"logits": z}])
def test_several_inputs_and_wrapped_outputs(answer):
    net = seeded(lambda: TwoInputs(answer))
    inputs = (normal(2, 3), torch.tensor([[1, 4], [0, 2]]))
    background = (torch.zeros(1, 3), torch.tensor([[3, 3]]))
    numbers = (inputs[0] * net.left.weight[1]).detach().numpy()
    tokens = net.table.weight[:, 1].detach().numpy()
    by_name = lrp(net, {"tokens": inputs[1], "numbers": inputs[0]}, 1, rule="zero").values
    assert by_name["numbers"] == pytest.approx(numbers, abs=1e-5)
    assert by_name["tokens"] == pytest.approx(tokens[inputs[1]], abs=1e-5)
    for explain in (deep_shap, expected_gradients):
        result = explain(net, inputs, background, outputs=1)
        assert result.values[0][:, 0] == pytest.approx(numbers, abs=1e-5)
        assert result.values[1][:, 0] == pytest.approx(tokens[inputs[1]] - tokens[3], abs=1e-5)
    assert len(result.plot(row=1).patches) == 5


def test_dense_layers_and_pooling_that_arrive_whole_as_on_apples_gpus():
    def whole(net, x):
        with torch._C._AutoDispatchBelowAutograd():  # torch then does not decompose them
            return F.linear(F.max_pool2d(x, 2).view(len(x), -1), net.last.weight, net.last.bias)

    last = seeded(lambda: nn.Linear(4, 2))
    plain = nn.Sequential(nn.MaxPool2d(2), nn.Flatten(), last)
    x = normal(3, 1, 4, 4)
    assert lrp(Custom(whole, last=last), x).values == pytest.approx(lrp(plain, x).values)
    assert deep_shap(Custom(whole, last=last), x, -x).values == pytest.approx(deep_shap(plain, x, -x).values)
