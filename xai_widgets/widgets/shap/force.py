"""One row's prediction, as the pushes that lead to it from the base value."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import traitlets

from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.widgets.core.view import View, choice
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.messages.codec import Payload, pack_column, text
from xai_widgets.widgets.shap.feed import ShapView, pack_shap


class FocusedView(View):
    """A view of the focused row."""

    _follows = ("focus_position",)

    row = traitlets.Any(help="The label of the row on show, which is the explainer's focused row.")

    def __init__(self, explainer: Explainer, row: Hashable = None, **traits: Any) -> None:
        if row is not None and isinstance(explainer, Explainer):
            explainer.selection.focus = row
        super().__init__(explainer, **traits)
        self._following = True
        self.row = explainer.selection.focus
        self._following = False

    @traitlets.validate("row")
    def _move_focus(self, proposal: Any) -> Hashable:
        if not self._following:
            self.explainer.selection.focus = proposal.value
        return self.explainer.selection.focus  # type: ignore[no-any-return]

    def _follow(self, _: Any) -> None:
        self._refresh()
        self._following = True
        try:
            self.row = self.explainer.selection.focus
        finally:
            self._following = False


class ForcePlot(FocusedView, ShapView):
    """Why the focused row got its prediction: red pushes it up, blue pushes it down."""

    _module = "force"
    _inputs = _computed_ahead = ("scale",)

    kind = choice("force", "waterfall", help="One bar, or a line per push.")
    scale = choice(
        "auto", "response", "raw", help="The axis: probability or the target's units, or log-odds."
    )

    def _ahead(self, alone: bool) -> Payload:
        self.scale = "raw" if self.scale == "raw" else "auto"  # the others may need a row explained afresh
        return super()._ahead(alone) | {"_data": {}}

    def _job(self, output: int) -> Job:
        context = self.context
        feed = self._attach_feed(output)
        position = self.explainer.selection.focus_position
        # With many classes no axis turns one class's logits into probability, so that is explained afresh.
        afresh = (
            self.scale == "response"
            and not context.outputs.link.elementwise
            and context.default_scale == "raw"
        )
        in_browser = not afresh and position in self._link.rows[: feed.sent]

        def explain_row() -> Iterator[dict[str, Any]]:
            if in_browser:
                return
            rows = np.array([position])
            result = shap_values(context, rows, output, scale="response" if afresh else None)
            row = {
                "position": position,
                "output": output,
                "label": text(result.prediction.index[0]),
                "columns": [pack_column(feature, rows) for feature in context.table.features],
                "afresh": afresh,
            }
            yield {"_data": row | pack_shap(context, output, rows, [result])}

        return explain_row
