import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import xai_widgets as xw

X = pd.DataFrame({"age": [20, 50, 70, 40], "first name": list("abcd")}, index=list("wxyz"))


@pytest.fixture
def selection():
    return xw.explain(lambda X: X.age, X).selection


@pytest.mark.parametrize(
    "rows",
    [
        ["y", "x"],
        [False, True, True, False],
        (X.age > 45)[::-1],
        "age > 45",
        "`first name` in ['b', 'c']",
        "age > @least",
    ],
)
def test_masks_labels_and_queries_agree(selection, rows):
    least = 45  # noqa: F841
    selection.set(rows)
    assert_frame_equal(selection.frame, X.loc[["x", "y"]])
    assert (list(selection.index), selection.focus) == (["x", "y"], "x")


def test_observers_see_a_whole_new_state_and_only_real_changes(selection):
    seen = []
    selection.observe(
        lambda change: seen.append((change.name, len(selection.frame), selection.focus)), ["index", "focus"]
    )
    selection.set(["y"])
    selection.set("y")
    selection.focus = "z"
    selection.clear()
    assert seen == [("focus", 1, "y"), ("index", 1, "y"), ("focus", 1, "z"), ("index", 0, "z")]


@pytest.mark.parametrize(
    ("rows", "message"), [("agee > 3", "agee"), ("age + 1", "true or false"), (["q"], "no row labelled")]
)
def test_a_bad_selection_keeps_the_old_one(selection, rows, message):
    selection.set(["w"])
    with pytest.raises(ValueError, match=message):
        selection.set(rows)
    assert list(selection.index) == ["w"]


def test_repeated_labels_stay_apart():
    ex = xw.explain(lambda X: X.age, X.set_axis([1, 1, 2, 2]))
    plot = xw.ForcePlot(ex)
    ex.selection.set(ex.X.age == 50)
    assert ex.selection.frame.age.tolist() == [50]
    assert (ex.selection.focus_position, plot.wait()._data["position"]) == (1, 1)


def test_a_change_of_candidates_is_heard_and_python_lifts_the_limit(selection):
    mask = np.array([True, False, False, False])
    drawn = np.array([True, True, False, False])
    seen = []
    selection.observe(lambda _: seen.append(selection.candidates), "index")
    selection.replace(mask, "ice", candidates=drawn)
    selection.replace(mask, "ice", candidates=drawn.copy())
    assert selection.describe().outcomes.prediction.tolist() == [20, 50]
    selection.set(["w"])
    assert [None if each is None else each.tolist() for each in seen] == [drawn.tolist(), None]
    assert selection.describe().outcomes.prediction.tolist() == pytest.approx([20, 160 / 3])


def test_a_selection_on_a_sample_can_be_narrowed_within_it(selection):
    selection.set(["w", "x"], candidates=["w", "x", "z"])
    selection.set(selection.mask & (X.age < 30), candidates=selection.candidates)
    assert selection.describe().outcomes.prediction.tolist() == [20, 45]
    assert repr(selection) == "<Selection: 1 of 4 rows, made on a sample of 3, focus 'w'>"


@pytest.mark.parametrize("mask", [[True, False], [1, 0, 0, 1], ["w", "x", "y", "z"]])
def test_replace_takes_only_a_whole_mask(selection, mask):
    with pytest.raises(ValueError, match="mask must hold True or False for each of the 4 rows"):
        selection.replace(mask)
    with pytest.raises(ValueError, match="candidates must hold"):
        selection.replace(np.ones(4, bool), candidates=mask)
    assert len(selection) == 0


def test_the_caller_s_mask_is_copied(selection):
    mask = np.array([True, False, False, False])
    selection.replace(mask)
    mask[:] = True
    assert list(selection.frame.index) == ["w"]
