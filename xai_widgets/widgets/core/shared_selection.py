"""Keeps the browser's selection and the explainer's in step. js/src/core/selection.ts is the other side."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import traitlets

from xai_widgets.explainers.table import Explainer
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.widgets.core.selection_conditions import (
    ConditionReader,
    needs_model,
    pack_bits,
    unpack_bits,
)
from xai_widgets.widgets.messages.selection import PendingConditions, RowCondition, SelectionState

_log = logging.getLogger(__name__)


class SharedSelection(traitlets.HasTraits):
    """The part of the shared widget that holds the selection."""

    explainer: Explainer
    rows: Ints
    """The rows that views draw, shuffled: every per-row array that is sent covers a start of them."""
    table: Any
    """Those rows as the browser has them."""

    disagreements: dict[tuple[str, ...], Callable[[], Floats]]
    """A comparison puts every row's disagreement here, under its models' names as the browser has them, so that a
    range of disagreement selects among all rows."""

    selection: Any = traitlets.Dict().tag(sync=True)
    """A `SelectionState`. It is one trait, so that all its parts change together."""

    def _share_selection(self) -> None:
        self._lock = threading.RLock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="xai-widgets selection")
        self._total = len(self.explainer.selection.mask)
        self._awaited: SelectionState | None = None
        self.disagreements = {}
        self.selection = self._from_python()
        self.explainer.selection.observe(self._publish, ["index", "focus_position"])
        self.observe(self._receive, "selection")

    def _from_python(self) -> SelectionState:
        selection = self.explainer.selection
        candidates = selection.candidates
        return {
            "bits": pack_bits(selection.mask),
            "candidates": None if candidates is None else pack_bits(candidates),
            "pending": None,
            "focus": selection.focus_position,
            "source": selection.source,
            "stamp": "",
        }

    def _publish(self, _: Any) -> None:
        with self._lock:
            state = self._from_python()
            shared = self.selection
            if state["bits"] != shared["bits"] or state["candidates"] != shared["candidates"]:
                self._awaited = None
                self.selection = state
            elif state["focus"] != shared["focus"]:
                self.selection = state

    def _receive(self, change: Any) -> None:
        state: SelectionState = change.new
        if not state["stamp"]:
            return
        self._awaited = None
        pending = state["pending"]
        if pending and not any(map(needs_model, pending["conditions"])):
            self.selection = self._on_all_rows(state, pending)
            return
        candidates = None if state["candidates"] is None else self._unpack(state["candidates"])
        mask = self._unpack(state["bits"])
        self.explainer.selection.replace(mask, state["source"], state["focus"], candidates=candidates)
        if pending:
            self._awaited = state
            self._thread.submit(self._answer, state, pending)

    def _answer(self, state: SelectionState, pending: PendingConditions) -> None:
        """Runs off the kernel's thread. Until it is done, the selection is that of the drawn rows."""
        if self._awaited is not state:
            return
        answer = self._on_all_rows(state, pending)
        if self._awaited is not state:
            return
        if self.selection["focus"] != state["focus"]:  # Python moved it meanwhile
            answer["focus"] = self.selection["focus"]
        self.selection = answer

    def _on_all_rows(self, state: SelectionState, pending: PendingConditions) -> SelectionState:
        """The state with its conditions applied. If one cannot be, the selection stays that of the drawn rows."""
        answer = state.copy()
        answer["pending"] = None
        picked = self._unpack(state["bits"])
        mask = picked.copy()
        for condition in pending["conditions"]:
            found = self._rows_that_meet(condition)
            if found is None:
                return answer
            mask |= found
        answer["bits"] = pack_bits(mask)
        answer["candidates"] = pending["candidates"]
        if mask.any() and not picked.any():
            answer["focus"] = int(mask.argmax())
        return answer

    def _rows_that_meet(self, condition: RowCondition) -> Array | None:
        reader = ConditionReader(self.explainer.context, self.rows, self._is_withheld, self.disagreements)
        try:
            return reader.rows_that_meet(condition)
        except Exception:
            # The model may fail on a row that is not drawn. The drawn rows are still a fair sample.
            _log.info("A selection could not be applied to all rows.", exc_info=True)
            return None

    def _is_withheld(self, column: int) -> bool:
        return bool(self.table["columns"][column].get("withheld"))

    def _unpack(self, bits: bytes) -> Array:
        return unpack_bits(bits, self._total)
