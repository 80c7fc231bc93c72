"""How long a reader waits: on a new install, for a slow model, for the pairs, and for a file of a large table."""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xai_widgets as xw
from xai_widgets.widgets.dashboard import TITLES

from .feel import in_new_process
from .measure import THREADS, Line, boosted, census, explain, timed, under

FIRST_SCREEN = """
import os, time, xai_widgets as xw
from benchmarks.waiting import first_answer, readme_example
example = readme_example()
started = time.perf_counter()
dashboard = xw.Dashboard(xw.explain(*example))
first_answer([dashboard["force"], dashboard["ice"]])
print(time.perf_counter() - started, flush=True)
os._exit(0)
"""


def readme_example() -> tuple[Any, pd.DataFrame, pd.Series]:
    X, y = xw.datasets.census_income()
    words = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), words), remainder="passthrough")
    return make_pipeline(encode, HistGradientBoostingClassifier(random_state=0)).fit(X, y), X, y


def first_answer(views: list[Any]) -> None:
    """Waits until each view has something to draw."""

    def has_answer(view: Any) -> bool:
        drawn = view._feed if view.spec.feed == "required" else view
        return drawn is not None and (bool(drawn._data) or drawn._status["state"] == "ready")

    while not all(map(has_answer, views)):
        errors = [view._status["message"] for view in views if view._status["state"] == "error"]
        assert not errors, errors
        time.sleep(0.01)


def slow_model(rows: pd.DataFrame) -> Any:
    time.sleep(len(rows) / 1000)
    return boosted().predict_proba(rows)[:, 1]


def slow_tabs() -> Iterator[Line]:
    boosted()
    for tab, title in TITLES.items():
        ex = explain(slow_model, *census())
        started = time.perf_counter()
        dashboard = xw.Dashboard(ex, tab=tab)
        first_answer(list(dashboard.views.values()))
        yield under(f"A model of 1 ms a row: a first answer to {title!r}", time.perf_counter() - started, 5)
        for widget in [dashboard, *ex.shared.values()]:
            widget.close()


def exports() -> Iterator[Line]:
    random = np.random.default_rng(0)
    for rows, columns, classes in ((30_000, 200, 2), (5_000, 2_000, 2), (10_000, 30, 100)):
        X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
        scores = X.iloc[:, :20] @ random.normal(size=(20, classes)) + random.gumbel(size=(rows, classes))
        y = scores.to_numpy().argmax(axis=1)
        model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=THREADS, min_child_weight=1).fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            taken, _ = timed(lambda: xw.to_html(explain(model, X, y), f"{folder}/a.html"), 1)  # noqa: B023
        yield under(f"Export of LightGBM, {rows:,} × {columns:,}, {classes} classes", taken, 20)


def run() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as cache:
        [taken] = in_new_process(FIRST_SCREEN, NUMBA_CACHE_DIR=cache)
    yield under("The first force plot and curves on a new install, README's model", taken, 5)
    example = readme_example()
    with tempfile.TemporaryDirectory() as folder:
        xw.to_html(explain(*example), f"{folder}/a.html")  # compiled code is warm
    taken, _ = timed(lambda: xw.Dashboard(explain(*example), tab="pairs").wait(), 2)
    yield under("The pairs tab to its last row, README's model", taken, 2)
    yield from exports()
    yield from slow_tabs()
