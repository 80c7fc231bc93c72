"""The SHAP values of the drawn rows: computed and sent once, for all the views that show them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import anywidget
import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.methods.shap.ordering import by_similarity
from xai_widgets.methods.shap.values import ShapValues, shap_values
from xai_widgets.runtime.arrays import Ints
from xai_widgets.widgets.core.view import Computed, View, quantity
from xai_widgets.widgets.core.worker import Filling, Job
from xai_widgets.widgets.messages.codec import Payload, pack


def first_rows(context: Context) -> int:
    """How many rows' SHAP values make a quick first look."""
    return 256 if context.is_trees or context.is_linear or not context.has_model else 8


def pack_shap(context: Context, output: int, rows: Ints, parts: Sequence[ShapValues]) -> Payload:
    first = parts[0]
    predictions = np.concatenate([part.prediction for part in parts])
    errors = [np.zeros(part.values.shape) if part.stderr is None else part.stderr for part in parts]
    shares_credit = first.scale == "raw" and not context.outputs.link.elementwise
    return {
        "values": pack(np.concatenate([part.values for part in parts]), "float32"),
        "errors": None if all(part.exact for part in parts) else pack(np.concatenate(errors), "float32"),
        "predictions": pack(predictions),
        # Where the response depends on other outputs too, the browser cannot work it out.
        "responses": pack(context.model.predict(context.table.take(rows), "response")[:, output])
        if shares_credit
        else None,
        "base": first.base_value,
        "quantity": quantity(context, output, first.scale),
        "method": first.method_in_words,
        "note": first.note,
    }


class ShapFeed(Computed):
    _esm = "export default {}"

    def __init__(self, context: Context, output: int, rows: Ints) -> None:
        super().__init__()
        self._context = context
        self._output = output
        self._rows = rows
        self._filling = Filling(context, len(rows), first_rows(context), self._compute)
        self._started = False
        self.sent = 0
        """How many of the drawn rows the browser has."""

    def start(self) -> None:
        if not self._started or self._status["state"] == "error":
            self._started = True
            self._worker.start(self._stages)

    def _compute(self, stage: slice) -> ShapValues:
        parts = self._filling.parts
        if parts and parts[0].method in ("exact", "sampling"):
            return shap_values(self._context, self._rows[stage], self._output, parts[0].method)
        result = shap_values(self._context, self._rows[stage], self._output)
        if parts and result.method != parts[0].method:
            # A check failed on these rows, and values of two definitions must not share a chart.
            redone = shap_values(self._context, self._rows[: stage.start], self._output, result.method)
            parts[:] = [replace(redone, note=result.note)]
        return result

    def _stages(self) -> Iterator[dict[str, Any]]:
        filling = self._filling
        for _ in filling.stages():
            data = pack_shap(self._context, self._output, self._rows[: filling.done], filling.parts)
            values = np.concatenate([part.values for part in filling.parts])
            yield {
                "_data": data | {"similar": pack(by_similarity(values), "int32")},
                "sent": filling.done,
                "more": filling.more,
            }


class ShapView(View):
    """A view that draws from the feed for its output."""

    _needs_model = False
    _feed = anywidget.WidgetTrait().tag(sync=True)

    def wait(self) -> Self:
        self._feed.wait()
        return super().wait()

    def _ahead(self, alone: bool) -> Payload:
        self._feed.start()
        self._feed._finish()
        return super()._ahead(alone)

    def _attach_feed(self, output: int) -> ShapFeed:
        shared = self.explainer.shared
        key = (self.context, output)
        if key not in shared or shared[key].comm is None:
            shared[key] = ShapFeed(self.context, output, self._link.rows)
        self._feed = feed = shared[key]
        return feed  # type: ignore[no-any-return]

    def _job(self, output: int) -> Job | None:
        self._attach_feed(output).start()
        return None
