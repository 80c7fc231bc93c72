"""Permutation importance: how much the score falls when a feature's values are shuffled among the rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.stored import cached
from xai_widgets.data.grid import with_cells
from xai_widgets.data.table import Groups, Table, recombine
from xai_widgets.data.weights import repeated_positions
from xai_widgets.errors import UnsupportedError, check_count
from xai_widgets.figures import bars
from xai_widgets.figures.frame import Axes
from xai_widgets.methods.evaluation.scoring import Scoring
from xai_widgets.methods.result import Choice, Result, counted, declined
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import in_threads, spans, tracked
from xai_widgets.trees.walks import shuffled_sums, sweep_grid

_LABEL = "Shuffling columns"
_HELD_VALUES = 15_000_000
_CHECKED_ROWS = 1_000
_MOST_REPEATS = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationImportance(Result):
    """How much the model's score falls when each column is shuffled.

    `Explainer.permutation_importance` returns it. It also has the attributes of every `Result`; its `units` name
    the scorer.

    Attributes
    ----------
    values : pandas.DataFrame
        By column: the `mean` fall in the score, and its `std` over the repeats.
    repeats : pandas.DataFrame
        Columns × shuffles: each shuffle's fall.
    baseline : float
        The score with nothing shuffled.
    n_rows : int
        The rows that were scored.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3, 4]})
    >>> result = xw.explain(lambda rows: 100 * rows.rooms, X, y=100 * X.rooms).permutation_importance()
    >>> result.units, result.baseline
    ('r2', 1.0)
    """

    values: pd.DataFrame
    repeats: pd.DataFrame
    baseline: float
    n_rows: int

    def _draw(self, ax: Axes, choice: Choice) -> str:
        values = self.values.nlargest(choice.most, "mean")
        bars.bars(
            ax,
            self._names(values.index),
            values["mean"],
            errors=values["std"].fillna(0),
            quantity=self.quantity,
        )
        return "How much worse the model does when a column is shuffled"

    def _details(self) -> list[str]:
        return [
            f"mean ± standard deviation of {counted(self.repeats.shape[1], 'shuffle')}",
            counted(self.n_rows, "row"),
        ]


@cached
def permutation_importance(
    context: Context, rows: Ints, scoring: Any = None, repeats: int = 5, groups: Groups | None = None
) -> PermutationImportance:
    check_count("repeats", repeats, 1, 1_000)
    outcomes = context.outcomes("Permutation importance").iloc[rows]
    known = outcomes.notna().all(axis=1).to_numpy()
    notes = [] if known.all() else [f"{counted(int((~known).sum()), 'row')} without y left out"]
    rows = rows[known]
    n_rows = len(rows)
    if n_rows < 2:
        raise ValueError("Permutation importance needs at least two rows with a known y.")
    names, group_of = _grouped(context.table, groups or {})
    rows, weights = _repeated_or_weighted(context, rows)
    scorer = Scoring(context, scoring, context.outcomes("Permutation importance").iloc[rows], weights)
    frame = context.table.take(rows)
    baseline = scorer.of_rows(frame)
    # One shuffle serves every feature in a repeat, and all columns of a group.
    shuffles = [_shuffle(len(rows), weights, [context.options.seed, repeat]) for repeat in range(repeats)]

    falls = None
    method = "tree"
    try:
        if not context.structure.is_linear:  # which is as quick to call
            falls = _from_trees(context, frame, scorer, baseline, shuffles, group_of)
    except UnsupportedError as reason:
        notes.append(declined(reason))
    if falls is None:
        falls = np.empty((len(names), repeats))
        method = "brute"
        for group, repeat in tracked(np.ndindex(falls.shape), falls.size, _LABEL):
            moved = np.flatnonzero(group_of[context.table.feature_of_column] == group)
            falls[group, repeat] = baseline - scorer.of_rows(
                with_cells(frame, [frame.iloc[:, moved]], [shuffles[repeat]])
            )
    return PermutationImportance(
        values=pd.DataFrame({"mean": falls.mean(axis=1), "std": falls.std(axis=1)}, index=names),
        repeats=pd.DataFrame(falls, index=names),
        baseline=baseline,
        n_rows=n_rows,
        weighted=context.rows.weights is not None,
        output=None,
        units=scorer.name,
        scale="response",
        quantity=f"rise in {scorer.name[4:]}" if scorer.name.startswith("neg_") else f"fall in {scorer.name}",
        _wording=context.table.wording,
        method=method,
        note="; ".join(notes),
    )


def _repeated_or_weighted(context: Context, rows: Ints) -> tuple[Ints, Floats | None]:
    """Small whole weights become repeated rows, each of which gets shuffled values of its own."""
    if context.rows.weights is None:
        return rows, None
    weights = context.rows.weights_of(rows)
    repeated = repeated_positions(weights, max(_MOST_REPEATS * len(rows), _CHECKED_ROWS))
    return (rows[weights > 0], weights[weights > 0]) if repeated is None else (rows[repeated], None)


def _shuffle(count: int, weights: Floats | None, seed: list[int]) -> Ints:
    """For each row, the one that gives it its shuffled values. Those come up by their weights."""
    random = np.random.default_rng(seed)
    return (
        random.permutation(count)
        if weights is None
        else random.choice(count, count, p=weights / weights.sum())
    )


def _grouped(table: Table, groups: Any) -> tuple[pd.Index, Ints]:
    """The groups' names, and each feature's group. A feature in no group is one of its own."""
    if not isinstance(groups, Mapping):
        groups = {" + ".join(map(str, members)): members for members in groups}
    owners: list[Hashable] = table.names.tolist()
    grouped: set[int] = set()
    for name, members in groups.items():
        positions = set(table.feature_positions(members))
        if grouped & positions or any(owner == name and i not in positions for i, owner in enumerate(owners)):
            raise ValueError(
                f"The group {name!r} shares a column with another group, or its name with a column."
            )
        grouped |= positions
        owners = [name if i in positions else owner for i, owner in enumerate(owners)]
    codes, names = pd.factorize(pd.Index(owners, tupleize_cols=False))
    return names, codes


def _from_trees(
    context: Context,
    frame: pd.DataFrame,
    scorer: Scoring,
    baseline: float,
    shuffles: list[Ints],
    group_of: Ints,
) -> Floats:
    engine = context.structure.trees()
    if not scorer.takes_answers:
        raise UnsupportedError("the scorer calls the model itself")
    link = context.outputs.link
    if not link.known:
        raise UnsupportedError("its response is not a known function of its raw score")
    # With two classes, one output gives the other.
    paired = context.outputs.is_pair and link.name != "softmax"
    forests = engine.forests[1:] if paired else engine.forests
    total = context.outputs.raw_total

    def responses(raw: Floats) -> Floats:
        answers = link(np.column_stack([total - raw[:, 0], raw[:, 0]]) if paired else raw)
        # Rounding must not break a tie of votes, nor push a probability past its ends.
        return answers.round(12).clip(0, 1) if context.outputs.response_units == "probability" else answers

    blocks = spans(len(frame), min(engine.block_rows, 8_192), 2)

    def unshuffled(block: slice) -> Floats:
        data = engine.encode(frame.iloc[block])
        return np.column_stack([sweep_grid(forest, data)[0, 0] for forest in forests])

    raw = np.concatenate(list(in_threads(unshuffled, blocks, context.options.threads, _LABEL)))
    _check(context, frame, responses(raw))
    start = scorer.of_answers(responses(raw))
    if not np.isclose(start, baseline, rtol=1e-4, atol=3 / len(frame)):
        raise UnsupportedError("the model's labels do not follow from its scores")
    falls = np.empty((group_of.max() + 1, len(shuffles)))
    tasks = [
        (repeat, part)
        for repeat in range(len(shuffles))
        for part in spans(len(falls), _HELD_VALUES // raw.size)
    ]
    for repeat, part in tracked(tasks, len(tasks), _LABEL):
        shuffle = shuffles[repeat]
        within = np.where((group_of >= part.start) & (group_of < part.stop), group_of - part.start, -1)

        def shuffled(block: slice, shuffle: Ints = shuffle, within: Array = within) -> Floats:
            own = engine.encode(frame.iloc[block])
            donated = engine.encode(frame.take(shuffle[block]))
            return np.stack([shuffled_sums(forest, within, own, donated) for forest in forests], axis=-1)

        changes = np.concatenate(list(in_threads(shuffled, blocks, context.options.threads, _LABEL)))
        if repeat == 0:  # the model is asked about some rows, each with another group shuffled
            row = np.arange(min(len(frame), _CHECKED_ROWS))
            group = row % changes.shape[1]
            pool = frame.take(np.concatenate([row, shuffle[row]]))
            is_shuffled = within[context.table.feature_of_column][:, None] == group
            mixed = recombine(pool, np.where(is_shuffled, row + len(row), row))
            _check(context, mixed, responses(raw[row] + changes[row, group]))
        for i, change in enumerate(changes.swapaxes(0, 1), part.start):
            falls[i, repeat] = start - scorer.of_answers(responses(raw + change)) if change.any() else 0
    return falls


def _check(context: Context, frame: pd.DataFrame, ours: Floats) -> None:
    theirs = context.model.predict(frame, "response")
    for output in range(ours.shape[1]):
        context.structure.trees().check(ours[:, output], theirs[:, output], output, "response")
