"""SHAP values and their interactions, as results."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.table import Table
from xai_widgets.errors import check_choice
from xai_widgets.figures import shap
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result, counted, described
from xai_widgets.methods.shap.choice import solve
from xai_widgets.methods.shap.routes import KnownPredictions, Solution, base_value
from xai_widgets.methods.shap.sparse import column_by_column, with_columns_of
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.models.probe import ROUNDING, same_across_batches
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.free_memory import require_memory

_DESCRIPTIONS = {
    "tree_path": "exact SHAP (tree paths)",
    "tree": "exact SHAP (trees)",
    "linear": "exact SHAP (linear)",
    "rbf": "exact SHAP (RBF kernel)",
    "members": "exact SHAP (member by member)",
    "exact": "exact SHAP (enumerated)",
    "sampling": "estimated SHAP (sampled)",
    "deep": "approximate SHAP (Deep SHAP)",
    "given": "SHAP computed elsewhere",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Additive(Result):
    base_value: float
    prediction: pd.Series
    background_size: int | None
    exact: bool
    _weights: Floats | None

    @property
    def method_in_words(self) -> str:
        """Such as "exact SHAP (linear), 100 background rows"."""
        if self.background_size is None:
            return _DESCRIPTIONS[self.method]
        return f"{_DESCRIPTIONS[self.method]}, {counted(self.background_size, 'background row')}"

    def _details(self) -> list[str]:
        return [self.method_in_words, counted(len(self.prediction), "row")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapValues(Additive):
    """How much each column pushed each row's prediction away from the base value.

    `Explainer.shap` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    values : pandas.DataFrame
        Rows × columns.
    stderr : pandas.DataFrame or None
        The standard errors of estimated values; ±1.96 of them is a 95% interval. None for other values.
    base_value : float
        The mean prediction over the background, or over the training rows for "tree_path".
    prediction : pandas.Series
        The model's own prediction, which is `base_value` plus the row's values.
    background_size : int or None
        The number of background rows, if the method takes any.
    exact : bool
        False for an estimate or an approximation.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> result = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X).shap()
    >>> (result.base_value + result.values.sum(axis=1)).round().tolist()
    [100.0, 220.0, 310.0]
    """

    values: pd.DataFrame
    stderr: pd.DataFrame | None
    _rows: Table
    """The explained rows alone, so that a pickled result holds no others."""

    _kinds = ("waterfall", "force", "beeswarm", "bar", "dependence")
    _choices = ("row", "feature")

    def _draw(self, ax: Axes, choice: Choice) -> str:
        rows = self._rows
        table = shap.ShapTable(
            values=self.values.to_numpy(),
            base=self.base_value,
            features=rows.features,
            rows=np.arange(len(rows)),
            weights=self._weights,
            quantity=self._axis_name,
            units=self.units,
        )
        kind = choice.kind
        if kind == "dependence" or (kind == "auto" and choice.feature is not None):
            return table.dependence(
                ax, None if choice.feature is None else rows.feature_position(choice.feature)
            )
        if kind in ("waterfall", "force") or (kind == "auto" and (choice.row is not None or len(rows) == 1)):
            row = 0 if choice.row is None else int(rows.row_positions([choice.row])[0])
            name = f"Row {rows.frame.index[row]}" if choice.shows_labels else "One row"
            return table.one_row(ax, row, name, kind, choice.most)
        return table.sizes(ax, choice.most) if kind == "bar" else table.beeswarm(ax, choice.most)

    def to_shap(self) -> Any:
        """Return the same values for shap's own plots.

        Returns
        -------
        shap.Explanation
            With the rows' values as its `data`, and the standard errors as its `error_std`.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> xw.explain(lambda rows: 100 * rows.rooms, X).shap().to_shap().shape
        (3, 2)
        """
        try:
            from shap import Explanation
        except ImportError as error:
            raise ImportError("to_shap needs the shap package: pip install shap") from error
        columns = [feature.values(slice(None)) for feature in self._rows.features]
        data = pd.concat(columns, axis=1, keys=self._rows.names)
        stderr = self.stderr
        return Explanation(
            self.values.to_numpy(copy=True),
            base_values=np.full(len(data), self.base_value),
            data=data.astype(object).where(data.notna(), np.nan).infer_objects().to_numpy(),
            feature_names=[str(name) for name in data.columns],
            error_std=None if stderr is None else stderr.to_numpy(copy=True),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapInteractions(Additive):
    """SHAP values, each split into a main effect and a share of each pair's interaction.

    `Explainer.shap_interactions` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    values : numpy.ndarray
        Rows × columns × columns. Main effects are on the diagonal, and the last axis sums to the SHAP values.
    columns : pandas.Index
        The names along the last two axes.
    base_value : float
        The mean prediction for the background, or for the training rows.
    prediction : pandas.Series
        The base value plus the sum of a row's values.
    background_size : int or None
        As in `ShapValues`.
    exact : bool
        As in `ShapValues`.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"width": [1, 2, 4], "length": [3, 5, 4]})
    >>> xw.explain(lambda rows: rows.width * rows.length, X).shap_interactions().values.shape
    (3, 2, 2)
    """

    values: Floats
    columns: pd.Index

    def _draw(self, ax: Axes, choice: Choice) -> str:
        sizes = np.average(np.abs(self.values), axis=0, weights=self._weights)
        sizes = 2 * sizes - np.diag(sizes.diagonal())  # a pair's interaction is split between its two cells
        shown = np.argsort(-sizes.sum(axis=1), kind="stable")[: choice.most]
        return shap.pairs(ax, self._names(self.columns[shown]), sizes[np.ix_(shown, shown)], self._axis_name)


def shap_values(
    context: Context,
    rows: Ints,
    output: int,
    method: str = "auto",
    scale: Scale | None = None,
    budget: int | None = None,
    known: KnownPredictions = None,
) -> ShapValues:
    table = context.table
    require_memory(
        len(rows) * (2 * len(table.features) + 1), "These SHAP values", "Pass fewer rows with rows=."
    )
    scale = scale or context.structure.default_scale
    solve_rows = partial(solve, output=output, method=method, scale=scale, budget=budget, pairs=None)
    adds_up = scale == "raw" or context.outputs.link.name == "identity"
    if table.other_columns is not None and adds_up and method not in ("exact", "sampling"):
        solution = column_by_column(context, rows, solve_rows)
    else:
        solution = solve_rows(context, rows, known=known)

    def framed(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, index=table.labels(rows), columns=table.names, copy=False)

    return ShapValues(
        values=framed(solution.values),
        stderr=None if solution.stderr is None else framed(solution.stderr),
        _rows=table.with_rows(table.frame if table.is_every_row(rows) else table.take(rows), own_axes=True),
        **_shared_fields(context, rows, output, scale, solution),
    )


def shap_of_each_output(
    context: Context, rows: Ints, method: str = "auto", scale: Scale | None = None, budget: int | None = None
) -> Iterator[ShapValues]:
    """One prediction holds every output, so the model is asked once for all of their checks."""
    scale = scale or context.structure.default_scale
    check_choice("scale", scale, SCALES)
    known = cache(lambda: context.model.predict(context.table.take(rows), scale))
    for output in range(len(context.outputs.labels)):
        yield shap_values(context, rows, output, method, scale, budget, known)


def shap_of_all_rows(
    context: Context, output: int, method: str, scale: Scale | None, budget: int | None
) -> ShapValues:
    """Remembered for as long as the model gives the result's own predictions and base value."""
    rows = np.arange(len(context.table))

    def agrees(result: ShapValues) -> bool:
        if not context.has_model:
            return True
        before = result.prediction.to_numpy()
        now = context.model.predict(context.table.frame, result.scale)[:, output]
        if result.background_size is not None:
            before = np.append(before, result.base_value)
            now = np.append(now, base_value(context, output, result.scale))
        return same_across_batches(before[:, None], np.arange(len(now)), now[:, None], ROUNDING)

    def compute() -> ShapValues:
        return shap_values(*with_columns_of(context, rows), output, method, scale, budget)

    return context.memory.get(("shap", output, method, scale, budget), compute, agrees)


