"""A model as a weighted sum of its innermost members' raw scores, through any nesting of wrappers and Pipelines.

The sum is what the adapters claim. Whoever reads the members checks it against the model's own answers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np

from xai_widgets.models.adapters import adapter_for, unwrap
from xai_widgets.models.outputs import Outputs
from xai_widgets.runtime.arrays import Floats

Kind = Literal["trees", "combinations", "linear", "rbf"]
State = TypeVar("State")


@dataclass(frozen=True)
class Term:
    """A member that wraps no other, the steps before it, and how its scores count in the sum."""

    estimator: Any
    steps: tuple[Any, ...] = ()
    weights: float | Floats = 1.0
    """As in `Member`."""

    @property
    def kind(self) -> Kind | None:
        """None if it can only be called."""
        adapter = adapter_for(self.estimator)
        if adapter.tree_format() is not None:
            return "combinations" if adapter.combines_categories() else "trees"
        if adapter.is_linear():
            return "linear"
        return "rbf" if adapter.is_rbf() else None

    def weights_of(self, scores: int) -> Floats:
        """The weights as a matrix with that many rows. Of two classes' scores, only the second counts."""
        if scores == 2 and has_two_classes(self.estimator):
            return np.asarray(np.dot([[0.0], [1.0]], self.weights))
        return np.asarray(np.dot(np.eye(scores), self.weights))


@dataclass(frozen=True)
class WeightedSum:
    terms: list[Term]
    intercepts: float | Floats = 0.0

    @property
    def is_one_member(self) -> bool:
        """Whether the sum is just one member's scores, as they are."""
        weights = self.terms[0].weights
        return len(self.terms) == 1 and np.ndim(weights) == 0 and weights == 1 and not np.any(self.intercepts)

    @property
    def kinds(self) -> set[Kind]:
        """Empty if any member can only be called."""
        kinds = [term.kind for term in self.terms]
        return set() if None in kinds else {kind for kind in kinds if kind is not None}

    def of_kind(self, kind: Kind) -> list[Term]:
        return [term for term in self.terms if term.kind == kind]

    def shares(self, term: Term, scores: int) -> Floats:
        """That member's raw scores × the model's."""
        return np.eye(scores) if self.is_one_member else term.weights_of(scores)

    def constants(self, kind: Kind, outputs: Outputs) -> Floats:
        """By output, what the sum adds to its members' scores. The first member's kind carries all of it."""
        constants = np.zeros(len(outputs.labels))
        if self.is_one_member or kind != self.terms[0].kind:
            return constants
        if not outputs.is_pair:
            return constants + self.intercepts
        second = float(np.ravel(self.intercepts)[0])
        return np.array([outputs.raw_total - second, second])


def weighted_sum(model: Any) -> WeightedSum:
    *steps, final = unwrap(model)
    mix = adapter_for(final).mix()
    if mix is None:
        return WeightedSum([Term(final, tuple(steps))])
    terms = []
    intercepts = mix.intercepts
    for member in mix.members:
        inner = weighted_sum(member.estimator)
        for term in inner.terms:
            path = (*steps, *member.steps, *term.steps)
            terms.append(replace(term, steps=path, weights=np.dot(term.weights, member.weights)))
        if np.any(inner.intercepts):
            intercepts = intercepts + np.dot(inner.intercepts, member.weights)
    return WeightedSum(terms, intercepts)


def has_two_classes(model: Any) -> bool:
    classes = adapter_for(unwrap(model)[-1]).classes()
    return classes is not None and not isinstance(classes, list) and len(classes) == 2


def after_each_terms_steps(
    terms: Sequence[Term], start: State, apply: Callable[[Any, State], State]
) -> Iterator[State]:
    """Applies each term's steps to `start`. Steps that a term shares with the one before are not applied again."""
    applied: list[Any] = []
    states = [start]
    for term in terms:
        shared = 0
        while shared < min(len(applied), len(term.steps)) and applied[shared] is term.steps[shared]:
            shared += 1
        del states[shared + 1 :]
        for step in term.steps[shared:]:
            states.append(apply(step, states[-1]))
        applied = list(term.steps)
        yield states[-1]
