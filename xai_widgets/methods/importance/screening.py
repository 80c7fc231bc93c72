"""A quick ranking of the features, to choose which ones a view opens with and which pairs to examine."""

from collections.abc import Hashable

import numpy as np

from xai_widgets.context.context import Context, cached
from xai_widgets.data.table import recombine
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans, tracked
from xai_widgets.trees.walks import PathGame

_ROWS = 128
_CELLS = 100_000_000


def ranked_features(context: Context, output: int) -> Ints:
    """Positions of the features, the most influential first. Influence through interactions counts."""
    return context.remember(
        ("ranking", output), lambda: np.argsort(-_influence(context, output), kind="stable")
    )


def leading_names(context: Context, output: int, count: int) -> list[Hashable]:
    """The most influential features, without any that the model does not use."""
    used = set(context.used_names())
    return [name for name in context.table.names[ranked_features(context, output)] if name in used][:count]


@cached
def _influence(context: Context, output: int) -> Floats:
    if isinstance(context, GivenValues):
        return np.asarray(np.abs(context.look_up(context.sample(10_000), output).values).mean(axis=0))
    table = context.table
    model = context.model
    features = len(table.features)
    frame = table.take(context.shuffled[:_ROWS])
    try:
        if context.is_linear:
            return np.asarray(context.linear().terms(frame, output).std(axis=1))
        engine = context.trees()
        forest = engine.forests[output]
        rows = int(np.clip(30_000_000 // len(forest.nodes), 16, _ROWS))
        return np.asarray(
            np.abs(PathGame(forest, features).values(engine.encode(frame.iloc[:rows]))).mean(axis=1)
        )
    except UnsupportedError:
        pass
    # How far the prediction moves when a feature is taken from the next row of the sample.
    count = int(min(len(frame), max(16, _CELLS // (features * frame.shape[1]))))
    before = model.predict(frame.iloc[:count], "raw")[:, output]
    after = np.empty(features * count)
    batches = spans(len(after), model.batch_rows)
    for batch in tracked(batches, len(batches), "Ranking the columns"):
        feature, row = np.divmod(np.arange(batch.start, batch.stop), count)
        donors = np.where(table.feature_of_column[:, None] == feature, (row + 1) % count, row)
        after[batch] = model.predict(recombine(frame, donors), "raw")[:, output]
    return np.asarray(np.abs(after.reshape(features, count) - before).mean(axis=1))
