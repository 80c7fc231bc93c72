"""The views, live and in a file, for models that are not plain classifiers or regressions."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRanker
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

import xai_widgets as xw
from tests.export.test_export import opened
from tests.widgets.test_views import unpack
from xai_widgets.widgets.core import worker

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(60, 3)), columns=["a", "b", "c"])
Y = (X.a + X.b + RANDOM.normal(0, 0.5, 60) > 0).astype(int)
LABELS = pd.DataFrame({"first": Y, "second": (X.c > 0).astype(int)})
SMALL = {"n_estimators": 5, "min_child_samples": 5, "verbose": -1}


def log_loss(y, margins):
    return expit(margins) - y, expit(margins) * expit(-margins)


def ranker():
    model = LGBMRanker(**SMALL).fit(X, Y, group=[20] * 3)
    return xw.explain(model, X, Y), model.predict(X), None


def clusterer():
    model = KMeans(3, n_init=1, random_state=0).fit(X)
    return xw.explain(model, X, output=2), model.predict(X) == 2, None


def outlier_detector():
    model = IsolationForest(n_estimators=5, random_state=0).fit(X)
    y = np.where(X.a.abs() > 1.5, -1, 1)
    expected = confusion_matrix(y == -1, model.predict(X) == -1)
    return xw.explain(model, X, y, output=-1), -model.decision_function(X), expected


def two_labels():
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, LABELS)
    expected = confusion_matrix(Y, model.predict(X)[:, 0])
    return xw.explain(model, X, LABELS), model.predict_proba(X)[0][:, 1], expected


def margins():
    model = LGBMClassifier(objective=log_loss, **SMALL).fit(X, Y)
    scores = model.predict(X, raw_score=True)
    return xw.explain(model, X, Y), scores, confusion_matrix(Y, scores > 0)


def own_cutoff():
    model = LogisticRegression().fit(X, Y)
    scores = model.predict_proba(X)[:, 1]
    return xw.explain(model, X, Y, cutoff=0.2), scores, confusion_matrix(Y, scores >= 0.2)


def constant():
    model = DummyClassifier().fit(X, Y)
    return xw.explain(model, X, Y), np.full(60, Y.mean()), confusion_matrix(Y, model.predict(X))


def stump():
    model = DecisionTreeClassifier(max_depth=1).fit(X, Y)
    return xw.explain(model, X, Y), model.predict_proba(X)[:, 1], confusion_matrix(Y, model.predict(X))


KINDS = [ranker, clusterer, outlier_detector, two_labels, margins, own_cutoff, constant, stump]
NOTICES = {constant: {"ice", "dependence", "pdp_grid", "what_if"}, stump: {"pdp_grid"}}


@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
@pytest.mark.parametrize("kind", KINDS)
def test_the_whole_dashboard_shows_the_model_s_own_answers(kind, tmp_path):
    ex, scores, confusion = kind()
    ex.selection.set("a > 0")
    dashboard = xw.Dashboard(ex)
    for tab in dashboard._tab_names():
        dashboard.tab = tab
    views = dashboard.wait().views
    assert {name for name, view in views.items() if view._status["message"]} == NOTICES.get(kind, set())

    scores = np.asarray(scores, float)[ex.context.rows.shuffled]
    ice = views["ice"]
    ice.feature = "a"
    assert_allclose(unpack(ice.wait()._data["predictions"]), scores, atol=1e-6)

    assert ("performance" in views) == (confusion is not None)
    if confusion is not None:
        sent = views["performance"]._data
        is_flagged = unpack(sent["scores"]) >= views["performance"].cutoff
        assert confusion_matrix(unpack(sent["truth"]), is_flagged).tolist() == confusion.tolist()

    _, states = opened(xw.to_html(ex, tmp_path / "a.html", rows=X.index[:10]).path)
    assert len(states["feed"]["_data"]["values"]) == 10


def test_a_file_of_a_constant_model_holds_no_column(tmp_path):
    report = xw.to_html(constant()[0], tmp_path / "a.html")
    _, states = opened(report.path)
    assert (report.columns, report.withheld) == ((), ("a", "b", "c"))
    assert [len(column["values"]) for column in states["link"]["table"]["columns"]] == [0, 0, 0]
    assert "the same for every row" in states["ice"]["_status"]["message"]


def test_a_constant_model_can_come_first_in_a_comparison():
    view = xw.compare({"guess": constant()[0], "stump": stump()[0]}).wait()
    guess, split = (unpack(model["dependence"]) for model in view._data["models"])
    assert_allclose(guess, Y.mean())
    assert np.ptp(split) > 0.5


def combined_categories():
    table = pd.DataFrame(np.random.default_rng(0).integers(6, size=(400, 3)).astype(str), columns=list("abc"))
    y = (table.a.astype(int) + table.b.astype(int)) % 2
    model = CatBoostClassifier(
        30, cat_features=list("abc"), max_ctr_complexity=3, verbose=0, allow_writing_files=False
    )
    return xw.explain(model.fit(table, y), table)


def products_of_columns():
    return xw.explain(make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X, X.b * X.c + X.a), X)


@pytest.mark.parametrize("kind", [combined_categories, products_of_columns])
def test_a_model_without_quick_values_starts_on_few_rows(kind, monkeypatch):
    monkeypatch.setattr(worker, "PATIENCE_SECONDS", 0)
    feed = xw.StackedForcePlot(kind()).wait()._feed
    assert "because" in feed._data["note"]
    assert feed.sent == 8


def test_the_pdp_grid_finds_the_pair_of_a_linear_model_on_products():
    assert set(xw.PDPGrid(products_of_columns()).wait().pair) == {"b", "c"}


def test_what_if_keeps_long_integers_exact():
    first = 2**60
    table = pd.DataFrame({"code": [first + i for i in range(5)], "age": range(5)})
    view = xw.WhatIf(
        xw.explain(lambda rows: rows.code - first + 10 * rows.age, table), features="code"
    ).wait()
    assert view._data["controls"][0]["digits"] == str(first)

    third_point = unpack(view._data["controls"][0]["points"])[3]
    view.set_state({"edits": {"0": third_point}})
    assert (view.edits, view.prediction, view.outside) == ({"code": first + 3}, 3, [])

    view.set_state({"edits": {"0": str(first + 7)}})
    assert (view.edits, view.prediction, view.outside) == ({"code": first + 7}, 7, ["code"])
    assert view.wait()._data["controls"][0]["digits"] == str(first + 7)

    view.set_state({"edits": view.get_state()["edits"] | {"1": 2}})
    assert view.wait()._data["response"] == 27
