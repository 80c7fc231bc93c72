"""A matrix of SHAP interaction values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.methods.shap.values import ShapInteractions
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.view import View, quantity
from xai_widgets.widgets.core.worker import Filling, Job
from xai_widgets.widgets.messages.codec import Payload, pack, unpack
from xai_widgets.widgets.shap.feed import first_rows
from xai_widgets.widgets.shap.pair_values import kept_pairs, require_pairs

_COLUMNS = 12
_ROWS = 10_000


class InteractionPlot(View):
    """How much each pair of columns does together, beyond what each does alone. Click a cell to open the pair."""

    _module = "interaction"
    _shows_rows = False

    def _ahead(self, alone: bool) -> Payload:
        self._finish()
        sizes = unpack(self._data["sizes"])
        if alone:  # nothing can select rows
            sizes = np.broadcast_to(sizes.mean(axis=0), sizes.shape)
        else:  # only their means are shown, so three digits each will do, and compress far better
            sizes = ((sizes.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
        return {"_data": self._data | {"sizes": pack(sizes, "float32")}}

    def _job(self, output: int) -> Job:
        context = self.context
        rows = self._link.rows[:_ROWS]

        def sizes(stage: slice) -> tuple[Floats, ShapInteractions]:
            columns = ranked_features(context, output)[:_COLUMNS]
            first, second = np.tril_indices(len(columns))
            # A pair's interaction is split evenly between its two cells.
            both = np.where(first == second, 1, 2)
            return kept_pairs(
                context,
                rows[stage],
                output,
                lambda values: np.abs(values[:, columns[first], columns[second]]) * both,
            )

        filling = Filling(
            context,
            len(rows),
            max(4, min(first_rows(context) // 2, 20_000 // len(context.table.features))),
            sizes,
        )

        def stages() -> Iterator[dict[str, Any]]:
            require_pairs(context)
            for _ in filling.stages():
                values, results = zip(*filling.parts, strict=True)
                data = {
                    "columns": ranked_features(context, output)[:_COLUMNS].tolist(),
                    "sizes": pack(np.concatenate(values), "float32"),
                    "quantity": quantity(context, output, results[0].scale),
                    "method": results[0].method_in_words,
                }
                yield {"_data": data, "more": filling.more}

        return stages
