"""Every model in the zoo, against its own predictions and against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import OutlierMixin

import xai_widgets as xw
from tests.support import oracles, paths
from tests.support.wrapped import WRAPPED
from tests.support.zoo import ZOO, own_response, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
CASES = ZOO | WRAPPED
ICE_METHODS = {"tree_path": "tree", "rbf": "members", "members": "members"}


def last_output(values):
    return np.asarray(values, float).reshape(len(values), -1)[:, -1]


def last_label(case, model, X):
    """What the last output is called. Unnamed outputs are numbered, and a single one needs no name."""
    if case.target == "labels":
        return xw.explain(model, X).context.outputs.labels[-1]
    classes = [-1, 1] if isinstance(model, OutlierMixin) else getattr(model, "classes_", [])
    if len(classes) > 0:
        return classes[-1]
    response = np.asarray(own_response(model, X))
    return response.shape[1] - 1 if response.ndim == 2 else None


@pytest.mark.parametrize("name", CASES)
def test_model(name):
    case = CASES[name]
    model, X = case.build()
    background = X.iloc[-7:]
    players = X.shape[1]
    output = last_label(case, model, X)
    ex = xw.explain(model, X, output=output)
    against = xw.explain(model, X, background=background, output=output)
    close = {"atol": 2e-5 if "xgb" in repr(model).lower() or "init" in name else 1e-9, "rtol": 0}

    def raw(rows):
        return last_output(case.raw(model, rows))

    def response(rows):
        return last_output(own_response(model, rows))

    plain = ex.shap()
    interventional = against.shap()
    assert plain.method == case.method, plain.note
    assert interventional.method == case.method.replace("tree_path", "tree"), interventional.note
    for result in (plain, interventional):
        assert result.units == case.units
        assert result.exact
        assert list(result.values.columns) == list(X.columns)
        assert_allclose(result.prediction, raw(X), **close)
        assert_allclose(result.base_value + result.values.sum(axis=1), raw(X), **close)

    rows = sorted({0, 1, int(X.isna().sum(axis=1).argmax())})
    for row, pairs in zip(rows, against.shap_interactions(rows).values, strict=True):
        worth = oracles.background_worth(raw, X, row, background)
        assert_allclose(interventional.values.iloc[row], oracles.shapley(worth, players), **close)
        assert_allclose(pairs, oracles.shapley_interactions(worth, players), **close)

    if case.method == "tree_path" and case.has_path_oracle:
        training, _ = table(case.data)
        values, pairs = zip(*paths.explain(model, training, X, rows), strict=True)
        assert_allclose(plain.values.iloc[rows], values, **close)
        assert_allclose(ex.shap_interactions(rows).values, pairs, **close)

    for column in ("colour", "dose"):
        curves = ex.ice(column)
        assert curves.method == (case.ice or ICE_METHODS.get(case.method, "brute")), curves.note
        assert_allclose(curves.curves, oracles.ice(response, X, column, curves.curves.columns), **close)
