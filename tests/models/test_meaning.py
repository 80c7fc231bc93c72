"""What a model's output means, checked against the model's own answers."""

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import Birch, KMeans, MiniBatchKMeans
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDOneClassSVM
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC, OneClassSVM

import xai_widgets as xw
from tests.support.oracles import background_worth, shapley

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(400, 3)), columns=list("abc"))
Y = pd.Series(X.a + X.b / 2 + RANDOM.normal(size=400) > 1.3, name="y").astype(int)
LABELS = pd.DataFrame({"high a": X.a > 0, "high b": X.b > 0.5}).astype(int)
QUIET = {"verbose": 0, "allow_writing_files": False, "iterations": 15, "depth": 3, "thread_count": 1}


def logistic_loss(y, margin):
    probability = 1 / (1 + np.exp(-margin))
    return probability - y, probability * (1 - probability)


def catboost_with_threshold():
    model = catboost.CatBoostClassifier(**QUIET).fit(X, Y)
    model.set_probability_threshold(0.2)
    return model


class OwnThreshold:
    """A wrapper from no library, which keeps its threshold under a name of its own."""

    def __init__(self, bar):
        self.inner = LogisticRegression().fit(X, Y)
        self.classes_ = self.inner.classes_
        self.bar = bar

    def predict_proba(self, rows):
        return self.inner.predict_proba(rows)

    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] >= self.bar).astype(int)


def fixed(threshold, estimator=None, **settings):
    return FixedThresholdClassifier(estimator or LogisticRegression(), threshold=threshold, **settings)


THRESHOLDS = {
    "tuned": lambda: TunedThresholdClassifierCV(LogisticRegression(), cv=2).fit(X, Y),
    "fixed": lambda: fixed(0.2).fit(X, Y),
    "for the first class": lambda: fixed(0.9, pos_label=0).fit(X, Y),
    "on the decision function": lambda: fixed(-1.0, response_method="decision_function").fit(X, Y),
    "without probabilities": lambda: fixed(-0.4, LinearSVC()).fit(X, Y),
    "in a Pipeline": lambda: make_pipeline(StandardScaler(), fixed(0.2)).fit(X, Y),
    "in a search": lambda: GridSearchCV(fixed(0.5), {"threshold": [0.15]}, cv=2).fit(X, Y),
    "inside a calibrator": lambda: CalibratedClassifierCV(fixed(0.2), cv=2).fit(X, Y),
    "CatBoost": catboost_with_threshold,
    "XGBoost on margins": lambda: xgb.XGBClassifier(n_estimators=9, objective="binary:logitraw").fit(X, Y),
    "the user's own": lambda: OwnThreshold(0.27),
    "votes that tie": lambda: RandomForestClassifier(2, random_state=0).fit(X, Y),
    "neighbours that tie": lambda: KNeighborsClassifier(4).fit(X, Y),
}


@pytest.mark.parametrize("case", THRESHOLDS)
def test_the_default_cutoff_is_the_models_own(case):
    model = THRESHOLDS[case]()
    ex = xw.explain(model, X, Y)
    expected = metrics.confusion_matrix(Y, model.predict(X))
    for output in (1, 0):
        result = ex.evaluate(output=output)
        assert_array_equal(result.confusion, expected)
        assert not result.note
        assert_array_equal(confusion_on_screen(xw.PerformancePlot(ex, output=output).wait()), expected)
    assert ex.permutation_importance(repeats=1).baseline == metrics.accuracy_score(Y, model.predict(X))


def confusion_on_screen(view):
    scores, truth = (
        np.frombuffer(view._data[name]["buffer"], view._data[name]["dtype"]) for name in ("scores", "truth")
    )
    is_flagged = scores.astype(float) >= view.cutoff
    return metrics.confusion_matrix(truth == view.output, is_flagged == view.output)


