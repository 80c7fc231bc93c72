"""A column that is added to the raw score, against each library's own way to pass it."""

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import xai_widgets as xw
from tests.support import oracles

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 3)), columns=["a", "start", "b"])
OWN = ["a", "b"]
COUNTS = RANDOM.poisson(np.exp(1 + X.start + X.a / 2))
EVENTS = (RANDOM.random(200) < expit(X.start + X.a * X.b - 1)).astype(int)


def xgboost_counts():
    model = xgb.XGBRegressor(objective="count:poisson", n_estimators=5).fit(
        X[OWN], COUNTS, base_margin=X.start
    )
    return model, lambda rows: model.predict(rows[OWN], base_margin=rows.start), np.log


def xgboost_booster():
    def matrix(rows, **labels):
        return xgb.DMatrix(rows[OWN], base_margin=rows.start, **labels)

    model = xgb.train({"objective": "binary:logistic"}, matrix(X, label=EVENTS), 5)
    return model, lambda rows: model.predict(matrix(rows)), lambda share: np.log(share / (1 - share))


def lightgbm_counts():
    model = lgb.LGBMRegressor(objective="poisson", n_estimators=5, verbose=-1)
    model.fit(X[OWN].to_numpy(), COUNTS, init_score=X.start)
    return model, lambda rows: model.predict(rows[OWN].to_numpy()) * np.exp(rows.start), np.log


def catboost_counts():
    model = catboost.CatBoostRegressor(
        iterations=5, objective="Poisson", verbose=0, allow_writing_files=False
    )
    model.fit(X[OWN], COUNTS, baseline=X.start)
    return model, lambda rows: model.predict(catboost.Pool(rows[OWN], baseline=rows.start)), np.log


def glm_counts():
    model = sm.GLM(COUNTS, X[OWN], sm.families.Poisson(), exposure=np.exp(X.start)).fit()
    return model, lambda rows: model.predict(rows[OWN], exposure=np.exp(rows.start)), np.log


def line():
    model = LinearRegression().fit(X[OWN], COUNTS - X.start)
    return model, lambda rows: model.predict(rows[OWN]) + rows.start, lambda amount: amount


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "fit", [xgboost_counts, xgboost_booster, lightgbm_counts, catboost_counts, glm_counts, line]
)
def test_every_number_includes_the_offset(fit):
    model, predict, to_raw = fit()
    ex = xw.explain(model, X[:20], background=X[-5:], offset="start")
    result = ex.shap(scale="raw")
    assert result.method == ("exact" if fit is glm_counts else "members")
    worth = oracles.background_worth(lambda rows: to_raw(predict(rows)), X, 3, X[-5:])
    assert_allclose(result.values.iloc[3], oracles.shapley(worth, 3), atol=1e-5)
    assert_allclose(result.values.start, X.start[:20] - X.start[-5:].mean(), atol=1e-9)
    for column in ("a", "start"):
        curves = ex.ice(column).curves
        assert_allclose(curves, oracles.ice(predict, X[:20], column, curves.columns), rtol=1e-5)


def test_a_classifier_is_judged_with_its_offset_and_every_tab_shows(tmp_path):
    model = xgb.XGBClassifier(n_estimators=5).fit(X[OWN], EVENTS, base_margin=X.start)
    ex = xw.explain(model, X, EVENTS, offset="start")
    labels = model.predict(X[OWN], base_margin=X.start)
    assert_array_equal(ex.evaluate().confusion, metrics.confusion_matrix(EVENTS, labels))
    importance = ex.permutation_importance()
    assert importance.baseline == metrics.accuracy_score(EVENTS, labels)
    assert importance.values["mean"]["start"] > 0
    assert_allclose(ex.shap(output=0).values, -ex.shap().values)
    assert xw.to_html(ex, tmp_path / "offset.html").withheld == ()
    with pytest.raises(ValueError, match="cannot pass the offset"):
        xw.LearningCurve(ex)
    with pytest.raises(ValueError, match="lacks the offset"):
        ex.permutation_importance(scoring=lambda model, X, y: model.score(X, y))


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        (LogisticRegression().fit(X, EVENTS), X, "was fitted on the column 'start'"),
        (LogisticRegression().fit(X[OWN], COUNTS % 3), X, "one output or two classes"),
        (LogisticRegression().fit(X[OWN], EVENTS), X.assign(start=-np.inf), "finite number in every row"),
        (LogisticRegression().fit(X[OWN], EVENTS), X[OWN], "no column"),
        (RandomForestClassifier(2).fit(X[OWN], EVENTS), X, "added to a raw score"),
        (xgboost_counts()[0].predict, X, "pass the model itself"),
    ],
)
def test_an_offset_that_cannot_apply_is_refused(model, table, message):
    with pytest.raises(ValueError, match=message):
        xw.explain(model, table, offset="start")
