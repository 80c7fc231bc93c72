"""SHAP values and their interactions: chooses a method, runs it, and checks that the values add up."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context, cached
from xai_widgets.errors import TooLargeError, UnsupportedError, check_choice, check_count
from xai_widgets.methods.result import Result, counted, declined, described
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.methods.shap.routes import (
    Solution,
    by_calls,
    by_catboost,
    by_linear_terms,
    by_network,
    by_trees,
)
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import require_memory
from xai_widgets.trees.readers.catboost import CombinedCategoriesError

METHODS = ("auto", "tree_path", "tree", "linear", "exact", "sampling", "deep")
DEFAULT_BUDGET = 30_000
MAX_BUDGET = 2**25

_DESCRIPTIONS = {
    "tree_path": "exact SHAP (tree paths)",
    "tree": "exact SHAP (trees)",
    "linear": "exact SHAP (linear)",
    "exact": "exact SHAP (enumerated)",
    "sampling": "estimated SHAP (sampled)",
    "deep": "approximate SHAP (Deep SHAP)",
    "given": "SHAP computed elsewhere",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Additive(Result):
    base_value: float
    prediction: pd.Series
    """The model's own prediction, which is `base_value` plus the row's values."""
    background_size: int | None
    exact: bool

    @property
    def method_in_words(self) -> str:
        against = (
            "" if self.background_size is None else f", {counted(self.background_size, 'background row')}"
        )
        return _DESCRIPTIONS[self.method] + against

    def _details(self) -> list[str]:
        return [self.method_in_words, counted(len(self.prediction), "row")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapValues(Additive):
    values: pd.DataFrame
    stderr: pd.DataFrame | None
    _data: Callable[[], pd.DataFrame]

    def to_shap(self) -> Any:
        """The same values as a ``shap.Explanation``, for shap's own plots."""
        try:
            from shap import Explanation
        except ImportError as error:
            raise ImportError("to_shap needs the shap package: pip install shap") from error
        data = self._data()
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
    values: Floats
    """Rows × columns × columns. Main effects are on the diagonal; the last axis sums to the SHAP values."""
    columns: pd.Index


def shap_values(
    context: Context,
    rows: Ints,
    output: int,
    method: str = "auto",
    scale: Scale | None = None,
    budget: int | None = None,
) -> ShapValues:
    require_memory(
        len(rows) * (2 * len(context.table.features) + 1), "These SHAP values", "Pass fewer rows with rows=."
    )
    scale = scale or context.default_scale
    table = context.table
    solution = _solve(context, rows, output, method, scale, budget, False)

    def framed(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, index=table.labels(rows), columns=table.names, copy=False)

    def data() -> pd.DataFrame:
        return pd.concat([feature.values(rows) for feature in table.features], axis=1, keys=table.names)

    stderr = None if solution.stderr is None else framed(solution.stderr)
    shared = _shared_fields(context, rows, output, scale, solution)
    return ShapValues(values=framed(solution.values), stderr=stderr, _data=data, **shared)


def shap_interactions(
    context: Context, rows: Ints, output: int, scale: Scale | None = None, budget: int | None = None
) -> ShapInteractions:
    names = context.table.names
    require_memory(len(rows) * len(names) ** 2, "These interaction values", "Pass fewer rows with rows=.")
    scale = scale or context.default_scale
    solution = _solve(context, rows, output, "auto", scale, budget, True)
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
    """Exact values from the model's trees or weights. None where "auto" has no such route to try."""
    if method == "deep":
        return by_network(context, rows, output, scale)
    adds_up = scale == "raw" or context.outputs.link.name == "identity"
    chosen = method
    if method == "auto":
        if not adds_up or not (context.is_trees or context.is_linear):
            return None
        chosen = "linear" if context.is_linear else "tree_path" if context.background is None else "tree"
    if not adds_up:
        raise UnsupportedError(f"the model adds up only with scale='raw' ({context.outputs.units('raw')})")
    if chosen == "linear":
        return by_linear_terms(context, rows, output, scale, pairs)
    try:
        return by_trees(context, rows, output, scale, chosen, pairs)
    except CombinedCategoriesError:
        if chosen == "tree" or pairs:
            raise
        return by_catboost(context, rows, output)
