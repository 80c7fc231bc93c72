"""Whole-number weights against a table of repeated rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import xai_widgets as xw
from tests.support.zoo import LGB, Sk, table
from xai_widgets.widgets.messages.codec import unpack

MODELS = {
    "trees": (LGB("Classifier"), lambda signal: signal > 0),
    "linear": (Sk("Ridge"), lambda signal: signal),
    "neighbours": (KNeighborsRegressor, lambda signal: signal),
}
FIGURES = {
    "shap": lambda ex: ex.shap(ex.X.index[:1], method="exact").values,
    "base value": lambda ex: ex.shap(ex.X.index[:1], method="exact").base_value,
    "ice": lambda ex: ex.ice("age").average,
    "pdp": lambda ex: ex.pdp(("dose", "visits")).values,
    "support": lambda ex: ex.pdp("dose").support,
    "pairs": lambda ex: ex.interactions(max_rows=60).strength,
    "permutation": lambda ex: ex.permutation_importance(repeats=2).values,
    "lime": lambda ex: ex.lime(0, n_samples=500).weights,
}


def both(name):
    make, outcomes = MODELS[name]
    X, signal = table("numbers")
    y = outcomes(signal)
    model = make().fit(X, y)
    weights = np.random.default_rng(0).integers(4, size=len(X)) * (1 + (X.age > 45))
    weights[0] = 1
    rows = X.index.repeat(weights)
    repeated = xw.explain(model, X.loc[rows].reset_index(drop=True), y[rows].to_numpy())
    return xw.explain(model, X, y, sample_weight=weights), repeated


@pytest.mark.parametrize("name", MODELS)
def test_whole_weights_equal_repeated_rows(name):
    weighted, repeated = both(name)
    for what, figure in FIGURES.items():
        assert_allclose(figure(weighted), figure(repeated), atol=1e-9, err_msg=what)
    for field in ("auc", "recall", "confusion") if name == "trees" else ("mae", "rmse", "r2", "bias"):
        assert_allclose(getattr(weighted.evaluate(), field), getattr(repeated.evaluate(), field), atol=1e-12)
    assert "weighted" in weighted.pdp("age").caption and "weighted" not in repeated.pdp("age").caption


def test_any_weights_give_scikit_learns_figures():
    X, signal = table("numbers")
    weights = np.random.default_rng(0).lognormal(size=len(X))
    scores = 1 / (1 + np.exp(-X.visits / 3 + X.dose))
    judged = xw.explain(
        lambda rows: 1 / (1 + np.exp(-rows.visits / 3 + rows.dose)), X, signal > 0, sample_weight=weights
    )
    assert judged.evaluate().auc == pytest.approx(roc_auc_score(signal > 0, scores, sample_weight=weights))
    assert judged.evaluate().average_precision == pytest.approx(
        average_precision_score(signal > 0, scores, sample_weight=weights)
    )
    line = xw.explain(lambda rows: rows.visits / 3, X, signal, sample_weight=weights, background=X)
    assert line.evaluate().r2 == pytest.approx(r2_score(signal, X.visits / 3, sample_weight=weights))
    assert line.shap([0]).base_value == pytest.approx(np.average(X.visits / 3, weights=weights))


def test_views_get_weighted_means():
    weighted, repeated = both("trees")
    ours, theirs = (
        xw.ICEPlot(ex, "age").wait()._reply.message.panels[0].plain for ex in (weighted, repeated)
    )
    for part in ("mean", "low", "high"):
        assert_allclose(unpack(getattr(ours, part)), unpack(getattr(theirs, part)))


@pytest.mark.parametrize("weights", [[1, 2], [1, -1, 1], [1, np.nan, 1], [0, 0, 0], "w", [[1, 1, 1]]])
def test_bad_weights_are_refused(weights):
    with pytest.raises((TypeError, ValueError), match="sample_weight"):
        xw.explain(lambda rows: rows[:, 0], np.eye(3), sample_weight=weights)
