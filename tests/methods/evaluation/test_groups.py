"""Calibration against scikit-learn, groups against fairlearn, and intervals against statsmodels and simulation."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from statsmodels.stats.proportion import proportion_confint

import xai_widgets as xw
from xai_widgets.methods.evaluation.intervals import ratio_estimate, share_estimate

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {"income": RANDOM.normal(size=600), "ward": RANDOM.choice([1, 2, 3], 600, p=[0.2, 0.5, 0.3])}
)
SCORE = 2 * X.income + X.ward - 2 + RANDOM.logistic(size=600)
Y = (SCORE > 0).astype(int)
MODEL = LogisticRegression().fit(X, Y)
WEIGHTS = RANDOM.random(600)
SEX = pd.Series(RANDOM.choice(["f", "m"], 600), name="sex")


@pytest.mark.parametrize("y", [Y, pd.qcut(SCORE, 3, labels=False)])
def test_losses_are_those_of_scikit_learn(y):
    model = LogisticRegression().fit(X, y)
    judged = xw.explain(model, X, y, sample_weight=WEIGHTS).evaluate()
    scores = model.predict_proba(X)
    assert judged.log_loss == pytest.approx(metrics.log_loss(y, scores, sample_weight=WEIGHTS))
    assert judged.brier == pytest.approx(metrics.brier_score_loss(y, scores, sample_weight=WEIGHTS))


def test_the_reliability_curve_and_its_intervals():
    curve = xw.explain(MODEL, X, Y).evaluate().calibration
    observed, predicted = calibration_curve(Y, MODEL.predict_proba(X)[:, 1], n_bins=10)
    np.testing.assert_allclose(curve[["observed", "predicted"]].T, [observed, predicted])
    wilson = proportion_confint(curve.observed * curve.rows, curve.rows, method="wilson")
    np.testing.assert_allclose(curve[["low", "high"]].T, wilson, atol=1e-12)
    without = xw.explain(LinearSVC().fit(X, Y), X, Y).evaluate()
    assert np.isnan([without.brier, without.log_loss]).all() and without.calibration.empty


@pytest.mark.parametrize(("by", "features"), [("ward", X.ward), (SEX, SEX), (X[["ward"]].join(SEX),) * 2])
def test_groups_are_those_of_fairlearn(by, features):
    groups = xw.explain(MODEL, X, Y, sample_weight=WEIGHTS).evaluate(0.3, by=by).groups
    figures = {
        "selection_rate": fair.selection_rate,
        "accuracy": metrics.accuracy_score,
        "precision": metrics.precision_score,
        "recall": fair.true_positive_rate,
        "false_positive_rate": fair.false_positive_rate,
        "false_negative_rate": fair.false_negative_rate,
    }
    theirs = fair.MetricFrame(
        metrics=figures,
        y_true=Y,
        y_pred=(MODEL.predict_proba(X)[:, 1] >= 0.3).astype(int),
        sensitive_features=features,
        sample_params={name: {"sample_weight": WEIGHTS} for name in figures},
    ).by_group
    assert groups.index.tolist() == theirs.index.tolist()
    np.testing.assert_allclose(groups[list(figures)], theirs)
    np.testing.assert_allclose(groups.recall_ratio, theirs.recall / theirs.recall[groups.rows.idxmax()])
    assert (groups.recall_ratio_low <= groups.recall_ratio).all() and (
        groups.recall < groups.recall_high
    ).all()


def test_a_regression_has_errors_by_band_and_whole_weights_repeat_rows():
    model = LinearRegression().fit(X, SCORE)
    counts = RANDOM.integers(0, 3, 600)
    rows = X.index.repeat(counts)
    groups = xw.explain(model, X, SCORE, sample_weight=counts).evaluate(by="income").groups
    repeated = xw.explain(model, X.loc[rows].to_numpy(), SCORE[rows].to_numpy()).evaluate(by="income").groups
    pd.testing.assert_frame_equal(groups, repeated)
    top = rows[X.income[rows] >= float(groups.index[-1][2:]) - 1e-5]
    assert len(groups) == 5 and groups.rows.iloc[-1] == len(top)
    assert groups.mae.iloc[-1] == pytest.approx(
        metrics.mean_absolute_error(SCORE[top], model.predict(X.loc[top]))
    )


def test_missing_is_a_group_and_the_reference_can_be_named():
    evaluate = partial(xw.explain(MODEL, X, Y).evaluate, by=SEX.where(X.ward > 1))
    groups = evaluate(reference_group="f").groups
    assert groups.rows["(missing)"] == (X.ward == 1).sum() and groups.precision_ratio["f"] == 1
    with pytest.raises(ValueError, match="no group 'x'"):
        evaluate(reference_group="x")


@pytest.mark.parametrize(("first", "second"), [(0.1, 0.4), (0.6, 0.5)])
def test_the_interval_of_a_ratio_holds(first, second):
    def estimate(share, count):
        return share_estimate(RANDOM.random(count) < share, np.ones(count))

    ratios = [ratio_estimate(estimate(first, 60), estimate(second, 150)) for _ in range(1_500)]
    assert 0.93 < np.mean([each.low <= first / second <= each.high for each in ratios]) < 0.975
