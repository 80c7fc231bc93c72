"""The hidden widget that an explainer's views share: the rows that they draw, and the selection."""

import threading
from typing import Any

import anywidget
import numpy as np
import traitlets
from comm import DummyComm

from xai_widgets.data.table import Table
from xai_widgets.explainers.table import Explainer
from xai_widgets.widgets.core.worker import is_unattended
from xai_widgets.widgets.messages.codec import pack, pack_column, pack_labels, text

MAX_ROWS = 100_000
MAX_CELLS = 4_000_000


def most_rows(table: Table) -> int:
    return min(MAX_ROWS, MAX_CELLS // len(table.features))


class Synced(anywidget.AnyWidget):
    def open(self) -> None:
        if is_unattended.get():
            self.comm = DummyComm()
        super().open()


class Link(Synced):
    _esm = "export default {}"

    table = traitlets.Dict().tag(sync=True)
    selection = traitlets.Dict().tag(sync=True)
    """One trait, so that rows and focus change together: a bit per row, the focus's position, the source."""
    opened: Any = traitlets.Dict({"columns": []}).tag(sync=True)
    """The column or pair that was last clicked, for other views to show."""

    def __init__(self, explainer: Explainer) -> None:
        subject = explainer.subject
        table = subject.table
        self._selection = explainer.selection
        self.rows = subject.shuffled[: most_rows(table)]
        """The rows that views draw, shuffled: every per-row array that is sent covers a start of them."""
        self._lock = threading.RLock()
        packed = {
            "total": len(table),
            "positions": pack(self.rows, "int32"),
            "labels": pack_labels(table.frame.index[self.rows]),
            "columns": [pack_column(feature, self.rows) for feature in table.features],
            "outputs": [text(label) for label in subject.outputs.labels],
            "classes": subject.outputs.classes,
        }
        super().__init__(table=packed, selection=self._from_python())
        self._selection.observe(self._publish, ["index", "focus_position"])
        self.observe(self._receive, "selection")

    @classmethod
    def of(cls, explainer: Explainer) -> "Link":
        link: Link | None = explainer.shared.get("link")
        if link is None or link.comm is None:
            link = explainer.shared["link"] = cls(explainer)
        return link

    def _from_python(self) -> dict[str, Any]:
        selection = self._selection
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
            mask = np.unpackbits(
                np.frombuffer(state["bits"], np.uint8), count=self.table["total"], bitorder="little"
            )
            self._selection.replace(mask.astype(bool), state["source"], state["focus"])
