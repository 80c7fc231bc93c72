"""The raw scale of a wrapper that puts a link of its own on its members, such as a calibrator.

Its raw scores are its members', side by side. Its link is the wrapper's own code: a copy of it whose members are
stand-ins, which are given raw scores in place of X. The link is used only if it reproduces the model's answers.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from xai_widgets.models.adapters import Head, adapter_for, head_of, unwrap
from xai_widgets.models.adapters.base import Mix, Predict, after_steps
from xai_widgets.models.meaning import Layout, Meaning, as_matrix
from xai_widgets.models.members import has_two_classes, weighted_sum
from xai_widgets.models.outputs import Link, find_link
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.locks import calling_model
from xai_widgets.runtime.work import spans

_EVEN_KNOTS = 513
_LARGEST_STEP = 1e-3
"""Between two knots of a curve, as a share of its whole rise."""
_MOST_HALVINGS = 12
_TABLE_CELLS = 2**14
_CACHED_VALUES = 2**14


@dataclass(frozen=True, kw_only=True)
class FittedLink(Link):
    answer: Predict = field(compare=False, repr=False)
    """The model's own form of answer, from rows × raw scores."""
    layout: Layout
    raw_units: str
    usual_scores: Floats = field(compare=False, repr=False)
    """Some real rows × outputs, on the raw scale."""
    is_pair: bool
    """Whether two classes share the second's score."""
    is_curve: bool = False
    """Whether each response rises, or falls, with its own raw score alone."""
    _tables: dict[int, "_Tabulated"] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def elementwise(self) -> bool:
        return self.is_curve

    @property
    def units(self) -> str:
        return self.raw_units

    @property
    def precision(self) -> float:
        return 1e-4  # an isotonic calibrator's steep steps magnify the rounding of its member

    def __call__(self, raw: Floats) -> Floats:
        scores = raw.reshape(-1, raw.shape[-1])
        with calling_model(), np.errstate(all="ignore"):
            answer = self.answer(scores[:, -1:].copy() if self.is_pair else scores.copy())
        return self.layout.arrange(as_matrix(answer, len(scores))).reshape(raw.shape)

    def of_output(self, output: int, raw: Floats) -> Floats:
        if self.is_pair and output == 0:
            raw = self.usual_scores[0].sum() - raw
        scores = np.broadcast_to(raw[..., None], (*raw.shape, self.usual_scores.shape[1]))
        return self(scores)[..., output]

    def for_many(self, output: int) -> Callable[[Floats], Floats]:
        if output not in self._tables:
            knots = self.even_knots(output)
            self._tables[output] = _Tabulated(partial(self.of_output, output), knots[0], knots[-1])
        return self._tables[output]

    def even_knots(self, output: int) -> Floats:
        """Raw scores that reach well past the usual ones, as far as the link is monotone."""
        usual = self.usual_scores[:, output]
        margin = 1.5 * (np.ptp(usual) or 1)
        knots = np.linspace(usual.min() - margin, usual.max() + margin, _EVEN_KNOTS)
        return knots[_monotone_stretch(self.of_output(output, knots))]

    def curve(self, output: int) -> Floats:
        """Raw scores and their responses, close enough to draw an axis from."""
        knots = self.even_knots(output)
        for _ in range(_MOST_HALVINGS):
            responses = self.of_output(output, knots)
            is_steep = np.abs(np.diff(responses)) > _LARGEST_STEP * np.ptp(responses)
            if not is_steep.any():
                break
            knots = np.union1d(knots, (knots[:-1] + knots[1:])[is_steep] / 2)
        return np.stack([knots, self.of_output(output, knots)])


