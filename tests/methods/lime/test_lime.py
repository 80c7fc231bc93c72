import numpy as np
import pandas as pd
import pytest
from lime.lime_tabular import LimeTabularExplainer
from numpy.testing import assert_allclose
from sklearn.linear_model import lasso_path

import xai_widgets as xw
from tests.data.test_tables import COLUMNS
from tests.support.zoo import ZOO, own_response, table
from xai_widgets.methods.lime.local_fit import SELECTIONS
from xai_widgets.methods.lime.surrogates import WeightedSamples, select_features

X = pd.DataFrame(
    np.random.default_rng(0).normal(size=(2000, 6)) * [1, 10, 0.1, 1, 1, 1], columns=list("abcdef")
)
SLOPES = pd.Series([3, -0.2, 10, 0.5, 0, 0], X.columns)


def curved(rows):
    a, b, c, d, *_ = np.asarray(rows).T
    return np.tanh(a) + b / 20 + a * d / 2 + 30 * c**2


@pytest.mark.parametrize("selection", ["highest_weights", "forward", "lasso_path"])
@pytest.mark.parametrize("locality", ["global", "local"])
def test_a_linear_models_slopes_are_recovered(selection, locality):
    result = xw.explain(lambda X: X @ SLOPES + 7, X).lime(
        3, binned=False, n_features=4, selection=selection, locality=locality
    )
    assert list(result.weights.index) == list("abcd")
    assert_allclose(result.slopes, SLOPES[:4], rtol=1e-6)
    assert (result.fidelity, result.local_prediction) == pytest.approx((1, result.prediction))


@pytest.mark.parametrize("locality", ["global", "local"])
def test_selection_by_a_tree_finds_the_three_steep_slopes(locality):
    result = xw.explain(lambda X: X @ SLOPES + 7, X).lime(
        3, binned=False, n_features=4, selection="tree", locality=locality
    )
    assert list(result.weights.index[:3]) == list("abc")
    # A small tree may miss the faintest slope, which then blurs the others.
    assert_allclose(result.slopes[list("abc")], SLOPES[list("abc")], rtol=0.05)
    assert result.fidelity > 0.95


def test_missing_values_do_not_bend_a_slope_and_have_a_bin_of_their_own():
    gaps = X.assign(a=X.a.mask(X.index % 4 == 0))
    ex = xw.explain(lambda X: (3 * X.a).fillna(50) + X.b, gaps)
    assert ex.lime(1, binned=False).slopes[["a", "b"]].tolist() == pytest.approx([3, 1])
    result = ex.lime(0)
    assert (result.conditions["a"], result.weights["a"]) == ("a is missing", pytest.approx(50, rel=0.02))


def test_the_lime_package_agrees_given_many_samples():
    cells = X.assign(e=np.arange(2000) % 3).to_numpy()

    def model(rows):
        signs = np.sign(rows - np.median(cells, axis=0))  # lime draws other values within a bin than we do
        return signs[:, 0] + signs[:, 1] / 2 + (rows[:, 4] == 1) * (1 + signs[:, 3])

    peer = LimeTabularExplainer(cells, mode="regression", categorical_features=[4], random_state=0)
    expected = peer.explain_instance(cells[7], model, num_features=6, num_samples=60_000)
    result = xw.explain(model, cells).lime(7, bins="quartiles", n_samples=60_000, categorical=[4])
    assert_allclose(
        result.weights[[f"x{j}" for j, _ in expected.local_exp[1]]],
        [w for _, w in expected.local_exp[1]],
        atol=0.025,
    )
    assert result.fidelity == pytest.approx(expected.score, abs=0.03)


