import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose

import xai_widgets as xw
from tests.support import oracles
from tests.support.zoo import ZOO


def criss_cross(X):
    return 0.2 * X.x1 - 5 * X.x2 + 10 * X.x2 * (X.x3 >= 0)


def uniform(rows=2000):
    return pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (rows, 3)), columns=["x1", "x2", "x3"])


def test_a_flat_average_hides_a_criss_cross():
    X = uniform()
    ex = xw.explain(criss_cross, X)
    result = ex.ice("x2", grid=[-1, 0, 1])
    assert_allclose(result.curves[1] - result.curves[0], np.where(X.x3 >= 0, 5, -5))
    assert result.average.abs().max() < 0.3
    assert_allclose(ex.pdp("x2", grid=[-1, 0, 1]).values, result.average)


def test_called_interactions_are_friedmans():
    X = uniform(30).round(1)
    ranking = xw.explain(criss_cross, X).interactions()
    assert list(ranking.columns) == ["first", "second", "strength", "h2"]
    assert_allclose(ranking.iloc[0, 2:].astype(float), oracles.friedman(criss_cross, X, "x2", "x3"))
    assert_allclose(ranking.iloc[1:, 2:], 0, atol=1e-12)


@pytest.mark.parametrize("as_function", [False, True])
def test_a_planted_interaction_beats_high_cardinality_noise(as_function):
    random = np.random.default_rng(0)
    X = (
        pd.DataFrame(random.normal(size=(3000, 40)))
        .add_prefix("c")
        .assign(id=pd.Categorical(random.integers(300, size=3000)))
    )
    y = 3 * X.c0 + 8 * (X.c17 > 0) * (X.c33 > 0) + random.normal(0, 0.5, 3000)
    model = xgb.XGBRegressor(n_estimators=40, max_depth=4, enable_categorical=True).fit(X, y)
    ranking = xw.explain(model.predict if as_function else model, X).interactions(
        max_rows=60 if as_function else None
    )
    assert set(ranking.iloc[0, :2]) == {"c17", "c33"}
    assert "most influential of 41 columns" in repr(ranking)


def test_support_counts_the_nearest_real_rows():
    X = pd.DataFrame({"a": [0, 1, 4, 6, 10, np.nan], "b": list("xxyyzx")})
    result = xw.explain(lambda X: X.a.fillna(0), X).pdp(("a", "b"), grid=([10, 0, np.nan], ["y", "x"]))
    assert result.support.to_numpy().tolist() == [[1, 0], [1, 2], [0, 1]]
    assert (result.values.index.name, result.values.columns.name) == ("a", "b")


def test_rows_and_scale():
    model, X = ZOO["xgb, count:poisson"].build()
    ex = xw.explain(model, X)
    some = X.visits > 3
    raw = ex.ice("age", rows=some, scale="raw")
    response = ex.ice("age", rows=X.index[some])
    assert (raw.units, response.units) == ("log", "prediction")
    assert response.curves.index.equals(X.index[some])
    assert_allclose(np.exp(raw.curves), response.curves)
    assert_allclose(np.exp(ex.shap().base_value + ex.shap().values.sum(axis=1)), model.predict(X), rtol=1e-5)
    assert ex.shap(scale="response").units == "prediction"
    assert_allclose(ex.shap(scale="response").prediction, model.predict(X))
