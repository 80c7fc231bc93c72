"""Chooses the route to SHAP values, and says why if it is a slower one."""

from xai_widgets.context.context import Context
from xai_widgets.context.stored import stored
from xai_widgets.errors import TooLargeError, UnsupportedError, check_choice, check_count
from xai_widgets.methods.result import counted, declined
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.methods.shap.routes import (
    KnownPredictions,
    Pairs,
    Solution,
    by_coalitions,
    by_engine,
    by_linear_terms,
    by_network,
    enumeration_cost,
)
from xai_widgets.models.outputs import SCALES, Scale
from xai_widgets.runtime.arrays import Ints
from xai_widgets.trees.combinations import COMBINED

METHODS = ("auto", "tree_path", "tree", "linear", "rbf", "members", "exact", "sampling", "deep")
DEFAULT_BUDGET = 30_000
MAX_BUDGET = 2**25
_READ_FEATURES = 20
_READ_DISCOUNT = 8
"""So many coalitions are enumerated on our own reading in the time that it takes to sample one from the model."""

_UNKNOWN_PATHS = "the trees split on an encoded column that no value in X moves"


def solve(
    context: Context,
    rows: Ints,
    output: int,
    method: str,
    scale: Scale,
    budget: int | None,
    pairs: Pairs,
    known: KnownPredictions = None,
) -> Solution:
    """Takes the quickest route that holds: the members' structure, coalitions on our reading of them, or calls."""
    check_choice("method", method, METHODS)
    check_choice("scale", scale, SCALES)
    if budget is not None:
        check_count("budget", budget, 1, MAX_BUDGET)

    def compute() -> Solution:
        if isinstance(context, GivenValues) and method == "auto" and pairs is None:
            return context.look_up(rows, output)

        reason = None
        if method not in ("exact", "sampling"):
            try:
                return _from_structure(context, rows, output, method, scale, pairs, known)
            except UnsupportedError as refusal:
                if method != "auto":
                    cause = getattr(refusal, "reason", refusal)  # without a remedy of its own
                    raise UnsupportedError(
                        f"method={method!r} cannot be used: {cause}. Use method='auto'."
                    ) from refusal
                reason = refusal

        given = budget or context.options.budget
        if method != "exact":
            try:
                composite = context.structure.composite()
                allowed = _budget(context, method, given, pairs, is_read=True)
                solution = by_coalitions(context, rows, output, scale, allowed, pairs, composite)
                return solution._replace(note=f"by sets of columns, because {reason}" if reason else "")
            except UnsupportedError as refusal:
                reason = reason and refusal
        solution = by_coalitions(context, rows, output, scale, _budget(context, method, given, pairs), pairs)
        return solution._replace(note=declined(reason) if reason else "")

    # `known` only spares a call of the model, so it is no part of the cache's key.
    return stored(context, ["shap", rows, output, method, scale, budget, pairs], compute, rows)


def full_budget(context: Context) -> int:
    return context.options.budget or max(DEFAULT_BUDGET, 100 * len(context.table.features))


def _budget(
    context: Context, method: str, given: int | None, pairs: Pairs, is_read: bool = False
) -> int | None:
    """The budget to sample with, or None to enumerate."""
    features = len(context.table.features)
    coalitions = 2**features * len(context.reference)
    if pairs is not None or method == "exact":
        if coalitions > (given or MAX_BUDGET):
            remedy = (
                "Use method='sampling'"
                if pairs is None
                else "Use ex.interactions(), or merge columns with groups="
            )
            raise TooLargeError(
                f"Enumerating {features} columns against {counted(len(context.reference), 'background row')} takes "
                f"more than {given or MAX_BUDGET:,} model rows for each row. {remedy}, or pass a smaller background."
            )
        return None
    budget = given or full_budget(context)
    is_cheap = coalitions <= budget or (
        is_read and features <= _READ_FEATURES and enumeration_cost(context) <= _READ_DISCOUNT * budget
    )
    return None if method == "auto" and is_cheap else budget


def _from_structure(
    context: Context,
    rows: Ints,
    output: int,
    method: str,
    scale: Scale,
    pairs: Pairs,
    known: KnownPredictions,
) -> Solution:
    """Exact values from the model's trees, weights or kernels."""
    if method == "deep":
        return by_network(context, rows, output, scale)
    structure = context.structure
    if scale != "raw" and context.outputs.link.name != "identity":
        raise UnsupportedError(f"the model adds up only with scale='raw' ({context.outputs.units('raw')})")
    if method == "linear" or (method == "auto" and structure.is_linear):
        return by_linear_terms(context, rows, output, scale, pairs)

    has_combinations = structure.is_only("combinations")
    needs_forests = method == "tree_path" or (method == "tree" and not has_combinations)
    engine = structure.trees() if needs_forests else structure.engine()
    if method == "rbf" and not structure.is_only("rbf"):
        raise UnsupportedError("the model is not an RBF kernel machine")
    if method == "tree_path" and not engine.knows_paths:
        raise UnsupportedError(_UNKNOWN_PATHS)

    note = ""
    if method == "auto" and has_combinations:
        method = "tree"
        note = f"tree by tree against a background, because {COMBINED}"
    elif method == "auto" and not structure.is_trees:
        method = "rbf" if structure.is_only("rbf") else "members"
    elif method == "auto" and context.background is not None:
        method = "tree"
    elif method == "auto":
        method = "tree_path" if engine.knows_paths else "tree"
        note = "" if engine.knows_paths else f"against a background, because {_UNKNOWN_PATHS}"
    return by_engine(context, rows, output, scale, method, pairs, known)._replace(note=note)
