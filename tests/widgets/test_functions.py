"""Each view's function, with no widget and no browser, against the model's own answers."""

import inspect
import re
from pathlib import Path

import ipywidgets
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xai_widgets as xw
from xai_widgets.widgets.core.linked import Linked
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.view import View
from xai_widgets.widgets.messages.codec import unpack
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.uniform(20, 80, 40), "dose": RANDOM.integers(1, 4, 40)})
X["site"] = RANDOM.normal(size=40)
COLUMNS = frozenset(range(3))
LINKED = Linked(focus=7, selected=(X.age > 60).to_numpy(), used=COLUMNS, visible=COLUMNS)
PUBLIC = [getattr(xw, name) for name in xw.__all__]
VIEWS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, View)]
COMPUTING = [view for view in VIEWS if hasattr(view, "_link") and view.spec.message is not None]
COMPUTING.remove(xw.SummaryPlot)  # it has a message only for three or more classes


def model(rows):
    return rows.age * rows.dose + rows.site


@pytest.fixture
def context():
    return xw.explain(model, X, model(X) + 1, reference=X[:20]).context


def settled(view, context, **given):
    spec = view.spec
    if view is xw.Comparison:
        given["contexts"] = (("one", context), ("other", context))
    settings = spec.settings(output=context.outputs.labels[0], linked=LINKED, **given)
    return spec.defaults(context, spec.prepare(context, settings))


def message(view, context, **given):
    return view.spec.last_reply(context, settled(view, context, **given)).message


@pytest.mark.parametrize("view", COMPUTING)
def test_a_function_makes_no_widget_and_gives_the_same_in_stages_as_at_once(view, context, monkeypatch):
    monkeypatch.setattr(ipywidgets.Widget, "open", lambda widget: pytest.fail("A widget was made."))
    other = xw.explain(model, X, model(X) + 1, reference=X[:20]).context
    assert other.stamp != context.stamp
    other.memory.stamp = context.stamp
    at_once = view.spec.last_reply(context, settled(view, context))
    *_, staged = view.spec.replies(other, settled(view, other), Progress(staged=True))
    assert at_once.model == context.stamp
    encoder = Encoder(Disclosure(COLUMNS))
    assert at_once.encode(encoder) == staged.encode(encoder) != {}


def test_only_methods_store_results_in_the_context():
    package = Path(xw.__file__).parent
    storing = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        if re.search(r"\.remember\(|memory\.get\(", path.read_text(encoding="utf-8"))
    }
    assert "methods" in storing
    assert not storing & {"widgets", "export"}


def test_defaults_are_a_step_of_their_own_and_a_reply_names_its_settings(context):
    assert settled(xw.ICEPlot, context).feature == "age"
    reply = xw.ICEPlot.spec.last_reply(context, settled(xw.ICEPlot, context, feature="dose", centered=True))
    assert (reply.settings.feature, reply.settings.centered, reply.settings.linked.focus) == ("dose", True, 7)
    sent = reply.encode(Encoder(Disclosure(COLUMNS)))
    assert sent["settings"] == {"feature": [1], "ale": None, "scale": "response", "output": 0}
    assert sent["model"] == context.stamp


def test_ice_curves(context):
    panel = message(xw.ICEPlot, context, feature="dose").panels[0]
    expected = np.column_stack([model(X.assign(dose=dose)) for dose in (1, 2, 3)])[context.rows.shuffled]
    assert unpack(panel.axis.value.points).tolist() == [1, 2, 3]
    assert_allclose(unpack(panel.curves), expected, atol=0.01)
    assert_allclose(unpack(panel.plain.mean), expected.mean(axis=0))


def test_the_pdp_grid_opens_on_the_pair_that_interacts(context):
    assert set(settled(xw.PDPGrid, context).pair) == {"age", "dose"}
    grid = message(xw.PDPGrid, context, features=["age", "dose"])
    ages, doses = (unpack(each.axis.value.points) for each in grid.axes)
    assert_allclose(unpack(grid.surfaces[0].values), np.outer(ages, doses) + X.site.mean())


def test_the_focused_row_s_pushes_add_up_before_and_after_an_edit(context):
    force = message(xw.ForcePlot, context).shap
    assert force.base + unpack(force.values).sum() == pytest.approx(model(X)[7], rel=1e-5)
    what_if = message(xw.WhatIf, context, edits={"dose": 9})
    after = what_if.after.shap
    assert what_if.response == pytest.approx(model(X.assign(dose=9))[7])
    assert after.base + unpack(after.values).sum() == pytest.approx(what_if.response, rel=1e-5)
    assert [control.axis.value.column for control in what_if.controls if control.outside] == [1]


def test_a_subgroup_s_rule_finds_the_selection(context):
    rule = message(xw.SubgroupPanel, context).rule.value
    assert X.query(rule.query).equals(X[X.age > 60])


def test_scores_and_outcomes_are_in_the_order_of_the_drawn_rows(context):
    outcomes = message(xw.PerformancePlot, context)
    assert_allclose(unpack(outcomes.scores), model(X).iloc[context.rows.shuffled])
    assert_allclose(unpack(outcomes.truth) - unpack(outcomes.scores), 1)


@pytest.mark.parametrize("view", VIEWS)
def test_a_signature_names_every_setting(view):
    names = list(inspect.signature(view).parameters)[1:]
    own_traits = set(view.class_trait_names()) - set(View.class_trait_names())
    assert set(names) == {name for name in own_traits if not name.startswith("_")}
