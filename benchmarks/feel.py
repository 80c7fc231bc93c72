"""Importing, compiling, one row, and growth with the number of rows."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import xai_widgets as xw
from xai_widgets.context.memory import array_bytes

from .measure import Line, boosted, census, explain, seconds, timed, under

DEPENDENCIES = "anywidget, numba, pandas, sklearn.compose, sklearn.feature_selection, sklearn.impute, tqdm"
FIRST_CALL = """
from sklearn.ensemble import RandomForestRegressor
import numpy as np, time, xai_widgets as xw
X = np.random.default_rng(0).normal(size=(50, 3))
ex = xw.explain(RandomForestRegressor(2).fit(X, X[:, 0]), X, background={background})
started = time.perf_counter()
ex.shap()
print(time.perf_counter() - started)
"""


def in_new_process(code: str, **environment: str) -> list[float]:
    output = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, check=True
    )
    return [float(word) for word in output.stdout.split()]


def starting() -> Iterator[Line]:
    clock = "print(time.perf_counter())"
    code = f"import time; {clock}; import {DEPENDENCIES}; {clock}; import xai_widgets; {clock}"
    theirs, ours = np.min([np.diff(in_new_process(code)) for _ in range(3)], axis=0)
    yield Line(
        "`import xai_widgets`",
        f"+{seconds(ours)}",
        f"its dependencies {seconds(theirs)}",
        f"{ours / theirs:.0%} more",
        "under 15%",
        ours < 0.15 * theirs,
    )
    for name, background in (("path-dependent", "None"), ("with a background", "X")):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (
                in_new_process(FIRST_CALL.format(background=background), NUMBA_CACHE_DIR=cache)[0]
                for _ in range(2)
            )
        yield under(f"First call after installation, {name} ({seconds(warm)} in a later kernel)", cold, 15)


def growth(name: str, call: Callable[[xw.Explainer], Any], as_background: bool = False) -> Line:
    figures = []
    for rows in (100_000, 1_000_000):
        X = census()[0].sample(rows, replace=True, random_state=0, ignore_index=True)
        X["fnlwgt"] += np.arange(rows, dtype="float32") % 1000  # so that rows are not mere copies

        def work(X: Any = X) -> Any:
            return call(explain(boosted(), X, background=X if as_background else None))

        taken, _ = timed(work, 2)
        tracemalloc.start()
        result = timed(work, 1)[1]
        figures.append((taken, tracemalloc.get_traced_memory()[1], array_bytes(result)))
        tracemalloc.stop()
    (short, small, _), (long, peak, kept) = figures
    working = (peak - kept) / 1e6
    result = f"{long / short:.1f}× the time, {peak / small:.1f}× the memory"
    met = long / short <= 11.5 and peak / small <= 11.5 and working < 500
    return Line(
        f"{name}, a million rows",
        f"{seconds(long)}, {working:.0f} MB working",
        f"100,000 rows {seconds(short)}",
        result,
        "about 10×, 500 MB",
        met,
    )


def run() -> Iterator[Line]:
    yield from starting()
    ex = explain(boosted(), census()[0])
    ex.shap([0])
    yield under(
        "One row's SHAP, XGBoost, model already read",
        float(np.median([timed(lambda i=i: ex.shap([i]), 1)[0] for i in range(30)])),
        0.02,
    )
    yield growth("Path-dependent SHAP", lambda ex: ex.shap())
    yield growth("SHAP, all rows as background", lambda ex: ex.shap(), as_background=True)
    yield growth("ICE", lambda ex: ex.ice("age"))
