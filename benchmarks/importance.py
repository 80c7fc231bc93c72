"""Permutation importance beside scikit-learn's, with five repeats. Our time includes reading the model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.inspection import permutation_importance

from .measure import Line, boosted, census, explain, forest, race, timed


def for_model(name: str, model: Any, rows: int) -> Line:
    X, y = (part[:rows] for part in census())
    explain(model, X[:9], y[:9]).permutation_importance()  # compiled code is warm
    ours, result = timed(lambda: explain(model, X, y).permutation_importance())
    theirs, expected = timed(lambda: permutation_importance(model, X, y, random_state=0), 2)
    # The two draw different shuffles, so they agree only to within the shuffles' noise.
    noise = np.hypot(result.values["std"], expected.importances_std) / np.sqrt(4) + 2 / len(X)
    assert result.method == "tree"
    assert (np.abs(result.values["mean"] - expected.importances_mean) < 5 * noise).all()
    return race(f"{name}, {len(X):,} rows", ours, {"scikit-learn": theirs}, 3)


def run() -> Iterator[Line]:
    yield for_model("XGBoost 300 × depth 6", boosted(), 32_561)
    yield for_model("Random forest of 100 full trees", forest(), 10_000)
