"""What all kinds of LIME share: evenly spread samples, and a small weighted model fitted to them."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from scipy.stats.qmc import Sobol
from sklearn.linear_model import lars_path_gram
from sklearn.tree import DecisionTreeRegressor

from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.result import Result, counted
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import require_memory

SELECTIONS = ("highest_weights", "forward", "lasso_path", "tree")
SURROGATES = ("linear", "tree")
LEAST_SAMPLES = 100
MOST_SAMPLES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Lime(Result):
    weights: pd.Series
    """Largest first: how much the prediction is higher where a feature's condition holds than where it does not."""
    stderr: pd.Series
    ranks: pd.Series
    """From 1. Weights that are too close to rank share one."""
    fidelity: float
    """Weighted R² of the surrogate against the model, on samples that it was not fitted to."""
    prediction: float
    local_prediction: float
    """What the surrogate predicts in the model's place."""
    predictions: pd.Series
    """The model's response for every class or output."""
    n_samples: int
    exact: bool = False

    def _details(self) -> list[str]:
        return [
            f"estimated by LIME ({self.method}), {counted(self.n_samples, 'sample')}",
            f"held-out R² {self.fidelity:.2f}",
        ]


@dataclass(frozen=True)
class Fitting:
    n_features: int
    selection: str = "highest_weights"
    surrogate: str = "linear"

    def __post_init__(self) -> None:
        check_count("n_features", self.n_features, 1)
        check_choice("selection", self.selection, SELECTIONS)
        check_choice("surrogate", self.surrogate, SURROGATES)


@dataclass(frozen=True)
class Neighbourhood:
    """The samples as the surrogate sees them. Columns past the named ones only soak up noise."""

    names: pd.Index
    design: Floats
    own: Floats
    """The explained thing's own row of the design."""
    nearness: Floats
    responses: Floats
    """Samples × outputs."""
    own_responses: Floats


def spread_points(count: int, dimensions: int, seed: int) -> Floats:
    """Scrambled Sobol points: as random as plain ones, but without their clumps and holes."""
    check_count("n_samples", count, LEAST_SAMPLES, MOST_SAMPLES)
    require_memory(6 * count * dimensions, "These samples", "Lower n_samples.")
    sequence = Sobol(dimensions, seed=seed)
    head = 1 << (count.bit_length() - 1)  # it wants its first draw to be a power of two
    return np.vstack([sequence.random(head), sequence.random(count - head)])


def check_width(width: float) -> float:
    if not (np.isfinite(width) and width > 0):
        raise ValueError(f"kernel_width must be a positive number, not {width!r}.")
    return width


