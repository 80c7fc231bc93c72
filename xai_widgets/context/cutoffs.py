"""The class that each row is given: by the user's cutoff, or else by the model itself."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.models.adapters import threshold_of
from xai_widgets.models.decisions import (
    Cutoff,
    claimed_cutoffs,
    confirmed_cutoff,
    inferred_cutoff,
    own_classes,
    usual_cutoff,
)
from xai_widgets.runtime.arrays import Floats, Ints

_HASTY_ROWS = 300
_CONFIRMING_ROWS = 2_000
_INFERRING_ROWS = 100_000
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


class _Found(NamedTuple):
    cutoff: Cutoff
    border_rows: Ints
    """The nearest row on either side. If the model's threshold moves, one of them changes class."""
    border_classes: Ints | None


def cutoff_of(context: Context, output: int, *, is_hasty: bool = False) -> Cutoff:
    """The response from which a row counts as positive for this output. `is_hasty` spares a slow model."""
    outputs = context.outputs
    if context.options.cutoff is not None:
        given = Cutoff(context.options.cutoff)
        return given.mirrored(outputs) if outputs.is_pair and output != context.output_position() else given
    column = outputs.target_of(output)
    if column is None or len(outputs.targets[column].classes) != 2:
        return usual_cutoff(outputs)
    if outputs.is_pair and output == 0:
        return cutoff_of(context, 1, is_hasty=is_hasty).mirrored(outputs)
    if context.model.head.decide is None and threshold_of(context.model.estimator) is None:
        return usual_cutoff(outputs)
    counts = (_HASTY_ROWS,) if is_hasty and context.is_slow else (_CONFIRMING_ROWS, _INFERRING_ROWS)
    return _own_cutoff(context, output, column, counts)


def two_sided_cutoff(
    context: Context, output: int, given: float | None = None, *, is_hasty: bool = False
) -> Cutoff | None:
    """The cutoff that parts two decisions. None for more classes, and for amounts to which the user gave none."""
    if not context.has_model:
        return None
    column = context.outputs.target_of(output)
    if column is not None and len(context.outputs.targets[column].classes) != 2:
        if given is not None:
            raise ValueError("A cutoff parts two classes, and this model has more. Leave cutoff= out.")
        return None
    if given is not None:
        return Cutoff(float(given))
    if column is None and context.options.cutoff is None:
        return None
    return cutoff_of(context, output, is_hasty=is_hasty)


def side_names(context: Context, output: int, cutoff: Cutoff) -> list[str]:
    """What readers call the decision short of a two-sided cutoff, and the one past it."""
    column = context.outputs.target_of(output)
    if column is None:
        return [f"below {cutoff.value:g}", f"at least {cutoff.value:g}"]
    target = context.outputs.targets[column]
    scored = target.class_of(output)
    names = [context.table.wording.output(target.classes[each]) for each in (1 - scored, scored)]
    return [name if isinstance(name, str) else f"class {name}" for name in names]


def classes_from_scores(context: Context, responses: Floats, cutoffs: dict[int, Cutoff]) -> Ints:
    """Rows × targets, as positions. Two classes part at their cutoff; of more, the likeliest wins."""
    columns = []
    for target in context.outputs.targets:
        last = target.outputs[-1]
        if last in cutoffs:
            columns.append(cutoffs[last].passes(responses[:, last]).astype(np.intp))
        else:
            columns.append(responses[:, list(target.outputs)].argmax(axis=1))
    return np.column_stack(columns)


def second_class_cutoffs(context: Context) -> dict[int, Cutoff]:
    """By output, for each target of two classes."""
    pairs = [target for target in context.outputs.targets if len(target.classes) == 2]
    return {target.outputs[-1]: cutoff_of(context, target.outputs[-1]) for target in pairs}


def decided_classes(context: Context, frame: pd.DataFrame, responses: Floats | None = None) -> Ints:
    """Rows × targets, as positions. Pass the rows' `responses` if they are at hand."""
    if context.options.cutoff is None:
        classes = own_classes(context.model, frame)
        if classes is not None:
            return classes
    if responses is None:
        responses = context.model.predict(frame, "response")
    if context.options.cutoff is not None and context.outputs.classes:
        # On the very score that the user named, since one minus a probability is rounded.
        output = context.output_position()
        is_positive = responses[:, output] >= context.options.cutoff
        return np.where(is_positive, output, 1 - output)[:, None]
    return classes_from_scores(context, responses, second_class_cutoffs(context))


def _own_cutoff(context: Context, output: int, column: int, counts: tuple[int, ...]) -> Cutoff:
    model = context.model
    claims = claimed_cutoffs(model)

    def classes_of(rows: Ints) -> Ints | None:
        return own_classes(model, context.table.take(rows))

    def find() -> _Found:
        for count in counts:
            rows = context.rows.sample(count)
            classes = classes_of(rows)
            if classes is None:
                return _Found(claims[0], rows[:1], None)
            scores = model.predict(context.table.take(rows), "response")[:, output]
            is_positive = classes[:, column] == 1
            cutoff = confirmed_cutoff(claims, scores, is_positive)
            if cutoff is not None or len(rows) == len(context.table):
                break
        lowest_positive = np.where(is_positive, scores, np.inf).argmin()
        highest_negative = np.where(is_positive, -np.inf, scores).argmax()
        border = rows[[lowest_positive, highest_negative]]
        return _Found(cutoff or inferred_cutoff(scores, is_positive), border, classes_of(border))

    def agrees(found: _Found) -> bool:
        return found.border_classes is None or np.array_equal(
            found.border_classes, np.asarray(classes_of(found.border_rows))
        )

    key = ("cutoff", output, claims, counts)
    found = context.memory.get(key, find, lambda found: labels_follow(context, found.cutoff) or agrees(found))
    return found.cutoff


def is_claimed(context: Context, cutoff: Cutoff) -> bool:
    """Whether the user or the model's library names this cutoff. One that is read from labels lies between two rows."""
    claims = claimed_cutoffs(context.model)
    named = [each.value for claim in claims for each in (claim, claim.mirrored(context.outputs))]
    return context.options.cutoff is not None or cutoff.value in named


def labels_follow(context: Context, cutoff: Cutoff) -> bool:
    """For a cutoff that the labels have borne out: whether they can leave it only if the library's claim changes."""
    model = context.model
    is_stock = all(
        type(each).__module__.partition(".")[0] in _LIBRARIES for each in (model.estimator, model.final)
    )
    return is_stock and is_claimed(context, cutoff)
