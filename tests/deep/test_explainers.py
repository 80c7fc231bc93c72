"""Networks through `explain` and `explain_images`."""

import numpy as np
import pandas as pd
import pytest
import skorch
import torch
from torch import nn

import xai_widgets as xw
from tests.support.networks import Custom, mnist, normal, seeded, spelled
from xai_widgets.deep import deep_shap, lrp

X = pd.DataFrame(normal(40, 4).numpy(), columns=list("abcd")).assign(d=np.arange(40) % 3)
ROWS = torch.tensor(X.to_numpy())


def test_a_network_on_a_table_reaches_every_tab():
    net = spelled("in place").float().train()
    y = net(ROWS.float()).argmax(1).numpy()
    ex = xw.explain(net, X, y, output=2)
    logits = net(ROWS.float()).detach()
    result = ex.shap()
    assert (result.method, result.units) == ("exact", "logit")
    np.testing.assert_allclose(result.base_value + result.values.sum(axis=1), logits[:, 2], atol=1e-6)
    np.testing.assert_allclose(ex.shap(scale="response").prediction, logits.softmax(1)[:, 2], atol=1e-6)
    dashboard = xw.Dashboard(ex)
    for tab in dashboard._tab_names():
        dashboard.tab = tab
    assert len(dashboard.wait().views) == 15
    assert net.training


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Sigmoid()], ids=["logit", "sigmoid"])
def test_one_output_serves_two_classes(ending):
    net = seeded(lambda: nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 1), ending))
    ex = xw.explain(net, X, X.a > 0, background=X[:7], groups={"bc": ["b", "c"]})
    np.testing.assert_allclose(ex.shap(scale="response").prediction, net[:3](ROWS).sigmoid()[:, 0].detach())
    expected = deep_shap(net, ROWS, ROWS[:7]).values[:, 0] @ np.eye(3)[[0, 1, 1, 2]]
    for output, sign in ((1, 1), (0, -1)):
        result = ex.shap(method="deep", output=output)
        np.testing.assert_allclose(result.values, sign * expected, atol=1e-12)
        np.testing.assert_allclose(result.base_value + result.values.sum(axis=1), result.prediction)
        assert not result.exact


def test_more_training_is_noticed():
    net = spelled("modules")
    ex = xw.explain(net, X)
    pictures = xw.explain_images(Custom(lambda n, x: n.net(x.flatten(1)), net=net), normal(2, 2, 2))
    before = ex.shap().prediction, pictures.shap(0).prediction
    net.c.bias.data += 1
    np.testing.assert_allclose(ex.shap().prediction, before[0] + 1)
    np.testing.assert_allclose(pictures.shap(0).prediction, before[1] + 1)


def test_what_a_network_cannot_take_is_named():
    with pytest.raises(ValueError, match="column 'd' holds other things"):
        xw.explain(spelled("modules"), X.assign(d="word"))
    with pytest.raises(ValueError, match="not a PyTorch network"):
        xw.explain(lambda rows: rows.a, X).shap(method="deep")
    with pytest.raises(ValueError, match="after your transforms"):
        xw.explain_images(mnist()[0], np.zeros((2, 1, 28, 28), np.uint8))
    with pytest.raises(TypeError, match=r"torch\.nn\.Module itself"):
        xw.ImagePlot(xw.explain_images(lambda batch: batch.mean(axis=(1, 2)), np.eye(8)), method="lrp")


def test_pictures_get_the_same_numbers_as_the_functions_give():
    net, images, _ = mnist()
    names = list("ABCDEFGHIJ")
    ex = xw.explain_images(net, images[:3], images[-20:], class_names=names)
    np.testing.assert_allclose(ex.shap(1).values, deep_shap(net, images[1:2], images[-20:]).values[0])
    np.testing.assert_allclose(ex.lrp(1, output="C").values, lrp(net, images[1:2], 2).values[0])
    local = ex.lime(1)
    assert local.prediction == pytest.approx(net(images[1:2]).softmax(1).max().item(), abs=1e-5)
    assert local.output == ex.lrp(1).output == names[net(images[1:2]).argmax()]


def test_a_deletion_curve_is_what_the_network_says_without_those_pixels():
    net, images, _ = mnist()
    ex = xw.explain_images(net, images[:6])
    curves = ex.deletion(0)
    label = ex.lrp(0).output
    image = images[0].flatten().clone()
    image[np.argsort(-ex.lrp(0).values.ravel())[:78]] = 0
    assert curves.lrp[0.1] == pytest.approx(
        net(image.view(1, 1, 28, 28)).softmax(1)[0, label].item(), abs=1e-5
    )
    areas = sum(ex.deletion(i).mean() for i in range(6))
    assert areas.drop("random").max() < 0.6 * areas.random


def test_a_view_falls_back_for_an_operation_without_a_rule_and_says_so():
    net = seeded(lambda: nn.Sequential(nn.Flatten(), Custom(lambda _, x: x.sort(1).values), nn.Linear(64, 3)))
    ex = xw.explain_images(net, normal(2, 8, 8), normal(4, 8, 8, seed=1))
    assert "expected gradients" in ex.shap(0).caption and "sort" in ex.shap(0).note
    grid = xw.ImagePlot(ex).wait()._data["grid"]
    assert list(grid["rows"][1]["maps"]) == ["shap", "lime"]
    assert "sort" in grid["refusals"]["lrp"]


def test_a_skorch_net_that_was_fitted_on_an_array_takes_the_named_frame():
    cells = X.to_numpy(np.float32)
    module = seeded(lambda: nn.Sequential(nn.Linear(4, 2), nn.Softmax(1))).float()
    net = skorch.NeuralNetClassifier(module, max_epochs=1, train_split=None, verbose=0)
    net.fit(cells, (X.a > 0).to_numpy(np.int64))
    result = xw.explain(net, X).shap()
    assert list(result.values.columns) == list(X.columns)
    np.testing.assert_allclose(
        result.base_value + result.values.sum(axis=1), net.predict_proba(cells)[:, 1], atol=1e-6
    )
