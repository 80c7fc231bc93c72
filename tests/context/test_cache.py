"""The cache spares the sums, and never gives an old answer."""

import subprocess
import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import xai_widgets as xw
from xai_widgets.context.fingerprint import fingerprint

X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
Y = X.a * X.b + X.c
VISITOR = """
import sys, xai_widgets as xw
from xai_widgets.context import disk_cache as cache
from sklearn.ensemble import RandomForestClassifier
from tests.support.census import fit_pipeline
X, y = xw.datasets.heart_disease()
model, numbers = fit_pipeline(X, y), X.select_dtypes("number")
forest = RandomForestClassifier(5, random_state=0).fit(numbers, y)

class Wrapper:
    def predict(self, rows):
        return forest.predict_proba(rows[[name for name in rows if name in {"age", *numbers}]])[:, 1]

computed, get = [], cache.Cache.get
cache.Cache.get = lambda self, key, compute, ask: get(self, key, lambda: computed.append(key) or compute(), ask)
dashboard = xw.Dashboard(xw.explain(model, X, y, cache=sys.argv[1]))
for tab in ("columns", "pairs", "rules"):
    dashboard.tab = tab
    dashboard.wait()
wrapped = xw.explain(Wrapper(), numbers, y, cache=sys.argv[1])
curve = xw.LearningCurve(xw.explain(forest, numbers, y, cache=sys.argv[1]), folds=2).wait()
print(dashboard.explainer.shap().values.sum().sum(), wrapped.ice("age").curves.sum().sum(), curve.scores.test.sum())
print(len(computed))
"""


def test_a_second_visitor_who_trains_the_same_model_computes_nothing(tmp_path):
    first, second = (
        subprocess.run(
            [sys.executable, "-c", VISITOR, tmp_path],
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
        )
        for _ in range(2)
    )
    (numbers, computed) = first.stdout.splitlines()
    again = second.stdout.splitlines()
    assert int(computed) > 20, first.stderr
    assert again == [numbers, "0"], second.stderr


def answers(ex):
    return [ex.shap(method="exact").values, ex.ice("a").curves, ex.permutation_importance().values]


def assert_as_without_a_cache(folder, model, X, y=Y, **settings):
    for kept, fresh in zip(
        *(answers(xw.explain(model, X, y, cache=each, **settings)) for each in (folder, None)), strict=True
    ):
        pd.testing.assert_frame_equal(kept, fresh)


def test_data_and_settings_are_in_the_key(tmp_path):
    model = Ridge().fit(X, Y)
    edited = X.copy()
    edited.iloc[1, 1] += 1e-9  # a row that the model is not probed on
    for table, settings in (
        (X, {}),
        (edited.assign(b=edited.b.where(edited.index != 1, 9)), {}),
        (X.set_axis(X.index + 1), {"y": Y.to_numpy()}),
        (X, {"y": -Y}),
        (X, {"seed": 1}),
        (X, {"background": X[:5]}),
        (X, {"groups": {"bc": ["b", "c"]}}),
    ):
        assert_as_without_a_cache(tmp_path, model, table, **settings)
    assert fingerprint(edited) != fingerprint(X) == fingerprint(pd.concat([X[["a"]], X[["b", "c"]]], axis=1))
    assert fingerprint(pd.Series([1, None], dtype=object)) != fingerprint(
        pd.Series(["1", None], dtype=object)
    )


def test_a_model_that_changes_in_any_way_gets_no_old_answer(tmp_path):
    model = Ridge().fit(X, Y)
    ex = xw.explain(model, X, Y, cache=tmp_path)
    before = ex.ice("c").average
    model.coef_ *= 2
    assert np.ptp(ex.ice("c").average) == pytest.approx(2 * np.ptp(before))
    model.fit(X, -Y)
    np.testing.assert_allclose(ex.ice("c").average, -before)
    # These differ only where a row is changed, so that only their code and their globals tell them apart.
    cell = {"own": dict(zip(X.a, X.b, strict=True))}
    for source in (
        "size = 1\ndef helper(rows): return size * (rows.a.map(own) - rows.b)\n"
        "def model(rows): return rows.c + helper(rows)",
        "size = 2",
        "def helper(rows): return size * (rows.a.map(own) - rows.b) ** 2",
    ):
        exec(source, cell)
        assert_as_without_a_cache(tmp_path, cell["model"], X)


def test_another_version_computes_anew(tmp_path, monkeypatch):
    def stored():
        xw.explain(Ridge().fit(X, Y), X, cache=tmp_path).shap()
        return len(list(tmp_path.rglob("output.pkl")))

    assert stored() == stored() == 1
    monkeypatch.setattr("xai_widgets.context.disk_cache._package_digest", lambda: "other code")
    assert stored() == 2


def test_a_damaged_entry_is_computed_again(tmp_path):
    answers(xw.explain(model := Ridge().fit(X, Y), X, Y, cache=tmp_path))
    for entry in tmp_path.rglob("output.pkl"):
        entry.write_bytes(entry.read_bytes()[:40])
    assert_as_without_a_cache(tmp_path, model, X)


def test_a_model_that_cannot_be_told_from_others_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(ValueError, match="Leave cache= out"):
        xw.explain(lambda rows: lock and rows.a, X, cache=tmp_path)


def test_code_in_the_users_own_modules_is_in_the_key(monkeypatch):
    package = ModuleType("mine")
    inner = ModuleType("mine.inner")
    package.inner = inner
    monkeypatch.setitem(sys.modules, "mine", package)

    def model(rows):
        import mine

        return mine.inner.score(rows)

    keys = []
    for power in (1, 2, 1):
        exec(f"def score(rows): return rows.a ** {power}", vars(inner))
        keys.append(fingerprint(model))
    assert keys[0] == keys[2] != keys[1]


def test_all_outputs_at_once_reuse_what_was_stored_for_one(tmp_path):
    model = Ridge().fit(X, np.column_stack([Y, -2 * Y]))
    xw.explain(model, X, cache=tmp_path).shap(output=1)
    xw.explain(model, X, cache=tmp_path).shap_by_output()
    assert len(list((tmp_path / "xai-widgets").iterdir())) == 2
