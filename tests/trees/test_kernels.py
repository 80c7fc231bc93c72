"""The compiled kernels against brute force, on random forests and frames."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import xai_widgets as xw
from tests.support import oracles
from xai_widgets.trees import walks
from xai_widgets.trees.kernels import decisions


@st.composite
def forests(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows = draw(st.integers(2, 80))
    columns = draw(st.integers(2, 5))
    cells = random.normal(size=(rows, columns)).round(draw(st.integers(0, 3)))
    cells[random.random(cells.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    X = pd.DataFrame(cells, columns=list("abcde")[:columns], index=random.permutation(rows))
    size = 10.0 ** draw(st.sampled_from([-6, 0, 12]))
    kind = draw(st.sampled_from([RandomForestRegressor, ExtraTreesRegressor]))
    model = kind(draw(st.integers(1, 4)), max_depth=draw(st.integers(1, 12)), random_state=0)
    return model.fit(X, size * random.normal(size=rows), sample_weight=random.random(rows) + 0.1), X, size


def path_dependent_worth(model, row, players):
    """Reads scikit-learn's own arrays, so it shares nothing with the reader."""

    def expected(tree, n, present):
        left = tree.children_left[n]
        right = tree.children_right[n]
        value = row[max(tree.feature[n], 0)]
        if left < 0:
            return tree.value[n, 0, 0]
        if tree.feature[n] in present:
            goes_left = (
                tree.missing_go_to_left[n] if np.isnan(value) else np.float32(value) <= tree.threshold[n]
            )
            return expected(tree, left if goes_left else right, present)
        cover = tree.weighted_n_node_samples
        return sum(cover[child] * expected(tree, child, present) for child in (left, right)) / cover[n]

    return {s: np.mean([expected(tree.tree_, 0, s) for tree in model]) for s in oracles.coalitions(players)}


@given(forests())
def test_path_values_are_shapley_values(case):
    model, X, size = case
    ex = xw.explain(model, X)
    worth = path_dependent_worth(model, X.to_numpy()[0], X.shape[1])
    assert ex.shap().method == "tree_path"
    assert_allclose(ex.shap().values.iloc[0], oracles.shapley(worth, X.shape[1]), atol=1e-11 * size)
    assert_allclose(
        ex.shap_interactions().values[0], oracles.shapley_interactions(worth, X.shape[1]), atol=1e-11 * size
    )


@given(forests(), st.booleans())
def test_background_values_are_shapley_values(case, pairwise):
    model, X, size = case
    worth = oracles.background_worth(model.predict, X, 0, X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(walks, "PATTERN_BITS", -1 if pairwise else walks.PATTERN_BITS)
        ex = xw.explain(model, X, background=X)
        assert ex.shap().method == "tree"
        assert_allclose(ex.shap().values.iloc[0], oracles.shapley(worth, X.shape[1]), atol=1e-11 * size)
        assert_allclose(
            ex.shap_interactions().values[0],
            oracles.shapley_interactions(worth, X.shape[1]),
            atol=1e-11 * size,
        )


@given(forests())
def test_dependence_equals_brute_force(case):
    model, X, size = case
    grid = [np.random.default_rng(0).normal(size=70), [0.5, np.nan, -1.0]]  # unsorted, and longer than a word
    result = xw.explain(model, X).pdp(("a", "b"), grid=grid)
    every = pd.concat([X.assign(a=a, b=b) for a in grid[0] for b in grid[1]])
    assert result.method == "tree"
    assert_allclose(result.values, model.predict(every).reshape(70, 3, -1).mean(axis=2), atol=1e-11 * size)


@given(forests())
def test_interaction_strength_is_friedmans(case):
    model, X, size = case
    X = X.iloc[:12]
    ranking = xw.explain(model, X).interactions()
    with np.errstate(invalid="ignore", divide="ignore"):
        strength, h2 = oracles.friedman(model.predict, X, *ranking.iloc[0, :2])
    assert ranking.attrs["method"] == "tree"
    assert ranking.strength[0] == pytest.approx(strength, abs=1e-11 * size)
    assert strength < 1e-9 * size or ranking.h2[0] == pytest.approx(h2)


@pytest.mark.parametrize("background", [False, True])
def test_a_tree_hundreds_of_players_deep_adds_up(background):
    X = np.eye(300)
    model = DecisionTreeRegressor(random_state=0).fit(X, 1.02 ** np.arange(300))
    result = xw.explain(model, X, background=X[::30] if background else None).shap(range(0, 300, 7))
    assert model.get_depth() > 250
    assert result.method == ("tree" if background else "tree_path")
    assert_allclose(result.base_value + result.values.sum(axis=1), model.predict(X[::7]), rtol=1e-9)


@pytest.mark.parametrize("make", [DecisionTreeRegressor, HistGradientBoostingRegressor, xgb.XGBRegressor])
def test_values_on_and_beside_a_threshold_take_the_models_leaf(make):
    X = pd.DataFrame({"a": np.random.default_rng(0).random(60) * 1000})
    model = make().fit(X, np.sin(X.a))
    nodes = xw.explain(model, X).context.structure.trees().forests[0].nodes
    cuts = np.unique(nodes["threshold"][nodes["right"] >= 0])
    near = [
        np.nextafter(cuts.astype(kind), kind(side))
        for kind in (np.float32, np.float64)
        for side in (-1e9, 1e9)
    ]
    edge = pd.DataFrame({"a": np.concatenate([cuts, *near])})
    result = xw.explain(model, edge).shap(method="tree_path")
    assert_allclose(result.base_value + result.values.a, model.predict(edge), atol=1e-5)


def test_many_categories_in_one_split():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"code": pd.Categorical(random.integers(200, size=3000)), "b": random.normal(size=3000)})
    model = HistGradientBoostingRegressor(max_iter=5).fit(
        X, random.normal(size=200)[X.code.cat.codes] * X.b.abs()
    )
    result = xw.explain(model, X, background=X[:20]).shap(method="tree")
    assert_allclose(
        result.values.iloc[3], oracles.shapley(oracles.background_worth(model.predict, X, 3, X[:20]), 2)
    )