def test_a_stored_threshold_is_reported_as_it_is_and_followed_when_it_changes():
    tuned = THRESHOLDS["tuned"]()
    assert xw.explain(tuned, X, Y).evaluate().cutoff == tuned.best_threshold_
    model = OwnThreshold(0.27)
    ex = xw.explain(model, X, Y)
    assert ex.evaluate().cutoff == pytest.approx(0.27, abs=0.01)
    model.bar = 0.6
    assert ex.evaluate().cutoff == pytest.approx(0.6, abs=0.02)


def test_labels_that_follow_no_cutoff_are_counted_as_they_are():
    model = OwnThreshold(np.nan)
    model.predict = lambda rows: (model.predict_proba(rows)[:, 1] > np.where(rows.c > 0, 0.1, 0.6)).astype(
        int
    )
    result = xw.explain(model, X, Y).evaluate()
    assert_array_equal(result.confusion, metrics.confusion_matrix(Y, model.predict(X)))
    assert "departs from this cutoff" in result.note


@pytest.mark.parametrize("as_function", [False, True])
def test_a_cutoff_of_the_users_serves_every_method(as_function):
    forest = RandomForestClassifier(10, max_depth=3, random_state=0).fit(X, Y)
    model = (lambda rows: forest.predict_proba(rows)[:, 1]) if as_function else forest
    ex = xw.explain(model, X, Y, cutoff=0.15)
    flagged = forest.predict_proba(X)[:, 1] >= 0.15
    assert ex.evaluate().cutoff == xw.PerformancePlot(ex).wait().cutoff == 0.15
    assert_array_equal(ex.evaluate().confusion, metrics.confusion_matrix(Y, flagged))
    importance = ex.permutation_importance(scoring="recall", repeats=1)
    assert importance.baseline == metrics.recall_score(Y, flagged)
    shuffled = X.assign(a=X.a.to_numpy()[np.random.default_rng([0, 0]).permutation(len(X))])
    after = metrics.recall_score(Y, forest.predict_proba(shuffled)[:, 1] >= 0.15)
    assert importance.values["mean"]["a"] == pytest.approx(importance.baseline - after)


@pytest.mark.parametrize(
    ("y", "cutoff", "message"),
    [(Y, 30, "from 0 to 1"), (Y, "high", "must be a number"), (Y + (X.c > 1), 0.3, "two classes")],
)
def test_a_cutoff_that_cannot_apply_is_refused(y, cutoff, message):
    with pytest.raises(ValueError, match=message):
        xw.explain(LogisticRegression().fit(X, y), X, cutoff=cutoff)


@pytest.mark.filterwarnings("ignore:Cannot compute class")
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: model.predict_proba])
def test_margins_are_not_called_probabilities(wrap):
    model = lgb.LGBMClassifier(objective=logistic_loss, n_estimators=20, verbose=-1).fit(X, Y)
    margins = model.predict(X, raw_score=True)
    ex = xw.explain(wrap(model), X, Y)
    assert ex.ice("a").units == ex.shap([0]).units == "decision score"
    assert_allclose(ex.shap([0]).prediction, margins[:1])
    assert_array_equal(ex.evaluate().confusion, metrics.confusion_matrix(Y, margins > 0))


