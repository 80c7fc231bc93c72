"""Large tables work, impossible requests are refused at once, and long work can be interrupted."""

import _thread
import signal
import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

import xai_widgets as xw
from xai_widgets.trees import walks


@contextmanager
def peak_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_a_million_rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 4)), columns=list("abcd"))
    model = xgb.XGBRegressor(n_estimators=5).fit(X[:5000], X.a[:5000] * X.b[:5000])
    ex = xw.explain(model, X, background=X)
    result = ex.shap()
    assert (result.method, result.background_size) == ("tree", 1_000_000)
    assert_allclose(result.base_value + result.values.sum(axis=1), model.predict(X), atol=1e-4)
    assert ex.pdp("a").support.sum() == 1_000_000
    assert xw.ICEPlot(ex, "a").wait()._data["predictions"]["shape"] == [100_000]


def test_two_thousand_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2000))).add_prefix("c")
    model = xgb.XGBRegressor(n_estimators=2, max_depth=2).fit(X, 3 * X.c1999 + 3 * (X.c1999 > 0) * X.c7)
    ex = xw.explain(model, X)
    assert ex.shap().values.abs().mean().idxmax() == "c1999"
    dashboard = xw.Dashboard(xw.explain(model, X[:40]), tab="pairs").wait()
    assert set(dashboard["pdp_grid"].pair) == {"c7", "c1999"}
    sampled = xw.explain(lambda X: X.c3 * X.c5, X, background=X[:2]).shap([9], budget=16_000)
    assert set(sampled.values.columns[sampled.values.abs().iloc[0] > 1e-12]) == {"c3", "c5"}


def test_an_identifier_with_50_000_categories():
    X = pd.DataFrame({"id": [f"user {i}" for i in range(50_000)], "b": np.arange(50_000) % 7})
    ex = xw.explain(lambda X: X.id.str.len() * X.b, X)
    result = ex.pdp("id", rows=range(100))
    assert len(result.values) == 50
    assert "50 most frequent of 50,000" in result.caption
    assert "most frequent of 50,000" in xw.ICEPlot(ex, "id").wait()._data["panels"][0]["axis"]["note"]


def test_what_cannot_fit_is_refused_before_memory_is_spent():
    X = np.zeros((2000, 2000), np.int8)
    ex = xw.explain(lambda X: X[:, 0], X.repeat(10, axis=0))
    tall = xw.explain(lambda X: X[:, 0], np.zeros((2_000_000, 1)))
    with peak_under(100):
        with pytest.raises(MemoryError, match=r"GB.*rows="):
            ex.shap_interactions()
        with pytest.raises(MemoryError, match="rows=, or a shorter grid="):
            tall.ice(0, grid=range(100_000))
        with pytest.raises(MemoryError, match="method='sampling'"):
            ex.shap([0], method="exact")
        with pytest.raises(MemoryError, match="shorter grid="):
            ex.pdp((0, 1), grid=(range(2000), range(2000)))
        with pytest.raises(MemoryError, match="limits are"):
            xw.explain(len, np.broadcast_to(0.0, (100, 10**7)))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_ends_the_work_and_leaves_the_explainer_usable(monkeypatch, n_jobs):
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    model = RandomForestRegressor(30, random_state=0).fit(X[:3000], X[:3000].prod(axis=1))
    ex = xw.explain(model, X, n_jobs=n_jobs)
    kernel = walks.path_values
    calls = []

    def interrupted_at_the_third_call(*arguments):
        calls.append(1)
        if len(calls) == 3:
            _thread.interrupt_main()
        kernel(*arguments)

    monkeypatch.setattr(walks, "path_values", interrupted_at_the_third_call)
    # A shell starts background jobs with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ex.shap()
    finally:
        signal.signal(signal.SIGINT, handler)
    for thread in threading.enumerate():
        if thread.name.startswith("xai-widgets_"):
            thread.join()
    assert len(calls) < 10  # of more than a hundred
    assert_allclose(ex.shap([0]).prediction, model.predict(X[:1]))


def test_a_slow_model_gets_small_batches_and_one_that_is_slow_per_call_does_not(monkeypatch):
    clock = [0.0]
    X = np.arange(2000.0)[:, None]
    monkeypatch.setattr("xai_widgets.models.model.perf_counter", lambda: clock[0])

    def batches(per_call, per_row):
        sizes = []

        def model(rows):
            clock[0] += per_call + per_row * len(rows)
            sizes.append(len(rows))
            return rows[:, 0]

        ex = xw.explain(model, X)
        sizes.clear()
        ex.ice(0)
        return sizes

    assert max(batches(0, 1e-3)) <= 1000  # a second's worth
    assert len(batches(2, 1e-6)) < 8


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": 2e9, "memory.current": 1.9e9, "memory.stat": "anon 1\ninactive_file 100000000"},
        {"job/memory.max": 2e9, "job/memory.current": 1.8e9, "job/step/memory.max": "max"},
        {"memory/job/memory.limit_in_bytes": 2e9, "memory/job/memory.usage_in_bytes": 1.8e9},
    ],
)
def test_a_containers_limit_counts_as_the_free_memory(tmp_path, monkeypatch, files):
    for name, content in (files | {"own": "0::/job/step"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else f"{content:.0f}\n")
    monkeypatch.setattr("xai_widgets.runtime.free_memory._GROUPS", tmp_path)
    monkeypatch.setattr("xai_widgets.runtime.free_memory._OWN_GROUPS", tmp_path / "own")
    ex = xw.explain(lambda X: X[:, 0], np.zeros((5000, 1)))
    assert ex.ice(0, grid=range(200)).curves.shape == (5000, 200)
    with pytest.raises(MemoryError, match=r"0\.4 GB, and 0\.2 GB of memory is free"):
        ex.ice(0, grid=range(10_000))
