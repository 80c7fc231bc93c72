"""Finds several different answers for one row, exactly or in batches, and has the model confirm each."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.decisions.beam import BeamSearch
from xai_widgets.methods.decisions.choices import (
    Change,
    Rules,
    costs_of,
    donors_for,
    rows_from_donors,
    values_of,
)
from xai_widgets.methods.decisions.exact import ExactSearch
from xai_widgets.methods.decisions.goal import read_goal
from xai_widgets.methods.decisions.unusual import unusual_pair
from xai_widgets.methods.shap.choice import full_budget
from xai_widgets.models.probe import ROUNDING, same_across_batches
from xai_widgets.runtime.arrays import Array, Floats, Ints

_READ_KINDS = {"trees", "linear"}
_BLOCK_ROWS = 2_048
_WITNESSES = 64
_SEARCHES_PER_BUDGET = 3


class Request(NamedTuple):
    row: int
    output: int
    rules: Rules
    most_answers: int = 3
    most_changes: int = 3
    target: Any = None
    cutoff: float | None = None


class Edit(NamedTuple):
    feature: Feature
    source: int
    """A row that holds the new value."""
    cost: float


class Answer(NamedTuple):
    edits: list[Edit]
    prediction: float
    unusual: tuple[Feature, Feature] | None

    def text(self, row: int) -> str:
        moves = [
            f"{each.label} from {each.text(row)} to {each.text(source)}" for each, source, _ in self.edits
        ]
        if not moves:
            return "No change is needed."
        listing = moves[0] if len(moves) == 1 else f"{', '.join(moves[:-1])} and {moves[-1]}"
        return f"Change {listing}. {self.warning}".strip()

    @property
    def warning(self) -> str:
        if self.unusual is None:
            return ""
        return f"No row of the data is like this in both {self.unusual[0].label} and {self.unusual[1].label}."


class Answers(NamedTuple):
    answers: list[Answer]
    frame: pd.DataFrame
    goal: str
    is_proved: bool
    method: str
    note: str


class _Block(NamedTuple):
    """Some rows on which the engine has been checked, and mixes of them by which a changed model is noticed."""

    data: Floats
    responses: Floats
    witnesses: Ints
    """Their donors."""
    witnessed: Floats


def search(context: Context, request: Request) -> Answers:
    try:
        return search_exactly(context, request)
    except UnsupportedError as reason:
        note = f"searched in batches, because {reason}"
    responses = context.model.predict(context.table.take(np.array([request.row])), "response")
    asker = _Asker(context, request, context.table.feature_positions(context.used_names()), responses)
    budget = context.affordable(full_budget(context) // _SEARCHES_PER_BUDGET, seconds=2)
    beam = BeamSearch(
        asker.values, asker.costs, request.most_changes, budget, asker.shortfalls, asker.are_met
    )
    asker.confirm(asker.diverse(beam))
    return Answers(asker.answers, asker.frame, asker.goal.words, asker.is_proved, "beam", note)


def remembered_search(context: Context, request: Request) -> Answers:
    """For a view, which asks again with every edit, and has no rule but fixed columns."""
    key = (
        "counterfactuals",
        request.row,
        request.output,
        request.target,
        request.cutoff,
        *request.rules.fixed,
    )
    return context.remember(key, partial(search, context, request))


def search_exactly(context: Context, request: Request) -> Answers:
    """It usually calls the model just once, and declines if that call shows that the model has changed."""
    context.structure.require_members()
    if not context.structure.kinds <= _READ_KINDS:
        raise UnsupportedError("the model is not made of plain trees and weights")
    engine = context.structure.engine()
    size = min(_BLOCK_ROWS, engine.block_rows)
    number, place = divmod(request.row, size)
    rows = np.arange(number * size, min((number + 1) * size, len(context.table)))
    block = context.remember(("checked block", number), partial(_checked_block, context, rows))
    asker = _Asker(context, request, engine.features, block.responses[[place]], block)
    most_changes = min(request.most_changes, max(len(engine.features), 1))
    cells = block.data[:, place]
    exact = ExactSearch(context, asker.values, asker.costs, cells, asker.goal, most_changes, asker.are_met)
    if not asker.confirm(asker.diverse(exact)):
        raise UnsupportedError("the model did not confirm an answer from its trees or weights")
    note = ""
    if not asker.is_proved:
        note = "the search was cut short: lower max_changes, or fix some columns"
    elif context.table.other_columns in engine.features:
        note = "only the matrix's leading columns were tried"
    elif not asker.goal.is_known_exactly(context):
        note = "the model's cutoff is known only from its labels"
    return Answers(asker.answers, asker.frame, asker.goal.words, not note, "exact", note)


def _checked_block(context: Context, rows: Ints) -> _Block:
    engine = context.structure.engine()
    witnesses = np.random.default_rng(0).choice(rows, (len(context.table.features), _WITNESSES))
    witnesses[:, ::2] = witnesses[0, ::2]  # every other one is a real row
    frame = rows_from_donors(context, np.hstack([np.tile(rows, (len(witnesses), 1)), witnesses]))
    data = engine.encode(frame)
    responses = context.model.predict(frame, "response")
    raw = context.model.predict(frame, "raw")
    for output in range(raw.shape[1]):
        engine.check(engine.respond(data, output, "raw")[0, 0], raw[:, output], output)
    return _Block(data[:, : len(rows)], responses[: len(rows)], witnesses, responses[len(rows) :])


class _Asker:
    """Puts changes of one row to the model."""

    def __init__(
        self,
        context: Context,
        request: Request,
        features: Sequence[int],
        responses: Floats,
        block: _Block | None = None,
    ) -> None:
        """`responses` are the row's own."""
        self._context = context
        self._request = request
        self._responses = responses
        self._block = block
        own = context.table.take(slice(request.row, request.row + 1))
        self.goal = read_goal(context, own, responses, request.output, request.target, request.cutoff)
        self.values = values_of(context, features)
        self.costs = costs_of(context, self.values, request.row, request.rules)
        self.answers: list[Answer] = []
        self.frame = own
        self.is_proved = False

    def shortfalls(self, changes: Sequence[Change]) -> Floats:
        return np.nan_to_num(self.goal.shortfall(self._ask(changes)[1]), nan=np.inf)

    def are_met(self, changes: Sequence[Change]) -> Array:
        return self.goal.is_met(self._context, *self._ask(changes))

    def diverse(self, finder: ExactSearch | BeamSearch) -> list[Change]:
        """Each further answer does without the dearest change of those before it, or else is at least another set."""
        if self.goal.is_met(self._context, self.frame, self._responses)[0]:
            self.is_proved = True
            return [()]
        features = self.values.features
        changes: list[Change] = []
        without: set[int] = set()
        is_varying = True
        while len(changes) < self._request.most_answers:
            change = finder.cheapest(without, [frozenset(features[list(each)].tolist()) for each in changes])
            if not changes:
                self.is_proved = finder.is_complete
            if change is not None:
                changes.append(change)
                if is_varying:
                    without.add(features[max(change, key=lambda value: self.costs[value])])
            elif without:
                without = set()
                is_varying = False
            else:
                break
        return changes

    def confirm(self, changes: list[Change]) -> bool:
        """Keeps those that the model confirms, less any needless part. Returns whether it confirmed all."""
        while True:
            shorter = {each: [each[:i] + each[i + 1 :] for i in range(len(each))] for each in changes}
            asked = list(
                dict.fromkeys([(), *changes, *(part for parts in shorter.values() for part in parts)])
            )
            frame, responses = self._ask(asked)
            is_met = dict(zip(asked, self.goal.is_met(self._context, frame, responses), strict=True))
            trimmed = [min([each, *filter(is_met.get, shorter[each])], key=self._cost) for each in changes]
            if trimmed == changes:
                break
            changes = trimmed
        by_set: dict[tuple[int, ...], Change] = {}
        for change in sorted(filter(is_met.get, changes), key=self._cost):
            by_set.setdefault(tuple(self.values.features[list(change)]), change)
        places = [asked.index(change) for change in by_set.values()]
        self.frame = frame.take(places).reset_index(drop=True)
        self.answers = list(map(self._answer, by_set.values(), responses[places, self.goal.output].tolist()))
        return all(is_met[change] for change in changes)

    def _ask(self, changes: Sequence[Change]) -> tuple[pd.DataFrame, Floats]:
        donors = donors_for(self.values, self._request.row, changes)
        if self._block is not None:
            donors = np.hstack([donors, self._block.witnesses])
        frame = rows_from_donors(self._context, donors)
        responses, witnessed = np.split(self._context.model.answers(frame), [len(changes)])
        if self._block is not None and not same_across_batches(
            self._block.witnessed, np.arange(len(witnessed)), witnessed, ROUNDING
        ):
            self._context.memory.clear()
            raise UnsupportedError("its answers changed while it was being read")
        return frame.iloc[: len(changes)], responses

    def _cost(self, change: Change) -> float:
        return float(self.costs[list(change)].sum())

    def _answer(self, change: Change, prediction: float) -> Answer:
        values = self.values
        features = self._context.table.features
        edits = [
            Edit(features[values.features[value]], int(values.rows[value]), float(self.costs[value]))
            for value in sorted(change, key=lambda value: -self.costs[value])
        ]
        pair = unusual_pair(self._context, values, self._request.row, change) if change else None
        return Answer(edits, prediction, pair and (features[pair[0]], features[pair[1]]))
