"""y and masks whose labels and positions disagree, and cells that are hard to hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import xai_widgets as xw
from xai_widgets.data.table import Table


def risk(rows):
    return 1 / (1 + np.exp(5 - rows.a))


def shuffled_table(seed, count=1000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.normal(size=count)}).sample(frac=1, random_state=seed)
    return X, (risk(X) > random.random(count)).astype(int)


@pytest.mark.parametrize("reset", ["X", "y"])
def test_a_reset_index_never_passes_with_rare_positives(reset):
    for seed in range(30):
        X, y = shuffled_table(seed)
        given = (X.reset_index(drop=True), y) if reset == "X" else (X, y.reset_index(drop=True))
        with pytest.raises(ValueError, match=r"y\.to_numpy\(\).*y\.loc\[X\.index\]"):
            xw.explain(risk, *given)


def test_matching_by_label_goes_on_where_the_evidence_is_clear():
    X, y = shuffled_table(0, 20_000)
    assert xw.explain(risk, X, y.sort_index()).evaluate().auc == pytest.approx(roc_auc_score(y, risk(X)))


def test_labels_that_cannot_come_from_a_reset_are_trusted():
    X, y = shuffled_table(1)
    named = xw.explain(risk, X.rename(index=str), y.rename(index=str)[::-1])
    assert named.evaluate().auc == pytest.approx(roc_auc_score(y, risk(X)))


def test_a_reset_mask_is_refused_everywhere(tmp_path):
    X, _ = shuffled_table(0, 50)
    ex = xw.explain(risk, X)
    mask = (X.a > 0).reset_index(drop=True)
    for use in (ex.shap, ex.selection.set, lambda rows: xw.to_html(ex, tmp_path / "page.html", rows=rows)):
        with pytest.raises(ValueError, match="reset_index"):
            use(mask)
    assert not (tmp_path / "page.html").exists()
    assert ex.shap(mask.to_numpy()).values.index.equals(X.index[X.a > 0])


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda mask: np.array(mask, float)])
def test_a_mask_of_zeros_and_ones_is_a_mask(form):
    ex = xw.explain(risk, pd.DataFrame({"a": np.arange(6.0)}))
    assert ex.shap(form([0, 0, 1, 0, 0, 1])).values.index.tolist() == [2, 5]
    assert ex.shap([1, 0]).values.index.tolist() == [1, 0]
    with pytest.raises(ValueError, match="mask has 12 entries"):
        ex.shap(form([0, 1] * 6))


def test_a_frame_that_shares_an_arrays_memory_is_copied():
    array = np.arange(6.0).reshape(3, 2)
    frame = pd.DataFrame(array, columns=["a", "b"], copy=False)
    ex = xw.explain(lambda rows: rows.a, frame, frame.b, background=frame)
    array[:] = 99
    assert_allclose(ex.shap().values.a, [-2, 0, 2])
    assert ex.evaluate().mae == 1


LEVELS = np.arange(24) % 4
CELLS = {
    "large integers": (2**60 + LEVELS, lambda cells: cells % 4),
    "nanoseconds": (pd.to_datetime(17 * 10**17 + LEVELS), lambda cells: cells.dt.nanosecond),
    "durations": (pd.to_timedelta(10**17 + LEVELS), lambda cells: cells.dt.nanoseconds),
    "lists": ([[1] * level for level in LEVELS], lambda cells: cells.map(len)),
    "lists of one length": ([[level, 0] for level in LEVELS], lambda cells: cells.map(sum)),
    "arrays": ([np.array([level, 0.0]) for level in LEVELS], lambda cells: cells.map(np.sum)),
    "dicts": ([{"k": level} for level in LEVELS], lambda cells: cells.map(lambda cell: cell["k"])),
    "tuples": ([(level, 0) for level in LEVELS], lambda cells: cells.map(sum)),
    "sets": ([set(range(level)) for level in LEVELS], lambda cells: cells.map(len)),
}


@pytest.mark.parametrize(("cells", "level_of"), CELLS.values(), ids=CELLS)
def test_every_value_has_its_own_point_in_a_grid(cells, level_of, tmp_path):
    X = pd.DataFrame({"c": pd.Series(cells), "a": np.linspace(0, 1, 24)})
    ex = xw.explain(lambda rows: level_of(rows.c).astype(float) + rows.a, X, LEVELS, cache=tmp_path)
    assert_allclose(sorted(ex.pdp("c").values), np.arange(4) + 0.5)
    assert ex.pdp("c").support.tolist() == [6] * 4
    assert_allclose(ex.ice("c", grid=[X.c[3], X.c[1]]).average, [3.5, 1.5])
    assert ex.pdp(("c", "a")).values.shape[0] == 4
    assert_allclose(ex.shap().values.c, LEVELS - 1.5)
    assert_allclose(ex.shap([0], method="sampling").values.c, -1.5)
    assert ex.shap().to_shap().data.shape == (24, 2)
    assert (
        ex.lime(0, n_samples=200).weights.index[0]
        == ex.permutation_importance().values["mean"].idxmax()
        == "c"
    )
    assert ex.surrogate_tree().fidelity > 0.5
    ex.selection.set(LEVELS == 2)
    assert ex.selection.describe().recall == 1
    assert xw.WhatIf(ex, 0, edits={"c": X.c[3]}).wait()._data["response"] == 3
    xw.to_html(ex, tmp_path / "page.html")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(-(2**63), 2**63 - 5000), st.lists(st.integers(0, 4000), min_size=1, max_size=30))
def test_places_on_an_axis_keep_the_order_of_the_values(start, offsets):
    values = pd.Series([start + offset for offset in offsets])
    feature = Table(values.to_frame("c")).features[0]
    assert pd.Series(feature.numbers()).rank().equals(pd.Series(offsets).rank())
    assert (feature.to_numbers(values[::-1]) == feature.numbers()[::-1]).all()