@pytest.mark.parametrize(
    "detector",
    [
        IsolationForest(n_estimators=10, random_state=0),
        make_pipeline(StandardScaler(), OneClassSVM()),
        SGDOneClassSVM(random_state=0),
        EllipticEnvelope(random_state=0),
        LocalOutlierFactor(novelty=True),
    ],
    ids=lambda detector: type(detector).__name__,
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_outlier_detector_is_explained_on_its_score(detector):
    detector.fit(X)
    y = np.where(X.a.abs() > 1.5, -1, 1)
    ex = xw.explain(detector, X, y, background=X[:4])
    result = ex.shap(X.index[:5], scale="response")
    assert_allclose(result.prediction, detector.decision_function(X[:5]), atol=1e-9)
    assert_array_equal(ex.evaluate().confusion, metrics.confusion_matrix(y, detector.predict(X)))


@pytest.mark.parametrize(
    "clusterer",
    [
        KMeans(3, random_state=0),
        MiniBatchKMeans(3, random_state=0),
        Birch(),
        GaussianMixture(3, random_state=0),
    ],
    ids=lambda clusterer: type(clusterer).__name__,
)
@pytest.mark.parametrize("as_method", [False, True])
def test_a_clusterer_has_an_output_per_cluster(clusterer, as_method):
    clusterer.fit(X)
    ex = xw.explain(clusterer.predict if as_method else clusterer, X, Y, background=X[:4])
    membership = np.column_stack([ex.shap(X.index[:20], output=k).prediction for k in range(3)])
    assert_allclose(membership.sum(axis=1), 1)
    assert_array_equal(membership.argmax(axis=1), clusterer.predict(X[:20]))
    agreement = metrics.adjusted_rand_score(Y, clusterer.predict(X))
    assert ex.permutation_importance(repeats=1).baseline == pytest.approx(agreement)
    with pytest.raises(ValueError, match="SilhouettePlot"):
        ex.evaluate()


MULTILABEL = {
    "forest": lambda: RandomForestClassifier(5, max_depth=3, random_state=0),
    "neighbours": KNeighborsClassifier,
    "a linear SVM per label": lambda: MultiOutputClassifier(LinearSVC()),
    "a logistic model per label": lambda: MultiOutputClassifier(LogisticRegression()),
    "one against the rest": lambda: OneVsRestClassifier(LinearSVC()),
    "a chain": lambda: ClassifierChain(LogisticRegression()),
    "ridge": RidgeClassifier,
    "perceptron": lambda: MLPClassifier([4], solver="lbfgs", random_state=0),
    "XGBoost": lambda: xgb.XGBClassifier(n_estimators=5),
    "CatBoost": lambda: catboost.CatBoostClassifier(loss_function="MultiLogloss", **QUIET),
}


@pytest.mark.parametrize("case", MULTILABEL)
def test_a_model_of_several_labels_explains_their_presence(case):
    model = MULTILABEL[case]().fit(X, LABELS)
    own = np.asarray(model.predict(X))
    ex = xw.explain(model, X, LABELS, background=X[:4])
    assert ex.output == "high a"
    for position, (label, column) in enumerate(zip(LABELS, "ab", strict=True)):
        assert ex.shap(X.index[:30], output=label).values[column].corr(X[column][:30]) > 0.5
        assert_array_equal(
            ex.evaluate(output=label).confusion, metrics.confusion_matrix(LABELS[label], own[:, position])
        )
    for scoring, metric in [(None, metrics.accuracy_score), ("f1_macro", macro_f1)]:
        importance = ex.permutation_importance(scoring=scoring, repeats=1)
        assert importance.baseline == pytest.approx(metric(LABELS, own))
        assert importance.values["mean"].idxmin() == "c"
    assert 0.9 < ex.permutation_importance(scoring="roc_auc", repeats=1).baseline <= 1


def macro_f1(y, predicted):
    return metrics.f1_score(y, predicted, average="macro")


def test_several_targets_of_many_classes():
    y = pd.DataFrame(
        {"size": pd.cut(X.a, 3, labels=["S", "M", "L"]).astype(str), "sign": np.where(X.b > 0, "+", "-")}
    )
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, y)
    ex = xw.explain(model, X, y)
    result = ex.shap(output="size: M")
    assert result.method == "tree_path"
    assert_allclose(result.prediction, model.predict_proba(X)[0][:, 1])
    assert ex.evaluate(output="sign: -").accuracy == (model.predict(X)[:, 1] == y.sign).mean()
    assert ex.permutation_importance(repeats=1).baseline == (model.predict(X) == y).all(axis=1).mean()


QUERIES = np.arange(400) // 20
RANKERS = {
    "CatBoost": lambda: catboost.CatBoostRanker(**QUIET).fit(X, Y, group_id=QUERIES),
    "LightGBM": lambda: lgb.LGBMRanker(n_estimators=9, verbose=-1).fit(X, Y, group=[20] * 20),
    "XGBoost": lambda: xgb.XGBRanker(n_estimators=9).fit(X, Y, qid=QUERIES),
}


