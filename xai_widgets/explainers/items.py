"""LIME by hiding parts, whatever the parts are."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import FitState
from xai_widgets.errors import ModelError, check_count
from xai_widgets.methods.lime.local_fit import Fitting, Neighbourhood, check_width, fit_locally, spread_points
from xai_widgets.models.heads import Head, check_fitted, head_of, unwrap
from xai_widgets.models.model import as_numbers, blamed, name_outputs
from xai_widgets.models.outputs import Link
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.work import Recent, spans, tracked


class Parts:
    """One item, cut into parts that can be hidden."""

    names: pd.Index
    key: Hashable
    """Equal for items that give the same samples."""
    batch: int
    """How many variants may go to the model at once."""

    def showing(self, kept: Array) -> Any:
        """The model's input for these variants, given as variants × parts."""
        raise NotImplementedError


class ItemExplainer:
    noun = "item"

    def __init__(
        self,
        model: Any,
        items: Sequence[Any],
        first: Any,
        class_names: Sequence[Hashable] | None,
        seed: int,
        show: Callable[[Any], Any],
        head: Head | None = None,
    ) -> None:
        """`first` is a batch of one, to learn the model's outputs from."""
        check_count("seed", seed, 0)
        final = unwrap(model)[-1]
        check_fitted(final)
        self.items = items
        self._seed = seed
        self._show = show
        self._model = model
        self._head = head or head_of(model, final)
        self._lock = threading.RLock()
        self._samples = Recent()
        self.fit_state = FitState(model)
        answer = self._ask(first)
        self.outputs = name_outputs(
            self._head, answer, as_numbers(self._head, answer, 1, "response"), Link("identity"), ()
        )
        if class_names is not None:
            if len(set(class_names)) != len(class_names) or len(class_names) != len(self.outputs.labels):
                raise ValueError(
                    f"class_names must give {len(self.outputs.labels)} different names, one per output of the model."
                )
            self.outputs = replace(self.outputs, labels=tuple(class_names))

    def __len__(self) -> int:
        return len(self.items)

    def item(self, i: int) -> Any:
        check_count(f"The {self.noun}'s position", i, -len(self), len(self) - 1)
        return self.items[i]

    def notice_refit(self) -> None:
        with self._lock:
            if self.fit_state.changed():
                self.fit_state = FitState(self._model)
                self._forget()

    def _forget(self) -> None:
        self._samples = Recent()

    def respond(self, parts: Parts, kept: Array) -> Floats:
        """Variants × outputs. The model is asked about each distinct variant once."""
        _, first, inverse = np.unique(
            np.packbits(kept, axis=1), axis=0, return_index=True, return_inverse=True
        )
        batches = spans(len(first), parts.batch)
        answers = [
            as_numbers(
                self._head, self._ask(parts.showing(kept[first[batch]])), batch.stop - batch.start, "response"
            )
            for batch in tracked(batches, len(batches), "LIME")
        ]
        responses: Floats = np.concatenate(answers)[inverse.ravel()]
        if not np.isfinite(responses).all():
            raise ModelError(
                f"The model returned NaN or infinity. It must give a number for any {self.noun}, "
                "however much of it is hidden."
            )
        return responses

    def _lime(
        self, parts: Parts, output: Hashable, n_samples: int, kernel_width: float, fitting: Fitting
    ) -> dict[str, Any]:
        position = None if output is None else self.outputs.position(output)
        check_width(kernel_width)
        self.notice_refit()

        def sample() -> tuple[Array, Floats]:
            # The first coordinate sets how much is kept, so every amount from nothing to all is equally likely.
            points = spread_points(n_samples, len(parts.names) + 1, self._seed)
            kept = np.vstack([np.ones(len(parts.names), bool), points[:, 1:] < points[:, :1]])
            return kept, self.respond(parts, kept)

        kept, responses = self._samples.get((parts.key, n_samples), sample)
        if position is None:
            position = 1 if self.outputs.classes and len(responses[0]) == 2 else int(responses[0].argmax())
        distance = 1 - np.sqrt(kept[1:].mean(axis=1))  # the cosine distance from the whole item
        nearness = np.exp(-(distance**2) / (2 * kernel_width**2))
        around = Neighbourhood(
            parts.names, kept[1:].astype(float), kept[0].astype(float), nearness, responses[1:], responses[0]
        )
        return fit_locally(around, self.outputs, position, fitting)

    def _ask(self, batch: Any) -> Any:
        try:
            with self._lock:
                return self._head.response(batch)
        except Exception as error:
            need = f"It must take a batch of {self.noun}s, and return a number or a row of numbers for each."
            raise blamed(error, need) from error

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} {self.noun}{'s' * (len(self) != 1)}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._show(self)._repr_mimebundle_(**options)