def shap_interactions(
    context: Context, rows: Ints, output: int, scale: Scale | None = None, features: Ints | None = None
) -> ShapInteractions:
    """With `features`, the values are for those, and for the sum of all others after them."""
    names = context.table.names.copy()
    places = np.arange(len(names))
    if features is not None:
        places[:] = len(features)
        places[features] = np.arange(len(features))
        names = pd.Index([*names[features], None][: places.max() + 1], tupleize_cols=False)
    require_memory(len(rows) * len(names) ** 2, "These interaction values", "Pass fewer rows with rows=.")
    scale = scale or context.structure.default_scale
    solution = solve(context, rows, output, "auto", scale, None, pairs=places)
    shared = _shared_fields(context, rows, output, scale, solution)
    return ShapInteractions(values=solution.values, columns=names, **shared)


def _shared_fields(
    context: Context, rows: Ints, output: int, scale: Scale, solution: Solution
) -> dict[str, Any]:
    name: Hashable = context.outputs.labels[output]
    return described(context, output, scale) | {
        "base_value": solution.base_value,
        "prediction": pd.Series(solution.predictions, index=context.table.labels(rows), name=name),
        "background_size": None if solution.method in ("tree_path", "given") else len(context.reference),
        "exact": solution.stderr is None and solution.method != "deep",
        "weighted": context.rows.weights is not None and solution.method != "tree_path",
        "_weights": _weights_for_means(context, rows),
        "method": solution.method,
        "note": solution.note,
    }


def _weights_for_means(context: Context, rows: Ints) -> Floats | None:
    weights = context.rows.weights
    return weights[rows] if weights is not None and weights[rows].any() else None
