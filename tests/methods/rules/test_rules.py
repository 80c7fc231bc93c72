"""The rule for a selection, and the surrogate tree's rules, judged by what X.query picks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import xai_widgets as xw
from tests.data.test_tables import COLUMNS
from tests.methods.effects.test_dependence import criss_cross, uniform
from tests.support.zoo import ZOO, table


def described(X, mask):
    ex = xw.explain(lambda rows: np.zeros(len(rows)), X)
    ex.selection.set(np.asarray(mask))
    found = ex.selection.describe()
    if found.query is not None:
        picked = X.reset_index(drop=True).query(found.query).index
        hits = np.asarray(mask)[picked].sum()
        assert (found.precision, found.recall) == (hits / len(picked), hits / np.sum(mask))
    return found


def test_the_rising_curves_are_x3_at_least_0():
    X = uniform()
    ex = xw.explain(criss_cross, X, criss_cross(X) + 1)
    curves = ex.ice("x2").curves
    ex.selection.set(curves.iloc[:, -1] > curves.iloc[:, 0])
    found = ex.selection.describe()
    assert (found.query, found.text, found.precision, found.recall) == ("x3 >= 0", "x3 ≥ 0", 1, 1)
    assert (found.differences.index[0], found.differences.iloc[0]) == ("x3", pytest.approx(1))
    means = criss_cross(X).groupby(X.x3 < 0).mean().to_numpy()
    assert found.outcomes.to_numpy() == pytest.approx(np.column_stack([means, means + 1]))


@pytest.mark.parametrize(
    "query",
    [
        "age > 41 and sex == 'Male'",
        "30 <= age < 40 and education in ['Masters', 'Doctorate']",
        "occupation.isna()",
        "(workclass.isna() or workclass == 'Private') and hours_per_week > 50 and race != 'White'",
        "capital_gain > 5000",
    ],
)
def test_planted_rules_are_recovered_on_census(query):
    X, _ = xw.datasets.census_income()
    found = described(X, X.eval(query))
    assert len(found.conditions) <= 3
    assert min(found.precision, found.recall) > 0.97, found


@pytest.mark.parametrize(
    "name",
    ["two words", "it's", 'say "hi"', "年龄", "年 龄 (岁)", "class", "a.b", "1st", "a-b", "index", "<b>&"],
)
def test_any_name_and_category_can_be_queried(name):
    words = ["it's", 'a "b"', "年", "back\\slash", "@x `y` #z", None]
    X = pd.DataFrame({name: words * 20, "n": np.arange(120) // 6})
    for wanted in (words[:2], words[2:4], words[4:], words[1:]):
        found = described(X, X[name].isin(wanted) | (X[name].isna() & (None in wanted)))
        assert (found.precision, found.recall, found.query is None) == (1, 1, False), found


@pytest.mark.parametrize(
    "name", [name for name in COLUMNS if name not in ("constant", "all missing", "all None")]
)
def test_any_dtype_gets_a_rule(name):
    X = pd.DataFrame({"odd": COLUMNS[name]})
    numbers = xw.explain(lambda rows: np.zeros(len(rows)), X).context.table.features[0].numbers()
    low = numbers <= np.nanquantile(numbers, 0.3, method="lower")
    for mask in (low, ~low, low | np.isnan(numbers)):
        found = described(X, mask)
        assert (found.precision, found.recall) == (1, 1), found
        assert found.query is not None or name in ("date objects", "lists", "decimals", "float16"), found


@given(st.integers(0, 10**6), st.floats(0.02, 0.9))
def test_whatever_is_selected_the_query_picks_the_rows_counted(seed, share):
    X, signal = table("categories gaps")
    noisy = signal + np.random.default_rng(seed).normal(0, seed % 3, len(X))
    found = described(X.astype({"age": "float32"}), noisy > noisy.quantile(1 - share))
    assert (found.query is None) == ("No rule" in found.text)


def test_it_says_when_no_short_rule_fits():
    X = uniform()
    for share in (0.1, 0.5, 0.9):
        found = described(
            X.assign(id=[f"user {i}" for i in X.index]), np.random.default_rng(1).random(len(X)) < share
        )
        assert (found.query, found.precision, found.text[:7]) == (None, None, "No rule")
        assert found.differences.max() < 0.15
    assert described(X, X.x1 > 5).text == "No rows are selected."
    assert described(X, X.x1 < 5).text == "All rows are selected."
    assert described(X, X.x1 == X.x1.max()).recall == 1


def test_a_large_table_is_searched_on_a_sample_and_counted_whole():
    X = uniform(200_000)
    found = described(X, (X.x1 > 0.9) & (X.x2 < -0.5))
    assert min(found.precision, found.recall) > 0.98
    assert "sample" in found.caption


@pytest.mark.parametrize("name", ["pipeline, ordinal", "lgb, categories", "function"])
def test_the_surrogates_rules_part_the_rows_and_its_fidelity_is_held_out(name):
    model = ZOO[name].build()[0]
    X = table(ZOO[name].data)[0]
    ex = xw.explain(model, X)
    tree = ex.surrogate_tree(4)
    imitation = pd.Series(np.nan, X.index)
    predictions = pd.Series(ex.context.predictions(ex.context.output_position()), X.index)
    held_out = X.index[ex.context.rows.shuffled[tree.n_fitted :]]
    for rule in tree.rules.itertuples():
        rows = X.query(rule.query).index
        assert len(rows) == rule.rows
        assert imitation[rows].isna().all()
        assert rule.prediction == pytest.approx(predictions[rows].mean())
        imitation[rows] = predictions[rows.difference(held_out)].mean()
    assert tree.fidelity == pytest.approx(r2_score(predictions[held_out], imitation[held_out]))
    assert ex.surrogate_tree(1).fidelity < tree.fidelity


def test_the_surrogate_splits_as_scikit_learn_does_on_numbers():
    X = uniform(150)
    ex = xw.explain(lambda X: np.sin(3 * X.x1) + X.x2 * X.x3, X)
    tree = ex.surrogate_tree(2)
    fitted = ex.context.rows.shuffled[: tree.n_fitted]
    theirs = DecisionTreeRegressor(max_depth=2).fit(X.iloc[fitted], ex.context.predictions(0)[fitted])
    assert (
        pd.factorize(tree.leaves[fitted])[0].tolist()
        == pd.factorize(theirs.apply(X.iloc[fitted]))[0].tolist()
    )


def test_the_surrogate_recovers_a_small_tree_and_a_constant():
    X, _ = table("words gaps")
    exact = xw.explain(lambda X: 5 * X.colour.isin(["red", "青"]) + X.dose.isna(), X).surrogate_tree()
    assert (exact.fidelity, len(exact.rules)) == (pytest.approx(1), 4)
    assert exact.rules.text[0] == "colour is red or 青 and dose is missing"
    flat = xw.explain(lambda X: np.full(len(X), 0.1), X).surrogate_tree()
    assert (flat.fidelity, flat.rules.text.tolist()) == (1, ["all rows"])


def test_the_surrogate_names_only_columns_that_readers_may_see(monkeypatch):
    X = uniform(200)
    X.insert(0, "name", np.where(X.x1 + X.x2 > 0, "Ada", "Bob"))

    def rules(used, keep):
        ex = xw.explain(lambda X: (X.x1 + X.x2 > 0) * 1.0, X, keep=keep)
        monkeypatch.setattr(type(ex.context), "used_names", lambda self, rows=None: used)
        return ex.surrogate_tree().rules.text

    assert not rules(["x1", "x2"], []).str.contains("name").any()
    assert rules(["x1", "x2"], ["name"]).str.contains("name").all()
    assert rules([], []).tolist() == ["all rows"]
