"""Ranks pairs of features by Friedman's H², with partial dependence taken at the real rows."""

from itertools import combinations
from math import comb, isqrt

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context, cached
from xai_widgets.data.table import recombine
from xai_widgets.errors import UnsupportedError, check_count
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.methods.result import counted, declined
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import in_threads, require_memory, spans, through_joblib
from xai_widgets.trees.walks import dependence_at_rows, dependence_batches

TREE_ROWS = 10_000
TREE_FEATURES = 30
CALLED_FEATURES = 16
MODEL_ROWS = 3_000_000
_LABEL = "Ranking pairs"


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
    parts = None
    if context.is_trees:
        try:
            features = _candidates(context, output, max_columns or TREE_FEATURES)
            rows = context.sample(max_rows or int(TREE_ROWS * effort))
            parts = _from_trees(context, output, features, rows)
            method = "from the trees"
        except UnsupportedError as reason:
            notes.append(declined(reason))
    if parts is None:
        features = _candidates(context, output, max_columns or CALLED_FEATURES)
        rows = context.sample(max_rows or isqrt(int(MODEL_ROWS * effort) // comb(len(features) + 1, 2)))
        parts = _from_calls(context, output, features, rows)
        method = "by calling the model"

    pairs = np.array(list(combinations(range(len(features)), 2)), np.intp).reshape(-1, 2)
    parts = parts - parts.mean(axis=1, keepdims=True)
    singles = parts[: len(features)]
    residuals = parts[len(features) :]
    joint = np.array(
        [
            np.mean((singles[j] + singles[k] + rest) ** 2)
            for (j, k), rest in zip(pairs, residuals, strict=True)
        ]
    )
    power = (residuals**2).mean(axis=1)
    # What rounding leaves of a model that only adds up must not be ranked.
    rounding = 1e-6 if context.model.single_precision else 1e-12
    level = np.mean(context.model.predict(context.table.take(rows), "raw")[:, output] ** 2)
    power[power <= rounding**2 * level] = 0
    # Two features without any effect leave 0 / 0, or rounding over rounding.
    is_real = joint > 1e-24 * max(joint.max(initial=0), np.finfo(float).tiny)
    names = context.table.names
    ranking = pd.DataFrame(
        {
            "first": names[features[pairs[:, 0]]].to_flat_index(),
            "second": names[features[pairs[:, 1]]].to_flat_index(),
            "strength": np.sqrt(power),
            "h2": np.divide(power, joint, out=np.zeros(len(pairs)), where=is_real),
        }
    ).sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    if len(features) < len(names):
        notes.insert(0, f"the {len(features)} most influential of {len(names):,} columns")
    if len(rows) < len(context.table):
        notes.insert(0, f"a sample of {len(rows):,} of {len(context.table):,} rows")
    ranking.columns.name = "; ".join(notes) or None  # shows wherever the frame is shown
    quantity = context.outputs.describe(output, "raw")
    ranking.attrs = {
        "caption": " · ".join([quantity, f"Friedman's H {method}", counted(len(rows), "row"), *notes]),
        "method": "tree" if method == "from the trees" else "brute",
        "units": context.outputs.units("raw"),
        "n_rows": len(rows),
    }
    return ranking


def _candidates(context: Context, output: int, most: int) -> Ints:
    count = len(context.table.features)
    return np.arange(count) if count <= most else np.sort(ranked_features(context, output)[:most])


def _from_trees(context: Context, output: int, features: Ints, rows: Ints) -> Floats:
    """Each feature's dependence and then each pair's residual, at the rows."""
    engine = context.trees()
    frame = context.table.take(rows)
    size = comb(len(features) + 1, 2)
    require_memory(
        size * len(rows) * (2 * context.threads + 3), "Ranking these pairs", "Lower max_rows or max_columns."
    )
    data = engine.encode(frame)
    forest = engine.forests[output].pieces
    engine.check(
        engine.respond(data, output, "raw")[0, 0], context.model.predict(frame, "raw")[:, output], output
    )
    cells = np.full((engine.players, engine.players), -1, np.int32)
    first, second = (features[side] for side in np.triu_indices(len(features), 1))
    cells[features, features] = np.arange(len(features))
    cells[first, second] = cells[second, first] = np.arange(len(features), size)
    batches = dependence_batches(forest, len(rows))
    parts = in_threads(
        lambda trees: dependence_at_rows(forest, trees, cells, data), batches, context.threads, _LABEL
    )
    return np.asarray(sum(parts))


def _from_calls(context: Context, output: int, features: Ints, rows: Ints) -> Floats:
    table = context.table
    sets = [(j,) for j in features] + list(combinations(features, 2))
    require_memory(len(rows) ** 2, "Ranking these pairs", "Lower max_rows.")
    values = np.array([table.features[j].numbers(rows) for j in features])
    codes = dict(zip(features, (np.unique(column, return_inverse=True)[1] for column in values), strict=True))
    blocks = (
        (np.isin(table.feature_of_column, members), np.array([codes[j] for j in members])) for members in sets
    )
    shared = (context.model, table.take(rows), output)
    parts = np.array(list(through_joblib(_called_dependence, shared, blocks, len(sets), _LABEL)))
    for i, (j, k) in enumerate(combinations(range(len(features)), 2), len(features)):
        parts[i] -= parts[j] + parts[k]
    return parts


def _called_dependence(shared: tuple[Model, pd.DataFrame, int], block: tuple[Array, Array]) -> Floats:
    (model, frame, output) = shared
    (is_set, codes) = block
    _, givers, inverse = np.unique(codes, axis=1, return_index=True, return_inverse=True)
    values = np.empty(len(givers) * len(frame))
    for batch in spans(len(values), model.batch_rows):
        giver, row = np.divmod(np.arange(batch.start, batch.stop), len(frame))
        values[batch] = model.predict(recombine(frame, np.where(is_set[:, None], givers[giver], row)), "raw")[
            :, output
        ]
    return np.asarray(values.reshape(len(givers), -1).mean(axis=1)[inverse.ravel()])
