"""A column that the model does not use leaves Python only if a view is set to it, or keep lists it."""

import json
import re

import comm
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import xai_widgets as xw
from tests.export.test_export import every_array, opened
from xai_widgets.data.table import Table
from xai_widgets.widgets.messages.masking import masked

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.integers(20, 80, 60), "sex": RANDOM.choice(["f", "m"], 60)})
Y = (X.age + RANDOM.normal(0, 10, 60) > 50).astype(int)
# The unused columns follow age, so that a rule or a tree would gladly take them.
X["name"] = [f"Name-{i}" for i in X.index]
X["ward"] = np.where(X.age > 50, "Ward-old", "Ward-young")
X["salary"] = 7_654_000 + X.age
NAME, WARD, SALARY = range(2, 5)
ENCODE = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["sex"]))
MODEL = make_pipeline(ENCODE, LogisticRegression()).fit(X, Y)
TABLE_VIEWS = [getattr(xw, name) for name in xw.__all__ if hasattr(getattr(xw, name), "_link")]


def columns_in(*states):
    """The unused columns of which some value occurs, as text or in a buffer."""
    buffers = []
    text = json.dumps(states, default=lambda buffer: buffers.append(bytes(buffer)))
    salaries = [np.array(value, dtype).tobytes() for value in X.salary for dtype in ("i4", "f4", "f8")]
    binary = b"".join(buffers)
    found = {
        "name": "Name-" in text,
        "ward": "Ward-" in text,
        "salary": re.search(r"(?<![\w.])76540", text)
        or "7,654,0" in text
        or any(salary in binary for salary in salaries),
    }
    return {name for name, occurs in found.items() if occurs}


@pytest.fixture
def sent(monkeypatch):
    """Every message that any widget sends."""
    messages = []

    class Recorder(comm.DummyComm):
        def publish_msg(self, msg_type, data=None, metadata=None, buffers=None, **keys):
            messages.append([data, buffers])

    monkeypatch.setattr(comm, "create_comm", Recorder)
    return messages


@pytest.fixture
def served(monkeypatch):
    monkeypatch.setenv("VOILA_BASE_URL", "/")


def whole_dashboard(ex):
    dashboard = xw.Dashboard(ex)
    for tab in ("columns", "pairs", "rules", "quality", "what_if", "checks"):
        dashboard.tab = tab
    return dashboard.wait()


WRAPPED = {
    "pipeline": MODEL,
    "later step": make_pipeline(FunctionTransformer(), ENCODE, LogisticRegression()).fit(X, Y),
    "calibrated": CalibratedClassifierCV(MODEL, cv=2, ensemble=False).fit(X, Y),
    "function": lambda rows: MODEL.predict_proba(rows)[:, 1],
}


@pytest.mark.parametrize("name", WRAPPED)
def test_no_file_holds_an_unused_column(tmp_path, name):
    report = xw.to_html(xw.explain(WRAPPED[name], X, Y), tmp_path / "a.html", rows=X.index[:12], labels=True)
    text, states = opened(report.path)
    assert report.withheld == ("name", "ward", "salary")
    assert columns_in(text, [array.tobytes() for array in every_array(states)]) == set()


@pytest.mark.parametrize("name", ["pipeline", "function"])
def test_no_view_sends_an_unused_column(sent, name):
    model = WRAPPED[name]
    ex = xw.explain(model, X, Y, reference=X.assign(ward="Ward-other", salary=X.salary / 100))
    ex.selection.set("ward == 'Ward-old'")
    dashboard = whole_dashboard(ex)
    unseen = [kind for kind in TABLE_VIEWS if not any(isinstance(v, kind) for v in dashboard.views.values())]
    assert [kind.__name__ for kind in unseen] == ["Comparison", "Dashboard"]
    dashboard["lime"].shap = True
    dashboard["importance"].kind = "comparison"
    dashboard["dependence"].main_effect = True
    silent = {name for name, view in dashboard.wait().views.items() if not view._data}
    assert silent <= {"stacked_force", "summary", "force"}  # which draw from the shared SHAP values
    assert "age" in dashboard["subgroup"]._data["text"]
    xw.compare({"one": ex, "other": xw.explain(model, X, Y)}).wait()
    views = [*dashboard.views.values(), xw.SilhouettePlot(ex).wait()]
    assert columns_in(sent, [[repr(view), view._repr_mimebundle_()] for view in views]) == set()
    withheld = [column["name"] for column in dashboard._link.table["columns"] if "withheld" in column]
    assert withheld == ["name", "ward", "salary"]


@pytest.mark.parametrize("name", ["name", "ward", "salary"])
def test_keep_lets_just_that_column_out(sent, name):
    whole_dashboard(xw.explain(MODEL, X, Y, keep=name))
    assert columns_in(sent) == {name}


@pytest.mark.parametrize("levels", [["name"], ["sex", "name"], ["salary"]])
def test_an_index_that_repeats_an_unused_column_is_withheld_with_it(sent, levels):
    table = X.set_index(levels, drop=False)
    ex = xw.explain(MODEL, table)
    ex.selection.focus_position = 5
    views = [view(ex).wait() for view in (xw.ForcePlot, xw.WhatIf, xw.LimePlot)]
    assert [view._data["label"] for view in views] == ["#5"] * 3
    assert columns_in(sent) == set()
    assert xw.WhatIf(xw.explain(MODEL, table, keep=levels)).wait()._data["label"] != "#0"


