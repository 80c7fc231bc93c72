"""Applies to all rows a condition that the browser could only apply to those that it draws.

js/src/core/conditions.ts writes these conditions. Each comes with the drawn rows that it picked there, and counts
only if it picks the same ones here: a chart may have been drawn for other settings, or for an earlier model.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.evaluation.metrics import Outcomes, outcomes
from xai_widgets.methods.rules.surrogate import surrogate_tree
from xai_widgets.runtime.arrays import Array, Floats, Ints

Condition = Mapping[str, Any]
"""A row meets it if it meets every term of any one of its ``clauses``."""
Term = Mapping[str, Any]
"""A row meets it if its ``measure`` is in the ``range``, among the ``values``, ``like`` a listed row's, or
``missing``, for whichever of those are given."""

_COMPARISONS = {"atLeast": operator.ge, "above": operator.gt, "atMost": operator.le, "below": operator.lt}


def pack_bits(mask: Array) -> bytes:
    return np.packbits(mask, bitorder="little").tobytes()


def unpack_bits(bits: Any, count: int) -> Array:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=count, bitorder="little").astype(bool)


def needs_model(condition: Condition) -> bool:
    return any(term["measure"]["name"] != "column" for clause in condition["clauses"] for term in clause)


@dataclass(frozen=True)
class ConditionReader:
    context: Context
    drawn_rows: Ints
    is_withheld: Callable[[int], bool]
    """Which rows meet a condition on a withheld column would give its values away."""
    disagreements: Mapping[tuple[str, ...], Callable[[], Floats]]

    def rows_that_meet(self, condition: Condition) -> Array | None:
        """A mask of the whole table, or None if the condition does not pick the rows that the browser picked."""
        mask = np.zeros(len(self.context.table), bool)
        for clause in condition["clauses"]:
            mask |= np.logical_and.reduce([self._meets(term) for term in clause])
        picked = unpack_bits(condition["picked"], condition["judged"])
        return mask if np.array_equal(mask[self.drawn_rows[: len(picked)]], picked) else None

    def _meets(self, term: Term) -> Array:
        values = self._measured(term["measure"])
        mask = np.isin(values, [*term.get("values", ()), *values[term.get("like", [])]])
        if term.get("missing"):
            mask |= np.isnan(values)
        if "range" in term:
            bounds = [_COMPARISONS[name](values, bound) for name, bound in term["range"].items()]
            mask |= np.logical_and.reduce([~np.isnan(values), *bounds])
        return mask

    def _measured(self, measure: Mapping[str, Any]) -> Array:
        """A number for each row of the table."""
        context = self.context
        match measure:
            case {"name": "column", "column": int(column)} if not self.is_withheld(column):
                return context.table.features[column].numbers()
            case {"name": "prediction", "output": int(output), "scale": "response"}:
                return context.predictions(output)
            case {"name": "prediction", "output": int(output), "scale": "raw"}:
                return _raw_scores(context, output)
            case {"name": "outcome", "output": int(output)}:
                return _outcomes(context, output).truth
            case {"name": "residual", "output": int(output)}:
                return _outcomes(context, output).truth - context.predictions(output)
            case {"name": "actual class", "output": int(output)}:
                return np.asarray(_outcomes(context, output).actual, float)
            case {"name": "likeliest class", "output": int(output)}:
                return np.asarray(_outcomes(context, output).likeliest, float)
            case {"name": "leaf", "output": int(output), "depth": int(depth)}:
                return _leaves(context, output, depth)
            case {"name": "disagreement", "models": list(models)}:
                return np.asarray(self.disagreements[tuple(models)]())
        raise ValueError(f"Rows cannot be selected by {measure}.")


def _raw_scores(context: Context, output: int) -> Floats:
    return context.remember(
        ("raw scores of all rows", output),
        lambda: context.model.predict(context.table.frame, "raw")[:, output],
    )


def _outcomes(context: Context, output: int) -> Outcomes:
    rows = np.arange(len(context.table))
    return context.remember(("outcomes of all rows", output), lambda: outcomes(context, output, rows))


def _leaves(context: Context, output: int, depth: int) -> Ints:
    return context.remember(
        ("leaves of all rows", output, depth), lambda: surrogate_tree(context, output, depth).leaves
    )
