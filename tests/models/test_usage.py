"""Which columns a model uses, however it is wrapped."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import xai_widgets as xw

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(120, 2)), columns=["a", "b"])
X.insert(0, "name", [f"Person {i}" for i in X.index])
Y = X.a - X.b


def picking(final):
    return make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), final)


def refusing_mixed_rows(rows):
    if not rows.b.equals(rows.a.map(dict(zip(X.a, X.b, strict=True)))):
        raise ValueError("no such person")
    return rows.a


MODELS = {
    "a later step": lambda: make_pipeline(FunctionTransformer(), picking(Ridge())).fit(X, Y),
    "calibrated": lambda: CalibratedClassifierCV(picking(LogisticRegression()), cv=2).fit(X, Y > 0),
    "a transformed target": lambda: TransformedTargetRegressor(picking(Ridge())).fit(X, Y),
    "a function that drops it": lambda: make_pipeline(
        FunctionTransformer(lambda rows: rows.drop(columns="name")), RandomForestRegressor(3)
    ).fit(X, Y),
    "a function that needs it to be there": lambda: lambda rows: rows.set_index("name").prod(axis=1),
    "single precision": lambda: lambda rows: rows[["a", "b"]].to_numpy(np.float32) @ np.float32([1e3, 1]),
}


@pytest.mark.parametrize("case", MODELS)
def test_a_column_that_is_never_used_stays_out_of_a_file(case, tmp_path):
    ex = xw.explain(MODELS[case](), X, background=X[:3])
    report = xw.to_html(xw.ForcePlot(ex), tmp_path / "page.html")
    assert (report.columns, report.withheld) == (("a", "b"), ("name",))
    assert "Person 1" not in (tmp_path / "page.html").read_text()


def test_a_model_that_refuses_mixed_rows():
    assert xw.explain(refusing_mixed_rows, X).context.used_names() == ["a", "b"]


def test_a_column_that_matters_for_one_row_in_thousands():
    rows = pd.DataFrame({"a": RANDOM.normal(size=30_000), "flag": 0, "id": np.arange(30_000)}).assign(
        other=1.5
    )
    rows.loc[17, "flag"] = 1
    context = xw.explain(lambda d: d.a + d.flag + (d.id == 29_999), rows).context
    assert "flag" in context.used_names()
    assert context.used_names(np.arange(30_000)) == ["a", "flag", "id"]


def test_a_table_of_one_row():
    assert xw.explain(lambda rows: rows.a * 2, X[:1]).context.used_names() == ["a"]
    named = xw.explain(lambda rows: rows.name.str.len(), X[:1], background=X[100:])
    assert named.context.used_names() == ["name"]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.sets(st.integers(0, 11), min_size=1, max_size=4), min_size=1, max_size=4))
def test_the_used_columns_of_a_sum_of_conjunctions(terms):
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 12)))
    ex = xw.explain(lambda d: sum(d[sorted(term)].all(axis=1) * 0.1**i for i, term in enumerate(terms)), rows)
    assert ex.context.used_names() == sorted(set().union(*terms))
