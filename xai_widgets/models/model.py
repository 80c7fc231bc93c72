"""The user's model: called in bounded batches, on tables of the kind that it was given."""

import threading
from collections.abc import Hashable, Sequence
from time import perf_counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer

from xai_widgets.data.table import Table
from xai_widgets.errors import ModelError, listing
from xai_widgets.models.heads import Head, check_fitted, comes_from, head_of, training_columns, unwrap
from xai_widgets.models.outputs import Link, Outputs, Scale, find_link
from xai_widgets.runtime.arrays import Floats, detached
from xai_widgets.runtime.work import checkpoint

_BATCH_ROWS = 65_536
_BATCH_CELLS = 4_000_000
_PROBE_ROWS = 16
_CALL_SECONDS = 0.5
_STEP_ROWS = 256


class Model:
    def __init__(
        self, estimator: Any, table: Table, target_names: Sequence[Hashable] = (), head: Head | None = None
    ) -> None:
        self.estimator = estimator
        *self.steps, self.final = unwrap(estimator)
        check_fitted(self.final)
        self.head = head or head_of(estimator, self.final)
        first = (*self.steps, self.final)[0]
        self.input_columns = _input_columns(first, table)
        """Positions of the table's columns, in the order that the model was fitted on."""
        self._template = table.foreign_template
        self._as_array = _wants_array(first, table)
        # A user's function need not be safe to call from two threads, and views compute on several.
        self.lock = threading.RLock()

        probe = table.take(slice(_PROBE_ROWS))
        started = perf_counter()
        answer = self._ask(probe, "response")
        # A call in native code cannot be interrupted, so calls are kept short; unless even a tiny one is long.
        self._patience = max(_CALL_SECONDS, 4 * (perf_counter() - started))
        self._paced_rows = _STEP_ROWS
        response = as_numbers(self.head, answer, len(probe), "response")
        finite = np.isfinite(response).all(axis=1)
        if not finite.any():
            _refuse_non_finite(probe, finite)
        link = Link("identity")
        if self.head.raw is not None:
            raw = as_numbers(self.head, self._ask(probe, "raw"), len(probe), "raw")
            if raw.shape == response.shape:
                link = find_link(raw[finite], response[finite])
            else:
                self.head = Head(self.head.response, None, self.head.classes, self.head.probabilities)
        self.outputs = name_outputs(self.head, answer, response[finite], link, target_names)
        self.single_precision = getattr(answer, "dtype", None) == np.float32
        transformed = self.transform(probe) if self.steps else probe
        width = 0 if sparse.issparse(transformed) else np.prod(np.shape(transformed)[1:], dtype=int)
        self.batch_rows = int(np.clip(_BATCH_CELLS // max(width, probe.shape[1]), 16, _BATCH_ROWS))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, lock=threading.RLock())

    def predict(self, frame: pd.DataFrame, scale: Scale) -> Floats:
        """Rows × outputs, all finite."""
        values = np.empty((len(frame), len(self.outputs.labels)))
        span = slice(0, 0)
        while span.stop < len(frame):
            checkpoint()
            span = slice(span.stop, span.stop + min(self.batch_rows, self._paced_rows))
            batch = frame.iloc[span]
            started = perf_counter()
            values[span] = as_numbers(self.head, self._ask(batch, scale), len(batch), scale)
            taken = max(perf_counter() - started, 1e-6)
            affordable = _STEP_ROWS * max(1, int(len(batch) * self._patience / taken) // _STEP_ROWS)
            if taken > self._patience or affordable > self._paced_rows:
                self._paced_rows = affordable
            finite = np.isfinite(values[span]).all(axis=1)
            if not finite.all():
                _refuse_non_finite(batch, finite)
        return values

    def used_columns(self, table: Table) -> list[int]:
        """Positions of the table's columns that are not ignored or dropped at the door."""
        first = (*self.steps, self.final)[0]
        dropped = set() if table.is_array or training_columns(first) is None else _dropped(first)
        return [i for i in self.input_columns if table.frame.columns[i] not in dropped]

    def labels(self, frame: pd.DataFrame) -> Any:
        """A classifier's own predicted classes."""
        with self.lock:
            return np.ravel(self.estimator.predict(self.native(frame)))

    def native(self, frame: pd.DataFrame) -> Any:
        """The rows as the model expects them, in a copy that it is free to change."""
        if not np.array_equal(self.input_columns, np.arange(frame.shape[1])):
            frame = frame.iloc[:, self.input_columns]
        if self._as_array:
            return frame.to_numpy(copy=True)
        if self._template is not None:
            return _to_foreign(frame, self._template)
        frame = detached(frame)
        frame.index = pd.RangeIndex(len(frame))
        return frame

    def transform(self, frame: pd.DataFrame) -> Any:
        """What the final estimator receives for these rows."""
        data = self.native(frame)
        with self.lock:
            for step in self.steps:
                data = step.transform(data)
        return data

    def _ask(self, frame: pd.DataFrame, scale: Scale) -> Any:
        try:
            with self.lock:
                if scale == "raw" and self.head.raw is not None:
                    return self.head.raw(self.transform(frame))
                return self.head.response(self.native(frame))
        except Exception as error:
            need = "It must be able to predict for X, and for rows that mix values from different rows of X."
            raise blamed(error, need) from error


def blamed(error: Exception, need: str) -> ModelError:
    if isinstance(error, ModelError):
        return ModelError(str(error))
    return ModelError(f"The model raised {type(error).__name__}: {str(error).strip()}\n{need}")


def as_numbers(head: Head, answer: Any, rows: int, scale: Scale) -> Floats:
    if isinstance(answer, list) and isinstance(head.classes, list):  # probabilities per target
        answer = np.hstack(answer)
    try:
        values = np.asarray(answer, dtype=float)
    except (TypeError, ValueError):
        raise ModelError(
            "The model returned labels or other things that are not numbers. Pass the classifier "
            "itself, or a function that returns probabilities or scores."
        ) from None
    if values.ndim not in (1, 2) or len(values) != rows:
        raise ModelError(
            f"For {rows:,} rows the model returned shape {values.shape}. "
            "It must return one number, or one row of numbers, per row."
        )
    values = values.reshape(rows, -1)
    if values.shape[1] == 1 and head.classes is not None and len(head.classes) == 2:
        is_probability = head.probabilities and (scale == "response" or head.raw is None)
        return np.hstack([is_probability - values, values])
    return values


def _refuse_non_finite(frame: pd.DataFrame, finite: Any) -> None:
    example = frame.iloc[[np.argmin(finite)], :8].to_dict("records")[0]
    raise ModelError(
        f"The model returned NaN or infinity, for example for {example}. It must give a finite number for "
        "every row, including rows that mix values from different rows of X."
    )


def _input_columns(first: Any, table: Table) -> list[int]:
    columns = table.frame.columns
    names = training_columns(first)
    if names is None or table.is_array:
        expected = len(columns) if names is None else len(names)
        expected = getattr(first, "n_features_in_", expected) or expected
        if expected != len(columns):
            raise ValueError(
                f"The model was fitted on {expected} columns, but X has {len(columns)}. Pass the same columns."
            )
        return list(range(len(columns)))
    # Libraries store names as text, and LightGBM replaces their spaces.
    spaces = "_" if comes_from(first, "lightgbm") else " "
    texts = (" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in columns)
    position = {text.replace(" ", spaces): i for i, text in enumerate(texts)}
    absent = [name for name in names if name not in position and name not in _dropped(first)]
    if absent:
        raise ValueError(
            f"X lacks columns that the model was fitted on: {listing(absent)}. It has {listing(columns)}. "
            "Pass the table as it was passed to fit."
        )
    return [position[str(name)] for name in names if name in position]


def _dropped(first: Any) -> set[Hashable]:
    """A ColumnTransformer does not need the columns that it drops."""
    if not isinstance(first, ColumnTransformer):
        return set()
    dropping = [name for name, step, _ in first.transformers_ if isinstance(step, str) and step == "drop"]
    return {
        first.feature_names_in_[i] for name in dropping for i in first._transformer_to_input_indices[name]
    }


def _wants_array(first: Any, table: Table) -> bool:
    if training_columns(first) is not None:
        return False
    named = all(isinstance(name, str) for name in table.frame.columns)
    # scikit-learn warns on every call if it was fitted on an array and is shown names.
    fitted_on_array = type(first).__module__.startswith("sklearn") and hasattr(first, "n_features_in_")
    return table.is_array or (named and fitted_on_array)


def _to_foreign(frame: pd.DataFrame, template: Any) -> Any:
    import pyarrow

    like = nw.from_native(template, eager_only=True)
    arrow = pyarrow.Table.from_pandas(frame, preserve_index=False)
    converted = nw.from_arrow(arrow, backend=like.implementation)
    casts = [
        nw.col(name).cast(like.schema[name])
        for name, dtype in converted.schema.items()
        # A fractional grid value in an integer column must not be cut to a whole number.
        if dtype != like.schema[name] and not (like.schema[name].is_integer() and (frame[name] % 1 > 0).any())
    ]
    return converted.with_columns(casts).to_native()


def name_outputs(
    head: Head, answer: Any, response: Floats, link: Link, target_names: Sequence[Hashable]
) -> Outputs:
    count = response.shape[1]
    classes = head.classes
    units = "probability" if head.probabilities else "prediction" if classes is None else "decision score"
    in_unit_range = bool(((response >= 0) & (response <= 1)).all())
    sums_to_one = count > 1 and in_unit_range and np.allclose(response.sum(axis=1), 1, atol=1e-5)
    if isinstance(answer, list) and isinstance(classes, list):
        targets = target_names if len(target_names) == len(classes) else range(len(classes))
        labels = [f"{name}: {label}" for name, own in zip(targets, classes, strict=True) for label in own]
        return Outputs(tuple(labels), False, units, link)
    multilabel = count == len(target_names) > 1 and not sums_to_one
    if classes is not None and len(classes) == count and not multilabel:
        return Outputs(tuple(np.asarray(classes).tolist()), True, units, link)
    names = list(answer.columns) if isinstance(answer, pd.DataFrame) else list(target_names)
    if len(names) != count or names == [0]:
        names = ["prediction"] if count == 1 else list(range(count))
    return Outputs(tuple(names), sums_to_one, "probability" if sums_to_one else units, link)