def test_a_reader_s_failure_is_not_quoted_in_captions(sent, monkeypatch):
    def fail(model, table):
        raise ValueError(f"could not convert {table.frame.name[0]}")

    monkeypatch.setattr("xai_widgets.context.structure.LinearTerms", fail)
    assert "could not be read" in xw.ForcePlot(xw.explain(MODEL, X)).wait()._data["note"]
    assert columns_in(sent) == set()


def test_the_analyst_can_pick_one_and_it_leaves_the_saved_state_again(sent):
    ex = xw.explain(MODEL, X, Y)
    ex.selection.set("age > 50")
    views = [xw.ICEPlot(ex, "age").wait(), xw.ForcePlot(ex).wait(), xw.SubgroupPanel(ex).wait()]

    def saved():
        return columns_in([view.wait().get_state() for view in views], views[0]._link.get_state())

    assert saved() == set()
    views[0].set_state({"feature": [WARD]})
    assert views[0].feature == "ward"
    assert saved() == {"ward"}
    views[0].set_state({"feature": [0]})
    assert saved() == set()
    xw.PerformancePlot(ex, by="name").wait().close()
    assert saved() == set()


def test_a_visitor_cannot_pick_one(sent, served):
    ex = xw.explain(MODEL, X, Y)
    dashboard = whole_dashboard(ex)
    views = dashboard.views | {"comparison": xw.compare({"one": ex, "other": xw.explain(MODEL, X)}).wait()}
    before = {name: view.get_state(view.keys) for name, view in views.items()}
    for column in (NAME, WARD, SALARY, -1):
        attempts = {
            "ice": [{"feature": [column]}, {"feature": [0, column]}, {"color": column}],
            "stacked_force": [{"feature": column}],
            "dependence": [{"feature": column}, {"color": column}],
            "pdp_grid": [{"features": [0, column]}, {"pair": [column, 0]}],
            "performance": [{"by": column}],
            "what_if": [{"features": [column]}, {"edits": {str(column): 1}}],
            "comparison": [{"feature": column}],
        }
        for name, changes in attempts.items():
            for change in changes:
                views[name].set_state(change)
        dashboard._link.set_state({"opened": {"columns": [column]}})
    for name, view in views.items():
        view._on_request("resend")
        assert view.wait().get_state(view.keys) == before[name]
    assert columns_in(sent) == set()
    assert not dashboard._link.table["canReveal"]
    views["ice"].set_state({"feature": [1]})
    assert views["ice"].feature == "sex"


def test_a_visitor_can_turn_back_to_the_column_that_the_analyst_set(sent, served):
    view = xw.PerformancePlot(xw.explain(MODEL, X, Y), by="ward").wait()
    view.set_state({"by": 0})
    view.set_state({"by": WARD})
    assert view.by == "ward"
    assert columns_in(sent) == {"ward"}


def test_a_comparison_shows_what_any_of_its_models_uses(sent):
    encode = make_column_transformer((OneHotEncoder(), ["ward"]))
    by_ward = make_pipeline(encode, LogisticRegression()).fit(X, Y)
    xw.compare({"age": xw.explain(MODEL, X), "ward": xw.explain(by_ward, X)}).wait()
    assert columns_in(sent) == {"ward"}


def test_k_means_does_not_sort_rows_by_an_unused_column():
    table = X.assign(ward=np.resize(["Ward-a", "Ward-b"], len(X)))
    clusters = xw.SilhouettePlot(xw.explain(MODEL, table), k=4).values
    pd.testing.assert_frame_equal(clusters, xw.SilhouettePlot(table[["age", "sex"]], k=4).values)


@pytest.mark.parametrize("view", [xw.ICEPlot, xw.LearningCurve])
def test_an_error_that_quotes_rows_is_masked_on_the_page(sent, view):
    class Fussy(type(MODEL)):
        is_broken = False

        def predict_proba(self, rows):
            if self.is_broken:
                raise ValueError(f"cannot score\n{X.head(3)}")
            return super().predict_proba(rows)

    def scorer(model, rows, y):
        return model.predict_proba(rows).mean()

    ex = xw.explain(Fussy(MODEL.steps), X, Y)
    Fussy.is_broken = True
    shown = view(ex, scorer, folds=2) if view is xw.LearningCurve else view(ex, "age")
    with pytest.raises(RuntimeError, match="Name-1"):
        shown.wait()
    assert "cannot score" in str(sent)
    assert columns_in(sent) == set()


@pytest.mark.parametrize(
    ("values", "text", "expected"),
    [
        (["Ann", "Ann Lee"], "no 'Ann Lee' or Ann in Annex", "no '[withheld]' or [withheld] in Annex"),
        (["a", "b"], "not a number", "not a number"),
        (["He said that he would never come back"], "0 He said that he would ne...", "0 [withheld]..."),
        (
            [52_000.126, 7.0],
            "52000.13 and 5.2e+04, not 52001 or 7",
            "[withheld] and [withheld], not 52001 or 7",
        ),
        ([52_000, 0, 310], "52,000 and 20,310, not 1,000", "[withheld] and [withheld], not 1,000"),
        (pd.to_datetime(["1970-05-01 10:30"]), "born 1970-05-01 10:30:00!", "born [withheld]!"),
        ([["Ann", "Bo"], []], "cell ['Ann', 'Bo']", "cell [withheld]"),
    ],
)
def test_what_is_masked(values, text, expected):
    assert masked(text, Table(pd.DataFrame({"secret": values})).features) == expected
