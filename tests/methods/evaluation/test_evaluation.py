import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import xai_widgets as xw
from tests.methods.importance.test_importance import fitted


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([0, 0.3, 0.5, 1, 1.1]))
def test_figures_equal_scikit_learns_whatever_the_ties_and_the_order(seed, digits, cutoff):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"score": random.random(60).round(digits)})
    y = pd.Series([0, 1, *(random.random(58) < X.score[2:]).astype(int)])
    X.index = y.index = X.index + 100
    result = xw.explain(lambda X: X.score, X, y[::-1]).evaluate(cutoff)
    said = X.score >= cutoff
    assert_array_equal(result.confusion, metrics.confusion_matrix(y, said))
    precision = metrics.precision_score(y, said, zero_division=np.nan)
    assert_allclose(
        [
            result.precision,
            result.recall,
            result.specificity,
            result.lift,
            result.auc,
            result.average_precision,
            result.ks,
        ],
        [
            precision,
            metrics.recall_score(y, said),
            metrics.recall_score(y, said, pos_label=0),
            precision / y.mean(),
            metrics.roc_auc_score(y, X.score),
            metrics.average_precision_score(y, X.score),
            ks_2samp(X.score[y == 1], X.score[y == 0], method="asymp").statistic,
        ],
        atol=1e-12,
    )
    assert_allclose(
        result.curves[["fpr", "recall", "cutoff"]].T, metrics.roc_curve(y, X.score, drop_intermediate=False)
    )
    pd.testing.assert_frame_equal(
        result.curves, xw.explain(lambda X: X.score, X[::-1], y).evaluate(cutoff).curves
    )

    def cost(at):
        return ((X.score >= at) & (y == 0)).sum() + 4 * ((X.score < at) & (y == 1)).sum()

    assert cost(result.cheapest_cutoff(1, 4)) == min(map(cost, [*X.score, 2]))


@pytest.mark.parametrize(
    "name", ["pipeline, ordinal", "catboost, two classes", "scores only", "xgb, three classes"]
)
def test_real_classifiers(name):
    model, X, y = fitted(name)
    ex = xw.explain(model, X, y)
    said = np.ravel(model.predict(X))
    for label in model.classes_:
        result = ex.evaluate(output=label)
        assert_array_equal(result.confusion, metrics.confusion_matrix(y, said, labels=model.classes_))
        assert result.precision == pytest.approx(metrics.precision_score(y == label, said == label))
        assert result.auc == pytest.approx(
            metrics.roc_auc_score(y == label, ex.context.predictions(list(model.classes_).index(label)))
        )


def test_what_the_rows_cannot_define_is_nan():
    model, X, y = fitted("pipeline, ordinal")
    result = xw.explain(model, X, y).evaluate(rows=y == "no")
    assert np.isnan([result.auc, result.recall, result.ks, result.average_precision]).all()
    assert result.specificity == pytest.approx((model.predict(X[y == "no"]) == "no").mean())
    with pytest.raises(ValueError, match="observed outcomes"):
        xw.explain(model, X).evaluate()


def test_regression():
    model, X, y = fitted("gb")
    result = xw.explain(model, X, y.mask(y.index < 5)).evaluate()
    said = model.predict(X[5:])
    expected = [
        score(y[5:], said)
        for score in (metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score)
    ]
    assert [result.mae, result.rmse, result.r2] == pytest.approx(expected)
    assert_allclose(result.residuals, y[5:] - said)
    assert "5 rows without y" in result.caption


@pytest.mark.parametrize(
    ("make", "signal", "verdict"),
    [
        (LinearRegression, "a ** 2", "high bias"),
        (DecisionTreeRegressor, "a + 4 * noise", "high variance"),
        (LinearRegression, "a + noise", "neither"),
    ],
)
def test_the_learning_curve_reads_bias_and_variance_from_clones(make, signal, verdict):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)) * [1, 0.2], columns=["a", "noise"])
    X = data[["a"]]
    y = data.eval(signal)
    model = make().fit(X[:50], y[:50])
    before = model.predict(X)
    ex = xw.explain(model, X, y)
    curve = xw.LearningCurve(ex).wait()
    order = ex.context.rows.shuffled
    assert curve.verdict == verdict
    assert_allclose(
        curve.scores.query("size == 320").test, cross_val_score(make(), X.iloc[order], y.iloc[order])
    )
    assert_array_equal(model.predict(X), before)
    with pytest.raises(TypeError, match="needs an estimator"):
        xw.LearningCurve(xw.explain(model.predict, X, y))


def test_silhouettes_equal_scikit_learns_with_no_model_at_all():
    X, truth = make_blobs(300, centers=4, cluster_std=0.6, random_state=0)
    scaled = StandardScaler().fit_transform(X)
    pipeline = make_pipeline(StandardScaler(), KMeans(3, random_state=0)).fit(X)
    noisy = DBSCAN(0.4).fit(X)
    assert_allclose(xw.SilhouettePlot(X, truth).values.silhouette, metrics.silhouette_samples(X, truth))
    assert xw.SilhouettePlot(X, pipeline).mean == pytest.approx(
        metrics.silhouette_score(scaled, pipeline.predict(X))
    )
    kept = noisy.labels_ >= 0
    assert xw.SilhouettePlot(X, noisy).mean == pytest.approx(
        metrics.silhouette_score(X[kept], noisy.labels_[kept])
    )
    plot = xw.SilhouettePlot(X, k=4)
    assert metrics.adjusted_rand_score(plot.values.cluster, truth) > 0.97
    assert plot.mean == pytest.approx(metrics.silhouette_score(scaled, plot.values.cluster))


def test_silhouettes_on_shap_values_and_on_a_sample():
    model, X, _ = fitted("pipeline, one-hot")
    ex = xw.explain(model, X)
    plot = xw.SilhouettePlot(ex, on="shap")
    assert plot.mean == pytest.approx(metrics.silhouette_score(ex.shap().values, plot.values.cluster))
    large = xw.SilhouettePlot(X.sample(6000, replace=True, random_state=0)).wait()
    assert "a sample of 5,000 of 6,000 rows" in large._foot.value
    assert len(large._result.clusters) == 6000


def test_compare_shares_the_selection_and_refuses_other_rows():
    (first, X, y) = fitted("gb")
    (second, *_) = fitted("linear")
    a = xw.explain(first, X, y)
    b = xw.explain(second, X)
    comparison = xw.compare({"a": a, "b": b}).wait()
    assert_allclose(comparison.disagreement, np.abs(first.predict(X) - second.predict(X)))
    b.selection.set([4, 9])
    assert (list(a.selection.index), a.selection.focus) == ([4, 9], 4)
    with pytest.raises(ValueError, match="other rows"):
        xw.compare({"a": a, "b": xw.explain(second, X[1:])})
    with pytest.raises(ValueError, match="same outputs"):
        xw.compare({"a": a, "b": xw.explain(fitted("gb, two classes")[0], X)})
