"""The user's model of a table: called in bounded batches, one at a time, with its answers read as numbers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from scipy import sparse

from xai_widgets.data.table import Table
from xai_widgets.errors import ModelError
from xai_widgets.models.adapters import Head, adapter_for, head_of, unwrap
from xai_widgets.models.adapters.base import Chain, Member, after_steps
from xai_widgets.models.fitted_links import with_fitted_link, with_members_scores
from xai_widgets.models.inputs import Inputs
from xai_widgets.models.meaning import as_labels, as_matrix, read_meaning, with_raw_scale
from xai_widgets.models.offset import Offset, check_takes_offset
from xai_widgets.models.outputs import Scale
from xai_widgets.models.probe import (
    INDEX,
    PROBE_ROWS,
    check_function_of_rows,
    mixed_rows,
    probe_positions,
)
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.locks import calling_model, is_inside_model
from xai_widgets.runtime.work import checkpoint, monitor

_BATCH_ROWS = 65_536
_BATCH_CELLS = 4_000_000
_FIRST_ROWS = 16
_CALL_SECONDS = 0.5
_STEP_ROWS = 256
_FEW_ROWS = 300
# Not a ValueError or a KeyError: those may be about the columns' names, and an array would hide the mismatch.
_REFUSALS_OF_A_FRAME = (TypeError, AttributeError, pd.errors.InvalidIndexError)
_NEED = "It must be able to predict for X, and for rows that mix values from different rows of X."


def call_model(function: Callable[[Any], Any], data: Any, need: str = _NEED) -> Any:
    """Calls the user's code in its turn. `need` says, if it fails, what it must be able to do."""
    try:
        with calling_model(), _threads_for(data):
            return function(data)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The model raised {type(error).__name__}: {str(error).strip()}\n{need}") from error


def _threads_for(data: Any) -> AbstractContextManager[Any]:
    """joblib takes 10 ms to start threads, which is longer than a forest takes for a few rows."""
    shape = getattr(data, "shape", ())
    return parallel_config(backend="sequential") if shape and shape[0] <= _FEW_ROWS else nullcontext()


