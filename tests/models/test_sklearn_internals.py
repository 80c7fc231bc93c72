"""Each private part of scikit-learn that the package relies on, against a public fact."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model, metrics, svm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import RandomizedSearchCV
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import xai_widgets as xw
from xai_widgets.models.adapters import sklearn_internals as internals

X = pd.DataFrame({"a": np.arange(60.0), "kind": pd.Categorical(list("pqr") * 20)})
Y = 1 + X.a + 30 * (X.kind == "q")


def test_the_internals_are_as_the_package_reads_them():
    trees = [
        DecisionTreeRegressor(),
        ensemble.ExtraTreesClassifier(),
        ensemble.RandomForestRegressor(),
        ensemble.GradientBoostingClassifier(),
        ensemble.HistGradientBoostingRegressor(),
        ensemble.IsolationForest(),
    ]
    formats = ["forest"] * 3 + ["gradient boosting", "histogram boosting", None]
    assert [internals.tree_format(each) for each in trees] == formats
    linear = [
        linear_model.Lasso,
        linear_model.Perceptron,
        linear_model.GammaRegressor,
        linear_model.SGDRegressor,
    ]
    assert all(internals.has_linear_base(kind()) for kind in [*linear, svm.LinearSVR])
    assert internals.is_kernel_machine(svm.NuSVC())
    assert internals.fitted_gamma(svm.SVR(gamma="auto").fit(X[["a", "a"]].to_numpy(), Y)) == 0.5
    assert [internals.is_single_tree(each) for each in trees[:2]] == [True, False]
    assert internals.is_search(RandomizedSearchCV(svm.SVC(), {}))
    assert internals.is_mixture(GaussianMixture())
    assert internals.is_text_vectorizer(HashingVectorizer())

    encoder = OneHotEncoder(drop="first")
    columns = make_column_transformer((encoder, ["kind"])).fit(X)
    assert internals.branch_inputs(columns, "onehotencoder") == [1]
    assert internals.dummy_counts(encoder.fit(X[["kind"]])) == [2]
    assert internals.take_columns(X, [1]).columns.tolist() == ["kind"]

    poisson = linear_model.PoissonRegressor().fit(X[["a"]], Y)
    assert_allclose(np.exp(internals.link_scale_predictor(poisson)(X[["a"]])), poisson.predict(X[["a"]]))
    boosting = ensemble.GradientBoostingRegressor(n_estimators=1).fit(X[["a"]], Y)
    assert_allclose(internals.boosting_intercepts(boosting), Y.mean())
    tree = boosting.estimators_[0, 0]
    assert_allclose(internals.tree_nodes(tree.tree_)["threshold"], tree.tree_.threshold)
    assert internals.category_counts(tree) is None

    histogram = ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=2, min_samples_leaf=2).fit(
        X, Y
    )
    assert_allclose(np.exp(internals.link_scale_predictor(histogram)(X)).ravel(), histogram.predict(X))
    assert_allclose(np.exp(internals.histogram_intercepts(histogram)), Y.mean())
    assert internals.category_encoder(histogram).categories_[0].tolist() == list("pqr")
    [[first], [_]] = internals.histogram_stages(histogram)
    assert first.nodes["count"][0] == len(X)
    assert len(first.left_categories) == first.nodes["is_categorical"].sum() > 0

    f1, auc, r2 = map(metrics.get_scorer, ["f1", "roc_auc", "r2"])
    assert internals.scorer_metric(f1) is metrics.f1_score
    assert internals.scorer_metric(lambda model, X, y: 0) is None
    assert [internals.scores_labels(each) for each in (f1, auc, r2)] == [True, False, True]
    assert [internals.is_classification_metric(each) for each in (f1, r2)] == [True, False]


def test_only_the_adapters_ask_what_library_a_model_comes_from():
    package = Path(xw.__file__).parent
    pattern = re.compile(r"comes_from\(|from sklearn\S* import .*\b_|from sklearn\S*\._")
    folders = {path.parent for path in package.rglob("*.py") if pattern.search(path.read_text())}
    assert folders == {package / "models" / "adapters", package / "deep" / "adapters"}