@pytest.mark.parametrize("background", [False, True])
def test_results_do_not_depend_on_threads_or_on_the_other_rows(background):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(9000, 4)), columns=list("abcd"))
    model = xgb.XGBRegressor(n_estimators=20).fit(X, X.a * X.b + X.c)
    one = xw.explain(model, X, background=X if background else None, n_jobs=1)
    three = xw.explain(model, X, background=X if background else None, n_jobs=3)
    assert_array_equal(one.shap().values, three.shap().values)
    assert_array_equal(one.shap([77]).values.iloc[0], three.shap().values.iloc[77])
    assert_array_equal(one.pdp(("a", "b")).values, three.pdp(("a", "b")).values)
    pd.testing.assert_frame_equal(one.interactions(), three.interactions(), check_exact=True)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_rows_that_are_their_own_background_are_predicted_once(monkeypatch, is_reversed):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), range(5, 2005), list("abc"))
    model = DecisionTreeRegressor(max_depth=4).fit(X, X.a * X.b + X.c)
    expected = model.predict(X)
    predict = DecisionTreeRegressor.predict
    asked = []
    monkeypatch.setattr(
        DecisionTreeRegressor, "predict", lambda self, rows: asked.append(len(rows)) or predict(self, rows)
    )
    result = xw.explain(model, X, background=X[::-1] if is_reversed else X).shap()
    assert result.method == "tree"
    assert_array_equal(result.prediction, expected)
    assert result.base_value == pytest.approx(expected.mean())
    assert sum(asked) // len(X) == (2 if is_reversed else 1)


@pytest.mark.parametrize("rows", [2, 63, 64, 65, 700])
@pytest.mark.parametrize("background", [False, True])
def test_rows_in_classes_get_what_they_get_alone(rows, background):
    """A lone row is never sorted into classes. Some columns share their thresholds, and gaps go both ways."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(np.hstack([random.normal(size=(700, 10)), random.integers(3, size=(700, 4))]))
    X = (
        X.add_prefix("x")
        .mask(random.random(X.shape) < 0.1)
        .assign(code=pd.Categorical(random.integers(9, size=700)))
    )
    model = xgb.XGBRegressor(n_estimators=120, learning_rate=0.1, enable_categorical=True)
    ex = xw.explain(model.fit(X, random.normal(size=700)), X, background=X[:9] if background else None)
    nodes = ex.context.structure.trees().forests[0].nodes
    assert len(np.unique(nodes[["column", "threshold"]][nodes["right"] >= 0])) > decisions._MOST_SPLITS
    together = ex.shap(range(rows), method="tree" if background else "tree_path").values
    for row in (0, rows // 2, rows - 1):
        assert_array_equal(together.iloc[row], ex.shap([row]).values.iloc[0])


@pytest.mark.parametrize("gain", [60, 1e9])
def test_lightgbm_trees_without_a_split(gain):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    y = np.where(X.a > 1.7, 2, X.b > 0)
    model = lightgbm.LGBMClassifier(n_estimators=20, min_split_gain=gain, verbose=-1).fit(X, y)
    assert "num_leaves=1\n" in model.booster_.model_to_string()
    theirs = model.predict(X, pred_contrib=True).reshape(300, 3, 3)
    for label, result in xw.explain(model, X).shap_by_output(method="tree_path").items():
        assert_allclose(result.values, theirs[:, label, :2], atol=1e-12)
        assert result.base_value == pytest.approx(theirs[0, label, 2])