class Model:
    def __init__(
        self,
        estimator: Any,
        table: Table,
        *,
        y: pd.DataFrame | None = None,
        head: Head | None = None,
        has_cutoff: bool = False,
        offset: int | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        """`y` and a cutoff of the user's can show that a function which returns one number is a classifier.

        `offset` is the position of a column that is added to the raw score.
        """
        self.estimator = estimator
        parts = unwrap(estimator)
        self.steps = parts[:-1]
        self.final = parts[-1]
        self.head = head or with_members_scores(head_of(estimator), self.final)
        self.inputs = inputs or Inputs(adapter_for(parts[0]), table, offset)

        first_rows = table.take(slice(_FIRST_ROWS))
        started = perf_counter()
        self._find_inputs(first_rows, may_take_arrays=adapter_for(parts[0]).may_need_arrays())
        # A call in native code cannot be interrupted, so calls are kept short; unless even a tiny one is long.
        self._longest_call = max(_CALL_SECONDS, 4 * (perf_counter() - started))
        self.paced_rows = _STEP_ROWS
        """How many rows it answers in about half a second."""
        self.rows_per_second = 0.0
        self.batch_rows = self._batch_rows(first_rows)

        rows = table.take(probe_positions(table, min(PROBE_ROWS, self.batch_rows // 2)))
        try:
            answer = self._ask(rows)
        except ModelError:  # the user may never ask about the row that it refuses
            rows = first_rows
            answer = self._ask(rows)
        check_function_of_rows(self._answers, rows, as_matrix(answer, len(rows)), self.inputs.has_index)
        self._read_meaning(rows, answer, y, has_cutoff)
        self.outputs = self.meaning.outputs
        self.single_precision = getattr(answer, "dtype", None) == np.float32
        self.offset = None if offset is None else self._read_offset(offset, rows)
        self.first_probe_answers = self._choose_probe(rows, table)

    def of_member(self, member: Member, table: Table) -> "Model":
        """One of the final estimator's members, as a model of the same table."""
        steps = [*self.steps, *member.steps]
        head = with_members_scores(head_of(member.estimator), unwrap(member.estimator)[-1])
        head = replace(head, response=after_steps(steps, head.response), decide=None)
        return Model(Chain([*steps, member.estimator]), table, head=head, inputs=self.inputs)

    def predict(self, frame: pd.DataFrame, scale: Scale) -> Floats:
        """Rows × outputs, all finite."""
        values = self.answers(frame, scale)
        is_finite = np.isfinite(values).all(axis=1)
        if not is_finite.all():
            raise _non_finite_error(frame, is_finite)
        return values

    def answers(self, frame: pd.DataFrame, scale: Scale = "response") -> Floats:
        """Rows × outputs, whether finite or not."""
        if self.offset is None:
            return self._own_answers(frame, scale)
        raw = self._own_answers(frame, "raw") + self.outputs.by_output(self.offset.values(frame)[None]).T
        return raw if scale == "raw" else self.outputs.link(raw)

    def _own_answers(self, frame: pd.DataFrame, scale: Scale) -> Floats:
        values = np.empty((len(frame), len(self.outputs.labels)))
        for span, answer in self._in_batches(partial(self._ask, scale=scale), frame):
            numbers = self.meaning.numbers(answer, span.stop - span.start, scale)
            if numbers.shape[1] != values.shape[1]:
                raise ModelError(
                    f"The model returned {numbers.shape[1]} numbers for each row, and {values.shape[1]} before. "
                    "It must return the same outputs for any rows."
                )
            values[span] = numbers
        return values

    def probe_answers(self) -> Floats:
        """What it says now about a fixed few rows, real and mixed."""
        respond = self.head.live or self.head.response
        return as_matrix(call_model(respond, self.inputs(self._probe)), len(self._probe))

    def labels(self, frame: pd.DataFrame) -> Array:
        """Rows × targets: the classes that a classifier itself picks."""
        decide = self.head.decide
        assert decide is not None
        answers = self._in_batches(lambda batch: call_model(decide, self.inputs(batch)), frame)
        return np.concatenate([as_labels(answer) for _, answer in answers])

    def transform(self, frame: pd.DataFrame) -> Any:
        """What the final estimator receives for these rows."""
        data = self.inputs(frame)
        with calling_model():
            for step in self.steps:
                data = step.transform(data)
        return data

    def _in_batches(
        self, ask: Callable[[pd.DataFrame], Any], frame: pd.DataFrame
    ) -> Iterator[tuple[slice, Any]]:
        """Each call's time sets the size of the next batch."""
        start = 0
        while start < len(frame):
            if not is_inside_model.get():
                monitor.get().give_way()
            checkpoint()
            batch = frame.iloc[start : start + min(self.batch_rows, self.paced_rows)]
            with calling_model():  # the wait for another thread's call must not count as this one's time
                started = perf_counter()
                answer = ask(batch)
                self._pace(len(batch), perf_counter() - started)
            yield slice(start, start + len(batch)), answer
            start += len(batch)

    def _ask(self, frame: pd.DataFrame, scale: Scale = "response") -> Any:
        if scale == "raw" and self.head.raw is not None:
            return call_model(partial(self._raw_answer, self.head.raw), frame)
        return call_model(self.head.response, self.inputs(frame))

    def _raw_answer(self, raw: Callable[[Any], Any], frame: pd.DataFrame) -> Any:
        return raw(self.transform(frame))

    def _answers(self, frame: pd.DataFrame, index: pd.Index | None) -> Floats:
        return as_matrix(call_model(self.head.response, self.inputs(frame, index)), len(frame))

    def _find_inputs(self, rows: pd.DataFrame, may_take_arrays: bool) -> None:
        """Tries the table as it is, and then as arrays. If nothing works, the first error is the one to show."""
        try:
            self._check_first_rows(rows)
        except ModelError as error:
            as_given = self.inputs
            is_about_type = isinstance(error.__cause__, _REFUSALS_OF_A_FRAME)
            if not (may_take_arrays and is_about_type and as_given.are_numbers(rows)):
                raise
            for dtype in (np.float64, np.float32):
                self.inputs = as_given.as_arrays(dtype)
                with suppress(ModelError):
                    return self._check_first_rows(rows)
            raise

    def _read_offset(self, column: int, rows: pd.DataFrame) -> Offset:
        check_takes_offset(self.outputs)
        self.head = replace(self.head, deep=None)
        return Offset(
            column, call_model(adapter_for(self.final).score_that_an_offset_replaces, self.transform(rows))
        )

    def _check_first_rows(self, rows: pd.DataFrame) -> None:
        def check(index: pd.Index | None) -> None:
            is_finite = np.isfinite(self._answers(rows, index)).all(axis=1)
            if not is_finite.any():
                raise _non_finite_error(rows, is_finite)

        try:
            check(None)
        except ModelError as error:
            if not self.inputs.has_index or rows.index.equals(pd.RangeIndex(len(rows))):
                raise
            check(rows.index)
            raise ModelError(INDEX) from error

    def _batch_rows(self, rows: pd.DataFrame) -> int:
        transformed = self.transform(rows) if self.steps else rows
        width = 0 if sparse.issparse(transformed) else np.prod(np.shape(transformed)[1:], dtype=int)
        return int(np.clip(_BATCH_CELLS // max(width, rows.shape[1]), _FIRST_ROWS, _BATCH_ROWS))

    def _pace(self, rows: int, seconds: float) -> None:
        affordable = int(rows * self._longest_call / max(seconds, 1e-6))
        affordable = _STEP_ROWS * max(1, affordable // _STEP_ROWS)
        if seconds > self._longest_call or affordable > self.paced_rows:
            self.paced_rows = affordable
        # A small batch's time is mostly the fixed cost of a call.
        if seconds > self._longest_call or rows > self.rows_per_second * seconds:
            self.rows_per_second = rows / max(seconds, 1e-6)

    def _read_meaning(
        self, rows: pd.DataFrame, answer: Any, y: pd.DataFrame | None, has_cutoff: bool
    ) -> None:
        decide = partial(self.labels, rows)
        meaning = read_meaning(self.head, answer, len(rows), decide, y, has_cutoff)
        response = meaning.numbers(answer, len(rows), "response")
        scores = response
        if self.head.raw is not None:
            raw = as_matrix(self._ask(rows, "raw"), len(rows))
            meaning = with_raw_scale(meaning, response, raw)
            if self.head.task == "regression" and meaning.outputs.link.name == "logit":
                # A regressor with a logistic loss gives probabilities.
                undeclared = read_meaning(
                    replace(self.head, task=None), answer, len(rows), decide, y, has_cutoff
                )
                meaning = with_raw_scale(undeclared, response, raw)
            if meaning.raw is not None:
                scores = meaning.raw.arrange(raw)
            if not meaning.outputs.link.known:
                meaning = with_fitted_link(meaning, self.final, self.transform(rows), scores, response)
        if meaning.outputs.is_pair:
            total = float(np.nan_to_num(np.nanmedian(scores.sum(axis=1))).round())
            meaning = replace(meaning, outputs=replace(meaning.outputs, raw_total=total))
        if meaning.raw is None:
            self.head = replace(self.head, raw=None)
        if self.head.classes is None:
            self.head = replace(self.head, decide=None)
        self.meaning = meaning

    def _choose_probe(self, rows: pd.DataFrame, table: Table) -> Floats:
        """Returns the answers for it. Their time also sets the pace for the first real call."""

        def choose(probe: pd.DataFrame) -> Floats:
            self._probe = probe
            with calling_model():
                started = perf_counter()
                answers = self.probe_answers()
                self._pace(len(probe), perf_counter() - started)
            return answers

        others = table.take(np.random.default_rng(1).permutation(min(len(table), 1_000_000))[: len(rows)])
        mixed = mixed_rows(others, table.feature_of_column, len(rows))
        with suppress(ModelError):  # some methods need no mixed rows
            return choose(pd.concat([rows, mixed], ignore_index=True))
        return choose(rows)


def _non_finite_error(frame: pd.DataFrame, is_finite: Any) -> ModelError:
    error = ModelError(
        "The model returned NaN or infinity. It must give a finite number for every row, including rows that "
        "mix values from different rows of X."
    )
    # A note shows in a traceback but not in a view, which a visitor may read.
    example = frame.iloc[[np.argmin(is_finite)], :8].to_dict("records")[0]
    error.add_note(f"One such row: {example}")
    return error
