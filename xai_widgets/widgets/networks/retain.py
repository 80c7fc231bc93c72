"""A history as RETAIN reads it."""

from collections.abc import Hashable, Iterator
from typing import Any

import pandas as pd
import traitlets

from xai_widgets.errors import UnknownNameError
from xai_widgets.explainers.histories import HistoryExplainer
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.lime.text import ItemView
from xai_widgets.widgets.messages.codec import text

_SHOWN_VISITS = 100


def _entries(view: "RetainPlot") -> list[tuple[int, Hashable]]:
    return [(i, code) for i, visit in enumerate(view.explainer.item(view.index)) for code in visit]


class RetainPlot(ItemView):
    """The risk after each visit, each visit's attention and each code's contribution. Click a code to remove it."""

    _module = "retain"
    _explains = HistoryExplainer
    _made_by = "explain_histories(model, histories)"
    _taken_out = "removed"

    removed: Any = traitlets.List(help="The codes that are taken out, each as (visit's position, code).").tag(
        sync=True,
        to_json=lambda removed, view: [i for i, entry in enumerate(_entries(view)) if entry in removed],
        from_json=lambda places, view: [entry for i, entry in enumerate(_entries(view)) if i in places],
    )
    max_codes = traitlets.Int(12, min=1, help="How many codes get a line; the others share one.").tag(
        sync=True
    )

    @property
    def edited(self) -> list[dict[Hashable, float]]:
        """The history without what is removed."""
        return [
            {code: amount for code, amount in visit.items() if (i, code) not in self.removed}
            for i, visit in enumerate(self.explainer.item(self.index))
        ]

    @property
    def prediction(self) -> float:
        """The probability for the edited history."""
        output = self.explainer.contributions(self.index, output=self.output).output
        return float(self.explainer.contributions(self.edited, output=output).probability)

    @traitlets.validate("removed")
    def _check_removed(self, proposal: Any) -> list[tuple[int, Hashable]]:
        removed = [tuple(entry) for entry in proposal.value]
        known = _entries(self)
        for entry in removed:
            if entry not in known:
                raise UnknownNameError("(visit, code) pair", entry, known)
        return removed

    def _work(self) -> Job:
        explainer = self.explainer
        index = self.index
        output = self.output
        edited = self.edited

        def stages() -> Iterator[dict[str, Any]]:
            before = explainer.contributions(index, output=output)
            now = explainer.contributions(edited, output=before.output)
            entries = before.values
            now_by_entry = {
                (visit, code): value for visit, code, _, value in now.values.itertuples(index=False)
            }
            codes, names = pd.factorize(entries.code)
            position = explainer.outputs.position(before.output)

            def risks(history: Any) -> list[float]:
                return list(explainer.risk(history, output=before.output, last=_SHOWN_VISITS))

            yield {
                "_data": {
                    "codes": [text(name) for name in names],
                    "entries": [
                        {"visit": visit, "code": int(code), "amount": amount, "before": value}
                        | {"value": now_by_entry.get((visit, name))}
                        for code, (visit, name, amount, value) in zip(
                            codes, entries.itertuples(index=False), strict=True
                        )
                    ],
                    "attention": now.attention.tolist(),
                    "risks": risks(edited),
                    "risksBefore": None if len(now_by_entry) == len(entries) else risks(index),
                    "probability": now.probability,
                    "probabilityBefore": before.probability,
                    "bias": now.bias,
                    "logit": now.logit,
                    "units": now.units,
                    "name": text(explainer.outputs.describe(position, "response")),
                    "outputs": [text(label) for label in explainer.outputs.labels],
                    "output": position,
                    "caption": text(before.caption),
                }
            }

        return stages
