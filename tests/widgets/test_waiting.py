"""What a view shows while a slow model is asked, or the tree engine is compiled."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

import xai_widgets as xw
from xai_widgets.context import structure
from xai_widgets.widgets.core.linked import Linked
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.messages.codec import unpack
from xai_widgets.widgets.shap.feed import FEED

X = pd.DataFrame(np.random.default_rng(0).normal(size=(3_000, 10))).add_prefix("x")
Y = X.x0 * X.x1 + X.x2


class Counting:
    rows = 0

    def __call__(self, rows):
        self.rows += len(rows)
        return rows.x0 * rows.x1 + rows.x2


@pytest.fixture
def slow(monkeypatch):
    """It is taken for a model of 1 ms a row, without anyone waiting."""
    model = Counting()
    ex = xw.explain(model, X, Y)
    monkeypatch.setattr(ex.context.model, "_pace", lambda rows, seconds: None)
    ex.context.model.rows_per_second = 1_000
    model.rows = 0
    return ex, model


def replies(spec, ex):
    every = frozenset(range(X.shape[1]))
    settings = spec.settings(output=ex.output, linked=Linked(used=every, visible=every))
    settings = spec.defaults(ex.context, spec.prepare(ex.context, settings))
    return spec.replies(ex.context, settings, Progress(staged=True))


VIEWS = [
    "ForcePlot",
    "ICEPlot",
    "ImportancePlot",
    "PDPGrid",
    "SurrogateTree",
    "PerformancePlot",
    "WhatIf",
    "LimePlot",
]


@pytest.mark.parametrize("spec", [FEED, *(getattr(xw, name).spec for name in VIEWS)], ids=["feed", *VIEWS])
def test_a_first_answer_takes_few_calls(spec, slow):
    ex, model = slow
    next(replies(spec, ex))
    assert model.rows < 3_500


def test_a_rough_answer_says_so_and_ends_in_the_full_one(slow):
    ex, _ = slow
    first, *_, last = islice(replies(xw.ForcePlot.spec, ex), 10)
    assert "of the work" in first.roughness and not last.roughness
    assert_allclose(unpack(last.message.shap.values), ex.shap([0]).values, atol=1e-6)


def test_a_view_shows_calls_of_the_model_until_the_engine_is_compiled(monkeypatch):
    ex = xw.explain(RandomForestRegressor(3, max_depth=3).fit(X, Y), X)
    monkeypatch.setattr(structure, "are_compiled", lambda: False)
    shown = []
    show = xw.ForcePlot._show
    monkeypatch.setattr(xw.ForcePlot, "_show", lambda view, reply: (shown.append(reply), show(view, reply)))
    xw.ForcePlot(ex).wait()
    first, *_, last = filter(None, shown)
    assert first.roughness and "being compiled" in first.message.shap.note
    assert not last.roughness and "tree paths" in last.message.shap.method
