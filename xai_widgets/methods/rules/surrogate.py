"""One small tree that imitates the model, in the table's own columns and categories.

It is a global surrogate (Craven and Shavlik 1996): a least-squares regression tree (Breiman et al. 1984) grown on the
model's predictions. Rows that it was not fitted to measure how faithful it is.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.weights import as_counts
from xai_widgets.data.wording import REAL_NAMES, Wording
from xai_widgets.errors import check_count
from xai_widgets.figures import prose
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result, counted, described
from xai_widgets.methods.rules.conditions import CodedColumn, Condition, coded_columns, query_of
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import checkpoint

MAX_DEPTH = 6
_FITTED_ROWS = 50_000
_FITTED_CELLS = 10_000_000
_QUERIED_ROWS = 5_000
_LEAST_ROWS = 8
_MOST_REPEATS = 10
_HELD_OUT_SHARE = 0.25
_MOST_LEAVES = 200  # a leaf holds at least one in so many of the fitted rows
_LEAST_GAIN = 1e-4  # of the variance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Surrogate(Result):
    """One small tree fitted to the model's predictions, as ``Explainer.surrogate_tree`` returns it.

    The rules describe the tree, and the model only as far as `fidelity` says.

    Attributes
    ----------
    fidelity : float
        The R² of the tree against the model, on rows that the tree was not fitted to.
    rules : pandas.DataFrame
        A row for each leaf: its pandas ``query`` (missing if there is none), its ``text``, how many ``rows`` of X it
        holds, and the model's mean ``prediction`` for them.
    nodes : pandas.DataFrame
        A row for each node, parents first: its ``depth``, ``condition``, ``rows`` and ``prediction``, and the
        positions in `rules` of its ``first_leaf`` and ``last_leaf``.
    leaves : numpy.ndarray of int
        For each row of X, the position in `rules` of its leaf.
    n_fitted : int
        How many rows the tree was fitted to.
    n_held_out : int
        How many rows `fidelity` was measured on.
    output : hashable
        The class or target that is explained.
    units : str
        What the numbers are in, such as "probability" or "log-odds".
    scale : {"response"}
        Always the model's response, never its raw score.
    quantity : str
        The output and the units in words, such as "probability of >50K".
    method : {"least squares"}
        How the splits were chosen.
    note : str
        Empty: a surrogate tree has nothing to add to its caption.
    weighted : bool
        Whether the explainer's ``sample_weight`` counts in it.
    caption : str
        One line that says what the numbers are and how they were computed.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": [20, 30, 50, 60] * 10})
    >>> tree = xw.explain(lambda X: (X.age > 45) * 100.0, X).surrogate_tree(max_depth=1)
    >>> tree.rules[["query", "rows", "prediction"]].to_numpy().tolist()
    [['age >= 40', 20, 100.0], ['age < 40', 20, 0.0]]
    >>> tree.fidelity
    1.0
    """

    fidelity: float
    rules: pd.DataFrame
    nodes: pd.DataFrame
    leaves: Ints
    n_fitted: int
    n_held_out: int

    def _draw(self, ax: Axes, choice: Choice) -> str:
        prose.tree(ax, list(self.nodes.itertuples()), self._axis_name, self.units)
        return f"These rules reproduce {self.fidelity:.0%} of the model's variation"

    def _details(self) -> list[str]:
        return [
            f"a tree fitted to the model on {counted(self.n_fitted, 'row')}",
            f"fidelity on {self.n_held_out:,} others",
        ]


def surrogate_tree(
    context: Context,
    output: int,
    max_depth: int,
    most_predictions: int | None = None,
    wording: Wording = REAL_NAMES,
) -> Surrogate:
    """With `most_predictions`, the model is asked about only a sample of the rows."""
    check_count("max_depth", max_depth, 1, MAX_DEPTH)
    table = context.table
    weights = context.rows.weights_of(np.arange(len(table)))
    known = context.rows.shuffled[: np.count_nonzero(weights)][:most_predictions]
    if len(known) < _LEAST_ROWS:
        raise ValueError(
            f"A surrogate tree needs at least {_LEAST_ROWS} rows, to fit on some and test on others; "
            f"X has {len(known)}."
        )
    if most_predictions is None:
        predictions = context.predictions(output)
    else:
        predictions = np.full(len(table), np.nan)
        predictions[known] = context.model.predict(table.take(known), "response")[:, output]

    most = min(_FITTED_ROWS, _FITTED_CELLS // table.frame.shape[1])
    fitted, held_out = np.split(known, [min(int(len(known) * (1 - _HELD_OUT_SHARE)), most)])
    repeated = np.sort(context.rows.draw(min(most, _MOST_REPEATS * len(fitted)), fitted))
    tree = _Tree(
        context, output, repeated, predictions, max_depth, wording, is_hasty=most_predictions is not None
    )
    imitation = np.array(tree.fitted_means)[tree.leaves]
    return Surrogate(
        fidelity=_fidelity(imitation[held_out], predictions[held_out], weights[held_out]),
        rules=pd.DataFrame(tree.rules),
        nodes=pd.DataFrame(tree.nodes),
        leaves=tree.leaves,
        n_fitted=len(fitted),
        n_held_out=len(held_out),
        method="least squares",
        **described(context, output, "response"),
    )


def _readable_columns(context: Context, is_hasty: bool) -> Ints:
    """A rule on any other column could only be a coincidence, and would give its values away."""
    table = context.table
    used = context.plainly_used() if is_hasty else table.feature_positions(context.used_names())
    features = sorted({*used, *table.feature_positions(context.options.keep)})
    return np.array([column for feature in features for column in table.features[feature].columns], np.intp)


def _fidelity(imitation: Floats, predictions: Floats, weights: Floats) -> float:
    """The R². If the model is constant, it is 1 for a tree that agrees and 0 for any other."""
    error = np.average((imitation - predictions) ** 2, weights=weights)
    variance = np.average((predictions - np.average(predictions, weights=weights)) ** 2, weights=weights)
    rounding = 1e-24 * np.mean(predictions**2)
    if variance > rounding:
        return float(1 - error / variance)
    return 1.0 if error <= rounding else 0.0


class _Tree:
    """Grows depth first, the side with the higher predictions first, and lists its nodes and leaves in that order."""

    def __init__(
        self,
        context: Context,
        output: int,
        fitted: Ints,
        predictions: Floats,
        max_depth: int,
        wording: Wording,
        is_hasty: bool,
    ) -> None:
        """`predictions` are for all rows, and NaN where the model was not asked."""
        self._context = context
        self._wording = wording
        self._output = output
        self._table = context.table
        self._fitted = fitted
        self._predictions = predictions
        self._target = predictions[fitted]
        self._max_depth = max_depth
        self._columns = context.remember(
            ("surrogate columns", len(fitted), is_hasty),
            lambda: list(coded_columns(context, fitted, _readable_columns(context, is_hasty))),
        )
        self.nodes: list[dict[str, Any]] = []
        self.rules: list[dict[str, Any]] = []
        self.fitted_means: list[float] = []
        """Per leaf. They know nothing of the rows that the fidelity is measured on."""
        self.leaves = np.empty(len(self._table), np.intp)
        self._grow((), np.arange(len(fitted)), np.arange(len(self._table)))

    def _grow(self, path: tuple[Condition, ...], samples: Ints, rows: Ints) -> None:
        """`samples` are the node's positions among the fitted rows, and `rows` are all its rows of the table."""
        weights = self._context.rows.weights_of(rows)
        is_known = ~np.isnan(self._predictions[rows])
        prediction = np.average(self._predictions[rows[is_known]], weights=weights[is_known])
        node = {
            "depth": len(path),
            "condition": path[-1].text(self._wording) if path else "all rows",
            "rows": as_counts(weights.sum()),
            "prediction": prediction,
            "first_leaf": len(self.rules),
        }
        self.nodes.append(node)
        split = self._split(samples) if len(path) < self._max_depth else None
        if split is None:
            self.fitted_means.append(self._target[samples].mean())
            self._add_leaf(path, rows, node)
        else:
            for side, side_samples in self._sides(split, samples):
                self._grow((*path, side), side_samples, rows[side.holds(rows)])
        node["last_leaf"] = len(self.rules) - 1

    def _split(self, samples: Ints) -> Condition | None:
        """Trees of all depths share their upper splits. Nodes that overlap differ in size."""
        key = (
            "surrogate split",
            self._output,
            len(self._fitted),
            len(self._columns),
            int(samples[0]),
            len(samples),
        )
        return self._context.remember(key, partial(_best_split, self._columns, samples, self._target))

    def _sides(self, split: Condition, samples: Ints) -> list[tuple[Condition, Ints]]:
        rows = self._fitted[samples]
        sides = [(side, samples[side.holds(rows)]) for side in (split, split.opposite)]
        return sorted(sides, key=lambda side: -self._target[side[1]].mean())

    def _add_leaf(self, path: tuple[Condition, ...], rows: Ints, node: dict[str, Any]) -> None:
        self.leaves[rows] = len(self.rules)
        query = query_of(path, self._table.take(slice(_QUERIED_ROWS))) if path else None
        text = " and ".join(condition.text(self._wording) for condition in path) or "all rows"
        self.rules.append(
            {"query": query, "text": text, "rows": node["rows"], "prediction": node["prediction"]}
        )


def _best_split(columns: list[CodedColumn], samples: Ints, target: Floats) -> Condition | None:
    """The condition that most lowers the samples' squared error, unless it gains too little."""
    checkpoint()
    centred = target - target[samples].mean()
    least_leaf = max(1, len(target) // _MOST_LEAVES)
    rounding = 1e-24 * (target**2).sum()
    least_gain = _LEAST_GAIN * target.var() * len(target) + rounding

    def gains(counts: Floats, sums: Floats) -> Floats:
        rest = len(samples) - counts
        return np.where(np.minimum(counts, rest) >= least_leaf, sums**2 * len(samples) / (counts * rest), 0)

    best = None
    best_gain = least_gain
    for column in columns:
        gain, condition = column.best(samples, centred, gains, least_gain / 10, to_beat=best_gain)
        if condition is not None:
            best = condition
            best_gain = gain
    return best
