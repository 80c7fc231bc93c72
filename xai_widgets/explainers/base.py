"""What the explainers of tables, texts, images and histories share: a model that may change, a memory and a view."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xai_widgets.context.memory import Memory
from xai_widgets.context.staleness import FitState
from xai_widgets.errors import ModelError
from xai_widgets.models.probe import same_answers
from xai_widgets.runtime.arrays import Floats
from xai_widgets.runtime.locks import calling_model


class BaseExplainer:
    def __init__(self, model: Any, view: Callable[[Any], Any]) -> None:
        self._model = model
        self._view = view
        """Makes what shows when the explainer is a cell's last line."""
        self._start()

    @property
    def stamp(self) -> int:
        """A number for this state of the model. It differs once the model is found to have changed."""
        return self._memory.stamp

    def _read_model(self) -> Memory:
        """Learns what the model is now, and returns the memory for its results."""
        return Memory()

    def _probe_answers(self) -> Floats:
        """What the model says now about a fixed few inputs. An explainer that remembers nothing needs none."""
        return np.empty((0, 1))

    def _first_answers(self) -> Floats:
        """The same for a model that has just been read."""
        return self._probe_answers()

    def _start(self) -> None:
        self._memory = self._read_model()
        self._answers = self._first_answers()
        # Last, so that a model that fails to be read is read again next time.
        self._fit = FitState(self._model)

    def _notice_refit(self) -> None:
        """Quick, since it calls the model only if that has been fitted again."""
        if self._fit.changed():
            self._notice_change()

    def _notice_change(self) -> None:
        """Starts afresh if the model has changed in any way. Every piece of work begins with this."""
        with calling_model():
            if self._fit.changed() or not self._answers_as_before():
                self._start()

    def _answers_as_before(self) -> bool:
        try:
            return same_answers(self._answers, self._probe_answers())
        except ModelError:
            return False  # reading it again will say what is wrong

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._view(self)._repr_mimebundle_(**options)
