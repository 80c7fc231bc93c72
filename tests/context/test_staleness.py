"""A model that has changed gets no old answer, from memory or from the cache folder."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import xai_widgets as xw
from xai_widgets.context import memory

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(60, 3)), columns=list("abc"))
Y = X.a + X.b * X.c

RESULTS = {
    "all rows": lambda ex: ex.shap().values,
    "one row": lambda ex: ex.shap([0]).values,
    "interactions": lambda ex: ex.interactions().strength,
    "LIME": lambda ex: ex.lime(0, n_samples=200).weights,
    "the surrogate": lambda ex: ex.surrogate_tree().rules.prediction,
    "a selection": lambda ex: (ex.selection.set([0, 1]), ex.selection.describe().outcomes)[1],
    "a view": lambda ex: np.frombuffer(xw.ICEPlot(ex, "a").wait()._data["predictions"]["buffer"], np.uint8),
}


def refit_behind_a_function():
    inner = LinearRegression().fit(X, Y)
    return lambda rows: inner.predict(rows), lambda: inner.fit(X, 100 + X.c)


def edited_weights():
    model = LinearRegression().fit(X, Y)
    return model, lambda: model.coef_.__imul__(-3)


def edited_leaves():
    model = RandomForestRegressor(3, max_depth=3, random_state=0).fit(X, Y)
    return model, lambda: model.estimators_[0].tree_.value.__imul__(5)


def a_change_off_the_data():
    """No real row's answer moves."""
    b_of = dict(zip(X.a, X.b, strict=True))
    size = [0]
    return lambda d: d.a * d.c + size[0] * (d.a.map(b_of) - d.b) ** 2, lambda: size.insert(0, 1)


@pytest.mark.parametrize(
    "case", [refit_behind_a_function, edited_weights, edited_leaves, a_change_off_the_data]
)
def test_results_follow_a_change_in_place(case):
    model, change = case()
    ex = xw.explain(model, X, background=X[:5])
    for result in RESULTS.values():
        result(ex)
    assert ex.shap() is ex.shap()
    change()
    fresh = xw.explain(model, X, background=X[:5])
    for name, result in RESULTS.items():
        assert_allclose(result(ex), result(fresh), err_msg=name)


def test_a_refit_behind_a_function_may_change_the_classes():
    inner = LogisticRegression().fit(X, X.a > 0)
    ex = xw.explain(lambda rows: inner.predict_proba(rows), X[:5])
    ex.shap()
    inner.fit(X, np.digitize(X.a, [-0.5, 0.5]))
    assert_allclose(ex.shap(output=2).prediction, inner.predict_proba(X[:5])[:, 2])


def test_a_text_model_that_changes():
    liked = ["good"]
    ex = xw.explain_text(
        lambda texts: [float(liked[0] in text) for text in texts], ["other", "good and cheap"]
    )
    assert ex.lime(1).weights.idxmax() == "good"
    liked[0] = "cheap"
    assert ex.lime(1).weights.idxmax() == "cheap"


MANY = pd.DataFrame({"id": np.arange(3000), "a": RANDOM.normal(size=3000)})


@pytest.mark.parametrize("with_folder", [False, True])
def test_a_change_to_one_entry_of_a_file_that_the_model_reads(tmp_path, with_folder):
    path = tmp_path / "rates.json"
    rates = [1.0] * 3001
    path.write_text(json.dumps(rates))

    def model(rows):
        return rows.a * np.array(json.loads(path.read_text()))[rows.id]

    def explainer():
        return xw.explain(model, MANY, background=MANY[:2], cache=tmp_path if with_folder else None)

    ex = explainer()
    for entry in (1234, 2001, 3000):
        ex.shap()
        ex.lime(1234, n_samples=100)
        ex.pdp("id", grid=[3000])
        rates[entry] += 6
        path.write_text(json.dumps(rates))
        ex = explainer() if with_folder else ex
        assert ex.lime(1234, n_samples=100).prediction == pytest.approx(model(MANY)[1234])
        assert_allclose(ex.shap().prediction, model(MANY))
        assert_allclose(ex.pdp("id", grid=[3000]).values, MANY.a.mean() * rates[3000])


