"""For each row, the largest SHAP values that push toward the decision that it got."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import decided_classes, side_names, two_sided_cutoff
from xai_widgets.errors import check_count, check_cutoff
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.sparse import with_columns_of
from xai_widgets.methods.shap.values import ShapValues, shap_values
from xai_widgets.runtime.arrays import Array, Ints

_NOISE = 1e-9


class _Decided(NamedTuple):
    """Some rows' SHAP values, with each row's decision, and whether a positive value pushes toward it."""

    places: Ints
    shap: ShapValues
    context: Context
    rows: Ints
    decisions: Array
    words: Array
    is_upward: Array


def reasons(context: Context, rows: Ints, output: int, count: int, cutoff: float | None) -> pd.DataFrame:
    check_count("k", count, 1)
    check_cutoff(cutoff)
    parts = list(_decided(context, rows, output, cutoff))
    lines = pd.concat([_lines(part, count) for part in parts], ignore_index=True)
    lines = lines.sort_values(["row", "rank"], ignore_index=True)
    without = len(rows) - lines.row.nunique()
    lines["row"] = context.table.labels(rows).to_flat_index()[lines.row]
    shap = parts[0].shap
    note = f"no column pushes toward the decision of {counted(without, 'row')}" if without else ""
    lines.columns.name = note or None  # shows wherever the frame is shown
    caption = [f"pushes in {shap.units}", shap.method_in_words, counted(len(rows), "row"), shap.note, note]
    lines.attrs = {"caption": " · ".join(filter(None, caption)), "units": shap.units, "method": shap.method}
    return lines


def _decided(context: Context, rows: Ints, output: int, cutoff: float | None) -> Iterator[_Decided]:
    outputs = context.outputs
    column = outputs.target_of(output) if context.has_model else None
    line = two_sided_cutoff(context, output, cutoff)
    frame = context.table.take(rows)
    if column is not None and line is None:
        target = outputs.targets[column]
        decided = decided_classes(context, frame)[:, column]
        for position in np.unique(decided):
            places = np.flatnonzero(decided == position)
            own, own_rows = with_columns_of(context, rows[places])
            shap = shap_values(own, own_rows, target.outputs[position])
            name = target.classes[position]
            names = [_repeated(each, len(places)) for each in (name, context.table.wording.output(name))]
            yield _Decided(places, shap, own, own_rows, names[0], names[1], np.ones(len(places), bool))
        return

    own, own_rows = with_columns_of(context, rows)
    shap = shap_values(own, own_rows, output)
    is_rising = _is_rising(context, output, shap)
    decisions: list[Hashable]
    if line is None:
        passes = (shap.prediction.to_numpy() >= shap.base_value) == is_rising
        decisions = ["lower", "higher"]
        words = ["a lower prediction", "a higher prediction"]
    else:
        words = side_names(context, output, line)
        decisions = list(words)
        if column is None:
            words = [f"a prediction {side}" for side in words]
        else:
            scored = outputs.targets[column].class_of(output)
            decisions = [outputs.targets[column].classes[each] for each in (1 - scored, scored)]
        if column is not None and cutoff is None:
            passes = decided_classes(context, frame)[:, column] == scored
        else:
            passes = line.passes(context.model.predict(frame, "response")[:, output])
    sides = passes.astype(np.intp)
    names = [np.fromiter(each, object, 2)[sides] for each in (decisions, words)]
    yield _Decided(np.arange(len(rows)), shap, own, own_rows, names[0], names[1], passes == is_rising)


def _repeated(value: Hashable, count: int) -> Array:
    return np.fromiter([value], object, 1).repeat(count)


def _is_rising(context: Context, output: int, shap: ShapValues) -> bool:
    """A target that was transformed, say to its reciprocal, may fall as the raw score rises."""
    link = context.outputs.link
    curve = link.curve(output) if shap.scale == "raw" and link.elementwise else None
    if curve is not None:
        return bool(curve[1, -1] >= curve[1, 0])
    return shap.scale != "raw" or link.gain > 0


def _lines(decided: _Decided, count: int) -> pd.DataFrame:
    """`row` is still a place among the explained rows."""
    table = decided.context.table
    shap = decided.shap
    values = shap.values.to_numpy()
    toward = np.where(decided.is_upward[:, None], values, -values)
    strongest = np.argsort(-toward, axis=1, kind="stable")[:, :count]
    noise = _NOISE * np.abs(values).max(axis=1, keepdims=True)
    row, rank = np.nonzero(np.take_along_axis(toward, strongest, axis=1) > noise)
    features = strongest[row, rank]
    pushes = values[row, features]

    cells = np.empty(len(row), object)
    causes = np.empty(len(row), object)
    for position in np.unique(features):
        feature = table.features[position]
        is_own = features == position
        own_rows = decided.rows[row[is_own]]
        cells[is_own] = feature.values(own_rows).astype(object).to_numpy()
        causes[is_own] = feature.descriptions(own_rows)
    output = decided.context.outputs.position(shap.output)
    quantity = decided.context.outputs.describe(output, shap.scale, table.wording)
    texts = [
        f"Pushed toward {decision} by {cause}, "
        f"which {'raises' if push > 0 else 'lowers'} the {quantity} by {_size(push)}."
        for decision, cause, push in zip(decided.words[row], causes, pushes, strict=True)
    ]
    lines = {
        "row": decided.places[row],
        "rank": rank + 1,
        "column": table.names.to_flat_index()[features],
        "value": pd.Series(cells, dtype=object),
        "push": pushes,
        "text": pd.Series(texts, dtype=object).infer_objects(),
        "decision": pd.Series(decided.decisions[row]).infer_objects(),
    }
    if shap.stderr is not None:
        lines["stderr"] = shap.stderr.to_numpy()[row, features]
    return pd.DataFrame(lines)


def _size(push: float) -> str:
    return f"{abs(push):,.0f}" if abs(push) >= 100 else f"{abs(push):#.2g}".rstrip(".")
