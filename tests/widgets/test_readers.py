"""What readers see, and how long views live."""

import gc
import json
import weakref

import numpy as np
import pandas as pd
import pytest
from ipywidgets import VBox
from sklearn.tree import DecisionTreeClassifier

import xai_widgets as xw
from xai_widgets.widgets.core import lifetime
from xai_widgets.widgets.dashboard import TITLES
from xai_widgets.widgets.messages.search import search

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {"chk_acct": RANDOM.choice(["A11", "A14"], 200), "is_new": RANDOM.random(200) < 0.5, "sex": [0, 1] * 100}
)
Y = ((X.chk_acct == "A14") & (X.is_new | (X.sex == 1))).astype(int)
NAMES = {"chk_acct": "Account", "A14": "no account", "A11": "overdrawn", 1: "defaults", ("sex", 1): "male"}


def risk(rows):
    high = 0.1 + 0.8 * ((rows.chk_acct == "A14") & (rows.is_new | (rows.sex == 1)))
    return np.column_stack([1 - high, high])


def test_every_view_has_the_readers_words_and_results_the_real_names():
    ex = xw.explain(risk, X, Y, names=NAMES)
    ex.selection.set("chk_acct == 'A14'")
    views = [view for tab in TITLES for view in xw.Dashboard(ex, tab=tab).wait().views.values()]
    views += [
        xw.ImportancePlot(ex, kind="comparison").wait(),
        xw.compare({"a": ex, "b": xw.explain(risk, X)}).wait(),
    ]
    states = [view._data for view in views] + [ex.shared["rows"].table, views[0]._feed._data]
    sent = json.dumps(states, default=lambda _: "").replace(json.dumps(ex.selection.describe().query), "")
    assert not [real for real in ("chk_acct", "A14", "A11", "class 1") if real in sent]
    assert not [
        words
        for words in ("Account is ", "no account", "probability of defaults", "male")
        if words not in sent
    ]
    assert ex.shared["rows"].table["columns"][1]["labels"] == ["False", "True"]
    assert (
        ex.selection.describe().text.startswith("chk_acct is")
        and ex.shap().quantity == "probability of class 1"
    )


@pytest.mark.parametrize("names", [["Account"], {"acct": {"A14": "none"}}])
def test_bad_names_are_refused(names):
    with pytest.raises((TypeError, KeyError), match=r"names|acct"):
        xw.explain(risk, X, names=names)


def test_queries_know_predictions_outcomes_and_errors_unless_columns_do():
    ex = xw.explain(risk, X, Y.map({0: 0, 1: 1}).mask(X.index < 50, 1 - Y))
    ex.selection.set("prediction > 0.8 and sex == 0")
    assert ex.selection.index.equals(X.index[(Y == 1) & (X.sex == 0)])
    ex.selection.set("abs(error) > 0.5 and outcome == 1")
    assert ex.selection.index.equals(X.index[(X.index < 50) & (Y == 0)])
    own = xw.explain(risk, X.assign(error=range(200)))
    own.selection.set("error < 3 and chk_acct != 'outcome'")
    assert len(own.selection) == 3
    with pytest.raises(ValueError, match="needs the observed outcomes"):
        own.selection.set("outcome == 1")


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_date_string_names_rows_of_a_time_index(zone):
    dated = X.set_axis(pd.date_range("2024-01-01", periods=200, tz=zone)).sample(frac=1, random_state=0)
    ex = xw.explain(risk, dated)
    ex.selection.set("2024-02")
    assert sorted(ex.selection.index) == sorted(dated.index[dated.index.month == 2])
    ex.selection.focus = "2024-03-05"
    assert ex.selection.focus == pd.Timestamp("2024-03-05", tz=zone)
    with pytest.raises(ValueError, match="2031"):
        ex.selection.set("2031-02")


def test_search_tells_nothing_of_a_withheld_column():
    table = xw.explain(risk, X.assign(name=[f"n{i}" for i in range(200)])).context.table
    among = np.ones(200, bool)
    assert [row.position for row in search(table, "name=N7", among, {0, 3}).found] == [7]
    assert not search(table, "name=n7", among, {0}).found


@pytest.mark.parametrize("view", [xw.Dashboard, xw.WhatIf, xw.SilhouettePlot, xw.LearningCurve])
@pytest.mark.parametrize("how", ["closed", "removed from its output"])
def test_a_view_frees_its_explainer(view, how):
    numbers = X[["sex"]].assign(noise=RANDOM.random(200))
    ex = xw.explain(DecisionTreeClassifier(max_depth=2).fit(numbers, Y), numbers, Y)
    shown = view(ex).wait()
    shown._repr_mimebundle_()
    shown.set_state({"_view_count": 1})
    alive = weakref.ref(ex)
    del ex
    if how == "closed":
        shown.close()
    else:
        shown = weakref.ref(shown)
        gc.collect()
        shown().set_state({"_view_count": 0})
        lifetime.release_removed()
    gc.collect()
    assert alive() is None


def test_a_view_that_code_or_a_box_holds_goes_on_working():
    ex = xw.explain(risk, X)
    held = xw.ForcePlot(ex).wait()
    boxed = weakref.ref(VBox([xw.ForcePlot(ex)]).children[0])
    for view in (held, boxed()):
        view.set_state({"_view_count": 1})
        view.set_state({"_view_count": 0})
    del view
    lifetime.release_removed()
    ex.selection.focus = 5
    assert held.wait().row == boxed().wait().row == 5
