"""What Python makes of the conditions that the browser sends with a selection on the drawn rows."""

import threading

import numpy as np
import pandas as pd
import pytest

import xai_widgets as xw
from xai_widgets.widgets.core.selection_conditions import pack_bits
from xai_widgets.widgets.core.shared_selection import SharedSelection

X = pd.DataFrame(
    {"a": np.arange(40.0), "kind": np.resize(["p", "q", None, "r"], 40), "secret": np.arange(40)}
)
DRAWN = np.array([30, 4, 17, 25, 9, 2, 39, 12])
IS_DRAWN = np.isin(X.index, DRAWN)
HIGH = {"measure": {"name": "prediction", "output": 0, "scale": "response"}, "range": {"above": 40}}


class Page(SharedSelection):
    """Stands in for the browser's side of the shared widget."""

    def __init__(self, model=lambda X: 2 * X.a):
        super().__init__()
        self.explainer = xw.explain(model, X)
        self.rows = DRAWN
        self.table = {"columns": [{}, {}, {"withheld": True}]}
        self._share_selection()

    def select(self, mask, term):
        mask = np.asarray(mask)
        condition = {"clauses": [[term]], "picked": pack_bits(mask[DRAWN]), "judged": len(DRAWN)}
        self.selection = {
            "bits": pack_bits(mask & IS_DRAWN),
            "candidates": pack_bits(IS_DRAWN),
            "pending": {"conditions": [condition], "candidates": None},
            "focus": int(DRAWN[mask[DRAWN].argmax()]),
            "source": "test",
            "stamp": "1",
        }

    def settled(self):
        self._thread.submit(int).result()
        return self.explainer.selection


def column(position, **parts):
    return {"measure": {"name": "column", "column": position}, **parts}


@pytest.mark.parametrize(
    ("mask", "term"),
    [
        ((X.a >= 10) & (X.a < 31), column(0, range={"atLeast": 10, "below": 31})),
        (X.kind.isna() | (X.kind == "q"), column(1, like=[17], missing=True)),
        (X.kind == "p", column(1, values=[0])),
        (X.a == 3, column(0, range={"above": 2, "atMost": 3})),
        (X.a > 20, HIGH),
        (X.a < 8, {"measure": {"name": "disagreement", "models": ["m", "n"]}, "range": {"above": -8}}),
    ],
    ids=["range", "categories", "codes", "no drawn row", "prediction", "disagreement"],
)
def test_a_condition_selects_among_all_rows(mask, term):
    page = Page()
    page.disagreements["m", "n"] = lambda: -X.a
    page.select(mask, term)
    selection = page.settled()
    assert selection.frame.equals(X[mask])
    assert selection.candidates is None
    assert selection.focus in selection.index
    assert page.selection["stamp"] == "1"
    assert page.selection["bits"] == pack_bits(mask)


@pytest.mark.parametrize(
    "term",
    [column(0, range={"above": 10}), column(2, range={"above": 20}), {"measure": {"name": "unheard of"}}],
    ids=["picks other rows", "withheld column", "unknown measure"],
)
def test_any_other_selection_stays_on_the_drawn_rows(term):
    page = Page()
    page.select(X.a > 20, term)
    selection = page.settled()
    assert list(selection.index) == [25, 30, 39]
    assert np.array_equal(selection.candidates, IS_DRAWN)
    assert page.selection["pending"] is None


def test_the_model_is_asked_off_the_kernel_s_thread_and_a_late_answer_is_dropped():
    is_asked = threading.Event()
    may_answer = threading.Event()

    def slow(rows):
        if threading.current_thread().name.startswith("xai-widgets selection"):
            is_asked.set()
            may_answer.wait(60)
        return 2 * rows.a

    page = Page(slow)
    page.select(X.a > 20, HIGH)
    assert is_asked.wait(60)
    assert list(page.explainer.selection.index) == [25, 30, 39]
    page.explainer.selection.set([1])
    may_answer.set()
    assert list(page.settled().index) == [1]
    assert page.selection["candidates"] is None
