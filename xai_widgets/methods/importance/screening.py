"""A quick ranking of the features, to choose which ones a view opens with and which pairs to examine."""

from collections.abc import Hashable

import numpy as np

from xai_widgets.context.subject import Subject, cached
from xai_widgets.data.table import recombine
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.given import GivenValues
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans, tracked
from xai_widgets.trees.walks import PathGame

_ROWS = 128
_CELLS = 100_000_000


def ranked_features(subject: Subject, output: int) -> Ints:
    """Positions of the features, the most influential first. Influence through interactions counts."""
    return subject.once(("ranking", output), lambda: np.argsort(-_influence(subject, output), kind="stable"))


def leading_names(subject: Subject, output: int, count: int) -> list[Hashable]:
    """The most influential features, without any that the model does not use."""
    used = set(subject.used_names())
    return [name for name in subject.table.names[ranked_features(subject, output)] if name in used][:count]


@cached
def _influence(subject: Subject, output: int) -> Floats:
    if isinstance(subject, GivenValues):
        return np.asarray(np.abs(subject.look_up(subject.sample(10_000), output).values).mean(axis=0))
    table = subject.table
    model = subject.model
    features = len(table.features)
    frame = table.take(subject.shuffled[:_ROWS])
    try:
        if subject.is_linear:
            return np.asarray(subject.linear().terms(frame, output).std(axis=1))
        engine = subject.trees()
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
