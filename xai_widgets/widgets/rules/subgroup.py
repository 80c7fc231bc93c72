"""Who was selected."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xai_widgets.methods.rules.description import describe
from xai_widgets.widgets.core.view import View, quantity
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.messages.codec import text

_COLUMNS = 4


class SubgroupPanel(View):
    """The selection as a short rule, with the columns that set it apart and its outcomes against the rest."""

    _module = "subgroup"
    _needs_model = False
    _follows = ("index",)

    def _job(self, output: int) -> Job:
        context = self.context
        mask = self.explainer.selection.mask

        def stages() -> Iterator[dict[str, Any]]:
            data: dict[str, Any] = {"size": int(mask.sum())}
            if mask.any():
                found = describe(context, mask, output)
                outcomes = found.outcomes.astype(object).replace(np.nan, None)
                data |= {
                    "text": text(found.text),
                    "conditions": [text(condition) for condition in found.conditions],
                    "query": found.query,
                    "precision": found.precision,
                    "recall": found.recall,
                    "columns": [
                        context.table.feature_position(name) for name in found.differences.index[:_COLUMNS]
                    ],
                    "outcomes": outcomes.to_dict("list"),
                    "quantity": quantity(context, output, "response"),
                    "note": found.note,
                }
            yield {"_data": data}

        return stages
