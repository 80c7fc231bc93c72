"""Why the mean prediction differs between the explained rows and a reference table, column by column."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.cells import identity_codes
from xai_widgets.data.table import recombine, stack
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.result import Choice, Result, counted, described
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans, tracked

_BLOCK_CELLS = 4_000_000
_LEAST_WALKS = 4_000
_MOST_REPEATS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shift(Result):
    """The change in the mean prediction from a reference table to the explained rows, split among the columns.

    `Explainer.shift` returns it. It also has the attributes of every `Result`.

    Attributes
    ----------
    values : pandas.Series
        By column, the largest in size first. They add up to `mean` less `reference_mean`.
    stderr : pandas.Series or None
        Their standard errors, if the split is estimated. The sum is exact even then.
    mean, reference_mean : float
        The mean predictions, on the scale where the model adds up.
    n_rows, n_reference_rows : int
        The sizes of the two tables.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
    >>> ex.shift(X.assign(floor=X.floor + 2)).values.round().to_dict()
    {'floor': -10.0, 'rooms': 0.0}
    """

    values: pd.Series
    stderr: pd.Series | None
    mean: float
    reference_mean: float
    n_rows: int
    n_reference_rows: int

    def _draw(self, ax: Axes, choice: Choice) -> str:
        bars.waterfall(
            ax,
            self._names(self.values.index),
            self.values.to_numpy(),
            self.reference_mean,
            quantity=f"mean {self._axis_name}",
            units=self.units,
            most=choice.most,
            ends=("reference", "these rows"),
        )
        return "What moved the mean prediction"

    def _details(self) -> list[str]:
        how = (
            "change in mean SHAP values"
            if self.stderr is None
            else "estimated split, by walks from row to row"
        )
        return [
            how,
            f"{counted(self.n_rows, 'row')} against {counted(self.n_reference_rows, 'reference row')}",
        ]


class _Side(NamedTuple):
    frame: pd.DataFrame
    shares: Floats


class _Split(NamedTuple):
    values: Floats
    stderr: Floats | None
    mean: float
    reference_mean: float


def shift(context: Context, reference: pd.DataFrame, output: int, most_rows: int | None = None) -> Shift:
    rows = context.rows.sample(most_rows or len(context.table))
    weights = context.rows.weights_of(rows)
    if most_rows is not None and most_rows < len(reference):
        reference = reference.sample(most_rows, random_state=context.options.seed)
    now = _Side(context.table.take(rows[weights > 0]), weights[weights > 0] / weights.sum())
    before = _Side(reference, np.full(len(reference), 1 / len(reference)))
    scale = context.structure.default_scale
    split = _by_shap(context, before, now, output, scale) if context.structure.has_quick_shap else None
    split = split or _by_walks(context, before, now, output, scale)
    values = np.where(np.abs(split.values) > 1e-12 * np.abs(split.values).max(), split.values, 0)
    order = np.argsort(-np.abs(values), kind="stable")
    names = context.table.names[order]
    return Shift(
        values=pd.Series(values[order], names),
        stderr=None if split.stderr is None else pd.Series(split.stderr[order], names),
        mean=split.mean,
        reference_mean=split.reference_mean,
        n_rows=len(now.frame),
        n_reference_rows=len(reference),
        method="shap" if split.stderr is None else "walks",
        **described(context, output, scale),
    )


def remembered_shift(context: Context, reference: pd.DataFrame, output: int, most_rows: int | None) -> Shift:
    """For the explainer's own reference."""
    return context.remember(
        ("shift", output, most_rows), partial(shift, context, reference, output, most_rows)
    )


def _by_shap(context: Context, before: _Side, now: _Side, output: int, scale: Scale) -> _Split | None:
    """Both tables' SHAP values start from one base value. None if a check on some rows changes the method."""
    methods = set()
    sums = np.zeros((2, len(context.table.features) + 1))
    for side, own in zip((before, now), sums, strict=True):
        about = context.about(side.frame)
        for block in spans(len(side.frame), _BLOCK_CELLS // len(own)):
            result = shap_values(about, np.arange(block.start, block.stop), output, scale=scale)
            methods.add(result.method)
            own += side.shares[block] @ np.column_stack([result.values, result.prediction])
    if len(methods) > 1 or not result.exact:
        return None
    return _Split(sums[1, :-1] - sums[0, :-1], None, float(sums[1, -1]), float(sums[0, -1]))


def _by_walks(context: Context, before: _Side, now: _Side, output: int, scale: Scale) -> _Split:
    """Each reference row is turned into an explained row, a feature at a time and in a random order.

    Every row of both tables counts with its own weight, so the steps add up to the change exactly.
    """
    table = context.table
    first, second, shares = _coupled(before.shares, now.shares)
    pool = stack(now.frame, before.frame)
    first = first + len(now.frame)
    is_same = np.column_stack(
        [_is_same(context, pool, position, first, second) for position in range(len(table.features))]
    )
    moving = np.flatnonzero(~is_same.all(axis=0))
    ends = context.model.predict(pool, scale)[:, output]
    repeats = int(np.clip(_LEAST_WALKS // len(shares), 2, _MOST_REPEATS))
    random = np.random.default_rng(context.options.seed)
    values = np.zeros(len(table.features))
    variances = np.zeros(len(table.features))
    blocks = spans(len(shares), max(1, context.model.batch_rows // (repeats * max(len(moving), 1))))
    for block in tracked(blocks if len(moving) else [], len(blocks), "Shift"):
        start, end = (np.repeat(each[block], repeats) for each in (first, second))
        turns = np.full((len(start), len(table.features)), len(moving))
        turns[:, moving] = random.permuted(np.tile(np.arange(len(moving)), (len(start), 1)), axis=1)
        is_turned = turns.T[:, :, None] < np.arange(1, len(moving))
        donors = np.where(is_turned, end[:, None], start[:, None]).reshape(len(table.features), -1)
        rows, places = np.unique(donors, return_inverse=True)
        between = np.empty(0)
        if donors.size:
            mixed = recombine(pool.take(rows), places.reshape(donors.shape)[table.feature_of_column])
            between = context.model.predict(mixed, scale)[:, output]
        walks = np.column_stack([ends[start], between.reshape(len(start), -1), ends[end]])
        steps = np.take_along_axis(np.diff(walks), turns[:, moving], axis=1).reshape(-1, repeats, len(moving))
        values[moving] += shares[block] @ steps.mean(axis=1)
        variances[moving] += shares[block] ** 2 @ steps.var(axis=1, ddof=1) / repeats
    return _Split(values, np.sqrt(variances), float(shares @ ends[second]), float(shares @ ends[first]))


def _is_same(context: Context, pool: pd.DataFrame, position: int, first: Ints, second: Ints) -> Floats:
    columns = [
        identity_codes(pool.iloc[:, column])
        for column in np.flatnonzero(context.table.feature_of_column == position)
    ]
    return np.asarray(np.logical_and.reduce([codes[first] == codes[second] for codes in columns]))


def _coupled(first: Floats, second: Floats) -> tuple[Ints, Ints, Floats]:
    """Pairs of rows, in the tables' own order, with shares that add up to each row's own."""
    ends = [np.cumsum(shares).round(14) for shares in (first, second)]
    edges = np.unique(np.concatenate([[0, 1], *(each[:-1] for each in ends)]))
    edges = edges[np.diff(edges, append=2) > 1e-11]
    middles = (edges[:-1] + edges[1:]) / 2
    return np.searchsorted(ends[0][:-1], middles), np.searchsorted(ends[1][:-1], middles), np.diff(edges)
