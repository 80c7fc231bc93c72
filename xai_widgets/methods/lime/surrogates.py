"""The small models that LIME fits to its weighted samples, and the ways to choose their features.

The line is weighted least squares, solved from sums of products. Forward selection, the lasso path and the highest
weights are the choices of Ribeiro, Singh and Guestrin (2016).
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import lars_path_gram
from sklearn.tree import DecisionTreeRegressor

from xai_widgets.runtime.arrays import Floats, Ints

_LEAST_VARIANCE = 1e-12
_LEAST_UNEXPLAINED_VARIANCE = 1e-10
_RIDGE_SAMPLES = 5


@dataclass(frozen=True)
class WeightedSamples:
    design: Floats
    """Samples × columns."""
    target: Floats
    weights: Floats

    def take(self, rows: Ints | slice) -> "WeightedSamples":
        return WeightedSamples(self.design[rows], self.target[rows], self.weights[rows])

    def with_columns(self, columns: Ints | slice) -> "WeightedSamples":
        return WeightedSamples(self.design[:, columns], self.target, self.weights)

    def products(self, rows: slice) -> Floats:
        """These rows' weighted sums of products among a constant, the columns and the target.

        The target is measured from the first sample's, so that a large level does not cost precision.
        """
        terms = np.empty((self.design.shape[1] + 2, rows.stop - rows.start))
        terms[0] = 1
        terms[1:-1] = self.design[rows].T
        terms[-1] = self.target[rows] - self.target[0]
        return np.asarray((terms * self.weights[rows]) @ terms.T)


class LinearSurrogate:
    def __init__(self, products: Floats, first_target: float, n_named: int) -> None:
        self._slopes = _solve(*_covariances(products))
        means = products[0, 1:] / products[0, 0]
        self._intercept = first_target + means[-1] - means[:-1] @ self._slopes
        self.weights = self._slopes[:n_named]

    def predict(self, design: Floats) -> Floats:
        return np.asarray(self._intercept + design @ self._slopes)


class TreeSurrogate:
    """A feature's weight is the tree's mean change as it goes from 0 to 1, or up by one if it is continuous."""

    def __init__(self, samples: WeightedSamples, n_named: int) -> None:
        self._tree = _fit_tree(samples, n_named)
        self.weights = np.array([self._mean_change(samples, column) for column in range(n_named)], float)

    def predict(self, design: Floats) -> Floats:
        return np.asarray(self._tree.predict(_at_least_one_column(design)))

    def _mean_change(self, samples: WeightedSamples, column: int) -> float:
        low = samples.design.copy()
        high = samples.design.copy()
        if np.isin(samples.design[:, column], (0, 1)).all():
            low[:, column] = 0
            high[:, column] = 1
        else:
            low[:, column] -= 0.5
            high[:, column] += 0.5
        return float(np.average(self.predict(high) - self.predict(low), weights=samples.weights))


def select_features(samples: WeightedSamples, products: Floats, count: int, selection: str) -> Ints:
    """At most `count` of the columns. `products` is summed over the samples."""
    gram, moments = _covariances(products)
    # Nothing can be learnt about a condition that never changes.
    varied = np.flatnonzero(np.diag(gram) > _LEAST_VARIANCE)
    if len(varied) <= count:
        return varied
    gram = gram[np.ix_(varied, varied)]
    moments = moments[varied]
    if selection == "forward":
        return varied[_forward_selection(gram, moments, count)]
    if selection == "lasso_path":
        return varied[_lasso_selection(gram, moments, count)]
    if selection == "tree":
        sizes = _fit_tree(samples.with_columns(varied), 4 * count).feature_importances_
    else:
        # The ridge holds back a condition that only a handful of samples meet, whose weight is mostly noise.
        ridge = _RIDGE_SAMPLES * np.eye(len(gram)) / len(samples.target)
        sizes = np.abs(_solve(gram + ridge, moments))
    return varied[np.argsort(-sizes, kind="stable")[:count]]


def _forward_selection(gram: Floats, moments: Floats, count: int) -> list[int]:
    """Adds, each time, the column that explains most of what is left, and takes it out of the others."""
    chosen: list[int] = []
    for _ in range(count):
        variances = np.diag(gram)
        is_usable = variances > _LEAST_UNEXPLAINED_VARIANCE
        if not is_usable.any():
            break
        explained = moments**2 / np.maximum(variances, _LEAST_UNEXPLAINED_VARIANCE)
        best = int(np.where(is_usable, explained, -1).argmax())
        slopes = gram[best] / gram[best, best]
        gram = gram - np.outer(slopes, gram[best])
        moments = moments - slopes * moments[best]
        chosen.append(best)
    return chosen


def _lasso_selection(gram: Floats, moments: Floats, count: int) -> Ints:
    """The columns in use at the last step of the lasso path that uses at most `count`."""
    scaled = moments / (np.abs(moments).max() or 1)
    with warnings.catch_warnings(action="ignore"):  # it remarks on the end of the path, which is not used
        _, _, path = lars_path_gram(scaled, gram, n_samples=1, method="lasso", max_iter=4 * count)
    in_use = path != 0
    last_step = np.flatnonzero(in_use.sum(axis=0) <= count)[-1]
    return np.flatnonzero(in_use[:, last_step])


def _covariances(products: Floats) -> tuple[Floats, Floats]:
    """Among the columns, and between each column and the target."""
    means = products[0, 1:] / products[0, 0]
    covariances = products[1:, 1:] / products[0, 0] - means[:, None] * means
    return covariances[:-1, :-1], covariances[:-1, -1]


def _solve(gram: Floats, moments: Floats) -> Floats:
    return np.asarray(np.linalg.solve(gram + _LEAST_VARIANCE * np.eye(len(gram)), moments))


def _fit_tree(samples: WeightedSamples, n_features: int) -> Any:
    tree = DecisionTreeRegressor(max_leaf_nodes=4 * n_features + 2, min_samples_leaf=5, random_state=0)
    return tree.fit(_at_least_one_column(samples.design), samples.target, sample_weight=samples.weights)


def _at_least_one_column(design: Floats) -> Floats:
    """scikit-learn refuses a design without columns, which is what remains if no condition varies."""
    return design if design.shape[1] else np.zeros((len(design), 1))
