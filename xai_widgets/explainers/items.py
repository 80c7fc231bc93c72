"""Asks a model about an item with parts of it hidden, whatever the parts are: words, regions or patches."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.memory import Memory
from xai_widgets.errors import ModelError, check_count
from xai_widgets.explainers.base import BaseExplainer
from xai_widgets.methods.lime.local_fit import Fitting, Neighbourhood, check_width, fit_locally, spread_points
from xai_widgets.methods.result import counted
from xai_widgets.models.adapters import Head, head_of
from xai_widgets.models.meaning import as_matrix, read_meaning
from xai_widgets.models.model import call_model
from xai_widgets.models.outputs import Outputs, Scale
from xai_widgets.models.probe import CHANCE, same_across_batches, same_answers
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.work import spans, tracked

_CHECKED_VARIANTS = 4
_RANDOM_ORDERS = 5


class Parts:
    """One item, cut into parts that can be hidden."""

    names: pd.Index
    key: Hashable
    """Equal for items that give the same samples."""
    batch: int
    """How many variants may go to the model at once."""

    def showing(self, shown: Array) -> Any:
        """The model's input for these variants, given as variants × parts."""
        raise NotImplementedError


class _Samples(NamedTuple):
    shown: Array
    """Variants × parts. The first variant is the whole item."""
    responses: Floats


@dataclass(frozen=True)
class _NamedOutputs(Outputs):
    """Classes that may also be asked for by their position, as ImageNet's usually are."""

    def position(self, label: Hashable) -> int:
        is_position = isinstance(label, int | np.integer) and 0 <= label < len(self.labels)
        has_words_only = all(isinstance(each, str) for each in self.labels)
        return int(label) if is_position and has_words_only else super().position(label)  # type: ignore[call-overload]


def _distinct(names: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """ImageNet has a crane that flies and one that lifts. Such names get their positions."""
    counts = Counter(names)
    return tuple(name if counts[name] == 1 else f"{name} ({i})" for i, name in enumerate(names))


class ItemExplainer(BaseExplainer):
    noun = "item"
    deleted: Floats
    """The shares that a deletion curve hides."""
    _most_variants = 2_000
    """In one batch, so that a slow model reports progress."""

    def __init__(
        self,
        model: Any,
        items: Sequence[Any],
        *,
        class_names: Sequence[Hashable] | None,
        seed: int,
        view: Callable[[Any], Any],
    ) -> None:
        check_count("seed", seed, 0)
        self.items = items
        self._class_names = class_names
        self._seed = seed
        super().__init__(model, view)

    def _first_batch(self) -> Any:
        """A batch of one item, to learn the model's outputs from."""
        raise NotImplementedError

    def _read_head(self) -> Head:
        return head_of(self._model)

    def _read_model(self) -> Memory:
        head = self._head = self._read_head()
        answer = self._call(head.response, self._first_batch())
        if not same_answers(as_matrix(answer, 1), self._probe_answers()):
            raise ModelError(CHANCE)
        self._meaning = read_meaning(head, answer, 1, lambda: self._call(head.decide, self._first_batch()))
        outputs = self._meaning.outputs
        names = self._class_names
        if names is not None:
            if len(names) != len(outputs.labels):
                raise ValueError(
                    f"class_names must give {len(outputs.labels)} names, one per output of the model."
                )
            outputs = _NamedOutputs(**vars(replace(outputs, labels=_distinct(names))))
        self.outputs = outputs
        return Memory()

    def _probe_answers(self) -> Floats:
        return as_matrix(self._call(self._head.live or self._head.response, self._first_batch()), 1)

    def __len__(self) -> int:
        return len(self.items)

    def _item(self, i: int) -> Any:
        check_count(f"The {self.noun}'s position", i, -len(self), len(self) - 1)
        return self.items[i]

    def _respond(self, parts: Parts, shown: Array, label: str = "LIME", scale: Scale = "response") -> Floats:
        """Variants × outputs. The model is asked about each distinct variant once."""
        _, first, inverse = np.unique(
            np.packbits(shown, axis=1), axis=0, return_index=True, return_inverse=True
        )
        batches = spans(len(first), min(parts.batch, self._most_variants))
        function = self._head.raw if scale == "raw" else self._head.response
        answers = []
        for batch in tracked(batches, len(batches), label):
            variants = shown[first[batch]]
            answer = self._call(function, parts.showing(variants))
            answers.append(self._meaning.numbers(answer, len(variants), scale))
        responses: Floats = np.concatenate(answers)[inverse.ravel()]
        if not np.isfinite(responses).all():
            raise ModelError(
                f"The model returned NaN or infinity. It must give a number for any {self.noun}, "
                "however much of it is hidden."
            )
        return responses

    def _default_output(self, responses: Floats) -> int:
        return 1 if self.outputs.is_pair else int(responses.argmax())

    def _hiding_curve(self, parts: Parts, credits: Floats | None, output: int) -> Floats:
        """The response at each hidden share: by falling credit or, without that, over a few random orders."""
        count = len(parts.names)
        orders = np.random.default_rng(self._seed).random((_RANDOM_ORDERS, count)).argsort(axis=1)
        if credits is not None:  # ties, as within one of LIME's regions, go in a random order
            orders = orders[:1, np.argsort(-credits[orders[0]].astype(np.float32), kind="stable")]
        shown = orders.argsort(axis=1)[:, None] >= np.rint(self.deleted * count)[:, None]
        responses = self._respond(parts, shown.reshape(-1, count), "Deletion curve")[:, output]
        return np.asarray(responses.reshape(len(orders), -1).mean(axis=0))

    def _lime(
        self, parts: Parts, output: Hashable, n_samples: int, kernel_width: float, fitting: Fitting
    ) -> dict[str, Any]:
        position = None if output is None else self.outputs.position(output)
        check_width(kernel_width)
        shown, responses = self._samples(parts, n_samples)
        position = self._default_output(responses[0]) if position is None else position
        distance = 1 - np.sqrt(shown[1:].mean(axis=1))  # the cosine distance from the whole item
        around = Neighbourhood(
            names=parts.names,
            design=shown[1:].astype(float),
            instance=shown[0].astype(float),
            nearness=np.exp(-(distance**2) / (2 * kernel_width**2)),
            responses=responses[1:],
            instance_responses=responses[0],
        )
        return fit_locally(around, self.outputs, position, fitting)

    def _samples(self, parts: Parts, count: int) -> _Samples:
        def agrees(samples: _Samples) -> bool:
            variants = np.arange(min(_CHECKED_VARIANTS, len(samples.shown)))
            return same_across_batches(
                samples.responses, variants, self._respond(parts, samples.shown[variants])
            )

        def draw() -> _Samples:
            # The first coordinate sets how much is shown, so every amount from nothing to all is equally likely.
            points = spread_points(count, len(parts.names) + 1, self._seed)
            shown = np.vstack([np.ones(len(parts.names), bool), points[:, 1:] < points[:, :1]])
            samples = _Samples(shown, self._respond(parts, shown))
            if not agrees(samples):
                raise ModelError(
                    f"The model's answer for one {self.noun} depends on the others in its batch. Fit vectorizers "
                    "and scalers beforehand, and put a network in evaluation mode."
                )
            return samples

        return self._memory.get(("lime samples", parts.key, count), draw, agrees)

    def _call(self, function: Any, batch: Any) -> Any:
        need = f"It must take a batch of {self.noun}s, and return a number or a row of numbers for each."
        return call_model(function, batch, need)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {counted(len(self), self.noun)}>"
