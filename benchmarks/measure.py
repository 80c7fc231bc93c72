"""Timing, the models under test, and the lines of the report."""

import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn.ensemble import RandomForestClassifier

import xai_widgets as xw

THREADS = 2


@dataclass
class Line:
    work: str
    ours: str
    against: str
    result: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = self.target and f"{self.target}: {'met' if self.met else '**missed**'}"
        return f"| {self.work} | {self.ours} | {self.against} | {self.result} | {verdict} |"


def timed(call: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The best of several runs. A run of more than a few seconds gains little from repeats, and gets one."""
    best = float("inf")
    for attempt in range(repeats):
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            started = time.perf_counter()
            answer = call()
            best = min(best, time.perf_counter() - started)
        if (best > 3 and attempt > 0) or best > 15:
            break
    return best, answer


def timed_in_turns(calls: Sequence[Callable[[], Any]], rounds: int = 3) -> list[float]:
    """Each call's best time. They take turns, since the machine's speed drifts by more than close rivals differ."""
    times = [[timed(call, 3)[0] for call in calls] for _ in range(rounds)]
    return list(np.min(times, axis=0))


def seconds(value: float) -> str:
    return (
        f"{value * 1000:.{int(value < 0.01)}f} ms"
        if value < 1
        else f"{value:.1f} s"
        if value < 100
        else f"{value:,.0f} s"
    )


def race(work: str, ours: float, peers: dict[str, float], target: float | None, more: str = "") -> Line:
    ratio = min(peers.values()) / ours
    against = ", ".join(
        f"{name} {seconds(value)}" for name, value in sorted(peers.items(), key=lambda p: p[1])
    )
    goal = "" if target is None else "no slower" if target == 1 else f"{target:g}×"
    return Line(work, seconds(ours), against, f"{ratio:.1f}× faster{more}", goal, ratio >= (target or 0))


def under(work: str, value: float, limit: float, say: Callable[[float], str] = seconds) -> Line:
    return Line(work, say(value), "", "", f"under {say(limit)}", value < limit)


def agree(name: str, ours: Any, theirs: Any, tolerance: float = 1e-4) -> None:
    gap = np.abs(np.asarray(ours) - np.asarray(theirs)).max()
    if not gap <= tolerance:
        raise AssertionError(f"{name} differs from xai-widgets by {gap:.3g}")


@cache
def census() -> tuple[pd.DataFrame, pd.Series]:
    """With its words as codes, since the peers take no strings."""
    X, y = xw.datasets.census_income()
    codes = X.apply(
        lambda column: column if column.dtype.kind == "i" else column.astype("category").cat.codes
    )
    return codes.astype("float32"), (y == ">50K").astype(int)


def boosting(**options: Any) -> Any:
    return xgb.XGBClassifier(
        **{"n_estimators": 300, "max_depth": 6, "learning_rate": 0.1, "n_jobs": THREADS} | options
    )


@cache
def boosted() -> Any:
    return boosting().fit(*census())


@cache
def forest() -> Any:
    return RandomForestClassifier(random_state=0, n_jobs=THREADS).fit(*census())


def explain(model: Any, X: Any, y: Any = None, **options: Any) -> xw.Explainer:
    return xw.explain(model, X, y, n_jobs=THREADS, **options)
