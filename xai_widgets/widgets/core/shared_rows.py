"""The hidden widget that an explainer's views share: the rows that they draw, and the selection."""

from typing import Any

import anywidget
import traitlets
from comm import DummyComm

from xai_widgets.data.table import Table
from xai_widgets.explainers.table import Explainer
from xai_widgets.widgets.core.shared_selection import SharedSelection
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


class Link(Synced, SharedSelection):
    _esm = "export default {}"

    table = traitlets.Dict().tag(sync=True)
    opened: Any = traitlets.Dict({"columns": []}).tag(sync=True)
    """The column or pair that was last clicked, for other views to show."""

    def __init__(self, explainer: Explainer) -> None:
        context = explainer.context
        table = context.table
        self.explainer = explainer
        self.rows = context.shuffled[: most_rows(table)]
        packed = {
            "total": len(table),
            "positions": pack(self.rows, "int32"),
            "labels": pack_labels(table.frame.index[self.rows]),
            "columns": [pack_column(feature, self.rows) for feature in table.features],
            "outputs": [text(label) for label in context.outputs.labels],
            "classes": context.outputs.classes,
        }
        super().__init__(table=packed)
        self._share_selection()

    @classmethod
    def of(cls, explainer: Explainer) -> "Link":
        link: Link | None = explainer.shared.get("link")
        if link is None or link.comm is None:
            link = explainer.shared["link"] = cls(explainer)
        return link
