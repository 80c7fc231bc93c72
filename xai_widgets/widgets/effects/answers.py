"""The counterfactuals that `WhatIf` lists, each as edits of its controls."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import decided_classes
from xai_widgets.methods.decisions.choices import Rules
from xai_widgets.methods.decisions.counterfactuals import by_changing_features, changing_together, verdict
from xai_widgets.methods.decisions.search import Answer, Request, remembered_search
from xai_widgets.widgets.effects.edits import EditPlaces, edit_places
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.fields import ColumnData


@dataclass(frozen=True, kw_only=True)
class AnswerChange:
    """One column's change, in words."""

    column: int
    """The one to lock, if it is to stay."""
    name: str
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class ListedAnswer:
    """A counterfactual, and the edits that apply it."""

    changes: list[AnswerChange]
    edits: EditPlaces
    prediction: float
    warning: str


@dataclass(frozen=True, kw_only=True)
class AnswerList:
    """The counterfactuals of the focused row as it is, the cheapest first."""

    answers: list[ListedAnswer]
    goal: str
    verdict: str
    cutoff: float | None
    """The moved cutoff that they are for."""


def needs_target(context: Context, output: int) -> bool:
    """Whether the model gives an amount, and no decision."""
    return context.outputs.target_of(output) is None and context.options.cutoff is None


def answer_list(
    context: Context, row: int, output: int, fixed: Sequence[Hashable], cutoff: float | None
) -> ColumnData[AnswerList]:
    # A group has one control, so it changes as one.
    changing = changing_together(context, keeps_groups=True)
    rules = by_changing_features(context, changing, Rules(fixed))
    most_changes = min(3, len(changing.table.features))
    request = Request(
        row,
        output,
        rules,
        most_changes=most_changes,
        target=_wanted_class(context, row, output),
        cutoff=cutoff,
    )
    found = remembered_search(changing, request)
    listed = AnswerList(
        answers=[_listed(context, row, answer) for answer in found.answers],
        goal=text(found.goal),
        verdict=verdict(len(found.answers), found.is_proved, most_changes),
        cutoff=cutoff,
    )
    named = [
        each
        for answer in found.answers
        for each in (*(edit.feature for edit in answer.edits), *(answer.unusual or ()))
    ]
    columns = {
        int(context.table.feature_of_column[column]) for feature in named for column in feature.columns
    }
    waiting = AnswerList(
        answers=[], goal=listed.goal, verdict="still finding which columns the model uses", cutoff=cutoff
    )
    return ColumnData(columns, listed, stand_in=waiting)


def _wanted_class(context: Context, row: int, output: int) -> Hashable:
    """Of more than two classes: the one on show, unless the row has it."""
    column = context.outputs.target_of(output)
    if column is None or len(context.outputs.targets[column].classes) == 2:
        return None
    target = context.outputs.targets[column]
    own = decided_classes(context, context.table.take(np.array([row])))[0, column]
    return None if own == target.class_of(output) else target.classes[target.class_of(output)]


def _listed(context: Context, row: int, answer: Answer) -> ListedAnswer:
    table = context.table
    changes = []
    edits = {}
    for changed, source, _ in answer.edits:
        positions = np.unique(table.feature_of_column[list(changed.columns)]).tolist()
        for feature in (table.features[position] for position in positions):
            own, new = feature.numbers(np.array([row, source]))
            if own != new:
                edits[feature.name] = None if np.isnan(new) else feature.value(source)
        words = [text(each) for each in (changed.label, changed.text(row), changed.text(source))]
        changes.append(AnswerChange(column=positions[0], name=words[0], before=words[1], after=words[2]))
    return ListedAnswer(
        changes=changes,
        edits=edit_places(context, edits),
        prediction=answer.prediction,
        warning=text(answer.warning),
    )
