"""The front door: bad input, and results that nothing else can change."""

import subprocess
import sys

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import xai_widgets as xw
from tests.support.zoo import ZOO, table

MODEL, X = ZOO["pipeline, ordinal"].build()
EX = xw.explain(MODEL, X)

BAD = {
    "unfitted Pipeline": (lambda: xw.explain(clone(MODEL), X), "not fitted. Call model.fit"),
    "unfitted XGBoost": (lambda: xw.explain(xgb.XGBRegressor(), X), "not fitted"),
    "unfitted LightGBM": (lambda: xw.explain(lgb.LGBMClassifier(), X), "not fitted"),
    "unfitted CatBoost": (lambda: xw.explain(catboost.CatBoostRegressor(), X), "not fitted"),
    "unfitted search": (lambda: xw.explain(GridSearchCV(LinearRegression(), {}), X), "not fitted"),
    "a class": (lambda: xw.explain(LinearRegression, X), "fitted instance"),
    "swapped arguments": (lambda: xw.explain(X, MODEL), "DataFrame is not a model"),
    "missing column": (lambda: xw.explain(MODEL, X.drop(columns="dose")), "lacks columns .*'dose'"),
    "renamed column": (
        lambda: xw.explain(ZOO["lgb"].build()[0], X.rename(columns={"age": "Age"})),
        "lacks .*'age'",
    ),
    "too few array columns": (lambda: xw.explain(MODEL, X.to_numpy()[:, :3]), "fitted on 5 columns"),
    "duplicate column": (
        lambda: xw.explain(MODEL, pd.concat([X, X.age], axis=1)),
        "duplicate column names: 'age'",
    ),
    "empty": (lambda: xw.explain(MODEL, X[:0]), "empty"),
    "a Series": (lambda: xw.explain(MODEL, X.iloc[0]), r"X.iloc\[\[i\]\]"),
    "sparse": (lambda: xw.explain(MODEL, sparse.eye(3)), "fitted on"),
    "short y": (lambda: xw.explain(MODEL, X, ["yes"] * 3), "y has 3 values, but X has 40 rows"),
    "unknown label in y": (lambda: xw.explain(MODEL, X, [0, 1] * 20), "does not know: 0, 1"),
    "y from other rows": (
        lambda: xw.explain(MODEL, X.set_axis(X.index + 1), pd.Series("no", X.index + 5)),
        "index",
    ),
    "background column": (lambda: xw.explain(MODEL, X, background=X[["age"]]), "background lacks"),
    "unknown class": (lambda: xw.explain(MODEL, X, output="Yes"), "Did you mean 'yes'"),
    "unknown class later": (lambda: EX.shap(output="noo"), "Did you mean 'no'"),
    "unknown column": (lambda: EX.ice("color"), "Did you mean 'colour'"),
    "unknown column in a view": (lambda: xw.ICEPlot(EX, ["age", "vists"]), "Did you mean 'visits'"),
    "unknown setting": (lambda: xw.ICEPlot(EX, centred=True), "Did you mean 'centered'"),
    "unknown row": (lambda: EX.shap([99]), "no row labelled 99"),
    "unknown row in a view": (lambda: xw.ForcePlot(EX, row=99), "no row labelled 99"),
    "no rows": (lambda: EX.shap(X.age < 0), "no rows"),
    "short mask": (lambda: EX.shap([True]), "mask has 1 entries"),
    "unknown method": (lambda: EX.shap(method="sample"), "Did you mean 'sampling'"),
    "unknown scale": (lambda: EX.ice("age", scale="logit"), "'raw', 'response'"),
    "unfit method": (lambda: EX.shap(method="linear"), "not a linear model"),
    "trees behind a link": (lambda: EX.shap(method="tree", scale="response"), "scale='raw'"),
    "tiny budget": (lambda: EX.shap(method="sampling", budget=3), "at least 80"),
    "a pair of one column": (lambda: EX.pdp(("age", "age")), "twice"),
    "words as a grid": (lambda: EX.ice("age", grid=["old"]), "must hold numbers"),
    "unknown group member": (
        lambda: xw.explain(MODEL, X, groups={"g": ["age", "dos"]}),
        "Did you mean 'dose'",
    ),
    "overlapping groups": (lambda: xw.explain(MODEL, X, groups={"g": ["age"], "h": ["age"]}), "twice"),
    "a model that raises": (lambda: xw.explain(lambda X: 1 / 0, X), "raised ZeroDivisionError"),
    "a model of labels": (lambda: xw.explain(MODEL.predict, X), "not numbers"),
    "a model of one number": (lambda: xw.explain(lambda X: [1.0], X), "one row of numbers, per row"),
    "NaN for some rows": (lambda: xw.explain(lambda X: X.dose, X).shap(), "NaN or infinity"),
    "a view of a model": (lambda: xw.ForcePlot(MODEL), "takes an explainer of a table first"),
}


