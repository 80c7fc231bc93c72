"""A quick ranking of the features, to choose which ones a view opens with and which pairs to examine.

On a small sample, it takes the cheapest measure that the model allows: the spread of a linear model's terms, the mean
absolute SHAP value of trees, or else the mean absolute elementary effect (after Morris 1991).
"""

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.table import recombine
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans, tracked
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.walks import PathGame

_ROWS = 128
_HASTY_ROWS = 32
_LEAST_ROWS = 16
_GIVEN_ROWS = 10_000
_NODE_VISITS = 30_000_000
_CELLS = 100_000_000


def ranked_features(context: Context, output: int, *, is_hasty: bool = True) -> Ints:
    """Positions of the features, the most influential first. Influence through interactions counts.

    If it `is_hasty`, a slow model is asked about fewer rows.
    """
    count = _HASTY_ROWS if is_hasty and context.is_slow else _ROWS

    def rank() -> Ints:
        order = np.argsort(-_influence(context, output, count), kind="stable")
        return np.asarray(order[order != context.table.other_columns])

    return context.remember(("ranking", output, count), rank)


def _influence(context: Context, output: int, count: int) -> Floats:
    if isinstance(context, GivenValues):
        given = context.look_up(context.rows.sample(_GIVEN_ROWS), output)
        return np.asarray(np.abs(given.values).mean(axis=0))
    frame = context.table.take(context.rows.draw(count))
    try:
        if context.structure.is_linear:
            return np.asarray(context.structure.linear().terms(frame, output).std(axis=1))
        return _mean_tree_shap(context, frame, output)
    except UnsupportedError:
        return _mean_elementary_effects(context, frame, output)


def _mean_tree_shap(context: Context, frame: pd.DataFrame, output: int) -> Floats:
    engine = context.structure.trees()
    forest = engine.forests[output]
    n_rows = max(_LEAST_ROWS, _NODE_VISITS // len(forest.nodes))
    data = engine.encode(frame.iloc[:n_rows])
    values = ShapOutput.zeros(np.arange(engine.players), data.shape[1])
    PathGame(forest).add_values(data, values)
    return np.asarray(np.abs(values.finish()).mean(axis=1))


def _mean_elementary_effects(context: Context, frame: pd.DataFrame, output: int) -> Floats:
    """How far the prediction moves when a feature is taken from the next row of the sample."""
    table = context.table
    model = context.model
    n_features = len(table.features)
    affordable_rows = max(_LEAST_ROWS, _CELLS // (n_features * frame.shape[1]))
    n_rows = min(len(frame), affordable_rows)
    before = model.predict(frame.iloc[:n_rows], "raw")[:, output]
    after = np.empty(n_features * n_rows)
    batches = spans(len(after), model.batch_rows)
    for batch in tracked(batches, len(batches), "Ranking the columns"):
        feature, row = np.divmod(np.arange(batch.start, batch.stop), n_rows)
        next_row = (row + 1) % n_rows
        donors = np.where(table.feature_of_column[:, None] == feature, next_row, row)
        after[batch] = model.predict(recombine(frame, donors), "raw")[:, output]
    return np.asarray(np.abs(after.reshape(n_features, n_rows) - before).mean(axis=1))
