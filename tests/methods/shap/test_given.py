import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose

import xai_widgets as xw
from tests.support.zoo import ZOO


def test_values_from_shap_are_shown_as_they_are():
    model, X = ZOO["forest, three classes"].build()
    explanation = shap.TreeExplainer(model)(X)
    ex = xw.from_shap(explanation, output=2, units="probability")
    assert_allclose(ex.shap().values, explanation.values[:, :, 2])
    assert_allclose(ex.shap().prediction, model.predict_proba(X)[:, 2], atol=1e-9)
    assert list(ex.shap().values.columns) == list(X.columns)
    assert "computed elsewhere" in ex.shap().caption
    dashboard = xw.Dashboard(ex).wait()
    assert {"force", "stacked_force"} <= set(dashboard.views)
    with pytest.raises(ValueError, match="needs the model"):
        ex.ice("age")
    with pytest.raises(ValueError, match="needs the model"):
        xw.ICEPlot(ex)


def test_one_row_and_reordered_data():
    model, X = ZOO["gb"].build()
    explanation = shap.TreeExplainer(model)(X)
    assert_allclose(xw.from_shap(explanation[3]).shap().values.iloc[0], explanation.values[3])
    reordered = xw.from_shap(explanation, X[X.columns[::-1]].set_axis(X.index + 100)).shap()
    assert_allclose(reordered.values.loc[103, X.columns], explanation.values[3])


def test_round_trip_keeps_words_and_gaps():
    model, X = ZOO["pipeline, one-hot"].build()
    result = xw.explain(model, X).shap()
    explanation = result.to_shap()
    assert isinstance(explanation, shap.Explanation)
    assert explanation[:, "size"].data.tolist() == X["size"].tolist()
    back = xw.from_shap(explanation)
    assert_allclose(back.shap().values, result.values)
    assert_allclose(back.shap().prediction, model.predict(X))
    assert back.X.isna().equals(X.isna())


def test_what_cannot_be_shown_is_refused():
    with pytest.raises(TypeError, match=r"shap\.Explanation"):
        xw.from_shap(np.zeros((2, 2)))
    with pytest.raises(ValueError, match="different base values"):
        xw.from_shap(shap.Explanation(np.ones((2, 2)), np.array([0.0, 1.0]), np.ones((2, 2))))
    with pytest.raises(ValueError, match="shape"):
        xw.from_shap(shap.Explanation(np.ones((2, 2)), np.zeros(2)), np.ones((2, 3)))
