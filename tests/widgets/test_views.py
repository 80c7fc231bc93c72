"""Views without a browser: their traits, and their workers."""

import threading
from functools import partial
from types import SimpleNamespace

import ipywidgets
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xai_widgets as xw
from tests.support.zoo import ZOO
from xai_widgets.widgets.core import worker


def unpack(packed):
    values = np.frombuffer(packed["buffer"], packed["dtype"]).reshape(packed["shape"])
    return packed.get("low", 0) + packed.get("step", 1) * values


@pytest.fixture
def ex():
    return xw.explain(*ZOO["pipeline, ordinal"].build())


def test_views_are_sent_the_explainers_numbers(ex):
    ice = xw.ICEPlot(ex, "visits").wait()
    stacked = xw.StackedForcePlot(ex).wait()
    grid = xw.PDPGrid(ex, pair=["age", "visits"]).wait()
    rows = ice._link.rows
    assert_allclose(unpack(ice._data["panels"][0]["curves"]), ex.ice("visits").curves.iloc[rows], atol=1e-5)
    assert_allclose(unpack(stacked._feed._data["values"]), ex.shap().values.iloc[rows], atol=1e-6)
    assert sorted(unpack(stacked._feed._data["similar"])) == list(range(40))
    points = {axis["column"]: unpack(axis["points"]) for axis in grid._data["axes"]}
    surface = next(each for each in grid._data["surfaces"] if (each["first"], each["second"]) == (0, 4))
    assert_allclose(unpack(surface["values"]), ex.pdp(("age", "visits"), grid=(points[0], points[4])).values)


def test_drawing_twice_is_identical():
    first, second = (xw.StackedForcePlot(xw.explain(*ZOO["function"].build())).wait() for _ in range(2))
    assert first._feed._data == second._feed._data | {"model": first.context.stamp}


def test_traits_link_to_ordinary_widgets(ex):
    ice = xw.ICEPlot(ex, "age")
    force = xw.ForcePlot(ex, row=3)
    menu = ipywidgets.Dropdown(options=ex.X.columns)
    slider = ipywidgets.IntSlider(3)
    ipywidgets.link((menu, "value"), (ice, "feature")), ipywidgets.link((slider, "value"), (force, "row"))
    menu.value = "dose"
    slider.value = 7
    assert (ice.wait()._data["panels"][0]["axis"]["column"], ex.selection.focus) == (2, 7)
    ex.selection.set([11, 12])
    assert slider.value == 11
    with pytest.raises(ValueError, match="Did you mean 'dose'"):
        ice.feature = "dos"
    assert ice.feature == "dose"


def test_a_tab_is_made_when_it_is_first_opened(ex):
    dashboard = xw.Dashboard(ex)
    assert "pdp_grid" not in dashboard.views
    dashboard.tab = "pairs"
    dashboard.output = "no"
    assert dashboard.wait().views["pdp_grid"]._data["quantity"]["name"] == "probability of no"


def test_a_selection_makes_no_view_compute_its_rows_again():
    model, X = ZOO["function"].build()
    calls = []
    ex = xw.explain(lambda rows: calls.append(len(rows)) or model(rows), X)
    views = [
        view(ex).wait()
        for view in (xw.StackedForcePlot, xw.ICEPlot, xw.PDPGrid, xw.ForcePlot, xw.SummaryPlot)
    ]
    calls.clear()
    ex.current()
    staleness_check = calls.copy()
    calls.clear()
    ex.selection.set([4, 5])
    assert [view.wait()._status["state"] for view in views] == ["ready"] * 5
    assert calls == staleness_check  # by the force plot, which follows the focus


def test_a_stale_reply_is_dropped():
    model, X = ZOO["function"].build()
    entered = threading.Event()
    release = threading.Event()

    def slow_once(rows):
        if len(rows) > 100 and not entered.is_set():
            entered.set()
            release.wait(30)
        return model(rows)

    ice = xw.ICEPlot(xw.explain(slow_once, X), "age")
    seen = []
    ice.observe(lambda change: seen.append(change.new["panels"][0]["axis"]["column"]), "_data")
    entered.wait(30)
    ice.feature = "visits"
    release.set()
    ice.wait()
    assert seen == [4]


def test_slow_work_pauses_on_a_sample_and_continues_to_the_same_numbers(monkeypatch):
    monkeypatch.setattr(worker, "PATIENCE_SECONDS", 0)
    ex = xw.explain(*ZOO["function"].build())
    feed = xw.StackedForcePlot(ex).wait()._feed
    assert (feed._status["state"], feed.sent) == ("paused", 8)
    feed._on_request("resume")
    assert_allclose(
        unpack(feed.wait()._data["values"]), ex.shap().values.iloc[ex.context.rows.shuffled], atol=1e-5
    )


def test_the_explainers_budget_holds_in_views():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 10))).add_prefix("c")
    calls = []
    ex = xw.explain(lambda rows: calls.append(len(rows)) or rows.prod(axis=1), X, budget=200)
    ex.context.used_names()
    calls.clear()
    xw.SummaryPlot(ex).wait()
    assert 30 * 100 < sum(calls) < 30 * 200 + 1_000
    assert ex.shap().values.equals(xw.explain(lambda rows: rows.prod(axis=1), X).shap(budget=200).values)


def test_the_wait_for_a_first_result_causes_no_pause(monkeypatch):
    clock = [1.0]
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def job(progress):
        progress.has_more = True
        for seconds in (100, 15, 15, 15):
            clock[0] += seconds
            yield partial(shown.append, seconds)

    shown = []
    states = []
    running = worker.Worker(lambda status: states.append(status.state))
    running.start(job)
    running.join()
    assert (shown, states[-1]) == ([100, 15, 15], "paused")
