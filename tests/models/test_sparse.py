"""Sparse matrices, against the libraries' own contributions and the definition."""

import pickle
import tracemalloc
from functools import cache

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import xai_widgets as xw
from xai_widgets.context import sparse as opening
from xai_widgets.methods.shap import sparse as explaining

OTHERS = "(other columns)"


@cache
def words(width=3_000, rows=400):
    """Counts of words, a few of them common. Some stored cells are 0."""
    random = np.random.default_rng(0)
    columns = random.zipf(1.3, 12 * rows) * 7919 % width
    cells = random.integers(0, 4, 12 * rows).astype(np.float32)
    X = sparse.csr_matrix((cells, (np.arange(12 * rows) // 12, columns)), (rows, width))
    return X, X @ random.normal(size=width) + (X[:, 7919 % width] > 1).toarray().ravel()


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(opening, "_MOST_HELD", 10)


def spread(values, width):
    """With a place for every column."""
    whole = np.zeros((len(values), width))
    named = values.drop(columns=OTHERS, errors="ignore")
    whole[:, [int(name[1:]) for name in named]] = named
    return whole


def own_contributions(model, X):
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(X, pred_contrib=True).toarray()[:, :-1]
    return model.get_booster().predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]


@pytest.mark.parametrize("width", [40, 3_000, 30_000])
@pytest.mark.parametrize(
    "make",
    [
        lambda: xgboost.XGBRegressor(n_estimators=8),
        lambda: lightgbm.LGBMRegressor(n_estimators=8, min_child_samples=3, verbose=-1),
    ],
)
def test_trees_get_their_librarys_own_values(make, width, narrow):
    X, y = words(width)
    model = make().fit(X, y)
    result = xw.explain(model, X).shap(range(20))
    assert (result.method, result.exact) == ("tree_path", True)
    assert_allclose(spread(result.values, width), own_contributions(model, X[:20]), atol=1e-5)


def test_columns_that_a_result_has_no_room_for_are_summed_exactly(narrow, monkeypatch):
    monkeypatch.setattr(explaining, "_BLOCK_CELLS", 1_000)
    X, y = words()
    model = xgboost.XGBRegressor(n_estimators=8).fit(X, y)
    values = xw.explain(model, X).shap().values
    theirs = own_contributions(model, X)
    shown = [int(name[1:]) for name in values.columns[:-1]]
    assert_allclose(values.iloc[:, :-1], theirs[:, shown], atol=1e-5)
    assert_allclose(values[OTHERS], np.delete(theirs, shown, axis=1).sum(axis=1), atol=1e-5)
    assert values[OTHERS].abs().max() > 0.1


def test_a_linear_model_of_a_million_columns_is_exact_without_a_dense_copy():
    X, y = words(1_000_000, 2_000)
    model = make_pipeline(MaxAbsScaler(), Ridge(solver="lsqr", max_iter=5)).fit(X, y)
    tracemalloc.start()
    result = xw.explain(model, X, background=X[100:150]).shap([0, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert result.method == "linear"
    weights = model[-1].coef_ / model[0].scale_
    expected = (X[:2].toarray() - X[100:150].mean(axis=0).A) * weights
    stored = X[:2].nonzero()[1]
    assert_allclose(spread(result.values, X.shape[1])[:, stored], expected[:, stored], atol=1e-5)
    assert_allclose(result.base_value + result.values.sum(axis=1), model.predict(X[:2]), atol=1e-4)
    assert len(pickle.dumps(result)) < 50_000


def test_a_small_matrix_gives_what_the_dense_table_gives():
    X, y = words(40)
    model = RandomForestRegressor(5, random_state=0).fit(X, y)
    ours = xw.explain(model, sparse.coo_array(X), y)
    dense = xw.explain(model, X.toarray(), y)
    assert_allclose(ours.shap().values, dense.shap().values, atol=1e-12)
    assert_allclose(ours.ice(39).curves, dense.ice(39).curves)
    assert_allclose(ours.permutation_importance().values, dense.permutation_importance().values)


@pytest.mark.parametrize("as_function", [False, True])
def test_an_absent_cell_stays_missing_inside_a_wrapper_or_a_function(as_function, narrow):
    X, y = words()
    common = 7919 % X.shape[1]
    is_stored = np.isin(np.arange(len(y)), X[:, common].tocoo().row)
    model = CalibratedClassifierCV(xgboost.XGBClassifier(n_estimators=3), cv=2).fit(X, is_stored)
    ex = xw.explain((lambda rows: model.predict_proba(rows)) if as_function else model, X, output=1)
    curve = ex.ice(common, grid=[0, None], rows=[0]).curves.iloc[0]
    zero_then_absent = sparse.csr_matrix(([0.0], ([0], [common])), (2, X.shape[1]))
    assert_allclose(curve, model.predict_proba(zero_then_absent)[:, 1], atol=1e-6)
    assert curve.iloc[0] > curve.iloc[1] + 0.5
    assert_allclose(ex.shap([0, 1]).prediction, model.predict_proba(X[:2])[:, 1], atol=1e-6)


def test_any_column_can_be_varied(narrow):
    X, y = words()
    model = Ridge().fit(X, y)
    ex = xw.explain(model, X)
    rare = next(column for column in X.indices.tolist() if f"x{column}" not in ex.X)
    assert_allclose(np.diff(ex.pdp(rare, grid=[0, 1]).values), model.coef_[rare], atol=1e-5)
    assert f"x{rare}" in xw.explain(model, X, keep=[rare]).X
    with pytest.raises(ValueError, match="keep="):
        ex.ice(OTHERS)


def test_views_show_the_columns_that_matter_and_a_force_plot_the_rows_own(narrow, tmp_path):
    X, y = words()
    model = LogisticRegression().fit(X, y > 0)
    ex = xw.explain(model, X, y > 0)
    weightiest = np.abs(X.multiply(model.coef_)).sum(axis=0).argmax()
    assert f"x{weightiest}" in ex.X and ex.X.shape[1] == 11
    force = xw.ForcePlot(ex, row=3).wait()
    shown = {column["name"] for column in force._data["columns"] if not column.get("withheld")}
    assert shown >= {f"x{column}" for column in X[3].nonzero()[1]}
    assert OTHERS not in xw.PDPGrid(ex).wait().features
    assert xw.to_html(ex, tmp_path / "words.html").rows == 400


@pytest.mark.parametrize(
    ("options", "words_of_error"),
    [
        ({"background": np.zeros((2, 40))}, "must be one too"),
        ({"background": sparse.eye(3)}, "3 columns"),
        ({"offset": "x1"}, "dense table"),
        ({"keep": ["x40"]}, "x40"),
    ],
)
def test_refusals(options, words_of_error):
    X, y = words(40)
    with pytest.raises((TypeError, ValueError, KeyError), match=words_of_error):
        xw.explain(Ridge().fit(X, y), X, **options)
