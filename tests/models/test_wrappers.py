"""What reading through wrappers must get right beyond the zoo's brute force."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
import shap
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import IsolationForest, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR

import xai_widgets as xw
from tests.support import oracles
from tests.support.wrapped import WRAPPED, boosted
from tests.support.zoo import TARGETS, own_response, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
CURVES = ["box-cox target", "log1p target, linear", "calibrated xgb", "isotonic forest", "isolation forest"]


def test_without_a_background_a_vote_has_its_members_own_values():
    model, X = WRAPPED["voting"].build()
    by_forest = shap.TreeExplainer(model.estimators_[0]).shap_values(X)
    by_boosting = model.estimators_[1].predict(X, pred_contrib=True)[:, :-1]
    assert_allclose(xw.explain(model, X).shap().values, (by_forest + 2 * by_boosting) / 3, atol=1e-9)


def test_an_isolation_forest_has_the_values_that_shap_gives():
    X, _ = table("numbers")
    model = IsolationForest(n_estimators=9, random_state=0).fit(X)
    assert_allclose(xw.explain(model, X).shap().values, shap.TreeExplainer(model).shap_values(X), atol=1e-9)


def test_adaboosts_base_value_is_the_mean_for_the_training_rows():
    model, X = WRAPPED["adaboost"].build()
    training, _ = table("numbers")
    assert xw.explain(model, X).shap().base_value == pytest.approx(model.decision_function(training).mean())


@pytest.mark.parametrize("name", [*CURVES, "soft voting", "nested", "svc", "stacking, three classes"])
def test_the_first_output_is_right_too(name):
    model, X = WRAPPED[name].build()
    ex = xw.explain(model, X)
    first = ex.context.outputs.labels[0]

    def response(rows):
        answers = np.reshape(own_response(model, rows), (len(rows), -1))
        return -answers[:, 0] if answers.shape[1] == 1 and ex.context.outputs.classes else answers[:, 0]

    curves = ex.ice("dose", output=first)
    assert curves.note == ""
    assert_allclose(curves.curves, oracles.ice(response, X, "dose", curves.curves.columns), atol=1e-5)
    result = ex.shap(output=first)
    assert result.note == ""
    assert_allclose(result.base_value + result.values.sum(axis=1), result.prediction, atol=1e-5)


@pytest.mark.parametrize("name", CURVES)
def test_the_curve_for_the_axis_gives_the_models_responses(name):
    model, X = WRAPPED[name].build()
    context = xw.explain(model, X).context
    raw = context.model.predict(X, "raw")
    responses = context.model.predict(X, "response")
    for output in range(raw.shape[1]):
        knots, values = context.outputs.link.curve(output)
        drawn = np.interp(raw[:, output], knots, values)
        assert_allclose(drawn, responses[:, output], atol=2e-3 * np.ptp(responses))


@pytest.mark.parametrize("name", ["tuned threshold", "isotonic forest", "soft voting", "box-cox target"])
def test_importance_from_the_trees_equals_that_from_calls(name):
    case = WRAPPED[name]
    model, _ = case.build()
    X, signal = table(case.data)
    y = TARGETS[case.target](signal)
    ex = xw.explain(model, X, y)
    read = ex.permutation_importance(repeats=2)
    called = ex.permutation_importance(repeats=2, scoring=lambda model, X, y: model.score(X, y))
    assert (read.method, called.method) == ("tree", "brute")
    assert_allclose(read.repeats, called.repeats, atol=1e-9)


def test_what_does_not_add_up_keeps_the_response_scale_and_says_why():
    model, X = WRAPPED["soft voting of boosters"].build()
    result = xw.explain(model, X).shap([0])
    assert (result.scale, result.note) == (
        "response",
        "by sets of columns, because its members' scores do not add up to its own",
    )


def test_a_wrapper_that_departs_from_its_members_is_called():
    class Capped(VotingRegressor):
        def predict(self, X):
            return np.minimum(super().predict(X), 0.5)

    X, y = table("numbers")
    model = Capped([("a", Ridge()), ("b", RandomForestRegressor(3, random_state=0))]).fit(X, y)
    result = xw.explain(model, X, background=X[:5]).shap([7])
    assert result.method == "exact"
    assert_allclose(
        result.values.iloc[0], oracles.shapley(oracles.background_worth(model.predict, X, 7, X[:5]), 5)
    )


def test_a_calibrator_that_is_fitted_again_gets_a_new_link():
    X, signal = table("numbers")
    model = CalibratedClassifierCV(boosted(), cv=2, ensemble=False).fit(X, signal > 0)
    ex = xw.explain(model, X)
    ex.pdp("age")
    model.set_params(method="isotonic").fit(X, signal > 0.5)
    result = ex.pdp("age", grid=[40.0])
    assert result.method == "tree"
    assert result.values.iloc[0] == pytest.approx(model.predict_proba(X.assign(age=40.0))[:, 1].mean())


@pytest.mark.parametrize(
    "final", [Ridge(), RandomForestRegressor(3, random_state=0)], ids=["linear", "trees"]
)
def test_a_step_that_mixes_columns_in_one_rare_row_is_caught(final):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 3)), columns=list("abc"))
    rare = X.b.abs().idxmin()

    def zeroed(rows):
        return rows.assign(a=rows.a.mask(rows.b == X.b[rare], 3))

    model = make_pipeline(FunctionTransformer(zeroed), final).fit(X[:300], X.a[:300] + X.c[:300])
    ex = xw.explain(model, X, background=X[:5])
    assert ex.shap([0]).method in ("linear", "tree")
    result = ex.shap([rare])
    assert "may mix several columns" in result.note
    worth = oracles.background_worth(model.predict, X, rare, X[:5])
    assert_allclose(result.values.iloc[0], oracles.shapley(worth, 3), atol=1e-12)
    assert abs(result.values.b.iloc[0]) > 0.1


def test_a_dummy_that_is_absent_from_the_rows_is_credited_to_no_wrong_column():
    training, y = table("words")
    training.insert(0, "name", "unused")
    steps = (FunctionTransformer(lambda rows: rows.drop(columns="name")), ce.OneHotEncoder())
    model = make_pipeline(*steps, RandomForestRegressor(3, random_state=0)).fit(training, y)
    X = training[training.colour != "blue"][:30].reset_index(drop=True)
    ex = xw.explain(model, X)
    result = ex.shap([0])
    assert (result.method, "no value in X moves" in result.note) == ("tree", True)
    assert_allclose(
        result.values.iloc[0], oracles.shapley(oracles.background_worth(model.predict, X, 0, X), 6), atol=1e-9
    )
    assert "name" not in ex.context.used_names()
    curves = ex.ice("colour", grid=["blue", "red"]).curves
    assert_allclose(curves["blue"], model.predict(X.assign(colour="blue")))
    blue = training[training.colour == "blue"][:4]
    against = xw.explain(model, X, background=blue).shap([0])
    worth = oracles.background_worth(model.predict, X, 0, blue)
    assert_allclose(against.values.iloc[0], oracles.shapley(worth, 6), atol=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 7), st.sampled_from([1e-3, 0.3, 1e3]))
def test_rbf_values_equal_brute_force_at_any_width_of_the_kernel(seed, columns, gamma):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(300, columns)).round()).add_prefix("c")
    model = SVR(gamma=gamma).fit(X, random.normal(size=300))
    ex = xw.explain(model, X, background=X[-4:])
    worth = oracles.background_worth(model.predict, X, 0, X[-4:])
    result = ex.shap([0])
    assert result.method == "rbf"
    assert_allclose(result.values.iloc[0], oracles.shapley(worth, columns), atol=1e-10)
    assert_allclose(
        ex.shap_interactions([0]).values[0], oracles.shapley_interactions(worth, columns), atol=1e-10
    )


@pytest.mark.parametrize("name", ["voting, all kinds", "svc"])
def test_a_pair_of_columns_is_swept_exactly(name):
    model, X = WRAPPED[name].build()
    result = xw.explain(model, X).pdp(("age", "size"), grid=([30.0, 50.0, 70.0], ["S", "L"]))
    expected = [
        [own_response(model, X.assign(age=age, size=size)).mean() for size in "SL"] for age in (30, 50, 70)
    ]
    assert result.method == "members"
    assert_allclose(result.values, expected, atol=1e-9)


def test_results_behind_a_fitted_link_are_read_from_the_cache(tmp_path):
    model, X = WRAPPED["calibrated xgb"].build()
    for _ in range(2):
        xw.explain(model, X, cache=tmp_path).shap()
    assert len(list(tmp_path.rglob("*.pkl"))) == 1


@pytest.mark.parametrize("name", CURVES)
def test_a_links_table_agrees_with_the_link(name):
    link = xw.explain(*WRAPPED[name].build()).context.outputs.link
    output = link.usual_scores.shape[1] - 1
    knots = link.even_knots(output)
    raw = np.random.default_rng(0).uniform(knots[0], knots[-1], (3, 20_000))
    raw[0, :2] = knots[0] - 1, knots[-1] + 1
    exact = link.of_output(output, raw)
    assert_allclose(link.for_many(output)(raw), exact, rtol=1e-8, atol=1e-8 * np.nanmedian(np.abs(exact)))
