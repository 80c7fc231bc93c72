import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer, make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeRegressor

import xai_widgets as xw
from tests.support.zoo import TARGETS, ZOO, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fitted(name):
    X, signal = table(ZOO[name].data)
    return ZOO[name].build()[0], X, TARGETS[ZOO[name].target](signal)


def brute_force(model, X, y, scorer, columns, repeat):
    shuffle = np.random.default_rng([0, repeat]).permutation(len(X))
    moved = X.assign(**{name: X[name].iloc[shuffle].set_axis(X.index) for name in columns})
    return scorer(model, X, y) - scorer(model, moved, y)


@pytest.mark.parametrize(
    ("name", "scoring", "method"),
    [
        ("forest", "r2", "tree"),
        ("tree", "r2", "tree"),  # too large for the kernel for small trees
        ("forest, two outputs", "neg_mean_absolute_error", "tree"),
        ("extra trees", "accuracy", "tree"),
        ("forest, three classes", "f1_macro", "tree"),
        ("hgb, categories", "roc_auc", "tree"),
        ("xgb, three classes", "neg_log_loss", "tree"),
        ("xgb, count:poisson", "neg_mean_poisson_deviance", "tree"),
        ("lgb, categories", "r2", "tree"),
        ("catboost, one-hot", "r2", "tree"),
        ("pipeline, ordinal", make_scorer(recall_score, pos_label="no"), "tree"),
        ("forest", lambda model, X, y: -np.abs(model.predict(X) - y).max(), "brute"),
        ("logistic", "roc_auc", "brute"),
        ("scores only", "accuracy", "brute"),
        ("pipeline, pca", "r2", "brute"),
    ],
)
def test_permutation_importance_equals_brute_force(name, scoring, method):
    model, X, y = fitted(name)
    result = xw.explain(model, X, y).permutation_importance(
        scoring=scoring, repeats=2, groups={"looks": ["colour", "size"]}
    )
    members = {"age": ["age"], "looks": ["colour", "size"], "dose": ["dose"], "visits": ["visits"]}
    expected = [
        [brute_force(model, X, y, get_scorer(scoring), columns, r) for r in range(2)]
        for columns in members.values()
    ]
    assert (result.method, list(result.values.index)) == (method, list(members))
    assert_allclose(result.repeats, expected, atol=1e-5)
    assert_allclose(
        result.values, np.column_stack([np.mean(expected, axis=1), np.std(expected, axis=1)]), atol=1e-5
    )


def test_scikit_learn_agrees_within_the_noise_of_shuffling():
    model, X, y = fitted("gb")
    ours = xw.explain(model, X, y).permutation_importance(repeats=40).values
    theirs = permutation_importance(model, X, y, n_repeats=40, random_state=0)
    assert (
        np.abs(ours["mean"] - theirs.importances_mean) < 4 * np.sqrt(2 / 40) * theirs.importances_std
    ).all()


def test_a_classifiers_own_cutoff_and_class_order_count():
    model, X, y = fitted("logistic")
    strict = FixedThresholdClassifier(model, threshold=0.9).fit(X, y)
    assert (
        xw.explain(strict, X, y).permutation_importance(repeats=1).baseline
        == strict.score(X, y)
        != model.score(X, y)
    )
    model, X, y = fitted("catboost, two classes")
    assert list(model.classes_) == ["yes", "no"]
    assert xw.explain(model, X, y).permutation_importance(scoring="roc_auc", repeats=1).baseline > 0.8


def test_identical_columns_in_a_group_share_one_shuffle():
    X = pd.DataFrame({"a": np.arange(50.0), "b": np.arange(50.0), "c": np.arange(50.0) % 7})
    ex = xw.explain(lambda X: X.a - X.b + X.c, X, X.c.mask(X.a == 3))
    grouped = ex.permutation_importance(groups={"twins": ["a", "b"]})
    assert grouped.values.loc["twins"].tolist() == [0, 0]
    assert "1 row without y left out" in grouped.caption
    assert ex.permutation_importance().values.loc["a", "mean"] > 1


def test_methods_that_need_y_say_so():
    ex = xw.explain(*ZOO["gb"].build())
    for call in (ex.permutation_importance, lambda: xw.ImportancePlot(ex)):
        with pytest.raises(ValueError, match=r"explain\(model, X, y\)"):
            call()
    assert list(ex.compare_importance().columns) == ["shap", "saabas", "gain", "split_count"]
    assert "needs y" in repr(ex.compare_importance())
    assert "importance" not in xw.Dashboard(ex, tab="columns").wait().views


@pytest.mark.parametrize(
    ("extra", "shap", "saabas", "mean_shap", "gain", "splits", "permutation"),
    [
        (0, [30, 30], [20, 40], [20, 20], [1 / 3, 2 / 3], [1, 2], [20, 20]),
        (10, [30, 35], [40, 25], [20, 25], [0.56, 0.44], [2, 1], [20, 25]),
    ],
)
def test_fever_and_cough(extra, shap, saabas, mean_shap, gain, splits, permutation):
    """Lundberg, Erion and Lee (2018), figure 1."""
    X = pd.DataFrame({"fever": [1, 1, 0, 0] * 2000, "cough": [1, 0, 1, 0] * 2000})
    y = 80 * X.fever * X.cough + extra * X.cough
    # A touch of the lower feature makes both children split, and a touch more of the other puts it at the root.
    root, lower = (X.cough, X.fever) if extra else (X.fever, X.cough)
    ex = xw.explain(DecisionTreeRegressor().fit(X, y + 2e-3 * root + 1e-3 * lower), X, y)
    overall = ex.compare_importance()
    local = ex.compare_importance(rows=[0])
    assert_allclose(local[["shap", "saabas"]].T, [shap, saabas], atol=0.01)
    assert_allclose(overall[["shap", "gain", "split_count"]].T, [mean_shap, gain, splits], atol=0.01)
    assert_allclose(overall.permutation, permutation, atol=0.5)


def test_gain_counts_and_saabas_are_the_libraries_own():
    for name in ("forest", "gb", "forest, three classes", "gb, three classes"):
        model, X = ZOO[name].build()
        assert_allclose(xw.explain(model, X).compare_importance().gain, model.feature_importances_, atol=1e-9)
    model, X = ZOO["lgb"].build()
    ours = xw.explain(model, X).compare_importance()
    gain = model.booster_.feature_importance("gain")
    assert_allclose(
        ours[["gain", "split_count"]].T, [gain / gain.sum(), model.feature_importances_], atol=1e-5
    )
    for name in ("xgb, three classes", "xgb, two classes"):
        model, X = ZOO[name].build()
        ours = xw.explain(model, X).compare_importance()
        booster = model.get_booster()
        gain, counts = (
            pd.Series(booster.get_score(importance_type=kind))[X.columns] for kind in ("total_gain", "weight")
        )
        assert_allclose(ours[["gain", "split_count"]].T, [gain / gain.sum(), counts], atol=1e-5)
    approximate = booster.predict(xgb.DMatrix(X), pred_contribs=True, approx_contribs=True)[:, :-1]
    assert_allclose(ours.saabas, np.abs(approximate).mean(axis=0), atol=1e-5)
    assert xw.explain(*ZOO["catboost"].build()).compare_importance().gain.sum() == pytest.approx(1)
