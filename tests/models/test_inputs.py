"""What the model is given, and models that are no function of a row's values."""

import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost as xgb
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import xai_widgets as xw
from xai_widgets.errors import ModelError

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(300, 3)), columns=["a", "b b", "c"])
Y = 3 * X.a + RANDOM.normal(size=300) / 10
IS_HIGH = (Y + RANDOM.normal(size=300) > 0).astype(int)
LIGHTGBM = lgb.LGBMClassifier(n_estimators=5, verbose=-1)

BY_NAME = {
    "OLS": lambda: sm.OLS(Y, X).fit(),
    "GLM": lambda: sm.GLM(IS_HIGH, X, sm.families.Binomial()).fit(),
    "Logit": lambda: sm.Logit(IS_HIGH, X).fit(disp=False),
    "OLS's method": lambda: sm.OLS(Y, X).fit().predict,
    "LightGBM's method": lambda: LIGHTGBM.fit(X, IS_HIGH).booster_.predict,
    "LightGBM in a wrapper": lambda: CalibratedClassifierCV(LIGHTGBM, cv=2).fit(X, IS_HIGH),
}


@pytest.mark.parametrize("case", BY_NAME)
def test_a_model_that_keeps_its_column_names_is_matched_by_name(case):
    model = BY_NAME[case]()
    in_order, reversed_ = (xw.explain(model, rows[:9]).shap().values for rows in (X, X.iloc[:, ::-1]))
    assert_allclose(reversed_[X.columns], in_order, atol=1e-12)
    assert in_order.abs().mean().idxmax() == "a"


LEVEL = pd.Series(np.arange(1000.0))
GAPPY = X.assign(c=X.c.where(X.index != 250), kind=RANDOM.choice(list("pqr"), 300))
NAMED = X.set_axis([f"row {i}" for i in X.index])


def standardised(rows):
    return (rows - rows.mean()) / rows.std()


def dummies(rows):
    return pd.get_dummies(rows.kind, drop_first=True).reindex(columns=["q", "r"], fill_value=0) @ [1.0, 2.0]


NO_FUNCTION_OF_A_ROW = {
    "the index": (lambda d: d.a + LEVEL.reindex(d.index), X.set_axis(X.index + 500), "index"),
    "the index, from 0": (lambda d: d.a + LEVEL.reindex(d.index), X, "index"),
    "the index of a short table": (lambda d: d.a + LEVEL.reindex(d.index), X[:20], "index"),
    "the index of one row": (lambda d: d.a + LEVEL.reindex(d.index), X[7:8], "index"),
    "labels": (lambda d: d.a + NAMED.c.reindex(d.index), NAMED, "index"),
    "dates": (lambda d: d.a + d.index.month, X.set_axis(pd.date_range("2020", periods=300)), "index"),
    "a step that standardises": (
        make_pipeline(FunctionTransformer(standardised), LinearRegression()).fit(X, Y),
        X,
        "other rows",
    ),
    "ranks": (lambda d: d.a.rank(pct=True), X, "other rows"),
    "the previous row": (lambda d: d.a.diff().fillna(0), X, "other rows"),
    "a median for one gap": (lambda d: d.a + d.c.fillna(d.c.median()), GAPPY, "other rows"),
    "dummies": (dummies, GAPPY, "other rows"),
    "noise": (lambda d: d.a + RANDOM.normal(size=len(d)) / 1000, X, "different answers"),
    "seeded noise": (lambda d: d.a + np.random.default_rng(0).normal(size=len(d)), X, "other rows"),
    "a guess": (DummyClassifier(strategy="stratified").fit(X, IS_HIGH), X, "different answers"),
}


@pytest.mark.parametrize(("model", "rows", "cause"), NO_FUNCTION_OF_A_ROW.values(), ids=NO_FUNCTION_OF_A_ROW)
def test_a_model_that_is_no_function_of_a_row_is_refused(model, rows, cause):
    with pytest.raises(ModelError, match=cause):
        xw.explain(model, rows)


