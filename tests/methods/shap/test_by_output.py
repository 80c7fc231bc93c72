"""SHAP values for all classes in one call."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import xai_widgets as xw

X = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 3)), columns=list("abc"), index=range(5, 905))
Y = X.idxmax(axis=1)


@pytest.mark.parametrize("model", [RandomForestClassifier(5), LogisticRegression(), KNeighborsClassifier()])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_each_class_gets_what_it_gets_alone(model, is_sparse):
    table = sparse.csr_array(X.clip(0)) if is_sparse else X
    ex = xw.explain(model.fit(table, Y), table)
    results = ex.shap_by_output([9, 7])
    assert list(results) == ["a", "b", "c"]
    for label, result in results.items():
        alone = ex.shap([9, 7], output=label)
        pd.testing.assert_frame_equal(result.values, alone.values)
        pd.testing.assert_series_equal(result.prediction, alone.prediction)
        assert result.caption == alone.caption


def test_the_model_is_asked_about_each_row_once(monkeypatch):
    model = RandomForestClassifier(5).fit(X, Y)
    predict = RandomForestClassifier.predict_proba
    asked = []
    monkeypatch.setattr(
        RandomForestClassifier,
        "predict_proba",
        lambda self, rows: asked.append(len(rows)) or predict(self, rows),
    )
    ex = xw.explain(model, X)
    asked.clear()
    results = ex.shap_by_output()
    assert len(X) <= sum(asked) < 2 * len(X)
    assert_array_equal(results["c"].prediction, predict(model, X)[:, 2])


def test_every_class_is_still_checked_against_the_model():
    class Capped(RandomForestClassifier):
        def predict_proba(self, rows):
            answers = super().predict_proba(rows)
            is_odd = (rows.a == X.a[500]) & (rows.b == X.b[500]) & (rows.c == X.c[500])
            answers[is_odd.to_numpy()] = 1 / 3
            return answers

    results = xw.explain(Capped(5, random_state=0).fit(X, Y), X).shap_by_output([500, 501])
    for result in results.values():
        assert result.method == "exact"
        assert result.base_value + result.values.loc[500].sum() == pytest.approx(1 / 3)
