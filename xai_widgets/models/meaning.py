"""What a model's answers mean. That is decided once, from what its library claims and what it really returns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xai_widgets.errors import ModelError
from xai_widgets.models.adapters import Head
from xai_widgets.models.outputs import ClassTarget, Link, Outputs, Scale, find_link
from xai_widgets.runtime.arrays import Array, Floats

_IDENTITY = Link("identity")
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Layout:
    """How the columns of a model's answer become its outputs."""

    columns: list[int] | None = None
    """The columns that are outputs; None for all."""
    total: float | None = None
    """For two classes that share the answer's last column: what their outputs add up to."""

    def arrange(self, values: Floats) -> Floats:
        if self.total is not None:
            return np.column_stack([self.total - values[:, -1], values[:, -1]])
        return values if self.columns is None else values[:, self.columns]


@dataclass(frozen=True)
class Meaning:
    outputs: Outputs
    response: Layout = field(default_factory=Layout)
    raw: Layout | None = None
    """None where the response is all there is."""

    def numbers(self, answer: Any, rows: int, scale: Scale) -> Floats:
        """An answer of the model as rows × outputs."""
        layout = self.raw if scale == "raw" and self.raw is not None else self.response
        return layout.arrange(as_matrix(answer, rows))


def as_matrix(answer: Any, rows: int) -> Floats:
    """Rows × columns, whatever form the model answers in."""
    if _is_per_target(answer, rows):
        answer = np.column_stack(answer)
    try:
        values = np.asarray(answer.toarray() if sparse.issparse(answer) else answer, dtype=float)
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
    return values.reshape(rows, -1)


def _is_per_target(answer: Any, rows: int) -> bool:
    """scikit-learn answers for several targets with a list, of an array of rows × classes for each."""
    if not isinstance(answer, list) or not answer:
        return False
    return all(isinstance(part, np.ndarray) and part.ndim == 2 and len(part) == rows for part in answer)


def read_meaning(
    head: Head,
    answer: Any,
    rows: int,
    decide: Callable[[], Any],
    y: pd.DataFrame | None = None,
    has_cutoff: bool = False,
) -> Meaning:
    """Reads the model's answer for some rows. `decide` gives its own labels for them, and is seldom needed."""
    values = as_matrix(answer, rows)
    values = values[np.isfinite(values).all(axis=1)]
    names = [] if y is None else list(y.columns)
    if head.classes is None:
        return _without_classes(head, answer, values, y, has_cutoff)
    units = "probability" if head.probabilities and _in_unit_range(values) else "decision score"
    if isinstance(head.classes, list) and np.ndim(head.classes[0]) == 1:
        widths = [part.shape[1] for part in answer] if _is_per_target(answer, rows) else None
        return _of_several_targets(head.classes, widths, names, units)
    width = values.shape[1]
    if width > 1 and not _sums_to_one(values) and _is_multilabel(head, decide, width):
        return _of_several_targets([(0, 1)] * width, None, names, units)

    classes = tuple(np.asarray(head.classes).tolist())
    layout = Layout()
    if len(classes) == 2 and units == "decision score":
        layout = Layout(total=0.0)
    elif len(classes) == 2 and width == 1:
        layout = Layout(total=1.0)
    elif len(classes) != width:
        return _without_classes(replace(head, classes=None), answer, values, y, has_cutoff)
    targets = (ClassTarget(classes, tuple(range(len(classes)))),)
    return Meaning(Outputs(classes, True, units, _IDENTITY, head.task or "classification", targets), layout)


def with_raw_scale(meaning: Meaning, response: Floats, raw: Floats) -> Meaning:
    """Adds the raw scale and its link, from both answers for the same rows. `response` is rows × outputs."""
    outputs = meaning.outputs
    is_shared = outputs.is_pair and raw.shape[1] == 1
    layout = Layout(total=0.0) if is_shared else Layout()
    raw = layout.arrange(raw)
    if raw.shape != response.shape:
        return meaning
    finite = np.isfinite(response).all(axis=1)
    link = find_link(raw[finite], response[finite])
    return replace(meaning, outputs=replace(outputs, link=link), raw=layout)


def _in_unit_range(values: Floats) -> bool:
    return bool(((values >= -_ROUNDING) & (values <= 1 + _ROUNDING)).all())


def _sums_to_one(values: Floats) -> bool:
    is_distribution = np.allclose(values.sum(axis=1), 1, atol=_ROUNDING)
    return values.shape[1] > 1 and _in_unit_range(values) and is_distribution


def _is_multilabel(head: Head, decide: Callable[[], Any], width: int) -> bool:
    """Whether the columns are labels that may hold together. The library calls them classes either way."""
    if head.decide is None:
        return head.probabilities and len(head.classes) == 2
    labels = as_labels(decide())
    return labels.shape[1] == width and bool(np.isin(labels, (0, 1)).all())


def as_labels(answer: Any) -> Array:
    """A classifier's own labels as rows × targets."""
    labels = np.asarray(answer.toarray() if sparse.issparse(answer) else answer)
    return labels.reshape(len(labels), -1)


def _of_several_targets(
    classes_by_target: Sequence[Any], widths: list[int] | None, names: list[Hashable], units: str
) -> Meaning:
    """A target of two classes gets one output, that of the second class. Any other gets one per class."""
    count = len(classes_by_target)
    labels: list[Hashable] = []
    columns: list[int] = []
    targets = []
    end = 0
    for position, stored in enumerate(classes_by_target):
        name = names[position] if len(names) == count else position
        classes = tuple(np.asarray(stored).tolist())
        scored = classes[1:] if len(classes) == 2 else classes
        end += widths[position] if widths else len(scored)
        columns += range(end - len(scored), end)
        targets.append(ClassTarget(classes, tuple(range(len(labels), len(labels) + len(scored)))))
        labels += [name] if classes == (0, 1) else [f"{name}: {label}" for label in scored]
    outputs = Outputs(tuple(labels), False, units, _IDENTITY, "classification", tuple(targets))
    return Meaning(outputs, Layout(columns))


def _without_classes(
    head: Head, answer: Any, values: Floats, y: pd.DataFrame | None, has_cutoff: bool
) -> Meaning:
    """For regressors, rankers and functions, where only the answers and y can show a classifier."""
    width = values.shape[1]
    names: list[Hashable] = [] if y is None else list(y.columns)
    if isinstance(answer, pd.DataFrame):
        names = list(answer.columns)
    if len(names) != width or names == [0]:
        names = ["prediction"] if width == 1 else list(range(width))
    labels = tuple(names)
    if head.task is None and _sums_to_one(values):
        target = ClassTarget(labels, tuple(range(width)))
        return Meaning(Outputs(labels, True, "probability", _IDENTITY, "classification", (target,)))

    is_probability = head.task is None and _in_unit_range(values)
    y_is_yes_or_no = y is not None and y.shape[1] == width and _holds_zeros_and_ones(y)
    if y_is_yes_or_no and (is_probability or has_cutoff):
        units = "probability" if is_probability else "decision score"
        targets = tuple(ClassTarget((0, 1), (output,)) for output in range(width))
        return Meaning(Outputs(labels, False, units, _IDENTITY, "classification", targets))
    units = "probability" if head.probabilities and is_probability else "prediction"
    return Meaning(Outputs(labels, False, units, _IDENTITY, head.task or "regression"))


def _holds_zeros_and_ones(y: pd.DataFrame) -> bool:
    return all(set(column.dropna().unique()) <= {0, 1} for _, column in y.items())