def fit_locally(around: Neighbourhood, outputs: Outputs, output: int, fitting: Fitting) -> dict[str, Any]:
    """The fields of a `Lime`."""
    design = around.design
    target = around.responses[:, output]
    count = len(around.design)
    # Any aligned run of 2^k Sobol points is evenly spread by itself. Some runs are fitted; the rest is held out.
    run = 1 << ((count // 8).bit_length() - 1)
    runs = int(0.85 * count) // run
    fitted = slice(runs * run)
    held_out = slice(runs * run, None)
    nearness = around.nearness / (around.nearness[fitted].mean() or 1)
    if min(nearness[part].sum() ** 2 / ((nearness[part] ** 2).sum() or 1) for part in (fitted, held_out)) < 4:
        raise ValueError("Hardly any samples lie within the kernel. Raise kernel_width or n_samples.")
    pieces = [slice(i * run, (i + 1) * run) for i in range(runs)]
    named = design[:, : len(around.names)]
    gram, moments = _covariances(sum(_products(named, target, nearness, piece) for piece in pieces))
    chosen = _select(gram, moments, (named[fitted], target[fitted], nearness[fitted]), fitting)
    columns = np.concatenate([chosen, np.arange(len(around.names), design.shape[1])])
    design = design[:, columns]
    own = around.own[columns]
    products = [_products(design, target, nearness, piece) for piece in pieces]

    def without(left_out: int) -> _Line | _Tree:
        if fitting.surrogate == "linear":
            return _Line(
                sum(part for i, part in enumerate(products) if i != left_out), target[0], len(chosen)
            )
        kept = np.flatnonzero(np.arange(fitted.stop) // run != left_out)
        return _Tree(design[kept], target[kept], nearness[kept], len(chosen))

    whole = without(-1)
    parts = np.array([without(i).weights for i in range(runs)])
    # The jackknife over runs, widened by Student's t so that 1.96 of these errors make a 95% interval.
    stderr = parts.std(axis=0) * np.sqrt(runs - 1) * stdtrit(runs - 1, 0.975) / 1.96
    missed = np.average((whole.predict(design[held_out]) - target[held_out]) ** 2, weights=nearness[held_out])
    centre = np.average(target[held_out], weights=nearness[held_out])
    spread = np.average((target[held_out] - centre) ** 2, weights=nearness[held_out])
    rounding = 1e-20 * centre**2
    order = np.argsort(-np.abs(whole.weights), kind="stable")
    index: pd.Index[Hashable] = around.names[chosen[order]]
    return {
        "weights": pd.Series(whole.weights[order], index=index),
        "stderr": pd.Series(stderr[order], index=index),
        "ranks": pd.Series(_ranks(np.abs(whole.weights[order]), stderr[order]), index=index, dtype=int),
        "fidelity": float(1 - missed / spread if spread > rounding else missed <= rounding),
        "prediction": float(around.own_responses[output]),
        "local_prediction": float(whole.predict(own[None])[0]),
        "predictions": pd.Series(around.own_responses, index=pd.Index(outputs.labels, tupleize_cols=False)),
        "n_samples": count,
        "method": f"{fitting.surrogate} surrogate",
        "output": outputs.labels[output],
        "units": outputs.units("response"),
        "scale": "response",
        "quantity": outputs.describe(output, "response"),
    }


def _ranks(sizes: Floats, errors: Floats) -> list[int]:
    """A weight ties with the first of the run above it, unless that one is clearly larger."""
    ranks = []
    first = 0
    for i in range(len(sizes)):
        if sizes[first] - sizes[i] > 1.96 * np.hypot(errors[first], errors[i]) + 1e-9 * sizes[0]:
            first = i
        ranks.append(first + 1)
    return ranks


def _products(design: Floats, target: Floats, nearness: Floats, rows: slice) -> Floats:
    """Weighted sums of products among a constant, the columns and the target, less its first value for precision."""
    terms = np.vstack([np.ones(rows.stop - rows.start), design[rows].T, target[rows] - target[0]])
    return np.asarray((terms * nearness[rows]) @ terms.T)


def _covariances(products: Any) -> tuple[Floats, Floats]:
    """Among the columns, and with the target."""
    means = products[0, 1:] / products[0, 0]
    covariances = products[1:, 1:] / products[0, 0] - np.outer(means, means)
    return covariances[:-1, :-1], covariances[:-1, -1]


def _solve(gram: Floats, moments: Floats) -> Floats:
    return np.asarray(np.linalg.solve(gram + 1e-12 * np.eye(len(gram)), moments))


class _Line:
    def __init__(self, products: Any, offset: float, named: int) -> None:
        self._slopes = _solve(*_covariances(products))
        means = products[0, 1:] / products[0, 0]
        self._intercept = offset + means[-1] - means[:-1] @ self._slopes
        self.weights = self._slopes[:named]

    def predict(self, design: Floats) -> Floats:
        return np.asarray(self._intercept + design @ self._slopes)


class _Tree:
    """A feature's weight is the tree's mean change as it goes from 0 to 1, or up by one if it is continuous."""

    def __init__(self, design: Floats, target: Floats, nearness: Floats, named: int) -> None:
        self._tree = _grown(self._padded(design), target, nearness, named)
        self.weights = np.zeros(named)
        for j in range(named):
            low = design.copy()
            high = design.copy()
            is_binary = np.isin(design[:, j], (0, 1)).all()
            low[:, j], high[:, j] = (0, 1) if is_binary else (design[:, j] - 0.5, design[:, j] + 0.5)
            self.weights[j] = np.average(self.predict(high) - self.predict(low), weights=nearness)

    def predict(self, design: Floats) -> Floats:
        return np.asarray(self._tree.predict(self._padded(design)))

    @staticmethod
    def _padded(design: Floats) -> Floats:
        return design if design.shape[1] else np.zeros((len(design), 1))


def _grown(design: Floats, target: Floats, nearness: Floats, features: int) -> Any:
    tree = DecisionTreeRegressor(max_leaf_nodes=4 * features + 2, min_samples_leaf=5, random_state=0)
    return tree.fit(design, target, sample_weight=nearness)


def _select(gram: Floats, moments: Floats, samples: tuple[Floats, Floats, Floats], fitting: Fitting) -> Ints:
    design, target, nearness = samples
    varied = np.flatnonzero(
        np.diag(gram) > 1e-12
    )  # nothing can be learnt about a condition that never changes
    gram = gram[np.ix_(varied, varied)]
    moments = moments[varied]
    count = fitting.n_features
    if len(varied) <= count:
        return varied
    if fitting.selection == "forward":
        return varied[_forward(gram, moments, count)]
    if fitting.selection == "lasso_path":
        with warnings.catch_warnings(action="ignore"):  # it remarks on the end of the path, which is not used
            scaled = moments / (np.abs(moments).max() or 1)
            path = lars_path_gram(scaled, gram, n_samples=1, method="lasso", max_iter=4 * count)[2]
        return np.asarray(varied[path[:, np.flatnonzero((path != 0).sum(axis=0) <= count)[-1]] != 0])
    if fitting.selection == "tree":
        sizes = _grown(design[:, varied], target, nearness, 4 * count).feature_importances_
    else:
        # The ridge holds back a condition that only a handful of samples meet, whose weight is mostly noise.
        sizes = np.abs(_solve(gram + 5 * np.eye(len(gram)) / len(design), moments))
    return varied[np.argsort(-sizes, kind="stable")[:count]]


def _forward(gram: Floats, moments: Floats, count: int) -> list[int]:
    """Adds, each time, the column that explains most of what is left, and takes it out of the others."""
    chosen: list[int] = []
    for _ in range(count):
        usable = np.diag(gram) > 1e-10
        if not usable.any():
            break
        best = int(np.where(usable, moments**2 / np.maximum(np.diag(gram), 1e-10), -1).argmax())
        slopes = gram[best] / gram[best, best]
        gram = gram - np.outer(slopes, gram[best])
        moments = moments - slopes * moments[best]
        chosen.append(best)
    return chosen
