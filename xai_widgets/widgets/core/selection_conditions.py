"""Applies to all rows a condition that the browser could only apply to those that it draws.

js/src/core/conditions.ts writes these conditions. Each comes with the drawn rows that it picked there, and counts
only if it picks the same ones here: a chart may have been drawn for other settings, or for an earlier model.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.data.times import index_times, times_in
from xai_widgets.methods.rules.measures import all_leaves, all_outcomes, all_raw_scores
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import is_served
from xai_widgets.widgets.messages.columns import columns_in_index
from xai_widgets.widgets.messages.selection import Range, RowCondition, RowMeasure, Term


def pack_bits(mask: Array) -> bytes:
    return np.packbits(mask, bitorder="little").tobytes()


def unpack_bits(bits: bytes, count: int) -> Array:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=count, bitorder="little").astype(bool)


def needs_model(condition: RowCondition) -> bool:
    return any(term["measure"]["name"] != "column" for clause in condition["clauses"] for term in clause)


@dataclass(frozen=True)
class ConditionReader:
    """Finds the rows of the whole table that meet a condition."""

    context: Context
    drawn_rows: Ints
    is_withheld: Callable[[int], bool]
    """Which rows meet a condition on a withheld column would give its values away."""
    disagreements: Mapping[tuple[str, ...], Callable[[], Floats]]

    def rows_that_meet(self, condition: RowCondition) -> Array | None:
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
            mask |= _within(values, term["range"])
        return mask

    def _measured(self, measure: RowMeasure) -> Array:
        """A number for each row of the table."""
        context = self.context
        if measure["name"] == "column" and not self.is_withheld(measure["column"]):
            return context.table.features[measure["column"]].numbers()
        if measure["name"] == "time":
            column = measure["column"]
            feature = index_times(context.table) if column is None else context.table.features[column]
            columns = columns_in_index(context.table) if column is None else [column]
            # The analyst may select by dates that stay in Python, but a visitor may not.
            if feature is not None and not (is_served() and any(map(self.is_withheld, columns))):
                return times_in(feature)
        if measure["name"] == "prediction":
            if measure["scale"] == "raw":
                return all_raw_scores(context, measure["output"])
            return context.predictions(measure["output"])
        if measure["name"] == "outcome":
            return all_outcomes(context, measure["output"]).truth
        if measure["name"] == "error":
            return context.predictions(measure["output"]) - all_outcomes(context, measure["output"]).truth
        if measure["name"] == "actual class":
            return np.asarray(all_outcomes(context, measure["output"]).actual, float)
        if measure["name"] == "likeliest class":
            return np.asarray(all_outcomes(context, measure["output"]).decided, float)
        if measure["name"] == "leaf":
            return all_leaves(context, measure["output"], measure["depth"])
        if measure["name"] == "disagreement":
            return np.asarray(self.disagreements[tuple(measure["models"])]())
        raise ValueError(f"Rows cannot be selected by {measure}.")


def _within(values: Array, ends: Range) -> Array:
    mask: Array = (values >= ends.get("atLeast", -np.inf)) & (values <= ends.get("atMost", np.inf))
    if "above" in ends:
        mask &= values > ends["above"]
    if "below" in ends:
        mask &= values < ends["below"]
    return mask
