"""How good the model is, and where it goes wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.evaluation.metrics import outcomes
from xai_widgets.runtime.arrays import Ints
from xai_widgets.widgets.core.view import Column, View, quantity
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.messages.codec import Payload, pack, pack_exactly, text


def pack_outcomes(context: Context, output: int, rows: Ints) -> Payload:
    found = outcomes(context, output, rows)
    many = (
        {}
        if found.actual is None
        else {"actual": pack(found.actual, "int32"), "likeliest": pack(found.likeliest, "int32")}
    )
    return many | {
        "scores": pack_exactly(found.scores),
        "truth": pack_exactly(found.truth),
        "labels": [text(label) for label in found.labels],
        "positive": found.positive,
        "quantity": quantity(context, output, "response"),
    }


class PerformancePlot(View):
    """The confusion matrix and the curves, moved by one cutoff. Click a cell to select its rows."""

    _module = "performance"

    cutoff = traitlets.Float(help="Scores from here up count as positive.").tag(sync=True)
    costs: Any = traitlets.List(
        traitlets.Float(min=0),
        None,
        2,
        2,
        allow_none=True,
        help="The cost of a false positive, and of a false negative.",
    ).tag(sync=True)
    by = Column("The column whose groups are compared.")

    def __init__(self, explainer: Explainer, cutoff: float | None = None, **traits: Any) -> None:
        if isinstance(explainer, Explainer):
            explainer.context.outcomes("Judging the model")
            if cutoff is None:
                cutoff = explainer.context.cutoff(explainer.context.output_position(traits.get("output")))
        super().__init__(explainer, cutoff=cutoff, **traits)

    @traitlets.validate("cutoff")
    def _check_cutoff(self, proposal: Any) -> float:
        if np.isnan(proposal.value):
            raise ValueError("cutoff must be a number, such as 0.5.")
        return float(np.clip(proposal.value, -1e300, 1e300))  # infinity cannot cross to the browser

    def _job(self, output: int) -> Job:
        context = self.context
        rows = self._link.rows

        def stages() -> Iterator[dict[str, Any]]:
            yield {"_data": pack_outcomes(context, output, rows)}

        return stages
