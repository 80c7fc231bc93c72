"""Agreement with shap and with the libraries' own SHAP values, which also pins the covers."""

import catboost
import numpy as np
import pytest
import shap
import xgboost as xgb
from numpy.testing import assert_allclose
from sklearn.inspection import partial_dependence

import xai_widgets as xw
from tests.support import oracles
from tests.support.zoo import WORDS, ZOO, Cat, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def ours(model, X, **options):
    return xw.explain(model, X, **options).shap().values


@pytest.mark.parametrize("name", ["tree", "forest", "forest, weights", "gb", "gb, huber", "hgb"])
def test_shap_agrees_on_paths(name):
    model, X = ZOO[name].build()
    assert_allclose(ours(model, X), shap.TreeExplainer(model).shap_values(X), atol=1e-9)


@pytest.mark.parametrize("name", ["tree", "gb"])
def test_shap_agrees_with_a_background(name):
    model, X = ZOO[name].build()
    X += 0.013  # shap rounds thresholds to float32, and so misroutes values that lie on one
    assert_allclose(ours(model, X, background=X), shap.TreeExplainer(model, X).shap_values(X), atol=1e-6)


@pytest.mark.parametrize(
    "name", ["xgb", "xgb, weights", "xgb, two classes", "xgb, categories", "xgb, dart", "xgb, pruned"]
)
def test_xgboost_agrees(name):
    model, X = ZOO[name].build()
    booster = model.get_booster()
    matrix = xgb.DMatrix(X, enable_categorical=True)
    assert_allclose(ours(model, X), booster.predict(matrix, pred_contribs=True)[:, :-1], atol=1e-5)
    pairs = booster.predict(matrix, pred_interactions=True)[:, :-1, :-1]
    assert_allclose(xw.explain(model, X).shap_interactions().values, pairs, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["lgb", "lgb, categories", "lgb, dart", "lgb, zero is missing", "lgb, two classes"]
)
def test_lightgbm_agrees(name):
    model, X = ZOO[name].build()
    assert_allclose(ours(model, X), model.predict(X, pred_contrib=True)[:, :-1], atol=1e-9)


@pytest.mark.parametrize(
    "name", ["catboost", "catboost, depthwise, no gaps", "catboost, one-hot", "catboost, two classes"]
)
def test_catboost_agrees(name):
    model, X = ZOO[name].build()
    native = model.get_feature_importance(
        catboost.Pool(X, cat_features=model.get_cat_feature_indices()), type="ShapValues"
    )
    assert_allclose(ours(model, X), native[:, :-1], atol=1e-9)


def test_catboost_with_combined_categories_is_read_against_a_background_and_says_why():
    X, signal = table("words")
    model = Cat("Classifier", cat_features=WORDS, iterations=200, depth=3)().fit(X, signal > 0)
    X = X[:9]
    worth = oracles.background_worth(lambda rows: model.predict(rows, "RawFormulaVal"), X, 0, X)
    for output, sign in ((True, 1), (False, -1)):
        result = xw.explain(model, X, output=output).shap([0])
        assert result.method == "tree" and "combine several columns" in result.note
        assert_allclose(result.values.iloc[0], sign * oracles.shapley(worth, 5), atol=1e-12)


def test_scikit_learn_agrees_on_partial_dependence():
    model, X = ZOO["gb, three classes"].build()
    theirs = partial_dependence(model, X, ["age", "dose"], grid_resolution=7, method="brute")
    result = xw.explain(model, X).pdp(("age", "dose"), grid=theirs.grid_values, output=1)
    assert_allclose(result.values, theirs.average[1])
    assert np.sum(result.support.to_numpy()) == len(X)
