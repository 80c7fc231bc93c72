"""A beam search for the rule of a few conditions that scores highest."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from xai_widgets.methods.rules.conditions import CodedColumn, Condition, Score
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import checkpoint

_MOST_CONDITIONS = 3
_BEAM = 4
_POLISHING_ROUNDS = 2
_SEARCHED_COLUMNS = 24

Rule = tuple[Condition, ...]


class Scoring(NamedTuple):
    score: Score
    condition_cost: float
    """What a further condition must add to the score."""
    category_cost: float
    perfect: float = np.inf


class Scored(NamedTuple):
    score: float
    rule: Rule


def rows_meeting(rule: Rule, count: int) -> Array:
    """A mask of the whole table, which has that many rows."""
    return np.asarray(
        np.logical_and.reduce([np.ones(count, bool), *(condition.holds() for condition in rule)])
    )


def _best_first(rules: Iterable[Scored]) -> list[Scored]:
    return sorted(rules, key=lambda scored: -scored.score)


class RuleSearch:
    def __init__(
        self,
        columns: list[CodedColumn],
        rows: Ints,
        target: Floats,
        scoring: Scoring,
        among: Ints | None = None,
    ) -> None:
        """The columns and the target are those of `rows`. Only the places `among` them count, by default all."""
        self._columns = columns
        self._rows = rows
        self._target = target
        self._scoring = scoring
        self._among = np.arange(len(rows)) if among is None else among

    def best(self) -> Scored:
        cost = self._scoring.condition_cost
        singles = self._extended((), self._columns)
        promising = [single.rule[0].column for single in singles[:_SEARCHED_COLUMNS]]
        beam = singles[:_BEAM]
        best = singles[0] if singles else Scored(0.0, ())
        for _ in range(_MOST_CONDITIONS - 1):
            if best.score > self._scoring.perfect - cost:
                break
            beam = self._next_beam(beam, promising)
            if beam and beam[0].score > best.score + cost * (len(beam[0].rule) - len(best.rule)):
                best = beam[0]
        return best

    def _next_beam(self, beam: list[Scored], columns: list[CodedColumn]) -> list[Scored]:
        longer: list[Scored] = []
        for scored in beam:
            longer += self._extended(scored.rule, columns)[:_BEAM]
        # Rules with the same score are nearly always the same conditions in another order.
        distinct: dict[float, Scored] = {}
        for scored in _best_first(longer):
            distinct.setdefault(round(scored.score, 12), scored)
        return _best_first(self._polished(scored) for scored in list(distinct.values())[:_BEAM])

    def _extended(self, rule: Rule, columns: list[CodedColumn]) -> list[Scored]:
        """The rule with each column's best further condition, best first."""
        checkpoint()
        within = self._among
        for condition in rule:
            within = within[condition.holds_for_codes()[condition.column.codes[within]]]
        extended = []
        for column in columns:
            score, added = column.best(within, self._target, self._scoring.score, self._scoring.category_cost)
            if added is not None and score > -np.inf:
                extended.append(Scored(score, (*rule, added)))
        return _best_first(extended)

    def _polished(self, scored: Scored) -> Scored:
        """A threshold chosen early was chosen without the later conditions, so each is chosen again."""
        for _, i in product(range(_POLISHING_ROUNDS), range(len(scored.rule))):
            before = scored.rule[:i]
            after = scored.rule[i + 1 :]
            for changed in self._extended(before + after, [scored.rule[i].column]):
                if changed.score >= scored.score:
                    scored = Scored(changed.score, (*before, changed.rule[-1], *after))
        return scored
