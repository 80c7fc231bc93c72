"""The hidden widget that an explainer's views share: the drawn rows, the selection, and which columns show."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.explainers.table import Explainer
from xai_widgets.runtime.work import is_served, monitor
from xai_widgets.widgets.core.linked import Linked, drawn_rows
from xai_widgets.widgets.core.page import PageWidget
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.shared_selection import SharedSelection
from xai_widgets.widgets.core.worker import Update, Worker, status
from xai_widgets.widgets.messages.codec import Packed, pack, pack_exactly, text
from xai_widgets.widgets.messages.columns import Column, all_column_values, row_labels
from xai_widgets.widgets.messages.encoding import Disclosure, Encoder, encode_summary, visible_columns
from xai_widgets.widgets.messages.fields import ColumnData, CountedRows, PerRow, RowLabels
from xai_widgets.widgets.messages.quantity import output_names
from xai_widgets.widgets.messages.search import search


@dataclass(frozen=True)
class GroupPart:
    """One of a group's columns. Settings count these on from the last of the table's columns."""

    name: str
    group: int


@dataclass(frozen=True, kw_only=True, eq=False)
class TableMessage:
    """The drawn rows. `positions` are their places among the `total` rows of the user's table."""

    total: int
    positions: CountedRows
    labels: RowLabels[ColumnData[Packed | list[str]]]
    columns: list[ColumnData[Column]]
    parts: list[GroupPart]
    weights: PerRow[Packed | None]
    outputs: list[str]
    classes: bool
    can_reveal: bool
    """Whether the reader may pick a column that is withheld."""
    model: int


def table_message(context: Context, *, can_reveal: bool) -> TableMessage:
    table = context.table
    rows = drawn_rows(context)
    return TableMessage(
        total=len(table),
        positions=pack(rows, "int32"),
        labels=row_labels(table, rows),
        columns=all_column_values(table, rows),
        parts=[GroupPart(text(table.wording.column(name)), group) for name, group in table.parts.items()],
        weights=None if context.rows.weights is None else pack_exactly(context.rows.weights[rows]),
        outputs=output_names(context, context.outputs.labels),
        classes=context.outputs.classes,
        can_reveal=can_reveal,
        model=context.stamp,
    )


def _used_columns(context: Context) -> frozenset[int]:
    return frozenset(context.table.feature_positions(context.used_names()))


class SharedRows(PageWidget, SharedSelection):
    """Finding the columns that the model uses may take a while, so it starts with all of them withheld."""

    table = traitlets.Dict().tag(sync=True)
    opened: Any = traitlets.Dict({"columns": []}).tag(sync=True)
    """The column or pair that was last clicked, for other views to show."""
    order = traitlets.Any(None).tag(sync=True)
    """The drawn rows as a `RowTable` has sorted them, for the arrows of other views. Only the browser reads it."""
    cutoff: Any = traitlets.Dict(
        per_key_traits={"output": traitlets.Int(), "value": traitlets.Float()},
        default_value=None,
        allow_none=True,
    ).tag(sync=True)
    """A `MovedCutoff`, once a performance view has moved it."""
    stamp: Any = traitlets.Any(None)
    """Names the state that the model was last found in."""
    visible: Any = traitlets.Any(frozenset())
    """The positions of the columns whose values may leave Python."""

    def __init__(self, explainer: Explainer) -> None:
        self.explainer = explainer
        self.rows = drawn_rows(explainer.context)
        self.features = explainer.context.table.features
        self.context: Context | None = None
        """The context of `stamp`."""
        self._used: frozenset[int] = frozenset()
        self._chosen: dict[Hashable, frozenset[int]] = {}
        self._asking = threading.Lock()
        self._checked_at = 0.0
        self._message = table_message(explainer.context, can_reveal=not is_served())
        super().__init__(
            threading.RLock(),
            table=Encoder(Disclosure()).encode(self._message),
            _status=encode_summary(status("busy")),
        )
        self._outlive_cell()
        self.usage_worker = Worker(lambda _: None, self.lock)
        self._share_selection()

    @classmethod
    def of(cls, explainer: Explainer) -> "SharedRows":
        shared: SharedRows | None = explainer.shared.get("rows")
        if shared is None or shared.comm is None:
            shared = cls(explainer)
            explainer.shared["rows"] = shared
        return shared

    def current(self) -> Context:
        """On a worker: the context for the model as it answers now. The table is brought in step with it."""
        asked_at = monotonic()
        with self._asking:
            if self.context is not None and self._checked_at > asked_at:
                return self.context  # views that start together share one check
            self._checked_at = monotonic()
            context = self.explainer.current()
            if context.stamp != self.stamp:
                self._adopt(context)
            return context

    def choose(self, chooser: Hashable, columns: Iterable[int]) -> None:
        """Notes the columns that a view is set to. In a notebook they show until no view is."""
        with self.lock:
            if is_served():  # a visitor who turns to another column could otherwise never turn back
                columns = [*columns, *self._chosen.get(chooser, ())]
            self._chosen[chooser] = frozenset(columns)
            if self.context is not None and (visible := self._visible_in(self.context)) != self.visible:
                self._publish_table(visible)

    def linked(self) -> Linked:
        selection = self.explainer.selection
        return Linked(
            focus=selection.focus_position,
            selected=selection.mask,
            candidates=selection.candidates,
            used=self._used,
            visible=self.visible,
            cutoff=self.cutoff,
        )

    def page_may_choose(self, columns: Iterable[Any]) -> bool:
        """The analyst may pick any column. A visitor may pick only those that are on show already."""
        return not is_served() or all(column in self.visible for column in columns)

    def _page_may_set(self, name: str, value: Any) -> bool:
        if name == "opened":
            return self.page_may_choose(value["columns"])
        return name != "table" and super()._page_may_set(name, value)

    def _on_request(self, request: object) -> None:
        if not (isinstance(request, dict) and isinstance(request.get("search"), str)):
            return super()._on_request(request)
        among = self.explainer.selection.mask
        if not among.any():
            among[:] = True
        among[self.rows] = False
        found = search(self.explainer.context.table, request["search"], among, self.visible)
        self.send(Encoder(Disclosure(self.visible)).encode(found))

    def _adopt(self, context: Context) -> None:
        is_hasty = context.is_slow or context.structure.needs_compiling
        used = context.plainly_used() if is_hasty else _used_columns(context)
        stamp = context.stamp
        message = self._message
        if message.model != stamp:
            message = table_message(context, can_reveal=message.can_reveal)
        with self.lock:
            self._used = used
            self._message = message
            self._publish_table(self._visible_in(context))
            self.context = context
            self.stamp = stamp
            self._show_status(status("ready"))
            self.usage_worker.cancel()
            if is_hasty:
                self.usage_worker.start(partial(self._find_all_used, context), is_refining=True)

    def _find_all_used(self, context: Context, progress: Progress) -> Iterator[Update]:
        monitor.get().give_way()
        yield partial(self._add_used, context, _used_columns(context))

    def _add_used(self, context: Context, used: frozenset[int]) -> None:
        self._used |= used
        if (visible := self._visible_in(context)) != self.visible:
            self._publish_table(visible)

    def _visible_in(self, context: Context) -> frozenset[int]:
        return visible_columns(context, self._used, frozenset().union(*self._chosen.values()))

    def _publish_table(self, visible: frozenset[int]) -> None:
        self.table = Encoder(Disclosure(visible)).encode(self._message)
        self.visible = visible
