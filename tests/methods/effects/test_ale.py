"""Accumulated local effects against PyALE and closed forms, and the ties that call for them."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from PyALE import ale as their_ale

import xai_widgets as xw
from xai_widgets.methods.effects.ties import ties_among

RANDOM = np.random.default_rng(0)


def tied(count):
    a = RANDOM.random(count)
    return pd.DataFrame({"a": a, "b": a + RANDOM.normal(0, 0.1, count), "c": RANDOM.normal(size=count)})


X = tied(1_500)
X["kind"] = pd.cut(X.a + RANDOM.normal(0, 0.2, 1_500), [-9, 0.2, 0.5, 0.7, 9], labels=list("qspr")).astype(
    str
)
X["kind"] = X.kind.astype("category")
MODEL = LGBMRegressor(n_estimators=30, verbose=-1).fit(X, X.a * X.b + X.c * (X.kind == "p") + (X.kind == "s"))


def test_numbers_are_those_of_pyale():
    theirs = their_ale(X, MODEL, ["a"], grid_size=20, plot=False, include_CI=False)
    ours = xw.explain(MODEL, X).ale("a", grid=theirs.index)
    np.testing.assert_allclose(ours.values, theirs.eff, atol=1e-12)


def test_categories_are_walked_by_likeness_and_match_pyale():
    ours = xw.explain(MODEL, X).ale("kind").values
    assert "".join(ours.index) in ("qspr", "rpsq")
    places = {name: place for place, name in enumerate(ours.index)}

    class ByPlace:
        def predict(self, rows):
            return MODEL.predict(
                rows.assign(kind=pd.Categorical(ours.index[rows.kind], X.kind.cat.categories))
            )

    numbered = X.assign(kind=X.kind.map(places).astype(int))
    theirs = their_ale(numbered, ByPlace(), ["kind"], feature_type="discrete", plot=False, include_CI=False)
    np.testing.assert_allclose(ours, theirs.eff, atol=1e-12)


def test_a_product_of_tied_columns_has_its_closed_form_inside_the_band():
    """The local effect of a in a·b is the mean of b there, which is a. So ALE is a²/2, where the PDP is a/2."""
    hits = []
    for _ in range(40):
        found = xw.explain(lambda rows: rows.a * rows.b, rows := tied(800)).ale("a")
        truth = found.values.index.to_numpy() ** 2 / 2 - (rows.a**2).mean() / 2
        hits.append(np.mean((found.low <= truth) & (truth <= found.high)))
        np.testing.assert_allclose(found.values, truth, atol=0.015)
    assert 0.88 < np.mean(hits) < 0.995


def test_whole_weights_repeat_rows_and_missing_rows_are_counted():
    gaps = X.assign(a=X.a.mask(X.index % 10 == 0))
    counts = RANDOM.integers(3, size=len(X))
    weighted = xw.explain(MODEL, gaps, sample_weight=counts).ale("a")
    repeated = xw.explain(MODEL, gaps.loc[X.index.repeat(counts)]).ale("a")
    pd.testing.assert_series_equal(weighted.high, repeated.high)
    assert f"{np.count_nonzero(counts[::10])} rows missing" in weighted.note
    with pytest.raises(ValueError, match="None of these rows"):
        xw.explain(MODEL, gaps).ale("a", rows=[0, 10])


def test_ties_are_pairs_and_sums_but_not_chance():
    rows = tied(1_000).assign(**{name: RANDOM.normal(size=1_000) for name in "defg"})
    rows = rows.assign(total=rows.d + rows.e + rows.f, name=[f"n{i // 2}" for i in range(1_000)])
    context = xw.explain(lambda table: table.a, rows).context
    partners = ties_among(context, range(9)).partners
    named = {rows.columns[each]: set(rows.columns[others]) for each, others in partners.items()}
    assert (named["a"], named["total"]) == ({"b"}, set("def")) and not {"c", "g", "name"} & set(named)
