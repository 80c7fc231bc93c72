"""The rows' weights, and samples in which a row comes up in proportion to its weight."""

from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.data.table import Table
from xai_widgets.runtime.arrays import Floats, Ints

_MOST_REPEATS = 10_000_000
_LARGEST_MEAN_REPEAT = 20


def read_weights(sample_weight: Any, table: Table) -> Floats:
    if isinstance(sample_weight, str) or np.ndim(sample_weight) != 1:
        raise TypeError("sample_weight must hold one number per row of X, such as data['weight'].")
    if len(sample_weight) != len(table):
        raise ValueError(
            f"sample_weight has {len(sample_weight):,} values, but X has {len(table):,} rows. Pass one per row."
        )
    numbers = pd.to_numeric(table.aligned(sample_weight, "sample_weight"), errors="coerce")
    weights: Floats = numbers.to_numpy(float, na_value=np.nan, copy=True)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "sample_weight must be finite numbers of at least 0, and not all 0. Give a row without a weight 0, "
            "or leave it out of X."
        )
    return weights


def repeated_positions(weights: Floats, most: int = _MOST_REPEATS) -> Ints | None:
    """Each position as often as its weight says. None unless the weights are whole numbers, with up to that sum."""
    if weights.sum() > most or (weights % 1).any():
        return None
    return np.repeat(np.arange(len(weights)), weights.astype(np.intp))


def weighted_draw(weights: Floats, count: int, seed: int) -> Ints:
    """Up to `count` positions in a random order. For whole numbers, those that a table of repeated rows would give."""
    random = np.random.default_rng(seed)
    repeated = repeated_positions(weights)
    if repeated is not None:
        return np.asarray(repeated[random.permutation(len(repeated))[:count]])
    # Even steps through the shuffled rows take each as nearly in proportion as whole numbers can.
    order = random.permutation(np.flatnonzero(weights))
    ends = np.cumsum(weights[order])
    steps = (np.arange(count) + random.random()) * (ends[-1] / count)
    return np.asarray(random.permutation(order[np.searchsorted(ends[:-1], steps, side="right")]))


def weighted_quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    """Shares × columns: the least value at or below which that share of the weight lies."""
    if (weights == weights[0]).all():
        return np.asarray(np.quantile(values, shares, axis=0, method="inverted_cdf"))
    order = np.argsort(values, axis=0)
    below = np.cumsum(weights[order], axis=0)
    places = np.array([(below >= share * below[-1]).argmax(axis=0) for share in shares])
    return np.take_along_axis(values, np.take_along_axis(order, places, axis=0), axis=0)


def as_counts(sums: Floats) -> Any:
    """Sums of weights as integers, if they are whole."""
    return sums if (sums % 1).any() or np.max(sums, initial=0) > 2**53 else sums.astype(np.int64)


def effective_rows(weights: Floats) -> float:
    """How many rows these stand for. Small whole numbers are repeats. For others it is Kish's effective number."""
    total = float(weights.sum())
    are_repeats = total <= _LARGEST_MEAN_REPEAT * len(weights) and not (weights % 1).any()
    return total if are_repeats else total**2 / float(weights @ weights)


def standard_deviation(values: Floats, weights: Floats) -> float:
    """Of the finite values, with n − 1 as in pandas. 0 if there are fewer than two."""
    is_counted = np.isfinite(values) & (weights > 0)
    if is_counted.sum() < 2:
        return 0.0
    weights = weights[is_counted]
    deviations = values[is_counted] - np.average(values[is_counted], weights=weights)
    count = effective_rows(weights)
    return float(np.sqrt(np.average(deviations**2, weights=weights) * count / (count - 1)))