def test_conditions_are_true_of_the_row():
    X, _ = xw.datasets.census_income()
    result = xw.explain(lambda X: X.age + X.capital_gain + X.sex.eq("Male"), X).lime(
        4, n_features=14, bins="quartiles"
    )
    assert result.conditions[["age", "sex", "capital_gain"]].tolist() == [
        "age ≤ 28",
        "sex = Female",
        "capital_gain ≤ 0",
    ]
    assert xw.explain(lambda X: X.age, X).lime(5, bins="quartiles").conditions["age"] == "28 < age ≤ 37"


def test_intervals_are_honest_and_close_weights_are_tied():
    truth = xw.explain(curved, X, seed=99).lime(5, n_samples=400_000, bins="quartiles").weights
    runs = [xw.explain(curved, X, seed=seed).lime(5, n_samples=2000, bins="quartiles") for seed in range(40)]
    assert np.mean([((run.weights - truth) / run.stderr).abs() <= 1.96 for run in runs]) > 0.93
    assert np.mean([run.ranks["e"] == run.ranks["f"] for run in runs]) > 0.9  # the model ignores both
    assert all(run.ranks[truth.index[0]] < run.ranks["e"] for run in runs)


def test_only_sampling_settings_call_the_model():
    calls = []
    ex = xw.explain(lambda rows: calls.append(len(rows)) or curved(rows), X)
    calls.clear()
    first = ex.lime(0)
    # The other calls are small checks that the model is unchanged.
    assert [count for count in calls if count > 256] == [5000]
    calls.clear()
    for options in (
        {"n_features": 2},
        {"kernel_width": 1},
        {"binned": False},
        {"surrogate": "tree"},
    ):
        assert not ex.lime(0, **options).weights.equals(first.weights)
    for selection in SELECTIONS:
        ex.lime(0, selection=selection)
    assert max(calls) <= 256
    assert ex.lime(0).weights.equals(first.weights)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [("highest_weights", "a"), ("forward", "a"), ("lasso_path", "a"), ("tree", "d")],
)
def test_only_selection_by_a_tree_sees_a_bowl_whose_mean_slope_is_zero(selection, expected):
    ex = xw.explain(lambda X: X.a + 3 * X.d**2, X)
    result = ex.lime(0, binned=False, n_features=1, kernel_width=100, selection=selection)
    assert list(result.weights.index) == [expected]


def test_the_three_selections_by_a_line_differ_as_their_definitions_do():
    random = np.random.default_rng(1)
    design = random.normal(size=(5000, 6)) @ random.normal(size=(6, 6))
    target = design @ random.normal(size=6)
    weights = random.random(5000)
    root = np.sqrt(weights)
    centered = (design - np.average(design, axis=0, weights=weights)) * root[:, None]
    response = (target - np.average(target, weights=weights)) * root

    def squared_error(columns):
        return np.linalg.lstsq(centered[:, columns], response)[1][0]

    first = min(range(6), key=lambda column: squared_error([column]))
    second = min(set(range(6)) - {first}, key=lambda column: squared_error([first, column]))
    # Coordinate descent, where the package follows the path by LARS.
    lasso = [set(np.flatnonzero(step)) for step in lasso_path(centered, response)[1].T]
    expected = {
        "highest_weights": set(np.argsort(np.abs(np.linalg.lstsq(centered, response)[0]))[-2:]),
        "forward": {first, second},
        "lasso_path": [columns for columns in lasso if len(columns) <= 2][-1],
    }
    assert len({frozenset(columns) for columns in expected.values()}) == 3

    samples = WeightedSamples(design, target, weights)
    products = samples.products(slice(0, 5000))
    assert {name: set(select_features(samples, products, 2, name)) for name in expected} == expected


def test_a_tree_fits_a_step_that_a_line_cannot_and_neighbours_stay_near():
    seen = []
    ex = xw.explain(lambda X: seen.append(X) or (X.a.abs() > 0.7) * (X.d > 0) * 1.0, X)
    assert (
        ex.lime(0, binned=False).fidelity < 0.5 < 0.95 < ex.lime(0, binned=False, surrogate="tree").fidelity
    )
    row = X.a.idxmax()
    ex.lime(row, locality="local", n_neighbors=50)
    assert seen[-1].a.mean() > 0.7


