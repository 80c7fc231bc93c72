"""Ranks pairs of features by the H² statistic of Friedman and Popescu (2008).

Partial dependence is taken at the real rows. A pair's residual is its joint dependence less that of each of its
features. Its strength is the residual's root mean square, and H² is the residual's share of the joint variance.
"""

from dataclasses import dataclass
from itertools import combinations
from math import comb, isqrt
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.stored import cached
from xai_widgets.data.cells import identity_codes
from xai_widgets.data.table import recombine
from xai_widgets.errors import UnsupportedError, check_count
from xai_widgets.methods.effects.dependence import METHODS_IN_WORDS
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.methods.result import counted, declined
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.free_memory import require_memory
from xai_widgets.runtime.work import in_threads, spans, through_joblib
from xai_widgets.trees.walks import dependence_at_rows, dependence_batches

TREE_ROWS = 10_000
TREE_FEATURES = 30
CALLED_FEATURES = 16
MODEL_ROWS = 3_000_000
_LABEL = "Ranking pairs"


@dataclass(frozen=True)
class _Effects:
    features: Ints
    rows: Ints
    values: Floats
    """At each of the rows: every feature's dependence, and below those every pair's residual."""
    method: str


@cached
def interactions(
    context: Context,
    output: int,
    max_rows: int | None = None,
    max_columns: int | None = None,
    effort: float = 1.0,
) -> pd.DataFrame:
    """`effort` scales down the default number of model calls, for a view's first look."""
    for name, limit in (("max_rows", max_rows), ("max_columns", max_columns)):
        if limit is not None:
            check_count(name, limit, 2)
    notes = []
    effects = None
    try:
        context.structure.trees()
        features = _candidates(context, output, max_columns or TREE_FEATURES)
        effects = _from_trees(
            context, output, features, np.sort(context.rows.draw(max_rows or int(TREE_ROWS * effort)))
        )
    except UnsupportedError as reason:
        notes.append(declined(reason))
    if effects is None:
        features = _candidates(context, output, max_columns or CALLED_FEATURES, is_hasty=effort < 1)
        # Each feature and each pair costs the square of the number of rows.
        affordable_rows = isqrt(int(MODEL_ROWS * effort) // comb(len(features) + 1, 2))
        effects = _from_calls(
            context, output, features, np.sort(context.rows.draw(max_rows or affordable_rows))
        )
    ranking = _ranking(context, output, effects)
    _add_caption(ranking, context, output, effects, notes)
    return ranking


def _ranking(context: Context, output: int, effects: _Effects) -> pd.DataFrame:
    count = len(effects.features)
    first, second = np.triu_indices(count, 1)
    centred = effects.values - effects.values.mean(axis=1, keepdims=True)
    singles = centred[:count]
    residuals = centred[count:]
    joint_variance = np.empty(len(residuals))
    for pair, residual in enumerate(residuals):
        joint_variance[pair] = np.mean((singles[first[pair]] + singles[second[pair]] + residual) ** 2)
    residual_variance = (residuals**2).mean(axis=1)
    # What rounding leaves of a model that only adds up must not be ranked.
    residual_variance[residual_variance <= _rounding_variance(context, output, effects.rows)] = 0
    # Two features without any effect leave 0 / 0, or rounding over rounding.
    has_effect = joint_variance > 1e-24 * max(joint_variance.max(initial=0), np.finfo(float).tiny)
    h2 = np.divide(residual_variance, joint_variance, out=np.zeros(len(residuals)), where=has_effect)
    names = context.table.names[effects.features].to_flat_index()
    ranking = pd.DataFrame(
        {"first": names[first], "second": names[second], "strength": np.sqrt(residual_variance), "h2": h2}
    )
    return ranking.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _rounding_variance(context: Context, output: int, rows: Ints) -> float:
    precision = 1e-6 if context.model.single_precision else 1e-12
    scores = context.model.predict(context.table.take(rows), "raw")[:, output]
    return float(precision**2 * np.mean(scores**2))


def _sampling_notes(context: Context, effects: _Effects) -> list[str]:
    table = context.table
    notes = []
    distinct = len(np.unique(effects.rows))
    if distinct < (len(table) if context.rows.weights is None else np.count_nonzero(context.rows.weights)):
        notes.append(f"a sample of {distinct:,} of {len(table):,} rows")
    if len(effects.features) < len(table.features):
        notes.append(f"the {len(effects.features)} most influential of {len(table.features):,} columns")
    return notes


def _add_caption(
    ranking: pd.DataFrame, context: Context, output: int, effects: _Effects, reasons: list[str]
) -> None:
    notes = _sampling_notes(context, effects)
    ranking.columns.name = "; ".join(notes) or None  # shows wherever the frame is shown
    parts = [
        context.outputs.describe(output, "raw"),
        f"Friedman's H {METHODS_IN_WORDS[effects.method]}",
        counted(len(np.unique(effects.rows)), "row"),
        *([] if context.rows.weights is None else ["weighted"]),
        *notes,
        *reasons,
    ]
    ranking.attrs = {
        "caption": " · ".join(parts),
        "note": "; ".join(reasons),
        "method": effects.method,
        "units": context.outputs.units("raw"),
        "n_rows": len(effects.rows),
    }


def _candidates(context: Context, output: int, most: int, *, is_hasty: bool = False) -> Ints:
    count = len(context.table.features) - (context.table.other_columns is not None)
    return (
        np.arange(count)
        if count <= most
        else np.sort(ranked_features(context, output, is_hasty=is_hasty)[:most])
    )


def _from_trees(context: Context, output: int, features: Ints, rows: Ints) -> _Effects:
    engine = context.structure.trees()
    frame = context.table.take(rows)
    n_effects = comb(len(features) + 1, 2)
    copies = 2 * context.options.threads + 3
    require_memory(n_effects * len(rows) * copies, "Ranking these pairs", "Lower max_rows or max_columns.")
    data = engine.encode(frame)
    predictions = context.model.predict(frame, "raw")[:, output]
    engine.check(engine.respond(data, output, "raw")[0, 0], predictions, output)

    forest = engine.forests[output].pieces
    places = _effect_places(features, engine.players)
    batches = dependence_batches(forest, len(rows))
    by_batch = in_threads(
        lambda trees: dependence_at_rows(forest, trees, places, data),
        batches,
        context.options.threads,
        _LABEL,
    )
    return _Effects(features, rows, np.asarray(sum(by_batch)), "tree")


def _effect_places(features: Ints, n_features: int) -> Array:
    """Where each feature (on the diagonal) and each pair stands among the effects, or -1 if it is left out."""
    places = np.full((n_features, n_features), -1, np.int32)
    places[features, features] = np.arange(len(features))
    for place, (first, second) in enumerate(combinations(features, 2), len(features)):
        places[first, second] = place
        places[second, first] = place
    return places


class _Calls(NamedTuple):
    """What every worker needs."""

    model: Model
    frame: pd.DataFrame
    output: int


class _Subset(NamedTuple):
    """One feature, or a pair."""

    has_column: Array
    codes: Ints
    """Its columns × rows. Rows with equal codes have the same values."""


def _from_calls(context: Context, output: int, features: Ints, rows: Ints) -> _Effects:
    table = context.table
    require_memory(len(rows) ** 2, "Ranking these pairs", "Lower max_rows.")
    frame = table.take(rows)
    codes = np.array([identity_codes(column) for _, column in frame.items()])
    singles = [[place] for place in range(len(features))]
    pairs = [list(pair) for pair in combinations(range(len(features)), 2)]
    masks = (np.isin(table.feature_of_column, features[members]) for members in singles + pairs)
    subsets = (_Subset(has_column, codes[has_column]) for has_column in masks)
    calls = _Calls(context.model, frame, output)
    count = len(singles) + len(pairs)
    values = np.array(list(through_joblib(_called_dependence, calls, subsets, count, _LABEL)))
    for place, (first, second) in enumerate(pairs, len(singles)):
        values[place] -= values[first] + values[second]
    return _Effects(features, rows, values, "brute")


def _called_dependence(calls: _Calls, subset: _Subset) -> Floats:
    """The subset's partial dependence at each row's values. Rows with the same values share their calls."""
    _, distinct_rows, distinct_of_row = np.unique(
        subset.codes, axis=1, return_index=True, return_inverse=True
    )
    values = np.empty(len(distinct_rows) * len(calls.frame))
    for batch in spans(len(values), calls.model.batch_rows):
        point, row = np.divmod(np.arange(batch.start, batch.stop), len(calls.frame))
        donors = np.where(subset.has_column[:, None], distinct_rows[point], row)
        values[batch] = calls.model.predict(recombine(calls.frame, donors), "raw")[:, calls.output]
    means = values.reshape(len(distinct_rows), -1).mean(axis=1)
    return np.asarray(means[distinct_of_row.ravel()])
