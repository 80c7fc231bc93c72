"""A column's values against its SHAP values."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from xai_widgets.explainers.table import Explainer
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.view import Column, switch
from xai_widgets.widgets.core.worker import Filling, Job
from xai_widgets.widgets.effects.ice import opening_feature
from xai_widgets.widgets.messages.codec import pack
from xai_widgets.widgets.shap.feed import ShapView, first_rows
from xai_widgets.widgets.shap.pair_values import can_split_pairs, kept_pairs, require_pairs

_PARTNER_ROWS = 200
_PARTNER_COLUMNS = 100


class DependencePlot(ShapView):
    """What each value of a column does to the prediction. Drag a box to select rows."""

    _module = "dependence"
    _inputs = ("main_effect",)

    feature = Column("The column on show.")
    color = Column("The column that colours the dots; by default the one that interacts most.")
    main_effect = switch(False, "Leave out the column's interactions with the others.")

    def __init__(self, explainer: Explainer, feature: Hashable = None, **traits: Any) -> None:
        super().__init__(explainer, feature=feature, **traits)

    def _open(self, names: list[Hashable]) -> None:
        self.feature = names[0]
        self.color = names[1] if len(names) > 1 else None

    def _job(self, output: int) -> Job:
        context = self.context
        feed = self._attach_feed(output)
        rows = self._link.rows
        main_effect = self.main_effect
        feed.start()

        def diagonals(stage: slice) -> Floats:
            return kept_pairs(context, rows[stage], output, lambda values: np.einsum("ijj->ij", values))[0]

        def find_partners() -> list[int] | None:
            if not can_split_pairs(context) or len(context.table.features) > _PARTNER_COLUMNS:
                return None  # the browser then judges from the SHAP values alone
            some = rows[: min(_PARTNER_ROWS, 4 * first_rows(context))]
            strength = kept_pairs(context, some, output, lambda values: np.abs(values).sum(axis=0)[None])[
                0
            ].sum(axis=0)
            np.fill_diagonal(strength, 0)
            return [int(row.argmax()) if row.max() > 1e-12 * strength.max() else -1 for row in strength]

        filling = Filling(context, len(rows), first_rows(context), diagonals)

        def stages() -> Iterator[dict[str, Any]]:
            if self.feature is None:
                yield {"feature": opening_feature(context, output)}
            data = {
                "partners": context.remember(("partners", output), find_partners),
                "splits": can_split_pairs(context),
                "output": output,
            }
            yield {"_data": data}
            if main_effect:
                require_pairs(context)
                for _ in filling.stages():
                    yield {
                        "_data": data | {"main": pack(np.concatenate(filling.parts), "float32")},
                        "more": filling.more,
                    }

        return stages
