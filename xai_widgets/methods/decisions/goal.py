"""What a counterfactual must achieve: a class, or a response within a range."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import (
    decided_classes,
    is_claimed,
    labels_follow,
    side_names,
    two_sided_cutoff,
)
from xai_widgets.errors import UnknownNameError, UnsupportedError
from xai_widgets.models.decisions import Cutoff
from xai_widgets.runtime.arrays import Array, Floats

_ORDER_KEEPING_LINKS = ("identity", "softmax", "one against the rest", "logit")
_LINK_KNOTS = 4_097
_REFINING_KNOTS = 65
_REFINEMENTS = 8
_ROUNDING = 1e-6
_LOWEST = Cutoff(-np.inf)
_HIGHEST = Cutoff(np.inf)

Region = tuple[Floats, Floats]
"""The raw scores for which ``weights @ scores >= bounds``."""


@dataclass(frozen=True)
class Goal:
    output: int
    words: str
    """Such as "the decision is approved"."""
    above: Cutoff = _LOWEST
    """The response must pass this cutoff."""
    below: Cutoff = _HIGHEST
    """And it must not pass this one."""
    classes: tuple[int, ...] = ()
    """If any, the model's own decision must be one of these classes of the output's target."""
    rivals: tuple[int, ...] = ()
    """Where there are more than two classes: the outputs of all of them."""

    def is_met(self, context: Context, frame: pd.DataFrame, responses: Floats) -> Array:
        if self.rivals or (self.classes and not _is_plain(context, self._line, responses[:, self.output])):
            column = context.outputs.target_of(self.output)
            return np.isin(decided_classes(context, frame, responses)[:, column], self.classes)
        return self._is_within(responses[:, self.output])

    def shortfall(self, responses: Floats) -> Floats:
        """How far each row is from the goal. It is 0 or less for those that seem to meet it."""
        if self.rivals:
            scores = responses[:, list(self.rivals)]
            others = np.delete(scores, self.classes, axis=1)
            return np.asarray(others.max(axis=1) - scores[:, list(self.classes)].max(axis=1))
        scores = responses[:, self.output]
        return np.maximum(self.above.value - scores, scores - self.below.value)

    def raw_regions(self, context: Context, reach: float) -> list[Region]:
        """Where the raw scores of `outputs` meet the goal, as far as `reach` from 0."""
        link = context.outputs.link
        if self.rivals and link.name in _ORDER_KEEPING_LINKS and link.gain > 0:
            each = np.eye(len(self.rivals))
            zeros = np.zeros(len(each) - 1)
            return [(each[wanted] - np.delete(each, wanted, axis=0), zeros) for wanted in self.classes]
        if self.rivals or not link.elementwise:
            raise UnsupportedError("its response is no monotone function of one raw score")
        reach = 2.0 ** np.ceil(np.log2(1 + reach))  # so that most rows share the work
        key = ("raw regions", self.output, self.above, self.below, reach)
        return context.remember(key, partial(self._through_link, context, reach))

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.rivals or (self.output,)

    def is_known_exactly(self, context: Context) -> bool:
        """False if the model's cutoff could only be read from its labels."""
        return bool(self.rivals) or not self.classes or is_claimed(context, self._line)

    @property
    def _line(self) -> Cutoff:
        return self.below if self.above == _LOWEST else self.above

    def _is_within(self, responses: Floats) -> Array:
        return np.asarray(self.above.passes(responses) & ~self.below.passes(responses))

    def _through_link(self, context: Context, reach: float) -> list[Region]:
        """A link is only known to be monotone near the data, so all of the range is searched for its crossings."""
        respond = partial(context.outputs.link.of_output, self.output)
        knots = np.linspace(-reach, reach, _LINK_KNOTS)
        with np.errstate(all="ignore"):
            responses = respond(knots)
            ends = [-2 * reach, 2 * reach]
            for cutoff in (self.above, self.below):
                for start in np.flatnonzero(np.diff(cutoff.passes(responses))):
                    around = knots[start : start + 2]
                    for _ in range(_REFINEMENTS):
                        finer = np.linspace(around[0], around[1], _REFINING_KNOTS)
                        around = finer[np.diff(cutoff.passes(respond(finer))).argmax() :][:2]
                    ends.append(around[0])
            ends.sort()
            middles = np.convolve(np.clip(ends, -reach, reach), [0.5, 0.5], "valid")
            stretches = np.flatnonzero(self._is_within(respond(middles)))
        return [(np.array([[1.0], [-1.0]]), np.array([ends[i], -ends[i + 1]])) for i in stretches]


def read_goal(
    context: Context, row: pd.DataFrame, responses: Floats, output: int, target: Any, cutoff: float | None
) -> Goal:
    """`responses` are those of the row, whose decision is to be flipped unless there is a `target`."""
    outputs = context.outputs
    column = outputs.target_of(output)
    classes = () if column is None else outputs.targets[column].classes
    is_class = isinstance(target, Hashable) and target in classes
    if target is not None and not is_class:
        return _range_goal(context, output, target, classes)
    line = two_sided_cutoff(context, output, cutoff)
    if column is not None and line is None:
        own = decided_classes(context, row, responses)[0, column]
        wanted = [classes.index(target)] if is_class else [i for i in range(len(classes)) if i != own]
        name = context.table.wording.output(target if is_class else classes[own])
        words = f"the decision is {name}" if is_class else f"the decision is not {name}"
        return Goal(output, words, classes=tuple(wanted), rivals=outputs.targets[column].outputs)
    if line is None:
        raise ValueError(
            "This model makes no decision to flip. Say where its prediction should be, such as target=(100, None), "
            "or give a cutoff."
        )

    scored = 1 if column is None else outputs.targets[column].class_of(output)
    is_by_model = column is not None and cutoff is None
    if is_class:
        must_pass = classes.index(target) == scored
    elif is_by_model and not _is_plain(context, line, responses[:, output]):
        must_pass = decided_classes(context, row, responses)[0, column] != scored
    else:
        must_pass = not line.passes(responses[0, output])
    side = side_names(context, output, line)[int(must_pass)]
    return Goal(
        output,
        f"the {'prediction' if column is None else 'decision'} is {side}",
        above=line if must_pass else _LOWEST,
        below=_HIGHEST if must_pass else line,
        classes=(scored if must_pass else 1 - scored,) if is_by_model else (),
    )


def _is_plain(context: Context, line: Cutoff, responses: Floats) -> bool:
    """Whether these responses tell the model's labels, which spares a call."""
    return labels_follow(context, line) and bool((np.abs(responses - line.value) > _ROUNDING).all())


def _range_goal(context: Context, output: int, target: Any, classes: tuple[Hashable, ...]) -> Goal:
    is_pair = isinstance(target, tuple | list) and len(target) == 2
    if classes and not is_pair:
        raise UnknownNameError("class", target, classes)
    if not is_pair or not all(isinstance(end, Real | None) for end in target):
        raise ValueError(f"target must be a range, such as (100, 200) or (100, None), not {target!r}.")
    low = -np.inf if target[0] is None else float(target[0])
    high = np.inf if target[1] is None else float(target[1])
    if not low <= high:
        raise ValueError(f"target must give its lower end first, not {target!r}.")
    ends = [f"at least {low:g}"] * (low > -np.inf) + [f"at most {high:g}"] * (high < np.inf)
    quantity = context.outputs.describe(output, "response", context.table.wording)
    words = f"the {quantity} is {' and '.join(ends) or 'anything'}"
    return Goal(output, words, above=Cutoff(low), below=Cutoff(high, inclusive=False))
