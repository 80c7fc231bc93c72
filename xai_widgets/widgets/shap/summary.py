"""The whole model at a glance: every row's SHAP values, and their mean size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import traitlets

from xai_widgets.methods.shap.values import shap_values
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.worker import Filling, Job
from xai_widgets.widgets.messages.codec import pack
from xai_widgets.widgets.shap.feed import ShapView, first_rows

_MOST_VALUES = 3_000_000


class SummaryPlot(ShapView):
    """Which columns matter, and which way. Drag to select rows; click a column's name to open it elsewhere."""

    _module = "summary"

    max_columns = traitlets.Int(
        10, min=1, max=40, help="How many columns are shown; the others are summed."
    ).tag(sync=True)

    def _job(self, output: int) -> Job | None:
        context = self.context
        outputs = range(len(self.context.outputs.labels))
        super()._job(output)
        if not context.outputs.classes or len(outputs) < 3 or getattr(self, "_classes_of", None) is context:
            return None
        self._classes_of = context
        rows = self._link.rows[: max(16, _MOST_VALUES // (len(outputs) * len(context.table.features)))]

        def sizes(stage: slice) -> Floats:
            return np.stack([shap_values(context, rows[stage], k).values.abs() for k in outputs], axis=-1)

        filling = Filling(context, len(rows), first_rows(context), sizes)

        def by_class() -> Iterator[dict[str, Any]]:
            for _ in filling.stages():
                yield {
                    "_data": {"sizes": pack(np.concatenate(filling.parts), "float32")},
                    "more": filling.more,
                }

        return by_class
