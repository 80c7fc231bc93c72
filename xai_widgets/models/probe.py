"""A few rows on which the model is tried: to see that it is a function of each row alone, and that it is unchanged."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from xai_widgets.data.grid import Grid, with_points
from xai_widgets.data.table import Table, recombine, stack
from xai_widgets.errors import ModelError
from xai_widgets.runtime.arrays import Array, Floats, Ints

PROBE_ROWS = 128
_GAP_ROWS = 8
_SEARCHED_CELLS = 20_000_000
ROUNDING = 1e-6
_BATCH_ROUNDING = 1e-3
"""Shares of the answers' spread. Batches of other sizes are summed in another order, maybe at half precision."""

Ask = Callable[[pd.DataFrame, pd.Index | None], Floats]
"""Calls the model on rows under the given index, or else under 0, 1, 2…"""

CHANCE = (
    "The model gives different answers to the same input, so no explanation of it would hold. Switch off dropout, "
    "sampling or added noise, or pass a function that returns their mean."
)
OTHER_ROWS = (
    "The model's answer for a row depends on the other rows in the batch or on their order, as with "
    "(X - X.mean()) / X.std(), X.fillna(X.median()), X.shift() or get_dummies(drop_first=True). Compute such figures "
    "once, on the training data, for example in a fitted transformer; or make them columns of X."
)
INDEX = (
    "The model's answer depends on the index of the table. Explanations ask about rows that mix values from several "
    "rows, and those have no label. Make what it reads a column of X, for example with X.reset_index(), and let the "
    "model read that column."
)


def probe_positions(table: Table, most: int = PROBE_ROWS) -> Ints:
    """Rows from all over the table. Some with gaps come last, since models treat those in ways of their own."""
    frame = table.frame
    # Random, since even steps could fall in with a pattern in the table.
    spread = np.random.default_rng(0).choice(len(frame), min(len(frame), most), replace=False)
    has_gap = frame.iloc[: 1 + _SEARCHED_CELLS // frame.shape[1]].isna().to_numpy()
    first_gaps = has_gap.argmax(axis=0)[has_gap.any(axis=0)]
    gaps = np.unique(first_gaps)[:_GAP_ROWS]
    return np.concatenate([np.sort(spread[~np.isin(spread, gaps)]), gaps])


def mixed_rows(pool: pd.DataFrame, feature_of_column: Ints, count: int, seed: int = 0) -> pd.DataFrame:
    """Rows whose features each come from another row of the pool, as the methods' own rows do."""
    random = np.random.default_rng(seed)
    chosen = pool.take(random.choice(len(pool), min(len(pool), count), replace=False))
    donors = np.tile(np.arange(len(chosen)), (feature_of_column.max() + 1, 1))
    return recombine(chosen, random.permuted(donors, axis=1)[feature_of_column])


def rows_that_differ(first: Floats, second: Floats, share: float = ROUNDING) -> Array:
    """True for each row whose answers, rows × outputs, differ by more than rounding."""
    finite = first[np.isfinite(first)]
    if not finite.size:
        return np.asarray(np.isfinite(second).any(axis=1))
    with np.errstate(over="ignore"):
        is_single_precision = np.array_equal(finite, finite.astype(np.float32))
    precision = 5e-7 if is_single_precision else 1e-12
    tolerance = share * np.ptp(finite) + precision * np.abs(finite).max()
    return np.asarray(~np.isclose(first, second, rtol=0, atol=tolerance, equal_nan=True).all(axis=1))


def same_answers(first: Floats, second: Floats) -> bool:
    if np.array_equal(first, second):
        return True
    return first.shape == second.shape and not rows_that_differ(first, second).any()


def same_across_batches(
    answers: Floats, rows: Ints, in_other_batch: Floats, share: float = _BATCH_ROUNDING
) -> bool:
    """Whether some rows kept their answers in another batch."""
    if in_other_batch.shape != answers[rows].shape:
        return False
    patched = answers.copy()
    patched[rows] = in_other_batch
    # A lone answer has no spread to measure rounding by.
    is_close = np.allclose(answers, patched, rtol=1e-5 if len(answers) == 1 else 0, atol=0, equal_nan=True)
    return is_close or not rows_that_differ(answers, patched, share).any()


def check_function_of_rows(ask: Ask, frame: pd.DataFrame, answers: Floats, takes_index: bool) -> None:
    """Refuses a model whose answer for a row depends on chance, on the index or on the other rows."""

    def agrees(rows: Ints, index: pd.Index | None) -> bool:
        try:
            return same_across_batches(answers, rows, ask(frame.iloc[rows], index))
        except ModelError:
            return True  # a model that refuses such a batch gives no wrong answer for it

    every = np.arange(len(frame))
    by_answer = np.argsort(answers[:, -1], kind="stable")
    # A lopsided half has other means and ranks; a lone row has no other categories, and no values to fill a gap.
    batches = [by_answer[len(frame) // 2 :][::-1], every[-1:], by_answer[:1]]
    if len(frame) == 1:
        batches = [np.zeros(2, np.intp)]
    if not (takes_index and _repeats_under_own_index(ask, frame, answers)):
        if not same_answers(answers, ask(frame, None)):
            raise ModelError(CHANCE)
        if takes_index and not agrees(every, frame.index):
            raise ModelError(INDEX)
    for rows in batches:
        if not agrees(rows, None):
            follows_index = takes_index and agrees(rows, pd.Index(rows))
            raise ModelError(INDEX if follows_index else OTHER_ROWS)


def _repeats_under_own_index(ask: Ask, frame: pd.DataFrame, answers: Floats) -> bool:
    """For nearly every model, this one call rules out both chance and the index."""
    try:
        return same_answers(answers, ask(frame, frame.index))
    except ModelError:
        return False


def answers_around(
    answer: Callable[[pd.DataFrame], Floats],
    table: Table,
    rows: Ints,
    reference: pd.DataFrame,
    grids: Sequence[Grid] = (),
) -> Floats:
    """The answers that a result rests on: for its rows, the background, mixes of the two, and each grid point."""
    real = stack(table.take(rows), reference)
    made_up = [mixed_rows(real, table.feature_of_column, 2 * PROBE_ROWS, seed=2)]
    for grid in grids:
        carriers = table.take(np.resize(rows, len(grid)))
        made_up.append(with_points(carriers, [grid], [np.arange(len(grid))]))
    answers = [answer(real)]
    for frame in made_up:
        with suppress(ModelError):  # the method will say so, if it needs such rows
            answers.append(answer(frame))
    return np.concatenate(answers)
