"""Keeps the browser's selection and the explainer's in step."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import traitlets

from xai_widgets.explainers.table import Explainer
from xai_widgets.runtime.arrays import Floats, Ints


class SharedSelection(traitlets.HasTraits):
    """The part of the shared widget that holds the selection."""

    explainer: Explainer
    rows: Ints
    """The rows that views draw, shuffled: every per-row array that is sent covers a start of them."""

    disagreements: dict[tuple[str, ...], Callable[[], Floats]]
    """A comparison puts every row's disagreement here, under its models' names as the browser has them, so that a
    range of disagreement selects among all rows."""

    selection = traitlets.Dict().tag(sync=True)
    """One trait, so that rows and focus change together: a bit per row, the focus's position, the source."""

    def _share_selection(self) -> None:
        self._lock = threading.RLock()
        self.disagreements = {}
        self.selection = self._from_python()
        self.explainer.selection.observe(self._publish, ["index", "focus_position"])
        self.observe(self._receive, "selection")

    def _from_python(self) -> dict[str, Any]:
        selection = self.explainer.selection
        bits = np.packbits(selection.mask, bitorder="little").tobytes()
        return {"bits": bits, "focus": selection.focus_position, "source": selection.source, "stamp": ""}

    def _publish(self, _: Any) -> None:
        with self._lock:
            state = self._from_python()
            if (state["bits"], state["focus"]) != (bytes(self.selection["bits"]), self.selection["focus"]):
                self.selection = state

    def _receive(self, change: Any) -> None:
        state = change.new
        if state["stamp"]:  # only the browser stamps its selections
            total = len(self.explainer.context.table)
            mask = np.unpackbits(np.frombuffer(state["bits"], np.uint8), count=total, bitorder="little")
            self.explainer.selection.replace(mask.astype(bool), state["source"], state["focus"])
