"""Counterfactuals against brute force: every change of up to three columns is put to the model itself."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import xai_widgets as xw
from xai_widgets.methods.decisions import exact

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RANDOM.choice(np.arange(20, 70, 4), 300),
        "debt": RANDOM.choice([*RANDOM.lognormal(size=11).round(2), np.nan], 300).astype("float32"),
        "years": RANDOM.integers(0, 6, 300).astype("int8"),
        "job": pd.Categorical(RANDOM.choice(list("abcde"), 300)),
        "owner": RANDOM.random(300) < 0.4,
    }
)
SCORE = X.age / 15 - X.debt.fillna(3) + X.years * X.job.isin(["a", "b"]) / 2
SCORE = SCORE + X.owner + RANDOM.normal(size=300)
TWO = np.where(SCORE.median() < SCORE, "yes", "no")
THREE = pd.qcut(SCORE, 3, labels=False)
AMOUNT = np.exp(SCORE / 4)


def piped(final, *steps):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), *steps)
    encode = make_column_transformer((numbers, ["age", "debt", "years"]), (OneHotEncoder(), ["job", "owner"]))
    return make_pipeline(encode, final)


def lightgbm(kind=LGBMClassifier):
    return kind(n_estimators=25, min_child_samples=5, min_data_per_group=5, verbose=-1)


def forest():
    return RandomForestClassifier(6, random_state=0)  # an even number, so that many rows tie


CLASSIFIERS = {
    "LightGBM": (lightgbm(), TWO),
    "LightGBM, three classes": (lightgbm(), THREE),
    "XGBoost": (XGBClassifier(n_estimators=20, max_depth=4, enable_categorical=True), TWO == "yes"),
    "histogram boosting": (HistGradientBoostingClassifier(max_iter=20), TWO),
    "tree": (piped(DecisionTreeClassifier(min_samples_leaf=4, random_state=0)), TWO),
    "forest": (piped(forest()), TWO),
    "forest, three classes": (piped(forest()), THREE),
    "logistic": (piped(LogisticRegression(max_iter=999)), TWO),
    "splines, three classes": (piped(LogisticRegression(), SplineTransformer()), THREE),
    "decision score": (piped(LinearSVC()), TWO),
    "threshold": (FixedThresholdClassifier(lightgbm(), threshold=0.8), TWO),
    "isotonic": (CalibratedClassifierCV(lightgbm(), method="isotonic", cv=2, ensemble=False), TWO),
}
REGRESSORS = {
    "LightGBM": lightgbm(LGBMRegressor),
    "reciprocal": TransformedTargetRegressor(
        lightgbm(LGBMRegressor), func=np.reciprocal, inverse_func=np.reciprocal
    ),
    "tree and line": piped(
        VotingRegressor([("a", DecisionTreeRegressor(max_depth=5)), ("b", LinearRegression())])
    ),
}


def cost_of(edited, row):
    total = 0
    for name, column in X.items():
        new = edited[name].astype(object)
        own = column[row]
        is_same = (new == own) | (new.isna() & pd.isna(own))
        if name in ("job", "owner"):
            total += ~is_same
        else:
            total += np.where(
                is_same, 0, (abs(new.astype(float) - float(own)) / column.astype(float).std()).fillna(1)
            )
    return total.astype(float)


EVERY_ROW = pd.DataFrame(product(*(X[name].unique() for name in X)), columns=X.columns).astype(X.dtypes)


def changed(edited, row):
    return pd.DataFrame({name: ~edited[name].isin([X[name][row]]) for name in X})


def check(found, row, is_valid, valid_everywhere, most=3, allowed=True):
    """`valid_everywhere` says which of all possible rows will do."""
    possible = EVERY_ROW[valid_everywhere & allowed & (changed(EVERY_ROW, row).sum(axis=1) <= most)]
    assert found.optimal and (len(found) > 0) == (len(possible) > 0)
    if len(found):
        assert found.cost[0] == pytest.approx(cost_of(possible, row).min())
        check_sound(found, row, is_valid, most)


def check_sound(found, row, is_valid, most=3):
    frame = found.frame
    assert frame.dtypes.equals(X.dtypes) and is_valid(frame).all()
    assert all(frame[name].isin(X[name]).all() for name in X)
    np.testing.assert_allclose(found.cost, cost_of(frame, row))
    sets = changed(frame, row)
    assert (
        found.cost.is_monotonic_increasing and not sets.duplicated().any() and sets.sum(axis=1).max() <= most
    )
    undone = [
        frame.loc[[i]].assign(**{name: X[name][[row]].array})
        for i, name in found.changes[["answer", "column"]].values
    ]
    assert not undone or not is_valid(pd.concat(undone)).any()


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_first_answer_is_the_cheapest_flip(name):
    model, y = CLASSIFIERS[name]
    ex = xw.explain(model.fit(X, y), X)
    everywhere = model.predict(EVERY_ROW)
    for row, own in enumerate(model.predict(X[:6])):
        most = 1 + row % 3
        found = ex.counterfactuals(row, max_changes=most)
        check(found, row, lambda frame, own=own: model.predict(frame) != own, everywhere != own, most)
    wanted = model.classes_[0]
    check(
        ex.counterfactuals(7, target=wanted),
        7,
        lambda frame: model.predict(frame) == wanted,
        everywhere == wanted,
    )


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regression_is_brought_into_a_range(name):
    model = REGRESSORS[name].fit(X, AMOUNT)
    ex = xw.explain(model, X)
    everywhere = pd.Series(model.predict(EVERY_ROW))
    for row, (low, high) in enumerate([(3, np.inf), (-np.inf, 0.8), (1.5, 1.51), (2.5, 2.6), (1e3, 2e3)]):

        def is_valid(frame, low=low, high=high):
            return pd.Series(model.predict(frame)).between(low, high)

        found = ex.counterfactuals(row, target=(low, None if high == np.inf else high))
        check(found, row, is_valid, everywhere.between(low, high))
        if len(found):
            np.testing.assert_allclose(found.prediction, model.predict(found.frame))


@pytest.fixture(scope="module")
def boosted():
    model = lightgbm().fit(X, TWO)
    return model, xw.explain(model, X), model.predict_proba(EVERY_ROW)[:, 1]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.integers(0, 299),
    st.sets(st.sampled_from(["debt", "years", "owner"])),
    st.floats(0.05, 0.95),
    st.booleans(),
)
def test_rules_and_a_cutoff_are_kept(boosted, row, fixed, cutoff, is_up):
    model, ex, everywhere = boosted
    limits = {"age": "up" if is_up else (30, 50), "job": ["a", "d"]}
    found = ex.counterfactuals(row, fixed=fixed, limits=limits, cutoff=cutoff)

    def is_allowed(frame):
        moved = changed(frame, row)
        ages = frame.age > X.age[row] if is_up else frame.age.between(30, 50)
        return (
            ~moved[list(fixed)].any(axis=1) & (~moved.age | ages) & (~moved.job | frame.job.isin(["a", "d"]))
        )

    def passes(frame):
        return model.predict_proba(frame)[:, 1] >= cutoff

    own = passes(X.loc[[row]])[0]
    check(
        found,
        row,
        lambda frame: passes(frame) != own,
        (everywhere >= cutoff) != own,
        allowed=is_allowed(EVERY_ROW),
    )
    assert is_allowed(found.frame).all()


def test_any_other_model_gets_sound_answers_and_no_proof():
    model = piped(KNeighborsClassifier()).fit(X, TWO)
    ex = xw.explain(model, X)
    everywhere = model.predict(EVERY_ROW)
    for row, own in enumerate(model.predict(X[:3])):
        found = ex.counterfactuals(row)
        check_sound(found, row, lambda frame, own=own: model.predict(frame) != own)
        assert len(found) == 3 and not found.optimal and "may not be the cheapest" in found.caption
        assert found.cost[0] <= 1.2 * cost_of(EVERY_ROW[everywhere != own], row).min()
    pd.testing.assert_frame_equal(found.frame, xw.explain(model, X).counterfactuals(2).frame)


@pytest.mark.parametrize("is_named", [True, False])
def test_dummies_change_as_one_and_other_groups_come_apart(is_named):
    wide = pd.get_dummies(X.fillna({"debt": 0}), columns=["job"])
    jobs = [f"job_{letter}" for letter in "abcde"]
    model = LogisticRegression(max_iter=999).fit(wide, X.job.isin(["a", "b"]) & (X.age > 40))
    groups = {"job": jobs, "life": ["age", "years"]} if is_named else None
    ex = xw.explain(model, wide, groups=groups)
    row = X.index[(X.job == "e") & (X.age < 30)][0]
    found = ex.counterfactuals(row)
    assert (found.frame[jobs].sum(axis=1) == 1).all() and found.frame.dtypes.equals(wide.dtypes)
    first = found.changes.query("answer == 0").set_index("column")
    assert (first.before["job"], first.cost["job"]) == ("e", 1) and "age" in first.index
    assert "job" not in set(ex.counterfactuals(row, fixed="job_a").changes.column)
    with pytest.raises(ValueError, match="changes with the other dummies of 'job'"):
        ex.counterfactuals(row, limits={"job_a": "up"})


def test_an_answer_unlike_the_data_is_flagged():
    twins = pd.DataFrame({"age": np.arange(20, 70).repeat(16), "savings": np.tile(np.arange(8), 100)})
    twins["worked"] = twins.age - 20
    model = DecisionTreeClassifier(random_state=0).fit(
        twins[["savings", "worked"]].assign(age=0)[twins.columns], twins.worked > 30
    )
    ex = xw.explain(
        lambda rows: model.predict_proba(rows)[:, 1] + rows.age / 1e6 + (rows.savings > 6), twins, cutoff=0.5
    )
    found = ex.counterfactuals(0, k=2)
    assert dict(zip(found.changes.column, found.unusual, strict=True)) == {"worked": True, "savings": False}
    assert "No row of the data is like this in both worked and age" in " ".join(found.text)


def test_weights_equal_repeated_rows_and_costs_scale(boosted):
    model, ex, _ = boosted
    weights = RANDOM.integers(0, 3, 300).clip([1] + [0] * 299)
    repeated = xw.explain(model, X.loc[X.index.repeat(weights)].reset_index(drop=True)).counterfactuals(0)
    weighted = xw.explain(model, X, sample_weight=weights).counterfactuals(0)
    pd.testing.assert_frame_equal(weighted.changes, repeated.changes)
    dearest = ex.counterfactuals(0).changes.column[0]
    assert dearest not in set(ex.counterfactuals(0, k=1, costs={dearest: 1e4}).changes.column)


def test_a_model_that_is_changed_in_place_is_noticed():
    model = piped(LogisticRegression(max_iter=999)).fit(X, TWO)
    ex = xw.explain(model, X)
    ex.counterfactuals(0)
    model[-1].coef_[0, 2] += 0.5
    own = model.predict(X[:1])[0]
    check(
        ex.counterfactuals(0), 0, lambda frame: model.predict(frame) != own, model.predict(EVERY_ROW) != own
    )


def test_a_search_that_is_cut_short_claims_nothing(boosted, monkeypatch):
    monkeypatch.setattr(exact, "MOST_STEPS", 10)
    found = boosted[1].counterfactuals(0)
    assert not found.optimal and "cut short" in found.note


def test_sets_of_all_sizes_are_tried():
    flags = pd.DataFrame(product([0, 1], repeat=5), columns=list("abcde"))
    ex = xw.explain(DecisionTreeClassifier().fit(flags, flags.sum(axis=1) >= 4), flags)
    assert len(ex.counterfactuals(0)) == 0 and ex.counterfactuals(0).optimal
    found = ex.counterfactuals(0, max_changes=9, k=9)
    assert {tuple(sorted(own)) for _, own in found.changes.groupby("answer").column} == set(
        combinations("abcde", 4)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["agee"]}, "Did you mean 'age'"),
        ({"limits": {"job": "up"}}, "has no order"),
        ({"limits": {"job": ["z"]}}, "no job category 'z'"),
        ({"limits": {"age": (50, 30)}}, "lowest, highest"),
        ({"target": "maybe"}, "no class 'maybe'"),
        ({"target": (0.9, 0.1)}, "lower end first"),
        ({"costs": {"age": 0}}, "above 0"),
        ({"max_changes": 0}, "at least 1"),
    ],
)
def test_bad_requests_name_the_cause(boosted, options, message):
    with pytest.raises(ValueError, match=message):
        boosted[1].counterfactuals(0, **options)
