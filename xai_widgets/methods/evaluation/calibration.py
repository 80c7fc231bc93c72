"""Whether probabilities can be taken at their word."""

from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.data.weights import as_counts
from xai_widgets.methods.evaluation.intervals import share_estimate
from xai_widgets.runtime.arrays import Array, Floats

_BINS = 10
_LEAST_PROBABILITY = float(np.finfo(float).eps)


def log_losses(of_actual: Floats) -> Floats:
    """By row, from the probability that was given to what happened."""
    return np.asarray(-np.log(np.maximum(of_actual, _LEAST_PROBABILITY)))


def probability_figures(
    probabilities: Floats, actual: Array, positive: int, weights: Floats
) -> dict[str, Any]:
    """`probabilities` are rows × classes. As in scikit-learn, the Brier score of two classes counts only one."""
    of_actual = probabilities[np.arange(len(actual)), actual]
    squares = (probabilities**2).sum(axis=1) - 2 * of_actual + 1
    return {
        "brier": float(np.average(squares, weights=weights)) / (2 if probabilities.shape[1] == 2 else 1),
        "log_loss": float(np.average(log_losses(of_actual), weights=weights)),
        "calibration": reliability(probabilities[:, positive], actual == positive, weights),
    }


def reliability(scores: Floats, is_positive: Array, weights: Floats) -> pd.DataFrame:
    """A line for each tenth of the range that holds rows. A score on an edge belongs to the tenth below."""
    edges = np.arange(_BINS + 1) / _BINS
    bins = np.searchsorted(edges[1:-1], scores)
    occupied = np.unique(bins)
    lines = []
    for each in occupied:
        own = bins == each
        lines.append(
            (np.average(scores[own], weights=weights[own]), *share_estimate(is_positive[own], weights[own]))
        )
    index = pd.IntervalIndex.from_breaks(edges, name="probability")[occupied]
    frame = pd.DataFrame(lines, index, ["predicted", "observed", "low", "high"], dtype=float)
    return frame.assign(rows=as_counts(np.bincount(bins, weights)[occupied].astype(float)))