@pytest.mark.parametrize("name", ["pipeline, ordinal", "lgb, three classes", "pipeline, one-hot"])
def test_real_models_with_strings_and_gaps(name):
    model = ZOO[name].build()[0]
    X = table(ZOO[name].data)[0]
    ex = xw.explain(model, X, background=X[50:300])
    result = ex.lime(2)
    response = np.atleast_1d(own_response(model, X)[2])
    position = list(model.classes_).index(result.output) if len(response) > 1 else 0
    assert result.prediction == pytest.approx(response[position])
    assert result.conditions["size"] == f"size = {X['size'][2]}"
    assert result.predictions[result.output] == result.prediction


@pytest.mark.parametrize("name", COLUMNS)
def test_any_dtype(name):
    X = pd.DataFrame({"odd": COLUMNS[name], "b": np.arange(120) % 2})
    ex = xw.explain(lambda X: X.b * 2.0, X)
    binned = ex.lime(3, n_samples=200)
    assert binned.weights["b"] == pytest.approx(2)
    assert binned.weights.get("odd", 0) == pytest.approx(0, abs=1e-6)
    # More neighbours than share the row's b, so that b varies among them.
    local = ex.lime(3, n_samples=200, binned=False, locality="local", n_neighbors=100)
    assert local.slopes["b"] == pytest.approx(2)
    assert local.weights.get("odd", 0) == pytest.approx(0, abs=1e-6)


def test_representative_rows_cover_different_conditions():
    X = pd.DataFrame({"kind": list("aabbccdd") * 10, "noise": 0}, index=np.arange(80) + 100)
    ex = xw.explain(lambda X: X.kind.map({"a": 0, "b": 5, "c": 9, "d": -4}), X)
    assert sorted(X.kind[ex.representative_rows(4)]) == list("abcd")


def test_default_conditions_cut_where_the_model_changes_and_hold_for_the_row():
    X = xw.datasets.census_income()[0][:3000]
    jobs = ["Exec-managerial", "Prof-specialty", "Sales"]
    ex = xw.explain(lambda rows: 3.0 * (rows.age >= 62) + rows.occupation.isin(jobs), X)
    for row in (0, 1, int(X.age.idxmax())):
        result = ex.lime(row, n_features=2)
        is_old = X.age[row] >= 62
        is_listed = X.occupation[row] in jobs
        assert result.conditions.tolist() == [
            f"age {'≥' if is_old else '<'} 62",
            f"occupation is {'' if is_listed else 'not '}Exec-managerial, Prof-specialty or Sales",
        ]
        assert_allclose(result.weights, [3 if is_old else -3, 1 if is_listed else -1], atol=1e-6)
        assert result.fidelity > 0.999


def test_intervals_hold_for_the_conditions_that_were_chosen():
    random = np.random.default_rng(0)
    mixed = pd.DataFrame({name: random.choice(values, 400_000) for name, values in X.items()})
    answers = curved(mixed)
    inside = []
    for seed in range(25):
        run = xw.explain(curved, X, seed=seed).lime(5, n_samples=2000, kernel_width=1e3)
        for name, condition in run.conditions.items():
            holds = mixed.eval(condition.replace("≥", ">=").replace("≤", "<=").replace(" = ", " == "))
            truth = answers[holds].mean() - answers[~holds].mean()
            inside.append(abs(run.weights[name] - truth) <= 1.96 * run.stderr[name])
    assert np.mean(inside) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": 5}, "from 100"),
        ({"kernel_width": 1e-3, "binned": False}, "Raise kernel_width"),
        ({"selection": "lasso"}, "lasso_path"),
        ({"categorical": ["aa"]}, "no column"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        xw.explain(curved, X).lime(0, **options)