def test_a_result_is_stored_under_the_globals_that_it_was_computed_with(tmp_path):
    # The global matters for one mix of values alone, which only the explanation itself asks about.
    cell = {"X": MANY, "size": 0}
    exec("def model(d): return d.a + size * ((d.id == 7) & (d.a == X.a[1]))", cell)

    def values(ex):
        return ex.shap([7]).values.to_numpy()

    def explainer(folder):
        return xw.explain(cell["model"], MANY, background=MANY[1:400:20], cache=folder)

    early = explainer(tmp_path)
    before = values(explainer(None))
    cell["size"] = 100
    assert not np.allclose(values(early), before)
    cell["size"] = 0
    assert_allclose(values(explainer(tmp_path)), before)


def test_a_model_that_counts_its_calls_is_cached_all_the_same(tmp_path):
    def rows_asked():
        asked = []
        xw.explain(lambda rows: asked.append(len(rows)) or rows.a * rows.b, X, cache=tmp_path).shap()
        return sum(asked)

    assert rows_asked() > 10 * rows_asked()


def test_a_read_only_folder_gives_its_results_and_takes_no_more(tmp_path, monkeypatch):
    model = LinearRegression().fit(X, Y)
    stored = xw.explain(model, X, cache=tmp_path).shap().values

    # Permissions do not bind root, so writing fails as it would on a read-only mount.
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    for name in ("mkdir", "utime", "replace"):
        monkeypatch.setattr(os, name, refuse)
    monkeypatch.setattr("joblib.dump", refuse)
    ex = xw.explain(model, X, cache=tmp_path)
    assert_allclose(ex.ice("a").average, model.coef_[0] * (ex.ice("a").average.index - X.a.mean()) + Y.mean())
    monkeypatch.setattr("xai_widgets.methods.shap.choice.by_linear_terms", refuse)
    assert_allclose(ex.shap().values, stored)
    assert xw.explain(model, X, cache=tmp_path / "absent").pdp("a").support.sum() == len(X)


def test_an_earlier_releases_folder_is_never_misread_and_is_trimmed(tmp_path, monkeypatch):
    old = tmp_path / "xai-widgets/joblib/xai_widgets/cache/_compute" / ("0" * 32) / "output.pkl"
    old.parent.mkdir(parents=True)
    old.write_bytes(pickle.dumps("an old result" * 100))
    mine = tmp_path / "mine" / "output.pkl"
    mine.parent.mkdir()
    mine.write_bytes(bytes(5000))
    model = LinearRegression().fit(X, Y)
    assert_allclose(xw.explain(model, X, cache=tmp_path).shap().prediction, model.predict(X))
    assert old.exists()
    monkeypatch.setattr("xai_widgets.context.disk_cache.MOST_BYTES", 1000)
    xw.explain(model, X, cache=tmp_path)
    assert not old.exists()
    assert mine.exists()


def test_the_memory_is_bounded_and_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(memory, "MOST_BYTES", 3_000_000)
    store = memory.Memory()
    computed = []
    for key in "abacab":
        store.get(key, lambda key=key: computed.append(key) or np.zeros(150_000))
    assert computed == list("abcb")


def test_results_are_read_in_another_process(tmp_path):
    ex = xw.explain(lambda rows: rows.a * rows.b, X, Y, n_jobs=None, background=X[:3])
    results = [ex.shap(), ex.shap_interactions([0]), ex.permutation_importance(), ex.evaluate(), ex.lime(0)]
    results.append(xw.explain_text(lambda texts: [len(text) for text in texts], ["a bc"]).lime(0))
    (tmp_path / "results").write_bytes(pickle.dumps(results))
    code = "import pickle, sys; print([each.caption for each in pickle.load(open(sys.argv[1], 'rb'))])"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "results"], cwd=Path(__file__).parents[2], text=True
    )
    assert printed.strip() == str([each.caption for each in results])
    assert_allclose(pickle.loads(pickle.dumps(ex.shap([5]))).to_shap().data, X[5:6])
    assert X.a[6].tobytes() not in pickle.dumps(ex.shap([5]))
