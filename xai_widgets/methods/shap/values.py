"""SHAP values and their interactions: chooses a method, runs it, and checks that the values add up."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.stored import cached
from xai_widgets.data.table import Table
from xai_widgets.errors import TooLargeError, UnsupportedError, check_choice, check_count
from xai_widgets.methods.result import Result, counted, declined, described
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.methods.shap.routes import (
    Solution,
    by_calls,
    by_engine,
    by_linear_terms,
    by_network,
    reference_predictions,
)
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.models.probe import ROUNDING, same_across_batches
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.free_memory import require_memory

METHODS = ("auto", "tree_path", "tree", "linear", "rbf", "members", "exact", "sampling", "deep")
DEFAULT_BUDGET = 30_000
MAX_BUDGET = 2**25

_UNKNOWN_PATHS = "the trees split on an encoded column that no value in X moves"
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


def shap_values(
    context: Context,
    rows: Ints,
    output: int,
    method: str = "auto",
    scale: Scale | None = None,
    budget: int | None = None,
) -> ShapValues:
    table = context.table
    require_memory(
        len(rows) * (2 * len(table.features) + 1), "These SHAP values", "Pass fewer rows with rows=."
    )
    scale = scale or context.structure.default_scale
    solution = _solve(context, rows, output, method, scale, budget, pairs=False)

    def framed(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, index=table.labels(rows), columns=table.names, copy=False)

    return ShapValues(
        values=framed(solution.values),
        stderr=None if solution.stderr is None else framed(solution.stderr),
        _rows=table.with_rows(table.frame if table.is_every_row(rows) else table.take(rows), own_axes=True),
        **_shared_fields(context, rows, output, scale, solution),
    )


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
            now = np.append(now, reference_predictions(context, output, result.scale).mean())
        return same_across_batches(before[:, None], np.arange(len(now)), now[:, None], ROUNDING)

    compute = partial(shap_values, context, rows, output, method, scale, budget)
    return context.memory.get(("shap", output, method, scale, budget), compute, agrees)


def shap_interactions(
    context: Context, rows: Ints, output: int, scale: Scale | None = None, budget: int | None = None
) -> ShapInteractions:
    names = context.table.names
    require_memory(len(rows) * len(names) ** 2, "These interaction values", "Pass fewer rows with rows=.")
    scale = scale or context.structure.default_scale
    solution = _solve(context, rows, output, "auto", scale, budget, pairs=True)
    shared = _shared_fields(context, rows, output, scale, solution)
    return ShapInteractions(values=solution.values, columns=names.copy(), **shared)


def _shared_fields(
    context: Context, rows: Ints, output: int, scale: Scale, solution: Solution
) -> dict[str, Any]:
    name: Hashable = context.outputs.labels[output]
    return described(context, output, scale) | {
        "base_value": solution.base_value,
        "prediction": pd.Series(solution.predictions, index=context.table.labels(rows), name=name),
        "background_size": None if solution.method in ("tree_path", "given") else len(context.reference),
        "exact": solution.stderr is None and solution.method != "deep",
        "method": solution.method,
        "note": solution.note,
    }


@cached
def _solve(
    context: Context, rows: Ints, output: int, method: str, scale: Scale, budget: int | None, pairs: bool
) -> Solution:
    check_choice("method", method, METHODS)
    check_choice("scale", scale, SCALES)
    if budget is not None:
        check_count("budget", budget, 1, MAX_BUDGET)
    budget = budget or context.options.budget
    if isinstance(context, GivenValues) and method == "auto" and not pairs:
        return context.look_up(rows, output)
    note = ""
    if method not in ("exact", "sampling"):
        try:
            solution = _from_structure(context, rows, output, method, scale, pairs)
        except UnsupportedError as reason:
            if method != "auto":
                cause = getattr(reason, "reason", reason)  # without a remedy of its own
                raise UnsupportedError(
                    f"method={method!r} cannot be used: {cause}. Use method='auto'."
                ) from reason
            solution = None
            note = declined(reason)
        if solution is not None:
            return solution
    features = len(context.table.features)
    coalitions = 2**features * len(context.reference)
    if pairs or method == "exact":
        if coalitions > (budget or MAX_BUDGET):
            remedy = (
                "Use ex.interactions(), or merge columns with groups=" if pairs else "Use method='sampling'"
            )
            raise TooLargeError(
                f"Enumerating {features} columns against {counted(len(context.reference), 'background row')} takes "
                f"more than {budget or MAX_BUDGET:,} model rows for each row. {remedy}, or pass a smaller background."
            )
        budget = None
    else:
        budget = budget or max(DEFAULT_BUDGET, 100 * features)
        budget = None if method == "auto" and coalitions <= budget else budget
    return by_calls(context, rows, output, scale, budget, pairs)._replace(note=note)


def _from_structure(
    context: Context, rows: Ints, output: int, method: str, scale: Scale, pairs: bool
) -> Solution | None:
    """Exact values from the model's trees, weights or kernels. None where "auto" has no such route to try."""
    if method == "deep":
        return by_network(context, rows, output, scale)
    structure = context.structure
    adds_up = scale == "raw" or context.outputs.link.name == "identity"
    if method == "auto" and not (adds_up and structure.kinds):
        return None
    if not adds_up:
        raise UnsupportedError(f"the model adds up only with scale='raw' ({context.outputs.units('raw')})")
    if method == "linear" or (method == "auto" and structure.is_linear):
        return by_linear_terms(context, rows, output, scale, pairs)

    engine = structure.trees() if method in ("tree_path", "tree") else structure.engine()
    if method == "rbf" and not structure.is_only("rbf"):
        raise UnsupportedError("the model is not an RBF kernel machine")
    if method == "tree_path" and not engine.knows_paths:
        raise UnsupportedError(_UNKNOWN_PATHS)
    note = ""
    if method == "auto" and not structure.is_trees:
        method = "rbf" if structure.is_only("rbf") else "members"
    elif method == "auto" and context.background is not None:
        method = "tree"
    elif method == "auto":
        method = "tree_path" if engine.knows_paths else "tree"
        note = "" if engine.knows_paths else f"against a background, because {_UNKNOWN_PATHS}"
    return by_engine(context, rows, output, scale, method, pairs)._replace(note=note)
