"""Planted faults are found, and clean tables raise no grave alarm. The benchmark does the same on more splits."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import xai_widgets as xw
from tests.support.faults import FAULTS, GRAVE_KINDS, TABLES, Case, is_found

RANDOM = np.random.default_rng(0)


def total(rows):
    return rows.select_dtypes("number").fillna(0).sum(axis=1) + 0.0


@pytest.mark.parametrize("table", ["census income", "heart disease", "diabetes"])
@pytest.mark.parametrize(
    ("kind", "plant"), [(kind, plant) for kind, plants in FAULTS.items() for plant in plants]
)
def test_a_planted_fault_is_found_and_its_query_runs(table, kind, plant):
    case = Case(table, 1)
    column = plant(case)
    ex = case.explainer()
    found = ex.findings()
    assert is_found(found, kind, column)
    assert set(found.kind) & GRAVE_KINDS <= {kind}
    assert all(0 < len(ex.X.query(query)) < len(ex.X) for query in found["query"].dropna())


@pytest.mark.parametrize("table", TABLES)
def test_a_clean_table_raises_no_grave_alarm(table):
    assert not set(Case(table, 1).explainer().findings().kind) & {*GRAVE_KINDS, "seen_rows"}


def test_strong_columns_caps_and_amounts_that_all_differ_are_no_faults():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    assert "leak" not in set(xw.explain(LogisticRegression(max_iter=999).fit(X, y), X, y).findings().kind)
    census = xw.datasets.census_income()[0].select_dtypes("number")
    assert (census.capital_gain == 99_999).any() and xw.explain(total, census).findings().empty
    prices = pd.DataFrame(
        {"price": RANDOM.lognormal(12, 0.5, 400).astype(int), "income": RANDOM.integers(2e4, 2e5, 400)}
    )
    assert xw.explain(total, prices, total(prices) + RANDOM.normal(0, 2e5, 400)).findings().empty


@pytest.mark.parametrize(
    "values",
    [RANDOM.integers(1e8, 1e9, 300), RANDOM.permutation(3_000)[:300] * 1.0, [f"C-{i:x}" for i in range(300)]],
)
def test_identifiers_of_any_form(values):
    X = pd.DataFrame(
        {"record": values, "dose": RANDOM.normal(size=300), "name": [f"n{i}" for i in range(300)]}
    )
    ex = xw.explain(
        lambda rows: rows.dose + rows.record.map(str).map(lambda text: sum(map(ord, text))) / 1e5,
        X,
        X.dose + RANDOM.normal(size=300),
    )
    assert ex.findings()[["kind", "columns"]].values.tolist() == [["identifier", ("record",)]]


@pytest.mark.parametrize("code", [-999, -9, -1, 0, 999, 9999.9])
def test_a_placeholder_counts_unless_the_model_imputes_it(code):
    X = pd.DataFrame(
        {"blood `pressure`": np.where(np.arange(300) % 20, RANDOM.normal(130, 15, 300).round(), code)}
    )
    y = RANDOM.normal(size=300)
    [(kind, query)] = xw.explain(LinearRegression().fit(X, y), X).findings()[["kind", "query"]].values
    assert kind == "placeholder" and X.query(query).index.tolist() == list(range(0, 300, 20))
    imputing = make_pipeline(SimpleImputer(missing_values=code), LinearRegression()).fit(X, y)
    assert xw.explain(imputing, X).findings().empty


def test_the_reference_shows_new_spellings_new_gaps_and_small_units_but_not_new_days():
    before = pd.DataFrame(
        {"town": RANDOM.choice(["Bath", "York"], 400), "metres": RANDOM.normal(50, 5, 400), "rooms": 3.0}
    )
    before["day"] = RANDOM.choice(["2024-01-01", "2024-01-02"], 400)
    X = before[:200].assign(day="2024-02-01", metres=RANDOM.normal(50, 5, 200))
    X.loc[0, "town"] = "york "
    X.loc[10:30, "metres"] /= 1_000
    X.loc[40:60, "rooms"] = np.nan
    found = xw.explain(total, X).findings(before[before.columns[::-1]])
    rows = {(kind, *columns): X.query(query).index.tolist() for kind, columns, _, query in found.values}
    assert rows == {
        ("out_of_range", "metres"): list(range(10, 31)),
        ("unseen_category", "rooms"): list(range(40, 61)),
        ("unseen_category", "town"): [0],
    }
    assert found.attrs["unchecked"] == dict.fromkeys(["leak", "miscalibrated", "weak_spot"], "y")


def test_rows_that_repeat_by_chance_are_not_seen_rows_and_dummies_are_no_twins():
    table = pd.get_dummies(
        pd.DataFrame({"sex": RANDOM.choice(["f", "m"], 900), "age": RANDOM.integers(200, size=900)}),
        dtype=int,
    )
    assert xw.explain(total, table[:300]).findings(table[300:]).empty
