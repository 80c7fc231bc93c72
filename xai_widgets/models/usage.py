"""Which features the model uses, found by changing them and watching its answers.

All features not yet known to be used are changed at once. Where a row's answer moves, they are changed one by one,
and the steps that move it name used features. That repeats until changing the rest moves nothing.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from xai_widgets.data.features import Feature
from xai_widgets.data.grid import given_grid, with_points
from xai_widgets.data.table import Table, recombine, stack
from xai_widgets.errors import ModelError
from xai_widgets.models.model import Model
from xai_widgets.models.probe import rows_that_differ
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.work import spans

_LEAST_TRIALS = 512
_TRIAL_CELLS = 4_000_000
_WALKED_ROWS = 16
_WALKED_CELLS = 20_000_000
_STEP_SHARE = 1e-3
"""A step that is smaller than this share of a row's largest may be rounding. A real one is found in a later round."""


def used_features(
    model: Model,
    table: Table,
    rows: Ints,
    background: pd.DataFrame,
    known: Iterable[int] = (),
    *,
    is_hasty: bool = False,
) -> frozenset[int]:
    """Positions of the features that move the answer for any of these rows, and those `known` to be used."""
    used = set(known)
    given = set(np.unique(model.inputs.features(table)).tolist())
    if table.other_columns is not None:
        used.add(table.other_columns)
    if model.offset is not None:
        used.add(int(table.feature_of_column[model.offset.column]))
    random = np.random.default_rng(0)
    most = max(1, _TRIAL_CELLS // table.frame.shape[1])
    rows = np.resize(rows, max(len(rows), min(_LEAST_TRIALS, most)))
    # A few rows find most features, so that the work on all rows is spent on the rest.
    for block in [slice(4 * _WALKED_ROWS), *([] if is_hasty else spans(len(rows), most))]:
        suspects = sorted(given - used)
        if suspects:
            trials = _Trials(model, table, rows[block], suspects, background, random)
            used |= trials.culprits(suspects)
    return frozenset(used)


class _Trials:
    """Real rows, and for each of them another value of every suspect."""

    def __init__(
        self,
        model: Model,
        table: Table,
        rows: Ints,
        suspects: list[int],
        background: pd.DataFrame,
        random: np.random.Generator,
    ) -> None:
        self._model = model
        self._feature_of_column = table.feature_of_column
        self._count = len(rows)
        donors = np.tile(rows, (len(table.features), 1))
        constants = []
        for position in suspects:
            feature = table.features[position]
            firsts = np.flatnonzero(~pd.Index(feature.numbers()).duplicated())
            # Every distinct value is as likely as any other, so that rare ones are tried.
            donors[position] = np.resize(random.permutation(firsts), len(rows))
            if len(firsts) == 1 and feature.kind == "number":
                constants.append(feature)
        places, pool_rows = pd.factorize(donors.ravel())
        others = recombine(table.take(pool_rows), places.reshape(donors.shape)[table.feature_of_column])
        others = _with_other_numbers(others, constants)
        from_background = background.take(random.integers(len(background), size=len(rows) // 4))
        self._pool = stack(stack(table.take(rows), others), from_background)
        self._count += len(from_background)
        self._own = np.resize(np.arange(len(rows)), self._count)
        self._other = len(rows) + np.arange(self._count)

    def culprits(self, suspects: list[int]) -> set[int]:
        found: set[int] = set()
        before = self._answers([])
        try:
            while rest := [feature for feature in suspects if feature not in found]:
                moved = np.flatnonzero(rows_that_differ(before, self._answers(rest)))
                if len(moved) == 0:
                    break
                found |= self._walk(moved, rest)
        except ModelError:  # it refuses some mix of values, which shows that it reads them
            found |= {feature for feature in suspects if self._matters_alone(feature, before)}
        return found

    def _answers(self, changed: list[int]) -> Floats:
        is_changed = np.isin(self._feature_of_column, changed)
        return self._model.answers(
            recombine(self._pool, np.where(is_changed[:, None], self._other, self._own))
        )

    def _matters_alone(self, feature: int, before: Floats) -> bool:
        try:
            return bool(rows_that_differ(before, self._answers([feature])).any())
        except ModelError:
            return True

    def _walk(self, moved: Ints, suspects: list[int]) -> set[int]:
        """Changes the suspects one after another in some of the rows that moved."""
        steps = len(suspects) + 1
        affordable = _WALKED_CELLS // (steps * len(self._feature_of_column))
        trials = moved[: np.clip(affordable, 1, _WALKED_ROWS)]
        turn_of_feature = np.full(self._feature_of_column.max() + 1, steps)
        turn_of_feature[suspects] = np.arange(len(suspects))
        turn_of_column = turn_of_feature[self._feature_of_column]
        answers = []
        for batch in spans(len(trials) * steps, self._model.batch_rows):
            trial, step = np.divmod(np.arange(batch.start, batch.stop), steps)
            is_changed = turn_of_column[:, None] < step
            donors = np.where(is_changed, self._other[trials[trial]], self._own[trials[trial]])
            answers.append(self._model.answers(recombine(self._pool, donors)))
        walks = np.concatenate(answers).reshape(len(trials), steps, -1)
        walks = np.nan_to_num(walks, nan=1e300, posinf=2e300, neginf=-2e300)
        sizes = np.abs(np.diff(walks, axis=1)).max(axis=2)
        is_culprit = (sizes > _STEP_SHARE * sizes.max(axis=1, keepdims=True)).any(axis=0)
        if not is_culprit.any():
            raise ModelError("The model's answers moved in one batch and not in another.")
        return {suspects[i] for i in np.flatnonzero(is_culprit)}


def _with_other_numbers(frame: pd.DataFrame, constants: list[Feature]) -> pd.DataFrame:
    """A column that holds one number cannot show its effect through the table's own values."""
    for feature in constants:
        value = int(np.nan_to_num(feature.numbers(slice(1))[0]))
        grid = given_grid(feature, [value + 1, value - 1, 0, 2 * value, 10 * value + 100])
        frame = with_points(frame, [grid], [np.arange(len(frame)) % len(grid)])
    return frame
