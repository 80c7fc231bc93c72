"""Model-agnostic SHAP."""

import numpy as np
import pandas as pd
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import xai_widgets as xw
from tests.support import oracles


def tangled(X):
    cells = np.asarray(X, float)
    return np.tanh(cells[:, :-1] @ np.linspace(1, -0.7, cells.shape[1] - 1)) + cells[:, :3].prod(axis=1)


def frame(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("c")


@given(st.integers(0, 10**6), st.integers(3, 6), st.integers(1, 9))
def test_enumeration_gives_shapley_values(seed, columns, background):
    X = frame(background + 1, columns, seed).round()  # rounding makes rows share values, which are skipped
    ex = xw.explain(tangled, X, background=X[1:])
    worth = oracles.background_worth(tangled, X, 0, X[1:])
    result = ex.shap([0])
    assert (result.method, result.exact, result.stderr) == ("exact", True, None)
    assert_allclose(result.values.iloc[0], oracles.shapley(worth, columns), atol=1e-12)
    assert_allclose(
        ex.shap_interactions([0]).values[0], oracles.shapley_interactions(worth, columns), atol=1e-12
    )


def test_shap_agrees():
    X = frame(30, 6)
    theirs = shap.KernelExplainer(tangled, X.to_numpy()).shap_values(
        X.to_numpy()[:3], l1_reg=False, silent=True
    )
    assert_allclose(xw.explain(tangled, X).shap(range(3)).values, theirs, atol=1e-9)


@pytest.mark.parametrize("method", ["auto", "sampling"])
def test_no_small_weight_is_zeroed(method):
    ex = xw.explain(lambda X: X @ np.arange(1, 13), np.ones((1, 12)), background=np.zeros((1, 12)))
    assert_allclose(
        ex.shap(method=method, budget=None if method == "auto" else 100).values.iloc[0], np.arange(1, 13)
    )


@pytest.mark.parametrize(("background", "budget"), [(40, 4000), (40, 1500), (600, 2500)])
def test_intervals_hold_the_exact_value_95_times_in_100(background, budget):
    X = frame(4, 10)
    others = frame(background, 10, seed=1)
    exact = xw.explain(tangled, X, background=others).shap(method="exact")
    runs = [xw.explain(tangled, X, background=others, seed=seed).shap(budget=budget) for seed in range(60)]
    errors = np.array([run.values - exact.values for run in runs])[:, :, :-1]
    stderr = np.array([run.stderr for run in runs])[:, :, :-1]
    assert 0.925 < np.mean(np.abs(errors) <= 1.96 * stderr) < 0.975
    assert np.abs(errors.mean(axis=0) / errors.std(axis=0) * np.sqrt(60)).max() < 4  # no bias
    for run in runs[:3]:
        assert (run.method, run.exact, run.background_size) == ("sampling", False, background)
        assert run.base_value == pytest.approx(tangled(others).mean())
        assert_allclose(run.base_value + run.values.sum(axis=1), tangled(X))
        assert_allclose(run.values.c9, 0, atol=1e-12)  # the model ignores it


def test_calls_keep_to_the_budget_and_come_in_bounded_batches():
    sizes = []

    def counting(X):
        sizes.append(X.shape[0])
        return tangled(X)

    ex = xw.explain(counting, frame(100, 300))
    sizes.clear()
    ex.shap([0, 1], budget=50_000)
    assert 80_000 < sum(sizes) <= 2 * 50_000 + 102
    assert max(sizes) * 300 <= 4_000_000


def test_a_row_gets_the_same_estimate_however_it_is_asked_for():
    X = frame(12, 14)
    alone = xw.explain(tangled, X, background=X).shap([5], budget=2000)
    shuffled = xw.explain(tangled, X[::-1], background=X).shap(budget=2000)
    assert_allclose(alone.values.loc[5], shuffled.values.loc[5], atol=1e-12)
    assert_array_equal(alone.values, xw.explain(tangled, X, background=X).shap([5], budget=2000).values)
    assert not np.allclose(
        alone.values, xw.explain(tangled, X, background=X, seed=1).shap([5], budget=2000).values
    )


def test_global_random_state_is_untouched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    ex = xw.explain(tangled, frame(150, 12))
    ex.shap([0]), ex.interactions(max_rows=20)
    assert_array_equal(before, np.random.get_state()[1])  # noqa: NPY002
