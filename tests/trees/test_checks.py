"""A wrong reading of a model is caught at run time."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import xai_widgets as xw
from tests.support import oracles
from tests.support.zoo import ZOO
from xai_widgets.models import lineage
from xai_widgets.trees import readers

CORRUPTIONS = {
    "thresholds": lambda tree: replace(tree, threshold=tree.threshold + 0.6),
    "missing side": lambda tree: replace(tree, missing_left=1 - tree.missing_left),
    "leaves": lambda tree: replace(tree, value=tree.value * 1.0001),
    "crash": lambda tree: tree.no_such_attribute,
}


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_a_corrupted_reader_is_caught(monkeypatch, corrupt):
    def read(model):
        reading = readers.read_trees(model)
        return replace(reading, trees=[corrupt(tree) for tree in reading.trees])

    monkeypatch.setitem(readers.READERS, "forest", read)
    model, X = ZOO["forest"].build()
    ex = xw.explain(model, X)
    result = ex.shap()
    curves = ex.ice("dose")
    assert (result.method, curves.method, ex.interactions().attrs["method"]) == ("exact", "brute", "brute")
    assert "model-agnostic, because" in result.caption
    assert_allclose(
        result.values.iloc[0],
        oracles.shapley(oracles.background_worth(model.predict, X, 0, X), 5),
        atol=1e-12,
    )
    assert_allclose(curves.curves, oracles.ice(model.predict, X, "dose", curves.curves.columns))
    with pytest.raises(ValueError, match="method='tree_path' cannot be used"):
        ex.shap(method="tree_path")


def test_a_wrong_lineage_is_caught_although_the_sums_are_right(monkeypatch):
    model, X = ZOO["pipeline, scaler's subclass"].build()
    monkeypatch.setattr(lineage, "_ONE_TO_ONE", (type(model[0]),))
    assert xw.explain(model, X).shap().method == "exact"


def test_a_model_that_departs_from_its_trees_on_one_row_is_caught():
    model, X = ZOO["forest"].build()
    X = X.sample(3000, replace=True, random_state=0).reset_index(drop=True)
    X.loc[1234, "age"] = 999
    trees_say = model.predict
    model.predict = lambda rows: trees_say(rows) + np.asarray(rows.age == 999)
    ex = xw.explain(model, X)
    assert ex.shap([1233, 1234]).method == "exact"
    assert ex.shap([1233]).method == "tree_path"  # and an earlier call leaves no trace