@pytest.mark.parametrize(("call", "message"), BAD.values(), ids=BAD)
def test_bad_input_gets_one_clear_error(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_y_is_matched_by_index():
    y = pd.Series(MODEL.predict(X))
    assert xw.explain(MODEL, X, y[::-1]).context.target.iloc[:, 0].tolist() == y.tolist()


def test_results_cannot_be_changed_through_what_they_hand_out():
    mine = X.copy()
    ex = xw.explain(MODEL, mine)
    result = ex.shap()
    before = ex.shap().values.copy()
    handed = [result.values, ex.X, ex.interactions(), mine]
    for frame in handed:
        frame.iloc[:, 2] = 99.0
    assert_frame_equal(result.values, before)
    assert_frame_equal(ex.shap(X.index).values, before)
    assert ex.interactions().strength.max() < 99
    with pytest.raises(ValueError, match="read-only"):
        ex.shap_interactions([0]).values[0] = 1
    with pytest.raises(AttributeError):
        result.base_value = 0


@pytest.mark.parametrize("as_array", [False, True])
def test_a_model_that_edits_its_input_changes_nothing(as_array):
    def vandal(rows):
        cells = rows if as_array else rows.iloc
        cells[:, 0] *= 2
        return cells[:, 0]

    mine = np.arange(6.0).reshape(3, 2) if as_array else pd.DataFrame(np.arange(6.0).reshape(3, 2))
    ex = xw.explain(vandal, mine)
    assert ex.shap().prediction.tolist() == [0, 4, 8]
    assert_allclose(mine, ex.X)
    assert np.asarray(mine)[1, 0] == 2


@pytest.mark.parametrize("case", ["forest", "xgb", "lgb", "catboost", "hgb", "linear", "pipeline, one-hot"])
def test_a_model_that_is_fitted_again_gets_no_old_answer(case):
    model, rows = ZOO[case].build()
    ex = xw.explain(model, rows)
    first = ex.shap()
    assert ex.shap() is first
    everything, y = table(ZOO[case].data)
    model.fit(everything, -y)
    assert ex.shap().method == first.method
    assert_allclose(ex.shap().prediction, model.predict(rows))


def test_importing_brings_in_no_model_library_and_no_matplotlib():
    libraries = {"xgboost", "lightgbm", "catboost", "shap", "torch", "transformers", "matplotlib"}
    code = f"import sys, xai_widgets; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_datasets():
    X, y = xw.datasets.census_income()
    assert (X.shape, (y == ">50K").sum(), X.occupation.isna().sum()) == ((32_561, 14), 7_841, 1_843)
    X, y = xw.datasets.heart_disease()
    assert (X.shape, y.sum()) == ((303, 13), 139)


def test_columns_and_pairs_that_the_model_does_not_use_get_no_rule_and_no_rank():
    X, y = xw.datasets.heart_disease()
    numbers = X[["age", "cholesterol", "max_heart_rate"]]
    model = LogisticRegression(max_iter=999).fit(numbers, y)
    ex = xw.explain(model, numbers.assign(stand_in=model.predict_proba(numbers)[:, 1]))
    assert not ex.surrogate_tree().rules.text.str.contains("stand_in").any()
    assert not ex.interactions().strength.any()


def test_a_text_model_and_a_table_model_point_to_each_others_call():
    texts = pd.DataFrame({"text": ["good day", "bad day"]})
    y = [1, 0]
    with pytest.raises(TypeError, match=r"xw\.explain_text"):
        xw.explain(make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts.text, y), texts)
    model = make_pipeline(make_column_transformer((CountVectorizer(), "text")), LogisticRegression()).fit(
        texts, y
    )
    with pytest.raises(TypeError, match="lambda texts") as refusal:
        xw.explain_text(model, texts.text)
    remedy = eval(str(refusal.value).partition("row: ")[2][:-1], {"model": model, "X": texts, "row": 0})
    assert xw.explain_text(remedy, texts.text).lime(0).weights.index[0] == "good"