class _Tabulated:
    """A monotone curve as short parabolas. Where they are not right to nine digits, the curve itself is asked."""

    def __init__(self, curve: Callable[[Floats], Floats], low: float, high: float) -> None:
        self._curve = curve
        self._cells_per_unit = _TABLE_CELLS / (high - low)
        self._origin = low - 1 / self._cells_per_unit
        # A cell's ends and middle give its parabola, and its quarter points test it.
        values = curve(np.linspace(low, high, 4 * _TABLE_CELLS + 1))
        start, first_quarter, middle, third_quarter = values[:-1].reshape(-1, 4).T
        bend = 2 * (start - 2 * middle + values[4::4])
        slope = values[4::4] - start - bend
        error = np.maximum(
            np.abs(start + slope / 4 + bend / 16 - first_quarter),
            np.abs(start + slope * 3 / 4 + bend * 9 / 16 - third_quarter),
        )
        is_right = error <= 1e-9 * np.maximum(np.abs(middle), np.median(np.abs(values)))
        # A cell of NaN at either end takes whatever lies beyond.
        self._starts = np.pad(np.where(is_right, start, np.nan), 1, constant_values=np.nan)
        self._slopes = np.pad(slope, 1)
        self._bends = np.pad(bend, 1)

    def __call__(self, raw: Floats) -> Floats:
        flat = raw.ravel()
        responses = np.empty(len(flat))
        for span in spans(len(flat), _CACHED_VALUES):
            places = (flat[span] - self._origin) * self._cells_per_unit
            cells = places.astype(np.intp)
            places -= cells
            rise = self._bends.take(cells, mode="clip") * places
            rise += self._slopes.take(cells, mode="clip")
            rise *= places
            np.add(rise, self._starts.take(cells, mode="clip"), out=responses[span])
        is_unknown = np.isnan(responses)
        if is_unknown.any():
            responses[is_unknown] = self._curve(flat[is_unknown])
        return responses.reshape(raw.shape)


