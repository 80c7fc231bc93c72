"""ICE, two-way partial dependence and the ranking of pairs, beside scikit-learn. The model is already read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.inspection import partial_dependence

from xai_widgets.methods.effects.interactions import interactions

from .measure import Line, agree, boosted, census, explain, forest, race, timed

PAIR = ["age", "hours_per_week"]


def for_model(name: str, model: Any) -> Iterator[Line]:
    X = census()[0][:5000].astype(float)  # scikit-learn cannot write its grid into float32
    ex = explain(model, X)
    ex.ice("age", rows=[0]), ex.interactions(max_rows=2)

    theirs, curves = timed(
        lambda: partial_dependence(model, X, ["age"], grid_resolution=50, kind="individual"), 3
    )
    ours, result = timed(lambda: ex.ice("age", grid=curves.grid_values[0]))
    agree("scikit-learn's ICE", result.curves, curves.individual[0])
    assert result.curves.shape == (5000, 50)
    yield race(f"ICE 5,000 × 50, {name}", ours, {"scikit-learn": theirs}, 10)

    theirs, surface = timed(lambda: partial_dependence(model, X, PAIR, grid_resolution=20, method="brute"), 2)
    ours, result = timed(lambda: ex.pdp(PAIR, grid=surface.grid_values))
    agree("scikit-learn's PDP", result.values, surface.average[0])
    assert result.values.shape == (20, 20)
    yield race(f"Two-way PDP 20 × 20 on 5,000 rows, {name}", ours, {"scikit-learn": theirs}, 20)

    ours, ranking = timed(lambda: interactions(ex.context, 1))  # the explainer's method would remember it
    assert (len(ranking), ranking.attrs["n_rows"]) == (91, 5000)
    raw = (lambda rows: model.predict(rows, output_margin=True)) if name == "XGBoost" else model.predict_proba
    by_trees, by_calls = (explain(m, X[:40]).interactions() for m in (model, raw))
    agree("brute-force H", np.sort(by_trees.strength), np.sort(by_calls.strength))
    yield race(
        f"Ranking all 91 pairs on 5,000 rows, {name}", ours, {"scikit-learn's one PDP above": theirs}, 1
    )


def run() -> Iterator[Line]:
    yield from for_model("XGBoost", boosted())
    yield from for_model("random forest", forest())
