"""Reasons against a linear model's own terms, and monotonicity against curves from the model itself."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import xai_widgets as xw

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    RANDOM.normal(size=(80, 4)).round(2), [f"id{i}" for i in range(80)], ["income", "loan", "card", "age"]
)
SCORE = X @ [2, -1, -1, 0.3] + RANDOM.normal(size=80)
MODEL = LogisticRegression().fit(X, np.where(SCORE > 0, "good", "bad"))
TERMS = (X - X.mean()) * MODEL.coef_[0]


def expected(toward, k):
    return [(row, name) for row, own in toward.iterrows() for name in own[own > 0].nlargest(k).index]


@pytest.mark.parametrize("cutoff", [None, 0.9])
@pytest.mark.parametrize("output", ["good", "bad"])
def test_reasons_are_the_largest_pushes_toward_the_decision(cutoff, output):
    found = xw.explain(MODEL, X, cutoff=cutoff, output=output).reasons(k=2)
    passes = MODEL.predict_proba(X)[:, int(output == "good")] >= (cutoff or 0.5)
    is_good = pd.Series(passes == (output == "good"), X.index)
    assert list(zip(found.row, found.column, strict=True)) == expected(TERMS.mul(2 * is_good - 1, axis=0), 2)
    assert (found["rank"] == found.groupby("row").cumcount() + 1).all()
    assert (found.decision == np.where(is_good[found.row], "good", "bad")).all()
    cells = list(zip(found.row, found.column, strict=True))
    np.testing.assert_allclose(found.push, TERMS.stack()[cells] * (1 if output == "good" else -1))
    assert found.value.tolist() == X.stack()[cells].tolist()


def test_groups_make_one_reason_and_their_columns_still_have_curves():
    groups = {"debt": ["loan", "card"]}
    ex = xw.explain(MODEL, X, groups=groups, names={"loan": "the loan", "bad": "decline"})
    row = (TERMS.loan + TERMS.card + TERMS.income / 9).idxmin()
    first = ex.reasons(row).iloc[0]
    assert first.push == pytest.approx(TERMS.loan[row] + TERMS.card[row])
    assert first.text.startswith(
        f"Pushed toward decline by debt (the loan = {X.loan[row]:g}, card = {X.card[row]:g})"
    )
    plain = xw.explain(MODEL, X)
    assert plain.reasons(row, groups=groups).push.tolist() == ex.reasons(row).push.tolist()
    pd.testing.assert_frame_equal(ex.ice("loan").curves, plain.ice("loan").curves)


def test_with_many_classes_each_row_is_explained_for_its_own():
    model = LogisticRegression().fit(X, pd.qcut(SCORE, 3, labels=list("abc")))
    found = xw.explain(model, X).reasons(k=1)
    toward = (X - X.mean()) * model.coef_[model.predict_proba(X).argmax(axis=1)]
    assert list(zip(found.row, found.column, strict=True)) == expected(toward, 1)
    assert found.decision.tolist() == model.predict(X.loc[found.row]).tolist()


def test_a_falling_link_turns_the_pushes_round():
    model = TransformedTargetRegressor(LinearRegression(), func=np.negative, inverse_func=np.negative).fit(
        X, SCORE
    )
    found = xw.explain(model, X, cutoff=1).reasons(X.income.idxmax(), k=1)
    assert found[["column", "decision"]].values.tolist() == [["income", "at least 1"]]


def test_rows_without_a_reason_are_counted():
    found = xw.explain(MODEL, X, cutoff=1.0).reasons()
    count = (TERMS > 0).all(axis=1).sum()
    assert count > 0 and found.row.nunique() == 80 - count and f"{count} rows" in found.columns.name


def test_monotonicity_misses_no_step_of_the_trees():
    table = pd.DataFrame(RANDOM.normal(size=(400, 3)), columns=list("abc")).assign(unused=1.0)
    model = LGBMRegressor(n_estimators=30, monotone_constraints=[1, 0, 0, 0], verbose=-1)
    model.fit(table, table.a - table.b + table.c * table.a + RANDOM.normal(size=400))
    found = xw.explain(model, table).monotonicity(table.index[:30])
    assert found.direction[["a", "b", "unused"]].tolist() == ["increasing", "decreasing", "flat"]
    assert found.share_against["a"] == 0 and found.worst_row["a"] is None
    asked = table.loc[table.index[:30].repeat(400)].assign(b=np.tile(np.sort(table.b), 30))
    curves = model.predict(asked).reshape(30, 400)
    rises = (curves - np.minimum.accumulate(curves, axis=1)).max(axis=1)
    own = found.loc["b"]
    assert (own.share_against, own.worst_row) == (np.mean(rises > 1e-9), rises.argmax())
    ends = model.predict(table.loc[[own.worst_row] * 2].assign(b=[own.worst_from, own.worst_to]))
    assert own.worst_size == pytest.approx(rises.max()) == ends[1] - ends[0]