def _monotone_stretch(responses: Floats) -> slice:
    """The run of knots around the middle one, up to where the link turns back or is undefined."""
    steps = np.diff(responses)
    middle = len(steps) // 2
    direction = np.sign(np.nansum(steps[middle * 3 // 4 : middle * 5 // 4])) or 1
    breaks = np.flatnonzero(~(np.isfinite(steps) & (steps * direction >= -1e-12)))
    return slice(
        breaks[breaks < middle].max(initial=-1) + 1, breaks[breaks >= middle].min(initial=len(steps)) + 1
    )


def with_members_scores(head: Head, final: Any) -> Head:
    """Gives such a wrapper a raw scale, if its members can be read."""
    has_link = head.probabilities or head.classes is None
    if has_link and _linked_mix(final) is not None and weighted_sum(final).kinds:
        return replace(head, raw=_raw_scores(final))
    return head


def with_fitted_link(meaning: Meaning, final: Any, data: Any, raw: Floats, response: Floats) -> Meaning:
    """For a model whose link is none of the usual ones. `raw` and `response` are its outputs for `data`."""
    adapter = adapter_for(final)
    if _linked_mix(final) is None and not adapter.answers_from_raw():
        return meaning
    outputs = meaning.outputs
    is_finite = np.isfinite(response).all(axis=1)
    try:
        with calling_model():
            answers = _answers_from_scores(final, data)
        link = FittedLink(
            "fitted",
            answer=next(iter(answers.values())),
            layout=meaning.response,
            raw_units=adapter.raw_units,
            usual_scores=raw[is_finite],
            is_pair=outputs.is_pair,
        )
        response = response[is_finite]
        if not np.allclose(link(link.usual_scores), response, rtol=0, atol=link.precision * np.ptp(response)):
            return meaning
        link = replace(link, is_curve=_is_curve(link))
    except Exception:  # a subclass or another version of the wrapper may not work with stand-ins
        return meaning
    return replace(meaning, outputs=replace(outputs, link=link))


def _is_curve(link: FittedLink) -> bool:
    for output, (scores, responses) in enumerate(
        zip(link.usual_scores.T, link(link.usual_scores).T, strict=True)
    ):
        steps = np.diff(responses[np.argsort(scores)])
        is_monotone = (steps >= -1e-12).all() or (steps <= 1e-12).all()
        if not is_monotone or not np.allclose(link.of_output(output, scores), responses):
            return False
        link.even_knots(output)  # raises if the link refuses scores beyond the usual ones
    return True


def _linked_mix(final: Any) -> Mix | None:
    mix = adapter_for(final).mix()
    return mix if mix is not None and mix.with_members is not None else None


def _raw_scores(model: Any) -> Predict:
    *steps, final = unwrap(model)
    mix = _linked_mix(final)
    if mix is None:
        head = head_of(final)
        return after_steps(steps, head.raw or head.response)
    members = [member.estimator for member in mix.members]
    if len(members) == 1:
        return after_steps(steps, _raw_scores(members[0]))
    return after_steps(steps, partial(_side_by_side, [_own_scores(member) for member in members]))


def _own_scores(model: Any) -> Predict:
    """Its raw scores as rows × scores, with one for two classes."""
    return partial(_as_scores, _raw_scores(model), has_two_classes(model))


def _as_scores(predict: Predict, is_pair: bool, data: Any) -> Floats:
    answer = predict(data)
    scores = as_matrix(answer, len(answer))
    return scores[:, -1:] if is_pair else scores


def _side_by_side(members: list[Predict], data: Any) -> Floats:
    return np.hstack([member(data) for member in members])


def _answers_from_scores(model: Any, data: Any) -> dict[str, Predict]:
    """The model's methods by name, as functions of its raw scores. The one that gives the response comes first."""
    *steps, final = unwrap(model)
    for step in steps:
        data = step.transform(data)
    adapter = adapter_for(final)
    names = ["predict"] if adapter.classes() is None else ["predict_proba", "decision_function"]
    names = [name for name in names if hasattr(final, name)]
    mix = _linked_mix(final)
    if mix is None or mix.with_members is None:
        return adapter.answers_from_raw() or {name: _usual_answer(final, name, data) for name in names}

    stand_ins = []
    start = 0
    for member in mix.members:
        stop = start + _own_scores(member.estimator)(data).shape[1]
        answers = _answers_from_scores(member.estimator, data)
        stand_ins.append(_StandIn(answers, slice(start, stop), getattr(member.estimator, "classes_", None)))
        start = stop
    on_scores = mix.with_members(stand_ins)
    return {name: getattr(on_scores, name) for name in names}


def _usual_answer(estimator: Any, method: str, data: Any) -> Predict:
    """If no usual link gives the method's answers, the function raises."""
    predict = getattr(estimator, method)
    is_pair = has_two_classes(estimator)
    link = find_link(_own_scores(estimator)(data), _as_scores(predict, is_pair, data))
    return partial(_in_own_form, link, np.shape(predict(data))[1:], is_pair)


def _in_own_form(link: Link, shape: tuple[int, ...], is_pair: bool, scores: Floats) -> Floats:
    values = link(scores)
    if is_pair and shape == (2,):
        return np.hstack([1 - values, values])
    return values.reshape(-1, *shape)


def _if_member_has(method: str) -> Callable[[Any], Any]:
    decorator: Callable[[Any], Any] = available_if(lambda stand_in: method in stand_in.answers)
    return decorator


class _StandIn(ClassifierMixin, BaseEstimator):
    """Answers for one member, from its columns of the raw scores."""

    def __init__(self, answers: dict[str, Predict], columns: slice, classes: Any) -> None:
        self.answers = answers
        self.columns = columns
        self.classes = classes
        self.classes_ = classes

    @_if_member_has("predict")
    def predict(self, scores: Floats) -> Any:
        return self.answers["predict"](scores[:, self.columns])

    @_if_member_has("predict_proba")
    def predict_proba(self, scores: Floats) -> Any:
        return self.answers["predict_proba"](scores[:, self.columns])

    @_if_member_has("decision_function")
    def decision_function(self, scores: Floats) -> Any:
        return self.answers["decision_function"](scores[:, self.columns])