def test_a_text_model_that_is_no_function_of_a_text_is_refused():
    with pytest.raises(ModelError, match="different answers"):
        xw.explain_text(lambda texts: RANDOM.random(len(texts)), ["some words"])
    with pytest.raises(ModelError, match="others in its batch"):
        xw.explain_text(
            lambda texts: [len(t) - np.mean([*map(len, texts)]) for t in texts], ["a b c d"]
        ).lime(0)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_ties_among_neighbours_and_rounding_are_not_refused(algorithm):
    discrete = pd.DataFrame(RANDOM.integers(3, size=(3000, 6))).add_prefix("c")
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(algorithm=algorithm))
    model.fit(discrete, RANDOM.normal(size=3000))
    assert len(xw.explain(model, discrete).ice("c0", rows=[0]).average) == 3
    weights = RANDOM.normal(size=3).astype(np.float32)
    assert xw.explain(lambda d: 1e3 + d.to_numpy(np.float32) @ weights, X).shap([0]).exact


def test_explainers_of_one_model_never_call_it_at_once():
    buffer = {}

    def model(rows):
        buffer["a"] = rows.a.to_numpy()
        time.sleep(0.001)
        return buffer["a"]

    def average(_):
        return xw.explain(lambda rows: model(rows), X).ice("a").average

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(average, range(8)):
            assert_allclose(result, result.index)


def test_a_model_may_itself_explain_another_on_threads():
    inner = xgb.XGBRegressor(n_estimators=60).fit(X, Y)
    many = pd.concat([X] * 8, ignore_index=True)
    ex = xw.explain(
        lambda d: d.a + xw.explain(inner, many, n_jobs=2).pdp("c", grid=[0]).values.iloc[0], X[:1]
    )
    assert ex.shap().exact


@pytest.mark.skipif(os.name != "posix", reason="only POSIX forks")
@pytest.mark.filterwarnings("ignore:This process.*multi-threaded")
def test_a_process_forked_during_a_call_does_not_hang():
    parent = os.getpid()
    is_armed = threading.Event()
    is_calling = threading.Event()
    may_return = threading.Event()

    def model(rows):
        if is_armed.is_set() and os.getpid() == parent and len(rows) > 20:
            is_calling.set()
            may_return.wait()
        return rows.a

    ex = xw.explain(model, X[:5])
    is_armed.set()
    worker = threading.Thread(target=ex.shap)
    worker.start()
    is_calling.wait()
    child = multiprocessing.get_context("fork").Process(target=ex.shap, daemon=True)
    child.start()
    child.join(30)
    may_return.set()
    worker.join()
    assert child.exitcode == 0


def test_a_sparse_matrix_is_read_as_xgboost_reads_it():
    matrix = sparse.random(300, 4, density=0.4, format="csr", random_state=0)
    y = np.where(matrix[:, 0].toarray().ravel() == 0, 2, matrix[:, 0].toarray().ravel())
    model = xgb.XGBRegressor(n_estimators=5).fit(matrix, y)
    for given in (model, model.get_booster(), lambda rows: model.predict(rows)):
        assert_allclose(xw.explain(given, matrix).shap([0, 1, 2]).prediction, model.predict(matrix[:3]))
    dense = np.where(matrix.toarray() == 0, np.nan, matrix.toarray())
    assert_allclose(xw.explain(model, dense).shap().prediction, model.predict(matrix))


def test_arrays_are_tried_for_a_model_that_needs_them_and_never_to_hide_a_mismatch_of_names():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    named = LinearRegression().fit(table, table.a)

    class OfArrays:
        def predict(self, cells):
            return cells[:, 0]

    class OfNames:
        def predict(self, rows):
            return named.predict(rows)

    assert_allclose(xw.explain(OfArrays(), table).shap().values.a, table.a - table.a.mean())
    with pytest.raises(ValueError, match="feature names should match"):
        xw.explain(OfNames(), table[["b", "a"]])
