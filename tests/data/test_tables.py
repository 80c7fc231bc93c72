"""Tables as people have them give the same answers as clean ones."""

import datetime as dt
from decimal import Decimal

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xai_widgets as xw
from tests.support import oracles
from tests.support.zoo import ZOO, table

N = 120
STEPS = np.arange(N)
DAYS = pd.Series(pd.date_range("2024-02-27", periods=N))
COLUMNS = {
    "int8": pd.Series(STEPS, dtype="int8"),
    "huge integers": pd.Series(2**62 + STEPS * 10**6),
    "uint64": pd.Series(STEPS, dtype="uint64"),
    "float16": pd.Series(STEPS / 7, dtype="float16"),
    "float32": pd.Series(STEPS / 7, dtype="float32"),
    "infinite": pd.Series(np.r_[np.inf, -np.inf, STEPS[2:]]),
    "gaps": pd.Series(STEPS / 7).mask(STEPS % 5 == 0),
    "bool": pd.Series(STEPS % 2 == 0),
    "Int64": pd.Series(STEPS, dtype="Int64").mask(STEPS % 5 == 0),
    "Float64": pd.Series(STEPS / 7, dtype="Float64").mask(STEPS % 5 == 0),
    "boolean": pd.Series(STEPS % 2 == 0, dtype="boolean").mask(STEPS % 5 == 0),
    "arrow integers": pd.Series(STEPS, dtype="int32[pyarrow]").mask(STEPS % 5 == 0),
    "arrow strings": pd.Series(list("abc") * 40, dtype="string[pyarrow]").mask(STEPS % 5 == 0),
    "object strings": pd.Series(["a", "", None] * 40, dtype=object),
    "object numbers": pd.Series([1, 2.5, None] * 40, dtype=object),
    "mixed objects": pd.Series([1, "1", (2, 3)] * 40, dtype=object),
    "lists": pd.Series([[1], [1, 2], []] * 40),
    "decimals": pd.Series([Decimal(int(i)) / 10 for i in STEPS]),
    "unused category": pd.Series(pd.Categorical(list("ba") * 60, ["z", "b", "a"])),
    "intervals": pd.Series(pd.cut(STEPS, 4)),
    "dates": DAYS.mask(STEPS % 5 == 0),
    "dates with a zone": DAYS.dt.tz_localize("Europe/Oslo"),
    "date objects": DAYS.dt.date,
    "far dates": pd.Series(np.array(["1500-01-01", "9999-12-31"] * 60, "datetime64[s]")),
    "periods": DAYS.dt.to_period("M"),
    "durations": DAYS - DAYS[0],
    "times": pd.Series([dt.time(hour % 24) for hour in STEPS]),
    "sparse": pd.Series(pd.arrays.SparseArray(STEPS % 3, fill_value=0)),
    "constant": pd.Series(7.0, STEPS),
    "nearly constant": pd.Series(np.r_[5.0, np.zeros(N - 1)]),
    "all missing": pd.Series(np.nan, STEPS),
    "all None": pd.Series([None] * N),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_any_dtype_reaches_the_model_unchanged(name):
    X = pd.DataFrame({"odd": COLUMNS[name], "b": STEPS % 4})

    def model(rows):
        assert rows.dtypes.equals(X.dtypes)
        return np.array([sum(str(cell).encode()) % 17 for cell in rows.odd.array]) * rows.b

    ex = xw.explain(model, X, background=X[:6])
    assert_allclose(
        ex.shap([7]).values.iloc[0],
        oracles.shapley(oracles.background_worth(model, X, 7, X[:6]), 2),
        atol=1e-12,
    )
    grid = ex.ice("odd").curves.columns
    distinct = X.odd.dropna().map(repr).nunique()
    assert grid.isna().sum() == X.odd.isna().any()
    assert min(distinct, 40) <= grid.notna().sum() <= min(distinct, 50)
    assert ex.pdp(("odd", "b")).support.to_numpy().sum() == N or name == "times"
    if name != "lists":
        assert_allclose(ex.ice("odd", grid=grid).curves, ex.ice("odd").curves)
    xw.ICEPlot(ex, "odd").wait(), xw.ForcePlot(ex).wait()
    ex.shap([0]).to_shap()


def test_a_fractional_grid_is_not_cut_to_an_integer_column():
    for X in (pd.DataFrame({"a": [1, 2, 3]}), pl.DataFrame({"a": [1, 2, 3]})):
        assert xw.explain(lambda X: X["a"] * 2, X).pdp("a", grid=[1.5, 2]).values.tolist() == [3, 4]


def test_a_column_that_is_mostly_one_value_keeps_a_full_grid():
    X, _ = xw.datasets.census_income()
    grid = xw.explain(lambda X: X.capital_gain, X).ice("capital_gain", rows=[0]).curves.columns
    assert (grid[0], grid[-1], grid.dtype) == (0, 99_999, X.capital_gain.dtype)
    assert len(grid) > 35


INDEXES = {
    "shuffled": np.random.default_rng(0).permutation(40),
    "strings": [f"id {i}" for i in range(40)],
    "dates": pd.date_range("2024-01-01", periods=40),
    "duplicates": np.arange(40) // 2,
    "two levels": pd.MultiIndex.from_product([list("abcd"), range(10)]),
}


@pytest.mark.parametrize("name", INDEXES)
@pytest.mark.parametrize("case", ["pipeline, one-hot", "function"])
def test_the_index_changes_no_number(name, case):
    model, X = ZOO[case].build()
    labelled = X.set_axis(INDEXES[name])
    plain = xw.explain(model, X)
    ex = xw.explain(model, labelled, pd.Series(range(40), labelled.index))
    assert_frame_equal(ex.shap().values, plain.shap().values.set_axis(labelled.index))
    assert_frame_equal(
        ex.ice("age", rows=labelled.visits > 2).curves.reset_index(drop=True),
        plain.ice("age", rows=X.visits > 2).curves.reset_index(drop=True),
    )
    if name == "duplicates":
        with pytest.raises(ValueError, match="ambiguous: 2 rows"):
            xw.ForcePlot(ex, row=3)
    else:
        assert_allclose(ex.shap([labelled.index[5]]).values.iloc[0], plain.shap().values.iloc[5])
        assert xw.ForcePlot(ex, row=labelled.index[5]).wait()._data["position"] == 5


@pytest.mark.parametrize("case", ["hgb, three classes", "lgb, three classes", "xgb, categories"])
@pytest.mark.parametrize("method", ["tree", "exact"])
def test_a_background_is_matched_by_name_and_value(case, method):
    model, X = ZOO[case].build()
    backwards = X.colour.cat.reorder_categories(X.colour.cat.categories[::-1])
    other = X.assign(colour=backwards, size=X["size"].astype(object), extra=1)[["extra", *X.columns[::-1]]]
    same, matched = (
        xw.explain(model, X, background=rows).shap(range(3), method=method) for rows in (X, other)
    )
    assert_frame_equal(same.values, matched.values)


def test_a_background_may_hold_values_that_x_does_not():
    X = pd.DataFrame({"n": [1, 2], "c": pd.Categorical(["a", "b"])})
    ex = xw.explain(
        lambda X: X.n + 10 * (X.c == "new"), X, background=pd.DataFrame({"n": [0.5], "c": ["new"]})
    )
    assert ex.shap().values.iloc[0].tolist() == [0.5, -10]


def test_renaming_categories_changes_nothing():
    X, y = table("categories")
    renamed = X.assign(colour=X.colour.cat.rename_categories(list("edcba")))
    first, second = (
        xw.explain(lgb.LGBMRegressor(n_estimators=5, verbose=-1).fit(rows, y), rows) for rows in (X, renamed)
    )
    assert_frame_equal(first.shap().values, second.shap().values)


@pytest.mark.parametrize("case", ["lgb", "xgb", "forest", "catboost", "pipeline, one-hot", "linear"])
def test_columns_in_another_order_or_extra_ones_do_not_mislead_the_model(case):
    model, X = ZOO[case].build()
    result = xw.explain(model, X[X.columns[::-1]].assign(note="text")).shap()
    assert_allclose(result.values[X.columns], xw.explain(model, X).shap().values, atol=1e-12)
    assert result.method == ZOO[case].method
    assert not result.values.note.any()


def test_names_with_spaces_numbers_and_tuples():
    X, y = table("numbers")
    for names in (
        ["a b", "c", "d e", "f", "g"],
        [4, 3, 2, 1, 0],
        pd.MultiIndex.from_product([["x"], list("abcde")]),
    ):
        named = X.set_axis(names, axis=1)
        model = (
            lgb.LGBMRegressor(n_estimators=3, verbose=-1)
            if isinstance(names, list)
            else RandomForestRegressor(2)
        )
        ex = xw.explain(model.fit(named, y), named)
        assert ex.shap().method == "tree_path"
        assert ex.pdp(names[0]).values.index[-1] == X.age.max()
        assert ex.pdp((names[0], names[2])).values.ndim == 2
        assert set(ex.interactions()["first"]) <= set(names)
        xw.PDPGrid(ex).wait(), xw.ICEPlot(ex, names[0]).wait()


@pytest.mark.parametrize("names", [("a", "b"), ("z", "b")])
@pytest.mark.parametrize("make", [LogisticRegression, lambda: RandomForestClassifier(3)])
def test_the_named_class_gets_its_own_probability(names, make):
    X, signal = table("numbers")
    model = make().fit(X, np.where(signal > 0, *names))
    assert xw.explain(model, X).shap().output == max(names)
    for position, name in enumerate(model.classes_):
        result = xw.explain(model, X[:5]).shap(output=name, scale="response")
        assert result.output == name
        assert_allclose(
            result.base_value + result.values.sum(axis=1), model.predict_proba(X[:5])[:, position], atol=1e-12
        )


def test_many_classes_default_to_the_one_predicted_most_often():
    model, X = ZOO["gb, three classes"].build()
    lowest = X[model.predict(X) == 0]
    assert xw.explain(model, lowest).shap().output == 0


def test_a_group_of_dummies_is_one_player():
    X, y = table("words")
    dummies = pd.get_dummies(X)
    groups = {name: [column for column in dummies if column.startswith(name)] for name in ("colour", "size")}
    model = RandomForestRegressor(3, random_state=0).fit(dummies, y)
    ex = xw.explain(model, dummies, background=dummies[:9], groups=groups)
    players = [["age"], ["dose"], ["visits"], *groups.values()]
    truth = oracles.shapley(oracles.background_worth(model.predict, dummies, 20, dummies[:9], players), 5)
    for method in ("tree", "exact"):
        assert_allclose(ex.shap([20], method=method).values.iloc[0], truth, atol=1e-12)
    summed = (
        xw.explain(model, dummies, background=dummies[:9]).shap([20]).values[groups["colour"]].sum(axis=1)
    )
    assert abs(summed.iloc[0] - truth[3]) > 1e-5
    curves = ex.ice("size").curves
    assert list(curves.columns) == ["L", "M", "S"]
    assert_allclose(curves["M"], model.predict(dummies.assign(size_L=False, size_M=True, size_S=False)))
    assert_allclose(ex.ice("size", grid=["M"]).curves["M"], curves["M"])
    xw.Dashboard(ex).wait()


@pytest.mark.parametrize("case", ["forest", "linear", "pipeline, custom function"])
def test_the_base_value_is_the_mean_over_all_101_background_rows(case):
    model, X = ZOO[case].build()
    background = table("numbers")[0][100:201]
    result = xw.explain(model, X, background=background).shap([0])
    assert (result.background_size, result.base_value) == (
        101,
        pytest.approx(model.predict(background).mean()),
    )


@pytest.mark.filterwarnings("error")
def test_arrays():
    X, y = table("numbers")
    on_frame, on_array = (RandomForestRegressor(3, random_state=0).fit(rows, y) for rows in (X, X.to_numpy()))
    expected = xw.explain(on_frame, X).shap().values
    assert_frame_equal(xw.explain(on_frame, X.to_numpy()).shap().values, expected)
    assert_frame_equal(xw.explain(on_array, X).shap().values, expected)
    ex = xw.explain(on_array, X.to_numpy(), y.to_numpy())
    assert_allclose(ex.shap().values, expected)
    assert_frame_equal(ex.ice(2).curves, ex.ice("x2").curves)
    assert_allclose(xw.explain(lambda X: X[:, 0], X.to_numpy()).shap([0]).values.iloc[0, 1:], 0)


def test_polars():
    X, y = table("words gaps")
    frame = pl.from_pandas(X).with_columns(
        pl.col("size").cast(pl.Enum(["S", "M", "L"])), pl.col("visits").replace(0, None)
    )
    encode = make_column_transformer((OneHotEncoder(), ["colour", "size"]), remainder="passthrough")
    model = make_pipeline(encode, RandomForestRegressor(3, random_state=0)).fit(frame, y)

    def strict(rows):
        assert rows.schema == frame.schema
        return model.predict(rows)

    trees, called = (xw.explain(m, frame, pl.Series(y), background=frame[:8]) for m in (model, strict))
    assert trees.shap().method == "tree"
    assert_allclose(trees.shap().prediction, model.predict(frame))
    assert_allclose(trees.shap(range(5)).values, called.shap(range(5)).values, atol=1e-12)
    assert_allclose(trees.ice("visits").curves, called.ice("visits").curves)
    trees.selection.set(frame["age"] > 50)
    assert len(trees.selection) == (X.age > 50).sum()


def test_an_index_that_was_reset_on_one_side_is_noticed():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    y = X.a + X.b
    shuffled = X.sample(frac=1, random_state=0)

    def model(rows):
        return rows.a + rows.b

    for rows, outcomes in ((shuffled, y), (X, y[shuffled.index])):
        assert xw.explain(model, rows, outcomes).evaluate().r2 == 1
    own = y[shuffled.index]
    for rows, outcomes in ((shuffled.reset_index(drop=True), own), (shuffled, own.reset_index(drop=True))):
        with pytest.raises(ValueError, match=r"reset_index.*y\.to_numpy\(\)"):
            xw.explain(model, rows, outcomes)
