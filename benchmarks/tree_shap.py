"""SHAP on trees. Every time, ours and the peers', includes reading the model."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost as xgb
from sklearn.datasets import make_classification
from woodelf import WoodelfExplainer

from .measure import THREADS, Line, boosted, boosting, census, explain, forest, race, timed

Peer = Callable[[Any, pd.DataFrame, pd.DataFrame | None, bool], Any]
"""Takes a model, rows, a background and whether pairs are wanted; returns values for the last class."""


def last_class(values: Any, pairs: bool) -> Any:
    values = np.asarray(values)
    return values[..., -1] if values.ndim > 2 + pairs else values


def by_shap(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    masker = None if background is None else shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.TreeExplainer(model, masker)
    values = (
        explainer.shap_interaction_values(X) if pairs else explainer.shap_values(X, check_additivity=False)
    )
    return last_class(values, pairs)


def by_woodelf(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    explainer = WoodelfExplainer(model, background)
    values = (explainer.shap_interaction_values if pairs else explainer.shap_values)(X, verbose=False)
    # For a forest of two classes it explains the first.
    return -values if hasattr(model, "estimators_") else values


def by_shapiq(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    options: dict[str, Any] = {"max_order": 2, "index": "SII"} if pairs else {}
    if background is not None:
        options |= {"mode": "interventional", "reference_dataset": background.to_numpy(), "backend": "shapiq"}
    answers = shapiq.TreeExplainer(model, **options).explain_X(X.to_numpy())
    values = np.array([answer.get_n_order_values(1) for answer in answers])
    if not pairs:
        return values
    halves = np.array([answer.get_n_order_values(2) for answer in answers]) / 2
    return halves + (values - halves.sum(axis=2))[:, :, None] * np.eye(X.shape[1])


def by_own(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    if isinstance(model, lgb.LGBMModel):
        return model.predict(X, pred_contrib=True)[:, :-1]
    values = model.get_booster().predict(xgb.DMatrix(X), pred_contribs=not pairs, pred_interactions=pairs)
    return values[:, :-1, :-1] if pairs else values[:, -1, :-1] if values.ndim == 3 else values[:, :-1]


PEERS: dict[str, Peer] = {"its own": by_own, "shap": by_shap, "woodelf": by_woodelf, "shapiq": by_shapiq}


def contest(
    work: str,
    model: Any,
    X: pd.DataFrame,
    target: float | None,
    shares: dict[str, dict[str, int]],
    background: pd.DataFrame | None = None,
    pairs: bool = False,
    every_class: bool = False,
) -> Line:
    """`shares` names the peers, and for a slow one the rows, background rows or trees that it is timed on."""

    def ours(model: Any, X: pd.DataFrame, background: pd.DataFrame | None) -> Any:
        ex = explain(model, X, background=background)
        outputs = model.classes_ if every_class else model.classes_[-1:]
        results = [ex.shap_interactions(output=k) if pairs else ex.shap(output=k) for k in outputs]
        assert results[-1].method.startswith("tree")
        return results[-1].values

    ours(model, X[:9], None if background is None else background[:9])  # compiled code is warm
    our_time, _ = timed(lambda: ours(model, X, background))
    times = {}
    gaps = {}
    for name, share in shares.items():
        part = model
        rows = X[: share.get("rows")]
        others = None if background is None else background[: share.get("background")]
        if "trees" in share:
            part = copy(model)
            part.estimators_ = model.estimators_[: share["trees"]]
            part.n_estimators = share["trees"]
        taken, theirs = timed(lambda: PEERS[name](part, rows, others, pairs), 2)  # noqa: B023
        gaps[name] = float(np.abs(np.asarray(ours(part, rows, others)) - theirs).max())
        if "rows" in share:  # its set-up is paid once, however many rows there are
            set_up = min(taken, timed(lambda: PEERS[name](part, rows[:1], others, pairs), 1)[0])  # noqa: B023
            taken = set_up + (taken - set_up) * len(X) / len(rows)
        taken *= 1 if others is None else len(background) / len(others)
        taken *= model.n_estimators / part.n_estimators
        differs = f" (differs by {gaps[name]:.1g})" if gaps[name] > 1e-4 else ""
        times[name + ("\\*" if share else "") + differs] = taken
    # One peer may misroute a value that lies on a threshold; the others must then side with us.
    assert sum(gap > 1e-4 for gap in gaps.values()) <= 1 < len(gaps), gaps
    multiple = our_time / timed(lambda: model.predict_proba(X))[0]
    return race(work, our_time, times, target, f"; {multiple:.1f}× `predict`")


def run() -> Iterator[Line]:
    X, y = census()
    few = {"rows": 1000}
    usual = {"its own": {}, "woodelf": {}, "shap": few, "shapiq": few}
    yield contest("XGBoost 300 × depth 6, path-dependent, 32,561 rows", boosted(), X, 8, usual)
    slow = {"rows": 50, "background": 100}
    yield contest(
        "The same, all rows as background", boosted(), X, 10, {"woodelf": {}, "shap": slow, "shapiq": slow}, X
    )
    yield contest(
        "The same, interaction values, 2,000 rows",
        boosted(),
        X[:2000],
        8,
        usual | {"shap": {"rows": 200}, "shapiq": {"rows": 200}},
        pairs=True,
    )
    deep = {"shapiq": {"trees": 10}, "shap": {"trees": 4}, "woodelf": {"trees": 1}}
    yield contest("Random forest of 100 full trees, path-dependent, 512 rows", forest(), X[:512], 20, deep)
    yield contest("The same, background of 100", forest(), X[:512], 3, deep, X[-100:])

    light = lgb.LGBMClassifier(n_estimators=300, n_jobs=THREADS, verbose=-1).fit(X, y)
    yield contest(
        "LightGBM 300 × 31 leaves, 32,561 rows",
        light,
        X,
        None,
        {"its own": {"rows": 4000}, "woodelf": {}, "shapiq": few},
    )
    rest = X.drop(columns="relationship")
    six = boosting(n_estimators=50).fit(rest, X.relationship.astype(int))
    yield contest(
        "XGBoost, all 6 classes of `relationship`, 32,561 rows",
        six,
        rest,
        None,
        {"its own": {}, "shap": few},
        every_class=True,
    )
    cells, labels = make_classification(10_000, 200, n_informative=40, random_state=0)
    wide = pd.DataFrame(cells.astype("float32")).add_prefix("c")
    yield contest(
        "XGBoost 300 × depth 6, 200 synthetic columns, 10,000 rows",
        boosting().fit(wide, labels),
        wide,
        None,
        usual,
    )
