"""SHAP on trees. Every time, ours and the peers', includes reading the model."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import lightgbm as lgb
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost as xgb
from sklearn.datasets import make_classification
from woodelf import WoodelfExplainer

from .measure import THREADS, Line, boosted, boosting, census, explain, forest, race, timed

TOLERANCE = 1e-4

Peer = Callable[[Any, pd.DataFrame, pd.DataFrame | None, bool], Any]
"""Takes a model, rows, a background and whether pairs are wanted; returns values for the last class."""


def last_class(values: Any, pairs: bool) -> Any:
    values = np.asarray(values)
    axes_per_class = 3 if pairs else 2
    return values[..., -1] if values.ndim > axes_per_class else values


def by_shap(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    masker = None if background is None else shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.TreeExplainer(model, masker)
    values = (
        explainer.shap_interaction_values(X) if pairs else explainer.shap_values(X, check_additivity=False)
    )
    return last_class(values, pairs)


def by_woodelf(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    explainer = WoodelfExplainer(model, background)
    compute = explainer.shap_interaction_values if pairs else explainer.shap_values
    values = compute(X, verbose=False)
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


def by_model_library(model: Any, X: pd.DataFrame, background: pd.DataFrame | None, pairs: bool) -> Any:
    if isinstance(model, lgb.LGBMModel):
        return model.predict(X, pred_contrib=True)[:, :-1]
    values = model.get_booster().predict(xgb.DMatrix(X), pred_contribs=not pairs, pred_interactions=pairs)
    # The last entry along an axis of columns is the base value.
    if pairs:
        return values[:, :-1, :-1]
    return values[:, -1, :-1] if values.ndim == 3 else values[:, :-1]


PEERS: dict[str, Peer] = {
    "its own": by_model_library,
    "shap": by_shap,
    "woodelf": by_woodelf,
    "shapiq": by_shapiq,
}


class Job(NamedTuple):
    """What is to be explained."""

    model: Any
    rows: pd.DataFrame
    background: pd.DataFrame | None = None
    pairs: bool = False
    every_class: bool = False


def by_xai_widgets(job: Job) -> Any:
    ex = explain(job.model, job.rows, background=job.background)
    last = job.model.classes_[-1]
    if job.every_class:
        result = ex.shap_by_output()[last]
    else:
        result = ex.shap_interactions(output=last) if job.pairs else ex.shap(output=last)
    assert result.method.startswith("tree")
    return result.values


def cut_down(job: Job, limits: dict[str, int]) -> Job:
    """The job with at most that many "rows", "background" rows and "trees"."""
    model = job.model
    if "trees" in limits:
        model = copy(model)
        model.estimators_ = model.estimators_[: limits["trees"]]
        model.n_estimators = limits["trees"]
    background = None if job.background is None else job.background[: limits.get("background")]
    return job._replace(model=model, rows=job.rows[: limits.get("rows")], background=background)


def time_peer(peer: Peer, job: Job, limits: dict[str, int]) -> tuple[float, float]:
    """The peer's time on a part of the job, scaled up to the whole, and its largest difference from our values."""
    part = cut_down(job, limits)
    seconds, values = timed(lambda: peer(part.model, part.rows, part.background, part.pairs), 2)
    gap = float(np.abs(np.asarray(by_xai_widgets(part)) - values).max())
    if "rows" in limits:  # its set-up is paid once, however many rows there are
        one_row_seconds, _ = timed(lambda: peer(part.model, part.rows[:1], part.background, part.pairs), 2)
        set_up = min(seconds, one_row_seconds)
        seconds = set_up + (seconds - set_up) * len(job.rows) / len(part.rows)
    if job.background is not None:
        seconds *= len(job.background) / len(part.background)
    seconds *= job.model.n_estimators / part.model.n_estimators
    return seconds, gap


def contest(title: str, job: Job, peers: dict[str, dict[str, int]], target: float | None = None) -> Line:
    """`peers` maps each name to the limits of the part that it is timed on. `target` is the speed-up to reach."""
    by_xai_widgets(cut_down(job, {"rows": 9, "background": 9}))  # loads the compiled code
    our_time, _ = timed(lambda: by_xai_widgets(job))
    times = {}
    gaps = {}
    for name, limits in peers.items():
        seconds, gap = time_peer(PEERS[name], job, limits)
        label = name
        if limits:
            label += "\\*"
        if gap > TOLERANCE:
            label += f" (differs by {gap:.1g})"
        times[label] = seconds
        gaps[name] = gap
    # Our runs take so little time that one busy spell of the machine can cover them all.
    our_time = min(our_time, timed(lambda: by_xai_widgets(job))[0])
    # One peer may misroute a value that lies on a threshold; the others must then side with us.
    disagreeing = [name for name, gap in gaps.items() if gap > TOLERANCE]
    assert len(disagreeing) <= 1 < len(peers), gaps
    predict_time, _ = timed(lambda: job.model.predict_proba(job.rows))
    return race(title, our_time, times, target, f"; {our_time / predict_time:.1f}× `predict`")


def run() -> Iterator[Line]:
    X, y = census()
    few = {"rows": 1000}
    # shap's set-up takes as long as a thousand rows, and its noise would be scaled up with them.
    more = {"rows": 8000}
    usual = {"its own": {}, "woodelf": {}, "shap": more, "shapiq": few}
    yield contest("XGBoost 300 × depth 6, path-dependent, 32,561 rows", Job(boosted(), X), usual, target=25)
    slow = {"rows": 50, "background": 100}
    yield contest(
        "The same, all rows as background",
        Job(boosted(), X, background=X),
        {"woodelf": {}, "shap": slow, "shapiq": slow},
        target=20,
    )
    yield contest(
        "The same, interaction values, 2,000 rows",
        Job(boosted(), X[:2000], pairs=True),
        usual | {"shap": {"rows": 200}, "shapiq": {"rows": 200}},
        target=25,
    )
    deep = {"shapiq": {"trees": 10}, "shap": {"trees": 4}, "woodelf": {"trees": 1}}
    yield contest(
        "Random forest of 100 full trees, path-dependent, 512 rows", Job(forest(), X[:512]), deep, target=35
    )
    yield contest("The same, background of 100", Job(forest(), X[:512], background=X[-100:]), deep, target=20)

    light = lgb.LGBMClassifier(n_estimators=300, n_jobs=THREADS, verbose=-1).fit(X, y)
    yield contest(
        "LightGBM 300 × 31 leaves, 32,561 rows",
        Job(light, X),
        {"its own": {"rows": 4000}, "woodelf": {}, "shapiq": few},
    )
    rest = X.drop(columns="relationship")
    six = boosting(n_estimators=50).fit(rest, X.relationship.astype(int))
    yield contest(
        "XGBoost, all 6 classes of `relationship`, 32,561 rows",
        Job(six, rest, every_class=True),
        {"its own": {}, "shap": more},
        target=25,
    )
    cells, labels = make_classification(10_000, 200, n_informative=40, random_state=0)
    wide = pd.DataFrame(cells.astype("float32")).add_prefix("c")
    yield contest(
        "XGBoost 300 × depth 6, 200 synthetic columns, 10,000 rows",
        Job(boosting().fit(wide, labels), wide),
        usual,
    )