@pytest.mark.parametrize("library", RANKERS)
def test_a_ranker_is_explained_and_never_scored_by_r2(library):
    model = RANKERS[library]()
    ex = xw.explain(model, X, Y)
    assert ex.shap().method == "tree_path"
    assert_allclose(ex.shap().prediction, model.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="scoring="):
        ex.permutation_importance()
    with pytest.raises(ValueError, match="only order the rows"):
        ex.evaluate()
    auc = ex.permutation_importance(scoring="roc_auc", repeats=1).baseline
    assert auc == pytest.approx(metrics.roc_auc_score(Y, model.predict(X)))
    assert "permutation" not in ex.compare_importance()
    assert "performance" not in xw.Dashboard(ex, tab="columns").wait().views


def test_a_function_of_one_probability_is_a_classifier_to_every_method():
    model = LogisticRegression().fit(X, Y)
    function = xw.explain(lambda rows: model.predict_proba(rows)[:, 1], X, Y)
    estimator = xw.explain(model, X, Y)
    assert function.evaluate().accuracy == estimator.evaluate().accuracy
    for scoring in (None, "roc_auc", "neg_log_loss", "f1"):
        ours, theirs = (ex.permutation_importance(scoring=scoring, repeats=1) for ex in (function, estimator))
        assert ours.units == theirs.units
        assert_allclose(ours.values, theirs.values)
    squared_error = function.permutation_importance(scoring="neg_mean_squared_error", repeats=1)
    assert squared_error.baseline == pytest.approx(-metrics.brier_score_loss(Y, model.predict_proba(X)[:, 1]))


@pytest.mark.parametrize("grow_policy", ["SymmetricTree", "Depthwise"])
def test_catboost_with_combined_categories_gets_shapley_values(grow_policy):
    rows = pd.DataFrame(
        {"p": RANDOM.choice(list("ABCD"), 400), "q": RANDOM.choice(list("ABCD"), 400), "a": X.a}
    )
    y = 3.0 * (rows.p == rows.q) + rows.a
    settings = QUIET | {"max_ctr_complexity": 2, "grow_policy": grow_policy, "iterations": 30}
    model = catboost.CatBoostRegressor(cat_features=["p", "q"], **settings).fit(rows, y)
    result = xw.explain(model, rows[:10]).shap([0])
    assert result.exact
    assert_allclose(
        result.values.iloc[0], shapley(background_worth(model.predict, rows, 0, rows[:10]), 3), atol=1e-9
    )


@pytest.mark.parametrize(
    ("model", "cutoff", "decide"),
    [
        (LogisticRegression(), 0.1, lambda model, rows: model.predict_proba(rows)[:, 1] >= 0.1),
        (
            lgb.LGBMClassifier(objective=logistic_loss, n_estimators=10, verbose=-1),
            None,
            lambda model, rows: model.predict(rows, raw_score=True) > 0,
        ),
    ],
    ids=["the user's cutoff", "margins"],
)
def test_the_learning_curve_judges_clones_as_the_model_is_judged(model, cutoff, decide):
    ex = xw.explain(model.fit(X, Y), X, Y, cutoff=cutoff)
    scores = xw.LearningCurve(ex, "recall", folds=2).wait().scores
    rows = ex.context.rows.shuffled
    expected = []
    for train, test in StratifiedKFold(2).split(rows, Y[rows]):
        fitted = clone(model).fit(X.iloc[rows[train]], Y[rows[train]])
        expected.append(metrics.recall_score(Y[rows[test]], decide(fitted, X.iloc[rows[test]])))
    assert_allclose(scores[scores["size"] == 200].test, expected, atol=0.03)


def test_a_threshold_on_margins_is_the_wrappers():
    booster = lgb.LGBMClassifier(objective=logistic_loss, n_estimators=10, verbose=-1)
    model = FixedThresholdClassifier(booster, threshold=-0.8).fit(X, Y)
    expected = metrics.confusion_matrix(Y, model.estimator_.predict(X, raw_score=True) >= -0.8)
    assert_array_equal(xw.explain(model, X, Y).evaluate().confusion, expected)
